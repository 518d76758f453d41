import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.ocr.line_detection import (
    TILE_SIZE,
    extract_line_quads,
    iterate_tile_slices,
    merge_line_fragments,
)
from ctbd_mm.ocr.text_regions import find_text_regions


@settings(max_examples=60, derandomize=True)
@given(st.integers(1, 40_000))
def test_iterate_tile_slices_covers_every_pixel_once(length):
    tiles = [(np.arange(length)[outer], inner) for outer, inner in iterate_tile_slices(length)]
    assert np.array_equal(np.concatenate([tile[inner] for tile, inner in tiles]), np.arange(length))
    assert max(len(tile) for tile, _ in tiles) <= TILE_SIZE


def test_merge_line_fragments_merges_only_overlapping_collinear_quads():
    boxes = [[0, 0, 100, 20], [88, 1, 200, 21], [197, 0, 300, 20], [0, 12, 100, 32]]
    merged = merge_line_fragments(convert_boxes_to_quads(np.array(boxes, float)))
    assert merged[:, [0, 2]].reshape(-1, 4).tolist() == [[0, 0, 200, 21], *boxes[2:]]


def test_extract_line_quads_has_no_box_limit():
    line_map = 255 * np.tile(np.pad(np.ones((4, 8), np.uint8), 6), (40, 30))
    assert len(extract_line_quads(line_map, line_map.shape)) == 1200


@pytest.mark.parametrize('angle', [-70, -20, 0, 30, 75, 90])
def test_extract_line_quads_matches_rapidocr_and_follows_the_line(angle):
    reference = pytest.importorskip('rapidocr.ch_ppocr_det.utils')
    corners = cv2.boxPoints(((100, 100), (120, 14), angle)).round().astype(np.int32)
    line_map = cv2.fillConvexPoly(np.zeros((200, 200), np.uint8), corners, 255)
    (quad,) = extract_line_quads(line_map, (400, 400))
    postprocess = reference.DBPostProcess(0.3, 0.5, unclip_ratio=1.6, use_dilation=True)
    (expected,) = postprocess(line_map[None, None] / 255, (400, 400))[0]
    assert np.linalg.norm(quad[:, None] - expected, axis=2).min(1).max() < 5
    top, right = np.diff(quad[:3], axis=0) @ [1, 1j]
    assert np.degrees(np.angle([top, right / top])) == pytest.approx([angle, 90], abs=1)


def test_find_text_regions_returns_disjoint_boxes_with_margin():
    line_map = np.zeros((200, 400), np.float32)
    line_map[40:48, 40:160] = line_map[40:120, 40:48] = line_map[110:112, 150:152] = 0.2
    line_map[190:, 200:300] = 0.04
    word = convert_boxes_to_quads(np.array([[720.0, 0, 799, 15]]))
    boxes = find_text_regions(line_map, word, (400, 800))
    assert sorted(boxes.tolist()) == [[48, 48, 352, 272], [688, 0, 800, 48]]
    assert find_text_regions(0 * line_map, word[:0], (400, 800)).shape == (0, 4)
