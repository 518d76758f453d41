"""Reading a config, and applying the command line's options to it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ctbd_mm.config_files import find_config
from ctbd_mm.errors import InputError


def load_config(
    path: str | Path,
    *,
    data_root: str | Path | None = None,
    work_dir: str | Path | None = None,
    given_units: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
) -> Config:
    """Read a config, and apply the command line's options.

    Args:
        path: A config file, or the name of a bundled config.
        data_root: Replaces the `data_root` of the config's datasets.
        work_dir: The directory for logs and checkpoints. The default is `work_dirs/CONFIG`.
        given_units: Link ground-truth units instead of detections.
        cfg_options: Dotted keys and their new values.
    """
    if not Path(path).is_file() and Path(path).name == str(path):
        path = find_config(str(path)) or path
    if not Path(path).is_file():
        raise InputError(f'{path}: no such config file')
    # mmengine would run yapf over the config three times at the start and at every checkpoint.
    cfg = Config.fromfile(path, format_python_code=False)
    options = dict(cfg_options or {})
    # As a plain option, data_root would change a variable that the datasets have already read.
    root_option = options.pop('data_root', None)
    if new_root := data_root or root_option:
        _move_data_root(cfg, Path(new_root).expanduser())
    for key, value in options.items():
        _apply_option(cfg, key, value)
    cfg.work_dir = str(work_dir or cfg.get('work_dir') or Path('work_dirs', Path(path).stem))
    if given_units:
        cfg.model.given_units = True
    return cfg


def _apply_option(cfg: Config, key: str, value: Any) -> None:
    if key.startswith('model.detector.model.'):
        detector = cfg.get('model', {}).get('detector') or {}
        if isinstance(detector.get('model'), str):  # a config's name: expand it to its `model`
            from ctbd_mm.models.detectors.mmocr_source import load_mmocr_config

            detector['model'] = load_mmocr_config(detector['model']).model
    try:
        cfg.merge_from_dict({key: value})
    except (KeyError, TypeError) as error:
        reason = str(error.args[0]).partition('. ')[0]
        raise InputError(f'cannot set the config option {key}: {reason}') from None


def find_file_datasets(node: Any) -> Iterator[dict[str, Any]]:
    """The configs under ``node`` of datasets that read a file, inside wrappers too."""
    if isinstance(node, dict) and 'ann_file' in node:
        yield node
    elif isinstance(node, dict | list | tuple):
        for child in node.values() if isinstance(node, dict) else node:
            yield from find_file_datasets(child)


def get_annotation_path(dataset: Mapping[str, Any]) -> Path:
    """The file that one of :func:`find_file_datasets` reads."""
    return Path(dataset.get('data_root') or '', dataset['ann_file'])


def _move_data_root(cfg: Config, new_root: Path) -> None:
    datasets = [
        dataset
        for dataset in find_file_datasets([cfg[key] for key in cfg])
        if dataset.get('data_root') == cfg.get('data_root')
    ]
    if not datasets:
        raise InputError(f'{cfg.filename}: --data-root is given, but no dataset reads data_root')
    present = [name for name in ('val.json', 'test.json') if (new_root / name).is_file()]
    for dataset in datasets:
        dataset['data_root'] = str(new_root)
        if dataset['ann_file'] in ('val.json', 'test.json') and len(present) == 1:
            dataset['ann_file'] = present[0]
    cfg.data_root = str(new_root)
