import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.geometry.centerlines import fit_boundary_points

fast_settings = settings(max_examples=40, deadline=None, derandomize=True)


def build_arc(span, count=9, radius=100, height=20):
    spokes = np.exp(1j * (np.linspace(-span, span, count) / 2 - np.pi / 2))
    points = np.r_[spokes * (radius + height / 2), spokes[::-1] * (radius - height / 2)]
    return np.stack([points.real, points.imag], 1)


def test_fit_boundary_points_reads_rightward_or_downward():
    box, column = np.array(
        [[[0, 0], [40, 0], [40, 10], [0, 10]], [[0, 0], [10, 0], [10, 40], [0, 40]]]
    )
    boundaries = fit_boundary_points([box, column], 3)
    np.testing.assert_allclose(boundaries[0], [[[x, 0], [x, 10]] for x in (0, 20, 40)], atol=1e-3)
    np.testing.assert_allclose(boundaries[1], [[[10, y], [0, y]] for y in (0, 20, 40)], atol=1e-3)


@fast_settings
@given(st.floats(0.8, 4))
def test_fit_boundary_points_follows_arc(span):
    boundary = fit_boundary_points([build_arc(span, 33)], 9)[0]
    np.testing.assert_allclose(boundary[:, 0], build_arc(span)[:9], atol=5)
    np.testing.assert_allclose(boundary[:, 1], build_arc(span)[:8:-1], atol=5)


@fast_settings
@given(st.floats(0.6, 3), st.integers(0, 50), st.booleans(), st.integers(1, 4))
def test_fit_boundary_points_ignores_start_vertex_winding_and_count(span, start, reverse, pieces):
    polygon = build_arc(span)
    ratios = np.arange(pieces)[:, None] / pieces
    denser = polygon[:, None] + (np.roll(polygon, -1, 0) - polygon)[:, None] * ratios
    changed = np.roll(denser.reshape(-1, 2), start, 0)[:: -1 if reverse else 1]
    np.testing.assert_allclose(*fit_boundary_points([polygon, changed], 5), atol=0.2)


@fast_settings
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=3, max_size=8))
def test_fit_boundary_points_with_degenerate_polygon_stays_near(points):
    assert (np.abs(fit_boundary_points([np.array(points, dtype=float)], 5) - 3) < 30).all()
