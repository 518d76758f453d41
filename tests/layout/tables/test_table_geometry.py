import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from table_pages import RECEIPT_ROWS

from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.layout.tables import detect_rulings
from ctbd_mm.layout.tables.neighbors import find_neighbors
from ctbd_mm.layout.tables.rulings import Rulings
from ctbd_mm.layout.tables.separators import Intervals, choose_separators
from ctbd_mm.structures.page import Page


def build_intervals(*rows):
    return Intervals(*np.reshape(rows, (-1, 3)).astype(float).T)


def test_find_neighbors_returns_the_nearest_overlapping_box():
    boxes = np.array([[0, 0, 9, 1], [0, 2, 3, 3], [6, 2, 9, 3], [20, 2, 23, 3], [6, 5, 9, 6.0]])
    expected = [[-1, -1, -1, 1], [-1, 2, 0, -1], [1, 3, 0, 4], [2, -1, -1, -1], [-1, -1, 2, -1]]
    assert find_neighbors(boxes).tolist() == expected


def test_rulings_merge_collinear_pieces_and_drop_other_directions():
    rulings = Rulings(
        np.array([[0, 5, 4, 5], [8, 5, 4.1, 5], [12, 5, 15, 5], [0, 2, 9, 2], [1, 0, 1, 9]])
    )
    assert np.allclose(
        [rulings.positions, rulings.starts, rulings.stops], [[2, 5, 5], [0, 0, 12], [9, 8, 15]]
    )
    adjacent = rulings.find_adjacent(np.array([3.0, 10, 13]), np.array([3.0, 3, 6]))
    assert adjacent.T.tolist() == [[0, 1], [-1, -1], [2, -1]]


def test_choose_separators_takes_one_position_for_overlapping_gaps():
    gaps = build_intervals([1, 4, 1], [3, 6, 1], [8, 10, 1])
    assert choose_separators(gaps, build_intervals(), np.zeros(0)) == pytest.approx([3.5, 9])


def test_choose_separators_avoids_penalties_and_respects_fixed_positions():
    gaps = build_intervals([0, 4, 1], [5, 6, 1], [8, 10, 1])
    penalties = build_intervals([0, 2, 0.5], [4.5, 7, 2])
    assert choose_separators(gaps, penalties, np.array([8.5])) == pytest.approx([3, 8.5])


def draw_receipt(scale, has_rulings):
    image, boxes = Image.new('RGB', (400 * scale, 300 * scale), 'white'), []
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(16 * scale)
    for row, texts in enumerate(RECEIPT_ROWS):
        for x, text in zip((40, 260), texts, strict=True):
            position = x * scale, (40 + 30 * row) * scale
            draw.text(position, text, 'black', font)
            boxes.append(draw.textbbox(position, text, font))
    if has_rulings:
        draw.line(np.multiply([30, 95, 350, 97], scale).tolist(), 'gray', scale)
        draw.line(np.multiply([200, 30, 200, 230], scale).tolist(), 'gray', scale)
    return np.asarray(image), Page(list(convert_boxes_to_quads(np.array(boxes, float))))


@pytest.mark.parametrize('scale', [1, 4])
@pytest.mark.parametrize('is_inverted', [False, True])
def test_detect_rulings_finds_drawn_lines_and_nothing_else(scale, is_inverted):
    image, page = draw_receipt(scale, True)
    rulings = detect_rulings(255 - image if is_inverted else image, page) / scale
    errors = np.abs(rulings[:, None] - [[30, 95, 350, 97], [200, 30, 200, 230]]).max(2)
    assert errors.min(0).max() < 8
    assert errors.min(1).max() < 8


def test_detect_rulings_on_plain_text_finds_none():
    assert detect_rulings(*draw_receipt(2, False)).shape == (0, 4)
