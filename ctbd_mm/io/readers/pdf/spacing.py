"""Where one word of a PDF page ends and the next begins. Lengths are in ems."""

import re
from typing import NamedTuple

import numpy as np

from ctbd_mm.io.readers.pdf.glyphs import Glyphs, compute_steps
from ctbd_mm.io.readers.pdf.text_objects import TextObjects

# The narrowest gap that is a space: with no other evidence, where PDFium infers one, where the
# file has a space glyph (which Word draws inside a ligature), and where the font size changes.
_MIN_SPACE, _MIN_INFERRED_SPACE, _MIN_EXPLICIT_SPACE, _MIN_RESIZED_SPACE = 0.13, 0.09, 0.04, 0.08
_MAX_OVERLAP = 0.45
_MAX_BASELINE_SHIFT = 0.6
_MIN_DIRECTION_COSINE = 0.85  # between neighbors on a curved baseline
_MIN_TRACKING, _MAX_TRACKING = 0.02, 0.9
_MAX_TRACKED_SPACE = 2.5
_VERTICAL_SCRIPT_START = 0x2E80  # CJK radicals
_SPACED_LIST = re.compile('abc|bcd|ijk|xyz|uvw|smtwt|mtwtf')


class Transitions(NamedTuple):
    """How each of N - 1 glyphs follows the one before it.

    Args:
        gaps: Along the baseline.
        is_inline: Whether both lie on one line, at any distance.
        is_stacked: Whether they follow each other in a column of vertical writing.
        is_resized: Whether the font size changes.
    """

    gaps: np.ndarray
    is_inline: np.ndarray
    is_stacked: np.ndarray
    is_resized: np.ndarray


def measure_transitions(glyphs: Glyphs, text_objects: TextObjects) -> Transitions:
    """The geometry between consecutive `glyphs`."""
    object_ids = glyphs.object_ids
    steps = compute_steps(glyphs, text_objects)
    ems = text_objects.em_widths[object_ids]
    gaps = steps.real / np.maximum(ems[:-1], ems[1:])
    is_inline, is_resized = np.ones(len(gaps), bool), np.zeros(len(gaps), bool)

    changes = np.flatnonzero(object_ids[1:] != object_ids[:-1])
    neighbors = np.stack([object_ids[changes], object_ids[changes + 1]])
    min_sizes, max_sizes = np.sort(text_objects.sizes[neighbors], axis=0)
    before, after = text_objects.directions[neighbors]
    shifts = np.abs(steps.imag[changes])
    is_inline[changes] = (
        ((after * before.conj()).real > _MIN_DIRECTION_COSINE)
        & (shifts < _MAX_BASELINE_SHIFT * max_sizes)
        & ((shifts < 0.8 * min_sizes) | (max_sizes < 2 * min_sizes))  # not a drop cap
    )
    is_resized[changes] = min_sizes < 0.85 * max_sizes

    is_stacked = np.minimum(glyphs.codes[1:], glyphs.codes[:-1]) >= _VERTICAL_SCRIPT_START
    if is_stacked.any():
        centers = (steps.imag + np.diff(glyphs.tops + glyphs.bottoms) / 2) / ems[1:]
        offsets = (steps.real + (glyphs.widths[1:] + glyphs.widths[:-1]) / 2) / ems[1:]
        is_stacked &= (np.abs(offsets) < 0.2) & (centers > 0.7) & (centers < 1.15)
        is_inline &= np.abs(centers) < 0.7
    return Transitions(gaps, is_inline, is_stacked, is_resized)


