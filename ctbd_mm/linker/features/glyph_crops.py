"""Rectified grayscale crops of a page's text: the input of the glyph orientation network."""

import numpy as np

from ctbd_mm.linker.features.appearance import sample_pixels
from ctbd_mm.linker.features.centerlines import Centerlines

MAX_CROPS = 12
CROP_WIDTH = 3.0  # in text heights
_ROWS, _COLUMNS = np.linspace(-0.55, 0.55, 24), np.linspace(-0.5, 0.5, 64) * CROP_WIDTH
_GRAY_WEIGHTS = np.array([0.3, 0.59, 0.11], np.float32)


def extract_glyph_crops(
    image: np.ndarray, centerlines: Centerlines, positions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return one rectified crop per centerline, normalized to a bright foreground.

    Args:
        image: An RGB array.
        centerlines: N centerlines in its pixels.
        positions: (N,) position of each crop along its centerline, from -1 to 1.

    Returns:
        (N, 1, 24, 64) crops, and the complex direction of their rows in the image.
    """
    scale = 2 * centerlines.height / centerlines.length
    center = positions * np.maximum(1 - scale * CROP_WIDTH / 2, 0)
    along = center[:, None] + scale[:, None] * _COLUMNS
    points, tangents = centerlines.sample(along)
    downward = 1j * tangents * centerlines.height[:, None]
    gray = (
        sample_pixels(image, points[:, None] + downward[:, None] * _ROWS[:, None]) @ _GRAY_WEIGHTS
    )

    inside = (np.abs(along) < 1 + 0.15 * scale[:, None])[:, None].astype(np.float32)
    weights = inside / (inside.sum(2, keepdims=True) + np.float32(1e-6))
    by_row = (gray * weights).sum(2, keepdims=True)
    mean, border = by_row.mean(1, keepdims=True), (by_row[:, :1] + by_row[:, -1:]) / 2
    gray = (gray - mean) * inside
    squares = gray * gray * weights / len(_ROWS)
    deviation = np.sqrt(squares.sum((1, 2), keepdims=True)) + 3
    # The border of a padded box overlaps the next line, but thin strokes still skew the histogram.
    polarity = mean - border + 0.3 * (squares * gray).sum((1, 2), keepdims=True) / deviation**2
    return (gray / np.copysign(deviation, polarity))[:, None], tangents[:, len(_COLUMNS) // 2]


def sample_crop_positions(centerlines: Centerlines) -> tuple[np.ndarray, np.ndarray]:
    """Return units and positions spread evenly over all the text, independent of input order."""
    spans = centerlines.length / centerlines.height
    order = np.lexsort((centerlines.center.real, centerlines.center.imag, spans.round(6)))
    ends = spans[order].cumsum()
    count = int(min(ends[-1] / 2 + 1, MAX_CROPS))
    offsets = (np.arange(count) + 0.5) * ends[-1] / count
    ranks = ends.searchsorted(offsets)
    return order[ranks], 1 - 2 * (ends[ranks] - offsets) / spans[order[ranks]]
