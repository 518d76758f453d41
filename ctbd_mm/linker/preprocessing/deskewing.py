"""Deskew pages whose units are axis-aligned boxes.

A quad shows its skew, but an axis-aligned box only grows: at 5 degrees, that of a long line
overlaps its neighbors. The skew angle is the one that best aligns the boxes' centers and ends.
"""

from dataclasses import replace

import numpy as np

from ctbd_mm.geometry.polygons import compute_bounding_boxes, convert_boxes_to_quads
from ctbd_mm.linker.features.nodes import NodeBatch
from ctbd_mm.linker.preprocessing.batch import PageBatch, Replacements

_COARSE_ANGLES = np.radians(np.arange(-7, 7.1, 0.5))
_ZERO_INDEX = len(_COARSE_ANGLES) // 2
_FINE_OFFSETS = np.radians(np.arange(-0.4, 0.41, 0.1))
# A smaller page gives too little evidence, and skew barely affects it.
_MIN_UNITS, _MIN_CHARACTERS = 40, 200
_MAX_SAMPLES = 500
_MIN_VERTICAL_ASPECT, _SWAPPED = 2, [1, 0, 3, 2]
# Required gain in alignment over zero skew: as a factor, and in standard deviations.
_MIN_GAIN, _SIGNIFICANCE = 1.15, 6
# Noisy boxes count as axis-aligned if each rises by under half its height, and the mean skew is
# below this.
_MAX_MEAN_SKEW = np.radians(0.4)
# Minimum characters of a long line, and the height of an unskewed line in character widths.
_LONG_LINE, _HEIGHT_IN_CHARACTERS = 25, 2.3
_MIN_HEIGHT_SKEW, _HEIGHT_SKEW_ERROR = np.radians([2, 1.5])


def find_axis_aligned_pages(nodes: NodeBatch) -> dict[int, float]:
    """Map each large page of axis-aligned boxes to the `height_skew` for `deskew_boxes`."""
    centerlines, page, widths = nodes.centerlines, nodes.page, nodes.text_features.widths
    rise = np.square(centerlines.axis).imag * centerlines.length / 2
    long = (widths >= _LONG_LINE) * widths
    excess = centerlines.height / centerlines.length - _HEIGHT_IN_CHARACTERS / np.maximum(widths, 1)
    terms = (
        np.abs(rise) > centerlines.height / 2,
        rise,
        centerlines.length,
        widths,
        long,
        long * excess,
    )
    skewed, rises, lengths, characters, in_long, total_excess = (
        np.bincount(page, t) for t in terms
    )
    height_skew = total_excess / np.maximum(in_long, 1)
    axis_aligned = (skewed == 0) & (np.abs(rises) < _MAX_MEAN_SKEW * lengths)
    large = (np.bincount(page) >= _MIN_UNITS) | (characters >= _MIN_CHARACTERS)
    return {index: height_skew[index] for index in (axis_aligned & large).nonzero()[0].tolist()}


def deskew_boxes(boxes: np.ndarray, height_skew: float = 0) -> np.ndarray | None:
    """Return the boxes that the units would have without skew, or None if there is no skew.

    Args:
        boxes: (N, 4) boxes `[x0, y0, x1, y1]`.
        height_skew: The unsigned angle, in radians, that explains the height of long lines.
    """
    width, height = np.abs(boxes[:, 2:] - boxes[:, :2]).sum(0)
    if height > _MIN_VERTICAL_ASPECT * width:  # vertical text: swap x and y
        swapped = deskew_boxes(boxes[:, _SWAPPED], height_skew)
        return None if swapped is None else swapped[:, _SWAPPED]
    sample = boxes
    if len(boxes) > _MAX_SAMPLES:  # sampled by position, to be independent of input order
        sample = boxes[np.lexsort(boxes.T)[:: len(boxes) // _MAX_SAMPLES + 1]]
    centers, sizes = _compute_centers_and_sizes(sample)
    tolerance = 0.3 * np.partition(sizes.min(0), len(sample) // 4)[len(sample) // 4]
    if not tolerance > 0:
        return None
    center = centers.mean()
    centers, sizes = (centers - center) / tolerance, sizes / tolerance
    pairs = _count_aligned_pairs(centers, sizes, _COARSE_ANGLES)
    best, median = pairs.argmax(), np.partition(pairs, _ZERO_INDEX)[_ZERO_INDEX]
    if best in (0, len(pairs) - 1) or pairs[best] < median + _SIGNIFICANCE * (median + 1) ** 0.5:
        if height_skew < _MIN_HEIGHT_SKEW:
            return None
        # The alignment is not significant, so the line heights serve as a prior on the angle.
        errors = (np.abs(_COARSE_ANGLES) - height_skew) / _HEIGHT_SKEW_ERROR
        best = (pairs * np.exp(-errors * errors / 2)).argmax()
    if pairs[best] <= _MIN_GAIN * pairs[_ZERO_INDEX]:
        return None
    angles = _COARSE_ANGLES[best] + _FINE_OFFSETS
    pairs = _count_aligned_pairs(centers, sizes, angles)
    angle = np.average(angles, weights=np.maximum(pairs - 0.97 * pairs.max(), 0))
    centers, sizes = _compute_centers_and_sizes(boxes)
    x, y, width, height = _rotate_boxes(centers - center, sizes, np.array([angle]))
    # A box that is too flat for this skew wasn't skewed.
    width, height = np.maximum(width, 0.12 * sizes[0]), np.maximum(height, 0.12 * sizes[1])
    return np.concatenate([x - width / 2, y - height / 2, x + width / 2, y + height / 2]).T


def _compute_centers_and_sizes(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    left, top, right, bottom = boxes.T
    return (left + right + 1j * (top + bottom)) / 2, np.abs([right - left, bottom - top])


def _rotate_boxes(
    centers: np.ndarray, sizes: np.ndarray, angles: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For each angle and unit: x, y, width and height of the rectangle that fills its box."""
    rotation = np.exp(-1j * angles)[:, None]
    cos, sin = (
        rotation.real / (rotation * rotation).real,
        np.abs(rotation.imag) / (rotation * rotation).real,
    )
    centers = centers * rotation
    return (
        centers.real,
        centers.imag,
        cos * sizes[0] - sin * sizes[1],
        cos * sizes[1] - sin * sizes[0],
    )


def _count_aligned_pairs(centers: np.ndarray, sizes: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """For each angle, count the pairs of units with aligned left edges, right edges or centers."""
    x, y, width, height = _rotate_boxes(centers, sizes, angles)
    coordinates = np.array([x - width / 2, x + width / 2, y]).astype(np.float32)
    coordinates.sort()
    # Each unit is compared with the next few in each sorted row.
    near = sum(
        np.maximum(1 - (coordinates[..., step:] - coordinates[..., :-step]), 0).sum((0, 2)) * weight
        for step, weight in ((1, 1), (3, 3), (8, 7))
        if step < len(centers)
    )
    return near * ((height > 0) & (width > 0)).mean(1) ** 2


def deskew_pages(batch: PageBatch) -> Replacements:
    """Replace each skewed page of axis-aligned boxes by its deskewed version."""
    replacements = {}
    for index, height_skew in find_axis_aligned_pages(batch.nodes).items():
        original = batch.pages[index]
        boxes = deskew_boxes(compute_bounding_boxes(original.page.polygons), height_skew)
        if boxes is not None:
            page = replace(original.page, polygons=list(convert_boxes_to_quads(boxes)))
            replacements[index] = [replace(original, page=page)]
    return replacements
