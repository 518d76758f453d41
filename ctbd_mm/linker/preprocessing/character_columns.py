"""Vertical Japanese prose that is given as single characters.

The boxes of punctuation, small kana and the long vowel mark say little about their neighbors, but
the typesetting is regular. So columns are found by rule and merged into units, and a full column
is biased toward the next one.
"""

import re
from dataclasses import replace

import numpy as np

from ctbd_mm.geometry.packing import unpack_chains
from ctbd_mm.geometry.polygons import compute_bounding_boxes, convert_boxes_to_quads
from ctbd_mm.linker.preprocessing.batch import PageBatch
from ctbd_mm.linker.preprocessing.page import Orientation, PreprocessedPage
from ctbd_mm.structures.decoder import LinkScores, decode_packed

_HIRAGANA, _KANJI = re.compile('[\u3041-\u3096]'), re.compile('[\u4e00-\u9fff]')
_MIN_CHARACTER_RATIO, _MIN_HIRAGANA_RATIO = 0.9, 0.15
# In character sizes: the largest step within a column, and the largest pitch within a paragraph.
_MAX_STEP, _MAX_PITCH = 2.3, 2.3
_MIN_COLUMN_RATIO = 0.7  # of the characters; a form's stacked labels are fewer
_NEIGHBOR_COUNT = 12
CONTINUATION_BIAS = 8.0  # nats


def merge_character_columns(preprocessed: PreprocessedPage) -> PreprocessedPage:
    """Replace each column of characters by one unit, on an upright page of Japanese prose."""
    page, texts = preprocessed.page, preprocessed.page.texts
    if page.lines or round((page.angle or 0) / 90) % 4 or not _is_japanese_by_character(texts):
        return preprocessed
    boxes = compute_bounding_boxes(page.polygons)
    columns = _find_columns(boxes)
    if sum(map(len, columns)) < _MIN_COLUMN_RATIO * len(texts):
        return preprocessed
    extents = [[*boxes[column, :2].min(0), *boxes[column, 2:].max(0)] for column in columns]
    merged = preprocessed.merge_units(
        columns,
        list(convert_boxes_to_quads(np.array(extents))),
        [''.join(texts[unit] for unit in column) for column in columns],
    )
    return replace(merged, orientation=Orientation.KNOWN, has_character_columns=True)


def compute_column_biases(
    batch: PageBatch, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray | float:
    """Return a bias for each link between nodes: positive from a full column to the next one."""
    has_columns = np.array([page.has_character_columns for page in batch.pages])
    if not has_columns.any():
        return 0.0
    nodes = batch.nodes
    first, second = nodes.centerlines[sources], nodes.centerlines[targets]
    size = np.maximum(first.height, second.height)
    start_shift, end_shift = (second.start - first.start) / size, (second.end - first.end) / size
    continues = has_columns[nodes.page[sources]] & (first.axis.imag > 0.9)
    continues &= np.minimum(first.height, second.height) > 0.7 * size  # not furigana
    continues &= (start_shift.real < -0.8) & (start_shift.real > -_MAX_PITCH)
    # The first column may be indented, and punctuation may hang below a column.
    continues &= (start_shift.imag > -1.7) & (start_shift.imag < 0.8) & (end_shift.imag < 0.9)
    return CONTINUATION_BIAS * continues.astype(np.float32)


def _is_japanese_by_character(texts: list[str]) -> bool:
    text = ''.join(texts)
    if text.isascii() or sum(len(each) == 1 for each in texts) < _MIN_CHARACTER_RATIO * len(texts):
        return False
    has_hiragana = len(_HIRAGANA.findall(text)) >= _MIN_HIRAGANA_RATIO * len(text)
    return has_hiragana and bool(_KANJI.search(text))


def _find_columns(boxes: np.ndarray) -> list[list[int]]:
    """Return the chains of boxes that lie closer below each other than beside each other."""
    from scipy.spatial import cKDTree

    size = np.percentile((boxes[:, 2:] - boxes[:, :2]).max(1), 70)
    if len(boxes) < 2 or not size > 0:
        return []
    centers = (boxes[:, :2] + boxes[:, 2:]) / (2 * size)
    neighbors = cKDTree(centers).query(centers, min(_NEIGHBOR_COUNT, len(boxes)))[1]
    dx, dy = (centers[neighbors] - centers[:, None]).transpose(2, 0, 1)
    steps = np.where((np.abs(dx) < 0.55) & (dy > 0.2), dy, np.inf)
    pitches = np.where((np.abs(dy) < 0.55) & (np.abs(dx) >= 0.55), np.abs(dx), np.inf).min(1)
    below, steps = neighbors[np.arange(len(boxes)), steps.argmin(1)], steps.min(1)
    sources = (steps < _MAX_STEP).nonzero()[0]
    links = LinkScores(sources, below[sources], -steps[sources], np.full(len(boxes), -_MAX_STEP))
    return [
        chain
        for chain in unpack_chains(*decode_packed(links))
        if len(chain) > 1 and steps[chain[:-1]].mean() < np.sort(pitches[chain])[len(chain) // 2]
    ]
