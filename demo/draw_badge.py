"""Draws demo/badge.jpg: a round sign whose words follow its rim."""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFilter

from ctbd_mm.io.images import encode_image
from ctbd_mm.synthesis.rendering import load_font, render_characters
from ctbd_mm.synthesis.warp import Warp, blend_layer, colorize_mask

FONTS = Path(matplotlib.get_data_path(), 'fonts', 'ttf')
SIDE = 600
SCALE = 2  # supersampling factor, for smooth edges
MESSAGES = 'HARBOUR SAILING CLUB', 'EST. 1921', 'VISITORS ARE WELCOME'
# Each message's font, size in pixels, color, and radius as a ratio of the side. The radius is
# positive along the top of the rim, negative along its bottom, and 0 in the center.
STYLES = (
    ('DejaVuSerif-Bold', 44, '#f6efd9', 0.36),
    ('DejaVuSerif', 40, '#a12a20', 0),
    ('DejaVuSans', 32, '#f6efd9', -0.36),
)


def draw_badge() -> np.ndarray:
    """Return the image as an RGB array."""
    side = SIDE * SCALE
    background = Image.new('RGB', (side, side), '#b9b2a4')
    for ratio, color in (0.46, '#c9a548'), (0.445, '#17385c'), (0.275, '#c9a548'), (0.265, '#eee'):
        ImageDraw.Draw(background).circle((side / 2, side / 2), ratio * side, color)
    image = np.array(background)
    for text, (font_name, size, color, ratio) in zip(MESSAGES, STYLES, strict=True):
        font = load_font(FONTS / f'{font_name}.ttf', size * SCALE)
        coverage = np.pad(render_characters(text, font, 0.05 * font.size * bool(ratio)).coverage, 2)
        warp = Warp(complex(*coverage.shape[::-1]) / 2, ratio * side, 1)
        layer = colorize_mask(coverage, ImageColor.getrgb(color))
        blend_layer(image, layer, warp, complex(0.5, 0.5 - ratio) * side)
    image = np.asarray(Image.fromarray(image).filter(ImageFilter.GaussianBlur(1)).reduce(SCALE))
    return (image + np.random.default_rng(0).normal(0, 3, image.shape)).clip(0, 255).astype('u1')


if __name__ == '__main__':
    Path(__file__).with_name('badge.jpg').write_bytes(encode_image(draw_badge(), '.jpg'))
