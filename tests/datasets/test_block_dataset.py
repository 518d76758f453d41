import numpy as np
import pytest
from mmengine.registry import init_default_scope
from mmocr.datasets import OCRDataset

from ctbd_mm.datasets import ContextualBlockDataset
from ctbd_mm.errors import InputError
from ctbd_mm.io.annotations import LabelledImage, write_annotations
from ctbd_mm.io.images import save_image

LABELS, PACK = dict(type='LoadBlockAnnotations'), dict(type='PackBlockInputs')
IMAGE = dict(type='LoadBlockImage')
AUGMENT = [
    dict(type='RandomRotateBlocks', prob=1),
    dict(type='RandomCropBlocks', prob=1),
    dict(type='ResizeBlocks', scale=(64, 64)),
    dict(type='RandomColour'),
]


@pytest.fixture
def data_root(tmp_path):
    """a.png is red and has three units; b.png has no file and no text."""
    init_default_scope('mmocr')
    images = [
        LabelledImage.from_blocks(
            'a.png', 40, 20, [[[0, 0, 10, 4], [12, 0, 30, 4]]], [[2, 8, 6, 12]]
        ),
        LabelledImage.from_blocks('b.png', 40, 20, []),
    ]
    write_annotations(tmp_path / 'train.json', images)
    write_annotations(tmp_path / 'val.json', images[:1])
    save_image(tmp_path / 'a.png', np.full((20, 40, 3), (255, 0, 0), np.uint8))
    return tmp_path


def build_dataset(data_root, split, *pipeline):
    return ContextualBlockDataset(
        ann_file=f'{split}.json', data_root=str(data_root), pipeline=pipeline, serialize_data=False
    )


def test_pipeline_scales_gt_in_training_but_not_in_testing(data_root):
    resize = dict(type='ResizeBlocks', scale=(100, 10))
    training = build_dataset(data_root, 'val', IMAGE, LABELS, resize, PACK)[0]
    testing = build_dataset(data_root, 'val', IMAGE, resize, LABELS, PACK)[0]['data_samples']
    assert training['inputs'].shape == (3, 10, 20)
    assert training['inputs'][:, 0, 0].tolist() == [0, 0, 255]
    units = training['data_samples'].gt_instances
    assert units.bboxes[1].tolist() == [6, 0, 15, 2]
    assert units.block_ids.tolist() == [0, 0, -1] and units.ignored.tolist() == [False, False, True]
    assert testing.gt_instances.bboxes[1].tolist() == [12, 0, 30, 4]
    assert (testing.scale_factor, testing.ori_shape) == ((0.5, 0.5), (20, 40))


@pytest.mark.parametrize('loader', ['LoadBlockImage', 'LoadImageFromFile'])
def test_dataset_with_missing_image_raises_if_pipeline_loads_it(data_root, loader):
    with pytest.raises(InputError, match=r'train\.json: image b\.png: no such file'):
        build_dataset(data_root, 'train', dict(type=loader), PACK)


@pytest.mark.parametrize('start', [[], [dict(IMAGE, optional=True)]])
def test_transforms_accept_sample_without_pixels_or_text(data_root, start):
    packed = build_dataset(data_root, 'train', *start, LABELS, *AUGMENT, PACK)[1]
    assert packed['inputs'].shape == (3, 0, 0)
    assert packed['data_samples'].gt_instances.bboxes.shape == (0, 4)


def test_load_image_with_size_mismatch_raises(data_root):
    save_image(data_root / 'a.png', np.zeros((40, 20, 3), np.uint8))
    with pytest.raises(InputError, match=r'a\.png: the image is 20x40 .* says 40x20'):
        build_dataset(data_root, 'val', IMAGE)[0]


def test_pack_after_upstream_transform_that_drops_units_raises(data_root):
    with pytest.raises(InputError, match='dropped units but not their block labels'):
        build_dataset(data_root, 'val', IMAGE, LABELS, dict(type='RemoveIgnored'), PACK)[0]


def test_upstream_mmocr_dataset_reads_our_files(data_root):
    pipeline = [dict(type='LoadOCRAnnotations', with_bbox=True, with_polygon=True, with_label=True)]
    upstream = OCRDataset(ann_file=str(data_root / 'val.json'), pipeline=pipeline)[0]
    assert upstream['gt_ignored'].tolist() == [False, False, True]


def test_dataset_with_missing_directory_raises_with_path_and_hint(data_root):
    with pytest.raises(InputError, match=r'nowhere to hold train\.json.*ctbd-data generate DIR'):
        build_dataset(data_root / 'nowhere', 'val')
