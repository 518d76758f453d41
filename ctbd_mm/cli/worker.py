"""Runs the pipeline on `ctbd`'s inputs and serializes the results. It writes no file."""

import html
from argparse import Namespace
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ctbd_mm.cli.console import format_error
from ctbd_mm.errors import InputError
from ctbd_mm.io import manifest
from ctbd_mm.io.files import FileVersion
from ctbd_mm.io.images import encode_image
from ctbd_mm.io.pairing import PageWithImage, relativize_image_path
from ctbd_mm.io.readers.pdf import is_pdf, render_page
from ctbd_mm.io.rescaling import resize_page
from ctbd_mm.io.spooling import SpooledList
from ctbd_mm.io.text import sanitize_line
from ctbd_mm.io.writers.ctbd_json import stream_json
from ctbd_mm.io.writers.labelme import to_labelme
from ctbd_mm.io.writers.text import stream_text
from ctbd_mm.pipeline import Options, Pipeline
from ctbd_mm.structures.blocks import parse_roles
from ctbd_mm.structures.page import Page

_FORMATS = {
    'text': ('.txt', manifest.TEXT),
    'markdown': ('.md', manifest.MARKDOWN),
    'json': ('.json', manifest.BLOCKS_JSON),
    'hocr': ('.hocr', manifest.HOCR),
    'page': ('.xml', manifest.PAGE_XML),
    'labelme': ('.json', manifest.LABELME),
}
SINGLE_PAGE_FORMATS = 'page', 'labelme'


class OutputFile(NamedTuple):
    """A file for one page of the current input.

    Args:
        target: Its path.
        content: Its complete content.
        kind: A file in the requested format, an overlay, or the image that labels refer to.
    """

    target: Path
    content: str | bytes
    kind: Literal['output', 'overlay', 'image'] = 'output'


class InputEnd(NamedTuple):
    """The last event of an input.

    Args:
        path: The input.
        errors: One message for each failure.
        has_output: Whether the preceding events form a valid output, if only a partial one.
        dependencies: The versions of the other files that affect the output.
    """

    path: Path
    errors: tuple[str, ...] = ()
    has_output: bool = False
    dependencies: Mapping[Path, FileVersion] = {}


Event = str | OutputFile | InputEnd  # a string is the next chunk of the input's document


