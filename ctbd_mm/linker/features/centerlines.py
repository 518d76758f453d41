"""Fit each polygon with a centerline: a parabola with a start, a center and an end, and a height.

The fit uses area moments, so it does not depend on the start vertex, the winding or the vertex
count. Points and directions are complex numbers, x + iy, with y downward.
"""

from dataclasses import dataclass

import numpy as np

from ctbd_mm.geometry.packing import compute_chain_ids, compute_chain_lengths, reorder_chains
from ctbd_mm.linker.features.text import CHINESE_JAPANESE, TextFeatures

# How strongly a shape's longer side indicates its reading axis, indexed by the text's width in
# characters. One character is usually taller than wide. Index 0 is for units without text.
_ELONGATION_WEIGHTS = np.array([0.4, -0.1, 0.25, 0.6, 1.5])
_HORIZONTAL_PRIOR = 0.35
# Vertical text is assumed to read upward in Latin scripts and downward in Chinese and Japanese.
_UPWARD_BIAS = np.exp(-0.17j)
# The mean of u^2, u^3, u^4, uv and u^2 v over a triangle is a polynomial over these.
_TRIANGLE_DIVISORS = np.array([6.0, 10, 15, 12, 30])[:, None]
_JITTER_RATIO = 0.15  # in text heights: the displacement of an end by vertex noise
_SAMPLE_POSITIONS = np.linspace(0, 1, 5)[:, None]


