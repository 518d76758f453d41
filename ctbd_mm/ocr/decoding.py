"""Alternative texts of a word, from the recognizer's CTC output, and the choice among them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from ctbd_mm.structures.english_words import is_english

BEAM_WIDTH, MAX_FRAME_CLASSES, MIN_CLASS_PROBABILITY = 24, 6, 0.002
# A listed word wins against an unlisted one that is up to this many times as probable.
LISTED_WORD_WEIGHT, MIN_LISTED_WORD_LENGTH = 30, 3

Hypotheses = Mapping[str, float]  # the probability of each text


def decode_hypotheses(probabilities: np.ndarray, alphabet: Sequence[str]) -> Hypotheses:
    """Run a CTC prefix beam search.

    Args:
        probabilities: (T, V) class probabilities of each frame.
        alphabet: The character of each class. That of the blank is empty.
    """
    limits = probabilities.max(1, keepdims=True).clip(max=MIN_CLASS_PROBABILITY)
    frames, labels = np.divmod(np.flatnonzero(probabilities >= limits), len(alphabet))
    entries = zip(
        frames.tolist(), labels.tolist(), probabilities[frames, labels].tolist(), strict=True
    )
    beam: list[tuple[tuple[str, str], float]] = [(('', ''), 1.0)]  # text and last character
    for _, frame_entries in groupby(entries, itemgetter(0)):
        extended: defaultdict[tuple[str, str], float] = defaultdict(float)
        for _, label, probability in sorted(frame_entries, key=itemgetter(2))[-MAX_FRAME_CLASSES:]:
            character = alphabet[label]
            for (text, last), total in beam:
                key = text if character == last else text + character, character
                extended[key] += total * probability
        beam = sorted(extended.items(), key=itemgetter(1))[-BEAM_WIDTH:]
    hypotheses: defaultdict[str, float] = defaultdict(float)
    for (text, _), total in beam:
        hypotheses[' '.join(text.split())] += total
    return dict(hypotheses)


def normalize_word(text: str) -> str:
    """Return the letters and digits of `text` in lower case, without diacritics."""
    return ''.join(filter(str.isalnum, unicodedata.normalize('NFKD', text.casefold())))


def sum_by_word(hypotheses: Hypotheses) -> Hypotheses:
    """Return the probability of each word, as `normalize_word` writes it."""
    totals: defaultdict[str, float] = defaultdict(float)
    for text, probability in hypotheses.items():
        totals[normalize_word(text)] += probability
    return totals


def select_hypothesis(views: Iterable[Hypotheses]) -> tuple[str, float]:
    """Return the best text of several crops of one word, and its posterior probability.

    Texts that differ only in case, punctuation or diacritics vote together, so that the English
    word list removes none of these.
    """
    texts: defaultdict[str, float] = defaultdict(float)
    view_count = 0
    for hypotheses in views:
        view_count += 1
        for text, probability in hypotheses.items():
            texts[text] += probability
    totals = sum_by_word(texts)
    weighted = {word: total * _get_word_weight(word) for word, total in totals.items()}
    best = max(weighted, key=weighted.__getitem__)
    # The probability that the beams pruned belongs to unlisted words.
    normalizer = sum(weighted.values()) + view_count - sum(totals.values())
    spellings = (text for text in texts if normalize_word(text) == best)
    return max(spellings, key=texts.__getitem__), weighted[best] / normalizer


def _get_word_weight(word: str) -> float:
    return LISTED_WORD_WEIGHT if len(word) >= MIN_LISTED_WORD_LENGTH and is_english(word) else 1
