"""Use an OCR engine's lines, word order and stated angle as evidence.

A line is split only at gaps that may be gutters. Each resulting line segment is a prior on its
links. Where the word boxes are unreliable, the segment is merged into one unit.
"""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from ctbd_mm.geometry.packing import (
    compute_chain_ids,
    compute_chain_lengths,
    pack_chains,
    reorder_chains,
    unpack_chains,
)
from ctbd_mm.geometry.polygons import pack_points
from ctbd_mm.linker.features.centerlines import continues_line, normalize_vectors
from ctbd_mm.linker.features.text import (
    CHINESE_JAPANESE,
    LAST_CHARACTER,
    NEUTRAL,
    SLOT_SIZE,
    classify_character,
    extract_text_features,
)
from ctbd_mm.linker.preprocessing.batch import PageBatch
from ctbd_mm.linker.preprocessing.orientation import estimate_rotation_from_lines
from ctbd_mm.linker.preprocessing.page import Orientation, PreprocessedPage
from ctbd_mm.linker.text_assembly.spacing import (
    compute_group_quantiles,
    extract_spacing_features,
    is_always_joined,
    is_fragmenting_script,
    is_narrower_than_space,
    normalize_spaces,
)

# In line heights: a gutter is a wide gap, or a narrower one aligned with a gap in an adjacent line.
GUTTER_GAP, ALIGNED_GUTTER_GAP = 1.3, 0.7
MAX_OVERLAP = 0.3
# Above this ratio of lines with unreliable boxes, the whole page counts as unreliable.
MAX_UNRELIABLE_RATIO = 0.3
# Added to the log-probability of a link within a line: as a prior, and as a hard constraint.
SOFT_BIAS, HARD_BIAS = 4.0, 50.0


class _Words(NamedTuple):
    """The words of packed lines, each in the frame of its line: along it, and across."""

    units: np.ndarray
    line: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    top: np.ndarray
    bottom: np.ndarray


def apply_ocr_evidence(preprocessed: PreprocessedPage) -> PreprocessedPage:
    """Rotate a page upright and attach its link priors, as far as its source states them."""
    page = preprocessed.page
    lines = [line for line in page.lines or () if len(line) > 1]
    quarters = None if page.angle is None else round(page.angle / 90)
    if lines:
        units, starts = pack_chains(lines)
        points, firsts = reorder_chains(*pack_points(page.polygons), units)
        polygons = points.view(complex)[:, 0], firsts
        displacements = _fit_line_directions(polygons, starts)
        text_features = extract_text_features(page.texts)
        script = int(
            np.bincount(
                text_features.scripts, text_features.widths * (text_features.scripts != NEUTRAL)
            ).argmax()
        )
        quarters, in_reading_order = estimate_rotation_from_lines(script, displacements, quarters)
        if in_reading_order:
            preprocessed = _apply_lines(
                preprocessed, units, starts, polygons, displacements, script == CHINESE_JAPANESE
            )
    return preprocessed if quarters is None else preprocessed.unrotate(quarters, Orientation.KNOWN)


