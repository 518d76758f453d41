"""Segments: the pieces of a page's text lines between wide gaps and vertical rulings."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from ctbd_mm.geometry.polygons import pack_points
from ctbd_mm.layout.tables.neighbors import find_neighbors
from ctbd_mm.layout.tables.rectification import (
    MIN_ROTATED_ASPECT,
    SlopeField,
    SlopeSamples,
    compute_edge_moments,
    fit_slope_field,
    is_flat,
    rectify_points,
    sample_column_slopes,
    sample_row_slopes,
)
from ctbd_mm.layout.tables.rulings import Rulings
from ctbd_mm.layout.tables.text_features import (
    IDEOGRAPH,
    LOWER,
    RIGHT_TO_LEFT,
    UPPER,
    classify_characters,
)
from ctbd_mm.structures.page import Page

# Bounds on a gap within a segment. Splitting too often is safe: the network joins segments.
MAX_GAP_CHARACTERS = 1.3  # in character widths
MAX_GAP_SPACES = 1.7  # in the page's median spaces
MAX_GAP_RANGE = 0.38, 0.9  # in text heights
MIN_PHRASE_RATIO = 0.1  # of units with a space: the engine has found the segments itself
MIN_HEIGHT = 0.45  # a tight box around a dash is padded to this
MAX_COORDINATE = 1e6
MIN_DIAGONAL_ANGLE = np.radians(25)


@dataclass
class Segments:
    """N segments in a rectified frame: x is the reading direction, 1 the median text height.

    Args:
        units: The page's unit indices, segment by segment, in the order of the blocks' lines.
        starts: (N,) offset of each segment in `units`.
        line_ids: (N,) index of its line among the lines of all blocks.
        block_ids: (N,) index of its block.
        boxes: (N, 4) boxes `[x0, y0, x1, y1]`.
        sizes: (N,) text heights.
        rotations: (N,) 0 for horizontal text, 1 for text that reads upward, -1 for downward.
        texts: Its units' texts, joined with spaces.
        neighbors: (N, 4) as `find_neighbors` returns them.
        horizontal: The rulings along x.
        vertical: The rulings along y.
    """

    units: np.ndarray
    starts: np.ndarray
    line_ids: np.ndarray
    block_ids: np.ndarray
    boxes: np.ndarray
    sizes: np.ndarray
    rotations: np.ndarray
    texts: list[str]
    neighbors: np.ndarray
    horizontal: Rulings
    vertical: Rulings

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def stops(self) -> np.ndarray:
        return np.concatenate([self.starts[1:], [len(self.units)]])


@dataclass
class _Units:
    """A page's units in line order, as rectangles with complex centers."""

    centers: np.ndarray
    widths: np.ndarray
    heights: np.ndarray
    lengths: np.ndarray  # in characters
    line_ids: np.ndarray
    is_rotated: np.ndarray
    is_diagonal: np.ndarray
    angles: np.ndarray  # of the polygons' edges in the frame, modulo 90 degrees
    rulings: np.ndarray  # (R, 2) end points

    def get_boxes(self, starts: np.ndarray) -> np.ndarray:
        """Return the box around each run of units."""
        x, y, dx, dy = self.centers.real, self.centers.imag, self.widths / 2, self.heights / 2
        low, high = np.minimum.reduceat, np.maximum.reduceat
        corners = low(x - dx, starts), low(y - dy, starts)
        return np.stack([*corners, high(x + dx, starts), high(y + dy, starts)], 1)


