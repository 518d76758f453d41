"""Born-digital PDFs beside pymupdf4llm and pdfminer.six, and each reader on a large page."""

import atexit
import ctypes
import shutil
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.harness import Options, Row, Work
from ctbd_mm import Document, extract_document
from ctbd_mm.io.readers import read_pages
from ctbd_mm.io.writers.page_xml import to_page_xml
from ctbd_mm.structures.page import Page

PAGE_COUNT, ROW_COUNT, COLUMN_LEFTS = 5, 60, (54, 318)


@cache
def _make_directory() -> Path:
    directory = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, directory)
    return directory


@cache
def _write_two_column_pdf() -> Path:
    """Paragraphs of Python's reference manual, about 800 words a page."""
    import pypdfium2
    from pypdfium2 import raw

    paragraphs = (' '.join(part.split()) for text in topics.values() for part in text.split('\n\n'))
    lines = (
        line for text in paragraphs if len(text) > 200 for line in [*textwrap.wrap(text, 56), '']
    )
    document = pypdfium2.PdfDocument.new()
    for _ in range(PAGE_COUNT):
        page = document.new_page(612, 792)
        for left in COLUMN_LEFTS:
            for row, line in zip(range(ROW_COUNT), lines, strict=False):
                if line:
                    text = raw.FPDFPageObj_NewTextObj(document, b'Times-Roman', 10)
                    raw.FPDFText_SetText(text, (ctypes.c_ushort * 99)(*map(ord, line)))
                    raw.FPDFPageObj_Transform(text, 1, 0, 0, 1, left, 740 - 11.5 * row)
                    raw.FPDFPage_InsertObject(page, text)
        page.gen_content()
    document.save(path := _make_directory() / 'two_columns.pdf')
    return path


def _prepare_text_extraction(path: Path | None) -> Work:
    source = path or _write_two_column_pdf()
    return lambda: extract_document(source).to_text()


def _prepare_pymupdf4llm(path: Path | None, with_model: bool) -> Work:
    import pymupdf4llm

    pymupdf4llm.use_layout(with_model)
    options = {'use_ocr': False} if with_model else {}
    return partial(pymupdf4llm.to_markdown, str(path or _write_two_column_pdf()), **options)


def _prepare_pdfminer(path: Path | None) -> Work:
    from pdfminer.high_level import extract_text

    return partial(extract_text, path or _write_two_column_pdf())


def _extract_first_page() -> Page:
    return extract_document(_write_two_column_pdf(), pages=[1]).pages[0]


def _prepare_reading(format_name: str) -> Work:
    path = _make_directory() / format_name
    path.write_text(WRITERS[format_name](_extract_first_page()), 'utf-8')
    return partial(read_pages, path)


def _prepare_writing(format_name: str) -> Work:
    return partial(WRITERS[format_name], _extract_first_page())


WRITERS = {
    'JSON': lambda page: Document([page]).to_json(),
    'hOCR': lambda page: Document([page]).to_hocr(),
    'PAGE XML': to_page_xml,
}
PEERS: list[tuple[str, str, Callable[[Path | None], Work]]] = [
    ('pymupdf4llm', 'pymupdf4llm', partial(_prepare_pymupdf4llm, with_model=True)),
    (
        'pymupdf4llm',
        'pymupdf4llm without its model',
        partial(_prepare_pymupdf4llm, with_model=False),
    ),
    ('pdfminer', 'pdfminer.six', _prepare_pdfminer),
]


def build_rows(options: Options) -> Iterator[Row]:
    """From the file to text in order: a generated PDF, then each in the data directory's `pdf`."""
    for path in None, *sorted((options.data / 'pdf').glob('*.pdf')):
        name = (
            f'text of {path.name}' if path else f'text of a PDF, {PAGE_COUNT} pages of two columns'
        )
        peers = [(label, peer) for module, label, peer in PEERS if find_spec(module)]
        for label, peer in peers:
            yield Row(
                name, partial(_prepare_text_extraction, path), partial(peer, path), label, repeats=2
            )
        if not peers:
            yield Row(name, partial(_prepare_text_extraction, path))
    for format_name in WRITERS:
        yield Row(f'write one such page as {format_name}', partial(_prepare_writing, format_name))
        yield Row(f'read one such page as {format_name}', partial(_prepare_reading, format_name))
