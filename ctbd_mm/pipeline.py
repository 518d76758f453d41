"""Any source to a document: read, link, analyze. `extract_document` and `ctbd` both run this."""

import os
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io import ocr as ocr_engine
from ctbd_mm.io.document import Document
from ctbd_mm.io.files import FileVersion, get_file_version
from ctbd_mm.io.images import ImageSource
from ctbd_mm.io.page_numbers import PageNumbers
from ctbd_mm.io.pairing import ImageDirectory, PageWithImage
from ctbd_mm.io.readers.pdf import OCR_MODES, OcrMode
from ctbd_mm.io.sources import SourceReader, get_source_path, make_error_page
from ctbd_mm.structures.page import Page

if TYPE_CHECKING:
    from ctbd_mm.linker.api import BlockLinker

_MAX_BATCH_UNITS = 2000  # a larger batch is no faster
_MAX_BATCH_PAGES = 128


class IncompleteDocumentWarning(UserWarning):
    """A part of a page could not be read. `Page.errors` holds the message."""


class Options(TypedDict, total=False):
    """The keyword arguments of `extract_document`, named like the options of `ctbd`.

    Args:
        image: The image of an OCR result, a list with one for each page, or their directory.
        pages: The page numbers to read, from 1: integers, or a string such as '1-3,7,10-'.
        lang: The language of the text in images, such as 'ru'.
        ocr: When a PDF is recognized: where its text layer is incomplete ('auto', the default),
            'always' or 'never'.
        detector: An exported word detector that replaces the bundled one.
        checkpoint: Fine-tuned linker weights.
        role_checkpoint: Fine-tuned role classifier weights.
        table_checkpoint: Fine-tuned table recognizer weights.
    """

    image: ImageSource | Sequence[ImageSource] | None
    pages: PageNumbers | int | str | Iterable[int] | None
    lang: str | None
    ocr: OcrMode
    detector: str | Path | None
    checkpoint: str | Path | None
    role_checkpoint: str | Path | None
    table_checkpoint: str | Path | None


def extract_document(source: Any, **options: Unpack[Options]) -> Document:
    """Read a source into pages of blocks, with roles, tables and continued paragraphs.

    Pages are processed one by one, so memory use does not depend on their number.

    Args:
        source: The path, bytes or binary file object of an image, a PDF or an OCR result file; a
            PIL image or an (H, W, 3) RGB array, or a list of them with one for each page; or an
            OCR engine's result in memory.
        **options: See `Options`.

    Raises:
        InputError: An option is invalid, or nothing in `source` could be read.

    Warns:
        IncompleteDocumentWarning: Once for each message in `Document.errors`.
    """
    path = get_source_path(source)
    pages = (page for page, _ in Pipeline(**options).process_source(source))
    document = Document(pages, str(path) if path else None)
    if document.errors and not any(page.polygons for page in document.pages):
        raise InputError(_prefix_path(source, document.errors[0]))
    _warn_incomplete(source, document.errors)
    return document


def stream_document(source: Any, **options: Unpack[Options]) -> Iterator[Page]:
    """Yield the pages of `extract_document(source, **options)` as they are finished."""
    for page, _ in Pipeline(**options).process_source(source):
        _warn_incomplete(source, page.format_errors())
        yield page


def _prefix_path(source: Any, message: str) -> str:
    return f'{path}: {message}' if (path := get_source_path(source)) else message


def _warn_incomplete(source: Any, messages: Iterable[str]) -> None:
    for message in messages:
        # Without a registry, the same message from a second source is not suppressed.
        warnings.warn_explicit(
            _prefix_path(source, message), IncompleteDocumentWarning, __name__, 0
        )


@dataclass(eq=False)
class Job:
    """One source in the pipeline.

    Args:
        source: As for `extract_document`.
        dependencies: Receives the version of each other file that affects the result.
    """

    source: Any
    dependencies: dict[Path, FileVersion] = field(default_factory=dict)

    def record_dependency(self, path: Path) -> None:
        """Record the version of `path`, before it is read."""
        self.dependencies[path] = get_file_version(path)


class _Item(NamedTuple):
    """A page of a job, the error that ended the job, or None after its last page."""

    job: Job
    content: Page | Exception | None
    image: np.ndarray | None = None


