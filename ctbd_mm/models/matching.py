"""Carry the ground-truth links over to detected units."""

from dataclasses import dataclass

import numpy as np
from mmocr.structures import TextDetDataSample
from scipy.optimize import linear_sum_assignment

from ctbd_mm.models.units import Units, get_gt_units, get_ignored_boxes, get_unit_labels
from ctbd_mm.ops.boxes import Boxes, compute_coverage_ratios, compute_iou
from ctbd_mm.structures.blocks import compute_successors

# A box is neither right nor wrong when this fraction of it lies on an ignored unit.
IGNORED_OVERLAP = 0.5


@dataclass
class LinkTargets:
    """The targets of the N units of one image. Both arrays use -1 for "leave out of the loss"."""

    # (N,) the next unit, or the unit itself at the end of a block. -1 for a false detection and
    # for a unit whose successor was missed.
    successors: np.ndarray
    # (N,) 1 for a ground-truth unit, 0 for a false detection, -1 for one on ignored text.
    is_text: np.ndarray


def build_link_targets(
    units: Units, sample: TextDetDataSample, min_iou: float = 0.5
) -> LinkTargets:
    """Return targets for ground-truth units, or for detections through a one-to-one match.

    Args:
        units: Ground-truth units or detections of one image.
        sample: Its ground truth.
        min_iou: The minimum box IoU of a match.
    """
    _, block_ids, orders = get_unit_labels(sample)
    gt_indices = units.gt_indices
    is_text = np.ones(len(units), dtype=np.int64)
    if gt_indices is None:
        gt_indices = _match_boxes(units.boxes, get_gt_units(sample), min_iou)
        on_ignored = overlaps_ignored_text(units.boxes, get_ignored_boxes(sample))
        is_text = np.where(gt_indices >= 0, 1, np.where(on_ignored, -1, 0))

    matched = np.flatnonzero(gt_indices >= 0)
    positions = np.full(len(block_ids), -1)
    positions[gt_indices[matched]] = matched
    gt_successors = compute_successors(block_ids, orders)
    successors = np.full(len(units), -1)
    successors[matched] = positions[gt_successors[gt_indices[matched]]]
    return LinkTargets(successors, is_text)


def overlaps_ignored_text(boxes: Boxes, ignored: Boxes, mode: str = 'iof') -> Boxes:
    """Tell which (N, 4) boxes lie mostly inside (`iof`) or match (`iou`) an (M, 4) ignored box."""
    overlap = {'iof': compute_coverage_ratios, 'iou': compute_iou}[mode]
    return (overlap(boxes[..., None, :], ignored) > IGNORED_OVERLAP).sum(-1) > 0


def _match_boxes(boxes: np.ndarray, gt: Units, min_iou: float) -> np.ndarray:
    assert gt.gt_indices is not None
    overlaps = compute_iou(boxes[:, None], gt.boxes)
    overlaps[overlaps < min_iou] = 0
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    close = overlaps[rows, columns] > 0
    gt_indices = np.full(len(boxes), -1)
    gt_indices[rows[close]] = gt.gt_indices[columns[close]]
    return gt_indices
