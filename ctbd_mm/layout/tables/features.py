"""Input features of the table network: one row for each segment."""

import numpy as np

from ctbd_mm.layout.tables.neighbors import DOWN, LEFT, RIGHT, UP
from ctbd_mm.layout.tables.rulings import Rulings
from ctbd_mm.layout.tables.segments import Segments
from ctbd_mm.layout.tables.text_features import TEXT_FEATURE_COUNT, extract_text_features
from ctbd_mm.structures.page import Page

FEATURE_COUNT = TEXT_FEATURE_COUNT + 7 + 4 * 14 + 4 * 4 + 6


def extract_features(page: Page, segments: Segments) -> np.ndarray:
    """Return (N, `FEATURE_COUNT`) features of text, style, neighbors and nearest rulings."""
    boxes, sizes, neighbors = segments.boxes, segments.sizes, segments.neighbors
    x0, y0, x1, y1 = boxes.T
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    text_features, values = extract_text_features(segments.texts)
    is_bold = np.zeros(len(segments))
    if page.styles is not None:
        styles = map(page.styles.__getitem__, segments.units[segments.starts].tolist())
        is_bold[:] = [style is not None and style.bold for style in styles]
    scales = np.sqrt(sizes)  # between the segment's own noisy height and the page's median
    character_widths = np.log((x1 - x0 + 0.1) / [len(text) + 0.1 for text in segments.texts])
    own = [
        np.log(sizes),
        np.log1p(x1 - x0) / 2,
        character_widths.clip(-2, 2),
        segments.rotations != 0,
        is_bold,
        np.full(len(segments), page.styles is not None),
        np.full(len(segments), page.rulings is not None),
    ]

    above, below, horizontal_features = _describe_rulings(segments.horizontal, x0, x1, y0, y1)
    before, after, vertical_features = _describe_rulings(segments.vertical, y0, y1, x0, x1)
    others = neighbors.T
    offsets = (boxes.T[:, others] - boxes.T[:, None]) / scales  # (coordinate, direction, N)
    left, right, up, down = others
    gaps = np.stack([x0 - x1[left], x0[right] - x1, y0 - y1[up], y0[down] - y1]) / scales
    low = np.concatenate([offsets[1, :2], offsets[0, 2:]])
    high = np.concatenate([offsets[3, :2], offsets[2, 2:]])
    alignments = np.stack([low, high, (low + high) / 2])
    is_ruled = np.stack([before > x[left], after < x[right], above > y[up], below < y[down]])
    pitches = np.stack([x - x[left], x[right] - x, y - y[up], y[down] - y])
    exists = others >= 0
    edges = exists * np.stack(
        [
            exists,
            _compress(gaps),
            np.tanh(gaps),
            np.log(np.abs(pitches) / scales + 0.3),
            *_compress(alignments),
            *np.exp(-4 * np.abs(alignments)),
            np.tanh(3 * np.log(sizes[others] / sizes)),
            is_ruled,
            is_bold[others] != is_bold,
            others[[RIGHT, LEFT, DOWN, UP]][np.arange(4)[:, None], others] == np.arange(len(x)),
        ]
    )

    # Line spacing relative to the page's separates wrapped lines from rows.
    has_down, has_both = exists[DOWN], exists[DOWN] & exists[UP]
    line_pitch = np.quantile(pitches[DOWN, has_down], 0.2) if has_down.any() else 1.0
    increments = values[down] - values
    context = [
        has_both * np.tanh(3 * (pitches[DOWN] - pitches[UP]) / scales),
        *(exists[UP:] * np.tanh(2 * (pitches[UP:] - line_pitch))),
        has_down & (increments == 1),
        has_down & (increments >= 0),
        has_down & (increments < 0),
    ]
    rows = [own, edges.reshape(-1, len(x)), horizontal_features, vertical_features, context]
    return np.hstack([text_features, np.concatenate(rows, dtype=np.float32).T])


def _compress(values: np.ndarray) -> np.ndarray:
    return np.arcsinh(values.clip(-60, 60)) / 2


def _describe_rulings(
    rulings: Rulings, start: np.ndarray, stop: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the positions of the rulings before and after each box, and their (8, N) features."""
    if not len(rulings):
        return np.array(-np.inf), np.array(np.inf), np.zeros((8, len(start)))
    ids = rulings.find_adjacent((start + stop) / 2, (low + high) / 2)
    exists, positions = ids >= 0, rulings.positions[ids]
    distances = np.maximum([low - positions[0], positions[1] - high], 0)
    overhangs = _compress(np.stack([start - rulings.starts[ids], rulings.stops[ids] - stop]))
    features = exists * np.stack([1 / (1 + distances / 8), np.exp(-distances), *overhangs])
    before, after = np.where(exists, positions, [[-np.inf], [np.inf]])
    return before, after, features.reshape(8, -1)
