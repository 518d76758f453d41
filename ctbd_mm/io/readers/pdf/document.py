"""The pages of a PDF file, one at a time. PDFium is imported when the first file is opened."""

import hashlib
import os
import threading
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, get_args

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import prefix_errors
from ctbd_mm.io.ocr import recognise
from ctbd_mm.structures.page import Page

if TYPE_CHECKING:
    from ctbd_mm.io.readers.pdf.reader import PdfReader


class Recognizer(Protocol):
    """Maps RGB pixels to their units, as `ctbd_mm.io.ocr.recognise` does."""

    def __call__(self, image: np.ndarray, *, lines_only: bool = False) -> Page: ...


OcrMode = Literal['auto', 'always', 'never']
OCR_MODES: tuple[OcrMode, ...] = get_args(OcrMode)

_HEADER_BYTES = 1024
_MAX_CACHED_RESULTS = 8

# PDFium may not run in two threads at once, even on separate files. A fork waits for the lock, so
# that the child inherits neither a held lock nor a half-finished call or import.
_PDFIUM_LOCK = threading.RLock()
if hasattr(os, 'register_at_fork'):
    os.register_at_fork(
        before=_PDFIUM_LOCK.acquire,
        after_in_parent=_PDFIUM_LOCK.release,
        after_in_child=_PDFIUM_LOCK.release,
    )


def starts_as_pdf(content: bytes) -> bool:
    """Whether `content` starts with a PDF header."""
    head = content[:_HEADER_BYTES].lstrip(b'\xef\xbb\xbf \t\r\n\0')
    return head.startswith(b'%PDF-')


def is_pdf(path: str | Path) -> bool:
    """Whether `path` has a PDF's suffix or header. A pipe is not read, as that would drain it."""
    if not os.path.isfile(path):
        return False
    if Path(path).suffix.lower() == '.pdf':
        return True
    try:
        with open(path, 'rb') as file:
            return starts_as_pdf(file.read(_HEADER_BYTES))
    except OSError:
        return False  # the reader that follows reports it


def stream_pdf_pages(
    source: Path | bytes,
    numbers: Container[int] | None = None,
    recognizer: Recognizer | None = None,
    ocr: OcrMode = 'auto',
) -> Iterator[Page]:
    """Read the pages of a PDF as they are requested. Only one is in memory at a time.

    Args:
        source: The file's path or content.
        numbers: The page numbers to read, from 1; None for all.
        recognizer: The default is `ctbd_mm.io.ocr.recognise`.
        ocr: 'auto' recognizes the text that the text layer lacks, 'always' recognizes the whole
            page in place of its text layer, and 'never' reads only the text layer.

    Yields:
        Unlinked pages. `Page.errors` reports a page or a region that could not be read.

    Raises:
        InputError: The file is not a PDF or needs a password, or `ocr` is not a mode.
    """
    if ocr not in OCR_MODES:
        raise InputError(f'ocr must be one of {", ".join(OCR_MODES)}: got {ocr!r}')
    recognizer = _cache_results(recognizer or recognise)
    with _open_reader(source) as reader:
        for number in range(1, reader.page_count + 1):
            if numbers is None or number in numbers:
                yield replace(_read_page(reader, number, recognizer, ocr), number=number)


def render_page(path: str | Path, number: int) -> np.ndarray:
    """The page `number` (from 1) of the PDF at `path`, as an (H, W, 3) RGB array."""
    with prefix_errors(path), _open_reader(Path(path)) as reader, _PDFIUM_LOCK:
        return reader.render_page(number)


@contextmanager
def _open_reader(source: Path | bytes) -> Iterator['PdfReader']:
    with _PDFIUM_LOCK:
        from ctbd_mm.io.readers.pdf.reader import PdfReader

        reader = PdfReader(source)
    try:
        yield reader
    finally:
        with _PDFIUM_LOCK:
            reader.close()


def _read_page(reader: 'PdfReader', number: int, recognizer: Recognizer, ocr: OcrMode) -> Page:
    from ctbd_mm.io.readers.pdf.merging import merge_ocr_results

    try:
        with _PDFIUM_LOCK:
            page, request = reader.read_page(number, ocr)
    except Exception as error:  # whatever the cause, the other pages are still read
        return Page([], errors=(_describe_error(error),))
    if request is None:
        return page
    try:
        results = [
            recognizer(raster.pixels, lines_only=not request.is_scan) for raster in request.rasters
        ]
        return merge_ocr_results(page, request, results)
    except Exception as error:
        return replace(
            page, errors=(f'{request.describe()} was not read: {_describe_error(error)}',)
        )


def _describe_error(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else repr(error)


def _cache_results(recognizer: Recognizer) -> Recognizer:
    """A letterhead or a slide's background is recognized once, not on every page."""
    results: dict[tuple[tuple[int, ...], bytes], Page] = {}

    def recognize(image: np.ndarray, *, lines_only: bool = False) -> Page:
        key = image.shape, hashlib.sha1(image.data, usedforsecurity=False).digest()
        results[key] = (
            results.pop(key) if key in results else recognizer(image, lines_only=lines_only)
        )
        if len(results) > _MAX_CACHED_RESULTS:
            del results[next(iter(results))]
        return results[key]

    return recognize
