"""Dehyphenation: decide whether two fragments are one word, from the page and a word list."""

import re
from collections.abc import Sequence
from functools import cached_property

from ctbd_mm.linker.text_assembly.word_lists import (
    LISTED_LANGUAGES,
    guess_language,
    load_word_list,
)
from ctbd_mm.structures.english_words import is_english

# The last three are used only to break a word.
HYPHENS = '-\u2010\u2e17\u00ac\u00ad'
_LETTER = r'[^\W\d_][\u0300-\u036f]*'
_WORD = re.compile(rf'(?:{_LETTER})+(?:-(?:{_LETTER})+)*')
# A hyphen before one of these is a suspended hyphen: "pre- and post-war".
_CONJUNCTIONS = {'and', 'or', 'und', 'oder', 'bzw', 'sowie', 'och', 'og', 'eller'}
_PREFIXES = {'anti', 'co', 'multi', 'neo', 'non', 'pseudo', 'quasi', 'semi'}
# The start of a URL, DOI or e-mail address, or a later line of a URL; and the end of an address or
# file name.
_ADDRESS_START = re.compile(
    r'\w://|\bwww\.|\w@\w|\b10\.\d{4,}/|\w\.[a-z]{2,}/|/.*/.*/|\w[?&]\w+=|^\W?/\w+/'
)
_ADDRESS_END = re.compile(r'[\w.+-]*@\w|[\w./-]*\w\.(?!etc|et\b|cf\b)[a-z]{2,4}(?:/|[^\w.]*\.?$)')
# Two known words of this length, whose concatenation is unknown, form a hyphenated compound. Where
# such compounds are rare, short parts are more often the syllables of an unlisted word. German and
# Dutch write compounds as one word.
_MIN_PART_LENGTHS = {'fr': 1, 'pt': 2, 'es': 5, 'it': 5, 'ru': 4}
# Productive patterns, which no list covers.
_HYPHENATED_PATTERNS = {
    'de': re.compile(r'\w{3,}[it]sch-\w{3,}isch(?:e[mnrs]?)?'),
    'ru': re.compile(
        r'\w+-(?:нибудь|либо|таки)|(?:[кчг]|поч|зач|отк)\w{1,6}-то|из-(?:за|под)'
        r'|(?:кое|юго|северо|вице)-\w{3,}|по-\w+(?:ски|ому|ему)'
    ),
}
_MIN_ENGLISH_RATIO = 0.55
_SAMPLE_SIZE = 60
_MAX_WORD_LENGTH = 60
_MAX_ADDRESS_LENGTH = 200
_MAX_SEARCH_LENGTH = 10_000
_LANGUAGE_SAMPLE_LENGTH = 1000


def _get_last_word(text: str) -> str:
    words = _WORD.findall(text[-_MAX_WORD_LENGTH:])
    return words[-1] if words and text.endswith(words[-1]) else ''


def _get_first_word(text: str) -> str:
    return match[0] if (match := _WORD.match(text)) else ''


def _is_in_address(before: str, after: str) -> bool:
    head, tail = (
        before[-_MAX_ADDRESS_LENGTH:].rpartition(' ')[2],
        after[:_MAX_ADDRESS_LENGTH].partition(' ')[0],
    )
    return len(head) > 1 and bool(_ADDRESS_START.search(head) or _ADDRESS_END.match(tail))


def _is_foreign_compound(left: str, right: str, language: str) -> bool:
    """Return whether the lowercase fragments are spelled with a hyphen in `language`."""
    head, tail = left.rpartition('-')[2], right.partition('-')[0]
    pattern = _HYPHENATED_PATTERNS.get(language)
    is_productive = bool(pattern and pattern.fullmatch(f'{head}-{tail}'))
    if language not in LISTED_LANGUAGES or language == 'de':  # its list has no hyphenated words
        return is_productive
    words = load_word_list(language)
    if f'{left}-{right}' in words:
        return left + right not in words
    if head + tail in words:
        return False
    is_long = min(len(head), len(tail)) >= _MIN_PART_LENGTHS.get(language, _MAX_WORD_LENGTH)
    return is_productive or (is_long and head in words and tail in words)


class PageVocabulary:
    """The words of one page.

    Args:
        texts: The text of each unit, with normalized spaces.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts

    @cached_property
    def text(self) -> str:
        return ' '.join(['', *self.texts]).lower()

    def contains_prefix(self, word: str) -> bool:
        """Return whether a word in the first `_MAX_SEARCH_LENGTH` characters starts with `word`."""
        return self.text.find(f' {word}', 0, _MAX_SEARCH_LENGTH) >= 0

    @cached_property
    def in_english(self) -> bool:
        words = self.text.split()
        sample = [word for word in words[:: len(words) // _SAMPLE_SIZE + 1] if word[2:].isalpha()]
        return sum(map(is_english, sample)) >= _MIN_ENGLISH_RATIO * len(sample)

    @cached_property
    def language(self) -> str:
        return guess_language(self.text[:_LANGUAGE_SAMPLE_LENGTH])

    def resolve_line_break(self, before: str, after: str) -> tuple[bool, bool]:
        """Decide how a line that ends in a hyphen joins the next line.

        Args:
            before: The text of the line, with its final hyphen.
            after: The text of the next unit.

        Returns:
            Whether the space is omitted, and whether the hyphen is removed.
        """
        if before[-1] in HYPHENS[:2] and _is_in_address(before, after):
            return True, False
        left, right = _get_last_word(before[:-1]), _get_first_word(after)
        if not (left and right):
            return before[-2:-1].isalnum() and after[:1].isalnum(), False
        if right in _CONJUNCTIONS and not (self.in_english and is_english(left + right)):
            return False, False
        return True, before[-1] in HYPHENS[2:] or not self._is_compound(left, right)

    def _is_compound(self, left: str, right: str) -> bool:
        if left[-1].isupper() != right[0].isupper() and len(left) > 1:
            return True
        left, right = left.lower(), right.lower()
        if self.contains_prefix(f'{left}-{right}') or self.contains_prefix(left + right):
            return not self.contains_prefix(left + right)
        head, tail = left.rpartition('-')[2], right.partition('-')[0]
        if len(head) == 1 and head != 'a':
            return is_english(tail) or not self.in_english
        if self.language != 'en':
            return _is_foreign_compound(left, right, self.language)
        has_valid_prefix = head in _PREFIXES or is_english(head)
        return (
            has_valid_prefix
            and is_english(tail)
            and not is_english(head + tail)
            and self.in_english
        )

    def is_one_word(self, before: str, after: str) -> bool | None:
        """Return whether two adjacent fragments form one word, or None if that is ambiguous."""
        left, right = _get_last_word(before), _get_first_word(after)
        if not (left and right):
            return None
        joined_is_word, parts_are_words = (
            is_english(left + right),
            is_english(left) and is_english(right),
        )
        return None if joined_is_word == parts_are_words else joined_is_word
