"""Overlaps of boxes `[x0, y0, x1, y1]`, as arrays or tensors that broadcast.

mmdet's and torchvision's versions synchronize with the device, and take no arrays.
"""

from typing import TypeVar

import numpy as np
from torch import Tensor

Boxes = TypeVar('Boxes', np.ndarray, Tensor)
_MIN_AREA = 1e-6


def _compute_area(low: Boxes, high: Boxes) -> Boxes:
    sides = (high - low).clip(min=0)
    return sides[..., 0] * sides[..., 1]


def _compute_intersection_and_union(a: Boxes, b: Boxes) -> tuple[Boxes, Boxes]:
    intersection = _compute_area(a[..., :2].clip(min=b[..., :2]), a[..., 2:].clip(max=b[..., 2:]))
    union = (
        _compute_area(a[..., :2], a[..., 2:]) + _compute_area(b[..., :2], b[..., 2:]) - intersection
    )
    return intersection, union.clip(min=_MIN_AREA)


def compute_iou(a: Boxes, b: Boxes) -> Boxes:
    intersection, union = _compute_intersection_and_union(a, b)
    return intersection / union


def compute_coverage_ratios(a: Boxes, b: Boxes) -> Boxes:
    """Return the intersection over the area of `a`."""
    return _compute_intersection_and_union(a, b)[0] / _compute_area(a[..., :2], a[..., 2:]).clip(
        min=_MIN_AREA
    )


def compute_giou(a: Boxes, b: Boxes) -> Boxes:
    """Return the generalized IoU (Rezatofighi et al., 2019)."""
    intersection, union = _compute_intersection_and_union(a, b)
    enclosing = _compute_area(a[..., :2].clip(max=b[..., :2]), a[..., 2:].clip(min=b[..., 2:]))
    return intersection / union - 1 + union / enclosing.clip(min=_MIN_AREA)
