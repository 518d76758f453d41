"""Any source (an image, a PDF or an OCR result, on disk or in memory) as pages of units."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import prefix_errors, read_bytes
from ctbd_mm.io.images import ImageSource, is_image_data, is_image_file, load_frames
from ctbd_mm.io.page_numbers import PageNumbers
from ctbd_mm.io.pairing import ImageDirectory, PageWithImage, pair_pages_with_images
from ctbd_mm.io.readers import pages_from_result, read_pages
from ctbd_mm.io.readers.pdf import OcrMode, Recognizer, is_pdf, starts_as_pdf, stream_pdf_pages
from ctbd_mm.structures.page import Page

_HEADER_BYTES = 32


def get_source_path(source: Any) -> Path | None:
    """Return the path that `source` is, or None. A string may also be a result's content."""
    if isinstance(source, str):
        is_content = '\n' in source or source.lstrip().startswith(('<', '{', '['))
        return Path(source) if not is_content or os.path.isfile(source) else None
    return Path(source) if isinstance(source, os.PathLike) else None


def make_error_page(number: int, error: Exception) -> Page:
    """Return an empty page that stands for page `number`, which failed with `error`."""
    message = str(error) if isinstance(error, InputError | OSError) else repr(error)
    return Page([], number=number, errors=(message,))


@dataclass(frozen=True)
class SourceReader:
    """Reads sources page by page.

    Args:
        recognizer: Recognizes the text in an RGB array.
        ocr: When a PDF's pages are recognized. With 'never', an image is an error.
        page_numbers: The pages to read, or None for all.
        images: The images of OCR results, in page order, or their directory.
    """

    recognizer: Recognizer
    ocr: OcrMode = 'auto'
    page_numbers: PageNumbers | None = None
    images: ImageDirectory | Sequence[ImageSource] = ()

    def stream_pages(
        self, source: Any, record_dependency: Callable[[Path], object]
    ) -> Iterator[PageWithImage]:
        """Yield each page, with its RGB array if it has one. A PDF's pages have none.

        A failure after the first page is yielded as a page with `errors`.

        Args:
            source: As for `extract_document`.
            record_dependency: Called with each other path that affects the result.
        """
        number = 0
        try:
            for page, image in self._dispatch_source(source, record_dependency):
                number = page.number
                yield page, image
        except Exception as error:
            if not number:
                raise
            page = make_error_page(number + 1, error)
            yield replace(page, errors=(f'{page.errors[0]}; reading stopped here',)), None
        if self.page_numbers and not number:
            raise InputError(f'no page matches the selection {self.page_numbers}')

    def _dispatch_source(
        self, source: Any, record_dependency: Callable[[Path], object]
    ) -> Iterator[PageWithImage]:
        path = get_source_path(source)
        if path:
            # A pipe can be read only once.
            source = path if os.path.isfile(path) else read_bytes(path)
        elif hasattr(source, 'read'):
            source = source.read()
        elif isinstance(source, bytearray | memoryview):
            source = bytes(source)

        if _is_image(source) or _is_image_list(source):
            yield from self._recognize_frames(source)
        elif is_pdf(source) if isinstance(source, Path) else _is_pdf_data(source):
            pdf_pages = stream_pdf_pages(source, self.page_numbers, self.recognizer, self.ocr)
            with prefix_errors(path or 'PDF'):
                yield from ((page, None) for page in pdf_pages)
        else:
            pages = read_pages(source) if isinstance(source, Path) else _parse_result(source)
            yield from pair_pages_with_images(
                pages, path, self.images, self.page_numbers, record_dependency
            )

    def _recognize_frames(self, source: Any) -> Iterator[PageWithImage]:
        if self.ocr == 'never':
            raise InputError("an image has no text layer, and ocr is 'never'")
        numbers, is_first = self.page_numbers, True
        image_path = str(source) if isinstance(source, Path) else None
        images = source if _is_image_list(source) else [source]
        frames = islice(chain(*map(load_frames, images)), numbers.last if numbers else None)
        for number, frame in enumerate(frames, 1):
            if numbers and number not in numbers:
                continue
            try:
                page = self.recognizer(frame)
            except Exception as error:
                if is_first and isinstance(error, InputError):  # as for a missing package
                    raise
                page = make_error_page(number, error)
            is_first = False
            yield replace(page, image_path=image_path, number=number), frame


def _is_image(source: Any) -> bool:
    if isinstance(source, Path):
        if is_image_file(source):
            return True
        try:
            with open(source, 'rb') as file:
                source = file.read(_HEADER_BYTES)
        except OSError:
            return False  # the reader reports the error
    if isinstance(source, bytes):
        return is_image_data(source[:_HEADER_BYTES])
    if isinstance(source, np.ndarray):  # anything but an array of boxes, quads or polygons
        return source.shape[1:] not in ((4,), (8,)) and source.shape[2:] != (2,)
    return hasattr(source, 'getexif')


def _is_image_list(source: Any) -> bool:
    """Return whether `source` holds one image for each page, as `pdf2image` returns them."""
    if not isinstance(source, list | tuple) or not source:
        return False
    return all(
        hasattr(item, 'getexif') or getattr(item, 'ndim', 0) == 3 for item in source
    ) and all(map(_is_image, source))


def _is_pdf_data(source: Any) -> bool:
    return isinstance(source, bytes) and starts_as_pdf(source)


def _parse_result(result: Any) -> list[Page]:
    if isinstance(result, bytes) and not result:
        raise InputError('the source is empty')
    if isinstance(result, list | tuple) and not result:  # EasyOCR's result without text
        return [Page([])]
    pages = None if result is None else pages_from_result(result)  # `cv2.imread` fails with None
    if pages is None:
        raise InputError(
            f'expected one path, bytes, an image or an OCR result, got {type(result).__name__}; '
            "pass boxes as {'polygons': boxes, 'texts': texts}"
        )
    return pages
