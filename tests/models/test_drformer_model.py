from itertools import pairwise

import numpy as np
import pytest
import torch
from mmengine import Config
from mmocr.registry import MODELS
from tiny_models import (
    CONFIGS,
    NO_PIXELS,
    build_tiny_model,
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

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.models import UnitBatch, Units
from ctbd_mm.models.layers.drformer import ADDITIONS

IMAGES = {
    'no text': lambda: [pack_image([])],
    'only ignored text': lambda: [pack_image([], ignored=[make_quad(5, 5, 40, 20)])],
    'one unit': lambda: [pack_image([[make_quad(5, 5, 40, 20)]])],
    'no area': lambda: [pack_image([[make_quad(5, 5, 5, 5), make_quad(9, 5, 30, 5)]])],
    'mixed': lambda: [make_two_lines(), pack_image([]), make_grid(3, 12)],
    'fewer tokens than queries': lambda: [make_grid(2, 2), make_grid(2, 2)],
}


def assert_trains_every_weight(model, images):
    loss = sum(compute_losses(model, *images).values())
    loss.backward()
    assert loss.isfinite()
    for name, weight in model.named_parameters():
        assert weight.grad is not None and weight.grad.isfinite().all(), name


@pytest.mark.parametrize('true_unit_rate', [0, 1])
@pytest.mark.parametrize('case', IMAGES)
def test_loss_on_any_batch_reaches_every_weight(case, true_unit_rate):
    images, given = IMAGES[case](), bool(true_unit_rate)
    model = build_tiny_model(
        {'given_units': given, 'true_unit_rate': 0, 'detector.head.score_threshold': 0}
    )
    assert_trains_every_weight(model, images)
    for image, instances in zip(images, predict_instances(model, *images), strict=True):
        if given:
            real = (~image['data_samples'].gt_instances.ignored).nonzero().flatten()
            assert sorted(instances.gt_indices.tolist()) == real.tolist()
        labels = list(zip(instances.block_ids.tolist(), instances.orders.tolist(), strict=True))
        assert labels == sorted(set(labels))


def test_model_trains_and_predicts_with_1000_units():
    model, image = (
        build_tiny_model({'given_units': True, 'link_head.pair_dims': 16}),
        make_grid(40, 25),
    )
    assert_trains_every_weight(model, [image])
    (instances,) = predict_instances(model, image)
    assert sorted(instances.gt_indices.tolist()) == list(range(1000))


@pytest.mark.parametrize(
    'options',
    [
        {'link_head': None},
        {'link_head.unit_dims': None, 'link_head.visual_dropout': 0.5, 'unit_jitter': 0.1},
        {'link_head': dict(dgsr=False, caf=False, rasa=False)},
        {'link_head': dict(dgsr=False, rasa=True)},
        NO_PIXELS,
        {**NO_PIXELS, 'link_head.additions': ()},
        *({'link_head.additions': chosen} for chosen in ((), *ADDITIONS)),
    ],
    ids=str,
)
def test_loss_of_every_variant_reaches_every_weight(options):
    assert_trains_every_weight(
        build_tiny_model({'true_unit_rate': 1, **options}), IMAGES['mixed']()
    )


def test_head_on_mismatched_detector_names_setting():
    with pytest.raises(InputError, match=r'in_channels is \[32\]: the detector gives \[64, 64'):
        compute_losses(
            build_tiny_model({'link_head.in_channels': [32], 'given_units': True}), make_two_lines()
        )


def test_head_accepts_maps_of_different_widths():
    head = build_tiny_model(
        {'link_head.in_channels': [8, 24], 'link_head.unit_dims': None}
    ).link_head
    sample = make_two_lines()['data_samples'].new(metainfo={'batch_input_shape': (64, 64)})
    units = Units([make_quad(2, 2, 12, 9), make_quad(16, 2, 26, 9)], np.ones(2))
    maps = [torch.randn(1, width, 64 // width, 64 // width) for width in (8, 24)]
    head(UnitBatch([units], [sample], [m.requires_grad_() for m in maps])).relations[-1][
        0, 0, 1
    ].backward()
    assert all(level.grad.abs().sum() > 0 for level in maps)


def test_scores_are_invariant_to_order_scale_and_batch():
    head = build_tiny_model(NO_PIXELS).link_head.eval()
    random = np.random.default_rng(0)
    corners = random.uniform(0, 200, (7, 2))
    polygons = [make_quad(*xy, *(xy + random.uniform([30, 8], [60, 14]))) for xy in corners]
    order = random.permutation(7)
    changed = [3 * np.roll(polygons[i], i, 0)[::-1] + 50 for i in order]
    crowd = Units([make_quad(x, 0, x + 5, 4) for x in range(0, 90, 9)], np.ones(10))
    with torch.no_grad():
        alone = head(UnitBatch([Units(polygons, np.ones(7))], [])).compute_link_scores()[0]
        beside = head(UnitBatch([crowd, Units(changed, np.ones(7))], [])).compute_link_scores()[1]
    torch.testing.assert_close(beside[:7, :7], alone[order][:, order], atol=1e-3, rtol=0)


def generate_paragraphs():
    """Two blocks of two lines, side by side or stacked, at a random size."""
    height, blocks, corner = np.random.uniform(8, 20), [], np.zeros(2)
    for _ in range(2):
        words = []
        for line in range(2):
            edges = np.r_[0, np.random.uniform(2, 4, np.random.randint(1, 4)).cumsum()]
            for left, right in pairwise(edges):
                words.append(
                    (make_quad(left, 1.3 * line, right - 0.4, 1.3 * line + 1) + corner) * height
                )
        blocks.append(words)
        corner = np.array([[16, 0], [0, 6]])[np.random.randint(2)]
    return pack_image(blocks)


def test_head_learns_to_link_unseen_layouts():
    model = build_tiny_model(NO_PIXELS)
    fit_model(model, lambda: [generate_paragraphs() for _ in range(4)], steps=120)
    unseen, right = [generate_paragraphs() for _ in range(20)], 0
    for image, instances in zip(unseen, predict_instances(model, *unseen), strict=True):
        ids = image['data_samples'].gt_instances.block_ids
        gt = [(ids == block).nonzero().flatten().tolist() for block in range(2)]
        right += sorted(get_given_chains(instances)) == gt
    assert right >= 16


def test_model_overfits_one_image_from_pixels():
    model, image = build_tiny_model({'detector.head.num_queries': 10}), make_two_lines()
    fit_model(model, lambda: [image], steps=150)
    (instances,) = predict_instances(model, image)
    boxes = torch.from_numpy(compute_bounding_boxes(instances.polygons))
    assert instances.block_ids.tolist() == [0, 0, 1]
    assert box_iou(boxes, image['data_samples'].gt_instances.bboxes).diagonal().min() > 0.7


@pytest.mark.parametrize(
    'name, switches',
    [
        ('dq_detr_r50_ctw.py', None),
        ('dq_detr_r50_rects.py', None),
        ('drformer_r50_ctw.py', (True, True, True)),
        ('drformer_r50_ctw_cached.py', (True, True, True)),
        ('drformer_r50_rects.py', (True, True, True)),
        ('drformer_tiny_scenes.py', (True, True, True)),
        ('ablations/drformer_r50_ctw_baseline.py', (False, False, False)),
        ('ablations/drformer_r50_ctw_dgsr.py', (True, False, False)),
        ('ablations/drformer_r50_ctw_caf.py', (True, True, False)),
        ('ablations/drformer_r50_ctw_rasa.py', (True, True, True)),
        ('ablations/drformer_r50_ctw_additions.py', (True, True, True)),
    ],
)
def test_configs_build_named_variants(name, switches):
    config = Config.fromfile(CONFIGS / name)
    with torch.device('meta'):
        model = MODELS.build(config.model)
    assert model.frozen == (model.cache is not None) == ('cached' in name)
    for loader in config.train_dataloader, config.val_dataloader, config.test_dataloader:
        assert loader.dataset.data_root == config.data_root
    network = model.link_head and model.link_head.network
    built = network and (network.dgsr, network.node_layers[0].cross_attention_first, network.rasa)
    assert built == switches
    if network:
        assert (network.surroundings is None) == (
            name.startswith('ablations') and 'add' not in name
        )


def test_version_1_dumped_config_builds_same_weights():
    dumped = build_tiny_model({'detector.backbone.conv_cfg': dict(type='WinogradConv2d')})
    torch.testing.assert_close(dumped.state_dict(), build_tiny_model().state_dict())


def test_unknown_addition_raises():
    with pytest.raises(InputError, match=r"additions is \('shapes',\): say 'all'"):
        build_tiny_model({'link_head.additions': 'shapes'})
