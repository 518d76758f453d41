"""Deformable attention through mmcv's CUDA kernel, from full mmcv or from ``build_cuda``."""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ctbd_mm.compat import has_compiled_mmcv
from ctbd_mm.ops.devices import copy_to_device
from ctbd_mm.ops.torch_backend import build_level_table

_MAX_IMAGES_PER_LAUNCH = 64  # mmcv's default; its offsets are 32-bit


def get_built_kernel_path() -> Path:
    """Where ``build_cuda`` leaves the kernel. A build fits one Python and one torch only."""
    versions = f'{sys.implementation.cache_tag}-torch{torch.__version__}'
    return Path(torch.hub.get_dir()).parent / 'ctbd_mm' / versions / 'ctbd_deform_attn.so'


@cache
def find_cuda_kernel() -> ModuleType | None:
    """A module with ``ms_deform_attn_forward`` and ``ms_deform_attn_backward``, if there is one."""
    if find_spec('mmcv') and has_compiled_mmcv():
        extension = import_module('mmcv._ext')
        if extension.get_compiling_cuda_version() != 'not available':
            return extension
    path = get_built_kernel_path()
    if not path.is_file():
        return None
    spec: Any = spec_from_file_location(path.stem, path)
    return module_from_spec(spec)


def compute_im2col_step(batch: int) -> int:
    """The kernel's ``im2col_step``, which has to divide the batch."""
    return max(step for step in range(1, _MAX_IMAGES_PER_LAUNCH + 1) if batch % step == 0)


class MmcvAttention(torch.autograd.Function):
    """mmcv's kernel on its own arguments: value, level shapes and starts, locations, weights."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.kernel, ctx.step = find_cuda_kernel(), compute_im2col_step(len(inputs[0]))
        ctx.save_for_backward(*inputs)
        with torch.cuda.device_of(inputs[0]):
            return ctx.kernel.ms_deform_attn_forward(*inputs, ctx.step)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        value, _, _, locations, weights = inputs = ctx.saved_tensors
        grads = [torch.zeros_like(tensor) for tensor in (value, locations, weights)]
        with torch.cuda.device_of(value):
            ctx.kernel.ms_deform_attn_backward(*inputs, grad_output.contiguous(), *grads, ctx.step)
        return grads[0], None, None, grads[1], grads[2]


def attend_with_cuda(
    value: Tensor, shapes: list[tuple[int, int]], locations: Tensor, weights: Tensor
) -> Tensor:
    """`ms_deform_attn` on contiguous tensors that are all float32 or all float64."""
    starts = copy_to_device(build_level_table(shapes)[:, 2].copy(), value.device)
    sizes = copy_to_device(shapes, value.device)
    return MmcvAttention.apply(value, sizes, starts, locations, weights)
