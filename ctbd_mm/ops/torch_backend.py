"""Deformable attention in plain PyTorch, for any device.

A bilinear sample is a weighted sum of four rows of ``value``, so all of a head's samples are
one bag for ``embedding_bag``, and the sampled features never exist as a tensor.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ctbd_mm.ops.devices import copy_to_device, get_chunk_size

_CPU_CHUNK = 1024  # queries


def build_level_table(shapes: Sequence[tuple[int, int]]) -> np.ndarray:
    """Return (L, 3): each level's height, width and first key."""
    key_counts = np.prod(shapes, axis=1)
    return np.column_stack([shapes, key_counts.cumsum() - key_counts])


def _find_neighbors(position: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """Along one axis, the two nearest cells (..., 2) and their weights, zero off the map."""
    # Rounded as grid_sample rounds it: a gradient jumps where a sample changes cell.
    position = (2 * position - 1 + 1) * (size / 2) - 0.5
    before = position.detach().floor()
    cells = torch.stack([before, before + 1], -1)
    weights = torch.stack([before + 1 - position, position - before], -1)
    on_map = (cells >= 0) & (cells < size[..., None])
    return cells.where(on_map, 0).long(), weights.where(on_map, 0)


def attend_with_torch(
    value: Tensor, shapes: list[tuple[int, int]], locations: Tensor, weights: Tensor
) -> Tensor:
    batch, keys, heads, channels = value.shape
    levels = copy_to_device(build_level_table(shapes), value.device)
    heights, widths = levels[:, :1], levels[:, 1:2]
    first_keys = torch.arange(batch, device=value.device).view(-1, 1, 1, 1) * keys
    head_rows = torch.arange(heads, device=value.device).view(-1, 1)
    first_rows = ((first_keys + levels[:, 2]) * heads + head_rows)[..., None, None]
    table = value.view(-1, channels)
    chunk = get_chunk_size(value.device, _CPU_CHUNK)
    outputs = []
    for points, attention in zip(locations.split(chunk, 1), weights.split(chunk, 1), strict=True):
        xs, x_weights = _find_neighbors(points[..., 0], widths)
        ys, y_weights = _find_neighbors(points[..., 1], heights)
        line_rows = first_rows + ys * (widths[..., None] * heads)
        rows = line_rows[..., None] + (xs * heads)[..., None, :]
        corner_weights = (y_weights * attention[..., None])[..., None] * x_weights[..., None, :]
        sums = F.embedding_bag(
            rows.flatten(3).flatten(0, 2),
            table,
            per_sample_weights=corner_weights.flatten(3).flatten(0, 2),
            mode='sum',
        )
        outputs.append(sums.view(batch, points.shape[1], heads * channels))
    return torch.cat(outputs, 1)
