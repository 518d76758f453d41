"""Reading checkpoints without running code, and loading them only into models they fit.

A *source* is a ``.pth`` or ``.safetensors`` file, an ``http(s)://`` address of a ``.pth`` file,
``hf://owner/repository`` for that Hugging Face repository's ``model.safetensors``, or
``shipped://name`` for weights that come with this package.
"""

import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ctbd_mm.errors import InputError
from ctbd_mm.migrations import get_checkpoint_version
from ctbd_mm.torch_files import is_pre_zip_file, load_torch_file, load_torch_url

_HUB_SCHEME, _BUNDLED_SCHEME = 'hf://', 'shipped://'
_MAX_LISTED_KEYS = 5


class _Stub:
    """Replaces an object of mmengine's logs: it takes any arguments and does nothing."""

    def __init__(self, *args: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


# What upstream mmengine pickles beside the weights. The real objects are never looked up.
_STUBS: list[Any] = [
    (dict, 'mmengine.config.config.ConfigDict'),
    (_Stub, 'mmengine.logging.history_buffer.HistoryBuffer'),
    (_Stub, 'builtins.getattr'),
    *((_Stub, f'numpy.{name}') for name in ('dtype', 'ndarray')),
    *(
        (_Stub, f'numpy.{core}.multiarray.{name}')
        for core in ('core', '_core')
        for name in ('_reconstruct', 'scalar')
    ),
]
_PLAIN_TYPES = (Mapping, list, tuple, Tensor, np.ndarray, np.generic, str, int, float, type(None))


def allow_upstream_globals() -> AbstractContextManager[Any]:
    """In this context, ``torch.load`` rebuilds mmengine's logs and arrays, with its check on."""
    from mmengine.config import ConfigDict
    from mmengine.logging import HistoryBuffer

    def get_statistic(owner: object, name: str) -> Any:
        if owner is not HistoryBuffer or name not in ('current', 'max', 'mean', 'min'):
            raise pickle.UnpicklingError(f'refused getattr(..., {name!r}): it could run code')
        return getattr(HistoryBuffer, name)

    def build_plain_dtype(*args: Any) -> np.dtype:
        if (dtype := np.dtype(*args)).hasobject:
            raise pickle.UnpicklingError('refused an array of Python objects')
        return dtype

    dtypes = {type(np.dtype(code)) for code in '?SUMm' + np.typecodes['AllInteger'] + 'efdgFDG'}
    rebuilders = np.zeros(0).__reduce__()[0], np.float64().__reduce__()[0]
    # With its name, an entry is distinct from the user's own, which must outlast this context.
    allowed: list[Any] = [
        (get_statistic, 'builtins.getattr'),
        (build_plain_dtype, 'numpy.dtype'),
        *(
            (kind, f'{kind.__module__}.{kind.__qualname__}')
            for kind in (ConfigDict, HistoryBuffer, np.ndarray, set, frozenset, *dtypes)
        ),
        *(
            (rebuild, f'numpy.{core}.multiarray.{cast(Any, rebuild).__name__}')
            for core in ('core', '_core')
            for rebuild in rebuilders
        ),
    ]
    return torch.serialization.safe_globals(allowed)


def _convert_to_plain_data(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {
            key: _convert_to_plain_data(item)
            for key, item in value.items()
            if isinstance(item, _PLAIN_TYPES)
        }
    if isinstance(value, list | tuple):
        items = [_convert_to_plain_data(item) for item in value if isinstance(item, _PLAIN_TYPES)]
        return tuple(items) if isinstance(value, tuple) else items
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def sanitize_checkpoint(checkpoint: dict[str, Any]) -> None:
    """Leave only containers, numbers, strings and tensors in a runner's checkpoint."""
    for key in checkpoint.keys() - {'state_dict'}:
        checkpoint[key] = _convert_to_plain_data(checkpoint[key])
    # On resuming, mmengine would run this entry as Python.
    checkpoint.get('meta', {}).pop('config', None)
    if hub := checkpoint.get('message_hub'):
        hub['resumed_keys'] = dict.fromkeys(hub['runtime_info'], True)


def _load_source(source: str) -> Any:
    if source.startswith(_BUNDLED_SCHEME):
        name = source.removeprefix(_BUNDLED_SCHEME)
        source = str(Path(__file__).with_name('weights') / f'{name}.safetensors')
    if source.startswith(_HUB_SCHEME):
        from huggingface_hub import hf_hub_download

        return load_file(hf_hub_download(source.removeprefix(_HUB_SCHEME), 'model.safetensors'))
    with torch.serialization.safe_globals(_STUBS):
        if source.startswith(('http://', 'https://')):
            return load_torch_url(source, map_location='cpu', weights_only=True)
        path = Path(source).expanduser()
        if not path.is_file():
            raise FileNotFoundError('no such file')
        if path.suffix.lower() == '.safetensors':
            return load_file(path)
        if not (is_pre_zip_file(path) or zipfile.is_zipfile(path)):
            raise ValueError('the file is truncated, or is not in a PyTorch format')
        return load_torch_file(path, 'cpu', weights_only=True)


def read_checkpoint(source: str | Path) -> dict[str, Any]:
    """Return a runner's dict or a bare state dict, on the CPU.

    Args:
        source: A file, URL or repository, as the module's docstring lists them.

    Raises:
        InputError: It is missing, damaged, of a newer format, or holds other objects than data.
    """
    try:
        checkpoint = _load_source(str(source))
        if not isinstance(checkpoint, dict):
            raise TypeError('it holds no named weights')
        if 'state_dict' in checkpoint:
            sanitize_checkpoint(checkpoint)
    except pickle.UnpicklingError:
        raise InputError(
            f'{source}: not a checkpoint of plain tensors; refused, as loading it could run code'
        ) from None
    except Exception as error:  # A damaged file or a failed download fails in many ways.
        cause = str(error).partition('\n')[0] or 'the file is truncated'
        raise InputError(f'{source}: cannot read the checkpoint: {cause}') from None
    get_checkpoint_version(checkpoint, source)
    return checkpoint


def find_last_complete_checkpoint(work_dir: str | Path) -> Path | None:
    """Return the last saved checkpoint or, if that is missing or truncated, the one before."""
    pointer = Path(work_dir, 'last_checkpoint')
    last_name = Path(pointer.read_text().strip()).name if pointer.is_file() else None
    ranked = [
        (path.name == last_name, int(step[1]), path)
        for path in Path(work_dir).glob('*.pth')
        if (step := re.fullmatch(r'(?:iter|epoch)_(\d+)', path.stem)) and zipfile.is_zipfile(path)
    ]
    return max(ranked)[-1] if ranked else None


def _format_keys(label: str, keys: Sequence[str]) -> str:
    more = ', ...' if len(keys) > _MAX_LISTED_KEYS else ''
    return f'{len(keys)} {label} ({", ".join(keys[:_MAX_LISTED_KEYS])}{more})'


def resize_to_checkpoint(module: nn.Module, state: dict[str, Any], source: str | Path) -> None:
    """Resize each submodule that defines ``fit_checkpoint`` to the shapes in `state`."""
    for path, part in list(module.named_modules()):
        if hasattr(type(part), 'fit_checkpoint'):
            type(part).fit_checkpoint(part, state, path and f'{path}.', source)


def load_state(
    module: nn.Module,
    checkpoint: Mapping[str, Any],
    source: str | Path,
    prefix: str = '',
    ignore: Sequence[str] = (),
) -> None:
    """Fill every weight of ``module`` from ``checkpoint``, or raise an error naming the keys.

    Args:
        module: The model, or a part of it.
        checkpoint: The result of `read_checkpoint`.
        source: The checkpoint's path or URL, for error messages.
        prefix: Take only the keys that start with this, and strip it.
        ignore: Prefixes of stripped keys that ``module`` does not need, such as ``'fc.'``.
    """
    stored = checkpoint.get('state_dict', checkpoint)
    if not isinstance(stored, Mapping) or not all(isinstance(key, str) for key in stored):
        raise InputError(f'{source}: the checkpoint holds no named weights')
    state = OrderedDict(
        (key.removeprefix(prefix), value)
        for key, value in stored.items()
        if key.startswith(prefix) and not key.removeprefix(prefix).startswith(tuple(ignore))
    )
    resize_to_checkpoint(module, state, source)
    expected = module.state_dict()
    # Batch norm's step counter is no weight, and exporters often drop it.
    state.update({k: v for k, v in expected.items() if k.endswith('_tracked') and k not in state})
    shapes = {key: list(getattr(value, 'shape', [-1])) for key, value in state.items()}
    mismatches = {
        'missing from the file': [prefix + key for key in expected if key not in state],
        'not in the model': [prefix + key for key in state if key not in expected],
        'of another shape': [
            f'{prefix}{key} is {shapes[key]}, not {list(value.shape)}'
            for key, value in expected.items()
            if key in state and shapes[key] != list(value.shape)
        ],
    }
    if any(mismatches.values()):
        details = '; '.join(_format_keys(label, keys) for label, keys in mismatches.items() if keys)
        raise InputError(f'{source}: the keys do not fit the model: {details}')
    # Without the model's own version marks, mmdet's modules would rename keys as if they were old.
    vars(state).update(vars(expected))
    module.load_state_dict(state)
    for part in module.modules():
        vars(part)['weights_source'] = str(source)


def load_weights(
    module: nn.Module, source: str | Path, prefix: str = '', ignore: Sequence[str] = ()
) -> None:
    """:func:`read_checkpoint`, then :func:`load_state`."""
    load_state(module, read_checkpoint(source), source, prefix, ignore)


def require_loaded_weights(model: nn.Module) -> None:
    """Raise unless :func:`load_state` has filled every parameter of ``model``."""
    unloaded = [
        name
        for path, part in model.named_modules()
        if 'weights_source' not in vars(part)
        for name, _ in part.named_parameters(path, recurse=False)
    ]
    if unloaded:
        raise InputError(
            f'a checkpoint is needed: {_format_keys("weights would be random", unloaded)}'
        )