def compute_line_biases(
    batch: PageBatch, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray | float:
    """Return a bias for each link between nodes: positive to the next word of an OCR line."""
    if all(page.ocr_successors is None for page in batch.pages):
        return 0.0
    nodes = batch.nodes
    successors = batch.index_successors(
        [
            np.full(len(page.source_polygons), -1)
            if page.ocr_successors is None
            else page.ocr_successors
            for page in batch.pages
        ]
    )
    gaps = continues_line(nodes.centerlines, nodes.centerlines[successors], np.False_)[1]
    # A colon may end a form's label, so the link after it is never a hard constraint.
    last_characters = nodes.text_features.tokens[:, LAST_CHARACTER] % SLOT_SIZE
    enforced = np.array([page.enforce_ocr_lines for page in batch.pages])[nodes.page]
    enforced &= (gaps < ALIGNED_GUTTER_GAP) & (last_characters != classify_character(':'))
    biases = np.where(enforced, HARD_BIAS, SOFT_BIAS).astype(np.float32)
    return biases[sources] * (successors[sources] == targets)


def _fit_line_directions(polygons: tuple[np.ndarray, np.ndarray], starts: np.ndarray) -> np.ndarray:
    """Return the vector from each line's first word to its last, by a least-squares fit."""
    points, firsts = polygons
    centers = np.add.reduceat(points, firsts) / compute_chain_lengths(firsts, len(points))
    line, counts = (
        compute_chain_ids(starts, len(centers)),
        compute_chain_lengths(starts, len(centers)),
    )
    ranks = np.arange(len(centers)) - (starts + (counts - 1) / 2)[line]
    return np.add.reduceat(centers * ranks, starts) * 12 / (counts * (counts + 1))


def _apply_lines(
    preprocessed: PreprocessedPage,
    units: np.ndarray,
    starts: np.ndarray,
    polygons: tuple[np.ndarray, np.ndarray],
    displacements: np.ndarray,
    east_asian: bool,
) -> PreprocessedPage:
    words, directions = _project_to_line_frames(units, starts, polygons, displacements)
    words, oversized = _trim_oversized_boxes(words, starts)
    heights = np.maximum.reduceat(words.bottom - words.top, starts) + 1e-9
    segment_ids = _assign_segment_ids(words, starts, heights)

    ranked = np.argsort(segment_ids, kind='stable')
    words, segment_ids = _Words(*[values[ranked] for values in words]), segment_ids[ranked]
    follows = np.concatenate([[False], segment_ids[1:] == segment_ids[:-1]])
    firsts = (~follows).nonzero()[0]
    gaps = _compute_gaps(words.start, words.stop, segment_ids) / heights[words.line]
    unreliable = np.bincount(words.line, oversized[ranked] | (follows & (gaps < -MAX_OVERLAP))) > 0
    unreliable |= unreliable.mean() > MAX_UNRELIABLE_RATIO
    # A character's box doesn't show that its line runs down the page.
    unreliable |= east_asian & (np.abs(directions.imag) > 0.9)
    depth = np.maximum.reduceat(words.bottom, firsts) - np.minimum.reduceat(words.top, firsts)
    straight = depth < 1.6 * heights[words.line[firsts]]
    merged = unreliable[words.line[firsts]] & straight

    successors = np.full(len(preprocessed.source_polygons), -1)
    successors[words.units[:-1][follows[1:]]] = words.units[1:][follows[1:]]
    preprocessed = replace(preprocessed, ocr_successors=successors)
    if not merged.any():
        return preprocessed
    return _merge_segments(
        preprocessed, words, firsts, merged, gaps, directions[words.line[firsts]]
    )


def _project_to_line_frames(
    units: np.ndarray,
    starts: np.ndarray,
    polygons: tuple[np.ndarray, np.ndarray],
    displacements: np.ndarray,
) -> tuple[_Words, np.ndarray]:
    points, firsts = polygons
    line, polygon_ids = (
        compute_chain_ids(starts, len(units)),
        compute_chain_ids(firsts, len(points)),
    )

    def project(directions: np.ndarray) -> _Words:
        local = points * directions.conj()[line[polygon_ids]]
        sides = [
            side.reduceat(values, firsts)
            for values in (local.real, local.imag)
            for side in (np.minimum, np.maximum)
        ]
        return _Words(units, line, *sides)

    # Noisy boxes skew a short line, so a line compatible with the page's direction takes it.
    dominant = normalize_vectors((displacements * np.abs(displacements)).sum())
    words = project(np.full(len(starts), dominant))
    heights = np.maximum.reduceat(words.bottom - words.top, starts)
    relative = displacements * dominant.conj()
    parallel = np.abs(relative.imag) < 0.4 * heights
    directions = np.where(parallel, dominant, normalize_vectors(displacements))
    directions[parallel & (relative.real < -heights)] *= -1
    return (words if (directions == dominant).all() else project(directions)), directions


def _trim_oversized_boxes(words: _Words, starts: np.ndarray) -> tuple[_Words, np.ndarray]:
    """Trim the boxes that protrude above and below their line, as Tesseract's often do."""
    line = words.line
    top, bottom = np.minimum.reduceat(words.top, starts), np.maximum.reduceat(words.bottom, starts)
    margin = 0.06 * (bottom - top)
    full = (words.top < (top + margin)[line]) & (words.bottom > (bottom - margin)[line])
    inner_top = np.minimum.reduceat(np.where(full, np.inf, words.top), starts)
    inner_bottom = np.maximum.reduceat(np.where(full, -np.inf, words.bottom), starts)
    protrudes = (inner_top > top + margin) & (inner_bottom < bottom - margin)
    protrudes &= inner_bottom - inner_top > 0.45 * (bottom - top)
    oversized = full & protrudes[line]
    top = np.where(oversized, inner_top[line], words.top)
    bottom = np.where(oversized, inner_bottom[line], words.bottom)
    return words._replace(top=top, bottom=bottom), oversized


def _compute_gaps(start: np.ndarray, stop: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the gap from the running maximum of `stop` to each `start`, within its group."""
    shifts = 2 * (stop.max() - start.min()) * groups
    max_stop = np.maximum.accumulate(stop + shifts)
    return start + shifts - np.concatenate([[np.inf], max_stop[:-1]])


def _assign_segment_ids(words: _Words, starts: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Return the line segment id of each word."""
    ranked, line = np.lexsort((words.start, words.line)), words.line
    start = words.start[ranked]
    gaps = _compute_gaps(start, words.stop[ranked], line)
    gaps[starts] = 0
    cuts = gaps > GUTTER_GAP * heights[line]
    cuts[starts] = True
    ambiguous = (gaps > ALIGNED_GUTTER_GAP * heights[line]).nonzero()[0]
    if len(ambiguous):
        ambiguous = ambiguous[
            cuts[ambiguous] | (gaps > 1.5 * compute_group_quantiles(gaps, line, 0.5))[ambiguous]
        ]
        cuts[
            ambiguous[
                _overlaps_adjacent_line(
                    line[ambiguous], (start - gaps)[ambiguous], start[ambiguous]
                )
            ]
        ] = True
    segment_ids = np.empty_like(ranked)
    segment_ids[ranked] = cuts.cumsum()
    return segment_ids


def _overlaps_adjacent_line(lines: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Flag the sorted gaps that overlap a gap in the previous or next line."""
    if not len(lines):
        return np.zeros(0, bool)
    span = 2 * (high.max() - low.min())
    low, high = low + span * lines, high + span * lines
    return np.logical_or(
        *(low.searchsorted(high + by) > high.searchsorted(low + by) for by in (span, -span))
    )


def _merge_segments(
    preprocessed: PreprocessedPage,
    words: _Words,
    firsts: np.ndarray,
    merged: np.ndarray,
    gaps: np.ndarray,
    directions: np.ndarray,
) -> PreprocessedPage:
    """Replace each line segment that `merged` flags by one unit."""
    page, segment_ids = preprocessed.page, compute_chain_ids(firsts, len(gaps))
    texts = [normalize_spaces(page.texts[unit]) for unit in words.units.tolist()]
    spacing = extract_spacing_features(texts)
    ending = np.roll(spacing.last_script, 1)
    joined, fragmented = (
        is_always_joined(ending, spacing.first_script),
        is_fragmenting_script(ending, spacing.first_script),
    )
    fragmented[firsts] = False
    joined[fragmented] |= is_narrower_than_space(
        gaps[fragmented], segment_ids[fragmented], spacing.first_script[fragmented]
    )
    pieces = [
        text if join else f' {text}' for text, join in zip(texts, joined.tolist(), strict=True)
    ]

    start, top = (np.minimum.reduceat(side, firsts) for side in (words.start, words.top))
    stop, bottom = (np.maximum.reduceat(side, firsts) for side in (words.stop, words.bottom))
    corners = np.array([start + 1j * top, stop + 1j * top, stop + 1j * bottom, start + 1j * bottom])
    quads = (corners * directions).T.copy().view(float).reshape(-1, 4, 2)[merged]
    positions = list(compress(unpack_chains(np.arange(len(gaps)), firsts), merged))
    members = list(compress(unpack_chains(words.units, firsts), merged))
    texts = [''.join(pieces[group[0] : group[-1] + 1]).strip() for group in positions]
    return preprocessed.merge_units(members, list(quads), texts)
