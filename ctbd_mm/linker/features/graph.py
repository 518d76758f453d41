"""Node and edge features. Lengths are in text heights, directions in a node's local frame."""

from typing import NamedTuple

import numpy as np

from ctbd_mm.linker.features.appearance import BACKGROUND, COVERAGE, FOREGROUND, STROKE
from ctbd_mm.linker.features.candidates import CandidateEdges
from ctbd_mm.linker.features.centerlines import normalize_vectors
from ctbd_mm.linker.features.nodes import NodeBatch, compute_page_offsets

NUM_NODE_FEATURES = 21
NUM_EDGE_FEATURES = 50
_EDGES_PER_CHUNK = 3072
# In text heights. Margins are clipped to the size of the largest training pages.
_MAX_MARGIN = 90


def compress_features(table: np.ndarray, lengths: int) -> np.ndarray:
    """Compress and clip a feature table in place, and return it transposed.

    Args:
        table: (F, N) float32 features.
        lengths: Number of final rows that hold lengths. They get a signed logarithm, which keeps
            the resolution of small gaps and bounds large ones.
    """
    rows = table[len(table) - lengths :]
    sizes = np.abs(rows)
    sizes *= 3
    sizes += 1
    np.log(sizes, out=sizes)
    sizes *= 0.6
    np.copysign(sizes, rows, out=rows)
    return table.clip(-6, 6, out=table).T


def _compute_log_pitch(nodes: NodeBatch) -> np.ndarray:
    """Return the log character width: a font size that ascenders and padding do not affect."""
    return np.log(nodes.centerlines.length / (nodes.text_features.widths + 0.5))


def extract_node_features(nodes: NodeBatch) -> np.ndarray:
    """Return (N, NUM_NODE_FEATURES) features."""
    centerlines, page, text_features = nodes.centerlines, nodes.page, nodes.text_features
    starts, page_size = compute_page_offsets(page), np.bincount(page)[page]
    log_height, has_text = np.log(centerlines.height), text_features.widths > 0
    ends = np.array([[point.real, point.imag] for point in (centerlines.start, centerlines.end)])
    extents = np.concatenate([-np.minimum(*ends), np.maximum(*ends), [log_height]])
    left, top, right, bottom, smaller = (
        np.maximum.reduceat(extents, starts, 1).take(page, 1) - extents
    )
    before, after = np.where(centerlines.direction_sign > 0, (left, right), (right, left))
    width, curvature = left + right + centerlines.length, centerlines.curvature
    table = np.empty((NUM_NODE_FEATURES, len(nodes)), np.float32)
    table[:16] = [
        np.log(centerlines.length) - log_height - 1,
        2 * (log_height - np.bincount(page, log_height)[page] / page_size),
        -smaller,
        centerlines.axis.real * centerlines.direction_sign,
        2 * centerlines.axis.imag,
        np.sqrt(np.abs(centerlines.axis.imag)),
        2 * curvature * centerlines.length,
        np.log(np.minimum(page_size, 150)) / 2 - 1.5,
        np.log(nodes.unit_counts),
        has_text,
        2 * has_text * (_compute_log_pitch(nodes) - log_height + 0.6),
        np.log1p(text_features.widths) / 2,
        text_features.capitals,
        text_features.digits,
        (before - after) / width,
        centerlines.length / width,
    ]
    table[16:20] = np.minimum((before, after, top, bottom) / centerlines.height, _MAX_MARGIN) / 3
    table[20] = 5 * curvature * centerlines.height
    return compress_features(table, 5)


def extract_edge_features(
    nodes: NodeBatch, edges: CandidateEdges, *extra: np.ndarray
) -> np.ndarray:
    """Return (E, NUM_EDGE_FEATURES + len(extra)) features; each of `extra` is an (E,) column."""
    centerlines, text_features = nodes.centerlines, nodes.text_features
    points = np.array([centerlines.start, centerlines.center, centerlines.end])
    directions = np.array(
        [centerlines.start_direction, centerlines.axis, centerlines.end_direction], np.complex64
    )
    measures = [
        centerlines.height,
        centerlines.length,
        centerlines.direction_sign,
        centerlines.curvature,
    ]
    text = [
        text_features.widths > 0,
        text_features.scripts,
        3 * _compute_log_pitch(nodes),
        text_features.capitals,
        text_features.digits,
    ]
    scalars = np.array(measures + text, np.float32)
    has_appearance = np.count_nonzero(np.isfinite(nodes.appearance[:, 0]))

    result = np.empty((NUM_EDGE_FEATURES + len(extra), len(edges.sources)), np.float32)
    for offset in range(0, len(edges.sources), _EDGES_PER_CHUNK):
        rows = slice(offset, offset + _EDGES_PER_CHUNK)
        sources, targets = edges.sources[rows], edges.targets[rows]
        first = _EdgeEndpoints(
            *[values.take(sources, 1) for values in (points, directions, scalars)]
        )
        second = _EdgeEndpoints(
            *[values.take(targets, 1) for values in (points, directions, scalars)]
        )
        table = result[:NUM_EDGE_FEATURES, rows]
        _fill_geometry(table[:14], table[30:], first, second)
        table[14] = 1 / (1 + edges.ranks[rows])
        _fill_text_contrasts(table[15:20], first.scalars[4:], second.scalars[4:])
        if has_appearance:
            table[20:30] = _compute_appearance_contrasts(
                nodes.appearance[sources], nodes.appearance[targets]
            )
        else:
            table[20:30] = 0
        compress_features(table, 20)
    for row, values in enumerate(extra, NUM_EDGE_FEATURES):
        result[row] = values
    return result.T


