"""The operator's entry point: argument validation and back end selection.

Shape letters, here and in the back ends: B images, K keys over all levels, Q queries,
H heads, C channels per head, L levels, P points per level.
"""

import logging
import sys
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from ctbd_mm.ops.cuda_backend import attend_with_cuda, find_cuda_kernel
from ctbd_mm.ops.devices import supports_triton
from ctbd_mm.ops.torch_backend import attend_with_torch

Backend = Callable[[Tensor, list[tuple[int, int]], Tensor, Tensor], Tensor]


def _log_info(message: str) -> None:
    # The operator must work without mmengine, and write to a run's log when there is one.
    if mmengine_logging := sys.modules.get('mmengine.logging'):
        mmengine_logging.print_log(message, logger='current')
    else:
        logging.getLogger('ctbd_mm').info(message)


@cache
def select_backend(device_type: str, double_precision: bool) -> tuple[Backend, bool]:
    """Return the back end, and whether it reads half-precision values. The log names it once."""
    backend: Backend
    reads_half = False
    if device_type == 'cpu':
        from ctbd_mm.ops.numba_backend import attend_with_numba

        backend, name = attend_with_numba, 'the Numba kernels'
    elif device_type == 'cuda' and (kernel := find_cuda_kernel()):
        backend, name = attend_with_cuda, f"mmcv's CUDA kernel ({kernel.__file__})"
    elif supports_triton(device_type) and not double_precision:
        from ctbd_mm.ops.triton_backend import attend_with_triton

        backend, name, reads_half = attend_with_triton, 'the Triton kernels', True
    else:
        backend, name = attend_with_torch, 'PyTorch operators'
    _log_info(f'Deformable attention on {device_type} uses {name}')
    return backend, reads_half


def _check_shapes(
    value: Tensor, shapes: list[tuple[int, int]], locations: Tensor, weights: Tensor
) -> None:
    """The kernels index memory unchecked, so nothing inconsistent may reach them."""
    if not (
        value.ndim == 4
        and weights.ndim == 5
        and locations.shape == (*weights.shape, 2)
        and (weights.shape[0], *weights.shape[2:4]) == (len(value), value.shape[2], len(shapes))
        and all(height > 0 and width > 0 for height, width in shapes)
        and sum(height * width for height, width in shapes) == value.shape[1]
    ):
        raise ValueError(
            'expected value (B, K, H, C), L level shapes with K cells in all, locations '
            f'(B, Q, H, L, P, 2) and weights (B, Q, H, L, P); got {tuple(value.shape)}, {shapes}, '
            f'{tuple(locations.shape)} and {tuple(weights.shape)}'
        )


def ms_deform_attn(
    value: Tensor,
    value_spatial_shapes: Tensor | Sequence[Sequence[int]],
    sampling_locations: Tensor,
    attention_weights: Tensor,
) -> Tensor:
    """For each query and head, a weighted sum of bilinear samples from several feature maps.

    The arguments and result are those of mmcv's ``multi_scale_deformable_attn_pytorch``.
    Half-precision input is computed in float32: bfloat16 can't resolve a large map's cells.

    Args:
        value: (B, K, H, C), the levels flattened row by row and concatenated.
        value_spatial_shapes: (L, 2), each level's height and width. A CUDA tensor costs a
            host-device synchronization; a list does not.
        sampling_locations: (B, Q, H, L, P, 2), x and y from 0 to 1. Outside, the maps are zero.
        attention_weights: (B, Q, H, L, P).

    Returns:
        (B, Q, H * C), in the type of ``value``.
    """
    if torch.onnx.is_in_onnx_export():  # only mmcv's fallback consists of ONNX operators
        from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

        return multi_scale_deformable_attn_pytorch(
            value, value_spatial_shapes, sampling_locations, attention_weights
        )
    if isinstance(value_spatial_shapes, Tensor):
        value_spatial_shapes = value_spatial_shapes.tolist()
    shapes = [(int(height), int(width)) for height, width in value_spatial_shapes]
    _check_shapes(value, shapes, sampling_locations, attention_weights)
    dtype = torch.promote_types(value.dtype, torch.float32)
    # No kernel can be launched on nothing, and the result must still be part of the graph.
    attend, reads_half = (
        select_backend(value.device.type, dtype == torch.float64)
        if attention_weights.numel()
        else (attend_with_torch, False)
    )
    with torch.autocast(value.device.type, enabled=False):
        output = attend(
            (value if reads_half else value.to(dtype)).contiguous(),
            shapes,
            sampling_locations.to(dtype).contiguous(),
            attention_weights.to(dtype).contiguous(),
        )
    return output.to(value.dtype)
