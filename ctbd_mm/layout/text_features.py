"""What the text and the tags of a segment say about its role."""

import re
import unicodedata
from functools import lru_cache

from ctbd_mm.layout.lexicon import KEYWORD_CLASSES, KEYWORDS
from ctbd_mm.structures.list_markers import BULLETS, DASHES

TOKEN_SLOT_COUNT = 7
TOKEN_SLOT_SIZE = 20
MARKER_SLOT, TAG_SLOT = 0, TOKEN_SLOT_COUNT - 1

_LABELS = '|'.join(KEYWORDS['figure'] + KEYWORDS['table'])
# What a block can start with. The index of the matching group is the marker's class.
MARKER = re.compile(
    rf'(?P<bullet>[{BULLETS}])'
    rf'|(?P<dash>[{DASHES}o](?:\s|$))'
    rf'|(?P<label>(?i:{_LABELS})\.?\s?[A-Z]?[\dIVX][\d.\-–]*[a-z]?(?:[.:]|\s[-–—|]|$|\s(?![a-z])))'
    r'|(?P<section>(?:\d{1,2}|[A-Z])(?:\.\d{1,2})+\.?(?:\s|$))'
    r'|(?P<number>\d{1,3}\.(?!\d))'
    r'|(?P<parenthesized>\(?\d{1,3}\))'
    r'|(?P<citation>\[\d{1,3}\])'
    r'|(?P<letter>\(?(?:[a-z]|[ivx]{2,4})\)|(?:[a-z]|[ivx]{2,4})\.(?:\s|$))'
    r'|(?P<roman>[IVX]{1,5}(?:[.)]\s|\.?$))'
    r'|(?P<capital>\(?[A-Z][.)](?:\s|$))'
    r'|(?P<digits>\d{1,3}(?:\s|$|(?=[^\W\d]{2})))'
    r'|(?P<symbol>[*†‡§¶¹²³⁴⁵⁶⁷⁸⁹])'
)
# Sentence-final punctuation, then any closing marks and footnote references.
SENTENCE_END = re.compile(r'[.!?:…。！？؟।][\s"”’»)\]」』]*(?:\d{1,3}|\[[\d, –-]+\]|[*†])?$')
_WORD = re.compile(r'[^\W\d_]+|©')
_MATH = re.compile('[=+<>|^±×\u0391-\u03c9\u2200-\u22ff\U0001d400-\U0001d7ff]')
LEADER = re.compile(r'(?:[.·…_] ?){5}')
_URL = re.compile(r'https?:|www\.|@')
_YEAR = re.compile(r'\b(?:19|20)\d\d\b')
_CHARACTER_CLASSES = {'Lu': 1, 'Lt': 1, 'Ll': 2, 'Lo': 3, 'Nd': 4, 'Pe': 5, 'Ps': 6, 'Sm': 7}
_PUNCTUATION_CLASSES = {
    mark: index
    for index, marks in enumerate(
        ['.。।', ',，、،', ':：', ';；', '?!？！؟', '-–—', '"“”«»’', '%'], 8
    )
    for mark in marks
}
_TAG_GROUPS = [
    ('H', 'H1', 'H2', 'H3', 'H4', 'H5', 'H6', 'Title'),
    ('L', 'LI'),
    ('Note', 'FENote'),
    ('TOC', 'TOCI'),
    *[(tag,) for tag in ('Table', 'Caption', 'Formula', 'Figure', 'Artifact')],
]
_TAG_CLASSES = {tag: index for index, tags in enumerate(_TAG_GROUPS, 2) for tag in tags}
UNTAGGED, PARAGRAPH_TAG = 0, 1
_MAX_SAMPLE_LENGTH = 240  # in characters


def extract_tokens(text: str, tags: tuple[str, ...]) -> tuple[int, ...]:
    """Return `TOKEN_SLOT_COUNT` classes, each below `TOKEN_SLOT_SIZE`."""
    marker = MARKER.match(text)
    body = text[marker.end() :].lstrip() if marker else text
    first_word = _WORD.search(body, 0, 30)
    return (
        (marker.lastindex or 0) if marker else 0,
        KEYWORD_CLASSES.get(first_word[0].lower(), 0) if first_word else len(KEYWORDS) + 1,
        KEYWORD_CLASSES.get(text.rpartition(' ')[2].lower(), 0),
        _classify_character(body[:1]),
        _classify_character(text[-1:]),
        _classify_character(text[-2:-1]),
        _classify_tags(tags),
    )


def compute_text_statistics(text: str) -> tuple[float, ...]:
    """Return ratios and flags from 0 to about 1."""
    sample = text[:_MAX_SAMPLE_LENGTH]
    length, words = len(sample) or 1, sample.split() or ['']
    return (
        sum(map(str.isupper, sample)) / length,
        sum(map(str.isdigit, sample)) / length,
        sum(map(str.isalpha, sample)) / length,
        sum(map(str.istitle, words)) / len(words),
        min(4 * len(_MATH.findall(sample)) / length, 1),
        min(sample.count(',') / len(words) * 3, 1),
        min(sample.count('. ') / 3, 1),
        min(length / len(words) / 10, 1.5),
        ': ' in sample[:40],
        LEADER.search(sample) is not None,
        _URL.search(sample) is not None,
        _YEAR.search(sample) is not None,
        ends_sentence(text),
    )


def ends_sentence(text: str) -> bool:
    return SENTENCE_END.search(text[-24:]) is not None


@lru_cache(maxsize=1 << 12)
def _classify_character(character: str) -> int:
    if not character:
        return TOKEN_SLOT_SIZE - 1
    category = unicodedata.category(character)
    return _PUNCTUATION_CLASSES.get(character) or _CHARACTER_CLASSES.get(category, 0)


@lru_cache(maxsize=1 << 8)
def _classify_tags(tags: tuple[str, ...]) -> int:
    classes = (_TAG_CLASSES[tag] for tag in reversed(tags) if tag in _TAG_CLASSES)
    return next(classes, PARAGRAPH_TAG if tags else UNTAGGED)
