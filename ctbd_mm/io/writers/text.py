"""Pages as plain text: one line for each paragraph or table row."""

from collections.abc import Collection, Iterable, Iterator

from ctbd_mm.io.text import sanitize_line
from ctbd_mm.io.writers.passages import Passage, stream_passages
from ctbd_mm.structures.page import Page

_PAGE_BREAK = '\f\n'


def stream_text(
    pages: Iterable[Page], skip: Collection[str] = (), prefix: str = ''
) -> Iterator[str]:
    """Yield the text of each page. A line with a form feed separates two pages.

    Args:
        pages: The analyzed pages of one document.
        skip: The roles to omit.
        prefix: Starts every line.
    """
    for index, page in enumerate(pages):
        passages = stream_passages([page], skip, across_pages=False)
        lines = (line for passage in passages for line in _format_passage(passage))
        page_break = prefix + _PAGE_BREAK if index else ''
        yield page_break + ''.join(f'{prefix}{sanitize_line(line)}\n' for line in lines)


def _format_passage(passage: Passage) -> list[str]:
    """Return its lines. A block without text lists its unit indices, as `#3 #0`."""
    if not any(block.text for block in passage.blocks):
        return [' '.join(f'#{index}' for index in block.indices) for block in passage.blocks]
    if passage.table:
        rows = (' '.join(filter(None, cells)) for cells in passage.table.get_row_texts())
        return list(filter(None, rows))
    return [passage.text]
