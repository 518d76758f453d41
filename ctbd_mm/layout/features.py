"""The graph that the role network reads: segments, and edges between neighbors.

Shapes: S segments, E edges. Lengths are in font sizes of the page's body text.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ctbd_mm.layout.lines import get_body_font
from ctbd_mm.layout.segments import Segments
from ctbd_mm.layout.text_features import compute_text_statistics, extract_tokens

NODE_FEATURE_COUNT = 88
EDGE_FEATURE_COUNT = 34
# The columns of optional evidence, which are 0 where a source lacks it.
REPETITION_COLUMNS, RULING_COLUMNS, GRAPHIC_COLUMNS = slice(0, 3), slice(3, 11), slice(11, 16)
TAG_EDGE_COLUMN = 0

_SEARCH_WINDOW = 40  # Neighbors are at most this far apart in the reading order.
_MAX_DRAWINGS = 300
_FAR = 60.0
_MONOSPACED_FONT = re.compile(
    'mono(?!type)|courier|consol|typewriter|(?:cm|sf|ec|tx)tt', re.IGNORECASE
)
_MATH_FONT = re.compile('math|cm(?:mi|sy|ex)|mt(?:mi|sy|ex)', re.IGNORECASE)


class RoleInputs(NamedTuple):
    """One page's graph. Edge i, for i < S - 1, leads from segment i to segment i + 1."""

    nodes: np.ndarray  # (S, NODE_FEATURE_COUNT)
    tokens: np.ndarray  # (S, TOKEN_SLOT_COUNT)
    edges: np.ndarray  # (E, EDGE_FEATURE_COUNT)
    sources: np.ndarray  # (E,)
    targets: np.ndarray  # (E,)


def build_role_inputs(segments: Segments, repetition: np.ndarray) -> RoleInputs:
    """Build the graph of a page, given the result of `compute_repetition_features`."""
    lines = segments.lines
    styles = [lines.styles[start] for start in segments.starts.tolist()]
    font_ids = {get_body_font(lines): 0}
    line_fonts = np.array([font_ids.setdefault(s.font_name, len(font_ids)) for s in lines.styles])
    widths = lines.boxes[:, 2] - lines.boxes[:, 0]
    size, bold, italic, advance, in_body_font = segments.average_lines(
        np.array(
            [np.log(lines.sizes), lines.bold, lines.italic, widths / lines.lengths, line_fonts == 0]
        )
    )
    advance = np.log(advance.clip(0.05) / max(widths.sum() / lines.lengths.sum(), 0.05))
    statistics = np.array(list(map(compute_text_statistics, segments.texts))).T
    has_style = np.array([style.font_size > 0 for style in styles])
    typography = np.array([4 * size, 3 * advance, bold, italic, statistics[0]])
    fonts = line_fonts[segments.starts]
    style_ids = np.unique(
        (size * 25).round() + 1000 * ((bold > 0.5) + 2 * (italic > 0.5) + 4 * fonts),
        return_inverse=True,
    )[1]
    tokens = np.array(
        [extract_tokens(t, s.tags) for t, s in zip(segments.texts, styles, strict=True)]
    )
    neighbors, gaps = _find_neighbors(segments.boxes, style_ids)
    weights = segments.lengths / segments.lengths.sum()
    nodes = [
        repetition,
        _compute_ruling_features(segments.boxes, lines.rulings),
        _compute_graphic_features(segments.boxes, lines.graphics),
        _compute_position_features(segments),
        _compute_shape_features(segments),
        _compress_lengths(gaps),
        statistics,
        typography[:4],
        _compute_size_ranks(size, weights),
        [has_style, in_body_font * has_style, np.bincount(style_ids, weights)[style_ids]],
        np.transpose([_classify_font(style.font_name) for style in styles]),
        [bold - weights @ bold, italic - weights @ italic],
    ]
    sources, targets = _build_edges(neighbors)
    tag_ids = np.array([np.nan if style.tag_id is None else style.tag_id for style in styles])
    tag_distance = np.abs(tag_ids[sources] - tag_ids[targets])
    categories = np.array([fonts, style_ids, tokens[:, 0], lines.block_ids[segments.starts]])
    contrast = typography[:, targets] - typography[:, sources]
    edges = [
        [(tag_distance == 0).astype(float) - (tag_distance > 0)],
        categories[:, sources] == categories[:, targets],
        contrast,
        np.abs(contrast[:2]) * 2,
        neighbors[:4, sources] == targets,
        _compute_edge_geometry(segments, sources, targets),
    ]
    return RoleInputs(_stack_rows(nodes), tokens, _stack_rows(edges), sources, targets)


