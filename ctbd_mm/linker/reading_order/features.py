"""The order network's graph: blocks, and the transitions that any XY-cut variant proposes."""

from typing import NamedTuple

import numpy as np

from ctbd_mm.linker.features.graph import compress_features
from ctbd_mm.linker.model.ops import Graph
from ctbd_mm.linker.reading_order.blocks import BlockBatch
from ctbd_mm.linker.reading_order.xy_cut import COLUMNS, NUM_VARIANTS, TOPS, Proposals

NUM_BLOCK_FEATURES = 25 + 3 * NUM_VARIANTS
NUM_STEP_FEATURES = 32 + 4 * NUM_VARIANTS
# A block's candidate successors: the blocks at these rank offsets in these variants' orders.
_VARIANTS, _OFFSETS = np.array(
    [
        *((variant, offsets) for variant in range(NUM_VARIANTS) for offsets in (1, 2)),
        (COLUMNS, -1),
        (TOPS, -1),
        (COLUMNS, 3),
        (TOPS, 3),
    ]
).T


class OrderInputs(NamedTuple):
    features: np.ndarray  # (B, NUM_BLOCK_FEATURES)
    tokens: np.ndarray
    steps: np.ndarray  # (E, NUM_STEP_FEATURES)
    graph: Graph


def build_order_inputs(blocks: BlockBatch, proposals: Proposals) -> OrderInputs:
    sources, targets = _propose_transitions(blocks.page, proposals)
    graph = Graph.from_edges(sources, targets, blocks.page)
    cuts = _extract_cut_features(proposals)
    return OrderInputs(
        _extract_block_features(blocks, proposals, cuts, graph),
        blocks.tokens,
        _extract_step_features(blocks, proposals, cuts, sources, targets),
        graph,
    )


def _propose_transitions(page: np.ndarray, proposals: Proposals) -> tuple[np.ndarray, np.ndarray]:
    indices = np.arange(len(page))[:, None]
    offsets = (proposals.ranks[_VARIANTS].T + _OFFSETS).clip(0, len(page) - 1)
    targets = np.where(
        page[offsets] == page[:, None], proposals.orders[_VARIANTS, offsets], indices
    )
    targets.sort()
    is_distinct = targets != indices
    is_distinct[:, 1:] &= targets[:, 1:] != targets[:, :-1]
    return is_distinct.nonzero()[0], targets[is_distinct]


def _extract_cut_features(proposals: Proposals) -> np.ndarray:
    """Return (2, NUM_VARIANTS, B) by rank: each cut's depth and width, signed by its axis."""
    depths = proposals.depths
    axis_sign = 1 - 2 * (depths & 1)
    return np.array(
        [axis_sign * (depths >= 0) * (2 - depths / 3), axis_sign * np.log1p(proposals.gaps)]
    )


def _extract_block_features(
    blocks: BlockBatch, proposals: Proposals, cuts: np.ndarray, graph: Graph
) -> np.ndarray:
    page, (left, top, right, bottom) = blocks.page, blocks.boxes
    width, height = right - left, bottom - top
    starts = blocks.page_starts
    extents = np.array([-left, -top, right, bottom, width, height])
    maxima = np.maximum.reduceat(extents, starts, 1)[:, page]
    margins = maxima[:4] - extents[:4]
    page_width, page_height = maxima[:2] + maxima[2:4]
    count = graph.page_sizes[page, 0]
    progress = (proposals.ranks - starts[page]) / count
    logs = [width, height, blocks.size, blocks.length, blocks.characters + 1, count]
    logs += [height / blocks.size, blocks.length / width, page_width / page_height]
    logs += [(blocks.length / (blocks.characters + 0.5)) ** (blocks.characters > 0)]
    rows = [
        np.log(logs) * _LOG_SCALES - _LOG_CENTERS,
        2 * margins / [page_width, page_height, page_width, page_height],
        2 * progress - 1,
        proposals.ranks == starts[page],
        np.take_along_axis(cuts[0], proposals.ranks, 1),
        [
            2 * width / page_width,
            width / maxima[4],
            height / maxima[5],
            blocks.capitals,
            blocks.digits,
        ],
        [blocks.slope, blocks.vertical, blocks.start_x - left, right - blocks.end_x],
        margins[:2] / 3,
    ]
    return compress_features(np.concatenate(rows, dtype=np.float32), 4)


_LOG_SCALES = np.array([[0.7, 0.8, 3, 0.5, 0.5, 0.6, 1, 1, 1, 1.5]]).T
_LOG_CENTERS = np.array([[1.5, 1, 0, 1.5, 1.5, 1.5, 0.7, 0.7, 0, -1]]).T


def _extract_step_features(
    blocks: BlockBatch,
    proposals: Proposals,
    cuts: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    first, second = blocks.boxes.take(sources, 1), blocks.boxes.take(targets, 1)
    target_ranks = proposals.ranks.take(targets, 1)
    offsets = target_ranks - proposals.ranks.take(sources, 1)
    is_next = offsets == 1
    at_target = cuts.reshape(2, -1).take(
        target_ranks + len(blocks) * np.arange(len(offsets))[:, None], 1
    )
    extents, other_extents = first[2:] - first[:2], second[2:] - second[:2]
    overlaps = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
    shifts = second - first
    centers = (shifts[:2] + shifts[2:]) / 2
    growth = np.log(blocks.size[targets] / blocks.size[sources])
    rows = [
        is_next,
        np.copysign(np.log(np.abs(offsets) + 0.5), offsets) * 0.7,
        (at_target * is_next).reshape(-1, len(sources)),
        np.maximum(overlaps, 0) / extents,
        np.maximum(overlaps, 0) / other_extents,
        np.log(other_extents / extents),
        centers / (np.hypot(*centers) + 1e-3),
        np.exp(-2 * np.abs(shifts)),
        np.exp(-2 * np.abs(centers)),
        [3 * growth, 3 * np.abs(growth)],
        # Lengths from here on.
        shifts,
        centers,
        second[:2] - first[2:],
        first[:2] - second[2:],
        overlaps,
        np.abs(shifts[:2]) * 3,
        [blocks.start_x[targets] - blocks.end_x[sources], blocks.start_x[targets] - first[0]],
    ]
    return compress_features(np.concatenate(rows, dtype=np.float32), 16)
