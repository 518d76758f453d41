"""A coordinate frame in which a page's rows are horizontal and its columns vertical.

Points are complex numbers, x + iy, with y downward.
"""

from typing import NamedTuple

import numpy as np

from ctbd_mm.layout.tables.neighbors import DOWN, RIGHT

MIN_ROTATED_ASPECT = 1.45  # height over width of a unit of 3 or more characters
FLAT_SLOPE = 1e-3
MAX_SLOPE = 0.2


class SlopeSamples(NamedTuple):
    """Vectors that should be parallel to an axis, in coordinates (along + i across)."""

    vectors: np.ndarray
    positions: np.ndarray  # across the axis


class SlopeField(NamedTuple):
    """The slope of lines that converge to one vanishing point: linear across the lines."""

    intercept: float = 0.0
    gradient: float = 0.0

    def get_slopes(self, positions: np.ndarray) -> np.ndarray:
        return np.clip(self.intercept + self.gradient * positions, -MAX_SLOPE, MAX_SLOPE)


def compute_edge_moments(points: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return for each packed polygon the sum of its squared edge lengths times exp(4i angle).

    A rectangle's four edges add up in phase, so the result gives its rotation modulo 90 degrees.
    """
    edges = np.roll(points, -1) - points
    ends = np.concatenate([starts[1:], [len(points)]]) - 1
    edges[ends] = points[starts] - points[ends]
    squares = edges * edges
    return np.add.reduceat(squares * squares / np.maximum(np.abs(squares), 1e-12), starts)


def fit_slope_field(samples: SlopeSamples) -> SlopeField:
    """Fit by iteratively reweighted least squares. Long vectors count more."""
    usable = np.abs(samples.vectors.imag) < MAX_SLOPE * np.abs(samples.vectors.real)
    vectors, positions = samples.vectors[usable], samples.positions[usable]
    if len(vectors) < 3:
        return SlopeField()
    slopes, lengths = vectors.imag / vectors.real, np.minimum(np.abs(vectors.real), 20)
    order = slopes.argsort()
    cumulative = lengths[order].cumsum()
    intercept, gradient = slopes[order[cumulative.searchsorted(cumulative[-1] / 2)]], 0.0
    for tolerance in 0.4, 0.25, 0.15:
        residuals = (slopes - intercept - gradient * positions) * lengths
        weights = lengths**2 / (1 + (residuals / tolerance) ** 2) ** 2
        mean_position, mean_slope = np.stack([positions, slopes]) @ weights / weights.sum()
        centered = positions - mean_position
        # The ridge term keeps the gradient near 0 where the samples cover a narrow range.
        gradient = (weights * centered) @ slopes / (weights @ (centered**2 + 4) + 2000)
        intercept = mean_slope - gradient * mean_position
    return SlopeField(intercept, gradient)


def is_flat(samples: SlopeSamples) -> bool:
    """Return whether most vectors are parallel to the axis, as in a typeset page."""
    along, across = np.abs(samples.vectors.real), np.abs(samples.vectors.imag)
    return len(along) > 1 and along[across < FLAT_SLOPE * along].sum() > 0.6 * along.sum()


def sample_row_slopes(boxes: np.ndarray, neighbors: np.ndarray) -> SlopeSamples:
    """Return the vectors between the centers of horizontal neighbors."""
    centers = (boxes[:, :2] + boxes[:, 2:]) @ [0.5, 0.5j]
    has_neighbor = neighbors[:, RIGHT] >= 0
    first, second = centers[has_neighbor], centers[neighbors[has_neighbor, RIGHT]]
    return SlopeSamples(second - first, (first.imag + second.imag) / 2)


def sample_column_slopes(boxes: np.ndarray, neighbors: np.ndarray) -> SlopeSamples:
    """Return the vectors between the best-aligned sides of vertical neighbors, as (y + ix)."""
    has_neighbor = neighbors[:, DOWN] >= 0
    upper, lower = boxes[has_neighbor], boxes[neighbors[has_neighbor, DOWN]]
    offsets = lower - upper
    is_left = np.abs(offsets[:, 0]) < np.abs(offsets[:, 2]) + 0.2
    vectors = offsets[:, 1::2].mean(1) + 1j * np.where(is_left, offsets[:, 0], offsets[:, 2])
    return SlopeSamples(vectors, np.where(is_left, upper[:, 0], upper[:, 2]))


def rectify_points(points: np.ndarray, rows: SlopeField, columns: SlopeField) -> np.ndarray:
    x, y = points.real, points.imag
    return x - columns.get_slopes(x) * y + 1j * (y - rows.get_slopes(y) * x)
