"""Fusion of straight lines with the word detector's polygons.

Lines keep their punctuation and context, so they are recognized first. Words are recognized only
where no line is reliable, and replace the lines that have no more evidence.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import shapely

from ctbd_mm.geometry.components import label_connected_components
from ctbd_mm.geometry.overlaps import compute_intersection_areas
from ctbd_mm.ocr.false_positives import remove_icons, remove_ornaments, remove_texture
from ctbd_mm.ocr.line_splitting import (
    MIN_CELL_GAP,
    split_digit_column,
    split_line,
    split_line_by_words,
)
from ctbd_mm.ocr.recognition import RecognitionResult, Recognizer, build_result_shapes
from ctbd_mm.ocr.rectification import measure_text_heights

# A low-score line is usually text in a document, and usually texture in a photo.
MIN_DOCUMENT_LINE_SCORE, MIN_LINE_SCORE = 0.5, 0.75
# A word is kept if its recognition score plus this multiple of its detection score reaches the sum.
DETECTION_SCORE_WEIGHT, MIN_WORD_SCORE_SUM = 0.7, 1.13
# The quad of large, slanted text often encloses smaller words. They are at most this high.
MAX_ENCLOSED_HEIGHT_RATIO = 0.3
# A document has this many confident lines, or the second number and few others.
MIN_DOCUMENT_LINE_COUNT, MIN_CLEAN_DOCUMENT_LINE_COUNT = 15, 8
# The words under a line with this score are not recognized. Curved text gives no long line.
RELIABLE_SCORE, RELIABLE_LONG_LINE_SCORE, LONG_LINE_LENGTH = 0.98, 0.96, 18
# Weights of evidence against the word detector's, whose tight polygons are linked more accurately.
LINE_WEIGHT, LINE_WORD_WEIGHT, RELIABLE_LINE_WEIGHT = 0.9, 0.97, 1.2
# The minimum score of a word of a replaced line.
MIN_LINE_WORD_SCORE = 0.95
# A line and a word compete if they share this much of the smaller one.
MIN_OVERLAP_RATIO = 0.4
MAX_DUPLICATE_RATIO = 0.5  # of a word's area under better words


def fuse_lines_and_words(
    line_quads: np.ndarray,
    word_polygons: np.ndarray,
    word_scores: np.ndarray,
    recognizer: Recognizer,
    is_photo: bool = False,
) -> list[RecognitionResult]:
    """Recognize the detections of one image, and select one reading of each region.

    Args:
        line_quads: (N, 4, 2) text polygons of straight lines.
        word_polygons: (M, K, 2) text polygons of words.
        word_scores: (M,) their detection scores.
        recognizer: The recognizer of the image.
        is_photo: Give lines their words' tight polygons, which are linked more accurately.
    """
    lines = [row for quad in line_quads for row in split_digit_column(recognizer(quad), recognizer)]
    confident = [line for line in lines if line.is_confident]
    is_document = len(confident) >= min(
        MIN_DOCUMENT_LINE_COUNT, max(MIN_CLEAN_DOCUMENT_LINE_COUNT, 0.8 * len(lines))
    )
    min_score = MIN_DOCUMENT_LINE_SCORE if is_document else MIN_LINE_SCORE
    reliable = dict.fromkeys(line for line in confident if is_document or _is_reliable(line))
    words = _recognize_words(word_polygons, word_scores, [*reliable], recognizer)

    lines = [line for line in lines if line.text and line.score >= min_score]
    if not is_document:
        if is_photo:
            lines = remove_texture(lines, word_polygons)
        lines, words = remove_ornaments(lines, words, is_photo)
    weights = np.where([line in reliable for line in lines], RELIABLE_LINE_WEIGHT, LINE_WEIGHT)
    is_line_kept, is_word_kept = _select_by_evidence(lines, words, weights)
    # A replaced line can still hold a digit, a sign or a first letter that the words lack.
    line_words = [
        word
        for line in compress(lines, ~is_line_kept)
        for word in split_line(line, min_gap=1)
        if word.score >= MIN_LINE_WORD_SCORE
    ]
    words = [*compress(words, is_word_kept)]
    is_kept = np.concatenate(_select_by_evidence(line_words, words, LINE_WORD_WEIGHT))
    lines = [
        part for line in compress(lines, is_line_kept) for part in split_line(line, MIN_CELL_GAP)
    ]
    if is_photo and not is_document:
        lines = _split_into_words(lines, word_polygons)
    return remove_icons([*lines, *compress([*line_words, *words], is_kept)])


def _recognize_words(
    polygons: np.ndarray,
    scores: np.ndarray,
    reliable_lines: Sequence[RecognitionResult],
    recognizer: Recognizer,
) -> list[RecognitionResult]:
    """Return the legible words that are not part of `reliable_lines`."""
    shapes = shapely.polygons(polygons)
    indices, line_indices, areas = compute_intersection_areas(
        shapes, build_result_shapes(reliable_lines)
    )
    heights = measure_text_heights(polygons)
    line_heights = np.array([line.height for line in reliable_lines])
    areas *= heights[indices] > MAX_ENCLOSED_HEIGHT_RATIO * line_heights[line_indices]
    is_uncovered = np.bincount(indices, areas, len(shapes)) < 0.8 * shapely.area(shapes)
    words = [recognizer(polygon, True) for polygon in polygons[is_uncovered]]
    min_scores = MIN_WORD_SCORE_SUM - DETECTION_SCORE_WEIGHT * scores[is_uncovered]
    return _suppress_duplicates(
        [
            word
            for word, limit in zip(words, min_scores, strict=True)
            if word.text and word.score >= limit
        ]
    )


def _is_enclosed_word(line: RecognitionResult, word: RecognitionResult) -> bool:
    """Whether `word` is separate text within the quad of `line`."""
    return (
        word.height <= MAX_ENCLOSED_HEIGHT_RATIO * line.height
        and word.score >= MIN_LINE_WORD_SCORE
        and word.text.casefold() not in line.text.casefold()
    )


def _split_into_words(
    lines: Sequence[RecognitionResult], word_polygons: np.ndarray
) -> list[RecognitionResult]:
    """Split each line by the word polygons that lie mostly inside it."""
    shapes = shapely.polygons(word_polygons)
    line_indices, word_indices, areas = compute_intersection_areas(
        build_result_shapes(lines), shapes
    )
    is_inside = areas > 0.7 * shapely.area(shapes)[word_indices]
    return [
        part
        for index, line in enumerate(lines)
        for part in split_line_by_words(
            line, word_polygons[word_indices[is_inside & (line_indices == index)]]
        )
    ]


def _is_reliable(line: RecognitionResult) -> bool:
    is_long = line.character_count >= LONG_LINE_LENGTH
    min_score = RELIABLE_LONG_LINE_SCORE if is_long else RELIABLE_SCORE
    return line.has_other_script or line.score >= min_score


def _select_by_evidence(
    lines: Sequence[RecognitionResult],
    words: Sequence[RecognitionResult],
    line_weights: float | np.ndarray,
) -> list[np.ndarray]:
    """Keep either the lines or the words of each overlap group. Return a mask for each list."""
    line_shapes, word_shapes = build_result_shapes(lines), build_result_shapes(words)
    line_indices, word_indices, areas = compute_intersection_areas(line_shapes, word_shapes)
    min_areas = np.minimum(
        shapely.area(line_shapes)[line_indices], shapely.area(word_shapes)[word_indices]
    )
    pairs = zip(line_indices, word_indices, strict=True)
    is_enclosed = np.array([_is_enclosed_word(lines[i], words[j]) for i, j in pairs], bool)
    competing = (areas > MIN_OVERLAP_RATIO * min_areas) & ~is_enclosed
    is_word = np.arange(len(lines) + len(words)) >= len(lines)
    groups = label_connected_components(
        len(is_word), line_indices[competing], len(lines) + word_indices[competing]
    )
    evidence = np.array([unit.evidence for unit in (*lines, *words)], float)
    evidence[: len(lines)] *= -line_weights
    word_margins = np.bincount(groups, evidence)
    return np.split(is_word == (word_margins[groups] > 0), [len(lines)])


def _suppress_duplicates(words: Sequence[RecognitionResult]) -> list[RecognitionResult]:
    """Remove the words that words with more evidence cover."""
    ranked = sorted(words, key=lambda word: -word.evidence)
    shapes, is_kept = build_result_shapes(ranked), np.zeros(len(ranked), bool)
    indices, other_indices, areas = compute_intersection_areas(shapes, shapes)
    for index, shape in enumerate(shapes):
        is_kept[index] = (
            areas[(indices == index) & is_kept[other_indices]].sum()
            < MAX_DUPLICATE_RATIO * shape.area
        )
    return [*compress(ranked, is_kept)]