class Worker:
    """Turns inputs into events.

    Args:
        args: The parsed arguments of `ctbd`.
        output_names: Maps each input to the relative name that its outputs take.
    """

    def __init__(self, args: Namespace, output_names: dict[Path, Path]) -> None:
        self.args, self.output_names = args, output_names
        self._skipped_roles = parse_roles(','.join(args.skip))
        self._first_page_number = args.pages.first if args.pages else 1
        self._suffix, self.output_format = _FORMATS[args.format]
        if args.pages and args.format not in SINGLE_PAGE_FORMATS:
            self.output_format = self.output_format._replace(pages=str(args.pages))
        options = {name: getattr(args, name) for name in Options.__optional_keys__}
        self._pipeline = Pipeline(keep_images=bool(args.overlay), **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Worker, (self.args, self.output_names)

    def get_output_directory(self, path: Path) -> Path:
        """Return the directory for the outputs of the input `path`."""
        return self.args.out.get_directory(self.output_names[path])

    def make_output_path(self, path: Path, page_number: int | None = None) -> Path:
        """Return the output path of the input `path`, or of one of its pages."""
        first = self._first_page_number
        page_number = page_number or (first if self.args.format == 'page' else 1)
        return self.args.out.make_path(self.output_names[path], self._suffix, page_number, first)

    def make_overlay_path(self, path: Path, page_number: int | None = None) -> Path:
        """Return the overlay path of a page of the input `path`, by default the first."""
        name, first = self.output_names[path], self._first_page_number
        return self.args.overlay.make_path(name, '.png', page_number or first, first)

    def make_labels_path(self, path: Path, image_path: Path) -> Path:
        """Return the LabelMe path of the input `path`. LabelMe expects its image's name."""
        if self.args.out.is_file:
            return self.args.out.path
        return self.get_output_directory(path) / f'{image_path.stem}.json'

    def process_paths(self, paths: Iterable[Path]) -> Generator[Event, None, None]:
        """Yield the events of each input in order. A failure affects only its own input."""
        for job, pages in self._pipeline.process_sources(paths):
            errors: list[str] = []
            has_output = False
            try:
                has_output = yield from self._process_pages(job.source, pages, errors)
            except Exception as error:
                errors.append(format_error(error, job.source))
            yield InputEnd(job.source, tuple(errors), has_output, job.dependencies)

    def _process_pages(
        self, path: Path, pages: Iterable[PageWithImage], errors: list[str]
    ) -> Generator[Event, None, bool]:
        """Append the pages' errors to `errors`, and return whether the output is worth writing."""
        overlays = SpooledList[OutputFile]()
        has_units = False

        def stream_pages() -> Iterator[Page]:
            nonlocal has_units
            for page, image in pages:
                errors.extend(f'{path}: {message}' for message in page.format_errors())
                has_units |= bool(page.polygons)
                if self.args.overlay and (page.polygons or not page.errors):
                    overlays.append(self._draw_overlay(path, page, image))
                yield page

        yield from self._serialize_pages(path, stream_pages())
        yield from overlays
        return has_units or not errors

    def _draw_overlay(self, path: Path, page: Page, image: np.ndarray | None) -> OutputFile:
        from ctbd_mm.io.overlay import draw_page

        if image is None and is_pdf(path):
            image = render_page(path, page.number)
        target = self.make_overlay_path(path, page.number)
        return OutputFile(target, encode_image(draw_page(page, image), target.suffix), 'overlay')

    def _serialize_pages(self, path: Path, pages: Iterator[Page]) -> Iterator[Event]:
        args = self.args
        if args.out and args.format != 'labelme':
            directory = self.get_output_directory(path)
            pages = (relativize_image_path(directory, page) for page in pages)
        shows_path = not args.out and (len(args.inputs) > 1 or path not in args.inputs)
        name = sanitize_line(str(path))
        # Each format imports only its own dependencies.
        match args.format:
            case 'text':
                yield from stream_text(pages, self._skipped_roles, f'{name}\t' * shows_path)
            case 'markdown':
                from ctbd_mm.io.writers.markdown import stream_markdown

                if shows_path:
                    yield f'\n<!-- {html.escape(name, quote=False)} -->\n\n'
                yield from stream_markdown(pages, self._skipped_roles)
            case 'json':
                yield from stream_json(pages, str(path))
            case 'hocr':
                from ctbd_mm.io.writers.hocr import stream_hocr

                yield from stream_hocr(pages)
            case 'page':
                yield from self._serialize_page_xml(path, pages)
            case 'labelme' if is_pdf(path):
                yield from self._serialize_pdf_labels(path, pages)
            case 'labelme':
                yield self._serialize_labels(path, pages)

    def _serialize_page_xml(self, path: Path, pages: Iterator[Page]) -> Iterator[Event]:
        from ctbd_mm.io.writers.page_xml import to_page_xml

        if self.args.out:
            for page in pages:
                if page.polygons or not page.errors:
                    yield OutputFile(self.make_output_path(path, page.number), to_page_xml(page))
            return
        first_pages = list(islice(pages, 2))
        if len(first_pages) > 1:
            raise InputError('a PAGE XML file holds one page: pass --out DIRECTORY')
        yield from map(to_page_xml, first_pages)

    def _serialize_labels(self, path: Path, pages: Iterator[Page]) -> OutputFile:
        first_pages = list(islice(pages, 2))
        if len(first_pages) != 1:
            raise InputError('a LabelMe file holds exactly one page: select it with --pages')
        (page,) = first_pages
        if not page.image_path:
            raise InputError('LabelMe needs an image file: pass --image')
        target = self.make_labels_path(path, Path(page.image_path))
        return OutputFile(target, to_labelme(page, target.parent))

    def _serialize_pdf_labels(self, path: Path, pages: Iterator[Page]) -> Iterator[OutputFile]:
        """LabelMe cannot open a PDF, so each page gets a rendered image beside its labels."""
        out, first = self.args.out, self._first_page_number
        for page in pages:
            if page.errors and not page.polygons:
                continue
            target = self.get_output_directory(path) / f'{path.name}-{page.number}.json'
            if out.is_file:
                target = out.make_path(Path(), '', page.number, first)
            image, image_path = render_page(path, page.number), target.with_suffix('.png')
            page = resize_page(page, (image.shape[1], image.shape[0]))
            labels = to_labelme(replace(page, image_path=str(image_path)), target.parent)
            yield OutputFile(image_path, encode_image(image, '.png'), 'image')
            yield OutputFile(target, labels)