class _EdgeEndpoints(NamedTuple):
    """The source nodes or the target nodes of some edges, one column per edge."""

    points: np.ndarray  # start, center, end
    directions: np.ndarray  # at these three
    scalars: np.ndarray  # height, length, direction sign, curvature, then the text features


def _fill_geometry(
    ratios: np.ndarray, lengths: np.ndarray, first: _EdgeEndpoints, second: _EdgeEndpoints
) -> None:
    height, length, direction_sign, curvature = first.scalars[:4]
    other_height, other_length, other_sign, other_curvature = second.scalars[:4]
    scale = 1 / np.sqrt(height * other_height)
    (start, center, end), frames = first.points, first.directions.conj()
    rotation = second.directions[1] * frames[1]
    joint = second.directions[0] * frames[2]
    # The target, reversed if it points against the source.
    is_reversed = rotation.real < -1e-6  # rounding must not decide a right angle
    other_start, other_end = np.where(is_reversed, second.points[::-2], second.points[::2])
    other_frame = second.directions[1].conj()
    other_frame *= np.where(is_reversed, np.float32(-1), np.float32(1))

    step, jump = second.points[1] - center, second.points[0] - end
    spans = [step, step, jump, jump, other_end - start, other_start - start, other_end - end]
    offsets = np.array(spans, np.complex64)
    start_frame = second.directions[0].conj()
    offsets *= [frames[1], other_frame, frames[2], start_frame, frames[0], frames[1], frames[1]]
    np.multiply(offsets.real, scale, out=lengths[0:14:2])
    np.multiply(offsets.imag, scale * direction_sign, out=lengths[1:14:2])
    along, across, _, other_across, jump_along, jump_across = lengths[:6]

    growth = (other_height - height) * scale
    gap_along = np.abs(along) - (length + other_length) * scale / 2
    # The distance of each center from the other's circle separates concentric rings of text.
    half_square = (along * along + across * across) / (2 * scale)
    lengths[14:] = [
        2 * across - growth,
        2 * across + growth,
        gap_along,
        2 * np.abs(across) - (height + other_height) * scale,
        across - curvature * half_square,
        other_across + other_curvature * half_square,
    ]
    log_height_ratio, doubled_sign = 3 * np.log(other_height / height), 2 * direction_sign
    bearing = normalize_vectors(step)
    chord = normalize_vectors(jump_along + 1j * jump_across)
    ratios[:] = [
        log_height_ratio,
        np.abs(log_height_ratio),
        np.log(other_length / length),
        np.minimum(np.maximum(-gap_along / (np.minimum(length, other_length) * scale), 0), 1),
        rotation.real,
        rotation.imag * doubled_sign,
        2 * np.sqrt(np.abs(rotation.imag)),
        joint.real,
        joint.imag * doubled_sign,
        bearing.real * direction_sign,
        bearing.imag,
        chord.real,
        chord.imag,
        direction_sign != other_sign,
    ]


def _fill_text_contrasts(rows: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    change = (second[1:] - first[1:]) * (first[0] * second[0])
    rows[0] = change[1]
    np.abs(change[1:], out=rows[1:4])
    rows[4] = change[0] != 0


def _compute_appearance_contrasts(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    """Return differences only: absolute colors would let the network memorize a photo."""
    known = np.isfinite(first[:, 0] + second[:, 0])
    first, second = (
        np.where(known[:, None], features, 0).T.astype(np.float32) for features in (first, second)
    )
    change = second - first

    def compute_norm(color: np.ndarray) -> np.ndarray:
        return np.sqrt((color * color).sum(0))

    contrast, other_contrast = (
        first[FOREGROUND] - first[BACKGROUND],
        second[FOREGROUND] - second[BACKGROUND],
    )
    strength = compute_norm(contrast) * compute_norm(other_contrast) + 1e-4
    swapped = compute_norm(second[FOREGROUND] - first[BACKGROUND]) + compute_norm(
        second[BACKGROUND] - first[FOREGROUND]
    )
    foreground, background = compute_norm(change[FOREGROUND]), compute_norm(change[BACKGROUND])
    return [
        known,
        np.log1p(10 * foreground),
        np.log1p(10 * background),
        np.log1p(20 * compute_norm(change[FOREGROUND][1:])),
        np.log1p(20 * compute_norm(change[BACKGROUND][1:])),
        np.log1p(5 * np.minimum(foreground + background, swapped)),
        np.log1p(5 * foreground / np.sqrt(strength)),
        known - (contrast * other_contrast).sum(0) / strength,
        2 * np.abs(change[STROKE]),
        5 * np.abs(change[COVERAGE]),
    ]
