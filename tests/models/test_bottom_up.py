"""The CRAFT and LINK baselines."""

import numpy as np
import pytest
import torch
from mmengine import Config
from mmocr.registry import MODELS
from tiny_models import (
    CONFIGS,
    build_model,
    compute_losses,
    fit_model,
    get_given_chains,
    make_grid,
    make_quad,
    make_two_lines,
    pack_image,
    predict_instances,
)
from torchvision.ops import box_iou

from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.models.layers.score_maps import compute_ohem_loss, draw_blob
from ctbd_mm.models.map_geometry import Keypoints

TINY = ['craft_tiny.py', 'link_tiny.py']


def test_draw_blob_decays_on_both_axes_and_ridge_only_across():
    blob, ridge = np.zeros((2, 9, 21), np.float32)
    draw_blob(blob, 10.5 + 4.5j, 8 + 0j, 2j)
    draw_blob(ridge, 10.5 + 4.5j, 8 + 0j, 2j, ridge=True)
    cells = [4, 4, 5], [10, 14, 10]
    assert blob[cells] == pytest.approx([1, np.exp(-0.5), np.exp(-0.5)])
    assert ridge[cells] == pytest.approx([1, 1, np.exp(-0.5)])


def test_ohem_loss_uses_hardest_negatives_and_skips_ignored_cells():
    targets, valid = np.zeros(1000, np.float32), np.arange(1000) != 1
    targets[0] = 1
    scores = torch.zeros(1000).index_fill(0, torch.tensor([1, 2]), 2)
    assert compute_ohem_loss(scores, targets, valid).item() == pytest.approx(1 + 4 / 100)


def test_keypoints_lie_on_centerline_and_round_trip_to_polygon():
    keypoints = Keypoints.from_polygons([make_quad(0, 0, 32, 8)], stride=2)
    np.testing.assert_allclose(keypoints.points, [[2 + 2j, 8 + 2j, 14 + 2j]], atol=1e-3)
    outline = [[0, 0], [16, 0], [32, 0], [32, 8], [16, 8], [0, 8]]
    np.testing.assert_allclose(keypoints.to_polygons(2)[0], outline, atol=1e-3)


def test_craft_decodes_its_own_targets():
    slanted = (make_quad(-20, -6, 20, 6) @ [[0.8, 0.6], [-0.6, 0.8]]) + 70
    polygons = [make_quad(4, 4, 20, 24), make_quad(20, 4, 36, 24), slanted]
    regions = Keypoints.from_polygons(polygons, 2).draw_regions((50, 50))
    result, _ = build_model('craft_tiny.py').detector._decode_maps(regions[None], 2)
    overlaps = box_iou(*(torch.tensor(compute_bounding_boxes(list(p))) for p in (result, polygons)))
    assert len(result) == 3 and overlaps.diagonal().min() > 0.8


@pytest.mark.parametrize('name', TINY)
@pytest.mark.parametrize(
    'images',
    [
        lambda: [pack_image([], ignored=[make_quad(5, 5, 40, 20)])],
        lambda: [
            pack_image(
                [[make_quad(5, 5, 5, 5), make_quad(5, 5, 5, 5)], [make_quad(60, 60, 90, 70)]]
            )
        ],
        lambda: [pack_image([[make_quad(5, 5, 40, 20)]]), pack_image([]), make_grid(3, 12)],
    ],
    ids=['only ignored text', 'no area, off the page', 'mixed'],
)
def test_loss_on_any_batch_reaches_every_weight(name, images):
    model, images = build_model(name, {'given_units': True}), images()
    sum(compute_losses(model, *images).values()).backward()
    assert all(w.grad is not None and w.grad.isfinite().all() for w in model.parameters())
    counts = [(~image['data_samples'].gt_instances.ignored).sum() for image in images]
    assert list(map(len, predict_instances(model, *images))) == counts


@pytest.mark.parametrize('name', TINY)
def test_model_overfits_one_image_with_detected_and_given_units(name):
    model, image = build_model(name), make_two_lines()
    fit_model(model, lambda: [image], steps=250, lr=2e-2)
    (instances,) = predict_instances(model, image)
    boxes = torch.from_numpy(compute_bounding_boxes(instances.polygons))
    assert instances.block_ids.tolist() == [0, 0, 1]
    assert box_iou(boxes, image['data_samples'].gt_instances.bboxes).diagonal().min() > 0.5
    model.given_units = True
    assert get_given_chains(predict_instances(model, image)[0]) == [[0, 1], [2]]


@pytest.mark.parametrize(
    'path', sorted(CONFIGS.glob('[cl][ri]??*_r[0-9]*.py')), ids=lambda p: p.stem
)
def test_configs_build_named_variants(path):
    method, backbone, data = path.stem.split('_')
    config = Config.fromfile(path)
    with torch.device('meta'):
        model = MODELS.build(config.model)
    assert type(model.link_head).__name__ == f'{method.upper()}Head'
    assert type(model.detector).__name__ == f'{method.upper()}Detector'
    assert f'r{model.detector.backbone.depth}' == backbone
    assert config.test_dataloader.dataset.data_root == f'data/{data}_context'
