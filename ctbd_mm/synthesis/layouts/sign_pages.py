"""Endless streams of augmented small pages: the training data of the sign network."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from ctbd_mm.linker.features.centerlines import are_collinear
from ctbd_mm.linker.features.nodes import fit_page_centerlines
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts import generate_layout, variation
from ctbd_mm.synthesis.layouts.augmentation import concatenate_pages, rearrange_blocks, warp_page
from ctbd_mm.synthesis.layouts.augmenter import LayoutAugmenter
from ctbd_mm.synthesis.sign_texts import load_signs

# The sampling weights of the other kinds that occur as small pages, in words and in lines.
_OTHER_KINDS = dict(
    sign=4, ring=2, seal=8, panels=8, bubbles=4, signpost=6, plates=3, foreign_notice=2,
    list=6, flush_right=2, menu=3, receipt=3, form=3, ruled_form=2, table=1, map=3,
    columns=5, slide=3, drop_cap=2, numbered_lines=1, grid=1, rows=1, document=1,
)  # fmt: skip
_PHOTO_AUGMENTER = LayoutAugmenter(
    tilts=(0.02, 0.06, 0.15),
    noise=0.05,
    character_rate=0,
    missing_unit_rate=0.3,
    no_text_rate=0,
    no_look_rate=0.25,
    stray_rate=0,
)
_CORPUS_AUGMENTER = replace(_PHOTO_AUGMENTER, noise=0.09, padding_rate=0.6, tilts=(0, 0.06, 0.25))
_OTHER_AUGMENTER = replace(_PHOTO_AUGMENTER, tilts=(0, 0, 0.015, 0.1), no_look_rate=0.5)
# A word that the corpus holds at most this often is treated as a name.
_MAX_NAME_COUNT = 2
_CASES: list[Callable[[str], str]] = [str.upper, str.title, *[str] * 10]


def generate_corpus_pages(random: Generator) -> Iterator[Page]:
    """Yield signs of the corpus, some of them beside another sign."""
    while True:
        page = generate_layout('corpus_sign', int(random.integers(2**31)))
        if random.random() < 0.2:
            other = generate_layout('corpus_sign', int(random.integers(2**31)))
            page = concatenate_pages(page, variation.drop_blocks(other, random, 0.6), random)
        yield _CORPUS_AUGMENTER.augment(_augment_words(page, random, 0.4), random)


def generate_other_pages(random: Generator) -> Iterator[Page]:
    """Yield small crops of generated lists, forms, maps and documents."""
    weights = np.array(list(_OTHER_KINDS.values()))
    while True:
        kind = str(random.choice(list(_OTHER_KINDS), p=weights / weights.sum()))
        page = generate_layout(kind, int(random.integers(2**31)))
        for _ in range(min(1 + len(page.texts) // 25, 6)):
            cropped = variation.crop_page(page, random, int(random.integers(4, 30)))
            yield _OTHER_AUGMENTER.augment(cropped, random)


def generate_photo_pages(
    photos: Sequence[Page], random: Generator, name_rate: float = 0.6, text_swap_rate: float = 0.0
) -> Iterator[Page]:
    """Yield variants of labelled `photos`, which have at least one block each.

    Args:
        photos: The pages, with their appearance features.
        random: The source of every random choice.
        name_rate: The probability that a rare word is replaced by another.
        text_swap_rate: The probability that a block gets the words of a block of the corpus.
    """
    while True:
        page = rearrange_blocks(photos[int(random.integers(len(photos)))], random)
        if random.random() < 0.3:
            page = concatenate_pages(page, photos[int(random.integers(len(photos)))], random)
        page = warp_page(variation.drop_blocks(page, random, 0.12), random)
        page = _augment_words(_swap_block_texts(page, random, text_swap_rate), random, name_rate)
        yield _PHOTO_AUGMENTER.augment(page, random)


def simulate_directions(page: Page, random: Generator) -> Page:
    """Add the reading directions that a recognizer would report, with some missing or wrong."""
    centerlines = fit_page_centerlines(page.polygons, page.texts)
    axis, votes = centerlines.axis, np.zeros(len(page.texts))
    links = np.array([link for chain in page.chains for link in pairwise(chain)], int)
    sources, targets = links.reshape(-1, 2).T
    steps = centerlines.center[targets] - centerlines.center[sources]
    steps *= are_collinear(centerlines[sources], centerlines[targets])
    for units in sources, targets:
        votes[units] += (steps * axis[units].conj()).real
    signs = np.where(votes < 0, -1, 1) * random.choice(
        [1, 0, -1], len(axis), p=[0.85, 0.135, 0.015]
    )
    directions = axis * signs * [len(text) > 1 for text in page.texts]
    return replace(page, directions=np.column_stack([directions.real, directions.imag]))


@cache
def _index_corpus() -> tuple[Counter[str], dict[int, list[str]], dict[int, list[list[str]]]]:
    """Return the word counts, the names by length, and the blocks by word count."""
    blocks = defaultdict(list)
    for sign in load_signs():
        for block in sign:
            words = [word for line in block for word in line.words]
            blocks[len(words)].append(words)
    counts = Counter(word.lower() for group in blocks.values() for words in group for word in words)
    names = defaultdict(list)
    for word, count in counts.items():
        if count <= _MAX_NAME_COUNT and word.isalpha():
            names[len(word)].append(word)
    return counts, dict(names), dict(blocks)


def _augment_words(page: Page, random: Generator, name_rate: float) -> Page:
    """Replace names, truncate a few words, and change the letter case of some blocks."""
    counts, names, _ = _index_corpus()
    texts = list(page.texts)
    for units in page.chains:
        change_case = _CASES[random.integers(len(_CASES))]
        for unit in units:
            text = texts[unit]
            candidates = names.get(len(text)) if text.isalpha() and len(text) > 2 else None
            if (
                candidates
                and counts[text.lower()] <= _MAX_NAME_COUNT
                and random.random() < name_rate
            ):
                name = candidates[random.integers(len(candidates))]
                text = name.upper() if text.isupper() else name if text.islower() else name.title()
            if len(text) > 4 and random.random() < 0.02:
                text = text[1:] if random.random() < 0.5 else text[:-1]
            texts[unit] = change_case(text)
    return replace(page, texts=texts)


def _swap_block_texts(page: Page, random: Generator, rate: float) -> Page:
    """Give blocks the words of corpus blocks with about the same word lengths."""
    blocks, texts = _index_corpus()[2], list(page.texts)
    for units in page.chains:
        if random.random() < rate and (group := blocks.get(len(units))):
            candidates = [group[index] for index in random.integers(len(group), size=20)]
            lengths = np.log([[len(word) for word in words] for words in candidates])
            mismatch = np.abs(lengths - np.log([len(texts[unit]) or 1 for unit in units])).sum(1)
            for unit, word in zip(units, candidates[mismatch.argmin()], strict=True):
                texts[unit] = word.upper() if texts[unit].isupper() else word
    return replace(page, texts=texts)
