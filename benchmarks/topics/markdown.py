"""PDFs to Markdown, beside pymupdf4llm and pdf-inspector (`pip install` them first)."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness import Options, Row, Work, build_command_work
from ctbd_mm.io.readers.pdf import OcrMode

NEWSLETTER = Path(__file__).parents[2] / 'demo' / 'newsletter.pdf'
# Module -> an expression that converts the PDF at `path`.
PEERS = {
    'pymupdf4llm': 'pymupdf4llm.to_markdown(path)',
    'pdf_inspector': 'pdf_inspector.process_pdf(path).markdown',
}


def _prepare_ours(paths: list[Path], ocr: OcrMode) -> Work:
    from ctbd_mm import extract_document

    return lambda: [extract_document(path, ocr=ocr).to_markdown() for path in paths]


def _prepare_pymupdf4llm(paths: list[Path], **options: bool) -> Work:
    import pymupdf4llm

    return lambda: [pymupdf4llm.to_markdown(str(path), **options) for path in paths]


def _prepare_pdf_inspector(paths: list[Path]) -> Work:
    import pdf_inspector

    return lambda: [pdf_inspector.process_pdf(str(path)).markdown for path in paths]


def _prepare_peer_command(module: str) -> Work:
    script = f'import sys, {module}; path = sys.argv[1]; print({PEERS[module]})'
    return build_command_work(sys.executable, '-c', script, NEWSLETTER)


def build_rows(options: Options) -> Iterator[Row]:
    paths = sorted((options.data / 'pdfs' / 'markdown' / 'val').glob('*.pdf')) or [NEWSLETTER]
    ours, ours_without_ocr = (partial(_prepare_ours, paths, ocr) for ocr in ('auto', 'never'))
    ctbd = partial(
        build_command_work, sys.executable, '-m', 'ctbd_mm.cli.ctbd', NEWSLETTER, '-f', 'markdown'
    )
    name, pymupdf4llm = f'{len(paths)} PDFs to Markdown', partial(_prepare_pymupdf4llm, paths)
    comparisons: list[tuple[str, Callable[[], Work], Callable[[], Work], str]] = [
        (f'{name}, no OCR', ours_without_ocr, partial(pymupdf4llm, use_ocr=False), 'pymupdf4llm'),
        (
            f'{name}, no OCR',
            ours_without_ocr,
            partial(_prepare_pdf_inspector, paths),
            'pdf_inspector',
        ),
        (f'{name}, defaults', ours, pymupdf4llm, 'pymupdf4llm'),
        *(
            ('One PDF, with start-up', ctbd, partial(_prepare_peer_command, module), module)
            for module in PEERS
        ),
    ]
    for row_name, prepare_ours, prepare_peer, module in comparisons:
        yield Row(row_name, prepare_ours, prepare_peer if find_spec(module) else None, module, 1)
