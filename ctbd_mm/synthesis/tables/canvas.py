"""A minimal typesetter that records word boxes, rulings and table cells. Units are ems."""

from dataclasses import dataclass, replace
from functools import lru_cache
from random import Random

import numpy as np

from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.structures.blocks import Block
from ctbd_mm.structures.page import Page, TextStyle
from ctbd_mm.structures.table import Table
from ctbd_mm.synthesis.layouts.phrases import TextGenerator, convert_to_han

Words = list[str]
_ALIGNMENT_RATIOS = {'left': 0.0, 'justify': 0.0, 'center': 0.5, 'right': 1.0}


@dataclass(frozen=True)
class Font:
    """Text metrics. `pitch` is the line spacing in multiples of `size`."""

    size: float = 1.0
    pitch: float = 1.2
    bold: bool = False
    is_monospaced: bool = False
    stretch: float = 1.0

    def scale(self, factor: float, bold: bool = False) -> 'Font':
        return replace(self, size=self.size * factor, bold=bold)

    @property
    def line_height(self) -> float:
        return self.size * self.pitch

    def measure_word(self, word: str) -> float:
        ems = 0.6 * len(word) if self.is_monospaced else _measure_proportional(word)
        return ems * self.size * self.stretch

    def measure_line(self, words: Words) -> float:
        return sum(map(self.measure_word, words)) + self.measure_word(' ') * (len(words) - 1)

    def wrap(self, words: Words, width: float) -> list[Words]:
        """Break `words` into lines no wider than `width`."""
        lines: list[Words] = []
        position, space = np.inf, self.measure_word(' ')
        for word in words:
            extent = self.measure_word(word)
            position += space + extent
            if position > width + 1e-6:
                lines.append([])
                position = extent
            lines[-1].append(word)
        return lines


@lru_cache(maxsize=1 << 16)
def _measure_proportional(word: str) -> float:
    return sum(
        0.27 if c in " .,:;'ijlft()-/" else 1.0 if c > '\u2e80' else 0.68 if c.isupper() else 0.52
        for c in word
    )


class Canvas:
    """Collects the content of one page."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.text = TextGenerator(random)
        self.text.split_rate = 0
        self.is_han = self.sample_bool(0.06)
        self.is_uppercase = False
        self.boxes: list[tuple[float, float, float, float]] = []
        self.texts: list[str] = []
        self.styles: list[TextStyle | None] = []
        self.lines: list[list[int]] = []
        self.rulings: list[tuple[float, float, float, float]] = []
        self.tables: list[Table] = []

    def sample_bool(self, probability: float) -> bool:
        return self.random.random() < probability

    def sample_log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self.random.random()

    def sample_font(self) -> Font:
        pitch = self.random.choice([1.15, 1.2, 1.2, self.sample_log_uniform(1.05, 1.8)])
        stretch = self.random.uniform(0.82, 1.15)
        return Font(1, pitch, False, self.sample_bool(0.04) and not self.is_han, stretch)

    def transliterate(self, words: Words) -> Words:
        """Convert words to the page's script and case."""
        if self.is_han:
            return [''.join(convert_to_han([word])) for word in words]
        return [word.upper() for word in words] if self.is_uppercase else words

    def write_line(
        self, words: Words, x: float, y: float, font: Font, width: float = 0, align: str = 'left'
    ) -> list[int]:
        """Write one line within `[x, x + width]` with its top at `y`; return the units' indices."""
        slack, space = width - font.measure_line(words), font.measure_word(' ')
        x += slack * _ALIGNMENT_RATIOS[align]
        if align == 'justify' and len(words) > 1:
            space += max(slack, 0) / (len(words) - 1)
        top, boxes = y + (font.line_height - font.size) / 2, []
        for word in words:
            right = x + font.measure_word(word)
            boxes.append((x, top, right, top + font.size))
            x = right + space
        return self._add_line(words, boxes, font)

    def write_upward(self, words: Words, x: float, y: float, font: Font) -> list[int]:
        """Write one line rotated by 90 degrees, centered on `x` and starting at `y`."""
        boxes = []
        for word in words:
            top = y - font.measure_word(word)
            boxes.append((x - font.size / 2, top, x + font.size / 2, y))
            y = top - font.measure_word(' ')
        return self._add_line(words, boxes, font)

    def _add_line(
        self, words: Words, boxes: list[tuple[float, float, float, float]], font: Font
    ) -> list[int]:
        indices = list(range(len(self.texts), len(self.texts) + len(words)))
        self.boxes += boxes
        self.texts += words
        self.styles += [TextStyle(font.size, font.bold)] * len(words)
        if indices:
            self.lines.append(indices)
        return indices

    def write_paragraph(
        self, words: Words, x: float, y: float, font: Font, width: float, align: str = 'left'
    ) -> float:
        """Write wrapped text; return the y below it."""
        lines = font.wrap(self.transliterate(words), width)
        for line in lines:
            is_ragged = align == 'justify' and line is lines[-1]
            self.write_line(line, x, y, font, width, 'left' if is_ragged else align)
            y += font.line_height
        return y

    def draw_line(self, x0: float, y0: float, x1: float, y1: float) -> None:
        self.rulings.append((x0, y0, x1, y1))

    def draw_rectangle(self, x0: float, y0: float, x1: float, y1: float) -> None:
        self.rulings += [(x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)]

    def build_page(self) -> Page:
        """Return a page with one block for each line, and the drawn tables as labels."""
        quads = convert_boxes_to_quads(np.reshape(self.boxes, (-1, 4)))
        return Page(
            list(quads),
            self.texts,
            blocks=[Block(line, '', quads[line[0]], lines=[line]) for line in self.lines],
            styles=self.styles,
            rulings=np.reshape(self.rulings, (-1, 4)),
            tables=self.tables,
        )
