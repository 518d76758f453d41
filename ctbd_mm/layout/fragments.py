"""What the start and the end of a block say about the paragraph that it belongs to."""

import re
from dataclasses import dataclass
from statistics import mode

import numpy as np

from ctbd_mm.layout.roles import RolePrediction
from ctbd_mm.structures.page import Page

# A paragraph continues only within its flow.
FLOWS = {'text': 'body', 'list_item': 'body', 'footnote': 'notes', 'caption': 'captions'}
# The letters of a font's name, between its subset prefix and its style.
_FONT_FAMILY = re.compile(r'(?:[A-Z]{6}\+)?([^-,+]*)')


@dataclass(eq=False)
class Fragment:
    """A block, measured. Widths are in its own font size, and boxes in its page's `Lines` frame.

    Args:
        role: The block's role.
        text: Its text.
        is_linked: Whether the role network joins it to the previous block.
        box: [left, top, right, bottom] of the block.
        first_line: The same of its first line.
        last_line: The same of its last line.
        line_count: Number of lines.
        size: Font size, in the page's coordinates.
        font_family: None where the source states no styles.
        tag_id: Its structure element in a tagged PDF.
        column_width: Width of its column.
        indent: Of the first line; negative for a hanging indent.
        first_word_width: Estimated width of the first word.
        slack: Space left on the last line.
        raggedness: The largest space left on the lines before that; infinite if there are none.
        address: Page number and block index.
        is_closed: Whether a later block continues it, or is the next paragraph of its column.
    """

    role: str
    text: str
    is_linked: bool
    box: list[float]
    first_line: list[float]
    last_line: list[float]
    line_count: int
    size: float
    font_family: str | None
    tag_id: int | None
    column_width: float
    indent: float
    first_word_width: float
    slack: float
    raggedness: float
    address: tuple[int, int] = (0, 0)
    is_closed: bool = False


def measure_fragments(page: Page, prediction: RolePrediction) -> dict[tuple[int, int], Fragment]:
    """Return the fragments of the blocks of `prediction`, by their first and last unit."""
    segments, lines, roles = prediction.blocks, prediction.blocks.lines, prediction.roles
    sizes = segments.average_lines(lines.sizes).tolist()
    boxes, line_boxes = segments.boxes.tolist(), lines.boxes.tolist()
    spans = [
        slice(start, end + 1) for start, end in zip(segments.starts, segments.ends, strict=True)
    ]
    fragments = {}
    for index, (block, box, span, size) in enumerate(
        zip(page.blocks, boxes, spans, sizes, strict=True)
    ):
        if block.role not in (*FLOWS, 'heading', 'formula'):
            continue
        own_lines = line_boxes[span]
        left, top, right, bottom = own_lines[0]
        if bottom - top > right - left and lines.lengths[span.start] > 3:
            continue  # It is rotated against the rest of the page.
        other_lines = own_lines if len(own_lines) > 1 else []
        for other in (index - 1, index + 1) if not other_lines else ():
            # One line does not show its column, but a paragraph above or below it does.
            is_body = 0 <= other < len(roles) and FLOWS.get(roles[other]) == 'body'
            if is_body and overlaps_horizontally(box, boxes[other]):
                other_lines = max(other_lines, line_boxes[spans[other]], key=len)
        left = min(line[0] for line in other_lines[1:] or [*other_lines, box])
        right = max(line[2] for line in [*other_lines, box])
        font = _FONT_FAMILY.match(mode(style.font_name for style in lines.styles[span]))
        style = lines.styles[span.start]
        fragments[block.indices[0], block.indices[-1]] = Fragment(
            block.role,
            block.text,
            bool(prediction.is_linked[index]) and roles[index - 1] == block.role,
            box,
            own_lines[0],
            own_lines[-1],
            len(own_lines),
            size * lines.body_size,
            font[1] if font and style.font_size else None,
            style.tag_id,
            (right - left) / size,
            (own_lines[0][0] - left) / size,
            lines.estimate_first_word_width(span.start) / size,
            (right - own_lines[-1][2]) / size,
            (right - min((line[2] for line in other_lines[:-1]), default=-np.inf)) / size,
        )
    return fragments


def overlaps_horizontally(box: list[float], other_box: list[float]) -> bool:
    return box[0] < other_box[2] and other_box[0] < box[2]
