"""Five XY-cut variants, each of which proposes a page order.

All variants process all pages at once, to a fixed depth, so the time grows as N log N.
"""

from typing import NamedTuple

import numpy as np

from ctbd_mm.linker.reading_order.blocks import BlockBatch

# ROWS cuts at every gap. COLUMNS cuts horizontally only beside the widest blocks, and BANDS only at
# the widest gaps. TOPS is ROWS on the blocks' first lines. GUTTERS is COLUMNS with only paragraphs
# as obstacles: a running head, a caption or a stamp shrinks to its start point.
ROWS, COLUMNS, BANDS, TOPS, GUTTERS = range(5)
NUM_VARIANTS = 5
_MAX_DEPTH = 6
# Weights of a constant, the gap size and the adjacent block width in the score of a horizontal gap.
# A gap is cut if its score reaches the given ratio of the best score in its region.
_SCORE_WEIGHTS = np.array([[1, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0], [0, 0, 1]], float)
_MIN_SCORE_RATIOS = np.array([0.5, 0.71, 0.57, 0.5, 0.71])
# Boxes are inset by these lengths, in text heights, to separate padded ones. The factor avoids
# small rational ratios, at which rounding would decide the exact ties of a pixel grid.
_X_INSETS = np.array([[0.55], [0.7], [1.1], [3], [0.9]]) * 1.0137
_Y_INSETS = np.array([[0.21], [0.35], [0.29], [0.24], [0.35]]) * 1.0137
# Ties go to the block that is higher, or farther left.
_TIE_BREAK = 1.37e-4
_MIN_PARAGRAPH_LINES = 2.137  # its units' length over its box's longer side
_KEY_BITS = 40
_KEYS_PER_HEIGHT = 2.0**16


class Proposals(NamedTuple):
    """Each is (NUM_RULES, B)."""

    orders: np.ndarray  # the blocks in each variant's order, page by page
    ranks: np.ndarray  # each block's position in that order
    depths: np.ndarray  # of the cut before each rank: even horizontal, odd vertical
    gaps: np.ndarray  # that cut's width


def compute_xy_cut_orders(blocks: BlockBatch) -> Proposals:
    """Return each variant's order of `blocks`, with the cuts that produced it."""
    count, (left, top, right, bottom) = len(blocks), blocks.boxes
    width = right - left
    inset = np.minimum(_X_INSETS, 0.3137 * width)
    trim = _Y_INSETS * np.minimum(blocks.size, bottom - top)
    lows = np.array([top + trim + _TIE_BREAK * left, left + inset + _TIE_BREAK * top])
    highs = np.array([bottom - trim, right - inset])
    highs[0, TOPS] = np.minimum(highs[0, TOPS], top + (1 - _Y_INSETS[TOPS]) * blocks.size)
    is_single_line = blocks.length < _MIN_PARAGRAPH_LINES * np.maximum(width, bottom - top)
    highs[:, GUTTERS] = np.where(is_single_line, lows[:, GUTTERS], highs[:, GUTTERS])
    lows, highs = _quantize_lengths(lows.reshape(2, -1)), _quantize_lengths(highs.reshape(2, -1))

    variant = np.arange(NUM_VARIANTS).repeat(count)
    (constant, by_gap, by_width), min_ratios = _SCORE_WEIGHTS[variant].T, _MIN_SCORE_RATIOS[variant]
    widths = np.concatenate([width] * NUM_VARIANTS)
    order = np.arange(NUM_VARIANTS * count)
    starts_region = np.zeros(len(order), bool)
    starts_region[(blocks.page_starts + count * np.arange(NUM_VARIANTS)[:, None]).ravel()] = True
    depths, gaps = np.where(starts_region, -1, _MAX_DEPTH), np.zeros(len(order))
    gap, adjacent_width = np.zeros((2, len(order)))
    for depth in range(_MAX_DEPTH + 1):
        region = starts_region.cumsum()
        if region[-1] == len(order):
            break
        offset = region << _KEY_BITS
        low = lows[depth % 2][order] + offset
        ranked = low.argsort(kind='stable')
        order = order[ranked]
        if depth == _MAX_DEPTH:  # uncut regions stay sorted by their top edges
            break
        max_high = np.maximum.accumulate(highs[depth % 2][order] + offset)
        gap[1:] = low[ranked[1:]] - max_high[:-1]
        cut = (gap > 0) & ~starts_region
        if depth % 2 == 0:
            ordered_widths = widths[order]
            np.maximum(ordered_widths[1:], ordered_widths[:-1], out=adjacent_width[1:])
            score = (constant + by_gap * gap + by_width * adjacent_width) * cut
            cut &= (
                score
                >= min_ratios * np.maximum.reduceat(score, starts_region.nonzero()[0])[region - 1]
            )
            if not depth:
                cut.reshape(NUM_VARIANTS, -1)[[COLUMNS, GUTTERS]] = False
        depths[cut], gaps[cut] = depth, gap[cut]
        starts_region |= cut
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    shape = NUM_VARIANTS, count
    columns = order % count, ranks % count, depths, gaps / _KEYS_PER_HEIGHT
    return Proposals(*(column.reshape(shape) for column in columns))


def _quantize_lengths(lengths: np.ndarray) -> np.ndarray:
    """Convert to integers whose high bits can hold a region id without loss of precision."""
    return np.minimum(lengths * _KEYS_PER_HEIGHT, 2.0**_KEY_BITS - 1).astype(np.int64)
