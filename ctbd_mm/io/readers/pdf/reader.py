"""One PDF page: its text layer, form values and drawings, and what remains for OCR."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pypdfium2
from pypdfium2 import raw

from ctbd_mm.errors import InputError
from ctbd_mm.io.readers.pdf.annotations import (
    Annotations,
    find_printed_boxes,
    flatten_annotations,
    lay_out_values,
    prepare_annotations,
)
from ctbd_mm.io.readers.pdf.bindings import get_address
from ctbd_mm.io.readers.pdf.drawings import extract_drawings
from ctbd_mm.io.readers.pdf.features import detect_features, read_user_unit
from ctbd_mm.io.readers.pdf.merging import concatenate_units
from ctbd_mm.io.readers.pdf.objects import compute_display_matrix, list_objects, transform_boxes
from ctbd_mm.io.readers.pdf.ocr_requests import OcrRequest, request_ocr, request_whole_page
from ctbd_mm.io.readers.pdf.rendering import Renderer
from ctbd_mm.io.readers.pdf.text_layer import read_text_layer
from ctbd_mm.io.readers.pdf.text_objects import read_text_objects
from ctbd_mm.io.readers.pdf.visibility import VisibilityTest
from ctbd_mm.structures.page import Page

# PDFium keeps every object that it has parsed, images included, until the document is closed.
_PAGES_PER_OPENING = 40
_MAX_OPENINGS = 50  # each one parses the cross-reference table again
_REQUEST_FUNCTIONS = {'auto': request_ocr, 'always': request_whole_page}


class PdfReader:
    """An open PDF. The caller holds the PDFium lock during each call.

    Args:
        source: The file's path or content.
    """

    def __init__(self, source: Path | bytes) -> None:
        self._source = source if isinstance(source, bytes) else source.absolute()
        self._document = _open_document(self._source)
        self._file_version = _get_file_version(self._source)
        self._features = detect_features(self._source)
        self._form: Any = None
        self._loaded_count = 0
        self.page_count = len(self._document)

    def close(self) -> None:
        if self._form:
            raw.FPDFDOC_ExitFormFillEnvironment(self._form)
            self._form = None
        self._document.close()

    def read_page(self, number: int, ocr: str) -> tuple[Page, OcrRequest | None]:
        """The page `number` (from 1) without OCR, and the pixels that the mode `ocr` adds to it."""
        self._release_parsed_objects()
        with self._load_page(number) as (pdf_page, annotations):
            renderer, matrix = self._create_renderer(pdf_page, number)
            objects = list_objects(pdf_page, matrix)
            visibility = VisibilityTest(
                renderer,
                objects,
                read_text_objects(objects),
                transform_boxes(annotations.boxes, matrix),
                self._features.has_hidden_layers,
            )
            layer = read_text_layer(pdf_page, matrix, visibility)
            page = layer.page
            if annotations.values:
                values = lay_out_values(annotations.values, matrix)
                printed_boxes = set(find_printed_boxes(page, values))
                layer = layer.select(
                    [index for index in range(len(page.texts)) if index not in printed_boxes]
                )
                page = concatenate_units(layer.page, values)
            rulings, graphics = extract_drawings(objects, renderer.size)
            request = None if ocr == 'never' else _REQUEST_FUNCTIONS[ocr](renderer, objects, layer)
        width, height = (max(math.ceil(side - 0.01), 1) for side in renderer.size)
        return replace(page, size=(width, height), rulings=rulings, graphics=graphics), request

    def render_page(self, number: int) -> np.ndarray:
        """The page `number` as RGB pixels, with its form fields."""
        self._document.init_forms()
        with _report_damage(), closing(self._document[number - 1]) as pdf_page:
            renderer, matrix = self._create_renderer(pdf_page, number)
            return renderer.render_for_ocr(list_objects(pdf_page, matrix)).pixels

    def _create_renderer(self, pdf_page: Any, number: int) -> tuple[Renderer, np.ndarray]:
        """A renderer for the page, and the matrix from its user space to display coordinates."""
        unit = read_user_unit(self._document, number - 1) if self._features.has_user_units else 1.0
        width, height = pdf_page.get_size()
        return Renderer(pdf_page, (unit * width, unit * height)), compute_display_matrix(
            pdf_page, unit
        )

    def _release_parsed_objects(self) -> None:
        """Reopen the document now and then, unless its file has been changed or deleted."""
        self._loaded_count += 1
        is_due = self._loaded_count % max(_PAGES_PER_OPENING, self.page_count // _MAX_OPENINGS) == 0
        if is_due and _get_file_version(self._source) == self._file_version:
            document = _open_document(self._source)
            self.close()
            self._document = document

    def _get_form(self) -> int:
        if not self._form:
            self._form_callbacks = raw.FPDF_FORMFILLINFO(version=2)  # must outlive the environment
            self._form = raw.FPDFDOC_InitFormFillEnvironment(self._document, self._form_callbacks)
        return get_address(self._form)

    @contextmanager
    def _load_page(self, number: int) -> Iterator[tuple[Any, Annotations]]:
        document, index = self._document, number - 1
        with _report_damage(), ExitStack() as stack:
            pdf_page = stack.enter_context(closing(document[index]))
            annotations = prepare_annotations(
                pdf_page, self._get_form, self._features.needs_appearances
            )
            if annotations.has_appearances:
                # Flattening loses inherited resources. A copy owns them, but has no tags or layers.
                if not (document.is_tagged() or self._features.has_hidden_layers):
                    document, index = stack.enter_context(pypdfium2.PdfDocument.new()), 0
                    document.import_pages(self._document, [number - 1])
                    pdf_page = stack.enter_context(closing(document[index]))
                flatten_annotations(pdf_page)
                pdf_page = stack.enter_context(closing(document[index]))
            yield pdf_page, annotations


def _open_document(source: Path | bytes) -> Any:
    try:
        return pypdfium2.PdfDocument(source)
    except (OSError, pypdfium2.PdfiumError) as error:
        if isinstance(error, OSError) or 'access' in str(error):
            raise InputError('the file cannot be opened') from None
        if 'password' in str(error) or 'security' in str(error):
            raise InputError('the PDF is encrypted: save a copy without its password') from None
        raise InputError('not a PDF, or a broken one') from None


def _get_file_version(source: Path | bytes) -> tuple[int, int] | None:
    if isinstance(source, bytes) or not source.exists():
        return None
    status = source.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _report_damage() -> Iterator[None]:
    try:
        yield
    except pypdfium2.PdfiumError:
        raise InputError('the page is damaged and cannot be loaded') from None
