import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.geometry.polygons import pack_points, parse_polygons
from ctbd_mm.linker.features.appearance import BACKGROUND, FOREGROUND, STROKE
from ctbd_mm.linker.features.candidates import propose_edges
from ctbd_mm.linker.features.centerlines import are_collinear, remove_jitter
from ctbd_mm.linker.features.nodes import (
    build_segment_nodes,
    build_unit_nodes,
    fit_page_centerlines,
)
from ctbd_mm.linker.features.text import SLOT_SIZE, extract_text_features
from ctbd_mm.linker.preprocessing.image import extract_appearance_features


def fit_centerline(polygon, text='word'):
    return fit_page_centerlines(parse_polygons([polygon]), [text])


def build_arc(radius, height, start, stop):
    circle = np.exp(1j * np.linspace(start, stop, 12))
    points = np.r_[circle * (radius + height / 2), circle[::-1] * (radius - height / 2)]
    return np.column_stack([points.real, points.imag])


def test_centerline_of_box_points_right():
    box = fit_centerline([10, 20, 110, 40])
    assert [box.start[0], box.center[0], box.end[0]] == pytest.approx(
        [10 + 30j, 60 + 30j, 110 + 30j]
    )
    assert (box.height[0], box.length[0]) == pytest.approx((20, 100))


@pytest.mark.parametrize(
    ('box', 'text', 'axis'),
    [
        ([0, 0, 8, 30], 'I', 1),
        ([0, 0, 20, 90], 'HOTEL', -1j),
        ([0, 0, 20, 90], '駅の前で', 1j),
        ([0, 0, 90, 20], 'مرحبا', -1),
        ([0, 0, 20, 20], '', 1),
    ],
)
def test_centerline_direction_follows_text(box, text, axis):
    assert fit_centerline(box, text).axis[0] == pytest.approx(axis)


def test_centerline_of_arc_has_its_tangents_and_length():
    arch = fit_centerline(build_arc(100, 16, -np.pi / 2 - 0.5, -np.pi / 2 + 0.5))
    assert np.angle([arch.start_direction[0], arch.end_direction[0]]) == pytest.approx(
        [-0.5, 0.5], abs=0.1
    )
    assert (arch.length[0], arch.height[0]) == pytest.approx((100, 16), rel=0.1)
    assert abs(arch.center[0] + 100j) < 1.5


def test_centerline_of_crossed_quad_equals_its_box():
    crossed = fit_centerline([0, 0, 100, 0, 0, 20, 100, 20])
    assert (crossed.length[0], crossed.height[0]) == pytest.approx((100, 20), rel=1e-3)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(-2.6, -1.2), st.floats(0.3, 1.2), st.integers(0, 47), st.booleans())
def test_centerline_ignores_start_vertex_winding_and_count(start, sweep, roll, flip):
    polygon = build_arc(100, 14, start, start + sweep)
    denser = np.stack([polygon, (polygon + np.roll(polygon, -1, 0)) / 2], 1).reshape(-1, 2)
    changed = fit_centerline(np.roll(denser, roll, 0)[:: -1 if flip else 1])
    for name, values in vars(fit_centerline(polygon)).items():
        assert getattr(changed, name) == pytest.approx(values, abs=1e-6), name


def test_are_collinear_separates_next_word_from_next_line():
    boxes = parse_polygons([[0, 0, 50, 20], [58, 0, 120, 20], [0, 24, 50, 44], [400, 0, 450, 20]])
    centerlines = fit_page_centerlines(boxes, ['word'] * 4)
    joined = are_collinear(centerlines[np.array([0, 1, 1, 1])], centerlines[np.array([1, 0, 2, 3])])
    assert joined.tolist() == [True, True, False, False]


def test_segment_of_character_column_points_down():
    boxes = parse_polygons([[0, y, 20, y + 20] for y in (0, 40, 80)])
    units, _ = build_unit_nodes(*pack_points(boxes), list('駅の前'), None, np.zeros(3, int))
    segment = build_segment_nodes(units, np.arange(3), np.array([0])).centerlines
    assert [segment.start[0], segment.end[0], segment.axis[0]] == pytest.approx(
        [0.1, 0.1 + 1j, 1j], abs=1e-5
    )
    assert (segment.height[0], segment.length[0]) == pytest.approx((0.2, 1), abs=1e-5)


def test_propose_edges_stays_within_page():
    boxes = parse_polygons([[x, 0, x + 40, 20] for x in (0, 50, 100, 0, 50)])
    units, _ = build_unit_nodes(*pack_points(boxes), [''] * 5, None, np.array([0, 0, 0, 1, 1]))
    edges = propose_edges(units, count=7, neighbor_count=14)
    pairs = set(zip(edges.sources.tolist(), edges.targets.tolist(), strict=True))
    assert pairs == {(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1), (3, 4), (4, 3)}


def test_appearance_features_measure_colors_and_stroke():
    image = np.full((60, 200, 3), 255, np.uint8)
    image[20:40, (np.arange(200) % 15) < 5] = (255, 0, 0)
    inside, outside = extract_appearance_features(
        image, parse_polygons([[10, 18, 190, 42], [500, 0, 600, 20]]), ['word'] * 2
    )
    assert inside[FOREGROUND] == pytest.approx([0.3, 1, 0.5], abs=1e-4)
    assert inside[BACKGROUND] == pytest.approx([1, 0, 0], abs=1e-4)
    assert np.exp(inside[STROKE]) == pytest.approx(5 / 24, rel=0.2)
    assert np.isnan(outside).all()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(max_size=120))
def test_text_tokens_stay_within_slots(text):
    tokens = extract_text_features([text]).tokens[0]
    assert (tokens // SLOT_SIZE).tolist() == list(range(len(tokens)))


def test_remove_jitter_keeps_real_skew():
    horizontal, jittered = [0, 0, 4000, 20], [0, 31, 60, 30, 60, 49, 0, 51]
    tilted = [0, 100, 80, 160, 68, 176, -12, 116]
    centerlines = fit_page_centerlines(parse_polygons([horizontal, jittered, tilted]), ['word'] * 3)
    assert abs(centerlines.axis[1] - 1) > 0.02
    assert remove_jitter(centerlines, np.zeros(3, int)).axis == pytest.approx(
        [1, 1, 0.8 + 0.6j], abs=1e-3
    )
