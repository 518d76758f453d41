"""Splitting of detected lines that hold several words, table cells or rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from ctbd_mm.ocr.recognition import RecognitionResult, Recognizer
from ctbd_mm.ocr.rectification import CROP_HEIGHT, rectify_crop, reverse_direction

# In columns of a line's crop: about one em, which is three word spaces.
MIN_CELL_GAP = 32
_MAX_PADDING = 12  # columns around a part, as the detector leaves around a line


def split_line(line: RecognitionResult, min_gap: int) -> list[RecognitionResult]:
    """Split a line with a quad at each space of at least `min_gap` columns of its crop."""
    segments = line.segments
    breaks = [index for index, segment in enumerate(segments) if index and segment.gap >= min_gap]
    if not breaks:
        return [line]
    parts = []
    for first, last in pairwise([0, *breaks, len(segments)]):
        start = segments[first].start - min(segments[first].gap // 2, _MAX_PADDING) if first else 0
        stop = CROP_HEIGHT * line.aspect_ratio
        if last < len(segments):
            stop = segments[last - 1].stop + min(segments[last].gap // 2, _MAX_PADDING)
        shifted = (
            s._replace(start=s.start - start, stop=s.stop - start) for s in segments[first:last]
        )
        parts.append(RecognitionResult(_slice_quad(line, (start, stop)), tuple(shifted)))
    return parts


def split_line_by_words(
    line: RecognitionResult, word_polygons: np.ndarray
) -> list[RecognitionResult]:
    """Give each word of a line its polygon, if the line's words and `word_polygons` correspond.

    Args:
        line: A recognized line with a quad.
        word_polygons: (N, K, 2) the detected words inside it.
    """
    words = split_line(line, min_gap=1)
    if line.has_other_script or len(words) != len(word_polygons):
        return [line]
    ordered = sorted(word_polygons, key=lambda polygon: polygon.mean(0) @ line.direction)
    parts = []
    for word, polygon in zip(words, ordered, strict=True):
        start, stop = word.polygon[:2] @ line.direction
        if not start < polygon.mean(0) @ line.direction < stop:
            return [line]
        part = replace(word, polygon=polygon)
        is_reversed = part.direction @ line.direction < 0
        parts.append(replace(word, polygon=reverse_direction(polygon)) if is_reversed else part)
    return parts


def split_digit_column(line: RecognitionResult, recognizer: Recognizer) -> list[RecognitionResult]:
    """Split a table's column of single digits, which the detector takes for one vertical line."""
    is_vertical = abs(line.direction[1]) > 0.98
    if not is_vertical or (line.score >= 0.97 and line.is_confident and not line.text.isdecimal()):
        return [line]
    gray = cv2.cvtColor(rectify_crop(recognizer.image, line.polygon), cv2.COLOR_RGB2GRAY)
    is_bright = cv2.threshold(gray, 0, 1, cv2.THRESH_OTSU)[1] > 0
    foreground_counts = (is_bright != (is_bright.mean() > 0.5))[4:-4].sum(0)
    runs = np.flatnonzero(np.diff(foreground_counts > 0, prepend=False, append=False))
    rows = []
    for start, stop in runs.reshape(-1, 2):
        margin = (stop - start) / 4
        if stop - start >= CROP_HEIGHT / 4:  # not a ruling
            quad = _slice_quad(line, (start - margin, stop + margin))
            rows.append(
                recognizer.recognize_as_given(np.roll(quad, 1 if line.direction[1] > 0 else -1, 0))
            )
            if not (rows[-1].text.isdecimal() and rows[-1].score >= 0.9):
                return [line]
    return rows if len(rows) > 1 else [line]


def _slice_quad(line: RecognitionResult, columns: Sequence[float]) -> np.ndarray:
    """Return the part of the line's quad between two columns of its crop."""
    start, stop = np.divide(columns, CROP_HEIGHT * line.aspect_ratio)
    top_left, top_right, bottom_right, bottom_left = line.polygon
    top, bottom = top_right - top_left, bottom_right - bottom_left
    return np.array(
        [
            top_left + start * top,
            top_left + stop * top,
            bottom_left + stop * bottom,
            bottom_left + start * bottom,
        ]
    )
