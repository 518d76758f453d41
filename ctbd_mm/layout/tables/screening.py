"""Tests that spare pages without tables the cost of the network, and that reject charts."""

import re

import numpy as np

from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.layout.tables.cells import Grid
from ctbd_mm.layout.tables.neighbors import RIGHT
from ctbd_mm.layout.tables.regions import MIN_SEGMENT_COUNT
from ctbd_mm.layout.tables.segments import Segments
from ctbd_mm.structures.page import Page

MIN_LINE_COUNT = 6  # of short lines, on a page without numbers or rulings
MIN_RULING_COUNT = 3
MAX_SHORT_LENGTH = 40  # in characters
MAX_SHORT_WIDTH, MAX_SPACE_WIDTH = 16, 0.7  # in text heights
MAX_PAIRWISE_UNIT_COUNT = 80
MAX_SLOPE = 0.08
MAX_FIGURE_RATIO = 0.8  # of a table's segments, unless its grid is large and full
MIN_FULL_CELL_COUNT, MIN_FULL_RATIO = 12, 0.9
_DIGIT = re.compile(r'\d')


def may_have_table(page: Page) -> bool:
    """Rule out most signs and plain prose, and pages without texts, before any geometry."""
    if len(page.polygons) < MIN_SEGMENT_COUNT or not page.blocks or not any(page.texts):
        return False
    if page.rulings is not None and len(page.rulings) >= MIN_RULING_COUNT:
        return True
    if any(block.role == 'table' for block in page.blocks):
        return True
    short_line_count = sum(
        len(block.lines)
        for block in page.blocks
        if len(block.text) <= MAX_SHORT_LENGTH * len(block.lines)
    )
    if short_line_count <= MIN_SEGMENT_COUNT:
        return False
    if short_line_count < MIN_LINE_COUNT and sum(map(bool, map(_DIGIT.search, page.texts))) < 2:
        return False
    return len(page.polygons) > MAX_PAIRWISE_UNIT_COUNT or _count_wide_gaps(page) >= 2


def _count_wide_gaps(page: Page) -> int:
    """Count the units whose next unit on a roughly horizontal line is more than a space away."""
    x0, y0, x1, y1 = compute_bounding_boxes(page.polygons).T
    if (y1 - y0).sum() > (x1 - x0).sum():
        x0, y0, x1, y1 = y0, x0, y1, x1
    x, y, heights = (x0 + x1) / 2, (y0 + y1) / 2, y1 - y0
    steps = x - x[:, None]
    is_next = (steps > 0) & (np.abs(y - y[:, None]) < heights[:, None] / 2 + MAX_SLOPE * steps)
    gaps = np.where(is_next & (x0 > x[:, None]), x0 - x1[:, None], np.inf).min(1)
    return int(np.count_nonzero((gaps > MAX_SPACE_WIDTH * heights) & (gaps < np.inf)))


def has_columns(segments: Segments) -> bool:
    """Rule out prose: a table needs rulings, or short segments beside others on two rows."""
    if len(segments.horizontal) >= MIN_RULING_COUNT:
        return True
    (x0, _, x1, _), right = segments.boxes.T, segments.neighbors[:, RIGHT]
    is_apart = (segments.line_ids[right] != segments.line_ids) | (x0[right] - x1 > MAX_SPACE_WIDTH)
    is_short = np.minimum(x1 - x0, (x1 - x0)[right]) < MAX_SHORT_WIDTH
    return int(np.count_nonzero((right >= 0) & is_apart & is_short)) >= 2


def is_chart(page: Page, segments: Segments, indices: np.ndarray, grid: Grid) -> bool:
    """Return whether the segments with these `indices` are labels in blocks of role `figure`."""
    is_full = (grid.owners >= 0).mean() >= MIN_FULL_RATIO
    if is_full and len(grid.extents) >= MIN_FULL_CELL_COUNT and grid.owners.shape[1] > 2:
        return False
    roles = [page.blocks[block_id].role for block_id in segments.block_ids[indices].tolist()]
    return roles.count('figure') > MAX_FIGURE_RATIO * len(roles)
