import cv2
import numpy as np
import pytest

from ctbd_mm.datasets.dataset import build_data_info
from ctbd_mm.datasets.transforms import LoadBlockAnnotations, RandomCollage, views
from ctbd_mm.errors import InputError
from ctbd_mm.structures.blocks import build_chains
from ctbd_mm.structures.page import Page, Unit
from demo.draw_board import FONTS

WORDS = {'red': (40, 50, 90, 70), 'green': (100, 50, 160, 70), 'blue': (60, 120, 130, 150)}


def build_photo():
    image = np.zeros((200, 240, 3), np.uint8)
    for channel, (left, top, right, bottom) in enumerate(WORDS.values()):
        image[top:bottom, left:right, channel] = 255
    red, green, blue = (Unit(box, text) for text, box in WORDS.items())
    page = Page.from_blocks('a.png', 240, 200, [[red, green], [blue]])
    return LoadBlockAnnotations()({**build_data_info(page), 'img': image})


@pytest.mark.parametrize('seed', range(10))
def test_collage_labels_match_pixels_and_blocks_stay_separate(seed, monkeypatch):
    monkeypatch.setattr(views, 'degrade_image', lambda random, image: image)
    np.random.seed(seed)
    results = RandomCollage(320, (200, 300), pasted=4)(build_photo())
    assert results['img'].shape == (320, 320, 3)
    chains = build_chains(results['gt_block_ids'], results['gt_orders'])
    assert len(chains) > 2
    for chain in chains:
        texts = [results['gt_texts'][unit] for unit in chain]
        assert texts in (['red', 'green'], ['red'], ['green'], ['blue'])
        for unit, text in zip(chain, texts, strict=True):
            corners = results['gt_polygons'][unit].reshape(-1, 2).round().astype(np.int32)
            inside = cv2.fillPoly(np.zeros((320, 320), np.uint8), [corners], 1) > 0
            assert results['img'][inside][:, list(WORDS).index(text)].mean() > 200


@pytest.mark.parametrize('options', [{'generated': 4}, {'sign_rate': 1}, {'paragraph_rate': 1}])
def test_collage_with_generated_text_adds_consistent_labels(options):
    np.random.seed(0)
    collage = RandomCollage(448, (200, 300), fonts=[str(FONTS / 'DejaVuSans.ttf')], **options)
    for _ in range(5):
        results = collage(build_photo())
        assert results['img'].shape == (448, 448, 3)
        assert set(results['gt_texts']) - set(WORDS)
        assert np.array_equal(results['gt_block_ids'] < 0, results['gt_ignored'])
        for chain in build_chains(results['gt_block_ids'], results['gt_orders']):
            assert results['gt_orders'][chain].tolist() == list(range(len(chain)))


def test_collage_with_missing_fonts_raises():
    with pytest.raises(InputError, match='no_such_directory'):
        RandomCollage(generated=1, fonts=['no_such_directory'])
    with pytest.raises(InputError, match='`fonts`'):
        RandomCollage(generated=1)


def test_collage_with_patch_from_photo_without_blocks_has_no_blocks():
    np.random.seed(0)
    collage = RandomCollage(448, (200, 300), pasted=6)
    assert collage(build_photo())['has_blocks']
    assert not collage({**build_photo(), 'has_blocks': False})['has_blocks']
    assert not all(collage(build_photo())['has_blocks'] for _ in range(5))
