"""A fast test for lines of text in pixels, which decides whether OCR is worth starting.

In a narrow vertical strip, a line of text is a band of rows with many strong edges, between rows
with few. Photos, charts and drawings seldom have such bands side by side. The test needs only
NumPy, so an install without OCR can tell what it has left unread.
"""

import numpy as np

# In pixels of each level of an image pyramid.
_STRIP_WIDTH = 32
_MIN_BAND_HEIGHT, _MAX_BAND_HEIGHT = 4, 18
_MIN_EDGE_CONTRAST = 36
_MIN_ROW_EDGES, _MIN_DENSITY = 4, 5
_EDGES_PER_LETTER = 3.5
_MARGIN = 3
_MIN_MOVES, _MAX_MOVES = 0.25, 1.25
_MIN_CONTRAST = 60
_MAX_BACKGROUND_VARIATION = 0.016


def detect_text_bands(gray: np.ndarray) -> np.ndarray:
    """(B, 5) pieces of horizontal or vertical text lines in a gray image.

    Each row is a pixel box and an estimate of the number of letters in it.
    """
    found, scale = [np.zeros((0, 5))], 1
    level = gray.astype(np.int16)
    while min(level.shape) > _MIN_BAND_HEIGHT and max(level.shape) > _STRIP_WIDTH:
        vertical_bands = _detect_horizontal_bands(level.T)[:, [1, 0, 3, 2, 4]]
        for bands in _detect_horizontal_bands(level), vertical_bands:
            found.append(bands * [scale, scale, scale, scale, 1])
        height, width = (side // 2 * 2 for side in level.shape)
        rows = level[:height:2, :width] + level[1:height:2, :width]
        level, scale = (rows[:, ::2] + rows[:, 1::2]) >> 2, scale * 2
    return np.vstack(found)


def _detect_horizontal_bands(gray: np.ndarray) -> np.ndarray:
    height, width = gray.shape
    strip_count = -(-width // _STRIP_WIDTH)
    # +1 where a row brightens and -1 where it darkens, with blank rows above and below.
    slopes = np.zeros((height + 2 * _MARGIN, strip_count * _STRIP_WIDTH + 1), np.int8)
    differences = gray[:, 2:] - gray[:, :-2]
    slopes[_MARGIN:-_MARGIN, 1 : width - 1] = (differences > _MIN_EDGE_CONTRAST).view(np.int8) - (
        differences < -_MIN_EDGE_CONTRAST
    )
    is_edge = (slopes[:, 1:] != slopes[:, :-1]) & (slopes[:, 1:] != 0)
    words = np.packbits(is_edge, axis=1).view('>u4').T.astype(np.uint32, order='C').ravel()
    counts = np.bitwise_count(words).astype(np.int32)  # strip by strip, row by row

    is_busy = counts >= _MIN_ROW_EDGES
    is_busy[1:-1] |= is_busy[:-2] & is_busy[2:] & (counts[1:-1] > 0)
    starts, stops = np.flatnonzero(is_busy[1:] != is_busy[:-1]).reshape(-1, 2).T + 1
    heights = stops - starts
    is_band = (heights >= _MIN_BAND_HEIGHT) & (heights <= _MAX_BAND_HEIGHT)
    starts, stops, heights = starts[is_band], stops[is_band], heights[is_band]
    edge_sums = np.concatenate([[0], counts.cumsum()])
    densities = (edge_sums[stops] - edge_sums[starts]) / heights
    # The edges of letters move from row to row, and those of bars and grids do not.
    move_sums = np.concatenate([[0], np.bitwise_count(words[1:] ^ words[:-1]).cumsum()])
    moves = (move_sums[stops - 1] - move_sums[starts]) / (heights - 1) / densities
    above = np.minimum.reduce([counts[starts - distance] for distance in range(1, _MARGIN + 1)])
    below = np.minimum.reduce([counts[stops + distance] for distance in range(_MARGIN)])
    strips, tops = np.divmod(starts, len(slopes))
    tops -= _MARGIN
    is_text = (
        (densities >= _MIN_DENSITY)
        & (moves > _MIN_MOVES)
        & (moves < _MAX_MOVES)
        & (np.maximum(above, below) <= 0.25 * densities)
    )
    rights = np.minimum((strips + 1) * _STRIP_WIDTH, width)
    boxes = np.stack([strips * _STRIP_WIDTH, tops, rights, tops + heights], axis=1)[is_text]
    bands = np.column_stack([boxes, densities[is_text] / _EDGES_PER_LETTER])
    return bands[_find_high_contrast(gray, boxes)]


def _find_high_contrast(gray: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Whether each band stands out from an even background above or below it, as photos do not."""
    columns = np.minimum(boxes[:, :1] + np.arange(_STRIP_WIDTH), gray.shape[1] - 1)
    distances = np.arange(1, 2 * _MARGIN)
    rows = np.hstack(
        [
            (boxes[:, 1:2] + boxes[:, 3:]) // 2,
            boxes[:, 1:2] - distances,
            boxes[:, 3:] - 1 + distances,
        ]
    )
    samples = gray[rows.clip(0, len(gray) - 1)[..., None], columns[:, None]]
    contrasts = np.ptp(samples[:, 0], axis=1)
    variations = (
        np.abs(np.diff(samples[:, 1:], axis=2))
        .mean(2)
        .reshape(len(boxes), 2, len(distances))
        .min(2)
        .max(1)
    )
    return (contrasts >= _MIN_CONTRAST) & (variations <= _MAX_BACKGROUND_VARIATION * contrasts)