@dataclass
class Centerlines:
    """N centerlines, from start to end in their most probable reading direction.

    Every field is an (N,) array. Directions and `axis` have unit length.
    """

    start: np.ndarray
    center: np.ndarray
    end: np.ndarray
    start_direction: np.ndarray
    end_direction: np.ndarray
    axis: np.ndarray
    height: np.ndarray
    length: np.ndarray
    direction_sign: np.ndarray  # -1 for right-to-left text, whose frame is mirrored; else 1

    def __len__(self) -> int:
        return len(self.direction_sign)

    def __getitem__(self, index: np.ndarray) -> 'Centerlines':
        return Centerlines(*[values[index] for values in vars(self).values()])

    def orient_toward(self, direction: np.ndarray) -> 'Centerlines':
        """Reverse each centerline whose axis points against `direction`."""
        is_reversed = (self.axis * direction.conj()).real < 0
        if not np.count_nonzero(is_reversed):
            return self
        return Centerlines(
            np.where(is_reversed, self.end, self.start),
            self.center,
            np.where(is_reversed, self.start, self.end),
            np.where(is_reversed, -self.end_direction, self.start_direction),
            np.where(is_reversed, -self.start_direction, self.end_direction),
            np.where(is_reversed, -self.axis, self.axis),
            self.height,
            self.length,
            self.direction_sign,
        )

    def to_local_frame(self, vector: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Return `vector` as (along `direction`) + i (toward the next line)."""
        local = vector * direction.conj()
        local.imag *= self.direction_sign
        return local

    def measure_extents(self, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the extents of each unit along the unit vector `direction`, and across it."""
        axis = self.axis * direction.conj()
        cos, sin = np.abs(axis.real), np.abs(axis.imag)
        return cos * self.length + sin * self.height, sin * self.length + cos * self.height

    def sample(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the points and unit tangents at (N, P) `positions`, from -1 (start) to 1 (end)."""
        linear = ((self.end - self.start) / 2)[:, None]
        quadratic = ((self.end + self.start) / 2 - self.center)[:, None]
        points = self.center[:, None] + positions * (linear + quadratic * positions)
        return points, normalize_vectors(linear + 2 * quadratic * positions)

    @property
    def curvature(self) -> np.ndarray:
        bend = self.to_local_frame(self.end_direction, self.start_direction)
        return np.arctan2(bend.imag, bend.real) / self.length


def normalize_vectors(vector: np.ndarray) -> np.ndarray:
    """Scale complex vectors to length 1. A zero vector becomes 1 + 0i."""
    size = np.abs(vector)
    if np.count_nonzero(size) == size.size:
        return vector * (1 / size)
    zero = size == 0
    return (vector + zero) * (1 / (size + zero))


def fit_centerlines(
    points: np.ndarray,
    starts: np.ndarray,
    text_features: TextFeatures,
    direction_sign: np.ndarray,
    min_thickness: float,
) -> Centerlines:
    """Fit a parabola to each packed polygon.

    Args:
        points: (V,) complex vertices of all polygons.
        starts: (N,) offset of each polygon in `points`.
        text_features: The length and script of each text, which disambiguate compact shapes.
        direction_sign: (N,) -1 for right-to-left text, else 1.
        min_thickness: The height given to polygons without area, in the unit of `points`.
    """
    polygons = _PackedPolygons(points, starts)
    if len(suspects := polygons.find_suspects(min_thickness)):
        polygons = _repair_polygons(polygons, suspects, min_thickness)
    area, centroid = polygons.area, polygons.centroid

    # Each moment is a sum over the triangles that the edges form with the centroid.
    vertices = polygons.points - centroid[polygons.polygon_ids]
    next_vertices = vertices[polygons.successors]
    weights = (vertices.conj() * next_vertices).imag / (2 * area[polygons.polygon_ids])
    both, edges = vertices + next_vertices, next_vertices - vertices
    quartic = np.square(np.square(edges)) * np.maximum(np.abs(edges), 1e-100) ** -3
    square, inertia, squareness = polygons.sum_by_polygon(
        weights * (both * both - vertices * next_vertices),
        weights * (both * both.conj() - vertices * next_vertices.conj()).real,
        quartic,
    )
    axis = _choose_reading_axis(square / inertia.real, squareness, text_features, direction_sign)

    vertices *= axis.conj()[polygons.polygon_ids]
    next_vertices = vertices[polygons.successors]
    u, v, next_u, next_v = vertices.real, vertices.imag, next_vertices.real, next_vertices.imag
    squares, both_u = u * u, u + next_u
    second = both_u * next_u + squares
    third = second * next_u + squares * u
    fourth = third * next_u + squares * squares
    mixed = v * (both_u + u) + next_v * (both_u + next_u)
    cubic = v * (second + u * (both_u + u)) + next_v * (second + next_u * (both_u + next_u))
    u2, u3, u4, uv, u2v = polygons.sum_by_polygon(
        second, third, fourth, mixed, cubic, factors=weights
    ) / (_TRIANGLE_DIVISORS)
    low, high = np.minimum.reduceat(u, polygons.starts), np.maximum.reduceat(u, polygons.starts)
    skew, span, area = u3 / u2, high - low, np.abs(area)
    quadratic = (u2v - skew * uv) / (u4 - u2 * u2 - u3 * skew)
    # The corners of a compact shape carry no information on curvature.
    quadratic = 1j * quadratic * np.minimum(np.maximum(span * span / area - 1.2, 0), 1)
    along = low + span * _SAMPLE_POSITIONS
    line = along + quadratic * (along * (along - skew) - u2)
    length = np.add.reduce(np.abs(line[1:] - line[:-1]))
    start, center, end = centroid + axis * line[::2]
    start_direction, end_direction = axis * normalize_vectors(
        1 + quadratic * (2 * along[::4] - skew)
    )
    return Centerlines(
        start,
        center,
        end,
        start_direction,
        end_direction,
        axis,
        area / length,
        length,
        direction_sign,
    )


class _PackedPolygons:
    """Packed polygons, with their signed areas."""

    def __init__(self, points: np.ndarray, starts: np.ndarray) -> None:
        self.points, self.starts = points, starts
        self.counts = compute_chain_lengths(starts, len(points))
        self.polygon_ids = np.arange(len(starts)).repeat(self.counts)
        self.successors = np.arange(1, len(points) + 1)
        self.successors[starts + self.counts - 1] = starts
        self.mean = np.add.reduceat(points, starts) / self.counts
        vertices = points - self.mean[self.polygon_ids]
        next_vertices = vertices[self.successors]
        self.crosses = (vertices.conj() * next_vertices).imag
        self.area = np.add.reduceat(self.crosses, starts) / 2
        self._moment = np.add.reduceat(self.crosses * (vertices + next_vertices), starts)

    @property
    def centroid(self) -> np.ndarray:
        return self.mean + self._moment / (6 * self.area)

    def sum_by_polygon(self, *terms: np.ndarray, factors: np.ndarray | float = 1.0) -> np.ndarray:
        return np.add.reduceat(np.array(terms) * factors, self.starts, 1)

    def find_suspects(self, min_thickness: float) -> np.ndarray:
        """Return the polygons that may be degenerate: all but star-shaped quads with an area."""
        sides = np.abs(self.points[self.successors] - self.points)
        turns, perimeter = self.sum_by_polygon(np.sign(self.crosses), sides)
        plain = (np.abs(turns) == 4) & (self.counts == 4)
        return (~plain | (np.abs(self.area) < min_thickness * perimeter)).nonzero()[0]


def _repair_polygons(
    polygons: _PackedPolygons, suspects: np.ndarray, min_thickness: float
) -> _PackedPolygons:
    """Replace self-intersecting and zero-area polygons by their padded convex hulls."""
    import shapely

    points, starts = reorder_chains(polygons.points, polygons.starts, suspects)
    polygon_ids = compute_chain_ids(starts, len(points))
    ends = starts + polygons.counts[suspects]
    closed = np.insert(points, ends, points[starts]).view(float).reshape(-1, 2)
    shapes = shapely.polygons(
        shapely.linearrings(closed, indices=np.insert(polygon_ids, ends, polygon_ids[starts]))
    )
    broken = ~shapely.is_valid(shapes) | (
        shapely.area(shapes) <= min_thickness * shapely.length(shapes) / 4
    )
    if not broken.any():
        return polygons
    hulls = shapely.convex_hull(shapes[broken])
    # The edge directions of a hull this small underflow, and its buffer would be empty.
    is_point = shapely.length(hulls) < 1e-9 * min_thickness
    hulls[is_point] = shapely.get_point(shapely.get_exterior_ring(shapes[broken][is_point]), 0)
    padded = shapely.buffer(hulls, min_thickness / 2, cap_style='square', join_style='mitre')
    corners, polygon_ids = shapely.get_coordinates(padded, return_index=True)
    added = len(polygons.points) + polygon_ids.searchsorted(np.arange(len(padded)))
    order = np.arange(len(polygons.starts))
    order[suspects[broken]] = len(order) + np.arange(len(padded))
    points = np.concatenate([polygons.points, corners.view(complex)[:, 0]])
    return _PackedPolygons(*reorder_chains(points, np.concatenate([polygons.starts, added]), order))


def _choose_reading_axis(
    elongation: np.ndarray,
    squareness: np.ndarray,
    text_features: TextFeatures,
    direction_sign: np.ndarray,
) -> np.ndarray:
    """Choose an axis from the second moments or, for compact shapes, from the edge directions."""
    doubled = np.where(
        np.abs(elongation) > 0.55,
        normalize_vectors(elongation),
        np.sqrt(normalize_vectors(squareness)),
    )
    log_aspect = np.arctanh(
        np.minimum(np.maximum((elongation * doubled.conj()).real, -0.999), 0.999)
    )
    elongation_weight = _ELONGATION_WEIGHTS.take(
        np.ceil(text_features.widths).astype(int), mode='clip'
    )
    crosswise = elongation_weight * log_aspect + _HORIZONTAL_PRIOR * doubled.real < 0
    axis = np.sqrt(np.where(crosswise, -doubled, doubled))
    bias = np.where(
        text_features.scripts == CHINESE_JAPANESE, -_UPWARD_BIAS.imag, _UPWARD_BIAS.imag
    )
    return np.where(
        axis.real * direction_sign * _UPWARD_BIAS.real + axis.imag * bias < 0, -axis, axis
    )


def remove_jitter(centerlines: Centerlines, page: np.ndarray) -> Centerlines:
    """Remove curvature, and skew against the page's direction, that vertex noise explains.

    Args:
        centerlines: The centerlines of N units.
        page: (N,) page index of each.
    """
    aspect = centerlines.length / centerlines.height
    votes = np.square(np.square(centerlines.axis) * centerlines.length)
    dominant = np.bincount(page, votes.real) + 1j * np.bincount(page, votes.imag)
    dominant = np.sqrt(np.sqrt(normalize_vectors(dominant)))[page] * centerlines.direction_sign
    skew, bend = (
        centerlines.axis - dominant,
        centerlines.end_direction - centerlines.start_direction,
    )
    # Each fades in above its threshold, to keep the features continuous.
    sizes = np.abs([skew, bend / 3]) * np.maximum(aspect, 0.5) / _JITTER_RATIO
    skew_weight, bend_weight = np.minimum(np.maximum(sizes - 1, 0), 1)
    axis = normalize_vectors(dominant + skew_weight * skew)
    rotation = axis * centerlines.axis.conj()
    start, end = (
        centerlines.center + ((centerlines.start, centerlines.end) - centerlines.center) * rotation
    )
    ends = np.array([centerlines.start_direction, centerlines.end_direction]) * rotation
    start_direction, end_direction = normalize_vectors(axis + bend_weight * (ends - axis))
    return Centerlines(
        start,
        centerlines.center,
        end,
        start_direction,
        end_direction,
        axis,
        centerlines.height,
        centerlines.length,
        centerlines.direction_sign,
    )


def are_collinear(first: Centerlines, second: Centerlines) -> np.ndarray:
    """Flag the pairs in which `second` can continue the line of `first`, in either direction."""
    inline, gaps = continues_line(first, second, np.True_)
    return inline & (gaps < 6)


def continues_line(
    first: Centerlines, second: Centerlines, characters: np.ndarray | np.bool_
) -> tuple[np.ndarray, np.ndarray]:
    """Test whether each of `second` lies on the line of the corresponding `first`.

    Args:
        first: N centerlines.
        second: N centerlines.
        characters: Where both may be single characters, whose line can also be a column.

    Returns:
        (N,) flags, and (N,) gaps in text heights.
    """
    step = second.center - first.center
    height = np.maximum(first.height, second.height)
    is_forward = (first.axis * step.conj()).real >= 0
    end, exit_direction = np.where(
        is_forward, (first.end, first.end_direction), (first.start, -first.start_direction)
    )
    is_forward = (second.axis * exit_direction.conj()).real >= 0
    start, entry_direction = np.where(
        is_forward, (second.start, second.start_direction), (second.end, -second.end_direction)
    )
    # On an arc, the gap between two ends runs along the mean of their directions.
    weighted = exit_direction * np.minimum(first.length, 2 * height)
    weighted += entry_direction * np.minimum(second.length, 2 * height)
    gap = (start - end) * normalize_vectors(weighted).conj()
    apart = gap.real > -0.75 * np.minimum(np.minimum(first.length, second.length), 1.5 * height)
    inline, gaps = apart & (np.abs(gap.imag) < 0.5 * height), gap.real / height
    if np.count_nonzero(characters):
        size = np.maximum(height, np.maximum(first.length, second.length))
        is_compact = size < 1.5 * np.minimum(first.height, second.height)
        stacked = characters & is_compact & (np.abs(step) < 2.2 * size) & ~inline
        gaps = np.where(stacked, (np.abs(step) - (first.height + second.height) / 2) / height, gaps)
        inline |= stacked
    return inline, gaps
