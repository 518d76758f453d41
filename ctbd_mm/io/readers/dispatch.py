"""Format detection by content, never by file name, and dispatch to each format's reader."""

import json
import os
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import decode_text, enumerate_lines, parse_json, prefix_errors, read_bytes
from ctbd_mm.io.images import IMAGE_SUFFIXES, is_image_data
from ctbd_mm.io.readers import (
    azure,
    data_frame,
    document_ai,
    engines,
    google_vision,
    paddle,
    rows,
    tesseract,
    textract,
)
from ctbd_mm.io.readers.ctbd_json import parse_ctbd_page
from ctbd_mm.io.readers.labelme import parse_labelme_units
from ctbd_mm.io.readers.pdf import Recognizer, is_pdf, starts_as_pdf, stream_pdf_pages
from ctbd_mm.io.readers.records import get_field, get_optional, has_field, is_list
from ctbd_mm.io.readers.units import check_count, make_page, report_malformed_input
from ctbd_mm.structures.page import Page

MAX_RESULT_BYTES = 128 * 1024**2
RESULT_SUFFIXES = frozenset(
    {'.json', '.jsonl', '.txt', '.tsv', '.csv', '.hocr', '.html', '.xhtml', '.xml', '.alto', '.pdf'}
)
_UNKNOWN_FORMAT = (
    'unknown format: expected an image, a PDF, hOCR, ALTO or PAGE XML, or boxes from Tesseract, '
    'RapidOCR, EasyOCR, PaddleOCR, docTR, MMOCR, Textract, Google Vision, Document AI, '
    'Azure, Apple Vision or LabelMe'
)
_HEADER_BYTES = 4096
_RESULT_START = re.compile(r'[\[(]\s*[\[\]({n]|\{|null|<|%PDF-')
_ENCODING_DECLARATION = re.compile(r'<\?xml\s[^>]*>|<meta\s[^>]*charset[^>]*>(?:</meta>)?', re.I)
# The predicate that identifies a multi-page result, its name in messages, and its reader.
_SERVICES: list[tuple[Callable[[Any], bool], str, Callable[[Any], list[Page]]]] = [
    (textract.is_response, 'Textract result', textract.parse_responses),
    (document_ai.is_result, 'Document AI result', document_ai.parse_result),
    (paddle.is_region_list, 'PP-Structure result', paddle.parse_regions),
    (google_vision.is_response, 'Google Vision result', google_vision.parse_response),
    (azure.is_result, 'Azure result', azure.parse_result),
]
# The fields that identify a one-page record, its name in messages, and its reader.
_RECORDS: list[tuple[tuple[str, ...], str, Callable[[Any], Page]]] = [
    (('shapes',), 'LabelMe file', parse_labelme_units),
    (('dimensions',), 'docTR result', engines.parse_doctr_page),
    (('units', 'blocks'), 'ctbd result', parse_ctbd_page),
    (('overall_ocr_res',), 'PP-Structure result', paddle.parse_structure_result),
    (('dt_polys',), 'PaddleOCR result', paddle.parse_ocr_result),
    (('rec_polys',), 'PaddleOCR result', paddle.parse_ocr_result),
    (('rec_boxes',), 'PaddleOCR result', paddle.parse_ocr_result),
    (('pred_instances',), 'MMOCR sample', engines.parse_mmocr_sample),
    (('det_polygons',), 'MMOCR result', engines.parse_mmocr_prediction),
    (('rec_texts',), 'MMOCR result', engines.parse_mmocr_prediction),
    (('boxes', 'scores', 'elapse'), 'RapidOCR result', engines.parse_rapidocr_output),
    (('polygons',), 'result', engines.parse_parallel_lists),
    (('bboxes',), 'result', engines.parse_parallel_lists),
    (('boxes', 'texts'), 'result', engines.parse_parallel_lists),
]
# docTR and our JSON, MMOCR, PaddleOCR 3, and PaddleOCR's server.
_WRAPPERS = 'pages predictions res result layoutParsingResults ocrResults prunedResult'


def read_pages(path: str | Path) -> list[Page]:
    """Read all pages of an OCR result file or a PDF. `image_path` is as stored in the file."""
    return list(stream_pages(path))


