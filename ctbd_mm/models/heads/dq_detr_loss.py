"""DQ-DETR's focal, L1 and GIoU losses.

Shape letters: D decoder layers, B images, Q queries, S tokens, G units of the batch. Masks replace
selections throughout, since a selection's size costs a host-device synchronization.
"""

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss
from mmdet.structures.bbox import bbox_xyxy_to_cxcywh
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from ctbd_mm.models.heads.dq_detr_targets import BatchTargets
from ctbd_mm.models.layers.point_decoder import resample_boundaries
from ctbd_mm.ops.boxes import compute_giou, compute_iou
from ctbd_mm.ops.devices import copy_to_device

# A query's target is the index of a unit among all units of its batch, or one of these.
BACKGROUND, SKIP = -1, -2
# DINO's weights of the matching costs.
_FOCAL_COST, _L1_COST, _GIOU_COST = 2, 5, 2


class DQDETRLoss:
    """Matching and unnormalized losses: the head divides them by the number of positives.

    Args:
        focal: Weight of the classification loss.
        l1: Weight of the boundary points' distance, relative to the unit's size.
        giou: Weight of the bounding boxes' GIoU loss.
        ignored_overlap: `iof` or `iou`, as in `DQDETRHead`.
    """

    def __init__(
        self, focal: float = 2, l1: float = 2, giou: float = 2, ignored_overlap: str = 'iof'
    ) -> None:
        self.focal, self.l1, self.giou, self.ignored_overlap = focal, l1, giou, ignored_overlap

    @torch.no_grad()
    def match(
        self, logits: Tensor, boxes: Tensor, gt: BatchTargets, shape: tuple[int, int]
    ) -> Tensor:
        """Return the (D, B, Q) targets of matching queries, by a one-to-one assignment.

        Args:
            logits: (D, B, Q).
            boxes: (D, B, Q, 4) `[x0, y0, x1, y1]` in input pixels.
            gt: The batch's ground truth.
            shape: The input's height and width.
        """
        size = copy_to_device(shape[::-1] * 2, boxes.device)
        costs = _compute_matching_costs(logits, boxes, gt, size)
        ignored = gt.mask_ignored(boxes.transpose(0, 1).flatten(1, 2), self.ignored_overlap)
        ignored = ignored.unflatten(1, (len(logits), -1)).transpose(0, 1)
        # A run that has diverged should end in a loss of NaN, not in the solver.
        host_costs = costs.nan_to_num(1e6, 1e6, 1e6).cpu().numpy()
        gt_indices, first = np.full(logits.shape, BACKGROUND), 0
        for image, count in enumerate(gt.counts):
            for layer, cost in enumerate(host_costs[:, first : first + count]):
                units, queries = linear_sum_assignment(cost)
                gt_indices[layer, image, queries] = first + units
            first += count
        targets = copy_to_device(gt_indices, boxes.device)
        return targets.masked_fill((targets == BACKGROUND) & ignored, SKIP)

    def compute_query_losses(
        self,
        logits: Tensor,
        boxes: Tensor,
        boundaries: list[Tensor],
        targets: Tensor,
        gt: BatchTargets,
    ) -> dict[str, Tensor]:
        """Return each loss for each layer and query, as (D, B, Q).

        Args:
            logits: (D, B, Q).
            boxes: (D, B, Q, 4), the bounding boxes of `boundaries`.
            boundaries: Each layer's (B, Q, P, 2, 2). P grows from layer to layer.
            targets: (D, B, Q) unit indices, `BACKGROUND` or `SKIP`.
            gt: The batch's ground truth.
        """
        positive, indices = targets >= 0, targets.clamp(min=-1)
        focal = py_sigmoid_focal_loss(logits, positive, reduction='none') * (targets != SKIP)
        gt_boundaries, distances = _append_zero_row(gt.boundaries), []
        for predicted, layer_indices in zip(boundaries, indices, strict=True):
            expected = resample_boundaries(gt_boundaries, predicted.shape[2])[layer_indices]
            # A polygon has no reading direction, so the direction with the lower loss counts.
            both_directions = torch.stack([expected, expected.flip(-3, -2)])
            distances.append((predicted - both_directions).abs().mean((-3, -2, -1)).amin(0))
        gt_boxes = _append_zero_row(gt.boxes)[indices]
        return self._weight_losses(focal, torch.stack(distances), boxes, gt_boxes, positive)

    def compute_proposal_losses(
        self,
        logits: Tensor,
        valid: Tensor,
        tokens: Tensor,
        positive: Tensor,
        boxes: Tensor,
        gt_boxes: Tensor,
    ) -> dict[str, Tensor]:
        """Return the first stage's summed losses. A positive token's target is its box's IoU.

        Args:
            logits: (B, S).
            valid: (B, S), False on ignored text.
            tokens: (G, T) indices into the flattened `logits`.
            positive: (G, T), the tokens that their unit keeps.
            boxes: (G, T, 4), predicted at `tokens`.
            gt_boxes: (G, 1, 4).
        """
        overlaps = compute_iou(boxes.detach(), gt_boxes) * positive
        quality = torch.zeros_like(logits).flatten()
        quality = quality.scatter_reduce(0, tokens.flatten(), overlaps.flatten(), 'amax')
        quality = quality.view_as(logits)
        focal = F.binary_cross_entropy_with_logits(logits, quality, reduction='none')
        focal = focal * (logits.sigmoid() - quality).square() * (valid | (quality > 0))
        distances = (boxes - gt_boxes).abs().mean(-1)
        losses = self._weight_losses(focal, distances, boxes, gt_boxes, positive)
        return {name: values.sum() for name, values in losses.items()}

    def _weight_losses(
        self, focal: Tensor, distances: Tensor, boxes: Tensor, gt_boxes: Tensor, positive: Tensor
    ) -> dict[str, Tensor]:
        # Distances are relative to a unit's own size, so that small words count as much as large.
        scales = (gt_boxes[..., 2:] - gt_boxes[..., :2]).mean(-1).clamp(min=4)
        return {
            'loss_cls': self.focal * focal,
            'loss_l1': self.l1 * distances / scales * positive,
            'loss_giou': self.giou * (1 - compute_giou(boxes, gt_boxes)) * positive,
        }


def _compute_matching_costs(
    logits: Tensor, boxes: Tensor, gt: BatchTargets, size: Tensor
) -> Tensor:
    """Return (D, G, Q): each unit against the queries of its own image."""
    as_text, as_background = (
        py_sigmoid_focal_loss(logits, torch.full_like(logits, label), reduction='none')
        for label in (1, 0)
    )
    boxes, gt_boxes = boxes[:, gt.image_indices], gt.boxes[:, None]
    offsets = (bbox_xyxy_to_cxcywh(boxes) - bbox_xyxy_to_cxcywh(gt_boxes)) / size
    return (
        _FOCAL_COST * (as_text - as_background)[:, gt.image_indices]
        + _L1_COST * offsets.abs().sum(-1)
        - _GIOU_COST * compute_giou(boxes, gt_boxes)
    )


def _append_zero_row(values: Tensor) -> Tensor:
    """Index -1, of a query without a unit, then selects zeros, also when G is 0."""
    return torch.cat([values, values.new_zeros(1, *values.shape[1:])])
