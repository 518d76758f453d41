"""Deformable attention on the CPU: the Numba kernels under autograd, on torch's thread count."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from math import ceil
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ctbd_mm.ops import numba_kernels
from ctbd_mm.ops.torch_backend import build_level_table

# Below this many sampling points, starting a thread costs more than it saves.
_POINTS_PER_THREAD = 20_000


def _run_in_threads(
    task: Callable[[int, tuple[int, int]], None], weights: Tensor, size: int
) -> None:
    """Call ``task(image, part)`` for every image and for parts that cover ``range(size)``.

    The kernels release the GIL. Numba's own pool would contend with torch's, and break forking.
    """
    threads = min(torch.get_num_threads(), ceil(weights.numel() / _POINTS_PER_THREAD))
    parts = min(threads, size)
    ranges = list(pairwise(size * index // parts for index in range(parts + 1)))
    jobs = [(image, part) for image in range(len(weights)) for part in ranges]
    if threads == 1:
        for job in jobs:
            task(*job)
        return
    with ThreadPoolExecutor(threads) as pool:
        for result in [pool.submit(task, *job) for job in jobs]:
            result.result()


def _get_image_arrays(image: int, inputs: tuple[Tensor, ...]) -> tuple[Any, ...]:
    """One image's value (flat), locations and weights, or their gradients, as NumPy views."""
    value, locations, weights = (tensor.detach().numpy()[image] for tensor in inputs)
    return value.reshape(-1), locations, weights


class _FusedAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, levels: Any, *inputs: Tensor) -> Tensor:
        ctx.levels = levels
        ctx.save_for_backward(*inputs)
        batch, queries, heads = inputs[2].shape[:3]
        output = inputs[0].new_zeros(batch, queries, heads * inputs[0].shape[3])
        outputs = output.numpy().reshape(batch, queries, heads, -1)

        def run_kernel(image: int, query_range: tuple[int, int]) -> None:
            arrays = _get_image_arrays(image, inputs)
            numba_kernels.forward(levels, *arrays, outputs[image], query_range)

        _run_in_threads(run_kernel, inputs[2], queries)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors
        grads = tuple(torch.zeros_like(tensor) for tensor in inputs)
        batch, queries, heads = inputs[2].shape[:3]
        upstream = grad_output.detach().contiguous().numpy().reshape(batch, queries, heads, -1)

        def run_kernel(image: int, head_range: tuple[int, int]) -> None:
            arrays = (
                *_get_image_arrays(image, inputs),
                upstream[image],
                *_get_image_arrays(image, grads),
            )
            numba_kernels.backward(ctx.levels, *arrays, head_range)

        _run_in_threads(run_kernel, inputs[2], heads)
        return None, *grads


def attend_with_numba(
    value: Tensor, shapes: list[tuple[int, int]], locations: Tensor, weights: Tensor
) -> Tensor:
    levels = build_level_table(shapes).repeat(weights.shape[4], 0)
    return _FusedAttention.apply(levels, value, locations.flatten(3, 4), weights.flatten(3, 4))
