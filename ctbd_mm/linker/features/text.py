"""Text features of each unit: categorical tokens and character statistics."""

import re
import struct
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ctbd_mm.linker.features.lexicon import WORD_CLASSES
from ctbd_mm.structures.blocks import UNSPACED

NUM_SLOTS = 9
SLOT_SIZE = 48
LAST_CHARACTER = 2  # slot index
NEUTRAL, LEFT_TO_RIGHT, RIGHT_TO_LEFT, CHINESE_JAPANESE = range(4)

ASCENDER = re.compile(r'[^acegmnopqrsuvwxyz.,:;\-=+~_\s]')
DESCENDER = re.compile(r'[gjpqy,;()/\[\]Q@]')
_MARKS = '.,:;!?-/()&%#$*"\'@='
_LOOKALIKES = str.maketrans('。、،؟–—¬⸗[]€£¥•·“”„«»’‘', '.,,?----()$$$**"""""\'\'')
_CATEGORIES = {'Lu': 1, 'Lt': 1, 'Ll': 2, 'Lo': 3, 'Lm': 3, 'Mn': 3, 'Mc': 3, 'Nd': 4}
_OTHER_CHARACTER = 5
_SHAPES = re.compile(
    r'((?:1[5-9]|20)\d\d\W?)|(\(?\w[.)])|(\d{1,2})|(\d+)|(\W?\d[\d,]*[.,]\d\d\W?)'
    r'|(\d{1,4}[/.-]\d\d?[/.-]\d{2,4})|([\d\W]*\d[\d\W]*)|(www\..*|.*\.com.*|.+@.+)|(.*\d.*)|(\W+)'
)
# Only the ends of a long text matter, and the patterns stay quick on short ones.
_MAX_TEXT_LENGTH = 80
_PACKED = struct.Struct(f'{NUM_SLOTS + 3}d')
_SLOT_STARTS = SLOT_SIZE * np.arange(NUM_SLOTS)


@dataclass
class TextFeatures:
    """Features of N units. A unit without text has all zeros."""

    tokens: np.ndarray  # (N, NUM_SLOTS) rows of one embedding table
    widths: np.ndarray  # (N,) characters, wide ones counted twice
    capitals: np.ndarray  # (N,) ratio of the characters
    digits: np.ndarray  # (N,) ratio of the characters
    scripts: np.ndarray  # (N,)

    def __getitem__(self, index: np.ndarray) -> 'TextFeatures':
        return TextFeatures(*[values.take(index, 0) for values in vars(self).values()])


def extract_text_features(texts: Sequence[str]) -> TextFeatures:
    table = np.frombuffer(b''.join(map(_pack_text_features, texts))).reshape(-1, NUM_SLOTS + 3)
    slots = table[:, :NUM_SLOTS].astype(np.int64)
    widths, capitals, digits = table[:, NUM_SLOTS:].T
    return TextFeatures(slots + _SLOT_STARTS, widths, capitals, digits, slots[:, 0])


@lru_cache(maxsize=1 << 16)
def _pack_text_features(text: str) -> bytes:
    text = unicodedata.normalize('NFKC', text).translate(_LOOKALIKES).strip()
    if not text:
        return bytes(_PACKED.size)
    length = len(text)
    if length > _MAX_TEXT_LENGTH:
        text = text[: _MAX_TEXT_LENGTH // 2] + text[-_MAX_TEXT_LENGTH // 2 :]
    words = text.split()
    wide = len(UNSPACED.findall(text)) / len(text)
    return _PACKED.pack(
        CHINESE_JAPANESE if wide > 0.3 else _classify_direction(text),
        classify_character(text[0]),
        classify_character(text[-1]),
        classify_character(text[-2]) if length > 1 else 0,
        _classify_word(words[0]),
        _classify_word(words[-1]),
        _classify_shape(text),
        min(length, 8) + 8 * min(len(words) - 1, 4),
        1 + bool(ASCENDER.search(text)) + 2 * bool(DESCENDER.search(text)),
        length * (1 + wide),
        sum(map(str.isupper, text)) / len(text),
        sum(map(str.isdigit, text)) / len(text),
    )


def _classify_direction(text: str) -> int:
    kinds = list(map(unicodedata.bidirectional, text))
    leftward, rightward = kinds.count('R') + kinds.count('AL'), kinds.count('L')
    return RIGHT_TO_LEFT if leftward > rightward else LEFT_TO_RIGHT if rightward else NEUTRAL


@lru_cache(maxsize=1 << 12)
def classify_character(character: str) -> int:
    if character in _MARKS:
        return _OTHER_CHARACTER + 1 + _MARKS.index(character)
    return _CATEGORIES.get(unicodedata.category(character), _OTHER_CHARACTER)


def _classify_word(word: str) -> int:
    return 1 + WORD_CLASSES.get(word.strip('.,:;!?()"').lower(), 0)


def _classify_shape(text: str) -> int:
    if match := _SHAPES.fullmatch(text):
        return 4 + (match.lastindex or 0)
    return 1 if text.isupper() else 2 if text.islower() else 3 if text.istitle() else 4
