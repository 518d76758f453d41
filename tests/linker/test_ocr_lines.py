import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from typesetting import PROSE, rotate_boxes, typeset

from ctbd_mm import BlockLinker
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.io.readers import read_pages
from ctbd_mm.linker.model.weights import BUNDLED_WEIGHTS
from ctbd_mm.structures.page import Page

link = BlockLinker()
# What Tesseract 5.3 wrote for pictures of our own, beside their lines, with its misreadings.
TESSERACT = Path(__file__).parent / 'tesseract'


def group_rows(boxes):
    return [np.flatnonzero(boxes[:, 1] == top).tolist() for top in np.unique(boxes[:, 1])]


@pytest.mark.parametrize('name', ['korean_columns', 'arabic_columns', 'japanese'])
def test_ocr_lines_with_unreliable_boxes_keep_word_order(name):
    (page,) = read_pages(TESSERACT / f'{name}.tsv')
    actual = [line.replace(' ', '') for block in link(page) for line in block.line_texts]
    assert actual == (TESSERACT / f'{name}.txt').read_text('utf-8').replace(' ', '').splitlines()


@pytest.mark.parametrize('quarters', [1, 2, 3])
def test_ocr_word_order_determines_rotation(quarters):
    boxes, _ = typeset((0, 0, PROSE))
    blocks = link(Page(list(rotate_boxes(boxes, quarters)), lines=group_rows(boxes)))
    assert [line for block in blocks for line in block.lines] == group_rows(boxes)


def test_ocr_columns_of_characters_are_read_from_right():
    boxes = [
        [x - 6 * (row % 2), 22 * row, x + 20, 22 * row + 20 - 14 * (row == 2)]
        for x in (56, 28, 0)
        for row in range(5)
    ]
    columns = ['有一天下雨', '我們三個人', '都在一起走']
    page = Page(
        parse_polygons(boxes), list(''.join(columns)), lines=np.arange(15).reshape(3, 5).tolist()
    )
    assert [line for block in link(page) for line in block.line_texts] == columns


def test_hebrew_listed_from_left_stays_upright():
    text = 'ברוכים הבאים אל/העיר העתיקה שלנו'
    boxes, texts = typeset((0, 0, text))
    mirrored = parse_polygons(boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1])
    blocks = link(Page(mirrored, texts, lines=[line[::-1] for line in group_rows(boxes)]))
    assert [line for block in blocks for line in block.line_texts] == text.split('/')


def test_ocr_line_with_narrow_gap_is_not_split():
    boxes, texts = [[0, 0, 150, 44], [170, 24, 230, 42]], ['SALE!', 'www.shop.com']
    assert len(link(boxes, texts)) == 2
    assert len(link(Page(parse_polygons(boxes), texts, lines=[[0, 1]]))) == 1


BOX = st.tuples(*[st.integers(0, 60)] * 2, *[st.integers(0, 30)] * 2)


@pytest.mark.filterwarnings('error')
@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(BOX, st.text('aא海한', max_size=3), st.integers(0, 3)), min_size=1))
def test_any_ocr_lines_put_every_unit_in_one_block(units):
    polygons = parse_polygons([[x, y, x + w, y + h] for (x, y, w, h), _, _ in units])
    lines = [[i for i, unit in enumerate(units) if unit[2] == line] for line in range(3)]
    blocks = link(Page(polygons, [unit[1] for unit in units], lines=lines))
    assert sorted(i for block in blocks for i in block.indices) == list(range(len(units)))
    for block in blocks:
        points = np.concatenate([polygons[index] for index in block.indices])
        assert np.ptp(block.polygon, axis=0).tolist() == np.ptp(points, axis=0).tolist()


def test_linker_reads_enforce_ocr_lines_from_weights_file(tmp_path):
    page = Page(parse_polygons([[0, 0, 150, 44], [170, 24, 230, 42]]), ['SALE!', 'www.shop.com'])
    page.lines = [[0, 1]]
    copy = shutil.copy(BUNDLED_WEIGHTS, tmp_path / 'copy.safetensors')
    for source in (BUNDLED_WEIGHTS, copy, 'shipped://linker'):
        assert [block.score for block in BlockLinker(source)(page)] == [link(page)[0].score]
    # A fine-tuned file has the tensors and no metadata.
    save_file(load_file(copy), tmp_path / 'tuned.safetensors')
    assert BlockLinker(tmp_path / 'tuned.safetensors')(page)[0].score < link(page)[0].score
