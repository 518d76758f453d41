"""The text renderer: a string and a font to a coverage mask."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ctbd_mm.errors import InputError

Font = ImageFont.FreeTypeFont


class TextMask(NamedTuple):
    """Rendered text. Coordinates are pixels from the start of its baseline, y downward.

    Args:
        coverage: (H, W) bytes, 255 inside the glyphs. It may be cached, so never modify it.
        left: The x of its first column.
        top: The y of its first row.
        advance: The x at which following text would start.
    """

    coverage: np.ndarray
    left: int
    top: int
    advance: float

    def crop(self, left: int, top: int, width: int, height: int) -> np.ndarray:
        """Return the coverage of a rectangle, which is 0 outside the mask."""
        x, y = left - self.left, top - self.top
        return np.asarray(Image.fromarray(self.coverage).crop((x, y, x + width, y + height)))


@lru_cache(maxsize=1024)
def load_font(path: str | Path | None, size: int) -> Font:
    """Open a font with an em of `size` pixels. A `path` of None is Pillow's built-in font."""
    return ImageFont.truetype(path, size) if path else cast(Font, ImageFont.load_default(size))


def find_font_families(paths: Sequence[str]) -> list[list[Path]]:
    """Return the font files of each of `paths`: a font file, or a directory that holds a family.

    Raises:
        InputError: A path holds no font.
    """
    families = [sorted(Path(path).glob('**/*.[ot]t[fc]')) or [Path(path)] for path in paths]
    if missing := [str(family[0]) for family in families if not family[0].is_file()]:
        raise InputError(f'no font file found in {missing}')
    return families


@lru_cache(maxsize=1 << 15)
def render_text(text: str, font: Font, stroke_width: int = 0) -> TextMask:
    """Render one line with the font's own shaping and kerning.

    Args:
        text: The line.
        font: A result of `load_font`.
        stroke_width: Pixels by which the glyphs are emboldened on each side.
    """
    left, top, right, bottom = map(int, font.getbbox(text, stroke_width=stroke_width, anchor='ls'))
    image = Image.new('L', (max(right - left, 1), max(bottom - top, 1)))
    ImageDraw.Draw(image).text((-left, -top), text, 255, font, 'ls', stroke_width=stroke_width)
    return TextMask(np.asarray(image), left, top, font.getlength(text))


def render_characters(
    text: str, font: Font, tracking: float = 0, stacked: bool = False
) -> TextMask:
    """Compose a line from cached glyphs: faster than `render_text`, but without shaping.

    Args:
        text: The line, not empty.
        font: A result of `load_font`.
        tracking: Pixels added between characters.
        stacked: Put upright characters one em below each other, centered on x = 0.
    """
    glyphs, pen = [], 0.0
    for character in text:
        glyph = render_text(character, font)
        x, y = (-glyph.advance / 2, pen) if stacked else (pen, 0)
        glyphs.append((glyph.coverage, round(x) + glyph.left, round(y) + glyph.top))
        pen += tracking + (font.size if stacked else glyph.advance)
    left, top = min(x for _, x, _ in glyphs), min(y for _, _, y in glyphs)
    right = max(x + mask.shape[1] for mask, x, _ in glyphs)
    bottom = max(y + len(mask) for mask, _, y in glyphs)
    coverage = np.zeros((bottom - top, right - left), np.uint8)
    for mask, x, y in glyphs:
        region = coverage[y - top : y - top + len(mask), x - left : x - left + mask.shape[1]]
        np.maximum(region, mask, out=region)
    return TextMask(coverage, left, top, 0 if stacked else pen - tracking)
