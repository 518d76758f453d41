"""The words of a PDF page, built from the geometry of its glyphs."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from ctbd_mm.io.readers.pdf.bidi import (
    compute_logical_order,
    count_direction_balance,
    orient_brackets,
)
from ctbd_mm.io.readers.pdf.glyphs import RIGHT_TO_LEFT, Glyphs
from ctbd_mm.io.readers.pdf.spacing import Transitions, find_word_breaks, measure_transitions
from ctbd_mm.io.readers.pdf.text_objects import TextObjects
from ctbd_mm.io.readers.units import check_count

# In ems. Some fonts state the extent of their tallest symbol, and Type 3 fonts none at all.
_ASCENT_LIMITS, _DESCENT_LIMITS = (0.7, 1.0), (0.15, 0.3)
_MAX_BACKWARD_STEP = 0.45
_PRESENTATION_FORMS = re.compile('[\ufb00-\ufdf9\ufe70-\ufefc]+')
_UNPRINTABLE = re.compile('[\0-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]')
_LEADING_PUNCTUATION = re.compile(r'[.,!?:;،؟](?!\d+$)\S')
_IGNORABLE = dict.fromkeys([0x200B, 0x200E, 0x200F, *range(0x202A, 0x202F), 0xFEFF])


@dataclass
class Words:
    """W words.

    Args:
        texts: In logical order.
        quads: (W, 4, 2) clockwise from each word's own top left.
        directions: (W, 2) unit vectors along the baseline; 0 for vertical writing.
        glyphs: The glyphs of all words, word by word and from left to right.
        starts: (W,) the index of each word's first glyph.
        order: The indices of the words that have a text, each line's in logical order.
    """

    texts: list[str]
    quads: np.ndarray
    directions: np.ndarray
    glyphs: Glyphs
    starts: np.ndarray
    order: list[int]

    @property
    def object_ids(self) -> np.ndarray:
        """(W,) the text object of each word's middle glyph."""
        stops = np.concatenate([self.starts[1:], [len(self.glyphs)]])
        return self.glyphs.object_ids[(self.starts + stops - 1) // 2]


def build_words(glyphs: Glyphs, text_objects: TextObjects) -> Words:
    """Group at least one glyph into words."""
    is_right_to_left = _find_right_to_left_glyphs(glyphs)
    transitions = measure_transitions(glyphs, text_objects)
    if (
        is_right_to_left.any()
        or (transitions.is_inline & (transitions.gaps < -_MAX_BACKWARD_STEP)).any()
    ):
        order = _sort_within_lines(glyphs, text_objects, transitions, is_right_to_left)
        glyphs, is_right_to_left = glyphs.select(order), is_right_to_left[order]
        transitions = measure_transitions(glyphs, text_objects)
    is_break = find_word_breaks(glyphs, text_objects, transitions)
    starts = np.flatnonzero(np.append(True, is_break))
    check_count(len(starts))

    pieces = glyphs.texts.copy()
    pieces[starts[1:]] = ' ' + pieces[starts[1:]]
    texts = ''.join(pieces.tolist()).split(' ')
    word_order = list(range(len(texts)))
    if is_right_to_left.any():
        word_order = _reorder_bidirectional_lines(
            texts, glyphs, starts, transitions, is_right_to_left
        )
    is_unusual = (glyphs.codes < 0x20) | (glyphs.codes > 0x7E)
    unusual = (starts.searchsorted(np.flatnonzero(is_unusual), 'right') - 1).tolist()
    for index in range(len(texts)) if is_right_to_left.any() else set(unusual):
        texts[index] = _normalize_word(texts[index])

    stops = np.concatenate([starts[1:], [len(glyphs)]])
    directions = text_objects.directions[glyphs.object_ids[(starts + stops - 1) // 2]]
    quads = _compute_quads(glyphs, text_objects, starts, np.repeat(directions, stops - starts))
    directions[np.append(transitions.is_stacked & ~is_break, False)[starts]] = 0
    word_order = word_order if all(texts) else [index for index in word_order if texts[index]]
    return Words(
        texts, quads, directions.view(np.float64).reshape(-1, 2), glyphs, starts, word_order
    )


def _find_right_to_left_glyphs(glyphs: Glyphs) -> np.ndarray:
    is_right_to_left = glyphs.codes >= 0x5D0
    is_right_to_left[is_right_to_left] = [
        bool(RIGHT_TO_LEFT.match(text)) for text in glyphs.texts[is_right_to_left]
    ]
    return is_right_to_left


def _sort_within_lines(
    glyphs: Glyphs,
    text_objects: TextObjects,
    transitions: Transitions,
    is_right_to_left: np.ndarray,
) -> np.ndarray:
    """The order that runs along each line. Objects that overlap are not interleaved."""
    line_ids = np.concatenate([[0], (~transitions.is_inline).cumsum()])
    directions = text_objects.directions[glyphs.object_ids]
    line_directions = directions[line_ids.searchsorted(line_ids)]
    positions = (glyphs.origins * line_directions.conj()).real + glyphs.widths / 2
    order = np.lexsort((positions, line_ids))
    min_distances = 0.25 * (glyphs.widths[order[1:]] + glyphs.widths[order[:-1]])
    is_collision = (np.diff(positions[order]) < min_distances) & (np.diff(line_ids) == 0)
    has_collisions = np.bincount(line_ids, np.append(False, is_collision)) > 0
    is_bidirectional = np.bincount(line_ids, is_right_to_left) > 0
    is_curved = np.bincount(line_ids, np.abs(directions - line_directions) > 0.1) > 0
    is_new_run = np.append(True, (np.diff(glyphs.object_ids) != 0) | ~transitions.is_inline)
    run_positions = positions[is_new_run][is_new_run.cumsum() - 1]
    keys = np.where((has_collisions & ~is_bidirectional)[line_ids], run_positions, positions)
    return np.lexsort((keys * ~is_curved[line_ids], line_ids))


def _reorder_bidirectional_lines(
    texts: list[str],
    glyphs: Glyphs,
    starts: np.ndarray,
    transitions: Transitions,
    is_right_to_left: np.ndarray,
) -> list[int]:
    """Spell `texts` in logical order on bidirectional lines, and return the order of all words."""
    word_order = list(range(len(texts)))
    offsets = np.concatenate([starts, [len(glyphs)]]).tolist()
    line_ids = np.concatenate([[0], (~transitions.is_inline | (transitions.gaps > 3)).cumsum()])
    page_balance = count_direction_balance(glyphs.texts.tolist())
    for _, group in groupby(range(len(starts)), line_ids[starts].__getitem__):
        word_ids = list(group)
        if (
            page_balance <= 0
            and not is_right_to_left[offsets[word_ids[0]] : offsets[word_ids[-1] + 1]].any()
        ):
            continue
        line = [
            (word_id, text)
            for word_id in word_ids
            for text in (*glyphs.texts[offsets[word_id] : offsets[word_id + 1]], ' ')
        ][:-1]
        owners, pieces = zip(*line, strict=True)
        # The end of a right-to-left sentence has its punctuation on the left.
        is_sentence_end = bool(_LEADING_PUNCTUATION.match(''.join(pieces)))
        has_outer_word = any(RIGHT_TO_LEFT.search(texts[word_ids[end]]) for end in (0, -1))
        is_reversed = count_direction_balance(pieces) > 0 or (
            page_balance > 0 and (is_sentence_end or has_outer_word)
        )
        if not (is_reversed or RIGHT_TO_LEFT.search(''.join(pieces))):
            continue
        order = compute_logical_order(pieces, is_reversed)
        logical = orient_brackets([pieces[index] for index in order])
        cuts = [-1, *(index for index, text in enumerate(logical) if text == ' '), len(logical)]
        # Punctuation may lie far from its word, as the period in the visual ".Open Shelf" does.
        reordered: dict[int, str] = {}
        for before, stop in pairwise(cuts):
            members = order[before + 1 : stop]
            owner = next(
                (owners[index] for index in members if pieces[index].isalnum()),
                owners[members[0]] if members else word_ids[0],
            )
            reordered[owner] = reordered.get(owner, '') + ''.join(logical[before + 1 : stop])
        for word_id in word_ids:
            texts[word_id] = reordered.setdefault(word_id, '')
        word_order[word_ids[0] : word_ids[-1] + 1] = reordered
    return word_order


def _normalize_word(text: str) -> str:
    # A soft hyphen that has a glyph is displayed, and some producers map every hyphen to one.
    text = _UNPRINTABLE.sub('\ufffd', text.translate(_IGNORABLE)).replace('\xad', '-')
    text = _PRESENTATION_FORMS.sub(
        lambda forms: unicodedata.normalize('NFKC', forms[0]).replace(' ', ''), text
    )
    return unicodedata.normalize('NFC', text)


def _compute_quads(
    glyphs: Glyphs, text_objects: TextObjects, starts: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """(W, 4, 2) the rectangle around each word, in the frame of its glyphs' `directions`."""
    sizes = text_objects.sizes[glyphs.object_ids]
    tops, bottoms = glyphs.tops / sizes, glyphs.bottoms / sizes
    is_on_baseline = (tops < 0) & (tops + bottoms < 0) & (bottoms > -0.7)
    tops = np.where(is_on_baseline, -(-tops).clip(*_ASCENT_LIMITS), tops) * sizes
    bottoms = np.where(is_on_baseline, bottoms.clip(*_DESCENT_LIMITS), bottoms) * sizes
    origins = glyphs.origins * directions.conj()
    left = np.minimum.reduceat(origins.real, starts)
    right = np.maximum.reduceat(origins.real + glyphs.widths, starts)
    top = np.minimum.reduceat(origins.imag + tops, starts)
    bottom = np.maximum.reduceat(origins.imag + bottoms, starts)
    corners = np.stack([left, top, right, top, right, bottom, left, bottom], axis=1).view(
        np.complex128
    )
    return (corners * directions[starts, None]).view(np.float64).reshape(-1, 4, 2)
