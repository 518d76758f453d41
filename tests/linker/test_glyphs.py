from pathlib import Path
from random import Random

import matplotlib
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from typesetting import rotate_boxes

from ctbd_mm import BlockLinker
from ctbd_mm.linker.features.glyph_crops import extract_glyph_crops
from ctbd_mm.linker.features.nodes import fit_page_centerlines
from ctbd_mm.linker.model.glyphs import (
    GLYPH_WEIGHTS,
    get_glyph_shapes,
    is_supported_script,
    score_glyphs,
)
from ctbd_mm.linker.model.runtime import Runtime
from ctbd_mm.linker.model.weights import read_weights
from ctbd_mm.linker.preprocessing.image import add_image_features
from ctbd_mm.linker.preprocessing.orientation import estimate_image_angle
from ctbd_mm.models.linker.network import TorchNetwork
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.orientation_crops import SCRIPTS, extract_labeled_crops

link = BlockLinker()
FONT = ImageFont.truetype(Path(matplotlib.get_data_path(), 'fonts/ttf/DejaVuSans.ttf'), 28)
SIDE = 420


def render_sign(text, quarters=0):
    """Centred lines on a square picture, turned clockwise: polygons, texts and pixels."""
    image = Image.new('RGB', (SIDE, SIDE), 'navy')
    draw, boxes = ImageDraw.Draw(image), []
    for row, line in enumerate(text.split('/')):
        x, y = (SIDE - FONT.getlength(line)) / 2, 120 + 38 * row
        for word in line.split():
            draw.text((x, y), word, 'white', FONT)
            boxes.append(draw.textbbox((x, y), word, FONT))
            x += FONT.getlength(f'{word} ')
    polygons = rotate_boxes(np.subtract(boxes, SIDE / 2), quarters) + SIDE / 2
    return list(polygons), text.replace('/', ' ').split(), np.rot90(image, -quarters)


@pytest.mark.parametrize('quarters', range(4))
@pytest.mark.parametrize(
    'text', ['PRIVATE ROAD/RESIDENTS PARKING', 'Посторонним вход/строго воспрещён']
)
def test_image_angle_rotates_sign_without_texts(text, quarters):
    polygons, texts, image = render_sign(text, quarters)
    assert estimate_image_angle(image, fit_page_centerlines(polygons, texts)) == 90 * quarters
    for known in texts, None:
        blocks = link(polygons, known, image)
        assert [unit for block in blocks for unit in block.indices] == [0, 1, 2, 3]


@pytest.mark.parametrize('quarters', [1, 2, 3])
def test_appearance_is_invariant_to_image_rotation(quarters):
    def appearance(quarters):
        polygons, texts, image = render_sign('PRIVATE ROAD 4/A RESIDENTS ENTRY', quarters)
        return add_image_features(image, Page(polygons, texts)).appearance

    assert appearance(quarters) == pytest.approx(appearance(0))


def test_image_angle_is_estimated_only_for_trained_scripts():
    assert all(is_supported_script([letters[0]]) for _, letters in SCRIPTS.values() if letters)
    polygons, texts, image = render_sign('PRIVATE ROAD/RESIDENTS PARKING', 2)
    assert add_image_features(image, Page(polygons, texts)).angle == 180
    mongolian = ['\u182e\u1823\u1829\u182d\u1823\u182f\u1824'] * 3
    assert add_image_features(image, Page(polygons, [*mongolian, 'PARKING'])).angle is None


def test_glyph_crop_of_padded_line_has_bright_foreground():
    image = np.full((120, 200, 3), 255, np.uint8)
    image[55:65, ::8] = image[36:39, ::5] = image[81:84, ::5] = 0
    centerlines = fit_page_centerlines(list(rotate_boxes([[20, 40, 180, 80]], 0)), ['ROAD'])
    for pixels in image, 255 - image:
        crop = extract_glyph_crops(pixels, centerlines, np.zeros(1))[0]
        assert crop.max() > -crop.min()


def test_stated_angle_overrides_image():
    polygons, _, image = render_sign('PRIVATE ROAD/RESIDENTS PARKING', 2)
    blocks = link(Page(polygons, angle=0), image=image)
    assert [unit for block in blocks for unit in block.indices] == [3, 2, 1, 0]


def test_ambiguous_images_are_not_rotated():
    polygons, texts, image = render_sign('SOS NON/HOH XOX')
    noise = np.random.default_rng(0).integers(256, size=image.shape, dtype=np.uint8)
    for pixels in np.zeros_like(image), noise, image:
        assert not estimate_image_angle(pixels, fit_page_centerlines(polygons, texts))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.tuples(*[st.floats(-50, 500)] * 2, *[st.floats(0, 300)] * 2), min_size=1))
@example([(0, 0, 1e-220, 1e-220)])
def test_image_angle_is_independent_of_unit_order(rectangles):
    image = render_sign('PRIVATE ROAD')[2]
    boxes = rotate_boxes([[x, y, x + width, y + height] for x, y, width, height in rectangles], 0)
    centerlines = fit_page_centerlines(list(boxes), [''] * len(boxes))
    assert np.isfinite(extract_glyph_crops(image, centerlines, np.zeros(len(boxes)))[0]).all()
    assert estimate_image_angle(image, centerlines) == estimate_image_angle(
        image, centerlines[np.arange(len(boxes))[::-1]]
    )


def test_crop_label_follows_centerline_direction():
    polygons, _, image = render_sign('ROAD ROAD')
    # The strip of a right-to-left text points left, so its crop is upside down.
    assert extract_labeled_crops(image, polygons, ['ROAD', 'שלום'], Random(0))[1].tolist() == [0, 2]


def test_torch_and_onnx_runtime_give_same_logits():
    polygons, texts, image = render_sign('PRIVATE ROAD')
    crops, _ = extract_glyph_crops(
        image, fit_page_centerlines(polygons, texts), np.array([-1, 0.5])
    )
    weights, network = read_weights(GLYPH_WEIGHTS), TorchNetwork(get_glyph_shapes())
    network.load(weights, GLYPH_WEIGHTS)
    with torch.no_grad():
        expected = network.run(score_glyphs, crops).numpy()
    assert Runtime(weights).run(score_glyphs, crops) == pytest.approx(expected, abs=1e-3)
