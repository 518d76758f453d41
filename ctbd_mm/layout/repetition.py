"""Text that repeats at the same height on nearby pages, as headers and footers do."""

import re
from collections.abc import Sequence

import numpy as np

from ctbd_mm.layout.segments import Segments

_NOT_LETTERS = re.compile(r'[\W\d]+')  # Page numbers change from page to page.
_MARGIN_RATIO = 0.2  # of the page's height
_MAX_SHIFT_RATIO = 0.015
_MAX_TEXT_LENGTH = 400

# Letters of a segment in a margin -> the indices and relative heights of such segments.
MarginTexts = dict[str, list[tuple[int, float]]]


def collect_margin_texts(segments: Segments) -> MarginTexts:
    _, page_top, _, page_bottom = segments.lines.page_box
    heights = (segments.boxes[:, 1::2].mean(1) - page_top) / max(page_bottom - page_top, 1e-6)
    in_margin = (np.abs(heights - 0.5) > 0.5 - _MARGIN_RATIO) & (
        segments.lengths < _MAX_TEXT_LENGTH
    )
    margin_texts: MarginTexts = {}
    for index in in_margin.nonzero()[0].tolist():
        key = _NOT_LETTERS.sub('', segments.texts[index]).lower()
        margin_texts.setdefault(key, []).append((index, heights[index]))
    return margin_texts


def compute_repetition_features(
    segment_count: int, margin_texts: MarginTexts, nearby_pages: Sequence[MarginTexts]
) -> np.ndarray:
    """Return (3, S): whether a segment repeats, on what ratio of the pages, and their number."""
    counts = np.zeros(segment_count)
    for key, occurrences in margin_texts.items():
        indices, heights = map(np.array, zip(*occurrences, strict=True))
        for other in filter(None, (page.get(key) for page in nearby_pages)):
            other_heights = np.sort([height for _, height in other])
            low, high = (
                other_heights.searchsorted(heights + sign * _MAX_SHIFT_RATIO) for sign in (-1, 1)
            )
            counts[indices] += high > low
    page_count = len(nearby_pages)
    return np.array(
        [counts > 0, counts / max(page_count, 1), np.full_like(counts, min(page_count, 2) / 2)]
    )
