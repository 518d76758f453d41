"""Text accuracy beside plain RapidOCR, on rendered signs, receipts and app screens.

Run it as `python -m benchmarks.ocr_accuracy`. The icons need Font Awesome or Material Icons.
"""

import argparse
import io
import re
import string
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

import ctbd_mm.synthesis
from ctbd_mm.io.ocr import recognise
from ctbd_mm.onnx_runtime import import_onnxruntime

TEXT_FONTS = re.compile(
    r'(DejaVuS(ans|erif)|Liberation\w+|NotoS(ans|erif)|Roboto\w*|OpenSans)(Mono)?(-Regular|-Bold)?'
)
ICON_FONTS = re.compile('FontAwesome|MaterialIcons-Regular')
SIGN_TEXTS = Path(ctbd_mm.synthesis.__file__).parent / 'sign_texts'


class Canvas:
    """An image, and the whitespace-separated tokens drawn on it."""

    def __init__(self, size: tuple[int, int], colors: Sequence[str], font: Path) -> None:
        self.image, self.color, self.font = Image.new('RGB', size, colors[0]), colors[1], font
        self.tokens: list[str] = []

    def draw_text(self, x: float, y: float, text: str, size: int, anchor: str = 'lm') -> None:
        font = ImageFont.truetype(self.font, size)
        while font.getlength(text) > 0.9 * self.image.width:
            font = font.font_variant(size=font.size * 0.9)
        ImageDraw.Draw(self.image).text((x, y), text, self.color, font, anchor)
        self.tokens += text.split()


class ImageGenerator:
    """Seeded images with known text, in the fonts under `font_directories`."""

    def __init__(self, font_directories: Sequence[Path], seed: int) -> None:
        self.random = Random(seed)
        paths = sorted(path for root in font_directories for path in root.rglob('*.[ot]tf'))
        self.fonts = [path for path in paths if TEXT_FONTS.fullmatch(path.stem)]
        self.icon_fonts = [path for path in paths if ICON_FONTS.fullmatch(path.stem)]
        if not self.icon_fonts:
            raise SystemExit('--fonts holds neither Font Awesome nor Material Icons')
        text = (SIGN_TEXTS / 'shops.txt').read_text('utf-8')
        phrases = re.findall(r'\d:([^|~/\n]+)', text)
        self.phrases = [
            phrase.strip() for phrase in phrases if phrase.isascii() and len(phrase) < 20
        ]

    def sample_number(self) -> str:
        pattern = self.random.choice(['{}%', '${}', '{}.50', '{}', '€{}', '#{}', '{}km', '-{}%'])
        return pattern.format(self.random.randrange(1, 100))

    def draw_sign(self) -> Canvas:
        random = self.random
        colors = (
            random.choice(['white', 'gold', 'wheat']),
            random.choice(['navy', 'firebrick', 'black']),
        )
        canvas = Canvas((720, 540), random.sample(colors, 2), random.choice(self.fonts))
        for y in range(90, 500, 120)[: random.randint(2, 4)]:
            phrase, number = random.choice(self.phrases), self.sample_number()
            text = random.choice(
                [phrase, phrase, number, f'{phrase} {number}', random.choice(string.digits)]
            )
            canvas.draw_text(360, y, text, random.choice([18, 30, 45, 70, 95]), 'mm')
        return self.degrade(canvas, colors[0], max_angle=8)

    def draw_receipt(self) -> Canvas:
        random = self.random
        canvas = Canvas((480, 640), ['snow', '#333'], random.choice(self.fonts))
        canvas.draw_text(240, 50, random.choice(self.phrases), 28, 'mm')
        size = random.randint(15, 20)
        for y in range(120, 600, 2 * size)[: random.randint(3, 10)]:
            canvas.draw_text(25, y, str(random.randint(1, 9)), size)
            canvas.draw_text(85, y, random.choice(self.phrases), size)
            canvas.draw_text(455, y, f'{random.uniform(0, 60):.2f}', size, 'rm')
        return self.degrade(canvas, 'gray', max_angle=2)

    def draw_screen(self) -> Canvas:
        random = self.random
        colors = random.choice([['white', '#222'], ['#121212', '#eee']])
        canvas = Canvas((540, 800), colors, random.choice(self.fonts))
        canvas.draw_text(20, 20, f'{random.randint(1, 12)}:{random.randint(10, 59)}', 17)
        canvas.draw_text(520, 20, f'{random.randint(5, 99)}%', 17, 'rm')
        path, size = random.choice(self.icon_fonts), random.randint(18, 26)
        icons = range(0xF013, 0xF01E) if 'Awesome' in path.name else range(0xE84D, 0xE8B9)
        for y in range(100, 780, 75)[: random.randint(3, 9)]:
            icon, font = chr(random.choice(icons)), ImageFont.truetype(path, 1.3 * size)
            ImageDraw.Draw(canvas.image).text((40, y), icon, colors[1], font, 'mm')
            canvas.draw_text(45 + size * random.uniform(1, 2), y, random.choice(self.phrases), size)
            if random.random() < 0.5:
                value = random.choice([str(random.randint(1, 9)), self.sample_number()])
                canvas.draw_text(520, y, value, size, 'rm')
        return canvas

    def degrade(self, canvas: Canvas, fill: str, max_angle: float) -> Canvas:
        """Skew, shade, blur and JPEG-compress the image."""
        angle = self.random.uniform(-max_angle, max_angle)
        image = canvas.image.rotate(angle, Image.Resampling.BICUBIC, fillcolor=fill)
        image = image.filter(ImageFilter.GaussianBlur(self.random.uniform(0, 0.9)))
        shading = Image.linear_gradient('L').resize(image.size).convert('RGB')
        image = Image.blend(image, shading, 0.3)
        image.save(buffer := io.BytesIO(), 'JPEG', quality=self.random.randint(50, 90))
        canvas.image = Image.open(buffer)
        return canvas

    def generate_images(self, count: int) -> Iterator[tuple[str, np.ndarray, list[str]]]:
        """Yield `count` images of each kind, as the kind, the RGB array and the true tokens."""
        kinds = {
            'signs': self.draw_sign,
            'receipts': self.draw_receipt,
            'screens': self.draw_screen,
        }
        for _ in range(count):
            for kind, draw in kinds.items():
                canvas = draw()
                yield kind, np.array(canvas.image), canvas.tokens


