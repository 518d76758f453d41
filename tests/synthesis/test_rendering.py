from random import Random

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layout_rendering import LayoutRenderer
from ctbd_mm.synthesis.rendering import load_font, render_characters, render_text
from ctbd_mm.synthesis.warp import Warp, convert_to_xy
from demo.draw_board import FONTS

FONT_PATH = FONTS / 'DejaVuSans.ttf'


def test_render_text_crop_equals_pillow_drawing():
    font, expected = load_font(FONT_PATH, 30), Image.new('L', (120, 60))
    ImageDraw.Draw(expected).text((10, 40), 'jAVg', 255, font, 'ls')
    assert np.array_equal(render_text('jAVg', font).crop(-10, -40, 120, 60), expected)


def test_render_characters_with_tracking_or_stacking_spaces_the_glyphs():
    font = load_font(FONT_PATH, 30)
    height, width = render_characters('HHH', font).coverage.shape
    assert render_characters('HHH', font, tracking=7).coverage.shape == (height, width + 14)
    assert len(render_characters('HHH', font, stacked=True).coverage) == height + 60


@pytest.mark.parametrize('radius', [0, 80, -80])
def test_warp_invert_points_is_the_inverse(radius):
    warp, points = Warp(30 + 10j, radius, np.exp(0.7j)), np.array([0, 60 + 20j, 5 + 18j])
    np.testing.assert_allclose(warp.invert_points(warp.transform_points(points)), points, atol=1e-9)


@pytest.mark.parametrize('radius', [0, 90, -90])
@pytest.mark.parametrize('degrees', [0, 40, 90, 180])
def test_layout_renderer_draws_inside_the_given_and_returned_polygons(radius, degrees):
    warp = Warp(70 + 15j, radius, np.exp(1j * np.radians(degrees)))
    polygon = convert_to_xy(warp.transform_rectangle(0, 0, 140, 30) + (100 + 100j))
    image = np.full((200, 200, 3), 255, np.uint8)
    renderer = LayoutRenderer(Random(0), [[FONT_PATH]], decorated=False)
    page = renderer.render(Page([polygon], ['MARKET'], chains=[[0]]), image)
    foreground = image.mean(2) < 200
    for outline in polygon, page.polygons[0]:
        inside = cv2.fillPoly(np.zeros((200, 200), np.uint8), [outline.round().astype(int)], 1) > 0
        assert foreground[inside].mean() > 0.15
        assert foreground[~inside].sum() < 0.01 * foreground.sum()


def test_layout_renderer_ignores_symbols_and_links_across_them():
    quad = np.array([[0, 0], [50, 0], [50, 20], [0, 20]])
    page = Page(
        [quad + np.array([60 * i, 5]) for i in range(3)], ['TEA', '&', 'CAKE'], chains=[[0, 1, 2]]
    )
    image = np.zeros((30, 180, 3), np.uint8)
    assert LayoutRenderer(Random(0), [[FONT_PATH]]).render(page, image).chains == [[0, 2]]
