"""The rows and columns of one table region."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctbd_mm.layout.tables.neighbors import DOWN, LEFT, RIGHT, UP
from ctbd_mm.layout.tables.network import Predictions
from ctbd_mm.layout.tables.rulings import Rulings
from ctbd_mm.layout.tables.segments import Segments
from ctbd_mm.layout.tables.separators import Intervals, choose_separators

X, Y = 0, 1
MIN_RULED_RATIO = 0.45  # of the table's extent that collinear rulings must cover to be a separator
MIN_EMPTY_EXTENT = 1.1  # of a ruled row or column without text, in text heights
_NUMBER = re.compile(r'\D{0,4}\d[\d\W]*+[^\d]{0,4}')
LONE_LINE_WEIGHT = 0.5
CROSSING_PENALTY = 0.7  # of a separator through text, relative to the gain of one gap


@dataclass
class Region:
    """The N segments of one table.

    Args:
        indices: (N,) their indices in the page's `Segments`.
        cores: (N, 4) their boxes, shrunk so that neighbors don't overlap.
        neighbors: (N, 4) their neighbors within the region.
        same_cell: (N, 4) the probability that each neighbor is in the same cell.
        in_header: (N,) the probability of being in a column header.
        is_numeric: (N,) whether the text has a digit and no word.
        rulings: Those across the x axis, which are vertical, and those across the y axis.
    """

    indices: np.ndarray
    cores: np.ndarray
    neighbors: np.ndarray
    same_cell: np.ndarray
    in_header: np.ndarray
    is_numeric: np.ndarray
    rulings: tuple[Rulings, Rulings]

    @cached_property
    def centers(self) -> np.ndarray:
        return (self.cores[:, :2] + self.cores[:, 2:]) / 2


def build_region(segments: Segments, predictions: Predictions, indices: np.ndarray) -> Region:
    """Select the segments with ascending `indices`. `predictions.same_cell` must be symmetric."""
    boxes, sizes = segments.boxes[indices], segments.sizes[indices, None]
    margins = np.minimum(sizes * [0.15, 0.3], (boxes[:, 2:] - boxes[:, :2]) * 0.4)
    cores = boxes + np.hstack([margins, -margins])
    neighbors = segments.neighbors[indices]
    is_kept = indices.take(indices.searchsorted(neighbors), mode='clip') == neighbors
    same_cell = predictions.same_cell[indices] * is_kept
    neighbors = np.where(is_kept, indices.searchsorted(neighbors), -1)
    rulings = segments.vertical, segments.horizontal
    is_numeric = np.array(
        [bool(_NUMBER.fullmatch(segments.texts[index])) for index in indices.tolist()]
    )
    return Region(
        indices, cores, neighbors, same_cell, predictions.in_header[indices], is_numeric, rulings
    )


def find_grid_edges(region: Region, axis: int) -> np.ndarray:
    """Return the ascending edges of the columns (`axis` X) or rows (Y), outer edges included."""
    starts, stops, centers = region.cores[:, axis], region.cores[:, axis + 2], region.centers
    first, second, same_cell = get_adjacent_pairs(region, axis)
    is_ruled = region.rulings[axis].separates(
        (centers[first, 1 - axis] + centers[second, 1 - axis]) / 2,
        centers[first, axis],
        centers[second, axis],
    )
    weights = np.where(is_ruled, np.maximum(1.5 - 2 * same_cell, 0.2), 1 - 2 * same_cell)
    low, high = np.sort([stops[first], starts[second]], 0)
    is_gap = weights > 0
    penalties = Intervals(
        np.concatenate([starts, low[~is_gap]]),
        np.concatenate([stops, high[~is_gap]]),
        CROSSING_PENALTY * np.concatenate([np.ones(len(starts)), -weights[~is_gap]]),
    )
    gaps = Intervals(low[is_gap], high[is_gap], weights[is_gap])
    if axis == Y:
        gaps = Intervals(*np.column_stack([gaps, _find_lone_line_gaps(region)]))
    ruled = _find_ruled_separators(region, axis)
    edges = choose_separators(gaps, penalties, ruled)
    if not len(ruled) or ruled[0] > centers[:, axis].min():
        edges = np.append(starts.min() - 0.3, edges)
    if not len(ruled) or ruled[-1] < centers[:, axis].max():
        edges = np.append(edges, stops.max() + 0.3)
    # An interval without text remains only if rulings enclose it, as in a table to fill in.
    is_occupied = np.diff(np.sort(centers[:, axis]).searchsorted(edges)) > 0
    is_fixed = np.isin(edges, ruled)
    is_blank = is_fixed[:-1] & is_fixed[1:] & (np.diff(edges) > MIN_EMPTY_EXTENT)
    is_kept = is_occupied | is_blank
    return np.append(edges[:-1][is_kept], edges[1:][is_kept][-1:])


def _find_lone_line_gaps(region: Region) -> np.ndarray:
    """Return the gaps below segments that are alone on their line, as (3, G) fields of `Intervals`.

    A header over all columns or an indented note may have no neighbor in the next row. A label
    centered between two rows is alone too, but does not follow a neighbor on the previous line.
    """
    order = region.cores[:, 1].argsort()
    tops, bottoms = region.cores[order, 1], np.maximum.accumulate(region.cores[order, 3])
    starts_line = np.append(True, tops[1:] > bottoms[:-1])
    line_ids = (starts_line.cumsum() - 1)[order.argsort()]
    ranks = (starts_line[:-1] & starts_line[1:]).nonzero()[0]
    lone, above = order[ranks], region.neighbors[order[ranks], UP]
    follows = (ranks == 0) | ((above >= 0) & (line_ids[above] == line_ids[lone] - 1))
    ranks = ranks[follows & (region.same_cell[lone, UP:].max(1) < 0.5)]
    return np.stack([bottoms[ranks], tops[ranks + 1], np.full(len(ranks), LONE_LINE_WEIGHT)])


def get_adjacent_pairs(region: Region, axis: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pair of neighbors along `axis` once, in order, with its `same_cell` score."""
    backward, forward = (LEFT, RIGHT) if axis == X else (UP, DOWN)
    previous, following = region.neighbors[:, backward], region.neighbors[:, forward]
    sources = (following >= 0).nonzero()[0]
    targets = ((previous >= 0) & (following[previous] != np.arange(len(previous)))).nonzero()[0]
    return (
        np.concatenate([sources, previous[targets]]),
        np.concatenate([following[sources], targets]),
        np.concatenate([region.same_cell[sources, forward], region.same_cell[targets, backward]]),
    )


def _find_ruled_separators(region: Region, axis: int) -> np.ndarray:
    """Return the positions at which rulings run along much of the table."""
    rulings, crossing = region.rulings[axis], region.rulings[1 - axis]
    if not len(rulings):
        return np.zeros(0)
    low, high = region.cores[:, :2].min(0), region.cores[:, 2:].max(0)
    # Rulings in the other direction show how far blank rows or columns extend the table.
    start, stop = crossing.extend_box(low[[axis, 1 - axis]], high[[axis, 1 - axis]])
    nearby = slice(*rulings.positions.searchsorted([start - 0.4, stop + 0.4]))
    overlaps = np.minimum(rulings.stops[nearby], high[1 - axis])
    overlaps = overlaps - np.maximum(rulings.starts[nearby], low[1 - axis])
    positions, overlaps = rulings.positions[nearby][overlaps > 0], overlaps[overlaps > 0]
    group_ids = (np.diff(positions, prepend=positions[:1]) > 0.3).cumsum()
    lengths = np.bincount(group_ids, overlaps)
    positions = np.bincount(group_ids, overlaps * positions) / lengths
    return positions[lengths > MIN_RULED_RATIO * (high - low)[1 - axis]]
