"""A page as PAGE XML 2019-07-15."""

from datetime import UTC, datetime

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
from ctbd_mm.structures.table import Table, TableCell

_NAMESPACE = 'http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15'
_TEXT_TYPES = {
    'heading': 'heading',
    'text': 'paragraph',
    'list_item': 'paragraph',
    'caption': 'caption',
    'footnote': 'footnote',
    'page_header': 'header',
    'page_footer': 'footer',
}
_PARENT_REGIONS = {'figure': 'GraphicRegion', 'formula': 'MathsRegion'}


def to_page_xml(page: Page) -> str:
    """Return a linked page as XML: a `TextRegion` for each block, listed by `ReadingOrder`."""
    geometry = PixelGeometry(page)
    root = etree.Element(f'{{{_NAMESPACE}}}PcGts', nsmap={None: _NAMESPACE})
    metadata = add_element(root, 'Metadata')
    add_element(metadata, 'Creator', CREATOR)
    for tag in 'Created', 'LastChange':
        add_element(metadata, tag, datetime.now(UTC).isoformat(timespec='seconds'))
    element = add_element(
        root,
        'Page',
        imageFilename=page.image_path or '',
        imageWidth=geometry.size[0],
        imageHeight=geometry.size[1],
        # PAGE states the correcting rotation, from -180 to 180.
        orientation=f'{180 - (page.angle + 180) % 360:g}' if page.angle else None,
    )
    if page.blocks:  # the schema allows no empty group
        order = add_element(add_element(element, 'ReadingOrder'), 'OrderedGroup', id='order')
        for index in range(len(page.blocks)):
            add_element(order, 'RegionRefIndexed', index=index, regionRef=f'block_{index}')
    _add_relations(element, page)
    for region in stream_regions(page):
        if isinstance(region, Table):
            _add_table(element, page, region, geometry)
        else:
            _add_block(element, page, region, geometry)
    return XML_DECLARATION + serialize_element(root)


def _add_relations(parent: Element, page: Page) -> None:
    """Add a `join` relation for each paragraph that continues on the same page."""
    pairs = [
        (block.continues[1], index)
        for index, block in enumerate(page.blocks)
        if block.continues and block.continues[0] == page.number
    ]
    if pairs:
        relations = add_element(parent, 'Relations')
        for source, target in pairs:
            relation = add_element(relations, 'Relation', id=f'join_{target}', type='join')
            add_element(relation, 'SourceRegionRef', regionRef=f'block_{source}')
            add_element(relation, 'TargetRegionRef', regionRef=f'block_{target}')


def _add_table(parent: Element, page: Page, table: Table, geometry: PixelGeometry) -> None:
    element = _add_located_element(
        parent,
        'TableRegion',
        geometry.compute_corners(index for cell in table.cells for index in cell.indices),
        id=f'table_{table.block_indices[0]}',
        rows=table.row_count,
        columns=table.column_count,
    )
    for cell, block_indices in zip(table.cells, page.group_blocks_by_cell(table), strict=True):
        for block_index in block_indices:
            region = _add_block(element, page, block_index, geometry)
            _add_cell_role(region, cell, cell.row < table.header_row_count)


def _add_cell_role(region: Element, cell: TableCell, is_header: bool) -> None:
    roles = add_element(region, 'Roles')
    region.insert(1, roles)  # the schema puts it right after `Coords`
    add_element(
        roles,
        'TableCellRole',
        rowIndex=cell.row,
        columnIndex=cell.column,
        rowSpan=cell.row_span,
        colSpan=cell.column_span,
        header=str(is_header).lower(),
    )


def _add_block(parent: Element, page: Page, index: int, geometry: PixelGeometry) -> Element:
    """OCR-D requires each text to equal its parts joined: words by a space, lines by a newline."""
    block, name = page.blocks[index], f'block_{index}'
    corners = geometry.compute_corners(block.indices)  # a box contains all its children
    if block.role in _PARENT_REGIONS:
        tag = _PARENT_REGIONS[block.role]
        parent = _add_located_element(parent, tag, corners, id=f'{block.role}_{index}')
    level = f' level:{block.heading_level};' if block.heading_level else ''
    region = _add_located_element(
        parent,
        'TextRegion',
        corners,
        id=name,
        type=_TEXT_TYPES.get(block.role),
        custom=f'structure {{type:{block.role};{level}}}',  # the syntax of Transkribus
        continuation='true' if block.continues else None,
    )
    region[0].set('conf', f'{block.score:.4f}')
    texts = []
    for rank, (indices, line_text) in enumerate(zip(block.lines, block.line_texts, strict=True)):
        corners = geometry.compute_corners(indices)
        line = _add_located_element(
            region, 'TextLine', corners, id=f'{name}_line_{rank}', index=rank
        )
        words = geometry.split_words(indices, line_text)
        texts.append(' '.join(_add_word(line, word, geometry) for word in words).strip())
        _add_text(line, texts[-1])
    _add_text(region, '\n'.join(texts).strip(), block.confidence)
    return region


def _add_word(line: Element, word: Word, geometry: PixelGeometry) -> str:
    """Add a `Word`, and return its text."""
    polygon, text = geometry.compute_polygon(word), ''.join(word.values())
    element = _add_located_element(line, 'Word', polygon, id=f'word_{next(iter(word))}')
    for index, piece in word.items() if len(word) > 1 else ():
        polygon = geometry.polygons[index]
        glyph = _add_located_element(element, 'Glyph', polygon, id=f'glyph_{index}')
        _add_text(glyph, piece, geometry.compute_score([index]))
    _add_text(element, text, geometry.compute_score(word))
    return text


def _add_located_element(
    parent: Element, tag: str, points: list[list[int]], **attributes: object
) -> Element:
    element = add_element(parent, tag, None, **attributes)
    add_element(element, 'Coords', points=' '.join(f'{x},{y}' for x, y in points))
    return element


def _add_text(element: Element, text: str, score: float | None = None) -> None:
    confidence = None if score is None else f'{min(max(score, 0), 1):.4f}'
    add_element(add_element(element, 'TextEquiv', conf=confidence), 'Unicode', text)