def build_segments(page: Page) -> Segments | None:
    """Split the lines of `page.blocks`. Return None for a page of vertical or degenerate text."""
    lines = [line for block in page.blocks for line in block.lines or [block.indices]]
    order = list(chain.from_iterable(lines))
    texts = [page.texts[index] for index in order]
    line_ids = np.arange(len(lines)).repeat(list(map(len, lines)))
    if (units := _orient_units(page, order, texts, line_ids)) is None:
        return None
    is_start = _find_segment_starts(units, texts)
    _rectify_units(units, is_start.nonzero()[0])

    x, y = units.centers.real, units.centers.imag
    horizontal = Rulings(np.ascontiguousarray(units.rulings).view(float))
    vertical = Rulings(np.ascontiguousarray(1j * units.rulings.conj()).view(float))
    if len(vertical):
        is_start[1:] |= (
            vertical.separates(y[1:], *np.sort([x[:-1], x[1:]], 0)) & ~units.is_diagonal[1:]
        )
    if len(horizontal) and units.is_rotated.any():
        is_start[1:] |= horizontal.separates(x[1:], *np.sort([y[:-1], y[1:]], 0))
    starts = is_start.nonzero()[0]
    boxes, is_rotated = units.get_boxes(starts), units.is_rotated[starts]
    # A diagonal header belongs to the column under its lower end.
    for segment in units.is_diagonal[starts].nonzero()[0]:
        is_rising = units.angles[starts[segment]] < 0
        left = boxes[segment, 0] if is_rising else boxes[segment, 2] - 1
        boxes[segment, ::2] = left, left + 1
    sizes = np.where(is_rotated, boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
    block_ids = np.arange(len(page.blocks)).repeat([len(block.indices) for block in page.blocks])
    cuts = [*starts.tolist(), len(order)]
    reads_downward = y[np.array(cuts[1:]) - 1] > y[starts]
    return Segments(
        np.array(order),
        starts,
        line_ids[starts],
        block_ids[starts],
        boxes,
        np.maximum(sizes, MIN_HEIGHT),
        is_rotated * np.where(reads_downward, -1, 1),
        [' '.join(texts[start:stop]) for start, stop in pairwise(cuts)],
        find_neighbors(boxes),
        horizontal.drop_underlines(boxes),
        vertical,
    )


def _orient_units(
    page: Page, order: list[int], texts: list[str], line_ids: np.ndarray
) -> _Units | None:
    """Rotate, scale and center the page, and mirror it if most text is right-to-left."""
    vertices, starts = pack_points([page.polygons[index] for index in order])
    points = vertices[:, 0] + 1j * vertices[:, 1]
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    moments = compute_edge_moments(points, starts)
    rotation = np.exp(-0.25j * np.angle((moments / np.sqrt(np.abs(moments) + 1e-12)).sum()))
    centers, widths, heights = _measure_polygons(points * rotation, starts)
    angles = np.angle(moments * rotation**4) / 4
    is_long = lengths > 2
    is_tall = is_long & (heights > MIN_ROTATED_ASPECT * widths)
    class_counts = np.bincount(classify_characters(''.join(texts[:500])), minlength=IDEOGRAPH + 1)
    cased_count = class_counts[UPPER] + class_counts[LOWER]
    is_mirrored = bool(class_counts[RIGHT_TO_LEFT] > cased_count)

    is_sideways = is_tall.sum() > 2 * (is_long & ~is_tall).sum()
    if is_sideways and class_counts[IDEOGRAPH] > cased_count:
        return None
    turn = 1j if is_sideways else 1 + 0j
    if _is_upside_down(page, order, centers * turn, line_ids, rotation * turn, is_mirrored):
        turn = -turn
    if is_sideways:
        widths, heights = heights, widths
        is_tall = is_long & (heights > MIN_ROTATED_ASPECT * widths)

    scale = np.median(np.where(is_tall, widths, heights))
    origin = np.median(centers.real) + 1j * np.median(centers.imag)
    if (
        not max(np.abs(centers - origin).max(), widths.max(), heights.max())
        < MAX_COORDINATE * scale
    ):
        return None
    rulings = np.zeros((0, 4)) if page.rulings is None else page.rulings
    rulings = ((rulings[:, ::2] + 1j * rulings[:, 1::2]) * rotation - origin) * turn / scale
    rulings = rulings[np.abs(rulings).max(1) < MAX_COORDINATE]
    centers = (centers - origin) * turn / scale
    is_diagonal = is_long & (np.abs(angles) > MIN_DIAGONAL_ANGLE)
    for index in is_diagonal.nonzero()[0]:
        stop = starts[index + 1] if index + 1 < len(starts) else None
        outline = points[starts[index] : stop] * rotation * turn
        angles[index] = np.angle(((outline - outline.mean()) ** 2).sum()) / 2
    if is_mirrored:
        centers, rulings, angles = -centers.conj(), -rulings.conj(), -angles
    is_diagonal = np.bincount(line_ids, is_diagonal)[line_ids] > 0
    is_rotated = np.bincount(line_ids, is_tall * lengths) > 0.4 * np.bincount(line_ids, lengths)
    is_rotated = is_rotated[line_ids] | is_diagonal
    heights = np.maximum(heights / scale, MIN_HEIGHT)
    return _Units(
        centers,
        widths / scale,
        heights,
        lengths,
        line_ids,
        is_rotated,
        is_diagonal,
        angles,
        rulings,
    )


def _measure_polygons(
    points: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the center, width and height of each packed polygon's bounding box."""
    x0, y0 = (np.minimum.reduceat(values, starts) for values in (points.real, points.imag))
    x1, y1 = (np.maximum.reduceat(values, starts) for values in (points.real, points.imag))
    return (x0 + x1 + 1j * (y0 + y1)) / 2, x1 - x0, y1 - y0


def _is_upside_down(
    page: Page,
    order: list[int],
    centers: np.ndarray,
    line_ids: np.ndarray,
    rotation: complex,
    is_mirrored: bool,
) -> bool:
    """Vote by recognized reading directions, and by the linker's order of words and lines."""
    steps, in_line = np.diff(centers), line_ids[1:] == line_ids[:-1]
    votes = np.sign(steps.real[in_line]).sum() * (-1 if is_mirrored else 1)
    is_vertical = np.abs(steps.imag) > 0.05 * np.abs(steps.real)
    votes += np.sign(steps.imag[~in_line & is_vertical]).sum()
    if page.directions is not None and not is_mirrored:
        votes += 2 * np.sign((page.directions[order] @ [1, 1j] * rotation).real).sum()
    return bool(votes < 0)


def _find_segment_starts(units: _Units, texts: list[str]) -> np.ndarray:
    """Return whether each unit starts a segment."""
    if sum(' ' in text for text in texts) > MIN_PHRASE_RATIO * len(texts):
        return np.ones(len(texts), bool)
    is_rotated = units.is_rotated
    extents = np.where(is_rotated, units.heights, units.widths)
    sizes = np.where(is_rotated, units.widths, units.heights).clip(MIN_HEIGHT)
    size = np.maximum(sizes[1:], sizes[:-1])
    steps = np.diff(units.centers) * np.where(is_rotated[1:], 1j, 1)
    extent = extents[1:] + extents[:-1]
    character_width = extent / np.maximum(units.lengths[1:] + units.lengths[:-1], 1)
    gaps, in_line = np.abs(steps.real) - extent / 2, units.line_ids[1:] == units.line_ids[:-1]
    max_gap = MAX_GAP_CHARACTERS * character_width
    if len(spaces := (gaps / size)[in_line & (gaps > 0.1 * size) & (gaps < size)]):
        is_monospaced = np.abs(gaps - character_width) < 0.01 * character_width
        by_spaces = MAX_GAP_SPACES * np.partition(spaces, len(spaces) // 2)[len(spaces) // 2] * size
        max_gap = np.where(is_monospaced, max_gap, np.minimum(max_gap, by_spaces))
    is_split = gaps > max_gap.clip(*np.outer(MAX_GAP_RANGE, size))
    is_split |= np.abs(steps.imag) > 0.7 * size
    is_split &= ~units.is_diagonal[1:]
    # A dot leader would tie an item to its price.
    if '..' in (joined := ''.join(texts)) or '…' in joined:
        has_dots = np.array([text.endswith(('..', '…')) or text == '.' for text in texts])
        is_split |= has_dots[:-1] & ~has_dots[1:]
    return np.append(True, is_split | ~in_line)


def _rectify_units(units: _Units, starts: np.ndarray) -> None:
    """Remove skew and perspective: first by the slopes of text lines, then by rows and columns."""
    stops = np.concatenate([starts[1:], [len(units.centers)]]) - 1
    is_phrase = (stops > starts) & ~units.is_rotated[starts]
    first, last = units.centers[starts[is_phrase]], units.centers[stops[is_phrase]]
    is_slanted = (np.abs(units.angles) > 1e-4) & ~units.is_rotated
    own_vectors = (units.widths * np.exp(1j * units.angles))[is_slanted]
    lines = SlopeSamples(
        np.concatenate([last - first, own_vectors]),
        np.concatenate([first.imag, units.centers.imag[is_slanted]]),
    )
    if is_flat(lines):
        return
    rows = fit_slope_field(_add_ruling_samples(lines, units.rulings))
    _warp_units(units, rows, SlopeField())
    for _ in range(2):
        boxes = units.get_boxes(starts)
        neighbors = find_neighbors(boxes)
        if is_flat(row_samples := sample_row_slopes(boxes, neighbors)):
            return
        rows = fit_slope_field(_add_ruling_samples(row_samples, units.rulings))
        column_samples = sample_column_slopes(boxes, neighbors)
        columns = fit_slope_field(_add_ruling_samples(column_samples, 1j * units.rulings.conj()))
        _warp_units(units, rows, columns)


def _add_ruling_samples(samples: SlopeSamples, rulings: np.ndarray) -> SlopeSamples:
    return SlopeSamples(
        np.concatenate([samples.vectors, rulings[:, 1] - rulings[:, 0]]),
        np.concatenate([samples.positions, rulings.imag.mean(1)]),
    )


def _warp_units(units: _Units, rows: SlopeField, columns: SlopeField) -> None:
    # The bounding box of slanted text is taller than the text.
    excess = units.widths * np.abs(rows.get_slopes(units.centers.imag))
    units.heights = np.maximum(units.heights - excess, np.minimum(units.heights, 0.7))
    units.centers = rectify_points(units.centers, rows, columns)
    units.rulings = rectify_points(units.rulings, rows, columns)
