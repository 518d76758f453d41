"""A tagged PDF's table cells as evidence."""

import numpy as np

from ctbd_mm.layout.tables.network import Predictions
from ctbd_mm.layout.tables.segments import Segments
from ctbd_mm.structures.page import Page

# Authors also use tables to lay out prose. Tags count only above this mean score of the network.
MIN_TAGGED_SCORE = 0.1


def apply_tags(page: Page, segments: Segments, predictions: Predictions) -> Predictions:
    """Replace the predictions for segments in `TD` and `TH` elements by what their tags say."""
    if page.styles is None:
        return predictions
    styles = [page.styles[unit] for unit in segments.units[segments.starts].tolist()]
    tags = [style.tags if style and style.tag_id is not None else () for style in styles]
    is_tagged = np.array(['TD' in own or 'TH' in own for own in tags])
    if not is_tagged.any() or predictions.in_table[is_tagged].mean() < MIN_TAGGED_SCORE:
        return predictions
    cell_ids = np.array([style.tag_id or 0 if style else 0 for style in styles])
    neighbors = segments.neighbors
    is_pair = is_tagged[:, None] & is_tagged[neighbors] & (neighbors >= 0)
    same_cell = cell_ids[:, None] == cell_ids[neighbors]
    return Predictions(
        np.where(is_tagged, 1, predictions.in_table),
        predictions.in_header,
        np.where(is_pair & (same_cell | (predictions.same_table > 0.1)), 1, predictions.same_table),
        np.where(is_pair, same_cell, predictions.same_cell),
    )
