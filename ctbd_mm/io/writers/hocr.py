"""Pages as hOCR 1.2. Document order is reading order."""

from collections.abc import Iterable, Iterator
from itertools import chain

from lxml import etree

from ctbd_mm.io.readers.markup import Element
from ctbd_mm.io.writers.markup import (
    CREATOR,
    XML_DECLARATION,
    PixelGeometry,
    Word,
    add_element,
    serialize_element,
    stream_regions,
)
from ctbd_mm.structures.page import Page
from ctbd_mm.structures.table import Table

# The class of the element around a block's `ocr_carea`, where hOCR has one for its role.
_ROLE_CLASSES = {
    'heading': 'ocr_title',
    'page_header': 'ocr_header',
    'page_footer': 'ocr_footer',
    'caption': 'ocr_caption',
    'figure': 'ocr_textimage',
    'formula': 'ocr_display',
}
_CAPABILITIES = (
    'ocr_page ocr_carea ocr_par ocr_line ocrx_word ocrx_cinfo ocrp_poly ocrp_wconf ocr_table '
    + ' '.join(_ROLE_CLASSES.values())
)
_OPENING = f"""{XML_DECLARATION}<!DOCTYPE html>
<html xmlns="http://www.w3.org/1999/xhtml">
<head>
  <meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>
  <title></title>
  <meta name="ocr-system" content="{CREATOR}"/>
  <meta name="ocr-capabilities" content="{_CAPABILITIES}"/>
</head>
<body>
"""


def stream_hocr(pages: Iterable[Page]) -> Iterator[str]:
    """Yield the chunks of one XHTML document for the linked `pages`."""
    yield _OPENING
    for page in pages:
        yield serialize_element(_PageBuilder(page).build_page())
    yield '</body>\n</html>\n'


class _PageBuilder:
    """Builds the `ocr_page` element of one page."""

    def __init__(self, page: Page) -> None:
        self._page, self._geometry, self._index = page, PixelGeometry(page), page.number - 1

    def build_page(self) -> Element:
        page = self._page
        title = f'bbox 0 0 {_join_numbers(self._geometry.size)}; ppageno {self._index}'
        if page.image_path:
            title = 'image "{}"; {}'.format(page.image_path.replace('"', '%22'), title)
        # A browser does not close an element that has no end tag.
        text = None if page.blocks else ''
        element = add_element(
            etree.Element('body'),
            'div',
            text,
            class_='ocr_page',
            id=f'page_{self._index}',
            title=title,
        )
        for region in stream_regions(page):
            if isinstance(region, Table):
                self._add_table(element, region)
            else:
                self._add_block(element, region)
        return element

    def _add_table(self, parent: Element, table: Table) -> None:
        title = self._format_box(index for cell in table.cells for index in cell.indices)
        element = add_element(parent, 'table', class_='ocr_table', title=title)
        cell_blocks = self._page.group_blocks_by_cell(table)
        cells = {(cell.row, cell.column): index for index, cell in enumerate(table.cells)}
        covered: set[tuple[int, int]] = set()
        for row in range(table.row_count):
            row_element = add_element(element, 'tr', '')
            tag = 'th' if row < table.header_row_count else 'td'
            for column in range(table.column_count):
                if (row, column) not in cells:
                    if (row, column) not in covered:
                        add_element(row_element, tag, '')
                    continue
                cell = table.cells[cells[row, column]]
                covered.update(
                    (row + down, column + right)
                    for down in range(cell.row_span)
                    for right in range(cell.column_span)
                )
                spans = {'rowspan': cell.row_span, 'colspan': cell.column_span}
                spans = {name: span for name, span in spans.items() if span > 1}
                cell_element = add_element(row_element, tag, None, **spans)
                for block_index in cell_blocks[cells[row, column]]:
                    self._add_block(cell_element, block_index)
                if not len(cell_element):
                    cell_element.text = ''
            if len(row_element):
                row_element.text = None  # any text would turn off the indentation

    def _add_block(self, parent: Element, block_index: int) -> None:
        block = self._page.blocks[block_index]
        box = self._format_box(block.indices)
        if block.role in _ROLE_CLASSES:
            parent = add_element(parent, 'div', class_=_ROLE_CLASSES[block.role], title=box)
        # HTML attributes carry the rest, since hOCR's validator rejects unknown properties.
        previous = block.continues
        area = add_element(
            parent,
            'div',
            class_='ocr_carea',
            id=f'block_{self._index}_{block_index}',
            title=box,
            data_role=block.role,
            data_continues=f'block_{previous[0] - 1}_{previous[1]}' if previous else None,
        )
        paragraph = add_element(
            area,
            'p',
            class_='ocr_par',
            title=box,
            role='heading' if block.role == 'heading' else None,
            aria_level=block.heading_level,
        )
        for indices, line_text in zip(block.lines, block.line_texts, strict=True):
            title = self._format_box(indices)
            if angle := round(-(self._page.angle or 0)) % 360:  # hOCR counts counterclockwise
                title += f'; textangle {angle}'
            line = add_element(paragraph, 'span', class_='ocr_line', title=title)
            for word in self._geometry.split_words(indices, line_text):
                self._add_word(line, word)

    def _add_word(self, line: Element, word: Word) -> None:
        geometry = self._geometry
        points = _join_numbers(chain(*geometry.compute_polygon(word)))
        title = f'{self._format_box(word)}; poly {points}'
        if (score := geometry.compute_score(word)) is not None:
            title += f'; x_wconf {round(100 * score)}'
        # The empty text prevents indentation, which would put spaces between the pieces.
        text = ''.join(word.values()) if len(word) == 1 else ''
        word_id = f'word_{self._index}_{next(iter(word))}'
        element = add_element(line, 'span', text, class_='ocrx_word', id=word_id, title=title)
        for index, piece in word.items() if len(word) > 1 else ():
            title = f'x_bboxes {_join_numbers(geometry.boxes[index])}'
            add_element(element, 'span', piece, class_='ocrx_cinfo', title=title)

    def _format_box(self, indices: Iterable[int]) -> str:
        return f'bbox {_join_numbers(self._geometry.compute_box(indices))}'


def _join_numbers(values: Iterable[int]) -> str:
    return ' '.join(map(str, values))
