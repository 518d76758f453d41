"""The CPU kernels: one pass over the sampling points, with no sampled feature ever stored.

A call covers one image and a range of its queries or heads. ``value`` and its gradient are flat;
other arrays have the shapes of ``ms_deform_attn`` less B, with L and P merged. ``levels``
(L * P, 3) holds each point's map: height, width and first key. Numba compiles a kernel on first
use, and keeps it on disk.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types, uintp
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
# Sums may be reordered, so that they vectorize. NaN and infinity keep their meaning.
_kernel = njit(cache=True, nogil=True, fastmath={'contract', 'reassoc'}, error_model='numpy')


@intrinsic
def _prefetch(typing_context: Any, array: Any, index: Any) -> tuple[Any, Any]:
    """Start loading ``array[index]`` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to read, to keep, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, 'llvm.prefetch.p0')
        builder.call(prefetch, [address, *flags])

    return types.void(array, index), emit


@njit(fastmath={'contract'})
def _find_neighbors(location: Any, size: int) -> tuple[Any, ...]:
    """Along one axis: the two nearest cells, their weights, and the weights' derivatives."""
    zero, one = np.float32(0), np.float32(1)
    # Rounded as grid_sample rounds it: a gradient jumps where a sample changes cell.
    position = (location + location - one + one) * np.float32(size / 2) - np.float32(0.5)
    if not -1 <= position < size:
        return 0, 0, zero, zero, zero, zero
    floor = np.floor(position)
    before, fraction = int(floor), position - floor
    has_before, has_after = np.float32(before >= 0), np.float32(before + 1 < size)
    return (
        max(before, 0),
        min(before + 1, size - 1),
        (one - fraction) * has_before,
        fraction * has_after,
        -has_before * np.float32(size),
        has_after * np.float32(size),
    )


@njit(inline='always')
def _locate_corners(
    levels: Array, value: Array, locations: Array, q: int, h: int, channels: int, scratch: Any
) -> None:
    """Write each point's four corner offsets and axis weights to `scratch`, and prefetch."""
    corners, along_x, along_y = scratch
    for p in range(len(levels)):
        height, width, first_key = levels[p, 0], levels[p, 1], levels[p, 2]
        xs = _find_neighbors(locations[q, h, p, 0], width)
        ys = _find_neighbors(locations[q, h, p, 1], height)
        along_x[p, 0], along_x[p, 1], along_x[p, 2], along_x[p, 3] = xs[2:]
        along_y[p, 0], along_y[p, 1], along_y[p, 2], along_y[p, 3] = ys[2:]
        for k, (x, y) in enumerate(
            ((xs[0], ys[0]), (xs[1], ys[0]), (xs[0], ys[1]), (xs[1], ys[1]))
        ):
            start = ((first_key + y * width + x) * locations.shape[1] + h) * channels
            corners[p, k] = start
            _prefetch(value, start)
            _prefetch(value, start + channels - 1)


@njit(inline='always')
def _allocate_scratch(points: int, like: Array) -> tuple[Array, Array, Array]:
    # Offsets are unsigned so that Numba doesn't test them for wrap-around.
    axes = np.empty((2, points, 4), like.dtype)
    return np.empty((points, 4), np.uintp), axes[0], axes[1]


@_kernel
def forward(
    levels: Array,
    value: Array,
    locations: Array,
    weights: Array,
    output: Array,
    queries: tuple[int, int],
) -> None:
    """Add to ``output`` (Q, H, C)."""
    channels = output.shape[2]
    corners, xs, ys = scratch = _allocate_scratch(len(levels), value)
    for q in range(queries[0], queries[1]):
        for h in range(output.shape[1]):
            _locate_corners(levels, value, locations, q, h, channels, scratch)
            for p in range(len(levels)):
                nw, ne, sw, se = corners[p, 0], corners[p, 1], corners[p, 2], corners[p, 3]
                top, bottom = weights[q, h, p] * ys[p, 0], weights[q, h, p] * ys[p, 1]
                w_nw, w_ne = top * xs[p, 0], top * xs[p, 1]
                w_sw, w_se = bottom * xs[p, 0], bottom * xs[p, 1]
                for c in range(uintp(channels)):
                    output[q, h, c] += (
                        w_nw * value[nw + c]
                        + w_ne * value[ne + c]
                        + w_sw * value[sw + c]
                        + w_se * value[se + c]
                    )


@_kernel
def backward(
    levels: Array,
    value: Array,
    locations: Array,
    weights: Array,
    grad_output: Array,
    grad_value: Array,
    grad_locations: Array,
    grad_weights: Array,
    heads: tuple[int, int],
) -> None:
    """Fill three zeroed gradients. Heads share no memory, so threads may split them."""
    channels = grad_output.shape[2]
    corners, xs, ys = scratch = _allocate_scratch(len(levels), value)
    for q in range(len(weights)):
        for h in range(heads[0], heads[1]):
            _locate_corners(levels, value, locations, q, h, channels, scratch)
            for p in range(len(levels)):
                nw, ne, sw, se = corners[p, 0], corners[p, 1], corners[p, 2], corners[p, 3]
                d_nw = d_ne = d_sw = d_se = np.float32(0)
                for c in range(uintp(channels)):
                    d_nw += grad_output[q, h, c] * value[nw + c]
                    d_ne += grad_output[q, h, c] * value[ne + c]
                    d_sw += grad_output[q, h, c] * value[sw + c]
                    d_se += grad_output[q, h, c] * value[se + c]
                top, bottom = d_nw * xs[p, 0] + d_ne * xs[p, 1], d_sw * xs[p, 0] + d_se * xs[p, 1]
                left, right = d_nw * ys[p, 0] + d_sw * ys[p, 1], d_ne * ys[p, 0] + d_se * ys[p, 1]
                weight = weights[q, h, p]
                grad_weights[q, h, p] = top * ys[p, 0] + bottom * ys[p, 1]
                grad_locations[q, h, p, 0] = weight * (left * xs[p, 2] + right * xs[p, 3])
                grad_locations[q, h, p, 1] = weight * (top * ys[p, 2] + bottom * ys[p, 3])
                for k in range(4):
                    corner, factor = corners[p, k], weight * ys[p, k // 2] * xs[p, k % 2]
                    for c in range(uintp(channels)):
                        grad_value[corner + c] += factor * grad_output[q, h, c]
