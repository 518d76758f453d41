"""Training targets of DQ-DETR.

A batch's G units and M ignored regions are concatenated over its B images, so that the number of
kernel launches does not depend on B.
"""

from dataclasses import dataclass

import numpy as np
import torch
from mmdet.structures.bbox import bbox_xyxy_to_cxcywh
from torch import Tensor

from ctbd_mm.geometry.centerlines import fit_boundary_points
from ctbd_mm.models.detectors.base import Samples
from ctbd_mm.models.layers.dense_proposals import ANCHOR_CELLS
from ctbd_mm.models.matching import overlaps_ignored_text
from ctbd_mm.models.units import get_gt_units, get_ignored_boxes
from ctbd_mm.ops.devices import copy_to_device, get_chunk_size

TOKENS_PER_UNIT = 6
# The cost of a factor of 2 in size, against a squared distance from the center in box sizes.
LEVEL_COST = 0.2
# Box-token pairs that are held at once on a CPU.
_CHUNK_PAIRS = 2**20


@dataclass
class BatchTargets:
    """The ground truth of a batch, in input pixels."""

    counts: list[int]  # units per image
    boxes: Tensor  # (G, 4)
    boundaries: Tensor  # (G, P, 2, 2)
    image_indices: Tensor  # (G,)
    ignored_boxes: Tensor  # (M, 4)
    ignored_image_indices: Tensor  # (M,)

    def mask_ignored(self, boxes: Tensor, mode: str = 'iof') -> Tensor:
        """Return (B, N): `overlaps_ignored_text` of (B, N, 4) boxes, each against its own image."""
        hits = boxes.new_zeros(boxes.shape[:2])
        size = _get_rows_per_chunk(boxes[0])
        for ignored, images in zip(
            self.ignored_boxes.split(size), self.ignored_image_indices.split(size), strict=True
        ):
            overlapping = overlaps_ignored_text(boxes[images], ignored[:, None, None], mode)
            hits.index_add_(0, images, overlapping.to(hits.dtype))
        return hits > 0


def _get_rows_per_chunk(columns: Tensor) -> int:
    return max(get_chunk_size(columns.device, _CHUNK_PAIRS) // len(columns), 1)


def build_batch_targets(samples: Samples, point_count: int, device: torch.device) -> BatchTargets:
    """Collect the samples' ground truth, with `point_count` points on each boundary."""
    units, ignored = list(map(get_gt_units, samples)), list(map(get_ignored_boxes, samples))
    counts, images = list(map(len, units)), np.arange(len(samples))
    arrays = (
        np.concatenate([image.boxes for image in units]),
        fit_boundary_points([p for image in units for p in image.polygons], point_count),
        images.repeat(counts),
        np.concatenate(ignored),
        images.repeat(list(map(len, ignored))),
    )
    return BatchTargets(counts, *(copy_to_device(array, device) for array in arrays))


def assign_tokens(cells: Tensor, gt: BatchTargets) -> tuple[Tensor, Tensor]:
    """Give each box the T tokens nearest to its center, on levels that suit its size.

    Args:
        cells: (S, 4) `[cx, cy, w, h]` of one image's tokens, in input pixels.
        gt: The batch's ground truth.

    Returns:
        (G, T) indices into the batch's B * S tokens, and the mask of those that each box keeps.
    """
    chunks = [_find_nearest_tokens(cells, b) for b in gt.boxes.split(_get_rows_per_chunk(cells))]
    costs, tokens = map(torch.cat, zip(*chunks, strict=True))
    tokens = tokens + gt.image_indices[:, None] * len(cells)
    # A token that two boxes select goes to the one with the lower cost.
    min_costs = cells.new_full((len(gt.counts) * len(cells),), torch.inf)
    min_costs.scatter_reduce_(0, tokens.flatten(), costs.flatten(), 'amin')
    return tokens, costs == min_costs[tokens]


def _find_nearest_tokens(cells: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    centers, sizes = bbox_xyxy_to_cxcywh(boxes)[:, None].chunk(2, -1)
    sizes, strides = sizes.clamp(min=1), cells[:, 2]
    cost = LEVEL_COST * (sizes.prod(-1).log2() / 2 - (ANCHOR_CELLS * strides).log2()).square()
    for axis in range(2):
        offsets = cells[:, axis] - centers[..., axis]
        cost += (offsets / torch.maximum(sizes[..., axis], strides)).square()
    return cost.topk(min(TOKENS_PER_UNIT, len(cells)), largest=False)
