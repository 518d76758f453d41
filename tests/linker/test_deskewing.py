import numpy as np
import pytest

from ctbd_mm.geometry.polygons import compute_bounding_boxes, convert_boxes_to_quads, parse_polygons
from ctbd_mm.linker.preprocessing.batch import build_unit_batch
from ctbd_mm.linker.preprocessing.deskewing import deskew_boxes, find_axis_aligned_pages
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts import generate_layout


def build_skewed_boxes(polygons, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return compute_bounding_boxes([polygon @ [[cos, sin], [-sin, cos]] for polygon in polygons])


@pytest.mark.parametrize('degrees', [-5, 1.5, 3.3])
@pytest.mark.parametrize('whole_lines', [False, True])
def test_deskew_boxes_restores_boxes_within_third_of_line(degrees, whole_lines):
    polygons = generate_layout('newspaper', 1, whole_lines).polygons
    expected, actual = (
        compute_bounding_boxes(polygons),
        deskew_boxes(build_skewed_boxes(polygons, degrees)),
    )
    errors = actual - expected - np.tile((actual - expected)[:, :2].mean(0), 2)
    assert np.abs(errors).max() < 1 / 3


def test_deskew_boxes_handles_columns_as_lines():
    boxes = build_skewed_boxes(generate_layout('newspaper', 1, True).polygons, 4)
    assert deskew_boxes(boxes[:, [1, 0, 3, 2]]) == pytest.approx(
        deskew_boxes(boxes)[:, [1, 0, 3, 2]]
    )


@pytest.mark.parametrize('degrees', [-5, 5])
def test_deskew_boxes_with_few_lines_uses_their_heights(degrees):
    lines = [[0, 0, 150, 14], [0, 30, 520, 42], [0, 46, 500, 58], [0, 62, 260, 74]]
    lines += [[20, 95, 510, 107], [0, 111, 330, 123], [430, 300, 520, 312]]
    texts = ['Results so far', *('word ' * ((x1 - x0) // 27) for x0, _, x1, _ in lines[1:])]
    boxes = build_skewed_boxes(parse_polygons(lines), degrees)
    height_skew = find_axis_aligned_pages(
        build_unit_batch([PreprocessedPage.from_page(Page(parse_polygons(boxes), texts))]).nodes
    )[0]
    assert np.degrees(height_skew) == pytest.approx(5, abs=0.5)
    assert deskew_boxes(boxes) is None
    heights = np.diff(deskew_boxes(boxes, height_skew)[:, 1::2])
    assert heights == pytest.approx(np.diff(np.array(lines)[:, 1::2]), abs=3)


def test_find_axis_aligned_pages_accepts_jitter_and_rejects_quads():
    layout = generate_layout('newspaper', 1)
    boxes = convert_boxes_to_quads(build_skewed_boxes(layout.polygons, 2))
    jittered = boxes + np.random.default_rng(0).uniform(-0.05, 0.05, boxes.shape)
    tilted = [polygon @ [[1, 0.03], [-0.03, 1]] for polygon in layout.polygons]
    preprocessed_pages = [
        PreprocessedPage.from_page(Page(list(polygon_list), layout.texts))
        for polygon_list in (boxes, jittered, tilted)
    ]
    assert list(find_axis_aligned_pages(build_unit_batch(preprocessed_pages).nodes)) == [0, 1]


@pytest.mark.parametrize('kind', ['newspaper', 'form', 'rows'])
def test_deskew_boxes_without_skew_returns_none(kind):
    for seed in range(5):
        assert deskew_boxes(compute_bounding_boxes(generate_layout(kind, seed).polygons)) is None


def test_deskew_boxes_with_degenerate_boxes_returns_none():
    corners = np.random.default_rng(0).uniform(0, 900, (300, 2))
    assert deskew_boxes(np.hstack([corners, corners + np.array([60, 12])])) is None
    assert deskew_boxes(np.tile([0.0, 0, 60, 12], (900, 1))) is None
    assert deskew_boxes(np.hstack([corners, corners])) is None
