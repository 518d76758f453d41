"""The launchers of the Triton kernels, with deformable attention under autograd."""

from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ctbd_mm.ops import triton_kernels
from ctbd_mm.ops.devices import copy_to_device
from ctbd_mm.ops.torch_backend import build_level_table


class Tile(NamedTuple):
    """A kernel's launch settings."""

    elements: int  # rows times padded channels of one program
    warps: int
    points: int = 1  # sampling points of one query that are handled at a time


TILES = {
    'forward': Tile(1024, 4, 4),
    'backward': Tile(512, 4, 4),
    'link': Tile(512, 4),
    'gather': Tile(256, 1),
}
# From this many samples per key and head on, the gradient of `value` is gathered, not scattered:
# 4 atomic rows per cell, against 4 per sample, then outweigh the cost of building the lists.
MIN_GATHER_DENSITY = 4


def _round_up_to_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def _get_launch_options(warps: int) -> dict[str, Any]:
    # Triton warns unless fused multiply-add is chosen explicitly.
    return dict(num_warps=warps, enable_fp_fusion=True)


@lru_cache(maxsize=64)
def _get_level_table(shapes: tuple[tuple[int, int], ...], device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # a later training step saves it for backward
        return copy_to_device(build_level_table(shapes), device, torch.int32)


def _launch_by_query(name: str, tensors: tuple[Tensor, ...], **constants: bool) -> None:
    """Launch `forward_kernel` or `backward_kernel` on its tensor arguments."""
    batch_size, key_count, head_count, channel_count = tensors[0].shape
    _, query_count, _, level_count, point_count = tensors[3].shape
    tile, block_c = TILES[name], _round_up_to_power_of_two(channel_count)
    block_p = min(tile.points, _round_up_to_power_of_two(point_count))
    block_q = max(tile.elements // (block_c * block_p), 1)
    grid = -(-query_count // block_q) * head_count, batch_size
    getattr(triton_kernels, f'{name}_kernel')[grid](
        *tensors, key_count, query_count, head_count, channel_count, level_count, point_count,
        block_q, block_p, block_c, **constants, **_get_launch_options(tile.warps),
    )  # fmt: skip


def _gather_value_grad(
    levels: Tensor, locations: Tensor, weights: Tensor, grad_output: Tensor, grad_value: Tensor
) -> None:
    batch_size, key_count, head_count, channel_count = grad_value.shape
    _, query_count, _, level_count, point_count = weights.shape
    list_heads = levels.new_full((batch_size, head_count, key_count), -1)
    nodes = weights.new_empty(*weights.shape, 4)
    tile = TILES['link']
    grid = -(-weights.shape[1:].numel() // tile.elements), batch_size
    triton_kernels.link_samples_kernel[grid](
        levels, locations, weights, list_heads, nodes, key_count, query_count,
        head_count, level_count, point_count, tile.elements, **_get_launch_options(tile.warps),
    )  # fmt: skip
    tile, block_c = TILES['gather'], _round_up_to_power_of_two(channel_count)
    block_k = max(tile.elements // block_c, 1)
    grid = -(-key_count // block_k) * head_count, batch_size
    triton_kernels.gather_value_grad_kernel[grid](
        levels, list_heads, nodes, grad_output, grad_value, key_count, query_count,
        head_count, channel_count, level_count, point_count, block_k, block_c,
        **_get_launch_options(tile.warps),
    )  # fmt: skip


class _TritonAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        value, _, _, weights = inputs
        output = value.new_empty(*weights.shape[:2], value.shape[2] * value.shape[3])
        with torch.cuda.device_of(value):
            _launch_by_query('forward', (*inputs, output))
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        value, levels, locations, weights = inputs = ctx.saved_tensors
        grad_output = grad_output.contiguous()
        grad_value = torch.zeros_like(value, dtype=torch.float32)
        grad_locations, grad_weights = torch.empty_like(locations), torch.empty_like(weights)
        needs_value_grad = ctx.needs_input_grad[0]
        dense = weights.shape[1:].numel() >= MIN_GATHER_DENSITY * value.shape[1:3].numel()
        with torch.cuda.device_of(value):
            tensors = *inputs, grad_output, grad_value, grad_locations, grad_weights
            _launch_by_query('backward', tensors, SCATTER=needs_value_grad and not dense)
            if needs_value_grad and dense:
                _gather_value_grad(levels, locations, weights, grad_output, grad_value)
        return grad_value if needs_value_grad else None, None, grad_locations, grad_weights


def suppress_with_triton(boxes: Tensor, max_iou: float) -> Tensor:
    """`compute_nms_mask` with no host-device synchronization."""
    keep = torch.ones(boxes.shape[:2], dtype=torch.int32, device=boxes.device)
    with torch.cuda.device_of(boxes):
        triton_kernels.nms_kernel[len(boxes),](
            boxes.float().contiguous(),
            keep,
            boxes.shape[1],
            max_iou,
            1024,
            **_get_launch_options(8),
        )
    return keep.bool()


def attend_with_triton(
    value: Tensor, shapes: list[tuple[int, int]], locations: Tensor, weights: Tensor
) -> Tensor:
    """`ms_deform_attn` on contiguous tensors: `value` of at most 32 bits, the others float32."""
    levels = _get_level_table(tuple(shapes), value.device)
    return _TritonAttention.apply(value, levels, locations, weights)
