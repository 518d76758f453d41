"""Merging the result of OCR with a PDF page's text layer, so that nothing comes twice."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from functools import reduce

import numpy as np

from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.readers.pdf.objects import find_overlaps
from ctbd_mm.io.readers.pdf.ocr_requests import OcrRequest
from ctbd_mm.io.readers.pdf.rendering import Raster
from ctbd_mm.io.readers.units import check_count
from ctbd_mm.structures.blocks import UNSPACED
from ctbd_mm.structures.page import Page

# In a figure: the confidence that a unit needs, and that which one of two characters needs.
_MIN_SCORE, _MIN_SHORT_TEXT_SCORE = 0.8, 0.95
_MIN_OVERLAP_RATIO = 0.4
_MIN_DUPLICATE_SIMILARITY = 0.6
_MAX_DUPLICATE_HEIGHT_RATIO = 2


def merge_ocr_results(page: Page, request: OcrRequest, results: list[Page]) -> Page:
    """Add `results`, each in the pixels of one of `request.rasters`, to `page`.

    The first units of `page` are the words of the text layer that `request` describes.
    """
    results = list(map(_convert_to_points, results, request.rasters))
    result = reduce(concatenate_units, results)
    padding = 0, len(page.texts) - len(request.is_replaced)
    is_replaced = np.pad(request.is_replaced, padding)
    is_unpainted = np.pad(request.is_unpainted, padding)
    is_new = np.array([request.is_scan] * len(result.texts), bool) | _find_plausible_units(
        result, page
    )
    is_kept = ~is_replaced if request.is_replaced.all() else np.ones(len(page.texts), bool)
    for unit_id, word_ids, coverage, height_ratio in _match_units(result, page):
        if is_replaced[word_ids].any():
            is_new[unit_id], is_kept[word_ids[is_replaced[word_ids]]] = True, False
        elif height_ratio < _MAX_DUPLICATE_HEIGHT_RATIO and _repeats(
            result.texts[unit_id], [page.texts[index] for index in word_ids]
        ):
            is_new[unit_id] = False
        elif is_unpainted[word_ids].all():
            # A line that the OCR layer transcribes only in part is taken from OCR as a whole.
            is_new[unit_id] &= coverage < _MIN_OVERLAP_RATIO
            is_kept[word_ids] &= ~is_new[unit_id]

    errors = [error for each in results for error in each.errors]
    if any(len(page.texts[index]) > 2 for index in np.flatnonzero(is_replaced & is_kept)):
        errors.append(f'{request.describe()} was recognized only in part')
    merged = concatenate_units(
        page.select(np.flatnonzero(is_kept)), result.select(np.flatnonzero(is_new))
    )
    rulings = np.vstack([each.rulings for each in (page, *results) if each.rulings is not None])
    is_mostly_recognized = 2 * sum(map(len, result.texts)) > sum(map(len, merged.texts))
    angle = result.angle if is_mostly_recognized else page.angle
    return replace(merged, rulings=rulings, angle=angle, errors=tuple(dict.fromkeys(errors)))


def concatenate_units(page: Page, other: Page) -> Page:
    """`page` with the units of `other` after its own. A text layer's words score 1."""
    count, pages = len(page.texts), (page, other)
    check_count(count + len(other.texts))
    has_scores = any(each.scores for each in pages)
    return replace(
        page,
        polygons=[*page.polygons, *other.polygons],
        texts=[*page.texts, *other.texts],
        scores=[score for each in pages for score in each.scores or [1.0] * len(each.texts)]
        if has_scores
        else None,
        styles=[style for each in pages for style in each.styles or [None] * len(each.texts)],
        directions=np.vstack(
            [
                np.zeros((len(each.texts), 2)) if each.directions is None else each.directions
                for each in pages
            ]
        ),
        lines=[
            *(page.lines or []),
            *([count + index for index in line] for line in other.lines or []),
        ]
        or None,
    )


def _convert_to_points(result: Page, raster: Raster) -> Page:
    return replace(
        result,
        polygons=[raster.convert_to_points(polygon).round(2) for polygon in result.polygons],
        rulings=None
        if result.rulings is None
        else raster.convert_to_points(result.rulings).round(2),
    )


def _match_units(result: Page, page: Page) -> Iterator[tuple[int, np.ndarray, float, float]]:
    """Each unit of `result` that overlaps words of `page`.

    Yields:
        The unit's index, the words' indices from left to right, the part of the unit that they
        cover, and the ratio of their height to the unit's.
    """
    boxes, word_boxes = (compute_bounding_boxes(each.polygons) for each in (result, page))
    extents, word_extents = (each[:, 2:] - each[:, :2] for each in (boxes, word_boxes))
    unit_ids, word_ids = find_overlaps(boxes, word_boxes)
    pairs = np.stack([boxes[unit_ids], word_boxes[word_ids]])
    overlaps = (pairs[..., 2:].min(0) - pairs[..., :2].max(0)).prod(1)
    min_areas = np.minimum(extents[unit_ids].prod(1), word_extents[word_ids].prod(1))
    matches = np.flatnonzero(overlaps > _MIN_OVERLAP_RATIO * min_areas)
    for group in np.split(matches, np.flatnonzero(np.diff(unit_ids[matches])) + 1):
        if len(group):
            unit_id, members = unit_ids[group[0]], word_ids[group]
            coverage = overlaps[group].sum() / extents[unit_id].prod()
            height_ratio = word_extents[members].min() / extents[unit_id].min()
            yield unit_id, members[word_boxes[members, 0].argsort()], coverage, height_ratio


def _repeats(text: str, words: list[str]) -> bool:
    """Whether most characters of `text` occur in `words`, in order."""
    text = text.replace(' ', '').casefold()
    matcher = SequenceMatcher(None, text, ''.join(words).casefold(), autojunk=False)
    match_count = sum(block.size for block in matcher.get_matching_blocks())
    return match_count >= _MIN_DUPLICATE_SIMILARITY * len(text)


def _find_plausible_units(result: Page, page: Page) -> np.ndarray:
    """Whether each unit is text, not a shape such as an error bar that was read as "I" or "工"."""
    expects_ideographs = bool(UNSPACED.search(''.join(page.texts)))
    is_plausible = []
    for text, score in zip(result.texts, result.scores or [1.0] * len(result.texts), strict=True):
        characters = ''.join(filter(str.isalnum, text))
        if len(characters) > 2:
            is_plausible.append(score >= _MIN_SCORE or '\ufffd' in text)
        else:
            is_word = len(characters) == 2 and (expects_ideographs or not UNSPACED.search(text))
            is_plausible.append(
                '\ufffd' in text
                or (score >= _MIN_SHORT_TEXT_SCORE and (is_word or characters.isdecimal()))
            )
    return np.array(is_plausible, bool)
