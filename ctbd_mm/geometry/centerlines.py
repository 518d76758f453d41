"""Sample the upper and lower boundary of a text polygon along a fitted circular arc."""

from collections.abc import Sequence

import cv2
import numpy as np

# A unit reads along its more horizontal side, unless the other is this many times longer.
ELONGATED = 1.5
# Centerlines point along this direction: rightward, or downward when vertical.
READING_DIRECTION = np.array([1, 0.3])
# Keeps short, thick shapes straight. In units of thickness to the fourth power.
STIFFNESS = 0.15
PIECES_PER_EDGE = 4
GAUSS_NODES, GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(3)


def fit_boundary_points(polygons: Sequence[np.ndarray], num_points: int) -> np.ndarray:
    """Return (N, P, 2, 2) upper and lower boundary points at P evenly spaced sample points.

    Their mean is the centerline. The result does not depend on the start vertex, the winding or the
    vertex count. "Upper" is on the left of the reading direction.

    Args:
        polygons: N polygons, flat or (K, 2), in pixels.
        num_points: P.
    """
    boundaries = np.zeros((len(polygons), num_points, 2, 2), dtype=np.float32)
    # Polygons of like length are padded together, so that one long contour slows no other.
    groups = np.array([polygon.size.bit_length() for polygon in polygons])
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group).tolist()
        boundaries[members] = _fit_boundaries(
            [polygons[i].reshape(-1, 2) for i in members], num_points
        )
    return boundaries


def _fit_boundaries(polygons: list[np.ndarray], num_points: int) -> np.ndarray:
    # Points are complex numbers here, so that a product rotates them.
    ring = np.arange(max(map(len, polygons)) + 1)
    rings = np.stack([p[np.where(ring < len(p), ring, 0)] for p in polygons]) @ [1, 1j]
    centers, axes, thickness = _fit_frames(polygons)
    rings = (rings - centers) / axes
    apex, curvature = _fit_arcs(rings, thickness)

    steps = np.arange(PIECES_PER_EDGE) / PIECES_PER_EDGE
    pieces = (rings[:, :-1, None] + np.diff(rings)[..., None] * steps).reshape(len(rings), -1)
    around = 1 + 1j * curvature * (pieces - apex)
    along, across = np.angle(around) / curvature, (1 - np.abs(around)) / curvature
    samples, sides = _slice_rings(along, across, num_points)

    curvature = curvature[..., None]
    around = (1 - curvature * sides) * np.exp(1j * curvature * samples[..., None])
    points = (around - 1) / (1j * curvature) + apex[..., None]
    points = points * axes[..., None] + centers[..., None]
    return np.stack([points.real, points.imag], -1)


def _fit_frames(polygons: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (N, 1) centers, reading axes and thicknesses of the minimum-area rectangles."""
    rectangles = [cv2.minAreaRect(polygon.astype(np.float32)) for polygon in polygons]
    table = np.array([(*center, *size, angle) for center, size, angle in rectangles])
    x, y, width, height, degrees = np.split(table, 5, axis=1)
    axes = np.exp(1j * np.radians(degrees))
    is_horizontal = np.abs(axes.real) >= np.abs(axes.imag)
    keep = np.where(is_horizontal, height <= ELONGATED * width, width > ELONGATED * height)
    axes = np.where(keep, axes, axes * 1j)
    forward = axes.real * READING_DIRECTION[0] + axes.imag * READING_DIRECTION[1] >= 0
    thickness = np.where(keep, height, width)
    return x + 1j * y, np.where(forward, axes, -axes), thickness


def _fit_arcs(rings: np.ndarray, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit y = a (x² + y²) + c along the boundary; return each arc's apex and curvature."""
    edges = np.diff(rings)[..., None]
    points = rings[:, :-1, None] + edges * (GAUSS_NODES + 1) / 2
    weights = np.abs(edges) * GAUSS_WEIGHTS + 1e-12
    perimeter = weights.sum((1, 2))[:, None] / 2

    def mean(values: np.ndarray) -> np.ndarray:
        return (values * weights).sum((1, 2))[:, None] / (2 * perimeter)

    area = np.abs((rings[:, :-1].conj() * rings[:, 1:]).imag.sum(1, keepdims=True)) / 2
    thickness = np.minimum(depth, 3 * area / perimeter)
    squares, y = np.abs(points) ** 2, points.imag
    spread = mean(squares**2) - mean(squares) ** 2
    a = (mean(squares * y) - mean(squares) * mean(y)) / (spread + STIFFNESS * thickness**4 + 1e-12)
    c = mean(y) - a * mean(squares)
    root = np.sqrt(np.maximum(1 - 4 * a * c, 0.01))
    curvature = 2 * a / root
    return 2j * c / (1 + root), np.where(np.abs(curvature) < 1e-8, 1e-8, curvature)


def _slice_rings(
    along: np.ndarray, across: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, P) sample positions along rectified rings, and the (N, P, 2) extents there."""
    first, last = along.min(1, keepdims=True), along.max(1, keepdims=True)
    samples = first + (last - first) * np.linspace(0, 1, count)
    # A slanted end narrows to a point, so the end samples take their extents from further in.
    inset = np.minimum(np.ptp(across, axis=1, keepdims=True) / 3, (last - first) / 4)
    cuts = np.clip(samples, first + inset, last - inset)[..., None]
    along, across = along[:, None], across[:, None]
    run, rise = np.roll(along, -1, 2) - along, np.roll(across, -1, 2) - across
    ratio = (cuts - along) / np.where(run == 0, 1e-12, run)
    crossed = (ratio >= -1e-9) & (ratio <= 1 + 1e-9)
    heights = across + ratio * rise
    upper = np.where(crossed, heights, across.max(2, keepdims=True)).min(2)
    lower = np.where(crossed, heights, across.min(2, keepdims=True)).max(2)
    return samples, np.stack([upper, lower], -1)
