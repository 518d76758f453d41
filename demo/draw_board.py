"""Draws demo/board.jpg: a notice board whose messages get mixed when read row by row."""

from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ctbd_mm.io.images import save_image
from ctbd_mm.synthesis.rendering import load_font, render_text

WIDTH, HEIGHT = 1000, 600
SCALE = 2  # supersampling factor, for smooth edges
FONTS = Path(matplotlib.get_data_path(), 'fonts', 'ttf')


class Notice(NamedTuple):
    """A pinned sheet with one message."""

    lines: list[str]
    center: tuple[int, int]
    size: tuple[int, int]
    degrees: float
    paper_color: str
    text_color: str
    font: str


NOTICES = [
    Notice(
        ['OUR GREY CAT', 'has gone missing', 'and answers to', 'the name Biscuit'],
        (192, 185),
        (270, 240),
        1.5,
        '#fbf8f0',
        '#23262d',
        'DejaVuSans',
    ),
    Notice(
        ['FRESH BREAD', 'baked every', 'morning in our', 'stone oven'],
        (497, 187),
        (280, 244),
        -1.0,
        '#fbe9a7',
        '#6b3410',
        'DejaVuSerif',
    ),
    Notice(
        ['PIANO LESSONS', 'for children', 'and adults', 'of any level'],
        (806, 185),
        (280, 238),
        1.0,
        '#d5e8f5',
        '#173a5e',
        'DejaVuSans',
    ),
    Notice(
        ['PLEASE DO NOT', 'leave your bicycle', 'in the hallway'],
        (285, 447),
        (380, 184),
        -1.0,
        '#b8322a',
        '#fff8f0',
        'DejaVuSans',
    ),
    Notice(
        ['FREE APPLES', 'help yourself from', 'the basket outside'],
        (712, 447),
        (380, 184),
        1.2,
        '#dcebc8',
        '#24491d',
        'DejaVuSerif',
    ),
]


def _generate_noise(random: np.random.Generator, width: int, height: int) -> np.ndarray:
    """Return smooth noise over the whole image, in cells of `width` x `height` pixels."""
    coarse = random.normal(size=(HEIGHT // height, WIDTH // width)).astype(np.float32)
    smooth = Image.fromarray(coarse).resize(
        (WIDTH * SCALE, HEIGHT * SCALE), Image.Resampling.BICUBIC
    )
    return np.asarray(smooth)[..., None]


def _tint_image(color: tuple[int, int, int], shade: np.ndarray) -> Image.Image:
    return Image.fromarray((np.array(color) * (1 + shade)).clip(0, 255).astype(np.uint8))


def _paste_with_shadow(board: Image.Image, layer: Image.Image) -> None:
    """Paste a layer of the board's size, with its shadow."""
    shadow = layer.getchannel('A').filter(ImageFilter.GaussianBlur(5 * SCALE))
    board.paste('#24160a', (3 * SCALE, 5 * SCALE), shadow.point(lambda alpha: alpha * 0.6))
    board.paste(layer, mask=layer)


def _draw_notice(notice: Notice) -> Image.Image:
    layer = Image.new('RGBA', (WIDTH * SCALE, HEIGHT * SCALE))
    draw = ImageDraw.Draw(layer)
    x, y = (value * SCALE for value in notice.center)
    half_width, half_height = (value * SCALE // 2 for value in notice.size)
    draw.rectangle(
        (x - half_width, y - half_height, x + half_width, y + half_height), notice.paper_color
    )
    for row, line in enumerate(notice.lines):
        name = notice.font if row else f'{notice.font}-Bold'
        font = load_font(FONTS / f'{name}.ttf', 28 * SCALE)
        offset = (row - (len(notice.lines) - 1) / 2) * 43 + 10
        mask, (ascent, descent) = render_text(line, font), font.getmetrics()
        baseline = y + offset * SCALE + (ascent - descent) / 2
        corner = round(x - mask.advance / 2) + mask.left, round(baseline) + mask.top
        draw.bitmap(corner, Image.fromarray(mask.coverage), notice.text_color)
    for shift, radius, color in (2, 8, '#5a4a3a'), (0, 8, '#c99a2e'), (-2, 3, '#f7e3a1'):
        left, top = x + (shift - radius) * SCALE, y - half_height + (16 + shift - radius) * SCALE
        draw.ellipse((left, top, left + 2 * radius * SCALE, top + 2 * radius * SCALE), color)
    return layer.rotate(notice.degrees, Image.Resampling.BICUBIC, center=(x, y))


def draw_board() -> np.ndarray:
    """Return the image as an RGB array."""
    random = np.random.default_rng(0)
    board = _tint_image(
        (190, 146, 98), 0.07 * _generate_noise(random, 2, 2) + 0.02 * _generate_noise(random, 9, 9)
    )
    for notice in NOTICES:
        _paste_with_shadow(board, _draw_notice(notice))
    frame = _tint_image((104, 66, 38), 0.07 * _generate_noise(random, 125, 2)).convert('RGBA')
    edge = 24 * SCALE
    opening = edge, edge, frame.width - edge, frame.height - edge
    ImageDraw.Draw(frame).rectangle(opening, (0, 0, 0, 0), '#4a2d18', 2 * SCALE)
    _paste_with_shadow(board, frame)
    y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    light = 1 - 0.07 * ((x + 0.3) ** 2 + (y + 0.4) ** 2)
    return (np.asarray(board.reduce(SCALE)) * light[..., None]).astype(np.uint8)


if __name__ == '__main__':
    save_image(Path(__file__).with_name('board.jpg'), draw_board())
