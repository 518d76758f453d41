"""The text lines of a linked page, measured in an upright frame."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ctbd_mm.geometry.packing import compute_chain_ids, compute_chain_lengths, pack_chains
from ctbd_mm.geometry.polygons import pack_points
from ctbd_mm.structures.page import Page, TextStyle

_RIGHT_TO_LEFT = re.compile('[\u0590-\u08ff]')
_NO_STYLE = TextStyle(0)


@dataclass
class Lines:
    """L lines, block by block. Text runs along x and lines advance along y, whatever the page's
    rotation and script. Lengths are in font sizes of the page's body text.

    Args:
        texts: The text of each line.
        block_ids: (L,) index of the line's block.
        boxes: (L, 4) left, top, right, bottom.
        sizes: (L,) font size, or the height of the text where the source has no styles.
        lengths: (L,) number of characters.
        bold: (L,) ratio of bold characters.
        italic: (L,) ratio of italic characters.
        styles: The style of each line's longest unit; its `font_size` is 0 if it has none.
        first_units: (L, 4) the first unit's size relative to the line's, whether it is bold,
            whether it is italic, and the gap after it.
        max_gaps: (L,) the widest gap between two consecutive units.
        page_box: (4,) the page.
        rulings: (R, 4) boxes of the ruling lines.
        graphics: (G, 4) boxes of the images and drawings.
        body_size: The unit of length, in the page's coordinates.
    """

    texts: list[str]
    block_ids: np.ndarray
    boxes: np.ndarray
    sizes: np.ndarray
    lengths: np.ndarray
    bold: np.ndarray
    italic: np.ndarray
    styles: list[TextStyle]
    first_units: np.ndarray
    max_gaps: np.ndarray
    page_box: np.ndarray
    rulings: np.ndarray
    graphics: np.ndarray
    body_size: float

    def estimate_first_word_width(self, line: int) -> float:
        left, _, right, _ = self.boxes[line]
        word = self.texts[line].partition(' ')[0]
        return (right - left) * min(len(word), 15) / self.lengths[line]


def measure_lines(page: Page) -> Lines:
    """Measure the lines of `page.blocks`, of which there must be at least one."""
    units, starts = pack_chains([line for block in page.blocks for line in block.lines])
    block_ids = np.arange(len(page.blocks)).repeat([len(block.lines) for block in page.blocks])
    texts = list(chain.from_iterable(block.line_texts for block in page.blocks))
    line_ids = compute_chain_ids(starts, len(units))
    points, point_starts = pack_points(page.polygons)
    frame = _estimate_frame(points, point_starts, units, line_ids, block_ids, texts)
    points = points @ frame
    extremes = (extreme.reduceat(points, point_starts) for extreme in (np.minimum, np.maximum))
    unit_boxes = np.hstack(list(extremes))[units]

    unit_lengths = np.fromiter(map(len, page.texts), float)[units] + 0.01
    widths, heights = (unit_boxes[:, 2:] - unit_boxes[:, :2]).T
    # A rotated word is as large as its box is wide.
    sizes = np.where((heights > 1.5 * widths) & (unit_lengths > 3), widths, heights)
    sizes = np.maximum(sizes, 1e-6)
    line_sizes = np.maximum.reduceat(sizes, starts)
    line_weights = np.add.reduceat(unit_lengths, starts)
    emphasis, styles = np.zeros((2, len(units))), [_NO_STYLE] * len(starts)
    if page.styles:
        unit_styles = [page.styles[unit] or _NO_STYLE for unit in units.tolist()]
        font_sizes, *flags = np.array(list(zip(*unit_styles, strict=True))[:3], float)
        emphasis = np.array(flags)
        # Type 3 fonts can state a size that has nothing to do with their glyphs.
        sizes = np.where((font_sizes > 0.3 * sizes) & (font_sizes < 3 * sizes), font_sizes, sizes)
        longest = np.lexsort((-unit_lengths, line_ids))[starts]
        line_sizes, styles = sizes[longest], [unit_styles[unit] for unit in longest.tolist()]
    bold, italic = np.add.reduceat(emphasis * unit_lengths, starts, 1) / line_weights

    by_size = line_sizes.argsort()
    cumulative = line_weights[by_size].cumsum()
    body_size = float(line_sizes[by_size[cumulative.searchsorted(cumulative[-1] / 2)]])
    gaps = np.concatenate(
        [(unit_boxes[1:, 0] - unit_boxes[:-1, 2]) * (np.diff(line_ids) == 0), [0]]
    )
    gaps = gaps.clip(0) / body_size
    frame = frame / body_size
    return Lines(
        texts,
        block_ids,
        merge_boxes(unit_boxes, starts) / body_size,
        line_sizes / body_size,
        np.maximum(np.fromiter(map(len, texts), float), 1),
        bold,
        italic,
        styles,
        np.column_stack([sizes[starts] / line_sizes, *emphasis[:, starts], gaps[starts]]),
        np.maximum.reduceat(gaps, starts),
        _transform_boxes(np.array([[0, 0, *page.extent]]), frame)[0],
        _transform_boxes(page.rulings, frame),
        _transform_boxes(page.graphics, frame),
        body_size,
    )


def merge_boxes(boxes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the bounding box of each run of `boxes` that begins at one of `starts`."""
    return np.hstack(
        [np.minimum.reduceat(boxes[:, :2], starts), np.maximum.reduceat(boxes[:, 2:], starts)]
    )


def get_body_font(lines: Lines) -> str:
    """Return the name of the font that has the most characters."""
    counts: Counter[str] = Counter()
    for style, text in zip(lines.styles, lines.texts, strict=True):
        counts[style.font_name] += len(text)
    return counts.most_common(1)[0][0]


def _estimate_frame(
    points: np.ndarray,
    point_starts: np.ndarray,
    units: np.ndarray,
    line_ids: np.ndarray,
    block_ids: np.ndarray,
    texts: list[str],
) -> np.ndarray:
    """Return the (2, 2) matrix whose columns are the directions of writing and of line advance."""
    positions, counts = points @ [1, 1j], compute_chain_lengths(point_starts, len(points))
    centers = np.add.reduceat(positions, point_starts) / counts
    steps = np.diff(centers[units])
    is_inline, is_in_block = np.diff(line_ids) == 0, np.diff(block_ids[line_ids]) == 0
    # Squaring doubles the angles, so that opposite directions add up.
    moment = ((positions - centers.repeat(counts)) ** 2).sum() + (steps[is_inline] ** 2).sum()
    along = np.exp(0.5j * np.angle(moment))
    if abs(along.imag) < 0.01:
        along = 1 + 0j
    line_advance = np.sign((steps[is_in_block & ~is_inline] / along).imag).sum()
    if line_advance < 0 or (line_advance == 0 and (steps[~is_in_block] / along).imag.sum() < 0):
        along = -along
    across = along * 1j
    direction = np.sign((steps[is_inline] / along).real).sum()
    if direction < 0 or (direction == 0 and 2 * sum(map(_is_right_to_left, texts)) > len(texts)):
        along = -along
    return np.array([[along.real, across.real], [along.imag, across.imag]])


def _is_right_to_left(text: str) -> bool:
    return _RIGHT_TO_LEFT.search(text) is not None


def _transform_boxes(boxes: np.ndarray | None, frame: np.ndarray) -> np.ndarray:
    if boxes is None:
        return np.zeros((0, 4))
    corners = np.reshape(boxes, (-1, 2, 2)) @ frame
    return np.sort(corners, 1).reshape(-1, 4)
