import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.ocr.rectification import measure_text_size, rectify_crop, reverse_direction


def test_rectify_crop_unrolls_arc_left_to_right():
    directions = np.exp(1j * np.linspace(-np.pi, 0, 25))
    points = 150 + 150j + np.r_[120 * directions, 80 * directions[::-1]]
    arc = np.column_stack([points.real, points.imag])
    y, x = np.mgrid[:300, :300] + 0.5 - 150
    image = np.dstack([np.hypot(x, y), np.degrees(np.arctan2(-y, -x)) % 360, 0 * x]).astype('u1')
    length, height = measure_text_size(arc)
    assert abs(length - 100 * np.pi) < 1
    assert abs(height - 40) < 1e-6
    crop = rectify_crop(image, arc)[:, 8:-8].astype(int)
    assert np.abs(crop[..., 0] - np.linspace(119.5, 80.5, 48)[:, None]).max() < 2
    assert np.abs(crop[..., 1] - np.linspace(4, 176, crop.shape[1])).max() < 2.5
    upside_down = rectify_crop(image, reverse_direction(arc))[::-1, ::-1][:, 8:-8]
    assert np.abs(upside_down - crop).max() <= 1


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.floats(-50, 150), min_size=8, max_size=8))
def test_rectify_crop_accepts_any_quad(values):
    crop = rectify_crop(np.full((60, 90, 3), 7, np.uint8), np.reshape(values, (4, 2)), (0.1, 0.1))
    assert len(crop) == 48
    assert (crop == 7).all()
