"""Table regions from the network's predictions."""

import numpy as np

from ctbd_mm.geometry.components import label_connected_components
from ctbd_mm.layout.tables.network import Predictions
from ctbd_mm.layout.tables.segments import Segments

MIN_SEGMENT_COUNT = 3
MIN_MEAN_SCORE = 0.9


def average_edge_scores(neighbors: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Average the two directions of each edge between mutual neighbors; missing edges get 0."""
    opposite = [1, 0, 3, 2]
    is_mutual = neighbors[neighbors, opposite] == np.arange(len(neighbors))[:, None]
    averaged = np.where(is_mutual, (scores + scores[neighbors, opposite]) / 2, scores)
    return averaged * (neighbors >= 0)


def find_regions(segments: Segments, predictions: Predictions) -> list[np.ndarray]:
    """Return the segment indices of each table: all segments inside a component's bounding box."""
    in_table, neighbors, boxes = predictions.in_table > 0.5, segments.neighbors, segments.boxes
    if in_table.sum() < MIN_SEGMENT_COUNT:
        return []
    is_linked = average_edge_scores(neighbors, predictions.same_table) > 0.5
    is_linked &= in_table[:, None] & in_table[neighbors]
    labels = label_connected_components(len(boxes), is_linked.nonzero()[0], neighbors[is_linked])
    sizes = np.bincount(labels)
    order, stops = labels.argsort(kind='stable'), sizes.cumsum()
    centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    by_y = centers[:, 1].argsort()
    sorted_y = centers[by_y, 1]
    is_free, regions = np.ones(len(boxes), bool), []

    def select_inside(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        indices = by_y[slice(*sorted_y.searchsorted([low[1], high[1]]))]
        x = centers[indices, 0]
        return indices[is_free[indices] & (x >= low[0]) & (x <= high[0])]

    for label in (-sizes).argsort(kind='stable')[: (sizes >= MIN_SEGMENT_COUNT).sum()]:
        members = order[stops[label] - sizes[label] : stops[label]]
        members = members[is_free[members]]
        if len(members) < MIN_SEGMENT_COUNT:
            continue
        low, high = boxes[members, :2].min(0), boxes[members, 2:].max(0)
        if predictions.in_table[select_inside(low, high)].mean() < MIN_MEAN_SCORE:
            continue
        # A ruled grid belongs to one table, whatever the network says of its other rows.
        margin = np.array([0, 1])
        low[0], high[0] = segments.horizontal.extend_box(low + margin, high - margin)
        low[1], high[1] = segments.vertical.extend_box(low[::-1] + margin, high[::-1] - margin)
        regions.append(np.sort(select_inside(low, high)))
        is_free[regions[-1]] = False
    return regions
