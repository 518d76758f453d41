"""Table detection and structure recognition on a linked page."""

import numpy as np

from ctbd_mm.layout.tables.assembly import attach_tables, order_cell_units
from ctbd_mm.layout.tables.cells import build_grid
from ctbd_mm.layout.tables.features import extract_features
from ctbd_mm.layout.tables.grid import build_region
from ctbd_mm.layout.tables.network import load_table_weights, predict_segments
from ctbd_mm.layout.tables.regions import average_edge_scores, find_regions
from ctbd_mm.layout.tables.screening import has_columns, is_chart, may_have_table
from ctbd_mm.layout.tables.segments import Segments, build_segments
from ctbd_mm.layout.tables.tags import apply_tags
from ctbd_mm.linker.model.weights import Weights
from ctbd_mm.structures.page import Page

MIN_LINK_LOGIT, LINK_SCORE_LOGIT = 0.6, 2.0


def recognize_tables(page: Page, weights: Weights | None = None) -> Page:
    """Find the tables of a page, and split its blocks at their cells.

    Args:
        page: A page with `blocks` and `texts`. Its `rulings` and `styles` are used if present.
        weights: From `load_table_weights`. Default: the bundled weights.

    Returns:
        `page` itself if it has no table. Otherwise a copy with `tables`, in which the blocks of
        each table are contiguous, in row-major order, inside one cell each and of role `table`.
    """
    if not may_have_table(page) or (segments := build_segments(page)) is None:
        return page
    if not has_columns(segments):
        return page
    features = extract_features(page, segments)
    predictions = predict_segments(weights or load_table_weights(), features, segments.neighbors)
    same_cell = average_edge_scores(segments.neighbors, predictions.same_cell)
    same_cell = _favor_linked_segments(page, segments, same_cell)
    predictions = apply_tags(page, segments, predictions._replace(same_cell=same_cell))
    layouts = []
    for indices in find_regions(segments, predictions):
        region = build_region(segments, predictions, indices)
        if (grid := build_grid(region)) and not is_chart(page, segments, indices, grid):
            layouts.append(order_cell_units(segments, region, grid))
    return attach_tables(page, layouts) if layouts else page


def _favor_linked_segments(page: Page, segments: Segments, same_cell: np.ndarray) -> np.ndarray:
    """Raise the odds of sharing a cell for neighbors in one block, by the linker's score of it."""
    block_ids = segments.block_ids
    scores = np.array([block.score for block in page.blocks])[block_ids, None]
    is_linked = block_ids[segments.neighbors] == block_ids[:, None]
    odds = same_cell * np.exp(is_linked * (MIN_LINK_LOGIT + LINK_SCORE_LOGIT * scores))
    return odds / (odds + 1 - same_cell)