def stream_pages(
    path: str | Path, numbers: Container[int] | None = None, recognizer: Recognizer | None = None
) -> Iterator[Page]:
    """Yield the pages of an OCR result file or a PDF. A PDF's are read lazily.

    Args:
        path: The file.
        numbers: The page numbers to read, from 1, or None for all.
        recognizer: Recognizes a PDF's images. The default is the built-in OCR.
    """
    if is_pdf(path):
        with prefix_errors(path):
            yield from stream_pdf_pages(Path(path), numbers, recognizer)
        return
    content = read_bytes(path, MAX_RESULT_BYTES)
    with prefix_errors(path), report_malformed_input('OCR result'):
        # EasyOCR's command prints nothing for an image without text; other engines always write.
        if not content.strip() and Path(path).suffix.lower() not in ('.txt', '.jsonl'):
            raise InputError('the file is empty')
        pages = _number_pages(_parse_bytes(content, recognizer))
    yield from (page for page in pages if numbers is None or page.number in numbers)


def pages_from_result(result: Any) -> list[Page] | None:
    """Return the pages of an OCR result or result file, or None for other values (boxes)."""
    if _is_image(result):
        raise InputError(
            'expected polygons or an OCR result, got an image: use ctbd_mm.extract_document(image)'
        )
    if isinstance(result, np.ndarray) or (
        is_list(result) and result and _is_numeric_row(result[0])
    ):
        return None
    if isinstance(result, Page):
        return [result]
    if isinstance(result, os.PathLike) or (isinstance(result, str) and _is_result_path(result)):
        return read_pages(os.fspath(result))
    with report_malformed_input('OCR result'):
        if isinstance(result, str):  # pytesseract's TSV; hOCR and ALTO come as bytes
            return _number_pages(_parse_text(result.removeprefix('\ufeff')))
        if isinstance(result, bytes):
            return _number_pages(_parse_bytes(result))
        pages = _parse_result(result)
        return pages and _number_pages(pages)


def is_unrelated_file(path: Path) -> bool:
    """Return whether a file has a general-purpose suffix and does not hold an OCR result."""
    suffix = path.suffix.lower()
    if suffix not in ('.csv', '.txt', '.html', '.xhtml'):
        return False
    try:
        with open(path, 'rb') as file:
            head = file.read(MAX_RESULT_BYTES if 'html' in suffix else _HEADER_BYTES)
    except OSError:
        return False  # the reader reports the error
    text = head.decode(json.detect_encoding(head), 'replace').lstrip()
    if 'html' in suffix:
        return 'ocr_page' not in text
    if tesseract.is_header(next(enumerate_lines(text), (0, ''))[1].strip()):
        return False
    # EasyOCR's command writes an empty .txt file for an image without text.
    return not (_RESULT_START.match(text) or (suffix == '.txt' and not text))


def _is_image(value: Any) -> bool:
    if isinstance(value, np.ndarray):  # polygons are (N, K, 2)
        return value.ndim == 3 and value.shape[2] in (3, 4) and value.shape[1] > 2
    if isinstance(value, str | os.PathLike):
        return os.path.splitext(value)[1].lower() in IMAGE_SUFFIXES
    if isinstance(value, bytes):
        return is_image_data(value)
    return hasattr(value, 'getexif')  # a PIL image, without importing Pillow


def _is_numeric_row(value: Any) -> bool:
    """Return whether `value` is a box or polygon, which skips format detection."""
    try:
        numbers = np.asarray(value) if is_list(value) and len(value) <= 16 else value
    except (ValueError, TypeError, RuntimeError):  # ragged, or tensors that NumPy rejects
        return False
    return isinstance(numbers, np.ndarray) and numbers.dtype.kind in 'iuf' and numbers.size >= 4


def _is_result_path(text: str) -> bool:
    return '\n' not in text and os.path.splitext(text)[1].lower() in RESULT_SUFFIXES


def _number_pages(pages: list[Page]) -> list[Page]:
    """Number the pages from 1, unless their own numbers are strictly increasing."""
    if all(previous.number < after.number for previous, after in pairwise(pages)):
        return pages
    return [replace(page, number=number) for number, page in enumerate(pages, 1)]


