"""Compatibility patches from the pinned OpenMMLab releases to today's Python, NumPy and torch.

A patch is applied when the module that needs it is imported, so a program that never imports
OpenMMLab is unaffected. One more is in the package's metadata: mim needs ``pkg_resources``.
"""

import os
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn


def _restore_sctypes() -> None:
    """imgaug reads ``np.sctypes`` while it is imported; NumPy 2 removed it."""
    import numpy as np

    vars(np).setdefault(
        'sctypes',
        {
            'int': [np.int8, np.int16, np.int32, np.int64],
            'uint': [np.uint8, np.uint16, np.uint32, np.uint64],
            'float': [np.float16, np.float32, np.float64, np.longdouble],
            'complex': [np.complex64, np.complex128, np.clongdouble],
            'others': [bool, object, bytes, str, np.void],
        },
    )


def _restore_int0() -> None:
    """MMOCR's ``TextDetRandomCrop`` and FCENet call ``np.int0``; NumPy 2 removed it."""
    import numpy as np

    vars(np).setdefault('int0', np.intp)


def _restore_find_loader() -> None:
    """mmengine and mmcv call ``pkgutil.find_loader``; Python 3.14 removed it."""
    import pkgutil

    def find_loader(name: str) -> Any:
        return spec.loader if (spec := find_spec(name)) else None

    vars(pkgutil).setdefault('find_loader', find_loader)


def has_compiled_mmcv() -> bool:
    """Whether full mmcv, with its compiled operators, is installed rather than mmcv-lite."""
    return find_spec('mmcv._ext') is not None


def _build_operator_stub(name: str) -> Callable[..., NoReturn]:
    def raise_missing_operator(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f'the compiled operator {name} is not in mmcv-lite: install full mmcv 2.0.1 to use it'
        )

    return raise_missing_operator


def _defer_missing_operators(ext_loader: Any) -> None:
    """``mmcv.ops``, which mmdet and MMOCR import, can't be imported from mmcv-lite.

    Only a call of a compiled operator should fail. No fake ``mmcv._ext`` is left behind, so
    other code can still tell that the operators are absent.
    """
    if not has_compiled_mmcv():
        ext_loader.load_ext = lambda module, names: SimpleNamespace(
            **{name: _build_operator_stub(name) for name in names}
        )


def _patch_checkpoint_loader(mmengine_checkpoint: Any) -> None:
    """mmengine's checkpoints and published files fail ``torch.load``'s check; downloads skip it."""
    from ctbd_mm.torch_files import load_torch_file, load_torch_url

    loader = mmengine_checkpoint.CheckpointLoader
    load = loader.load_checkpoint.__func__

    @wraps(load)
    def load_with_logs(*args: Any, **kwargs: Any) -> Any:
        from ctbd_mm.checkpoints import allow_upstream_globals

        with allow_upstream_globals():
            return load(*args, **kwargs)

    def load_from_local(filename: str, map_location: Any) -> Any:
        return load_torch_file(os.path.expanduser(filename), map_location, weights_only=None)

    loader.load_checkpoint = classmethod(load_with_logs)
    if loader._schemes[''] is mmengine_checkpoint.load_from_local:  # not the user's own loader
        loader.register_scheme('', load_from_local, force=True)
    mmengine_checkpoint.load_url = load_torch_url


_BEFORE_IMPORT: dict[str, Callable[[], None]] = {
    'imgaug': _restore_sctypes,
    'mmengine': _restore_find_loader,
    'mmocr': _restore_int0,
}
_AFTER_IMPORT: dict[str, Callable[[Any], None]] = {
    'mmcv.utils.ext_loader': _defer_missing_operators,
    'mmengine.runner.checkpoint': _patch_checkpoint_loader,
}


class _PatchFinder:
    """An import hook that applies each patch when its module is imported."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in _BEFORE_IMPORT:
            _BEFORE_IMPORT[name]()
        if name not in _AFTER_IMPORT or (spec := PathFinder.find_spec(name, path)) is None:
            return None
        loader: Any = spec.loader
        run_module = loader.exec_module

        def run_and_patch(module: ModuleType) -> None:
            run_module(module)
            _AFTER_IMPORT[name](module)

        loader.exec_module = run_and_patch
        return spec


def call_after_import(name: str, action: Callable[[Any], Any]) -> None:
    """Call `action` with a module once something has imported it, which may be now."""
    if name in sys.modules:
        action(sys.modules[name])
    else:
        _AFTER_IMPORT[name] = action


def install_compat_patches() -> None:
    """Patch the modules that are already imported, and install a hook for the others."""
    for name in _BEFORE_IMPORT.keys() & sys.modules.keys():
        _BEFORE_IMPORT[name]()
    for name in _AFTER_IMPORT.keys() & sys.modules.keys():
        _AFTER_IMPORT[name](sys.modules[name])
    sys.meta_path.insert(0, _PatchFinder())
