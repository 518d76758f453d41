"""Translate a sign unit by unit and block by block, side by side.

Needs the `translate` extra, and downloads google-t5/t5-small on first use.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from ctbd_mm import extract_document
from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.structures.page import Page

Translator = Callable[[list[str]], list[str]]

# Two notices side by side: each line with its left edge and its top.
SIGN = [
    ('Please do not', 0, 0),
    ('park in front', 0, 26),
    ('of the gate.', 0, 52),
    ('The shop will', 260, 0),
    ('close early', 260, 26),
    ('on Friday.', 260, 52),
]


def make_sign_page() -> Page:
    """Return the sign's words, row by row across both notices, as an OCR engine lists them."""
    words = []
    for line, left, top in SIGN:
        for word in line.split():
            words.append((top, left, word))
            left += 11 * len(word) + 8
    words.sort()
    boxes = [[left, top, left + 11 * len(word), top + 20] for top, left, word in words]
    return Page(parse_polygons(boxes), [word for _, _, word in words])


def load_translator(model_name: str, language: str) -> Translator:
    try:
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
    except ModuleNotFoundError:
        raise InputError(
            "this demo needs the translate extra: pip install '.[translate]'"
        ) from None
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    model = AutoModelForSeq2SeqLM.from_pretrained(model_name)

    def translate(texts: list[str]) -> list[str]:
        prompts = [f'translate English to {language}: {text}' for text in texts]
        tokens = tokenizer(prompts, padding=True, return_tensors='pt')
        output = model.generate(**tokens, max_new_tokens=2 * tokens.input_ids.shape[1])
        return tokenizer.batch_decode(output, skip_special_tokens=True)

    return translate


def format_comparison(page: Page, translate: Translator) -> str:
    """Return a table with a row per block. Both columns get the same units in the same order."""
    texts, blocks = page.texts, page.blocks
    if not any(texts):
        raise InputError('there is no text to translate')
    by_unit, by_block = translate(list(texts)), translate([block.text for block in blocks])
    rows = [('Block', 'Unit by unit', 'Block by block')]
    for block, translation in zip(blocks, by_block, strict=True):
        rows.append((block.text, ' '.join(by_unit[index] for index in block.indices), translation))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return '\n'.join(' | '.join(map(str.ljust, row, widths)).rstrip() for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'source', nargs='?', type=Path, help='an image, PDF or OCR result in English'
    )
    parser.add_argument('--to', default='German', choices=['German', 'French', 'Romanian'])
    parser.add_argument('--model', default='google-t5/t5-small', help='a T5 name or directory')
    args = parser.parse_args()
    pages = extract_document(args.source or make_sign_page()).pages
    translate = load_translator(args.model, args.to)
    for page in pages:
        print(format_comparison(page, translate))


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(f'error: {error}')
