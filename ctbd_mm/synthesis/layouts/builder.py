"""A small typesetter that yields polygons and labels, and no pixels."""

import re
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from ctbd_mm.geometry.packing import Chains
from ctbd_mm.linker.features.text import ASCENDER, DESCENDER
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts.phrases import TextGenerator, convert_to_han

Color = tuple[float, float, float]
_MARKS_ONLY = re.compile(r'[.,\-]+')
_MARK = re.compile(r'([,;:?!()]|\.$|-(?=.))')
_SAMPLE_RATIOS = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class Style:
    """A typeface. `advance`, `space` and `pitch` are in heights of its `size`."""

    size: float
    advance: float  # width of a character
    space: float
    pitch: float  # from line to line
    foreground: Color
    background: Color
    weight: float  # log of the stroke width
    capitals: bool = False
    monospaced: bool = False
    tracking: float = 0  # added between Chinese characters

    def replace(self, **changes: object) -> 'Style':
        return replace(self, **changes)  # type: ignore[arg-type]

    def scale(self, factor: float) -> 'Style':
        return self.replace(size=self.size * factor)

    @property
    def leading(self) -> float:
        return self.size * self.pitch


class LayoutBuilder:
    """Collects words. Each is set on a flat page, then transformed by the current `pose`.

    The order of `chains` is the page's reading order.

    Args:
        random: The source of every random choice.
        whole_lines: Whether the units are lines in place of words, which is much faster.
    """

    def __init__(self, random: Random, whole_lines: bool = False) -> None:
        self.random = random
        self.whole_lines = whole_lines
        self.han_space: float | None = None  # if set, text is Chinese, with characters so far apart
        self.phrases = TextGenerator(random)
        self.tight_boxes = random.random() < 0.3  # boxes fit the glyphs, as Tesseract's do
        # Some engines give marks as units of their own, and single characters as slivers.
        self.separate_marks = random.random() < 0.08
        self.han_fill = (
            random.uniform(0.6, 1) if random.random() < 0.5 else 1
        )  # of a square's width
        self.hyphenates = False
        self.double_space_rate = 0.0
        self.pose = (0.0, 0.0, 0.0, 0.0)  # x, y, angle, curvature
        self.rows: list[tuple[float, ...]] = []
        self.texts: list[str] = []
        self.chains: Chains = []

    def __len__(self) -> int:
        return len(self.texts)

    def sample_bool(self, probability: float) -> bool:
        return self.random.random() < probability

    def sample_log_uniform(self, low: float, high: float) -> float:
        """Sample from a log-uniform distribution."""
        return float(low * (high / low) ** self.random.random())

    def sample_color(self) -> Color:
        return self.random.random(), self.random.gauss(0.04, 0.15), self.random.gauss(0.04, 0.15)

    def sample_print_style(self) -> Style:
        """Dark text on light paper, one unit high."""
        uniform = self.random.uniform
        advance, monospaced = uniform(0.38, 0.66), self.sample_bool(0.35)
        space = advance * uniform(0.45, 1.1) if monospaced else uniform(0.15, 0.5)
        foreground, background = (uniform(0.1, 0.5), 0.0, 0.0), (uniform(0.8, 1), 0.0, 0.0)
        weight = self.random.gauss(-1.5, 0.2)
        return Style(
            1, advance, space, uniform(1, 1.5), foreground, background, weight, False, monospaced
        )

    def sample_display_style(self) -> Style:
        """Colored text, one unit high."""
        style = self.sample_print_style()
        capitals = self.sample_bool(0.55)
        return style.replace(
            foreground=self.sample_color(), background=self.sample_color(), capitals=capitals
        )

    def sample_related_style(self, style: Style, low: float = 0.85, high: float = 1.2) -> Style:
        """Another typeface on the same background, `low` to `high` times as large."""
        other = self.sample_print_style()
        foreground = (
            self.sample_color()
            if style.foreground[1] and self.sample_bool(0.5)
            else style.foreground
        )
        size = style.size * self.sample_log_uniform(low, high)
        return other.replace(
            size=size,
            foreground=foreground,
            background=style.background,
            capitals=self.sample_bool(0.3),
        )

    def sample_widths(self, words: list[str], style: Style) -> list[float]:
        if self.han_space is not None:
            return [style.size * len(word) * (0.52 if word.isascii() else 0.95) for word in words]
        step = style.size * style.advance
        if style.monospaced:
            return [step * len(word) for word in words]
        random = self.random.random
        return [
            step
            * (1.2 if style.capitals or word.isupper() else 1)
            * (len(word) + (random() - 0.5) * 0.6 * len(word) ** 0.5)
            for word in words
        ]

    def measure_width(self, words: list[str], style: Style) -> float:
        """Roughly how wide the words are on one line."""
        words, space = self._apply_script_and_case(words, style)
        return sum(self.sample_widths(words, style)) + (len(words) - 1) * space

    def _apply_script_and_case(self, words: list[str], style: Style) -> tuple[list[str], float]:
        """Return a copy of the words in the page's script and the style's case, and their gap."""
        if self.han_space is not None:
            return convert_to_han(words), (self.han_space + style.tracking) * style.size
        words = [word.upper() for word in words] if style.capitals else list(words)
        return words, style.space * style.size

    def write_block(
        self,
        words: list[str],
        x: float,
        y: float,
        style: Style,
        width: float = float('inf'),
        align: str = 'left',
        indent: float = 0,
        join: bool = False,
        max_lines: float = float('inf'),
    ) -> tuple[float, float]:
        """Wrap words into a new block, or `join` them to the last one.

        Args:
            words: The text.
            x: The left edge, or the center or right edge for that `align`.
            y: The top of the first line.
            style: The typeface.
            width: The width at which lines wrap.
            align: 'left', 'center', 'right' or 'justify'.
            indent: The offset of the first line.
            join: Whether to append to the last block.
            max_lines: Words past this many lines are dropped.

        Returns:
            The right edge of the last word, and the top of the next line.
        """
        if not join:
            self.chains.append([])
        words, space = self._apply_script_and_case(words, style)
        widths, start, right = self.sample_widths(words, style), 0, x
        while start < len(words) and max_lines > 0:
            stop, used = start + 1, widths[start]
            while stop < len(words) and indent + used + space + widths[stop] <= width:
                used += space + widths[stop]
                stop += 1
            available_width = width - indent - used - space
            if self.hyphenates and stop < len(words):
                cut = int(len(words[stop]) * available_width / widths[stop]) - 1
                if 1 < cut < len(words[stop]) - 1:
                    words[stop : stop + 1] = [words[stop][:cut] + '-', words[stop][cut:]]
                    widths[stop : stop + 1] = [
                        available_width,
                        widths[stop] - available_width + style.size / 2,
                    ]
                    used, stop = width - indent, stop + 1
            gap = space
            if align == 'justify' and start + 1 < stop < len(words):
                gap += min((width - indent - used) / (stop - start - 1), 1.2 * style.size)
            left = x + indent - used * {'center': 0.5, 'right': 1}.get(align, 0)
            right = self._write_line(words[start:stop], widths[start:stop], left, y, gap, style)
            start, indent, y, max_lines = stop, 0, y + style.leading, max_lines - 1
        return right, y

    def _write_line(
        self, words: list[str], widths: list[float], x: float, y: float, gap: float, style: Style
    ) -> float:
        if self.whole_lines:
            text = (' ' if self.han_space is None else '').join(words)
            words, widths = [text], [sum(widths) + gap * (len(words) - 1)]
        for word, width in zip(words, widths, strict=True):
            right = x + width
            if self.han_space is not None and len(word) == 1:
                slack = width * (1 - self.han_fill) * self.random.uniform(0.2, 0.8)
                self.add_unit(word, x + slack, y, right - slack, style)
            elif self.separate_marks and not self.whole_lines:
                self._add_with_separate_marks(word, x, y, right, style)
            else:
                self.add_unit(word, x, y, right, style)
            x = right + gap
            if self.double_space_rate and self.sample_bool(self.double_space_rate):
                x += self.random.uniform(0.2, 0.7) * style.size
        return right

    def _add_with_separate_marks(
        self, word: str, x: float, y: float, right: float, style: Style
    ) -> None:
        step, sliver = (right - x) / len(word), self.sample_log_uniform(0.1, 0.5) * style.size
        for piece in filter(None, _MARK.split(word)):
            end = x + step * len(piece)
            slack = max(step - sliver, 0) / 2 * (len(piece) == 1)
            self.add_unit(piece, x + slack, y, end - slack, style)
            x = end

    def add_unit(self, text: str, left: float, top: float, right: float, style: Style) -> None:
        """Add one unit to the last block."""
        bottom = top + style.size
        if self.tight_boxes and self.han_space is None:
            top += style.size * (
                0.6 if _MARKS_ONLY.fullmatch(text) else 0.22 * (not ASCENDER.search(text))
            )
            bottom -= style.size * 0.21 * (not DESCENDER.search(text))
        self.chains[-1].append(len(self.texts))
        self.texts.append(text)
        self.rows.append(
            (
                left,
                top,
                right,
                bottom,
                *self.pose,
                *style.foreground,
                *style.background,
                style.weight,
            )
        )

    def build_page(self) -> Page:
        table = np.array(self.rows)
        left, top, right, bottom, x, y, angle, curvature = table[:, :8].T[..., None]
        along = left + (right - left) * _SAMPLE_RATIOS
        u = np.hstack([along, along[:, ::-1]])
        v = np.repeat(np.hstack([top, bottom]), len(_SAMPLE_RATIOS), 1)
        radius = 1 / np.where(curvature == 0, 1, curvature)
        bent = 1j * (radius - (radius - v) * np.exp(1j * u / radius))
        points = x + 1j * y + np.exp(1j * angle) * np.where(curvature == 0, u + 1j * v, bent)
        vertices = np.stack([points.real, points.imag], -1)
        quads = vertices[:, [0, 4, 5, 9]]
        polygons = [vertices[i] if bend else quads[i] for i, bend in enumerate(curvature[:, 0])]
        noise = np.random.default_rng(self.random.getrandbits(32))
        appearance = simulate_appearance_features(table[:, 8:], noise)
        chains = [chain for chain in self.chains if chain]
        return Page(polygons, self.texts, chains=chains, appearance=appearance)


def simulate_appearance_features(styles: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Convert (N, 7) foreground, background and weight to features, with measurement noise."""
    appearance = np.column_stack([styles, 0.44 + 0.15 * (styles[:, 6] + 1.4)])
    chroma = 0.012 * styles[:, 1].any()
    spread = np.array([0.035, chroma, chroma, 0.02, chroma, chroma, 0.15, 0.04])
    appearance += random.laplace(size=appearance.shape) * spread * random.uniform(0.15, 1.2)
    mistaken = random.random(len(appearance)) < random.uniform(-0.05, 0.12)
    appearance[mistaken, :6] = appearance[mistaken][:, [3, 4, 5, 0, 1, 2]]
    return appearance
