"""Nearest neighbors of boxes along the axes, by hashing into bands: O(N log N).

Coordinates are in text heights, as `Segments` has them.
"""

import numpy as np

LEFT, RIGHT, UP, DOWN = range(4)
MAX_MEAN_BAND_COUNT = 100  # bands widen to keep this bound on memory


def choose_band_width(lengths: np.ndarray, min_width: float) -> float:
    return max(min_width, float(lengths.mean()) / MAX_MEAN_BAND_COUNT)


def expand_ranges(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the range index and the value of each integer in the inclusive ranges."""
    counts = np.maximum(last - first, 0) + 1
    range_ids = np.arange(len(first)).repeat(counts)
    return range_ids, np.arange(len(range_ids)) + (first + counts - counts.cumsum())[range_ids]


def find_neighbors(boxes: np.ndarray) -> np.ndarray:
    """Return (N, 4) indices of each box's neighbor to the `LEFT`, `RIGHT`, `UP` and `DOWN`, or -1.

    Args:
        boxes: (N, 4) boxes `[x0, y0, x1, y1]`.
    """
    x0, y0, x1, y1 = boxes.T
    margin = 0.2 * np.minimum(y1 - y0, 2)  # boxes of consecutive lines may overlap
    left, right = _find_adjacent(x0, x1, y0 + margin, y1 - margin, 0.2, 2.0)
    up, down = _find_adjacent(y0, y1, x0, x1, 0.7, 0.01)
    return np.stack([left, right, up, down], 1)


def _find_adjacent(
    start: np.ndarray,
    stop: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    min_band_width: float,
    offset_cost: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the previous and next box along `[start, stop]` that overlap in `[low, high]`."""
    order = (start + stop).argsort()
    width = choose_band_width(high - low, min_band_width)
    first, last = ((values[order] // width).astype(np.int64) for values in (low, high))
    ranks, bands = expand_ranges(first, last)
    count = len(order)
    bands, ranks = np.divmod(np.sort(bands * count + ranks), count)
    in_band = (bands[1:] == bands[:-1]).nonzero()[0]
    pairs = np.sort(ranks[in_band] * count + ranks[in_band + 1])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    before, after = order[pairs // count], order[pairs % count]
    costs = start[after] - stop[before] + offset_cost * np.abs(low[after] - low[before])
    # Of repeated indices in an assignment the last one wins, so the cheapest pair goes last.
    by_cost = (-costs).argsort(kind='stable')
    previous, following = np.full((2, count), -1)
    previous[after[by_cost]] = before[by_cost]
    following[before[by_cost]] = after[by_cost]
    return previous, following
