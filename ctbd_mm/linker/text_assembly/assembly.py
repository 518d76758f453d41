"""Split blocks into lines, and assemble their text from their units' texts."""

from collections.abc import Callable
from operator import add
from typing import NamedTuple

import numpy as np

from ctbd_mm.geometry.packing import compute_chain_ids
from ctbd_mm.linker.features.centerlines import Centerlines, continues_line, normalize_vectors
from ctbd_mm.linker.features.nodes import NodeBatch
from ctbd_mm.linker.text_assembly.dehyphenation import PageVocabulary
from ctbd_mm.linker.text_assembly.spacing import (
    BY_PHRASE,
    SPACED,
    SpacingFeatures,
    compute_group_quantiles,
    extract_spacing_features,
    is_always_joined,
    is_fragmenting_script,
    is_narrower_than_space,
    normalize_spaces,
)

# In text heights: the width of a letter, and what a space adds to the median letter gap.
MAX_LETTER_WIDTH = 1.3
MIN_EXTRA_SPACE = 0.2
MAX_TRACKING = 0.4
# In text heights: the gap between touching units, and the smallest unambiguous space.
TOUCHING_GAP_RANGE = (-0.1, 0.04)
MIN_CLEAR_SPACE = 0.15
MIN_DROP_CAP_HEIGHT = 1.7  # in heights of the text beside it

VocabularyGetter = Callable[[int], PageVocabulary]  # takes an index into the packed chains


class AssembledTexts(NamedTuple):
    texts: list[str]  # of the blocks
    line_starts: np.ndarray  # offsets in the packed chains
    line_texts: list[str]


class _Junctions(NamedTuple):
    """The relation of each unit of packed chains to its predecessor."""

    inline: np.ndarray
    gaps: np.ndarray  # in heights
    joined: np.ndarray


def assemble_block_texts(
    nodes: NodeBatch,
    members: np.ndarray,
    starts: np.ndarray,
    texts: list[str],
    split_at_spaces: np.ndarray,
    whole_words: np.ndarray,
) -> AssembledTexts:
    """Split packed chains into lines, and assemble the text of each line and chain.

    Args:
        nodes: The units of one or more pages.
        members: (M,) node indices, chain by chain and page by page.
        starts: (B,) offset of each chain in `members`.
        texts: The text of each entry of `members`.
        split_at_spaces: For each page, whether its OCR engine split the units at spaces.
        whole_words: For each page, whether it did so in every script, as a PDF reader does.
    """
    words, page = list(map(normalize_spaces, texts)), nodes.page[members]
    spacing, centerlines = extract_spacing_features(words), nodes.centerlines[members]
    before = np.arange(-1, len(members) - 1)
    has_text, linked = spacing.length > 0, np.ones(len(members), bool)
    linked[starts] = False
    # Units without text are skipped.
    last_script = spacing.last_script[np.maximum.accumulate((before + 1) * has_text)[before]]
    character = (spacing.length < 2) | (spacing.first_script != SPACED)
    inline, gaps = continues_line(centerlines[before], centerlines, character & character[before])
    joined = is_always_joined(last_script, spacing.first_script)
    if np.count_nonzero(short := joined & (spacing.length < 3) & (spacing.length[before] < 3)):
        inline |= short & _is_stacked(centerlines, before)
    if np.count_nonzero(
        by_phrase := (last_script == BY_PHRASE) | (spacing.first_script == BY_PHRASE)
    ):
        inline, gaps = (
            np.where(by_phrase, new, old)
            for new, old in zip(
                _measure_along_chains(centerlines, starts), (inline, gaps), strict=True
            )
        )
    junctions = _Junctions(inline & linked, gaps, joined)

    vocabularies: dict[int, PageVocabulary] = {}

    def get_vocabulary(member: int) -> PageVocabulary:
        if (number := page[member]) not in vocabularies:
            vocabularies[number] = PageVocabulary(
                words[slice(*page.searchsorted([number, number + 1]))]
            )
        return vocabularies[number]

    if np.count_nonzero(fragmented := is_fragmenting_script(last_script, spacing.first_script)):
        splittable = fragmented & ~whole_words[page]
        _join_syllables(junctions, splittable, last_script, spacing, centerlines.height)
    letter = (spacing.length == 1) & (centerlines.length < MAX_LETTER_WIDTH * centerlines.height)
    on_letter_page = (np.bincount(page, letter) >= 0.8 * np.bincount(page))[page]
    if np.count_nonzero(
        letters := on_letter_page & junctions.inline & letter & letter[before] & ~fragmented
    ):
        junctions.joined[letters] |= _is_within_word(centerlines, starts, letters.nonzero()[0])
    plain = junctions.inline & ~(
        fragmented | on_letter_page | junctions.joined | split_at_spaces[page]
    )
    _join_touching_units(junctions, plain, centerlines.axis, page, words, get_vocabulary)
    tall = centerlines.height[before] > MIN_DROP_CAP_HEIGHT * centerlines.height
    for member in (spacing.initial[before] & tall & linked).nonzero()[0].tolist():
        _join_drop_cap(junctions, member, centerlines, words, get_vocabulary(member))

    spaces = map(('', ' ').__getitem__, (has_text & ~junctions.joined).tolist())
    pieces, line_starts = list(map(add, spaces, words)), (~junctions.inline).nonzero()[0]
    line_texts = _concatenate_groups(pieces, line_starts)
    for member in (spacing.hyphenated[before] & linked & ~junctions.inline).nonzero()[0].tolist():
        line = line_texts[line_starts.searchsorted(member) - 1]
        unspaced, dropped = get_vocabulary(member).resolve_line_break(line, words[member])
        if unspaced:
            pieces[member] = words[member]
        if dropped:
            pieces[member - 1] = pieces[member - 1][:-1]
    return AssembledTexts(_concatenate_groups(pieces, starts), line_starts, line_texts)


