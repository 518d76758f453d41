"""Heading levels, from tags, section numbers and the styles of a document's earlier headings."""

import math
import re

from ctbd_mm.layout.roles import RolePrediction, update_block
from ctbd_mm.layout.text_features import MARKER
from ctbd_mm.structures.page import Page

MAX_LEVEL = 6
_HEADING_TAG = re.compile(r'H([1-6])')
_SIZE_TOLERANCES = {True: 0.04, False: 0.18}  # by whether the source states its font sizes

# Logarithm of the font size, then tie breakers. A more prominent style compares greater.
_Style = tuple[float, int, bool, bool, bool]


class HeadingRanker:
    """Gives a heading the rank of its style among those seen so far in one document."""

    def __init__(self) -> None:
        self._log_sizes: list[float] = []
        self._styles: set[_Style] = set()

    def assign_levels(self, page: Page, prediction: RolePrediction) -> Page:
        """Set `heading_level` on the next page, whose blocks are those of `prediction`."""
        blocks = list(page.blocks)
        headings = [index for index, block in enumerate(blocks) if block.role == 'heading']
        styles = [self._get_style(prediction, index) for index in headings]
        self._styles.update(styles)
        for index, style in zip(headings, styles, strict=True):
            tags = prediction.blocks.lines.styles[prediction.blocks.starts[index]].tags
            tag = next(filter(None, map(_HEADING_TAG.fullmatch, tags)), None)
            rank = 1 + sum(other > style for other in self._styles)
            level = int(tag[1]) if tag else min(max(rank, -style[1]), MAX_LEVEL)
            blocks[index] = update_block(blocks[index], heading_level=int(level))
        return page.with_blocks(blocks)

    def _get_style(self, prediction: RolePrediction, index: int) -> _Style:
        lines, line = prediction.blocks.lines, prediction.blocks.starts[index]
        text = prediction.blocks.texts[index]
        log_size = math.log(lines.sizes[line] * lines.body_size)
        tolerance = _SIZE_TOLERANCES[lines.styles[line].font_size > 0]
        known_size = next(
            (size for size in self._log_sizes if abs(size - log_size) < tolerance), None
        )
        if known_size is None:
            self._log_sizes.append(known_size := log_size)
        marker = MARKER.match(text)
        is_subsection = marker and marker.lastgroup == 'section'
        depth = 1 + marker[0].strip('. ').count('.') if marker and is_subsection else 1
        return known_size, -depth, lines.bold[line] > 0.5, text.isupper(), lines.italic[line] < 0.5
