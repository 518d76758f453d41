"""Analyzed pages as GitHub Flavored Markdown, in which the page's text stays literal text."""

import html
import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from ctbd_mm.io.text import sanitize_line
from ctbd_mm.io.writers.passages import Passage, stream_passages
from ctbd_mm.structures.list_markers import BULLET_PATTERN
from ctbd_mm.structures.page import Page
from ctbd_mm.structures.table import Table

# Only characters that could start markup are escaped, so that the source stays readable.
_INLINE_MARKUP = re.compile(
    r'[\\`*~|]|<(?! )'
    r'|(?<![^\W_])_|_(?![^\W_])'  # An underscore inside a word is no emphasis.
    r'|\](?=[(:])|\[(?=\^|[ xX]\]|!)'  # links, definitions, footnotes, tasks and alerts
    r'|&(?=#?\w+;)'
    r'|(?<=\S)\$(?!\d)'  # the end of GitHub's inline math
)
# The position before the character that would start a heading, a quote, a list or a rule.
_BLOCK_MARKUP = re.compile(r'^(?=[#>]|[-+](?:[-\s]|$))|^\d{1,9}(?=[.)](?:\s|$))')
_CLOSING_HASHES = re.compile(r'(?<!\S)(?=#+$)')
_BULLET = re.compile(rf'(?:{BULLET_PATTERN})(?=\S)')
_NUMBER = re.compile(r'(0|[1-9][0-9]{0,8})([.)])\s+(?=\S)')
_MAX_LIST_DEPTH = 4


class _ListLevel(NamedTuple):
    """The last item at one depth of a list."""

    page_number: int
    left: float  # of its block, in the page's coordinates
    content_indent: int  # in characters
    number: int | None  # None for a bullet


def to_markdown(pages: Iterable[Page], skip: Container[str] = ()) -> str:
    """Return the output of `stream_markdown` as one string."""
    return ''.join(stream_markdown(pages, skip))


def stream_markdown(pages: Iterable[Page], skip: Container[str] = ()) -> Iterator[str]:
    """Yield the Markdown of one document in chunks.

    Args:
        pages: Analyzed pages. Only the last few are held in memory.
        skip: Roles to omit.
    """
    list_levels: list[_ListLevel] = []
    separator = ''
    for passage in stream_passages(pages, skip):
        text = _clean_text(passage.text)
        if not text and passage.table is None:
            continue
        if passage.role == 'list_item':
            yield separator + _format_list_item(text, passage, list_levels) + '\n'
        else:
            list_levels.clear()
            yield separator + _format_passage(text, passage) + '\n'
        separator = '\n'


def escape_inline(text: str) -> str:
    """Escape the characters of one line that Markdown would read as inline markup or HTML."""
    return _INLINE_MARKUP.sub(r'\\\g<0>', text)


def escape_paragraph(text: str) -> str:
    """Escape one line so that it is a paragraph of literal text."""
    return _BLOCK_MARKUP.sub(r'\g<0>\\', escape_inline(text), count=1)


def _clean_text(text: str) -> str:
    return sanitize_line(' '.join(text.split()))


def _format_passage(text: str, passage: Passage) -> str:
    if passage.table is not None:
        has_spans = any(cell.row_span * cell.column_span > 1 for cell in passage.table.cells)
        return (_format_html_table if has_spans else _format_pipe_table)(passage.table)
    match passage.role:
        case 'heading':
            title = _CLOSING_HASHES.sub(r'\\', escape_inline(text))
            return f'{"#" * min(passage.heading_level or 1, 6)} {title}'
        case 'caption':
            return f'*{escape_inline(text)}*'
        case 'footnote':  # `[^1]:` would vanish from the rendered page without a reference to it.
            return f'> {escape_paragraph(text)}'
    return escape_paragraph(text)


def _format_list_item(text: str, passage: Passage, levels: list[_ListLevel]) -> str:
    """Format an item, nested by its indentation on the page, and update `levels`."""
    block = passage.blocks[0]
    (left, top), (_, bottom) = block.polygon.min(0), block.polygon.max(0)
    line_height = (bottom - top) / max(len(block.lines), 1)
    if levels and (
        passage.page_number != levels[-1].page_number or left > levels[-1].left + 6 * line_height
    ):
        # The margin differs in the next column or page, so the item returns to the top level.
        levels[:] = [levels[0]._replace(left=left)]
    sibling = None
    while levels and (left < levels[-1].left + 0.8 * line_height or len(levels) == _MAX_LIST_DEPTH):
        sibling = levels.pop()
    marker, number = '- ', None
    if bullet := _BULLET.match(text):
        text = text[bullet.end() :]
    # A renderer renumbers items consecutively, so any other number has to stay in the text.
    elif (match := _NUMBER.match(text)) and (
        sibling is None or sibling.number in (None, int(match[1]) - 1)
    ):
        marker, number, text = f'{match[1]}{match[2]} ', int(match[1]), text[match.end() :]
    indent = levels[-1].content_indent if levels else 0
    levels.append(_ListLevel(passage.page_number, left, indent + len(marker), number))
    return ' ' * indent + marker + escape_paragraph(text)


def _format_pipe_table(table: Table) -> str:
    rows = [[escape_inline(_clean_text(text)) for text in row] for row in table.get_row_texts()]
    if not table.header_row_count:  # The syntax requires a header row.
        rows.insert(0, [''] * table.column_count)
    rows.insert(1, ['---'] * table.column_count)
    return '\n'.join(f'| {" | ".join(row)} |' for row in rows)


def _format_html_table(table: Table) -> str:
    grid = [
        [_format_html_cell('', row < table.header_row_count)] * table.column_count
        for row in range(table.row_count)
    ]
    for cell in table.cells:
        for row in grid[cell.row : cell.row + cell.row_span]:
            row[cell.column : cell.column + cell.column_span] = [''] * cell.column_span
        grid[cell.row][cell.column] = _format_html_cell(
            cell.text, cell.row < table.header_row_count, cell.row_span, cell.column_span
        )
    return '<table>\n' + ''.join(f'<tr>\n{"".join(row)}</tr>\n' for row in grid) + '</table>'


def _format_html_cell(text: str, is_header: bool, row_span: int = 1, column_span: int = 1) -> str:
    tag, spans = 'th' if is_header else 'td', (('rowspan', row_span), ('colspan', column_span))
    attributes = ''.join(f' {name}="{span}"' for name, span in spans if span > 1)
    return f'  <{tag}{attributes}>{html.escape(_clean_text(text), quote=False)}</{tag}>\n'