def _concatenate_groups(pieces: list[str], starts: np.ndarray) -> list[str]:
    bounds = [*starts.tolist(), len(pieces)]
    return list(
        map(str.lstrip, map(''.join, map(pieces.__getitem__, map(slice, bounds, bounds[1:]))))
    )


def _is_stacked(centerlines: Centerlines, before: np.ndarray) -> np.ndarray:
    """Flag the units directly below their predecessor, whatever their centerline direction."""
    step, size = (
        centerlines.center - centerlines.center[before],
        np.maximum(centerlines.length, centerlines.height),
    )
    size = np.maximum(size, size[before])
    return (np.abs(step.real) < 0.4 * size) & (step.imag > 0) & (step.imag < 3 * size)


def _measure_along_chains(
    centerlines: Centerlines, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Do what `continues_line` does, but along the mean direction of each chain.

    Stacked vowels and tone marks make a Thai cluster taller than wide, so its own axis is useless.
    """
    chain_ids = compute_chain_ids(starts, len(centerlines))
    steps = np.diff(centerlines.center, prepend=centerlines.center[0])
    steps[starts] = 0
    # Squaring makes the step back to the next line's start count as a forward step.
    line_axis = np.sqrt(normalize_vectors(np.add.reduceat(steps * steps, starts)))
    forward = np.add.reduceat(np.sign((steps * line_axis.conj()[chain_ids]).real), starts) >= 0
    direction = np.where(forward, line_axis, -line_axis)[chain_ids]
    steps *= direction.conj()
    widths, heights = centerlines.measure_extents(direction)
    size = np.maximum(heights, np.roll(heights, 1))
    inline = (np.abs(steps.imag) < 1.1 * size) & (steps.real > -size)
    gaps = steps.real - (widths + np.roll(widths, 1)) / 2
    # A mark that is a unit of its own ends before its base letter does.
    overhangs = steps.real + (widths - np.roll(widths, 1)) / 2
    gaps += np.roll(np.minimum(overhangs, 0) * inline, 1)
    return inline, gaps / np.maximum(centerlines.height, np.roll(centerlines.height, 1))


def _join_syllables(
    junctions: _Junctions,
    fragmented: np.ndarray,
    last_script: np.ndarray,
    spacing: SpacingFeatures,
    heights: np.ndarray,
) -> None:
    if np.count_nonzero(within := fragmented & junctions.inline):
        lines = (~junctions.inline).cumsum() - 1
        # A fragment may be one low letter, so gaps are normalized by the height of the line.
        tallest = np.maximum.reduceat(heights, (~junctions.inline).nonzero()[0])[lines]
        gaps = junctions.gaps * np.maximum(heights, np.roll(heights, 1)) / tallest
        junctions.joined[within] |= is_narrower_than_space(
            gaps[within], lines[within], spacing.first_script[within]
        )
    junctions.joined[
        ~junctions.inline & (last_script == BY_PHRASE) & (spacing.first_script == BY_PHRASE)
    ] = True


def _is_within_word(
    centerlines: Centerlines, starts: np.ndarray, letters: np.ndarray
) -> np.ndarray:
    """Flag the `letters` whose gap to the predecessor is about their block's median gap."""
    first, second = centerlines[letters - 1], centerlines[letters]
    block = compute_chain_ids(starts, len(centerlines))[letters]
    along = ((second.center - first.center) * first.axis.conj()).real
    gaps = np.abs(along) - (first.length + second.length) / 2
    gaps /= np.maximum.reduceat(centerlines.height, starts)[block]
    return (
        gaps < np.minimum(compute_group_quantiles(gaps, block, 0.5), MAX_TRACKING) + MIN_EXTRA_SPACE
    )


def _join_touching_units(
    junctions: _Junctions,
    plain: np.ndarray,
    axes: np.ndarray,
    page: np.ndarray,
    words: list[str],
    get_vocabulary: VocabularyGetter,
) -> None:
    """Join touching units on pages with exact polygons. Padded whole words touch too."""
    touching = (
        plain & (junctions.gaps > TOUCHING_GAP_RANGE[0]) & (junctions.gaps < TOUCHING_GAP_RANGE[1])
    )
    if not np.count_nonzero(touching):
        return
    touching[1:] &= np.abs(axes[1:] - axes[:-1]) < 0.01
    widths = junctions.gaps * (plain & (junctions.gaps > MIN_CLEAR_SPACE))
    spaces, total, squares = (np.bincount(page, x) for x in (widths > 0, widths, widths**2))
    gap_count = np.bincount(page, plain)
    exact = spaces + np.bincount(page, touching) >= 0.98 * gap_count
    # Without support from the word list, joining needs several spaces of similar width.
    even = squares * spaces <= 1.12 * total**2
    has_reliable_spaces = (even & (spaces > 0.15 * gap_count) & (gap_count > 4))[page]
    touching &= exact[page]
    for member in touching.nonzero()[0].tolist():
        before, after = words[member - 1], words[member]
        if after[:1].isupper() and not before[-1:].isupper():
            continue
        one_word = get_vocabulary(member).is_one_word(before, after)
        if one_word is None:
            one_word = has_reliable_spaces[member] and before[-1:] not in '.,:;!?/'
        junctions.joined[member] = one_word


def _join_drop_cap(
    junctions: _Junctions,
    member: int,
    centerlines: Centerlines,
    words: list[str],
    vocabulary: PageVocabulary,
) -> None:
    cap, rest = words[member - 1], words[member]
    step = (centerlines.center[member] - centerlines.center[member - 1]) * centerlines.axis[
        member
    ].conjugate()
    if step.real < 0 or abs(step.imag) > centerlines.height[member - 1] / 2:
        return
    junctions.inline[member] = True
    one_word = vocabulary.is_one_word(cap, rest)
    if one_word is None:
        one_word = rest[:1].islower() or (rest[:2].isupper() and len(vocabulary.texts) > 10)
    junctions.joined[member] = one_word
