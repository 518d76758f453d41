"""Character accuracy on rendered lines in other scripts, alone and inside Latin lines.

Run it as `python -m benchmarks.script_accuracy`.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from rapidfuzz.distance import Levenshtein

from ctbd_mm.geometry.resizing import scale_image
from ctbd_mm.io.ocr import recognise
from ctbd_mm.ocr.scripts import BUILT_IN, SCRIPTS
from ctbd_mm.synthesis.script_lines import ScriptLineGenerator, Token, find_fonts

LINE_PITCH = 56


def generate_line(
    generator: ScriptLineGenerator, script: str, inline: bool
) -> tuple[np.ndarray, str]:
    """Return the glyph mask of a line, and its text in logical order."""
    random = generator.random
    while True:
        if script == 'currency':
            tokens = generator.sample_price()
        else:
            tokens = generator.sample_phrase(script, 2 if inline else 4)
            tokens = [token._replace(text=token.text.strip('.,:!?')) for token in tokens]
            if not inline and random.random() < 0.3:
                tokens.insert(1, Token(str(random.randrange(100)), BUILT_IN))
        visual = tokens[:: -1 if script in SCRIPTS and SCRIPTS[script].right_to_left else 1]
        before, after = (
            [Token(word, BUILT_IN) for word in text.split()] if inline else []
            for text in random.choice([('Send it to', 'by Monday'), ('The sign says', 'in red')])
        )
        rendered = generator.render_tokens(before + visual + after)
        if rendered and any(token.label != BUILT_IN for token in tokens):
            text = ''.join(token.text + ' ' * token.spaced for token in before + tokens + after)
            return scale_image(rendered[0][45:125], random.uniform(0.5, 0.7)), text.strip()


def recognize_rows(masks: Sequence[np.ndarray], right_to_left: bool) -> list[str]:
    """Stack the masks as black print on one page, and return each row's recognized text."""
    gray = np.full((LINE_PITCH * len(masks), max(mask.shape[1] for mask in masks)), 255, np.uint8)
    for row, mask in enumerate(masks):
        gray[row * LINE_PITCH :][: len(mask), : mask.shape[1]] -= mask
    page = recognise(cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB))
    rows: list[list[str]] = [[] for _ in masks]
    centers = np.reshape([polygon.mean(0) for polygon in page.polygons], (-1, 2))
    for index in np.argsort(-centers[:, 0] if right_to_left else centers[:, 0]):
        rows[int(centers[index, 1] // LINE_PITCH)].append(page.texts[index])
    return [' '.join(texts) for texts in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('scripts', nargs='*', default=[*SCRIPTS, 'currency'])
    parser.add_argument('--lines', type=int, default=8, help='per script and placement')
    parser.add_argument('--seed', type=int, default=1)
    parser.add_argument('--fonts', type=Path, nargs='+', default=[Path('/usr/share/fonts')])
    parser.add_argument('--locales', type=Path, default=Path('/usr/share/locale'))
    parser.add_argument('--verbose', action='store_true', help='print each wrong line')
    args = parser.parse_args()
    generator = ScriptLineGenerator(find_fonts(args.fonts), args.locales, seed=args.seed)
    print('script | character accuracy alone | inside a Latin line')
    for script in args.scripts:
        accuracies = []
        for inline in False, True:
            masks, texts = zip(
                *(generate_line(generator, script, inline) for _ in range(args.lines)), strict=True
            )
            right_to_left = not inline and script in SCRIPTS and SCRIPTS[script].right_to_left
            pairs = list(zip(texts, recognize_rows(masks, right_to_left), strict=True))
            distance = sum(Levenshtein.distance(*pair) for pair in pairs)
            accuracies.append(f'{100 - 100 * distance / sum(map(len, texts)):.1f}')
            for expected, actual in pairs:
                if args.verbose and expected != actual:
                    print(f'  {expected}  ->  {actual}')
        print(script, *accuracies, sep=' | ', flush=True)


if __name__ == '__main__':
    main()
