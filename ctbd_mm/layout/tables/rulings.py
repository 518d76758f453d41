"""Horizontal and vertical ruling lines, merged and indexed for lookup. Units are text heights."""

import numpy as np

from ctbd_mm.layout.tables.neighbors import choose_band_width, expand_ranges

MAX_SLOPE = 0.12
POSITION_TOLERANCE = 0.25  # parallel lines closer than this are one ruling
MAX_GAP = 0.35  # between collinear pieces of one ruling
MIN_LENGTH = 0.9


class Rulings:
    """The rulings that run along one axis.

    Args:
        lines: (R, 4) line segments `[along0, across0, along1, across1]`. Those that are not
            nearly parallel to the first axis are dropped.

    Attributes:
        positions: The coordinate of each ruling across the axis, ascending.
        starts: Its first coordinate along the axis.
        stops: Its last coordinate along the axis.
    """

    def __init__(self, lines: np.ndarray) -> None:
        self.positions, self.starts, self.stops = _merge_collinear(lines)
        if not len(self):
            return
        self._band_width = choose_band_width(self.stops - self.starts, 0.5)
        ids, bands = expand_ranges(self._get_bands(self.starts), self._get_bands(self.stops))
        self._keys = np.sort(bands * len(self) + ids)

    def __len__(self) -> int:
        return len(self.positions)

    def _get_bands(self, along: np.ndarray) -> np.ndarray:
        return (along // self._band_width).astype(np.int64)

    def find_adjacent(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        """Return (2, N) indices of the nearest ruling before and after each point, or -1."""
        if not len(self):
            return np.full((2, *along.shape), -1)
        bands = self._get_bands(along)
        after = self._keys.searchsorted(bands * len(self) + self.positions.searchsorted(across))
        indices = np.stack([after - 1, after])
        found_bands, ids = np.divmod(self._keys.take(indices, mode='clip'), len(self))
        is_found = (found_bands == bands) & (indices >= 0) & (indices < len(self._keys))
        return np.where(is_found, ids, -1)

    def separates(self, along: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return whether a ruling crosses each interval `[low, high]` at coordinate `along`."""
        after = self.find_adjacent(along, low)[1]
        return np.concatenate([self.positions, [np.inf]])[after] < high

    def drop_underlines(self, boxes: np.ndarray) -> 'Rulings':
        """Return these horizontal rulings without those that underline one of the (N, 4) boxes."""
        if not len(self):
            return self
        x0, y0, x1, y1 = boxes.T
        below = self.find_adjacent((x0 + x1) / 2, (y0 + y1) / 2)[1]
        is_underline = (below >= 0) & (self.positions[below] < y1 + 0.2)
        is_underline &= (self.starts[below] > x0 - 0.2) & (self.stops[below] < x1 + 0.4)
        if not is_underline.any():
            return self
        lines = np.stack([self.starts, self.positions, self.stops, self.positions], 1)
        return Rulings(np.delete(lines, below[is_underline], 0))

    def extend_box(self, low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
        """Return how far along the axis most of the rulings reach that run through a box.

        Args:
            low: The box's smallest coordinates (along, across).
            high: Its largest. The result includes `[low[0], high[0]]`.
        """
        inner = slice(*self.positions.searchsorted([low[1], high[1]]))
        starts, stops = self.starts[inner], self.stops[inner]
        is_through = np.minimum(stops, high[0]) - np.maximum(starts, low[0]) > 0.7 * (high - low)[0]
        if not (count := int(is_through.sum())):
            return low[0], high[0]
        start, stop = (
            np.sort(starts[is_through])[count // 2],
            np.sort(stops[is_through])[(count - 1) // 2],
        )
        return min(start, low[0]), max(stop, high[0])


def _merge_collinear(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    extents = np.abs(lines[:, 2:] - lines[:, :2])
    lines = lines[extents[:, 1] < MAX_SLOPE * extents[:, 0]]
    if not len(lines):
        return np.zeros(0), np.zeros(0), np.zeros(0)
    positions = (lines[:, 1] + lines[:, 3]) / 2
    order = positions.argsort()
    positions, (starts, stops) = positions[order], np.sort(lines[order, ::2]).T
    group_ids = (np.diff(positions, prepend=positions[0]) > POSITION_TOLERANCE).cumsum()
    # With each group shifted past the previous one, one running maximum serves all groups.
    shifts = group_ids * (stops.max() - starts.min() + 1)
    order = (starts + shifts).argsort()
    positions, starts, stops = positions[order], starts[order], stops[order]
    reach = np.maximum.accumulate(stops + shifts)
    offsets = np.append(True, (starts + shifts)[1:] > reach[:-1] + MAX_GAP).nonzero()[0]
    lengths = stops - starts
    positions = np.add.reduceat(positions * lengths, offsets) / np.add.reduceat(lengths, offsets)
    starts, stops = starts[offsets], np.maximum.reduceat(stops, offsets)
    order = positions.argsort()
    order = order[(stops - starts)[order] > MIN_LENGTH]
    return positions[order], starts[order], stops[order]
