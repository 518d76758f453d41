"""Rectification of curved text to a horizontal crop.

A text polygon has an even number of vertices: along the top edge in reading direction, then back
along the bottom edge.
"""

import cv2
import numpy as np

from ctbd_mm.geometry.resizing import scale_image

CROP_HEIGHT = 48  # the recognizer's input height in pixels
WORD_MARGINS = 0.1, 0.05  # word polygons are tight; line quads already include a margin
_MAX_CROP_WIDTH = 16_000  # OpenCV's `remap` is limited to 32,767


def measure_text_size(polygon: np.ndarray) -> tuple[float, float]:
    """Return the centerline length and the mean height of a text polygon, each at least 1."""
    top, bottom = _split_edges(polygon)
    length = np.abs(np.diff((top + bottom) / 2)).sum()
    return max(float(length), 1), max(float(np.abs(bottom - top).mean()), 1)


def measure_text_heights(polygons: np.ndarray) -> np.ndarray:
    """Return the mean height of each of (N, K, 2) text polygons."""
    return np.array([measure_text_size(polygon)[1] for polygon in polygons])


def reverse_direction(polygon: np.ndarray) -> np.ndarray:
    """Renumber the vertices of a text polygon, so that its crop is rotated by 180 degrees."""
    return np.roll(polygon, len(polygon) // 2, 0)


def rectify_crop(
    image: np.ndarray, polygon: np.ndarray, margins: tuple[float, float] = (0, 0)
) -> np.ndarray:
    """Warp the text inside a polygon to a horizontal crop of `CROP_HEIGHT` rows.

    Args:
        image: (H, W) or (H, W, C).
        polygon: (K, 2) text polygon in the pixels of `image`.
        margins: Padding on each side, along and across the centerline, in text heights.
    """
    length, height = measure_text_size(polygon)
    top, bottom = _split_edges(polygon)
    arc_lengths = np.r_[0, np.abs(np.diff((top + bottom) / 2)).cumsum()]
    along, across = margins
    zoom = CROP_HEIGHT / (height * (1 + 2 * across))
    width = int(np.clip((length + 2 * along * height) * zoom, 8, _MAX_CROP_WIDTH))
    columns = (np.arange(width) + 0.5) / width * (length + 2 * along * height) - along * height
    rows = (np.arange(CROP_HEIGHT)[:, None] + 0.5) / CROP_HEIGHT * (1 + 2 * across) - across

    # The margins extrapolate the centerline linearly.
    tangents = np.exp(1j * np.angle(np.diff(top + bottom)[[0, -1]]))
    offsets = tangents[0] * np.minimum(columns, 0) + tangents[1] * np.maximum(columns - length, 0)
    upper, lower = (np.interp(columns, arc_lengths, edge) + offsets for edge in (top, bottom))
    points = upper + rows * (lower - upper)

    size = np.array(image.shape[1::-1])
    low = np.clip([points.real.min() - 2, points.imag.min() - 2], 0, size - 1).astype(int)
    high = np.clip([points.real.max() + 3, points.imag.max() + 3], low + 1, size).astype(int)
    window = image[low[1] : high[1], low[0] : high[0]]
    window = scale_image(
        window, min(zoom if zoom < 0.5 else 1, 2 * _MAX_CROP_WIDTH / max(high - low))
    )
    factors = window.shape[1::-1] / (high - low)
    x = ((points.real - low[0]) * factors[0] - 0.5).astype(np.float32)
    y = ((points.imag - low[1]) * factors[1] - 0.5).astype(np.float32)
    return cv2.remap(window, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _split_edges(polygon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the top and bottom vertices as complex numbers, both in reading direction."""
    points = polygon @ np.array([1, 1j])
    half = len(points) // 2
    return points[:half], points[: half - 1 : -1]