def _parse_result(value: Any) -> list[Page] | None:
    if isinstance(value, Page):
        return [value]
    if value is None:  # RapidOCR's and PaddleOCR's result for an image without text
        return [make_page([])]
    if has_field(value, 'page_num') and has_field(value, 'conf'):
        return tesseract.parse_columns(value)
    if hasattr(value, 'columns'):
        return [data_frame.parse_data_frame(value)]
    for is_match, name, read_all in _SERVICES:
        if is_match(value):
            with report_malformed_input(name):
                return read_all(value)
    if is_list(value):
        return _parse_result_list(value)
    for fields, name, read in _RECORDS:
        if all(has_field(value, key) for key in fields):
            with report_malformed_input(name):
                return [read(value)]
    if message := get_optional(get_optional(value, 'error'), 'message'):
        raise InputError(f'not a result, but an error of the service: {message}')
    for wrapper in _WRAPPERS.split():
        if has_field(value, wrapper):
            inner = get_field(value, wrapper)
            return [] if is_list(inner) and not inner else _parse_result(inner)
    return None


def _parse_result_list(items: Any) -> list[Page] | None:
    if rows.is_row_list(items):
        return [rows.parse_rows(items)]
    # Otherwise it is a list of pages if its first item with any content is a page.
    non_empty = (item for item in items if item is not None and (not is_list(item) or item))
    first = next(non_empty, None)
    if first is None:
        return [make_page([]) for _ in items] if any(item is None for item in items) else None
    pages = []
    for number, item in enumerate(items, 1):
        with prefix_errors(f'page {number}'):
            item_pages = [make_page([])] if is_list(item) and not item else _parse_result(item)
            if item_pages is None and item is not first:
                raise InputError('not in the format of the preceding pages')
        if item_pages is None:
            return None
        pages += item_pages
    return pages


def _parse_bytes(content: bytes, recognizer: Recognizer | None = None) -> list[Page]:
    if starts_as_pdf(content):
        return list(stream_pdf_pages(content, None, recognizer))
    if (encoding := json.detect_encoding(content)).startswith('utf-16'):
        return _parse_text(content.decode(encoding))
    if content.lstrip(b'\xef\xbb\xbf \t\r\n').startswith(b'<'):
        return _parse_markup(content)  # it may declare its encoding
    try:
        text = decode_text(content)
    except InputError as error:
        raise InputError(f'unknown format, or {error}') from None
    return _parse_text(text)


def _parse_text(text: str) -> list[Page]:
    if text.lstrip().startswith('<'):
        return _parse_markup(_ENCODING_DECLARATION.sub('', text).encode())
    first = next(enumerate_lines(text), (0, ''))[1].strip()
    if not first:
        return [make_page([])]
    if not first.startswith(('[', '{', '(', 'null')):
        if not tesseract.is_header(first):
            raise InputError(_UNKNOWN_FORMAT)
        return tesseract.parse_tsv(enumerate_lines(text))
    value = _parse_values(text)
    if value in ([], [[]]):
        return [make_page([])]
    pages = _parse_result([value] if rows.parse_row(value) else value)
    if pages is None:
        raise InputError(_UNKNOWN_FORMAT)
    return pages


def _parse_values(text: str) -> Any:
    """Parse one JSON value, or a list of values that are printed one per line."""
    try:
        return parse_json(text)
    except InputError as error:
        json_error = error
    values: list[Any] = []
    for number, line in enumerate_lines(text):
        check_count(len(values))
        try:
            with prefix_errors(f'line {number}'):
                values.append(rows.parse_printed_row(line))
        except InputError:
            if values or line.startswith('('):
                raise
            raise json_error from None
    return values[0] if len(values) == 1 else values


def _parse_markup(content: bytes) -> list[Page]:
    from ctbd_mm.io.readers import alto, hocr, markup, page_xml  # only these formats need lxml

    pages = []
    for root in markup.parse_documents(content):
        kind = markup.get_local_name(root).lower()
        if kind == 'html':
            pages += hocr.parse_hocr(root)
        elif kind == 'alto':
            pages += alto.parse_alto(root)
        elif kind == 'pcgts':
            pages.append(page_xml.parse_page_xml(root))
        else:
            raise InputError(_UNKNOWN_FORMAT)
    return pages
