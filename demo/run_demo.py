"""Runs `ctbd` on two signs, beside RapidOCR's own output, and on two documents, as Markdown."""

import argparse
import subprocess
import sys
import textwrap
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ctbd_mm.onnx_runtime import import_onnxruntime

SIGN_PATHS = [Path(__file__).with_name(name) for name in ('board.jpg', 'badge.jpg')]
DOCUMENT_PATHS = [Path(__file__).with_name(name) for name in ('newsletter.pdf', 'receipt.jpg')]
COLUMN_WIDTH = 44


def run_ctbd(*arguments: str | Path) -> str:
    """Return the standard output of `ctbd`, or exit with its exit code if it fails."""
    command = [sys.executable, '-m', 'ctbd_mm.cli.ctbd', *arguments]
    process = subprocess.run(command, stdout=subprocess.PIPE, encoding='utf-8', check=False)
    if process.returncode:
        sys.exit(process.returncode)
    return process.stdout


def format_comparison(ocr_lines: list[str], blocks: list[str]) -> str:
    """Return RapidOCR's lines and our blocks in two columns."""
    rule = '-' * COLUMN_WIDTH
    left = ['RapidOCR, row by row', rule, *textwrap.wrap(' '.join(ocr_lines), COLUMN_WIDTH)]
    right = ['ctbd, block by block', rule]
    for number, block in enumerate(blocks, 1):
        right += textwrap.wrap(f'{number}. {block}', COLUMN_WIDTH, subsequent_indent='   ')
    rows = zip_longest(left, right, fillvalue='')
    return '\n'.join(f'{first:<{COLUMN_WIDTH}}    {second}'.rstrip() for first, second in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--overlay', default='work_dirs/demo/', help='the overlay directory')
    args = parser.parse_args()
    import_onnxruntime()
    from rapidocr import RapidOCR

    engine: Any = RapidOCR(params={'Global.log_level': 'error'})
    for path in SIGN_PATHS:
        blocks = run_ctbd(path, '--overlay', args.overlay).splitlines()
        print(format_comparison(engine(path).txts, blocks), end='\n\n')
    for path in DOCUMENT_PATHS:
        print(f'$ ctbd demo/{path.name} --format markdown\n')
        print(run_ctbd(path, '--format', 'markdown', '--overlay', args.overlay))
    print(f'The overlays are in {args.overlay}')


if __name__ == '__main__':
    main()
