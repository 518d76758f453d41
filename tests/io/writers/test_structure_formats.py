"""Roles, tables and continuations in each output format, and as labels."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from lxml import etree

from ctbd_mm import Document
from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.io.annotations import read_annotations, write_annotations
from ctbd_mm.io.overlay import draw_page
from ctbd_mm.io.readers import pages_from_result
from ctbd_mm.io.readers.labelme import parse_labelme_labels
from ctbd_mm.io.readers.page_xml import parse_page_xml_labels
from ctbd_mm.io.writers.labelme import to_labelme
from ctbd_mm.io.writers.page_xml import to_page_xml
from ctbd_mm.structures.blocks import Block
from ctbd_mm.structures.page import Page, TextStyle
from ctbd_mm.structures.table import Table, TableCell

# PRImA Research Lab's schema (Apache-2.0), as OCR-D's `ocrd` 3.13.3 distributes it.
SCHEMA_PATH = Path(__file__).with_name('pagecontent-2019-07-15.xsd')
ROLES = {
    'Gazette': 'page_header',
    'Prices': 'heading',
    'rec-': 'text',
    'Fig.': 'caption',
    'ord': 'text',
    'Tea': 'table',
    'green': 'table',
    'loose': 'table',
    '2.40': 'table',
    '3.10': 'table',
    'x=1': 'formula',
    'axis': 'figure',
    'first': 'list_item',
    'note': 'footnote',
    '7': 'page_footer',
}
TABLE = Table(
    [
        TableCell(0, 0, [5], 'Tea', column_span=2),
        TableCell(1, 0, [6, 7], 'green loose', row_span=2),
        TableCell(1, 2, [8], '2.40'),
        TableCell(2, 2, [9], '3.10'),
    ],
    row_count=3,
    column_count=3,
    block_indices=[5, 6, 7, 8, 9],
    header_row_count=1,
)


@pytest.fixture
def page():
    """One unit for each block."""
    polygons = parse_polygons([[60, 40 * row + 20, 160, 40 * row + 40] for row in range(15)])
    blocks = [
        Block([index], text, polygons[index], 1, [[index]], [text], role, confidence=0.5)
        for index, (text, role) in enumerate(ROLES.items())
    ]
    blocks[1] = replace(blocks[1], heading_level=np.int64(2))
    blocks[4] = replace(blocks[4], continues=(1, 2), break_type='hyphen')
    page = Page(polygons, list(ROLES), size=(300, 640), image_path='a.png', tables=[TABLE])
    return page.with_blocks(blocks)


def test_text_joins_paragraphs_and_table_rows(page):
    expected = 'Prices|record|Fig.|Tea|green loose 2.40|3.10|x=1|axis|first|note|'
    assert Document([page]).to_text('page_header,page_footer') == expected.replace('|', '\n')


def test_json_has_roles_tables_and_continuations(page):
    (record,) = json.loads(Document([page]).to_json())['pages']
    assert [block['role'] for block in record['blocks']] == list(ROLES.values())
    assert (record['blocks'][1]['heading_level'], record['blocks'][4]['continues']) == (2, [1, 2])
    (table,) = record['tables']
    assert Table(**{**table, 'cells': [TableCell(**cell) for cell in table['cells']]}) == TABLE


def test_json_round_trip_keeps_layout_evidence_and_errors(page):
    styles = [TextStyle(9, True, tags=('L', 'LI')), None, *[TextStyle(11)] * 13]
    page = replace(page, styles=styles, rulings=np.array([[0.0, 1, 9, 1]]), errors=('unread',))
    (read,) = pages_from_result(json.loads(Document([page]).to_json()))
    assert (read.styles, read.errors, read.graphics) == (styles, ('unread',), None)
    assert read.rulings.tolist() == [[0, 1, 9, 1]]


def test_json_of_first_release_is_readable():
    unit = {'polygon': [[0, 0], [9, 0], [9, 5], [0, 5]], 'text': 'a', 'score': None}
    record = {'image': None, 'width': None, 'height': None, 'units': [unit], 'blocks': []}
    (read,) = pages_from_result({'format': 'ctbd', 'version': 1, 'source': 'a', 'pages': [record]})
    assert read.texts == ['a']


def test_hocr_has_roles_and_table_grid(page):
    hocr = Document([page]).to_hocr()
    root = etree.fromstring(hocr.encode())

    def get_text(element):
        return ' '.join(''.join(element.itertext()).split())

    def find_class(name):
        return root.find(f'.//*[@class="{name}"]')

    names = 'ocr_header', 'ocr_caption', 'ocr_display', 'ocr_footer'
    assert [get_text(find_class(name)) for name in names] == ['Gazette', 'Fig.', 'x=1', '7']
    assert get_text(find_class('ocr_title').find('.//*[@aria-level="2"]')) == 'Prices'
    assert root.find('.//*[@id="block_0_4"]').get('data-continues') == 'block_0_2'
    rows = [
        [(etree.QName(cell).localname, dict(cell.attrib), get_text(cell)) for cell in row]
        for row in find_class('ocr_table')
    ]
    assert rows == [
        [('th', {'colspan': '2'}, 'Tea'), ('th', {}, '')],
        [('td', {'rowspan': '2'}, 'green loose'), ('td', {}, ''), ('td', {}, '2.40')],
        [('td', {}, ''), ('td', {}, '3.10')],
    ]
    assert pages_from_result(hocr)[0].texts == page.texts


def test_page_xml_is_valid_and_has_types_and_joins(page):
    schema = etree.XMLSchema(file=str(SCHEMA_PATH))
    schema.assertValid(etree.fromstring(to_page_xml(Page([])).encode()))
    schema.assertValid(root := etree.fromstring(to_page_xml(page).encode()))
    types = [region.get('type') for region in root.iter('{*}TextRegion')]
    assert types[:4] == ['header', 'heading', 'paragraph', 'caption']
    (relation,) = root.iter('{*}Relation')
    assert [child.get('regionRef') for child in relation] == ['block_2', 'block_4']


def round_trip_labelme(page, directory):
    return parse_labelme_labels(json.loads(to_labelme(page, directory)))


def round_trip_annotations(page, directory):
    write_annotations(directory / 'train.json', [round_trip_labelme(page, directory)])
    return read_annotations(directory / 'train.json')[0]


def round_trip_page_xml(page, directory):
    return parse_page_xml_labels(etree.fromstring(to_page_xml(page).encode()))


@pytest.mark.parametrize(
    'round_trip', [round_trip_labelme, round_trip_annotations, round_trip_page_xml]
)
def test_label_round_trip_keeps_roles_and_tables(page, round_trip, tmp_path):
    labelled = round_trip(page, tmp_path)
    assert (labelled.roles, labelled.tables) == (list(ROLES.values()), [TABLE])


def test_labelme_descriptions_can_be_edited(page, tmp_path):
    record = json.loads(to_labelme(page, tmp_path))
    shapes = record['shapes']
    assert shapes[5]['description'] == 'role=table table=0 row=0 column=0 column_span=2 header=true'
    shapes[0]['description'] = 'faded; role = heading'
    shapes[1]['description'] = 'a note about this row'
    shapes[3]['group_id'] = 2
    shapes[8]['description'] = 'row=1, column=1'
    labelled = parse_labelme_labels(record)
    assert labelled.roles[:4] == ['heading', None, 'text', 'text']
    assert labelled.tables[0].get_row_texts()[1] == ['green loose', '2.40', '']


@pytest.mark.parametrize(
    ('description', 'message'),
    [
        ('role=title', "unit 8: role must be one of heading, .*got 'title'"),
        ('row=1', 'unit 8: column must be an integer from 0, got None'),
        ('row=0 column=1', 'table 0: the cell at row 0, column 1 overlaps'),
        ('row=99999 column=99999', 'exceeds 1,000,000 grid positions'),
    ],
)
def test_invalid_label_is_rejected(page, tmp_path, description, message):
    record = json.loads(to_labelme(page, tmp_path))
    record['shapes'][8]['description'] = description
    with pytest.raises(InputError, match=message):
        parse_labelme_labels(record)


def test_overlay_labels_roles_but_not_text(page):
    overlay = draw_page(page, None)
    has_label = [(overlay[40 * row + 8 : 40 * row + 18, 62:80] < 255).any() for row in range(6)]
    assert has_label == [True, True, False, True, True, True]
