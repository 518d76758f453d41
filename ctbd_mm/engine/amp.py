"""Mixed precision on a GPU or a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.optim import OptimWrapper
from mmocr.registry import OPTIM_WRAPPERS
from torch import nn

from ctbd_mm.errors import InputError


@OPTIM_WRAPPERS.register_module()
class Bf16OptimWrapper(OptimWrapper):
    """bfloat16 autocast. It needs no loss scaling, so unlike mmengine's it runs on a CPU too."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast(get_device(), torch.bfloat16):
            yield


@OPTIM_WRAPPERS.register_module()
class GPUBf16OptimWrapper(OptimWrapper):
    """bfloat16 autocast on a GPU that supports it natively, and float32 on any other device."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        supported = torch.cuda.is_available() and torch.cuda.is_bf16_supported(False)
        autocast = torch.autocast('cuda', torch.bfloat16) if supported else nullcontext()
        with super().optim_context(model), autocast:
            yield


def enable_amp(cfg: Config, precision: str) -> None:
    """Train and evaluate in ``'bf16'``, ``'fp16'`` or ``'auto'`` (bf16 except on an old GPU)."""
    on_gpu = torch.cuda.is_available()
    if precision == 'auto':
        precision = 'fp16' if on_gpu and not torch.cuda.is_bf16_supported(False) else 'bf16'
    if precision == 'fp16' and not on_gpu:
        raise InputError('--amp fp16 needs a GPU; on a CPU use --amp bf16')
    if cfg.get('optim_wrapper'):
        cfg.optim_wrapper.type = 'Bf16OptimWrapper' if precision == 'bf16' else 'AmpOptimWrapper'
    for loop in ('val_cfg', 'test_cfg'):
        if cfg.get(loop) is not None:
            cfg[loop].fp16 = True  # mmengine's word for autocast, in the type set below
    torch.set_autocast_dtype('cuda', torch.bfloat16 if precision == 'bf16' else torch.float16)
