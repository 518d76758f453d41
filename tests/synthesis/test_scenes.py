import re
from itertools import combinations, pairwise

import cv2
import numpy as np
import pytest
import shapely

from ctbd_mm.errors import InputError
from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.synthesis import scene_typesetting
from ctbd_mm.synthesis.scenes import generate_scene, write_scenes


@pytest.fixture(scope='module')
def scenes():
    return [generate_scene(seed) for seed in range(40)]


def test_generate_scene_with_same_seed_is_deterministic(scenes):
    rgb, labels = generate_scene(0)
    assert np.array_equal(rgb, scenes[0][0]) and labels.texts == scenes[0][1].texts
    assert not np.array_equal(rgb, scenes[1][0])


def test_generate_scene_words_are_inside_disjoint_and_legible(scenes):
    for _, labels in scenes:
        shapes = [shapely.Polygon(polygon) for polygon in labels.polygons]
        assert all(shapely.box(0, 0, 256, 256).contains(shape) for shape in shapes)
        assert not any(a.intersects(b) for a, b in combinations(shapes, 2))
        assert min(np.linalg.norm(p[0] - p[-1]) for p in labels.polygons) > 12


def test_generate_scene_labels_cover_the_foreground(scenes):
    for rgb, labels in scenes:
        bright = rgb.mean(2) > 131
        foreground = bright != (bright.mean() > 0.5)
        labeled = np.zeros(foreground.shape, np.uint8)
        for polygon in labels.polygons:
            word = cv2.fillPoly(np.zeros_like(labeled), [polygon.round().astype(np.int32)], 1)
            assert foreground[word > 0].mean() > 0.03
            labeled |= word
        assert foreground[labeled == 0].sum() < 0.01 * foreground.sum()


def test_generate_scene_varies_shapes_and_reads_rightward_or_downward(scenes):
    polygons = [polygon for _, labels in scenes for polygon in labels.polygons]
    assert {len(polygon) for polygon in polygons} == {4, 10}
    assert max(abs(np.arctan2(*(p[1] - p[0])[::-1])) for p in polygons if len(p) == 4) > 0.5
    line_breaks = 0
    for _, labels in scenes:
        for chain in labels.chains:
            for tail, head in pairwise(chain):
                word, step = labels.polygons[tail], labels.polygons[head][0]
                corner = word[len(word) // 2 - 1]
                same_line = np.linalg.norm(step - corner) < np.linalg.norm(word[0] - word[-1])
                line_breaks += not same_line
                assert same_line or len(word) > 4 or (step - word[0]) @ (word[-1] - word[0]) > 0
    assert line_breaks > 20


@pytest.mark.parametrize('size', [64, 640])
def test_generate_scene_with_other_size_returns_that_shape(size):
    rgb, labels = generate_scene(3, size)
    assert rgb.shape == (size, size, 3) and labels.chains


def test_write_scenes_separates_splits_and_never_overwrites(tmp_path):
    write_scenes(tmp_path, train=3, val=2, size=96)
    train, val = (read_annotations(tmp_path / f'{split}.json', True) for split in ('train', 'val'))
    assert (len(train), len(val)) == (3, 2)
    assert len({image.polygons[0].tobytes() for image in train + val}) == 5
    with pytest.raises(InputError, match='exists; choose'):
        write_scenes(tmp_path)


@pytest.mark.parametrize('seed', range(5))
def test_generate_scene_with_characters_spells_words_and_covers_glyphs(seed):
    image, page = generate_scene(seed, characters=True)
    words = '|'.join(scene_typesetting._VOCABULARY)
    assert all(len(text) == 1 for text in page.texts)
    for chain in page.chains:
        assert re.fullmatch(f'({words})+', ''.join(page.texts[i] for i in chain).lower())
    for polygon in page.polygons:
        inside = cv2.fillPoly(np.zeros((256, 256), np.uint8), [polygon.round().astype(int)], 1)
        assert np.ptp(image[inside > 0], axis=0).max() > 30
