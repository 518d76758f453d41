"""Match predicted units to ground-truth ones, one to one, best IoU first."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import shapely

from ctbd_mm.evaluation.counting import UNMATCHED
from ctbd_mm.geometry.packing import compute_chain_ids
from ctbd_mm.geometry.polygons import compute_bounding_boxes, pack_points

IOU_KINDS = ('bbox', 'polygon')


def match_units(
    pred_polygons: Sequence[np.ndarray],
    gt_polygons: Sequence[np.ndarray],
    ignored: np.ndarray,
    min_iou: float,
    iou_kind: str = 'bbox',
) -> tuple[np.ndarray, np.ndarray]:
    """Return each prediction's ground-truth unit, or `UNMATCHED`, and its IoU with it.

    Since the best pairs go first, the matching at a higher threshold is this one less its pairs
    below that threshold. On equal IoU a unit that counts goes before an ignored one.

    Args:
        pred_polygons: Each (K, 2) or flat, in pixels.
        gt_polygons: Likewise.
        ignored: Boolean, one for each of `gt_polygons`.
        min_iou: The minimum IoU of a match.
        iou_kind: 'bbox' or 'polygon'.
    """
    gt_indices, matched_ious = np.full(len(pred_polygons), UNMATCHED), np.zeros(len(pred_polygons))
    if not len(pred_polygons) or not len(gt_polygons):
        return gt_indices, matched_ious
    rows, columns, ious = _compute_overlaps(pred_polygons, gt_polygons, iou_kind)
    pairs = np.lexsort((ignored[columns], -ious))
    pairs = pairs[ious[pairs] >= min_iou]
    taken = set()
    for row, column, iou in zip(*(v[pairs].tolist() for v in (rows, columns, ious)), strict=True):
        if gt_indices[row] == UNMATCHED and column not in taken:
            gt_indices[row], matched_ious[row] = column, iou
            taken.add(column)
    return gt_indices, matched_ious


def _compute_overlaps(
    pred_polygons: Sequence[np.ndarray], gt_polygons: Sequence[np.ndarray], iou_kind: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pairs whose bounding boxes touch, and their IoU."""
    pred_shapes, gt_shapes = (
        compute_bounding_boxes(pred_polygons),
        compute_bounding_boxes(gt_polygons),
    )
    rows, columns = shapely.STRtree(shapely.box(*gt_shapes.T)).query(shapely.box(*pred_shapes.T))
    if iou_kind == 'polygon':
        pred_shapes, gt_shapes = (
            _build_shapes(pred_polygons)[rows],
            _build_shapes(gt_polygons)[columns],
        )
        intersection = shapely.area(shapely.intersection(pred_shapes, gt_shapes))
        total = shapely.area(pred_shapes) + shapely.area(gt_shapes)
    else:
        pairs = np.stack([pred_shapes[rows], gt_shapes[columns]])
        intersection = (pairs[..., 2:].min(0) - pairs[..., :2].max(0)).prod(-1)
        total = (pairs[..., 2:] - pairs[..., :2]).prod(-1).sum(0)
    return rows, columns, intersection / np.maximum(total - intersection, np.finfo(float).tiny)


def _build_shapes(polygons: Sequence[np.ndarray]) -> np.ndarray:
    points, starts = pack_points(polygons)
    polygon_ids = compute_chain_ids(starts, len(points))
    return shapely.make_valid(shapely.polygons(shapely.linearrings(points, indices=polygon_ids)))
