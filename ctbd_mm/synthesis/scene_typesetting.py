"""Typeset neighboring blocks of words on a flat layer, before it is bent and placed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from random import Random

import numpy as np

from ctbd_mm.synthesis.rendering import load_font, render_text

_VOCABULARY = """
    open sale cafe shop park road east west exit stop slow food wine beer fish milk book bank
    hotel fresh bread daily pizza house river north south music store light green royal grand
    market garden coffee bakery street museum centre school bridge please danger tickets station
    tea bar new old bus way inn art the and for all day hot ice one two out off our you now
    free here only keep left right door city farm home club best good time hall town gate lane
""".split()  # noqa: SIM905
_FONT_SIZE = 48
_LETTER_WIDTH = 42
_MARGIN = 3


@dataclass(frozen=True)
class Word:
    """A word's mask and the rectangle that it fills on the layer."""

    text: str
    mask: np.ndarray
    x: int
    y: int
    width: int
    height: int


TypesetBlock = list[Word]


def typeset_group(
    random: Random, height: int, max_width: int, characters: bool = False
) -> list[TypesetBlock]:
    """Return one block, two columns, or a heading over a paragraph.

    Args:
        random: The random generator.
        height: The height of a body word, in pixels.
        max_width: The width at which lines wrap, in pixels.
        characters: Make each letter a `Word` of its own, all equally wide.
    """
    block = partial(_typeset_block, random, characters)
    kind = random.choices(['block', 'columns', 'heading'], [0.6, 0.2, 0.2])[0]
    if kind == 'block':
        return [block(height, max_width, random.choice([1, 1, 2, 2, 3]))]
    if kind == 'columns':
        gutter = round(height * random.uniform(1.4, 2.2))
        left, right = (
            block(height, (max_width - gutter) // 2, random.randint(2, 3)) for _ in range(2)
        )
        return [left, _translate_words(right, measure_extent(left)[0] + gutter, 0)]
    heading = block(round(height * random.uniform(1.4, 1.8)), max_width, 1)
    body = block(height, max_width, random.randint(1, 2))
    return [
        heading,
        _translate_words(
            body, 0, measure_extent(heading)[1] + round(height * random.uniform(0.6, 1))
        ),
    ]


def measure_extent(words: list[Word]) -> tuple[int, int]:
    """Return the width and height of the layer that holds these words."""
    return max(w.x + w.width for w in words), max(w.y + w.height for w in words)


def _typeset_block(
    random: Random, characters: bool, height: int, max_width: int, line_count: int
) -> TypesetBlock:
    case = random.choice([str.upper, str.upper, str.title, str.lower])
    bold = random.random() < 0.6
    stretch = random.uniform(0.75, 1.05)
    space = round(height * random.uniform(0.5, 0.8))
    pitch = round(height * random.uniform(1.2, 1.45))
    rows = []
    for line in range(line_count):
        row: list[Word] = []
        x = 0
        for text in map(case, random.sample(_VOCABULARY, random.choice([1, 2, 2, 3, 3]))):
            parts, cell = (list(text), _LETTER_WIDTH) if characters else ([text], None)
            masks = [_render_mask(part, bold, text.isupper(), cell) for part in parts]
            width = round(masks[0].shape[1] * stretch * height / masks[0].shape[0])
            if row and x + len(masks) * width > max_width:
                break
            for part, mask in zip(parts, masks, strict=True):
                row.append(Word(part, mask, x, line * pitch, width, height))
                x += width
            x += space
        rows.append(row)
    alignment = random.choice([0, 0.5])  # flush left or centered
    max_row_width = max(measure_extent(row)[0] for row in rows)
    return [
        word
        for row in rows
        for word in _translate_words(
            row, int((max_row_width - measure_extent(row)[0]) * alignment), 0
        )
    ]


def _translate_words(words: list[Word], right: int, down: int) -> list[Word]:
    return [replace(word, x=word.x + right, y=word.y + down) for word in words]


@lru_cache(maxsize=1024)
def _render_mask(text: str, bold: bool, capitals: bool, width: int | None = None) -> np.ndarray:
    """Return the text's coverage, centered in `width` pixels. `capitals` need less height."""
    font = load_font(None, _FONT_SIZE)  # built into Pillow, so no system font is needed
    mask, band = render_text(text, font, 1 + bold), render_text('H' if capitals else 'Hlg', font)
    left = round((width - mask.advance) / 2) if width else _MARGIN
    size = width or round(mask.advance) + 2 * _MARGIN, len(band.coverage) + 2 * _MARGIN
    return mask.crop(-left, band.top - _MARGIN, *size)
