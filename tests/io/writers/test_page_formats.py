import json
from dataclasses import replace

import numpy as np
import pytest
from lxml import etree

from ctbd_mm import BlockLinker, Document
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.io.drawing import get_block_color
from ctbd_mm.io.overlay import draw_page
from ctbd_mm.io.readers import pages_from_result
from ctbd_mm.io.readers.labelme import parse_labelme_labels
from ctbd_mm.io.writers.labelme import to_labelme
from ctbd_mm.io.writers.page_xml import to_page_xml
from ctbd_mm.structures.blocks import Block
from ctbd_mm.structures.page import Page


def make_linked_page(*lines, **fields):
    """Return a page with one block, from each line's units and its text."""
    boxes = [
        [10 * column, 20 * row, 10 * column + 9, 20 * row + 12]
        for row, (units, _) in enumerate(lines)
        for column in range(len(units))
    ]
    page = Page(parse_polygons(boxes), [text for units, _ in lines for text in units], **fields)
    indices = iter(range(len(boxes)))
    members = [[next(indices) for _ in units] for units, _ in lines]
    line_texts = [text for _, text in lines]
    return page.with_blocks(
        [Block(list(range(len(boxes))), '', page.polygons[0], 1, members, line_texts)]
    )


def get_text(element):
    return element.findtext('{*}TextEquiv/{*}Unicode')


@pytest.mark.parametrize(
    'lines',
    [
        [('FIREEXIT', 'FIRE EXIT')],
        [(['今天', '天气', 'OK', '好'], '今天天气 OK 好'), (['很 好'], '很好')],
        [(['a  long\nline', 'rec-'], 'a long line rec-'), (['ord'], 'ord')],
    ],
)
def test_markup_text_matches_block_at_every_level(lines):
    page, line_texts = make_linked_page(*lines), [text for _, text in lines]
    root = etree.fromstring(to_page_xml(page).encode())
    assert [get_text(line) for line in root.iter('{*}TextLine')] == line_texts
    # OCR-D's rule of consistency.
    for tag, part, joiner in (
        ('TextRegion', 'TextLine', '\n'),
        ('TextLine', 'Word', ' '),
        ('Word', 'Glyph', ''),
    ):
        for element in root.iter('{*}' + tag):
            if parts := element.findall('{*}' + part):
                assert get_text(element) == joiner.join(map(get_text, parts))
    hocr = etree.fromstring(Document([page]).to_hocr().encode())
    shown = (''.join(line.itertext()) for line in hocr.iterfind('.//*[@class="ocr_line"]'))
    assert [' '.join(text.split()) for text in shown] == line_texts


def test_markup_groups_letters_into_words():
    lefts = [0, 20, 40, 60, 100, 120, 140, 160]
    page = Page(parse_polygons([[x, 0, x + 17, 24] for x in lefts]), list('FIREEXIT'))
    page = page.with_blocks(BlockLinker()(page))
    for document in to_page_xml(page), Document([page]).to_hocr():
        assert pages_from_result(document)[0].texts == ['FIRE', 'EXIT']


@pytest.mark.parametrize(
    'write', [to_page_xml, lambda p: Document([p]).to_hocr(), lambda p: Document([p]).to_json()]
)
@pytest.mark.parametrize('angle', [90, 180, 270])
def test_lines_and_angle_round_trip(write, angle):
    page = make_linked_page(('ab', 'a b'), ('c', 'c'), angle=angle, lines=[[0, 1], [2]])
    (read,) = pages_from_result(write(page))
    assert (read.texts, read.lines, read.angle) == (page.texts, page.lines, angle)


def test_json_has_block_lines_and_page_numbers():
    pages = (make_linked_page(('ab', 'a b'), ('c', 'c'), number=number) for number in (4, 7))
    first, second = json.loads(Document(pages).to_json())['pages']
    assert (first['blocks'][0]['lines'], second['number']) == ([[0, 1], [2]], 7)


def test_markup_scales_normalized_coordinates():
    page = make_linked_page(('a', 'a'))
    page = replace(page, polygons=parse_polygons([[0.1, 0.2, 0.3, 0.25]]))
    assert 'bbox 200 400 600 500' in Document([page]).to_hocr()
    assert '200,400 600,400 600,500 200,500' in to_page_xml(page)


def test_labelme_keeps_page_order_unless_block_has_no_group(tmp_path):
    page = replace(
        make_linked_page(('abc', 'a b c')), chains=[[2], [0], [1]], blocks=(), image_path='a.png'
    )
    record = json.loads(to_labelme(page, tmp_path))
    record['shapes'].reverse()
    path = {'label': '', 'shape_type': 'linestrip', 'points': [[24, 5], [25, 5]]}
    read = parse_labelme_labels({**record, 'shapes': [*record['shapes'], path]})
    assert read.page_order and [read.texts[unit] for (unit,) in read.chains] == ['c', 'a', 'b']
    record['shapes'][0]['group_id'] = None
    assert not parse_labelme_labels(record).page_order
    proposed = json.loads(to_labelme(make_linked_page(('a', 'a'), image_path='a.png'), tmp_path))
    assert proposed['flags'] == {'page_order': False}


def make_grid_page(chains, **fields):
    boxes = [
        [100 + 50 * x, 30 * y, 140 + 50 * x, 30 * y + 20] for y in range(12) for x in range(10)
    ]
    return Page(parse_polygons(boxes), size=(700, 400), chains=chains, **fields)


def test_overlay_numbers_blocks_in_page_order():
    chains = [list(range(60, 120)), list(range(60))]
    plain, numbered = (
        draw_page(make_grid_page(chains, page_order=flag), None) for flag in (False, True)
    )
    assert (plain[:, :98] == 255).all()
    for number, top in (0, 180), (1, 0):
        tag = numbered[top : top + 20, 82:98]
        assert tag[1, 1].tolist() == [level // 2 for level in get_block_color(number)]
        assert (tag.min(2) > 200).any()


def test_dense_overlay_has_arrows_only_for_distant_links():
    def count_arrow_pixels(chain):
        return np.all(draw_page(make_grid_page([chain]), None)[25:] == 0, axis=2).sum()

    assert count_arrow_pixels(list(range(120))) == 0
    assert count_arrow_pixels([*range(10), *range(60, 120), *range(10, 60)]) > 500