@lru_cache(maxsize=1 << 8)
def _classify_font(name: str) -> tuple[bool, bool]:
    return bool(_MONOSPACED_FONT.search(name)), bool(_MATH_FONT.search(name))


def _stack_rows(groups: list) -> np.ndarray:
    return np.concatenate(groups, dtype=np.float32).clip(-5, 5).T.copy()


def _compress_lengths(lengths: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """Keep the resolution near 0, where alignment shows, and compress large values."""
    return np.arcsinh(np.multiply(lengths, 2)) / 2


def _find_neighbors(boxes: np.ndarray, style_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (6, S) neighbors, each the segment itself if it has none, and (4, S) gaps.

    The rows are the nearest segment to the left, above, to the right and below, then the previous
    and the next one in the same style.
    """
    count = len(boxes)
    indices, width = np.arange(count), min(count, 2 * _SEARCH_WINDOW + 1)
    candidates = (indices - _SEARCH_WINDOW).clip(0, count - width)[:, None] + np.arange(width)
    own, others = boxes.T[:, :, None], boxes.T[:, candidates]
    gaps = np.concatenate([own[:2] - others[2:], others[:2] - own[2:]])
    is_aligned = np.maximum(gaps[:2], gaps[2:])[::-1] < -0.2
    shifts = others[:2] + others[2:] - own[:2] - own[2:]
    is_beside = np.concatenate([is_aligned & (shifts < 0), is_aligned & (shifts > 0)]) & (
        gaps > -0.6
    )
    steps = (candidates - indices[:, None]) * (style_ids[candidates] == style_ids[:, None])
    steps = np.array([-steps, steps])
    distances = np.concatenate([np.where(is_beside, gaps, _FAR), np.where(steps > 0, steps, _FAR)])
    nearest = distances.min(2)
    neighbors = np.where(nearest < _FAR, candidates[indices, distances.argmin(2)], indices)
    return neighbors, nearest[:4].clip(max=_FAR)


def _build_edges(neighbors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = neighbors.shape[1]
    indices = np.arange(count)
    in_order = (indices + np.array([[-2], [-1], [2]])).clip(0, count - 1)
    pairs = np.unique(indices * count + np.concatenate([neighbors, in_order]))
    sources, targets = np.divmod(pairs, count)
    is_other = (targets != sources) & (targets != sources + 1)
    return np.append(indices[:-1], sources[is_other]), np.append(indices[1:], targets[is_other])


def _compute_position_features(segments: Segments) -> np.ndarray:
    boxes, page_box, count = segments.boxes.T, segments.lines.page_box[:, None], len(segments)
    signs = np.array([[1], [1], [-1], [-1]])
    text_box = (boxes * signs).min(1, keepdims=True) * signs
    page_size, text_size = ((box[2:] - box[:2]).clip(1) for box in (page_box, text_box))
    page_margins, text_margins = (boxes - page_box) * signs, (boxes - text_box) * signs
    indices = np.arange(count)
    page_features = [np.log(page_size[0, 0] / page_size[1, 0]), np.log(page_size[1, 0] / 70)]
    page_features += [np.log(count / 15) / 2, np.log(segments.lengths.sum() / 1500) / 2]
    return np.concatenate(
        [
            3 * page_margins / np.tile(page_size, (2, 1)) - 1,
            np.exp(-12 * page_margins[1::2].clip(0) / page_size[1]),
            _compress_lengths(text_margins),
            _compress_lengths(
                np.abs([page_margins[0] - page_margins[2], text_margins[0] - text_margins[2]])
            ),
            (boxes[2:] - boxes[:2]) / text_size,
            np.exp([-indices, indices + 1 - count]),
            np.repeat([page_features], count, 0).T,
        ]
    )


def _compute_shape_features(segments: Segments) -> np.ndarray:
    lines, starts, ends = segments.lines, segments.starts, segments.ends
    left, top, right, bottom = segments.boxes.T
    line_counts = ends - starts + 1
    width, height = (right - left).clip(0.1), (bottom - top).clip(0.1)
    first, last = lines.boxes[starts].T, lines.boxes[ends].T
    mean_left, mean_right = segments.average_lines(lines.boxes.T[::2])
    block_ids = lines.block_ids[starts]
    first_size, *first_emphasis, first_gap = lines.first_units[starts].T
    lengths = [first[0] - left, last[0] - left, right - first[2], right - last[2]]
    lengths += [mean_left - left, right - mean_right, first_gap]
    lengths += [np.maximum.reduceat(lines.max_gaps, starts)]
    return np.concatenate(
        [
            np.log([width / 12, height / 2, line_counts, segments.lengths / 40]) / 1.5,
            _compress_lengths(lengths),
            [
                line_counts == 1,
                height > 3 * width,
                height / line_counts / lines.sizes[starts] - 1.2,
            ],
            [3 * np.log(first_size), *first_emphasis, lines.bold[ends]],
            [np.diff(block_ids, prepend=-1) > 0, np.diff(block_ids, append=-1) != 0],
        ]
    )


def _compute_size_ranks(log_sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the ratios of the page's characters in a smaller and in a larger size."""
    order = log_sizes.argsort()
    cumulative = np.concatenate([[0], weights[order].cumsum()])
    limits = np.add.outer([-0.04, 0.04], log_sizes)
    smaller, not_larger = cumulative[log_sizes[order].searchsorted(limits)]
    return np.array([smaller, 1 - not_larger, 3 * (log_sizes - log_sizes.max())])


def _measure_drawings(boxes: np.ndarray, drawings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (4, S, D) gaps to the left, above, right and below, and the (2, D) drawings' sizes."""
    sizes = drawings[:, 2:] - drawings[:, :2]
    kept = np.argsort(-sizes.max(1))[:_MAX_DRAWINGS]
    own, others = boxes.T[:, :, None], drawings[kept].T[:, None]
    return np.concatenate([own[:2] - others[2:], others[:2] - own[2:]]), sizes[kept].T


def _compute_ruling_features(boxes: np.ndarray, rulings: np.ndarray) -> np.ndarray:
    """Return the proximity and the length of the nearest ruling on each side."""
    if not len(rulings):
        return np.zeros((8, len(boxes)))
    gaps, sizes = _measure_drawings(boxes, rulings)
    is_facing = (np.maximum(gaps[:2], gaps[2:])[::-1] < 0) & (sizes[::-1] > sizes + 0.8)[:, None]
    distances = np.where(np.tile(is_facing, (2, 1, 1)) & (gaps > -0.4), gaps.clip(0), np.inf)
    nearest = distances.min(2)
    lengths = sizes.max(0)[distances.argmin(2)] / max(np.ptp(boxes[:, ::2]), 1)
    return np.concatenate([2 / np.sqrt(1 + nearest), lengths.clip(0, 2) * np.isfinite(nearest)])


def _compute_graphic_features(boxes: np.ndarray, graphics: np.ndarray) -> np.ndarray:
    """Return the proximity of the nearest graphic on each side, and whether one is underneath."""
    graphics = graphics[(graphics[:, 2:] - graphics[:, :2]).min(1) > 2]
    if not len(graphics):
        return np.zeros((5, len(boxes)))
    gaps, _ = _measure_drawings(boxes, graphics)
    is_facing = np.tile(np.maximum(gaps[:2], gaps[2:])[::-1] < 0, (2, 1, 1))
    nearest = np.where(is_facing & (gaps > -0.5), gaps.clip(0), np.inf).min(2)
    return np.concatenate([4 / (2 + nearest), [(gaps.max(0) < -0.5).any(1)]])


def _compute_edge_geometry(
    segments: Segments, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    lines, steps = segments.lines, targets - sources
    source, target = segments.boxes[sources].T, segments.boxes[targets].T
    shifts = target - source
    # The lines that would meet if the two segments were one paragraph.
    closing = lines.boxes[segments.ends[np.minimum(sources, targets)]].T
    opening = lines.boxes[segments.starts[np.maximum(sources, targets)]].T
    pitches = np.diff(lines.boxes[:, 3])[np.diff(lines.block_ids) == 0]
    extra_pitch = opening[3] - closing[3] - (np.median(pitches) if len(pitches) else 1.3)
    lengths = [*shifts, *np.maximum(target[:2] - source[2:], source[:2] - target[2:])]
    lengths += [np.abs(shifts[0]), np.abs(shifts[2]), np.abs(shifts[0] + shifts[2])]
    lengths += [opening[0] - closing[0], opening[1] - closing[3], 2 * extra_pitch]
    lengths += [np.maximum(source[2], target[2]) - closing[2], opening[0] - closing[2]]
    return np.concatenate(
        [_compress_lengths(lengths), [steps == 1, steps == -1, np.sign(steps), np.abs(steps) > 2]]
    )
