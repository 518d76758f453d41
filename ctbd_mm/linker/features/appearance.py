"""Appearance features of each unit: foreground color, background color and stroke weight."""

import numpy as np

from ctbd_mm.linker.features.centerlines import Centerlines

# Feature columns. A unit outside the image has NaN in all of them.
FOREGROUND, BACKGROUND, STROKE, COVERAGE = slice(0, 3), slice(3, 6), 6, 7
APPEARANCE_SIZE = 8

_ROWS = np.array([-0.62, -0.5, -0.3, -0.18, -0.06, 0.06, 0.18, 0.3, 0.5, 0.62])
_INNER = np.abs(_ROWS) < 0.4
_COLUMNS = np.linspace(-0.5, 0.5, 40)
_WINDOW_WIDTH = 3.0
_UNITS_PER_CHUNK = 1024
# Brightness, red against green, and yellow against blue.
_OPPONENT = np.array([[0.3, 0.59, 0.11], [1, -1, 0], [0.5, 0.5, -1]], np.float32).T / 255


def sample_appearance_features(image: np.ndarray, centerlines: Centerlines) -> np.ndarray:
    """Return (N, APPEARANCE_SIZE) features from an RGB `image` and `centerlines` in its pixels."""
    chunks = np.array_split(np.arange(len(centerlines)), len(centerlines) // _UNITS_PER_CHUNK + 1)
    return np.concatenate([_sample_chunk(image, centerlines[chunk]) for chunk in chunks])


def sample_pixels(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the pixel at each complex point, with coordinates clamped to the image."""
    rows = np.clip(points.imag, 0, image.shape[0] - 1).astype(np.intp)
    columns = np.clip(points.real, 0, image.shape[1] - 1).astype(np.intp)
    return image[rows, columns]


def _sample_chunk(image: np.ndarray, centerlines: Centerlines) -> np.ndarray:
    window = np.minimum(centerlines.length, _WINDOW_WIDTH * centerlines.height)
    grid = (
        window[:, None, None] * _COLUMNS + 1j * centerlines.height[:, None, None] * _ROWS[:, None]
    )
    points = centerlines.center[:, None, None] + centerlines.axis[:, None, None] * grid
    colors = sample_pixels(image, points) @ _OPPONENT
    inner = colors[:, _INNER].reshape(len(centerlines), -1, 3)
    border = colors[:, ~_INNER].reshape(len(centerlines), -1, 3)

    # Split the pixels along their principal color axis; the border identifies the background.
    mean = inner.mean(1, keepdims=True)
    centered = inner - mean
    main_axis = np.linalg.eigh(centered.transpose(0, 2, 1) @ centered)[1][..., -1:]
    border_side = ((border - mean) @ main_axis).mean(1)
    is_foreground = (centered @ main_axis)[..., 0] * border_side < 0
    count = is_foreground.sum(1, keepdims=True)
    foreground_sum = (is_foreground[:, None] @ centered)[:, 0]
    strokes = (
        np.diff(is_foreground.reshape(len(centerlines), -1, len(_COLUMNS))).sum((1, 2)) / 2 + 1
    )
    stroke = count[:, 0] / strokes * window / len(_COLUMNS) / centerlines.height

    appearance = np.column_stack(
        [
            mean[:, 0] + foreground_sum / np.maximum(count, 1),
            mean[:, 0] - foreground_sum / np.maximum(is_foreground.shape[1] - count, 1),
            np.log(stroke + 0.02),
            count / is_foreground.shape[1],
        ]
    )
    x, y, (height, width) = centerlines.center.real, centerlines.center.imag, image.shape[:2]
    appearance[(x < 0) | (y < 0) | (x > width) | (y > height)] = np.nan
    return appearance
