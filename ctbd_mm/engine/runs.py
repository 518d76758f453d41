"""Telling one training run from another, by what its checkpoints record."""

import ast
import inspect
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmocr.registry import MODELS

from ctbd_mm.checkpoints import find_last_complete_checkpoint, read_checkpoint
from ctbd_mm.engine.overrides import find_file_datasets, get_annotation_path
from ctbd_mm.errors import InputError
from ctbd_mm.io.files import compute_file_digest
from ctbd_mm.io.manifest import CHECKPOINT, require_replaceable
from ctbd_mm.migrations import get_checkpoint_version, migrate_model_config

_SCHEDULE = ('optim_wrapper', 'param_scheduler', 'train_cfg', 'train_dataloader', 'randomness')
_LOCATION = {'data_root', 'ann_file'}  # data that has only moved is the same data
_SPEED_ONLY = ('cache_gigabytes', 'cache_dir', 'conv_cfg')
# Faster modules, and those whose weights and results they have.
_EQUIVALENT_TYPES = {'BlockDataPreprocessor': 'TextDetDataPreprocessor'}
_SPLITS = ('train_dataloader', 'val_dataloader')


def compute_data_digests(settings: Any) -> dict[str, list[str | None]]:
    """For each dataloader, the SHA-256 of its annotation files; None for one that is gone."""
    return {
        split: [
            compute_file_digest(get_annotation_path(part))
            for part in find_file_datasets(settings.get(split))
        ]
        for split in _SPLITS
    }


@dataclass
class Run:
    """The config of a run as plain values, and the content of its annotation files."""

    settings: dict[str, Any]
    digests: dict[str, list[str | None]]

    @classmethod
    def from_config(cls, cfg: Config) -> 'Run':
        return cls(_parse_config(cfg.pretty_text), compute_data_digests(cfg))

    @classmethod
    def from_checkpoint(cls, path: str | Path) -> 'Run | None':
        """None if the checkpoint does not say what it was trained with."""
        checkpoint = read_checkpoint(path)
        meta = checkpoint.get('meta')
        if not isinstance(meta, dict) or not (settings := _parse_config(str(meta.get('cfg', '')))):
            return None
        migrate_model_config(settings.get('model') or {}, get_checkpoint_version(checkpoint, path))
        # An upstream runner records no digests. The files that it names are the fallback.
        return cls(settings, meta.get('data_digests') or compute_data_digests(settings))

    def diff_model_and_data(self, new: 'Run') -> Iterator[str]:
        """What keeps `new` from being this run, continued."""
        for split in _SPLITS:
            before, after = self.digests[split], new.digests[split]
            if before and after and all(before) and before != after:
                old_files, new_files = self._list_files(split), new._list_files(split)
                yield (
                    f'{old_files} has changed'
                    if old_files == new_files
                    else f'the data was {old_files}, now {new_files}'
                )
        old_model, new_model = self._get_model_settings(), new._get_model_settings()
        # Its weights are in the checkpoint by now. It matters only because it freezes the detector.
        if old_model.get('detector_checkpoint') and new_model.get('detector_checkpoint'):
            new_model['detector_checkpoint'] = old_model['detector_checkpoint']
        yield from _diff_values('model', old_model, new_model, *_SPEED_ONLY, 'init_cfg')
        # A shared batch makes an iteration count for more on more devices.
        devices = [(run.settings.get('auto_scale_lr') or {}).get('devices') for run in (self, new)]
        if all(devices):
            yield from _diff_values('the number of devices', devices[0], devices[1])
        old_set, new_set = (
            (run.settings.get('train_dataloader') or {}).get('dataset') for run in (self, new)
        )
        yield from _diff_values('train_dataloader.dataset', old_set, new_set, 'pipeline')

    def diff_schedule(self, new: 'Run') -> Iterator[str]:
        """What else would make `new` learn other weights."""
        for key in _SCHEDULE:
            yield from _diff_values(key, self.settings.get(key), new.settings.get(key))

    def diff_initial_weights(self, new: 'Run') -> Iterator[str]:
        """The weights that the two runs start from."""
        yield from _diff_values(
            'model', self._get_model_settings(), new._get_model_settings(), *_SPEED_ONLY
        )
        old_start, new_start = (
            None if run.settings.get('resume') else run.settings.get('load_from')
            for run in (self, new)
        )
        yield from _diff_values('load_from', old_start, new_start)

    def _list_files(self, split: str) -> str:
        return ', '.join(
            str(get_annotation_path(part)) for part in find_file_datasets(self.settings[split])
        )

    def _get_model_settings(self) -> dict[str, Any]:
        return _fill_defaults(self.settings.get('model') or {})


