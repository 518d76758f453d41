"""The Triton kernels: multi-scale deformable attention, and non-maximum suppression.

Attention tensors are contiguous and have the shapes of ``ms_deform_attn``. ``levels`` is (L, 3):
each level's height, width and first key. ``value`` and ``grad_output`` are read in their own
dtype; all arithmetic is float32.

The gradient of ``value`` is a scatter, which float atomics limit. With many samples per key it is
computed as a gather instead: ``link_samples_kernel`` builds a linked list of the samples in each
cell, and ``gather_value_grad_kernel`` sums each list in registers.
"""
# mypy: allow-untyped-defs

import triton
import triton.language as tl

# Sizes change with every input, and must not trigger a compilation.
_kernel = triton.jit(do_not_specialize=['key_count', 'query_count'])


@triton.jit
def _load_level(levels, level):
    row = levels + 3 * level
    return tl.load(row), tl.load(row + 1), tl.load(row + 2)


@triton.jit
def _locate_samples(locations, samples, mask, height, width):
    """Return each sample's top-left cell, and its fractional offset from that cell."""
    x = tl.load(locations + 2 * samples, mask, -1.0) * width - 0.5
    y = tl.load(locations + 2 * samples + 1, mask, -1.0) * height - 0.5
    # NaN fails every comparison, so it counts as off the map.
    on_map = (x >= -1) & (y >= -1) & (x < width) & (y < height)
    x, y = tl.where(on_map, x, -2.0), tl.where(on_map, y, -2.0)
    left, top = tl.floor(x), tl.floor(y)
    return left.to(tl.int32), top.to(tl.int32), x - left, y - top


