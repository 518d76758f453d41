import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.datasets.dataset import build_data_info
from ctbd_mm.datasets.transforms import (
    LoadBlockAnnotations,
    RandomColour,
    RandomCropBlocks,
    RandomRotateBlocks,
    ResizeBlocks,
)
from ctbd_mm.datasets.transforms.augmentation import crop_sample
from ctbd_mm.io.annotations import LabelledImage, Unit
from ctbd_mm.structures.blocks import build_chains


def build_two_lines():
    """A B C over D E, as one block with a hard link after C. Each unit has its own gray level."""
    boxes = [
        [10, 10, 30, 20],
        [40, 10, 60, 20],
        [70, 10, 90, 20],
        [10, 30, 30, 40],
        [35, 30, 50, 40],
    ]
    units = [Unit(box, text, text == 'C') for box, text in zip(boxes, 'ABCDE', strict=True)]
    results = build_data_info(LabelledImage.from_blocks('a.png', 100, 50, [units]))
    results['img'] = np.zeros((50, 100, 3), np.uint8)
    for (left, top, right, bottom), text in zip(boxes, 'ABCDE', strict=True):
        results['img'][top:bottom, left:right] = ord(text)
    return LoadBlockAnnotations()(results)


def get_block_texts(results):
    chains = build_chains(results['gt_block_ids'], results['gt_orders'])
    return [''.join(results['gt_texts'][index] for index in chain) for chain in chains]


def test_crop_sample_drops_or_ignores_units_and_keeps_block_order():
    results = crop_sample(build_two_lines(), np.array([5, 0]), np.array([47, 50]))
    assert results['gt_texts'] == ['A', 'B', 'D', 'E']
    assert results['gt_ignored'].tolist() == [False, True, False, False]
    assert get_block_texts(results) == ['ADE']
    assert results['gt_orders'][[0, 2, 3]].tolist() == [0, 1, 2]
    assert results['gt_hard'].tolist() == [True, False, False, False]
    assert results['gt_bboxes'][1].tolist() == [35, 10, 47, 20]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**31))
def test_transforms_keep_units_aligned_and_ordered(seed):
    np.random.seed(seed)
    results = build_two_lines()
    for transform in (
        RandomRotateBlocks(180, prob=0.8),
        RandomCropBlocks(0.4, prob=0.8),
        ResizeBlocks((200, 100), ratio_range=(0.6, 1.5)),
    ):
        results = transform(results)
    assert results['img'].shape[:2] == results['img_shape']
    for index in np.flatnonzero(~results['gt_ignored']):
        x, y = results['gt_polygons'][index].reshape(-1, 2).mean(0).astype(int)
        assert results['img'][y, x, 0] == ord(results['gt_texts'][index])
    kept = np.array(results['gt_texts'])[~results['gt_ignored']]
    assert get_block_texts(results) == ([''.join(sorted(kept))] if len(kept) else [])


def test_random_rotate_aligns_labels_within_a_tenth_of_a_pixel():
    np.random.seed(1)
    results = build_two_lines()
    results['img'][results['img'] != ord('B')] = 0
    results = RandomRotateBlocks(180, prob=1)(results)
    weights = results['img'][..., 0].astype(float)
    centroid = (np.indices(weights.shape) * weights).sum((1, 2))[::-1] / weights.sum() + 0.5
    assert results['gt_polygons'][1].reshape(-1, 2).mean(0) == pytest.approx(centroid, abs=0.1)


def test_random_colour_saturation_leaves_grays_unchanged():
    np.random.seed(0)
    pixels = np.array([[[90, 90, 90], [200, 100, 50]]], np.uint8)
    grey, colour = RandomColour(0, 0, 0.9)({'img': pixels})['img'][0].tolist()
    assert grey == [90, 90, 90] and colour != [200, 100, 50]
