"""The bundled English word list."""

import gzip
from bisect import bisect_left
from functools import cache
from pathlib import Path

WORD_LIST = Path(__file__).parents[1] / 'weights' / 'english_words.txt.gz'


@cache
def load_english_words() -> list[str]:
    """Return the words, sorted and in lower case."""
    return gzip.decompress(WORD_LIST.read_bytes()).decode().split()


def is_english(word: str) -> bool:
    """Return whether `word`, in any letter case, is in the bundled English word list."""
    words, word = load_english_words(), word.lower()
    index = bisect_left(words, word)
    return index < len(words) and words[index] == word
