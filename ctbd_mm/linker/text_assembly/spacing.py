"""Script-specific rules for the space between adjacent units of a line."""

import re
import struct
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ctbd_mm.linker.text_assembly.dehyphenation import HYPHENS
from ctbd_mm.structures.blocks import UNSPACED, join_texts

# How a script uses spaces. Thai, Lao, Tibetan, Burmese and Khmer put them between phrases.
SPACED, NEVER_SPACED, BY_PHRASE, KOREAN, MARK = range(5)
_BY_PHRASE = re.compile('[\u0e00-\u109f\u1780-\u17ff]')
_KOREAN = re.compile('[\u1100-\u11ff\u3130-\u318f\uac00-\ud7af]')
_DROP_CAP = re.compile(r'\W?[^\W\d_]')
# In text heights: narrower gaps are never spaces, and wider gaps are clipped to the maximum.
_MIN_SPACE, _MAX_SPACE = 0.13, 0.55
_MIN_PHRASE_SPACE = 0.2
_MIN_SPACE_RATIO = 0.62


class SpacingFeatures(NamedTuple):
    """(N,) properties of N texts that affect spacing."""

    length: np.ndarray  # up to 3
    first_script: np.ndarray  # how the script of its first character uses spaces
    last_script: np.ndarray
    hyphenated: np.ndarray
    initial: np.ndarray  # a lone capital


@lru_cache(maxsize=1 << 16)
def normalize_spaces(text: str) -> str:
    """Collapse whitespace, and remove it between Chinese or Japanese characters."""
    return text if text.isalnum() else join_texts([text])


def extract_spacing_features(words: Sequence[str]) -> SpacingFeatures:
    table = np.frombuffer(b''.join(map(_pack_spacing_features, words)), np.uint8)
    return SpacingFeatures(*table.reshape(len(words), -1).T)


@lru_cache(maxsize=1 << 16)
def _pack_spacing_features(word: str) -> bytes:
    if not word:
        return bytes(len(SpacingFeatures._fields))
    first_script = (
        MARK if unicodedata.category(word[0]) in ('Mn', 'Mc') else _classify_script(word[0])
    )
    initial = word.isupper() and bool(_DROP_CAP.fullmatch(word))
    return struct.pack(
        '5B',
        min(len(word), 3),
        first_script,
        _classify_script(word[-1]),
        word[-1] in HYPHENS,
        initial,
    )


@lru_cache(maxsize=1 << 12)
def _classify_script(character: str) -> int:
    if UNSPACED.match(character):
        return NEVER_SPACED
    return BY_PHRASE if _BY_PHRASE.match(character) else KOREAN if _KOREAN.match(character) else 0


def is_always_joined(last_script: np.ndarray, first_script: np.ndarray) -> np.ndarray:
    """Flag the unit pairs that take no space at any gap: CJK pairs and combining marks.

    Args:
        last_script: Spacing class of the last character of each left unit.
        first_script: Spacing class of the first character of each right unit.
    """
    return (first_script == MARK) | ((first_script == NEVER_SPACED) & (last_script == NEVER_SPACED))


def is_fragmenting_script(last_script: np.ndarray, first_script: np.ndarray) -> np.ndarray:
    """Flag the unit pairs in a script whose words OCR engines split into fragments.

    Only the gap tells whether such a pair has a space. The arguments are as for `is_always_joined`.
    """
    return (last_script >= BY_PHRASE) | (first_script >= BY_PHRASE)


def is_narrower_than_space(
    gaps: np.ndarray, lines: np.ndarray, first_script: np.ndarray
) -> np.ndarray:
    """Flag the gaps that are clearly narrower than the spaces of their line.

    Args:
        gaps: (G,) gaps in text heights.
        lines: (G,) sorted line ids.
        first_script: (G,) spacing class of the character after each gap.
    """
    space = compute_group_quantiles(np.minimum(gaps, _MAX_SPACE), lines, 0.8)
    # A line of whole words has no gap that stands out as narrow.
    has_fragments = compute_group_quantiles(gaps, lines, 0) < np.maximum(_MIN_SPACE, 0.4 * space)
    # Boxes that fit the glyphs leave a small gap between all the fragments.
    median = compute_group_quantiles(gaps, lines, 0.5)
    bearing = np.where(median < _MIN_SPACE, np.maximum(median, 0) / 2, 0)
    min_space = np.where(first_script == BY_PHRASE, _MIN_PHRASE_SPACE + bearing, _MIN_SPACE)
    return gaps < np.maximum(min_space, _MIN_SPACE_RATIO * space * has_fragments)


def compute_group_quantiles(values: np.ndarray, groups: np.ndarray, quantile: float) -> np.ndarray:
    """Return, for each of `values`, the `quantile` of its group. `groups` holds sorted ids."""
    ranked = values[np.lexsort((values, groups))]
    first = groups.searchsorted(groups)
    position = quantile * (groups.searchsorted(groups, 'right') - 1 - first)
    return (
        ranked[first + position.astype(int)] + ranked[first + np.ceil(position).astype(int)]
    ) / 2
