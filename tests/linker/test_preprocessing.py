import numpy as np
import pytest
from typesetting import PROSE, rotate_boxes, typeset

from ctbd_mm import BlockLinker
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.linker.preprocessing.batch import build_unit_batch
from ctbd_mm.linker.preprocessing.orientation import compute_rotation_thresholds
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.structures.page import Page

link = BlockLinker()
BOXES, TEXTS = typeset(
    (0, 0, PROSE), (0, 190, 'Fresh water comes from a spring that/lies behind the school.')
)


def link_chains(*arguments):
    return [block.indices for block in link(*arguments)]


@pytest.mark.parametrize('quarters', [1, 2, 3])
def test_link_with_rotated_page_keeps_text_and_coordinates(quarters):
    polygons = rotate_boxes(BOXES, quarters)
    blocks = link(polygons, TEXTS)
    assert [block.text for block in blocks] == [block.text for block in link(BOXES, TEXTS)]
    assert blocks[0].text.startswith('The committee met')
    assert (blocks[0].polygon.min(0) == polygons[blocks[0].indices].min((0, 1))).all()


@pytest.mark.parametrize('quarters', [0, 1, 2, 3])
def test_link_with_stated_angle_needs_no_texts(quarters):
    page = Page(list(rotate_boxes(BOXES, quarters)), angle=90 * quarters - 1.5)
    assert link_chains(page) == link_chains(BOXES)


@pytest.mark.parametrize(('texts', 'rotates'), [(['harbor'] * 10, True), (['h'] * 60, False)])
def test_rotation_threshold_is_higher_for_single_characters(texts, rotates):
    boxes = [[80 * index, 0, 80 * index + 60, 20] for index in range(len(texts))]
    preprocessed_pages = [PreprocessedPage.from_page(Page(parse_polygons(boxes), texts))]
    nodes = build_unit_batch(preprocessed_pages).nodes
    thresholds = compute_rotation_thresholds(preprocessed_pages, nodes, np.array([-4.0]))
    assert (thresholds.get(0, np.inf) < 4) == rotates


def test_link_keeps_abbreviated_street_names_upright():
    names = [
        f'{name} {kind}' for name in ('Main', 'Front', 'Union', 'State') for kind in ('St.', 'Ave.')
    ]
    boxes, texts = typeset(*((0, 60 * row, name) for row, name in enumerate(names * 4)))
    assert [block.text for block in link(boxes, texts)] == names * 4


def test_link_keeps_right_aligned_list_upright():
    dishes = 'bowl of lentil soup', 'plate of fried fish with green peas', 'apple and pear salad'
    items = [f'{size} {dish}' for size in ('Small', 'A very large') for dish in dishes] * 3
    boxes = [[-11 * len(item), 30 * row, 0, 30 * row + 20] for row, item in enumerate(items)]
    assert [unit for chain in link_chains(boxes, items) for unit in chain] == list(
        range(len(items))
    )


@pytest.mark.parametrize(
    ('x', 'y', 'index'), [(1800, 90, -1), (-1400, 90, 0), (90, -1400, 0), (1800, 1600, -1)]
)
def test_link_with_outlier_keeps_other_blocks(x, y, index):
    blocks = link([*BOXES, [x, y, x + 44, y + 20]], [*TEXTS, 'note'])
    assert blocks.pop(index).indices == [len(TEXTS)]
    assert [(b.indices, b.score) for b in blocks] == [
        (b.indices, b.score) for b in link(BOXES, TEXTS)
    ]


def test_batch_isolates_rotated_pages_and_outliers():
    far = [*parse_polygons(BOXES), [3000, 0, 3044, 20]], [*TEXTS, 'note']
    pages = [(rotate_boxes(BOXES, 2), TEXTS), far, (BOXES, TEXTS), (rotate_boxes(BOXES, 1), TEXTS)]
    found = [[block.indices for block in blocks] for blocks in link.batch(pages)]
    upright = link_chains(BOXES, TEXTS)
    assert found == [upright, [*upright, [len(TEXTS)]], upright, upright]


def test_link_chunks_only_overlapping_units(monkeypatch):
    text = link_chains(BOXES, TEXTS)
    monkeypatch.setattr('ctbd_mm.linker.preprocessing.outliers.MAX_OVERLAPPING_UNITS', 10)
    overlapping = link_chains([[0, 0, 60, 20]] * 200)
    assert sorted(unit for chain in overlapping for unit in chain) == list(range(200))
    assert max(map(len, overlapping)) <= 10 < max(map(len, text))
    assert link_chains(BOXES, TEXTS) == text


@pytest.mark.parametrize('quarters', [1, 2, 3])
def test_link_with_directions_reads_rotated_note_forward(quarters):
    note_boxes, note = typeset((0, 0, 'bring your own boxes'))
    polygons = [
        *parse_polygons(BOXES),
        *(rotate_boxes(note_boxes, quarters) + np.array([800, 250])),
    ]
    direction = np.round([np.cos(quarters * np.pi / 2), np.sin(quarters * np.pi / 2)])
    directions = np.array([(1, 0)] * len(TEXTS) + [direction] * len(note))
    blocks = link(Page(polygons, TEXTS + note, directions=directions, angle=0))
    assert {block.text for block in blocks} == {
        'bring your own boxes',
        *(block.text for block in link(BOXES, TEXTS)),
    }
