"""Blocks as boxes on a deskewed page, which is mirrored if it is read from the right."""

from dataclasses import dataclass

import numpy as np

from ctbd_mm.geometry.packing import compute_chain_lengths
from ctbd_mm.linker.features.centerlines import normalize_vectors
from ctbd_mm.linker.features.nodes import NodeBatch
from ctbd_mm.linker.preprocessing.deskewing import deskew_boxes

# From 0 to 1. Below it a page, such as a map, has no dominant direction.
_MIN_DIRECTION_AGREEMENT = 0.6
_MIN_BLOCKS_TO_DESKEW = 120
# The token slots taken from a block's last unit: its last two characters and its last word.
_FROM_LAST_UNIT = np.array([0, 0, 1, 1, 0, 1, 0, 0, 0], bool)


@dataclass
class BlockBatch:
    """B blocks, grouped by page. Lengths are in mean text heights, from the page's corner."""

    page: np.ndarray
    page_starts: np.ndarray  # (P,)
    boxes: np.ndarray  # (4, B): left, top, right, bottom
    start_x: np.ndarray  # where the first unit starts, from the left
    end_x: np.ndarray  # where the last unit ends
    size: np.ndarray  # of the text
    length: np.ndarray  # of all its units, end to end
    characters: np.ndarray
    capitals: np.ndarray  # ratio of the characters
    digits: np.ndarray
    slope: np.ndarray  # 0 for a block that runs across the page, 1 for one that runs down it
    vertical: np.ndarray  # whether its page is written in columns from the right
    tokens: np.ndarray  # (B, NUM_SLOTS)

    def __len__(self) -> int:
        return len(self.page)


def measure_blocks(units: NodeBatch, members: np.ndarray, starts: np.ndarray) -> BlockBatch:
    """Measure the chains that `members` and `starts` pack, as indices into `units`."""
    centerlines, text_features, page = units.centerlines, units.text_features, units.page[members]
    center, axis = centerlines.center[members], centerlines.axis[members]
    length, height = centerlines.length[members], centerlines.height[members]
    last = starts + compute_chain_lengths(starts, len(members)) - 1
    block_page = page[starts]
    page_starts = page.searchsorted(np.arange(page[-1] + 1))

    # A square unit has no line direction, so the step to the next unit provides it.
    step = np.concatenate([center[1:] - center[:-1], axis[-1:]])
    step[last] = axis[last]
    line_direction = np.where(length < 1.3 * height, normalize_vectors(step), axis) ** 2
    terms = [
        np.ones(len(axis)),
        axis**4,
        line_direction,
        axis,
        centerlines.direction_sign[members],
        np.log(height),
    ]
    total, *sums = np.add.reduceat(np.array(terms) * length, page_starts, 1)
    mean_skew, mean_line_direction, mean_axis, direction_sign, log_height = sums / total.real
    rotation = np.exp(-0.25j * np.angle(mean_skew) * (np.abs(mean_skew) > _MIN_DIRECTION_AGREEMENT))
    is_vertical_text = (mean_line_direction * rotation * rotation).real < -0.1
    is_rotated = is_vertical_text & (mean_axis.imag < -0.5)
    vertical = is_vertical_text & ~is_rotated
    mirror = np.where(vertical | (direction_sign.real < 0), -1.0, 1.0)[page]
    scale = np.exp(-log_height.real)[page]
    rotation = np.where(is_rotated, 1j * rotation, rotation)[page]

    center, axis = center * rotation * scale, axis * rotation
    length, height = length * scale, height * scale
    cos, sin = np.abs(axis.real), np.abs(axis.imag)
    x, half_width = center.real * mirror, (cos * length + sin * height) / 2
    y, half_height = center.imag, (sin * length + cos * height) / 2
    extents = np.array([half_width - x, half_height - y, x + half_width, y + half_height])
    boxes = np.maximum.reduceat(extents, starts, 1)
    first_blocks = block_page.searchsorted(np.arange(len(page_starts)))
    start_x, end_x = boxes[0] - extents[0, starts], boxes[2] - extents[2, last]
    _deskew_dense_pages(boxes, first_blocks)
    corner = np.maximum.reduceat(boxes[:2], first_blocks, 1).take(block_page, 1)
    boxes[:2] = corner - boxes[:2]
    boxes[2:] += corner

    widths = text_features.widths[members]
    by_unit = [length, height * length, sin * length, widths]
    by_unit += [text_features.capitals[members] * widths, text_features.digits[members] * widths]
    text_length, area, vertical_length, characters, capitals, digits = np.add.reduceat(
        by_unit, starts, 1
    )
    return BlockBatch(
        block_page,
        first_blocks,
        boxes,
        boxes[0] + start_x,
        boxes[2] - end_x,
        area / text_length,
        text_length,
        characters,
        capitals / (characters + 1e-6),
        digits / (characters + 1e-6),
        vertical_length / text_length,
        vertical[block_page],
        np.where(
            _FROM_LAST_UNIT,
            text_features.tokens[members[last]],
            text_features.tokens[members[starts]],
        ),
    )


def _deskew_dense_pages(extents: np.ndarray, page_starts: np.ndarray) -> None:
    """Deskew in place: short units estimate the skew too coarsely for the rows of a large table.

    `extents` is (4, B): minus left, minus top, right, bottom.
    """
    sizes, signs = compute_chain_lengths(page_starts, extents.shape[1]), np.array([-1, -1, 1, 1])
    for page in (sizes >= _MIN_BLOCKS_TO_DESKEW).nonzero()[0]:
        page_extents = extents.T[page_starts[page] : page_starts[page] + sizes[page]]
        if (boxes := deskew_boxes(page_extents * signs)) is not None:
            page_extents[:] = boxes * signs
