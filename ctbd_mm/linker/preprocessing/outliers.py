"""Split off the units that are linked separately: outliers, and masses of overlapping units."""

import numpy as np

from ctbd_mm.linker.features.centerlines import Centerlines
from ctbd_mm.linker.preprocessing.batch import PageBatch, Replacements

# An outlier's minimum distance from the other units: in their total width, and in text heights.
MIN_DISTANCE_IN_WIDTHS, MIN_DISTANCE_IN_HEIGHTS = 1.8, 12
MAX_OUTLIER_RATIO = 0.05  # of a page's units
_MIN_GAP = 0.25  # of a page's extent
# A page is chunked if it has more units than this and their area is this multiple of its own.
MAX_OVERLAPPING_UNITS, MAX_COVERAGE = 2000, 50


def split_overlapping_units(batch: PageBatch) -> Replacements:
    """Split each page of massively overlapping units, which has no reading order, into chunks."""
    nodes, replacements = batch.nodes, {}
    if len(nodes) <= MAX_OVERLAPPING_UNITS:
        return {}
    coverage = np.bincount(nodes.page, nodes.centerlines.length * nodes.centerlines.height)
    for index in (coverage >= MAX_COVERAGE).nonzero()[0].tolist():
        if len(indices := (nodes.page == index).nonzero()[0]) > MAX_OVERLAPPING_UNITS:
            chunks = np.array_split(indices, len(indices) // MAX_OVERLAPPING_UNITS + 1)
            replacements[index] = batch.split_page(index, chunks)
    return replacements


def split_outliers(batch: PageBatch) -> Replacements:
    """Split each page with outliers into those before the main text, that text, and the rest."""
    centerlines, page = batch.nodes.centerlines, batch.nodes.page
    coordinates = np.array([centerlines.center.real, centerlines.center.imag]) + 2 * page
    coordinates.sort()
    gaps = (np.maximum(*(coordinates[:, 1:] - coordinates[:, :-1])) > _MIN_GAP).nonzero()[0]
    if not len(gaps):
        return {}
    # Only a few units may lie beyond a gap. The gap between two pages has none.
    first, stop = page.searchsorted([page[gaps], page[gaps] + 1])
    beyond = np.minimum(gaps + 1 - first, stop - 1 - gaps)
    gaps = gaps[(beyond > 0) & (beyond <= np.maximum(1, MAX_OUTLIER_RATIO * (stop - first)))]
    replacements = {}
    for index in set(page[gaps].tolist()):
        indices = np.arange(*page.searchsorted([index, index + 1]))
        if centerlines.height[indices].min() * MIN_DISTANCE_IN_HEIGHTS < 1 and (
            masks := _partition_page(centerlines[indices])
        ):
            replacements[index] = batch.split_page(
                index, [indices[mask] for mask in masks if mask.any()]
            )
    return replacements


def _partition_page(centerlines: Centerlines) -> list[np.ndarray]:
    ends = np.array([[point.real, point.imag] for point in (centerlines.start, centerlines.end)])
    low, high, center = ends.min(0), ends.max(0), ends.mean(0)
    cells = 0
    for coordinates in center:
        ranked = np.sort(coordinates)
        cuts = ranked[1:][np.diff(ranked) > _MIN_GAP]
        cells = 5 * cells + cuts.searchsorted(coordinates, 'right')
    is_inlier = cells == np.bincount(cells).argmax()
    first, last = low[:, is_inlier].min(1, keepdims=True), high[:, is_inlier].max(1, keepdims=True)
    distance = np.maximum(first - high, low - last).max(0)
    height = np.maximum(
        centerlines.height, np.sort(centerlines.height[is_inlier])[np.count_nonzero(is_inlier) // 2]
    )
    is_outlier = distance > np.maximum(
        MIN_DISTANCE_IN_WIDTHS * (last - first)[0], MIN_DISTANCE_IN_HEIGHTS * height
    )
    if not 0 < is_outlier.sum() <= max(1, MAX_OUTLIER_RATIO * len(is_outlier)):
        return []
    on_leading_side = (center[0] < first[0]) == (centerlines.direction_sign.mean() > 0)
    precedes = (high[1] < first[1] - height / 2) | ((low[1] <= last[1]) & on_leading_side)
    return [is_outlier & precedes, ~is_outlier, is_outlier & ~precedes]