def compare_tokens(expected: Sequence[str], ours: str, peer: str) -> dict[str, Counter[str]]:
    """Split two outputs' tokens into correct, spurious, and lost: correct in `peer` only."""
    truth, our_tokens, peer_tokens = map(Counter, (expected, ours.split(), peer.split()))
    return {
        'tokens': truth,
        'correct': truth & our_tokens,
        'correct in RapidOCR': truth & peer_tokens,
        'lost': (truth & peer_tokens) - our_tokens,
        'spurious': our_tokens - truth,
        'spurious in RapidOCR': peer_tokens - truth,
    }


def load_rapidocr() -> Callable[[np.ndarray], str]:
    import_onnxruntime()
    from rapidocr import RapidOCR

    engine: Any = RapidOCR(params={'Global.log_level': 'error'})
    return lambda image: ' '.join(engine(np.ascontiguousarray(image[..., ::-1])).txts or ())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--count', type=int, default=10, help='images of each kind')
    parser.add_argument('--seed', type=int, default=1)
    parser.add_argument('--fonts', type=Path, nargs='+', default=[Path('/usr/share/fonts')])
    args = parser.parse_args()
    rapidocr, totals = load_rapidocr(), dict[str, Counter[str]]()
    for kind, image, tokens in ImageGenerator(args.fonts, args.seed).generate_images(args.count):
        groups = compare_tokens(tokens, ' '.join(recognise(image).texts), rapidocr(image))
        totals.setdefault(kind, Counter()).update({k: v.total() for k, v in groups.items()})
    for kind, counts in totals.items():
        print(kind, *(f'{name}: {count}' for name, count in counts.items()), sep=' | ')


if __name__ == '__main__':
    main()
