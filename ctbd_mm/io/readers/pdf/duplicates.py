"""Text that is drawn more than once, for a bold weight, a shadow or an outline."""

import numpy as np

from ctbd_mm.io.readers.pdf.glyphs import Glyphs
from ctbd_mm.io.readers.pdf.text_objects import TextObjects

_MAX_OFFSET = 0.2  # in ems
_MIN_BOLD_OFFSET, _MAX_BOLD_OFFSET = 0.005, 0.06  # a copy farther away is a shadow
_ROW_HEIGHT = 2.3  # in median font sizes; not a multiple of the usual line pitch


def remove_duplicates(glyphs: Glyphs, text_objects: TextObjects) -> tuple[Glyphs, np.ndarray]:
    """The topmost copy of each glyph, and whether each text object's copies imitate bold."""
    is_overprinted = np.zeros(len(text_objects.indices), bool)
    duplicates, copies = _find_duplicates(glyphs, text_objects)
    if not len(duplicates):
        return glyphs, is_overprinted
    object_ids = glyphs.object_ids[copies]
    offsets = (
        np.abs(glyphs.origins[duplicates] - glyphs.origins[copies]) / text_objects.sizes[object_ids]
    )
    is_overprinted[object_ids[(offsets > _MIN_BOLD_OFFSET) & (offsets < _MAX_BOLD_OFFSET)]] = True
    return glyphs.select(np.delete(np.arange(len(glyphs)), duplicates)), is_overprinted


def _find_duplicates(glyphs: Glyphs, text_objects: TextObjects) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the glyphs that a later copy overprints, and the indices of those copies."""
    object_ids = glyphs.object_ids
    points = glyphs.origins * text_objects.directions.conj()[object_ids]
    sizes = text_objects.sizes[object_ids]
    rows = points.imag / (_ROW_HEIGHT * np.sort(text_objects.sizes)[len(text_objects.sizes) // 2])
    found = []
    for shift in 0.0, 0.5:  # a pair that one grid of rows divides is together in the other
        keys = (glyphs.codes * 4096 + np.floor(rows + shift)) * 32768 + points.real
        order = keys.argsort()
        sorted_keys, reaches = keys[order], _MAX_OFFSET * sizes[order]
        for distance in 1, 2, 3:  # glyphs of the row's other lines may lie between the two
            near = np.flatnonzero(
                sorted_keys[distance:] - sorted_keys[:-distance] < reaches[distance:]
            )
            found.append((order[near], order[near + distance]))
    first, second = np.hstack(found)
    offsets = points[second] - points[first]
    is_match = (
        (object_ids[first] != object_ids[second])
        & (np.abs(offsets.imag) < _MAX_OFFSET * sizes[first])
        & (np.abs(sizes[first] - sizes[second]) < 0.1 * sizes[first])
    )
    first, second, offsets = first[is_match], second[is_match], offsets[is_match]
    if not len(first):
        return first, second
    is_later = object_ids[first] > object_ids[second]
    covered, copies = np.where(is_later, second, first), np.where(is_later, first, second)
    # The letters of a condensed "ll" are as close as a shadow, and two texts that cross may share
    # a letter, so most glyphs of one of the objects must coincide.
    is_overlapping = np.abs(offsets.real) < 0.7 * glyphs.widths[covered]
    counts = np.bincount(object_ids)
    is_covered_whole, is_copy_whole = (
        2 * np.bincount(object_ids[np.unique(indices[is_overlapping])], minlength=len(counts))
        > counts
        for indices in (covered, copies)
    )
    is_duplicate = is_covered_whole[object_ids[covered]] | (
        is_overlapping & is_copy_whole[object_ids[copies]]
    )
    return covered[is_duplicate], copies[is_duplicate]
