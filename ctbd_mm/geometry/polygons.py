"""Parse, pack and transform the polygons of units."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError

MAX_UNITS = 50_000
MAX_VERTICES = 10_000
MAX_COORDINATE = 1e15


def parse_polygons(polygons: Any) -> list[np.ndarray]:
    """Return each unit as a (K, 2) float64 array with K >= 3.

    Args:
        polygons: One entry per unit: a box `[x0, y0, x1, y1]`, two opposite corners, or three or
            more points, flat or in pairs. Zero-area and self-intersecting polygons are kept.

    Raises:
        InputError: An entry is malformed, or a limit is exceeded.
    """
    if hasattr(polygons, 'detach'):
        polygons = polygons.detach().cpu().numpy()
    elif hasattr(polygons, 'to_numpy'):  # a DataFrame iterates over its columns' names
        polygons = polygons.to_numpy()
    try:
        count = len(polygons)
    except TypeError:
        count = None
    if count is None or isinstance(polygons, (str, bytes, Mapping)):
        raise InputError(f'expected a list of boxes or polygons, got {type(polygons).__name__}')
    if count > MAX_UNITS:
        raise InputError(f'{count:,} units on one page: the limit is {MAX_UNITS:,}')
    if _is_parsed(polygons):
        return list(polygons)
    if (uniform := _parse_uniform(polygons)) is not None:
        return list(uniform)
    parsed = [_parse_polygon(polygon, index) for index, polygon in enumerate(polygons)]
    # Written so that NaN fails the comparison too.
    if parsed and not np.abs(np.concatenate(parsed)).max() <= MAX_COORDINATE:
        index = next(i for i, p in enumerate(parsed) if not np.abs(p).max() <= MAX_COORDINATE)
        raise InputError(f'unit {index}: a coordinate is NaN, infinite or past {MAX_COORDINATE:g}')
    return parsed


def _is_parsed(polygons: Any) -> bool:
    """Whether this is a list that `parse_polygons` could have returned."""
    if not isinstance(polygons, list) or set(map(type, polygons)) != {np.ndarray}:
        return False
    forms = set(map(attrgetter('shape', 'dtype'), polygons))
    fit = all(s[1:] == (2,) and 3 <= s[0] <= MAX_VERTICES and t == np.float64 for s, t in forms)
    return fit and np.abs(np.concatenate(polygons)).max() <= MAX_COORDINATE


def _parse_uniform(polygons: Any) -> np.ndarray | None:
    """Return all units as one (N, K, 2) array if they are valid and have one shape."""
    try:
        values = np.array(polygons, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    if not values.size or not np.abs(values).max() <= MAX_COORDINATE:
        return None
    if values.shape[1:] == (4,):
        return convert_boxes_to_quads(values) if (values[:, :2] <= values[:, 2:]).all() else None
    if values.ndim == 2 and values.shape[1] % 2 == 0:
        values = values.reshape(len(values), -1, 2)
    if values.ndim != 3 or values.shape[2] != 2 or not 2 <= values.shape[1] <= MAX_VERTICES:
        return None
    return convert_boxes_to_quads(values.reshape(-1, 4)) if values.shape[1] == 2 else values


def _parse_polygon(polygon: Any, index: int) -> np.ndarray:
    try:
        values = np.asarray(polygon, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f'unit {index}: expected numbers, flat or in [x, y] pairs') from None
    if values.size < 4 or values.size % 2 or (values.ndim > 1 and values.shape[-1] != 2):
        raise InputError(
            f'unit {index}: expected a box [x0, y0, x1, y1] or at least 3 points, '
            f'got shape {values.shape}'
        )
    if values.shape == (4,) and (values[2:] < values[:2]).any():
        edges = (
            'right edge is left of its left' if values[2] < values[0] else 'bottom is above its top'
        )
        raise InputError(
            f'unit {index}: its {edges} edge. A box is [x0, y0, x1, y1] with y pointing down, '
            'not [x, y, width, height]'
        )
    points = values.reshape(-1, 2)
    if len(points) > MAX_VERTICES:
        raise InputError(f'unit {index}: {len(points):,} points: the limit is {MAX_VERTICES:,}')
    return convert_boxes_to_quads(points.ravel()) if len(points) == 2 else points


def convert_boxes_to_quads(boxes: np.ndarray) -> np.ndarray:
    """Turn (..., 4) boxes `[x0, y0, x1, y1]` into (..., 4, 2) quads."""
    return boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def compute_bounding_boxes(polygons: Sequence[np.ndarray]) -> np.ndarray:
    """Return (N, 4) boxes `[x0, y0, x1, y1]` of polygons that are flat or (K, 2)."""
    if not len(polygons):
        return np.zeros((0, 4))
    points, starts = pack_points(polygons)
    return np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)])


def pack_points(polygons: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return all vertices as one (V, 2) array, and the row at which each polygon starts."""
    counts = np.fromiter(map(attrgetter('size'), polygons), np.int64, len(polygons)) // 2
    points = np.concatenate(polygons, axis=None, dtype=np.float64).reshape(-1, 2)
    return points, counts.cumsum() - counts


def unpack_points(points: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    """Undo `pack_points`."""
    return [points[start:stop] for start, stop in pairwise([*starts.tolist(), len(points)])]


def compute_enclosing_quad(points: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Return the smallest rectangle around (K, 2) `points` with an edge along `direction`."""
    x, y = direction / np.hypot(*direction) if direction.any() else (1, 0)
    axes = np.array([[x, y], [-y, x]])
    rotated = points @ axes.T
    return convert_boxes_to_quads(np.r_[rotated.min(0), rotated.max(0)]) @ axes


def get_inverse_rotation(quarters: int) -> np.ndarray:
    """Return the matrix M for which `points @ M` undoes `quarters` clockwise quarter turns."""
    return np.linalg.matrix_power([[0, -1], [1, 0]], quarters % 4)


def rotate_polygons_with_image(
    polygons: Sequence[np.ndarray], size: Sequence[int], quarters: int
) -> list[np.ndarray]:
    """Return the polygons in the coordinates of their image after it is rotated.

    Args:
        polygons: (K, 2) arrays in pixels.
        size: Width and height of the image before the rotation.
        quarters: Clockwise quarter turns.
    """
    rotation = get_inverse_rotation(-quarters)
    corner = np.minimum(np.array(size) @ rotation, 0)
    return [polygon @ rotation - corner for polygon in polygons]