@_kernel
def forward_kernel(
    value, levels, locations, weights, output, key_count, query_count,
    H: tl.constexpr, C: tl.constexpr, L: tl.constexpr, P: tl.constexpr,
    BLOCK_Q: tl.constexpr, BLOCK_P: tl.constexpr, BLOCK_C: tl.constexpr,
):  # fmt: skip
    """One program handles BLOCK_Q queries of one head, BLOCK_P points at a time."""
    head, image = tl.program_id(0) % H, tl.program_id(1).to(tl.int64)
    first_query = tl.program_id(0) // H * BLOCK_Q
    tile_rows, channels = tl.arange(0, BLOCK_Q * BLOCK_P), tl.arange(0, BLOCK_C)[None, :]
    queries = first_query + tile_rows // BLOCK_P
    value += (image * key_count * H + head) * C
    first_row = image * query_count * H + head
    locations += first_row * (L * P * 2)
    weights += first_row * (L * P)
    total = tl.zeros((BLOCK_Q * BLOCK_P, BLOCK_C), tl.float32)
    for level in range(L):
        height, width, first_key = _load_level(levels, level)
        for first_point in tl.static_range(0, P, BLOCK_P):
            points = first_point + tile_rows % BLOCK_P
            samples = (queries * (H * L) + level) * P + points
            sample_mask = (queries < query_count) & (points < P)
            left, top, dx, dy = _locate_samples(locations, samples, sample_mask, height, width)
            weight = tl.load(weights + samples, sample_mask, 0.0)
            for corner in tl.static_range(4):
                column, row = left + corner % 2, top + corner // 2
                mask = (column >= 0) & (column < width) & (row >= 0) & (row < height)
                factor = (dx if corner % 2 else 1 - dx) * (dy if corner // 2 else 1 - dy)
                offsets = ((first_key + row * width + column) * (H * C))[:, None] + channels
                features = tl.load(value + offsets, mask[:, None] & (channels < C), 0.0)
                total += (weight * factor)[:, None] * features.to(tl.float32)
    result = tl.sum(tl.reshape(total, (BLOCK_Q, BLOCK_P, BLOCK_C)), 1)
    rows = (first_query + tl.arange(0, BLOCK_Q))[:, None]
    output += first_row * C
    tl.store(output + rows * (H * C) + channels, result, (rows < query_count) & (channels < C))


@_kernel
def backward_kernel(
    value, levels, locations, weights, grad_output, grad_value, grad_locations, grad_weights,
    key_count, query_count,
    H: tl.constexpr, C: tl.constexpr, L: tl.constexpr, P: tl.constexpr,
    BLOCK_Q: tl.constexpr, BLOCK_P: tl.constexpr, BLOCK_C: tl.constexpr, SCATTER: tl.constexpr,
):  # fmt: skip
    """Write ``grad_locations`` and ``grad_weights``. With SCATTER, add to ``grad_value`` too."""
    head, image = tl.program_id(0) % H, tl.program_id(1).to(tl.int64)
    tile_rows, channels = tl.arange(0, BLOCK_Q * BLOCK_P), tl.arange(0, BLOCK_C)[None, :]
    queries = tl.program_id(0) // H * BLOCK_Q + tile_rows // BLOCK_P
    value += (image * key_count * H + head) * C
    grad_value += (image * key_count * H + head) * C
    first_row = image * query_count * H + head
    locations += first_row * (L * P * 2)
    grad_locations += first_row * (L * P * 2)
    weights += first_row * (L * P)
    grad_weights += first_row * (L * P)
    upstream = tl.load(
        grad_output + first_row * C + queries[:, None] * (H * C) + channels,
        (queries[:, None] < query_count) & (channels < C),
        0.0,
    ).to(tl.float32)
    for level in range(L):
        height, width, first_key = _load_level(levels, level)
        for first_point in tl.static_range(0, P, BLOCK_P):
            points = first_point + tile_rows % BLOCK_P
            samples = (queries * (H * L) + level) * P + points
            sample_mask = (queries < query_count) & (points < P)
            left, top, dx, dy = _locate_samples(locations, samples, sample_mask, height, width)
            weight = tl.load(weights + samples, sample_mask, 0.0)
            grad_weight, grad_x, grad_y = tl.zeros_like(dx), tl.zeros_like(dx), tl.zeros_like(dx)
            for corner in tl.static_range(4):
                column, row = left + corner % 2, top + corner // 2
                mask = (column >= 0) & (column < width) & (row >= 0) & (row < height)
                mask = mask[:, None] & (channels < C)
                x_factor, y_factor = dx if corner % 2 else 1 - dx, dy if corner // 2 else 1 - dy
                offsets = ((first_key + row * width + column) * (H * C))[:, None] + channels
                product = tl.sum(tl.load(value + offsets, mask, 0.0).to(tl.float32) * upstream, 1)
                grad_weight += product * x_factor * y_factor
                grad_x += product * y_factor * (2 * (corner % 2) - 1)
                grad_y += product * x_factor * (2 * (corner // 2) - 1)
                if SCATTER:
                    update = upstream * (weight * x_factor * y_factor)[:, None]
                    tl.atomic_add(grad_value + offsets, update, mask, sem='relaxed')
            tl.store(grad_weights + samples, grad_weight, sample_mask)
            tl.store(grad_locations + 2 * samples, grad_x * weight * width, sample_mask)
            tl.store(grad_locations + 2 * samples + 1, grad_y * weight * height, sample_mask)


@_kernel
def link_samples_kernel(
    levels, locations, weights, list_heads, nodes, key_count, query_count,
    H: tl.constexpr, L: tl.constexpr, P: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Push each sample onto the list of its top-left cell.

    ``list_heads`` is (B, H, K) int32, filled with -1. ``nodes`` is (B, Q, H, L, P, 4) float32: the
    bits of the next sample's index, the attention weight, and the x and y offsets in the cell.
    """
    image, sample_count = tl.program_id(1).to(tl.int64), query_count * (H * L * P)
    samples = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = samples < sample_count
    height, width, first_key = _load_level(levels, samples // P % L)
    locations += image * sample_count * 2
    left, top, dx, dy = _locate_samples(locations, samples, mask, height, width)
    weight = tl.load(weights + image * sample_count + samples, mask, 0.0)
    on_map = left >= -1
    # A sample before the first column or row moves onto it, with the weight that falls there.
    weight *= tl.where(left < 0, dx, 1.0) * tl.where(top < 0, dy, 1.0)
    dx, dy = tl.where(left < 0, 0.0, dx), tl.where(top < 0, 0.0, dy)
    keys = first_key + tl.maximum(top, 0) * width + tl.maximum(left, 0)
    list_heads += (image * H + samples // (L * P) % H) * key_count + keys
    successors = tl.atomic_xchg(list_heads, samples, on_map, sem='relaxed')
    fields = tl.join(tl.join(successors.to(tl.float32, bitcast=True), dx), tl.join(weight, dy))
    offsets = (image * sample_count + samples)[:, None] * 4 + tl.arange(0, 4)[None, :]
    tl.store(nodes + offsets, tl.reshape(fields, (BLOCK, 4)), mask[:, None])


@_kernel
def gather_value_grad_kernel(
    levels, list_heads, nodes, grad_output, grad_value, key_count, query_count,
    H: tl.constexpr, C: tl.constexpr, L: tl.constexpr, P: tl.constexpr,
    BLOCK_K: tl.constexpr, BLOCK_C: tl.constexpr,
):  # fmt: skip
    """One program sums the lists of BLOCK_K cells of one head, and adds them to ``grad_value``."""
    head, image = tl.program_id(0) % H, tl.program_id(1).to(tl.int64)
    # The coarse levels have the longest lists, so they start first.
    keys = key_count - 1 - tl.program_id(0) // H * BLOCK_K - tl.arange(0, BLOCK_K)[:, None]
    channels = tl.arange(0, BLOCK_C)[None, :]
    nodes += image * query_count * (H * L * P * 4)
    grad_output += image * query_count * (H * C)
    samples = tl.load(list_heads + (image * H + head) * key_count + keys, keys >= 0, -1)
    mask = (samples >= 0) & (channels < C)
    top_left = tl.zeros((BLOCK_K, BLOCK_C), tl.float32)
    top_right, bottom_left, bottom_right = top_left, top_left, top_left
    while tl.max(samples) >= 0:
        active, node = samples >= 0, nodes + 4 * samples
        upstream = tl.load(
            grad_output + samples // (L * P) * C + channels, active & (channels < C), 0.0
        ).to(tl.float32)
        samples = tl.where(active, tl.load(node, active).to(tl.int32, bitcast=True), -1)
        weight = tl.load(node + 1, active, 0.0)
        dx, dy = tl.load(node + 2, active, 0.0), tl.load(node + 3, active, 0.0)
        top_left += upstream * (weight * (1 - dy) * (1 - dx))
        top_right += upstream * (weight * (1 - dy) * dx)
        bottom_left += upstream * (weight * dy * (1 - dx))
        bottom_right += upstream * (weight * dy * dx)
    level = tl.zeros_like(keys)
    for later_level in tl.static_range(1, L):
        level += keys >= tl.load(levels + 3 * later_level + 2)
    height, width, first_key = _load_level(levels, level)
    has_right = (keys - first_key) % width + 1 < width
    has_bottom = (keys - first_key) // width + 1 < height
    cell = grad_value + (image * key_count * H + head) * C + keys * (H * C) + channels
    below = cell + width * (H * C)
    tl.atomic_add(cell, top_left, mask, sem='relaxed')
    tl.atomic_add(cell + H * C, top_right, mask & has_right, sem='relaxed')
    tl.atomic_add(below, bottom_left, mask & has_bottom, sem='relaxed')
    tl.atomic_add(below + H * C, bottom_right, mask & has_right & has_bottom, sem='relaxed')


@triton.jit
def _load_boxes(boxes, indices, mask):
    row = boxes + 4 * indices
    return (
        tl.load(row, mask),
        tl.load(row + 1, mask),
        tl.load(row + 2, mask),
        tl.load(row + 3, mask),
    )


@triton.jit(do_not_specialize=['box_count'])
def nms_kernel(boxes, keep, box_count, max_iou, BLOCK: tl.constexpr):
    """Greedy NMS of one image's (N, 4) sorted boxes per program. Clears (N,) ``keep`` flags."""
    boxes += tl.program_id(0).to(tl.int64) * box_count * 4
    keep += tl.program_id(0).to(tl.int64) * box_count
    for index in range(box_count):
        if tl.load(keep + index, volatile=True) != 0:
            x0, y0, x1, y1 = _load_boxes(boxes, index, True)
            for first in range(index + 1, box_count, BLOCK):
                others = first + tl.arange(0, BLOCK)
                left, top, right, bottom = _load_boxes(boxes, others, others < box_count)
                width = tl.maximum(tl.minimum(right, x1) - tl.maximum(left, x0), 0.0)
                height = tl.maximum(tl.minimum(bottom, y1) - tl.maximum(top, y0), 0.0)
                union = (x1 - x0) * (y1 - y0) + (right - left) * (bottom - top) - width * height
                tl.store(
                    keep + others, 0, (others < box_count) & (width * height > max_iou * union)
                )
        tl.debug_barrier()  # the next iteration reads a flag that any thread may have cleared
