import numpy as np
import pytest

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import MAX_UNITS, compute_bounding_boxes, parse_polygons
from ctbd_mm.structures.blocks import (
    build_chain_labels,
    build_chains,
    compute_successors,
    join_texts,
)


@pytest.mark.parametrize(
    ('texts', 'joined'),
    [
        (['NO', ' PARKING\n', ''], 'NO PARKING'),
        (['禁', '止', '停车', '。'], '禁止停车。'),
        (['雨', 'が', 'コーヒー'], '雨がコーヒー'),
        (['주차', '금지'], '주차 금지'),
        (['免费', 'WiFi'], '免费 WiFi'),
        ([], ''),
    ],
)
def test_join_texts(texts, joined):
    assert join_texts(texts) == joined


def test_labels_chains_and_successors_agree_with_gaps_and_ignored_units():
    block_ids, orders = [7, -1, 2, 7, 7, -1], [5, -1, 0, 0, 2, -1]
    assert build_chains(block_ids, orders) == [[2], [3, 4, 0]]
    assert compute_successors(block_ids, orders).tolist() == [0, -1, 2, 4, 0, -1]
    ids, ranks = build_chain_labels([[2], [3, 4, 0]], 6)
    assert (ids.tolist(), ranks.tolist()) == ([1, -1, 0, 1, 1, -1], [2, -1, 0, 0, 1, -1])


def test_parse_polygons_accepts_boxes_corners_and_flat_lists():
    forms = [[1, 2, 5, 4], [[5, 4], [1, 2]], [1, 2, 5, 2, 5, 4, 1, 4], np.array([[1, 2], [5, 4]])]
    assert compute_bounding_boxes(parse_polygons(forms)).tolist() == [[1, 2, 5, 4]] * 4


@pytest.mark.parametrize(
    ('polygons', 'cause'),
    [
        ([[0, 0, 1, 1], [0, float('nan'), 1, 1]], 'unit 1: a coordinate is NaN'),
        ([[0, 0, 1]], 'unit 0: expected a box'),
        ([[[0, 0], [1], [2, 2]]], 'unit 0: expected numbers'),
        ('sign.png', 'got str'),
        (None, 'got NoneType'),
        (np.zeros((MAX_UNITS + 1, 4)), 'the limit is 50,000'),
    ],
)
def test_parse_polygons_error_names_cause(polygons, cause):
    with pytest.raises(InputError, match=cause):
        parse_polygons(polygons)
