"""Row and column separators as a weighted hitting set of the gaps between cells."""

from typing import NamedTuple

import numpy as np

RESOLUTION = 0.1  # of candidate positions, in text heights


class Intervals(NamedTuple):
    starts: np.ndarray
    stops: np.ndarray
    weights: np.ndarray


def choose_separators(gaps: Intervals, penalties: Intervals, fixed: np.ndarray) -> np.ndarray:
    """Greedily add the position of the highest score for as long as that is positive.

    A position scores the weights of the gaps that contain it and no separator yet, minus the
    weights of the penalties that contain it. Each iteration takes every position that is the best
    of all its gaps, which equals taking them one by one and needs only a few iterations.

    Args:
        gaps: Intervals that should each contain a separator.
        penalties: Intervals that should contain none.
        fixed: Separators that are given, ascending.

    Returns:
        All separators, ascending.
    """
    is_open = fixed.searchsorted(gaps.starts) == fixed.searchsorted(gaps.stops)
    if not is_open.any():
        return fixed
    gap_starts = np.floor(gaps.starts[is_open] / RESOLUTION)
    gap_stops = np.maximum(np.ceil(gaps.stops[is_open] / RESOLUTION), gap_starts + 1)
    penalty_starts = np.round(penalties.starts / RESOLUTION)
    penalty_stops = np.round(penalties.stops / RESOLUTION)
    # Scores are constant between consecutive end points, so those ranges are the candidates.
    bounds = np.unique(np.concatenate([gap_starts, gap_stops, penalty_starts, penalty_stops]))
    count = len(bounds)

    def accumulate(starts: np.ndarray, stops: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return (np.bincount(starts, weights, count) - np.bincount(stops, weights, count)).cumsum()

    starts, stops = bounds.searchsorted([penalty_starts, penalty_stops])
    costs = accumulate(starts, stops, penalties.weights)
    order = gap_starts.argsort()
    starts, stops = bounds.searchsorted([gap_starts[order], gap_stops[order]])
    weights, widths = gaps.weights[is_open][order], np.diff(bounds, append=bounds[-1])
    is_chosen = np.zeros(count, bool)
    while len(starts):
        scores = (accumulate(starts, stops, weights) - costs).round(6)
        by_score = np.lexsort((widths, scores))
        best_ranks = np.maximum.reduceat(by_score.argsort(), np.stack([starts, stops], 1).ravel())
        votes = np.bincount(by_score[best_ranks[::2]], minlength=count)
        is_best = (votes == accumulate(starts, stops, None)) & (votes > 0) & (scores > 0)
        if not is_best.any():
            break
        is_chosen |= is_best
        chosen_counts = np.concatenate([[0], is_chosen.cumsum()])
        is_open = chosen_counts[starts] == chosen_counts[stops]
        starts, stops, weights = starts[is_open], stops[is_open], weights[is_open]
    return np.sort(np.concatenate([fixed, (bounds + widths / 2)[is_chosen] * RESOLUTION]))
