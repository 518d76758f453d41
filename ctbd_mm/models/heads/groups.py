"""How the baselines, which only group units, order each group."""

from itertools import pairwise

import numpy as np

from ctbd_mm.models.heads.base import LinkPrediction
from ctbd_mm.structures.decoder import LinkScores


def order_groups(groups: np.ndarray, boxes: np.ndarray) -> LinkPrediction:
    """Chain the units of each group label from left to right and top to bottom."""
    blocks = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    links = [link for units in blocks for link in pairwise(units[_sort_by_line(boxes[units])])]
    sources, targets = np.array(links, dtype=np.int64).reshape(-1, 2).T
    ends = np.full(len(boxes), -1.0)
    return LinkPrediction(LinkScores(sources, targets, np.zeros(len(links)), ends))


def _sort_by_line(boxes: np.ndarray) -> np.ndarray:
    """Sort by line, then by x. A new line starts at a step down of over half a unit's height."""
    centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    downwards = np.argsort(centers[:, 1])
    heights = (boxes[:, 3] - boxes[:, 1])[downwards]
    breaks = np.diff(centers[downwards, 1]) > np.minimum(heights[:-1], heights[1:]) / 2
    return downwards[np.lexsort((centers[downwards, 0], np.r_[0, np.cumsum(breaks)]))]
