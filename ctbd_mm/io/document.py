"""The result of `extract_document`. It lives in `io` because it calls the writers."""

from collections.abc import Iterable, Sequence

from ctbd_mm.io.spooling import SpooledList
from ctbd_mm.io.writers.ctbd_json import stream_json
from ctbd_mm.io.writers.text import stream_text
from ctbd_mm.structures.blocks import parse_roles
from ctbd_mm.structures.page import Page


class Document:
    """The analyzed pages of one source. A long document keeps its pages in a temporary file.

    Args:
        pages: The pages in order, each with its `blocks` and `tables`.
        source: The path of the source, or None if it was in memory.

    Attributes:
        errors: One message for each part of a page that could not be read.
    """

    def __init__(self, pages: Iterable[Page], source: str | None = None) -> None:
        self.source = source
        self.errors: list[str] = []
        spooled_pages = SpooledList[Page]()
        for page in pages:
            spooled_pages.append(page)
            self.errors += page.format_errors()
        self.pages: Sequence[Page] = spooled_pages

    def __repr__(self) -> str:
        return f'<Document {self.source!r}: {len(self.pages)} pages, {len(self.errors)} errors>'

    def to_text(self, skip: str | Iterable[str] = ()) -> str:
        """Return one line for each paragraph or table row, omitting the roles in `skip`."""
        return ''.join(stream_text(self.pages, parse_roles(skip)))

    def to_markdown(self, skip: str | Iterable[str] = ()) -> str:
        """Return Markdown, omitting the roles in `skip`."""
        from ctbd_mm.io.writers.markdown import stream_markdown

        return ''.join(stream_markdown(self.pages, parse_roles(skip)))

    def to_json(self) -> str:
        """Return all units, blocks and tables as one line of JSON."""
        return ''.join(stream_json(self.pages, self.source))

    def to_hocr(self) -> str:
        """Return an hOCR 1.2 document."""
        from ctbd_mm.io.writers.hocr import stream_hocr

        return ''.join(stream_hocr(self.pages))