def check_run_resumable(checkpoint: str | Path, new: Run) -> None:
    """Raise unless `new` has the model and the data that `checkpoint` was trained with."""
    earlier = Run.from_checkpoint(checkpoint)
    if earlier and (difference := next(earlier.diff_model_and_data(new), None)):
        raise InputError(
            f'{checkpoint}: cannot resume, as {difference}; repeat the options of that run, or '
            f'start from its weights with --cfg-options load_from={checkpoint}'
        )


def check_work_dir_available(
    work_dir: str | Path, new: Run, resuming: bool, overwrite: bool
) -> None:
    """Raise if training in `work_dir` could replace the checkpoints of another run."""
    others = (
        path
        for path in sorted(Path(work_dir).glob('*.pth'))
        if re.fullmatch(r'(best_.*_)?(iter|epoch)_\d+', path.stem)
        and not _is_truncated_checkpoint(path)
    )
    checkpoint = find_last_complete_checkpoint(work_dir) or next(others, None)
    if checkpoint is None:
        return
    try:
        earlier = Run.from_checkpoint(checkpoint)
    except InputError:
        earlier = None
    differences = ['it does not record its config']
    if earlier:
        differences = list(earlier.diff_model_and_data(new))
        if not resuming:
            differences += [*earlier.diff_initial_weights(new), *earlier.diff_schedule(new)]
    if differences:
        reason = f'belongs to another run ({differences[0]})'
        require_replaceable(checkpoint, CHECKPOINT, reason, overwrite, 'another --work-dir')


def _is_truncated_checkpoint(path: Path) -> bool:
    """Whether a full disk or a kill left only the start of a zip archive."""
    with path.open('rb') as file:
        return b'PK'.startswith(file.read(2)) and not zipfile.is_zipfile(path)


def _parse_config(config_text: str) -> dict[str, Any]:
    """The variables of a dumped config. It comes from a file, so it is read and never run."""
    try:
        return {
            ast.unparse(line.targets[0]): _evaluate_node(line.value)
            for line in ast.parse(config_text).body
            if isinstance(line, ast.Assign)
        }
    except (SyntaxError, ValueError, RecursionError):
        return {}


def _evaluate_node(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id='dict'), args=[ast.Dict() as mapping]):
            return _evaluate_node(mapping)
        case ast.Call(func=ast.Name(id='dict'), args=[]):
            return {keyword.arg: _evaluate_node(keyword.value) for keyword in node.keywords}
        case ast.Dict(keys=keys, values=values):
            return {
                str(k and _evaluate_node(k)): _evaluate_node(v)
                for k, v in zip(keys, values, strict=True)
            }
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_evaluate_node(item) for item in items]
    try:
        return ast.literal_eval(node)
    except ValueError:
        return ast.unparse(node)


def _fill_defaults(part: Any) -> Any:
    """A setting that is left out is the same as its default, spelled out."""
    if not isinstance(part, dict):
        return part
    kind = part.get('type')
    if isinstance(kind, str) and kind in _EQUIVALENT_TYPES:
        part = {**part, 'type': (kind := _EQUIVALENT_TYPES[kind])}
    # Not `MODELS.get`: a stored config must not choose what gets imported.
    module = MODELS.module_dict.get(kind) if isinstance(kind, str) else None
    parameters = inspect.signature(module).parameters.values() if module else ()
    defaults = {
        parameter.name: list(default) if isinstance(default, tuple) else default
        for parameter in parameters
        if isinstance(default := parameter.default, str | int | float | tuple)
    }
    return defaults | {key: _fill_defaults(value) for key, value in part.items()}


def _diff_values(name: str, old: Any, new: Any, *ignored: str) -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            if key not in _LOCATION and key not in ignored:
                path = f'{name}.{key}' if name else key
                yield from _diff_values(path, old.get(key), new.get(key), *ignored)
    elif old != new:
        yield f'{name} was {_format_value(old)}, now {_format_value(new)}'


def _format_value(value: Any) -> str:
    if isinstance(value, dict):
        return str(value.get('type', 'set'))
    return 'not set' if value is None else str(value)
