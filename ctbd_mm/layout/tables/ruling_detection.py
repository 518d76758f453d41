"""Ruling lines and the edges of shaded cells in an image."""

import numpy as np

from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.structures.page import Page

MIN_UNIT_COUNT = 6
TEXT_HEIGHT = 14  # pixels; the image is reduced by an integer factor to between 1 and 2 times this
MIN_CONTRAST = 14  # gray levels across two pixels
RUN_LENGTH = 8  # pixels along the line that one sample covers
MIN_RUN_PIXELS = 6  # a crossing line interrupts the edge
MIN_LENGTHS = 3.0, 2.0  # of horizontal and vertical rulings, in text heights
MAX_TEXT_RATIO = 0.7  # of a ruling's samples that lie inside units' boxes


def detect_rulings(image: np.ndarray, page: Page) -> np.ndarray:
    """Find straight edges that are within about 8 degrees of horizontal or vertical.

    Args:
        image: An (H, W, 3) RGB array of uint8.
        page: Its units, in the image's pixels. They give the scale and exclude letter strokes.

    Returns:
        (R, 4) line segments `[x0, y0, x1, y1]` for `Page.rulings`; none if the page has too few
        units for a table.
    """
    if len(page.polygons) < MIN_UNIT_COUNT:
        return np.zeros((0, 4))
    boxes = compute_bounding_boxes(page.polygons)
    text_height = max(float(np.median((boxes[:, 2:] - boxes[:, :2]).min(1))), 4.0)
    factor = max(int(text_height / TEXT_HEIGHT), 1)
    if min(image.shape[:2]) < 2 * RUN_LENGTH * factor:
        return np.zeros((0, 4))
    from PIL import Image

    gray = np.asarray(Image.fromarray(image).convert('L').reduce(factor), np.int16)
    is_text = np.zeros(gray.shape, bool)
    margins = 0.1 * text_height * np.array([1, 1, -1, -1])  # detectors pad their boxes
    for x0, y0, x1, y1 in np.maximum((boxes + margins) / factor, 0).round().astype(int).tolist():
        is_text[y0:y1, x0:x1] = True
    min_width, min_height = (length * text_height / factor for length in MIN_LENGTHS)
    horizontal = _trace_edges(np.ascontiguousarray(gray.T), is_text.T, min_width)[:, [1, 0, 3, 2]]
    return np.vstack([horizontal, _trace_edges(gray, is_text, min_height)]) * factor


def _trace_edges(gray: np.ndarray, is_text: np.ndarray, min_length: float) -> np.ndarray:
    """Return the near-vertical edges as (R, 4) line segments."""
    from scipy import ndimage

    run_count = len(gray) // RUN_LENGTH
    gradients = (gray[:, 2:] - gray[:, :-2])[: run_count * RUN_LENGTH]
    gradients = gradients.reshape(run_count, RUN_LENGTH, -1)
    lines = []
    for is_edge in gradients > MIN_CONTRAST, gradients < -MIN_CONTRAST:
        is_run = is_edge.sum(1, np.uint8) >= MIN_RUN_PIXELS
        labels, count = ndimage.label(is_run, np.ones((3, 3)))
        rows, columns = is_run.nonzero()
        ids, x, y = labels[rows, columns] - 1, columns + 1.5, (rows + 0.5) * RUN_LENGTH
        in_text = is_text[rows * RUN_LENGTH + RUN_LENGTH // 2, columns + 1]
        sizes = np.bincount(ids, minlength=count)
        mean_x, mean_y, xx, xy, yy, text_ratios = (
            np.bincount(ids, values, count) / sizes
            for values in (x, y, x * x, x * y, y * y, in_text)
        )
        top, bottom = np.full(count, np.inf), np.zeros(count)
        np.minimum.at(top, ids, y - RUN_LENGTH / 2)
        np.maximum.at(bottom, ids, y + RUN_LENGTH / 2)
        covariances = xy - mean_x * mean_y
        slopes = covariances / np.maximum(yy - mean_y**2, 1)
        deviations = np.sqrt(np.maximum(xx - mean_x**2 - slopes * covariances, 0))
        lengths = bottom - top
        is_line = (lengths >= min_length) & (deviations < 1.5 + 0.004 * lengths)
        ends = mean_x + slopes * (top - mean_y), top, mean_x + slopes * (bottom - mean_y), bottom
        lines.append(np.stack(ends, 1)[is_line & (text_ratios < MAX_TEXT_RATIO)])
    return np.vstack(lines)
