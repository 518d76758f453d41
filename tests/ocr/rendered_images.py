"""Images with known text."""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

DEJAVU = Path(matplotlib.get_data_path(), 'fonts', 'ttf', 'DejaVuSans.ttf')


def render_texts(texts, size=(640, 240), font_size=26, font_path=DEJAVU):
    """Draw black on white. `texts` maps each top-left corner to a text."""
    image, font = Image.new('RGB', size, 'white'), ImageFont.truetype(font_path, font_size)
    for corner, text in texts.items():
        ImageDraw.Draw(image).text(corner, text, 'black', font, spacing=font_size // 2)
    return np.array(image)