def find_word_breaks(
    glyphs: Glyphs, text_objects: TextObjects, transitions: Transitions
) -> np.ndarray:
    """(N - 1,) whether a word ends between each two consecutive glyphs."""
    gaps, is_inline, is_stacked, is_resized = transitions
    has_space = glyphs.space_counts[1:] != glyphs.space_counts[:-1]
    has_break = glyphs.break_counts[1:] != glyphs.break_counts[:-1]
    min_gaps = np.where(has_break, _MIN_INFERRED_SPACE, _MIN_SPACE)
    min_gaps[is_resized] = _MIN_RESIZED_SPACE
    min_gaps[has_space] = _MIN_EXPLICIT_SPACE
    is_cursive = (glyphs.codes[1:] >= 0x600) & (glyphs.codes[1:] < 0x1000)  # Arabic to Tibetan
    is_break = (gaps > min_gaps) | ((gaps < -_MAX_OVERLAP) & ~is_cursive)
    _join_tracked_letters(is_break, glyphs, transitions, has_space)
    if text_objects.is_unpainted.any():
        # An OCR layer's glyphs are stretched to fit its words, so only its own spaces count.
        is_unpainted = text_objects.is_unpainted[glyphs.object_ids[1:]]
        is_new_object = glyphs.object_ids[1:] != glyphs.object_ids[:-1]
        is_break[is_unpainted] = (has_break | (is_break & is_new_object))[is_unpainted]
    return np.where(is_stacked, has_space, is_break | ~is_inline)


def _join_tracked_letters(
    is_break: np.ndarray, glyphs: Glyphs, transitions: Transitions, has_space: np.ndarray
) -> None:
    """In each run of letter-spaced glyphs, keep only the breaks that exceed the letter spacing."""
    gaps = transitions.gaps
    is_open = transitions.is_inline & (gaps > _MIN_TRACKING) & (gaps < _MAX_TRACKED_SPACE)
    if not (is_open[:-1] & is_open[1:] & is_break[:-1] & is_break[1:]).any():
        return
    starts, stops = np.flatnonzero(np.diff(is_open, prepend=False, append=False)).reshape(-1, 2).T
    # An outer glyph that touches its other neighbor belongs to an ordinary word, unless the two
    # are a kerned pair in a long run.
    is_tight = np.zeros(len(gaps) + 4, bool)
    is_tight[2:-2] = transitions.is_inline & ~is_open & (np.abs(gaps) < _MIN_SPACE)
    is_short = stops - starts <= 3
    starts += is_tight[starts + 1] & (is_tight[starts] | is_short)
    stops -= is_tight[stops + 2] & (is_tight[stops + 3] | is_short)
    break_counts = np.concatenate([[0], is_break.cumsum()])
    lengths = stops - starts
    is_candidate = (lengths >= 2) & (3 * (break_counts[stops] - break_counts[starts]) > lengths)
    for start, stop in zip(
        starts[is_candidate].tolist(), stops[is_candidate].tolist(), strict=True
    ):
        run = slice(start, stop)
        if _is_letter_spaced(glyphs.texts[start : stop + 1].tolist(), gaps[run], has_space[run]):
            is_break[run] = _find_tracked_breaks(gaps[run], has_space[run])


def _is_letter_spaced(texts: list[str], gaps: np.ndarray, has_space: np.ndarray) -> bool:
    """Whether spaced glyphs are the letters of words, not a formula, a list or a row of cells."""
    text = ''.join(texts)
    letter_count = sum(character.isalpha() and character < '\u0590' for character in text)
    if letter_count < max(3, 0.5 * len(text)) or any(symbol in text for symbol in '=+<>×−∈|'):
        return False
    if _SPACED_LIST.search(text.lower()) or len(set(text)) < 3:
        return False
    if has_space.mean() > 0.8:  # spaces typed between the letters
        return letter_count >= 5 and text.isupper() and np.median(gaps) < 0.65
    tracking = np.median(gaps[~has_space])
    is_even = (gaps < tracking - 0.1).mean() < 0.2
    return is_even and tracking < _MAX_TRACKING and (letter_count > 3 or text.isupper())


def _find_tracked_breaks(gaps: np.ndarray, has_space: np.ndarray) -> np.ndarray:
    if has_space.mean() > 0.8:
        return gaps > 1.5 * np.median(gaps)
    return has_space | (gaps > np.median(gaps[~has_space]) + _MIN_SPACE)
