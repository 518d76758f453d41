"""Overlaps between polygons. A `shapes` argument is a 1-D array of Shapely geometries."""

from collections.abc import Iterable

import numpy as np
import shapely


def build_shapes(polygons: Iterable[np.ndarray]) -> np.ndarray:
    """Convert (K, 2) vertex arrays, whose K may differ, to an array of Shapely polygons."""
    return np.array([shapely.Polygon(polygon) for polygon in polygons], object)


def compute_intersection_areas(
    shapes: np.ndarray, other_shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Intersect every pair of shapes whose bounding boxes overlap.

    Args:
        shapes: (N,) polygons, which may self-intersect.
        other_shapes: (M,) polygons.

    Returns:
        For each pair: the index in `shapes`, the index in `other_shapes` and the area.
    """
    shapes, other_shapes = shapely.make_valid(shapes), shapely.make_valid(other_shapes)
    indices, other_indices = shapely.STRtree(other_shapes).query(shapes)
    intersections = shapely.intersection(shapes[indices], other_shapes[other_indices])
    return indices, other_indices, shapely.area(intersections)


def compute_coverage_ratios(shapes: np.ndarray, other_shapes: np.ndarray) -> np.ndarray:
    """Return each shape's summed intersection with `other_shapes`, divided by its own area."""
    indices, _, areas = compute_intersection_areas(shapes, other_shapes)
    return np.bincount(indices, areas, len(shapes)) / np.maximum(shapely.area(shapes), 1e-9)