class Pipeline:
    """Turns sources into analyzed pages. Invalid options and weights are rejected at once.

    Args:
        keep_images: Whether to yield each page's image too.
        **options: See `Options`.
    """

    def __init__(self, keep_images: bool = False, **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f'unexpected keyword argument {min(unknown)!r}')
        self._keep_images, self._options = keep_images, options
        ocr, numbers = options.get('ocr', 'auto'), options.get('pages')
        if ocr not in OCR_MODES:
            raise InputError(f'ocr must be one of {", ".join(OCR_MODES)}, got {ocr!r}')
        if numbers is not None and not isinstance(numbers, PageNumbers):
            numbers = PageNumbers(numbers)
        images = _parse_images(options.get('image'))
        self._reader = SourceReader(self._recognize_image, ocr, numbers, images)
        if lang := options.get('lang'):
            ocr_engine.check_language(lang)
        if detector := options.get('detector'):
            ocr_engine.check_detector(detector)
        if options.get('checkpoint'):
            self._linker  # noqa: B018
        self._layout_checkpoints = options.get('role_checkpoint'), options.get('table_checkpoint')
        if any(self._layout_checkpoints):
            from ctbd_mm.layout import analyze_pages

            list(analyze_pages([], *self._layout_checkpoints))  # loads the weights

    @cached_property
    def _linker(self) -> 'BlockLinker':
        """Loaded on first use, so that an invalid or empty source does not wait for it."""
        checkpoint = self._options.get('checkpoint')
        return _load_linker(checkpoint, get_file_version(checkpoint) if checkpoint else None)

    def process_source(self, source: Any) -> Iterator[PageWithImage]:
        """Yield the analyzed pages of one source."""
        for _, pages in self.process_sources([source]):
            yield from pages

    def process_sources(
        self, sources: Iterable[Any]
    ) -> Iterator[tuple[Job, Iterator[PageWithImage]]]:
        """Yield each source's job and an iterator of its pages, as `itertools.groupby` does.

        Small sources are linked in shared batches. A source's error is raised by its own iterator.
        """
        items = self._link_items(self._read_items(sources))
        for job, job_items in groupby(items, lambda item: item.job):
            yield job, self._analyze_items(job_items)

    def _recognize_image(self, image: np.ndarray, lines_only: bool = False) -> Page:
        lang, detector = self._options.get('lang'), self._options.get('detector')
        return _add_rulings(ocr_engine.recognise(image, lang, detector, lines_only), image)

    def _read_items(self, sources: Iterable[Any]) -> Iterator[_Item]:
        for job in map(Job, sources):
            try:
                for page, image in self._reader.stream_pages(job.source, job.record_dependency):
                    yield _Item(job, _add_rulings(page, image), image)
            except Exception as error:
                yield _Item(job, error)
            else:
                yield _Item(job, None)

    def _link_items(self, items: Iterable[_Item]) -> Iterator[_Item]:
        batch: list[_Item] = []
        unit_count = 0
        for item in items:
            batch.append(item)
            unit_count += len(item.content.polygons) if isinstance(item.content, Page) else 0
            # Images are large, so they do not wait for a batch, nor does the end of their job.
            is_urgent = item.image is not None or (len(batch) == 1 and item.content is None)
            if is_urgent or unit_count >= _MAX_BATCH_UNITS or len(batch) >= _MAX_BATCH_PAGES:
                yield from self._link_batch(batch)
                batch, unit_count = [], 0
        yield from self._link_batch(batch)

    def _link_batch(self, batch: list[_Item]) -> list[_Item]:
        pages = {
            index: item.content
            for index, item in enumerate(batch)
            if isinstance(item.content, Page) and item.content.polygons
        }
        if not pages:
            return batch
        linker = self._linker
        try:
            blocks = linker.batch([*pages.values()], [batch[index].image for index in pages])
        except Exception as error:
            if len(batch) == 1:
                return [_Item(batch[0].job, make_error_page(pages[0].number, error))]
            return [linked for item in batch for linked in self._link_batch([item])]
        for (index, page), page_blocks in zip(pages.items(), blocks, strict=True):
            batch[index] = batch[index]._replace(
                content=replace(page, tables=()).with_blocks(page_blocks)
            )
        return batch

    def _analyze_items(self, items: Iterable[_Item]) -> Iterator[PageWithImage]:
        images: deque[np.ndarray | None] = deque()  # of the pages that the analysis reads ahead

        def stream_pages() -> Iterator[Page]:
            for _, content, image in items:
                if isinstance(content, Exception):
                    raise content
                if content is None:
                    return
                images.append(image if self._keep_images else None)
                yield content

        pages = stream_pages()
        for page in pages:
            if not page.blocks:  # a source without text needs no model
                yield page, images.popleft()
                continue
            from ctbd_mm.layout import analyze_pages

            for analyzed_page in analyze_pages(chain([page], pages), *self._layout_checkpoints):
                yield _add_confidences(analyzed_page), images.popleft()


@lru_cache(maxsize=4)
def _load_linker(checkpoint: str | Path | None, version: FileVersion) -> 'BlockLinker':
    """`version` is part of the cache key, so that a retrained file is loaded again."""
    from ctbd_mm.linker.api import BlockLinker

    return BlockLinker(checkpoint)


def _parse_images(image: Any) -> ImageDirectory | list[ImageSource]:
    if image is None:
        return []
    images = image if isinstance(image, list | tuple) else [image]
    images = [Path(item) if isinstance(item, str | os.PathLike) else item for item in images]
    if len(images) == 1 and isinstance(images[0], Path) and os.path.isdir(images[0]):
        return ImageDirectory(images[0])
    return images


def _add_rulings(page: Page, image: np.ndarray | None) -> Page:
    if image is None or page.rulings is not None or not page.polygons:
        return page
    from ctbd_mm.layout.tables import detect_rulings

    return replace(page, rulings=detect_rulings(image, page))


def _add_confidences(page: Page) -> Page:
    """Set each block's confidence to the mean score of its units, weighted by text length."""
    if not page.scores:
        return page
    lengths = [max(len(text), 1) for text in page.texts]
    blocks = []
    for block in page.blocks:
        total = sum(page.scores[index] * lengths[index] for index in block.indices)
        confidence = total / sum(lengths[index] for index in block.indices)
        blocks.append(replace(block, confidence=float(confidence)))
    return replace(page, blocks=blocks)
