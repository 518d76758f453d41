"""Segments: blocks, cut between lines wherever the role could change."""

from dataclasses import dataclass

import numpy as np

from ctbd_mm.geometry.packing import compute_chain_lengths
from ctbd_mm.layout.lines import Lines, merge_boxes
from ctbd_mm.layout.text_features import MARKER


@dataclass
class Segments:
    """S runs of consecutive lines, in reading order.

    Args:
        lines: The page's lines.
        starts: (S,) index of each segment's first line.
        ends: (S,) index of its last line.
        boxes: (S, 4) in the frame of `lines`.
        lengths: (S,) number of characters.
        texts: The text of each segment.
    """

    lines: Lines
    starts: np.ndarray
    ends: np.ndarray
    boxes: np.ndarray
    lengths: np.ndarray
    texts: list[str]

    @classmethod
    def from_starts(cls, lines: Lines, starts: np.ndarray) -> 'Segments':
        ends = starts + compute_chain_lengths(starts, len(lines.texts)) - 1
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        texts = [' '.join(lines.texts[start : end + 1]) for start, end in spans]
        lengths = np.add.reduceat(lines.lengths, starts)
        return cls(lines, starts, ends, merge_boxes(lines.boxes, starts), lengths, texts)

    def __len__(self) -> int:
        return len(self.starts)

    def average_lines(self, values: np.ndarray) -> np.ndarray:
        """Average (..., L) values over each segment's characters."""
        return np.add.reduceat(values * self.lines.lengths, self.starts, -1) / self.lengths

    def find_column_breaks(self) -> np.ndarray:
        """Return (S - 1,): whether the next segment starts above a segment's last line."""
        boxes = self.lines.boxes
        return boxes[self.starts[1:], 3] < boxes[self.ends[:-1], 1]


def split_segments(lines: Lines) -> Segments:
    """Cut the blocks at each change of style, list marker and line that ends early."""
    is_start = np.diff(lines.block_ids, prepend=-1) > 0
    block_boxes = merge_boxes(lines.boxes, is_start.nonzero()[0])[lines.block_ids]
    slack = block_boxes[:, 2] - lines.boxes[:, 2]
    has_styles = np.array([style.font_size > 0 for style in lines.styles])
    size_tolerance = np.where(has_styles[1:], 0.04, 0.25)
    is_start[1:] |= (
        (np.abs(np.diff(np.log(lines.sizes))) > size_tolerance)
        | (np.diff(lines.bold > 0.9))
        | (np.diff(lines.italic > 0.9))
    )
    for line in (~is_start).nonzero()[0].tolist():
        text, previous_text = lines.texts[line], lines.texts[line - 1]
        is_start[line] = (
            MARKER.match(text) is not None
            or text.isupper() != previous_text.isupper()
            or lines.styles[line].tag_id != lines.styles[line - 1].tag_id
            or (
                slack[line - 1] > 2
                and slack[line - 1] > lines.estimate_first_word_width(line) + 1.5
            )
        )
    return Segments.from_starts(lines, is_start.nonzero()[0])
