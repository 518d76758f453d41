import math
from itertools import pairwise

import numpy as np
import pytest
import torch
from mmocr.registry import MODELS
from safetensors.torch import save_file
from tiny_models import (
    build_model,
    collate_images,
    compute_losses,
    fit_model,
    get_given_chains,
    make_grid,
    make_quad,
    make_two_lines,
    pack_image,
    predict_instances,
)

from ctbd_mm.errors import InputError
from ctbd_mm.models import CUTEHead, LinkTargets, UnitBatch, Units
from ctbd_mm.models.detectors.detr import convert_hub_weights
from ctbd_mm.models.layers.cute import CUTE, compute_spatial_vectors, encode_indices

NO_PIXELS = {'detector': None, 'link_head.embeddings': ('index', 'spatial')}


def build_tiny_cute(options=None):
    return build_model('cute_tiny.py', options)


def make_unit_row(count, **fields):
    return Units(
        [make_quad(10 * x, 0, 10 * x + 8, 5) for x in range(count)], np.ones(count), **fields
    )


def test_embeddings_match_paper_equations():
    expected = [math.sin(2), math.cos(2), math.sin(0.02), math.cos(0.02)]
    assert encode_indices(3, 4)[2].tolist() == pytest.approx(expected)
    assert compute_spatial_vectors(torch.tensor([[1.0, 2, 4, 7]])).tolist() == [
        [3, 5, 1, 2, 4, 7, 15]
    ]


def test_forward_masks_other_images_and_absent_indices():
    torch.manual_seed(0)
    network = CUTE(4, 8, 2, 2, 16, max_units=6).eval()
    crops, boxes = torch.randn(5, 4), torch.randn(5, 4)
    together = network(crops, boxes, [2, 3])
    torch.testing.assert_close(together[2:], network(crops[2:], boxes[2:], [3]))
    assert together[0].isfinite().tolist() == [True, True, False, False, False, False, True]


@pytest.mark.parametrize('left_out', ['feature', 'index', 'spatial'])
def test_each_embedding_can_be_disabled(left_out):
    def responds(embeddings):
        torch.manual_seed(0)
        network = CUTE(4, 8, 1, 2, 16, 6, embeddings).eval()
        crops, boxes = torch.randn(3, 4), torch.randn(3, 4)
        before = network(crops, boxes, [3])
        after = {
            'feature': lambda: network(torch.randn(3, 4), boxes, [3]),
            'spatial': lambda: network(crops, torch.randn(3, 4), [3]),
            'index': lambda: network(crops.flip(0), boxes.flip(0), [3]).flip(0),
        }[left_out]()
        return not torch.allclose(before, after, atol=1e-5)

    assert responds({'feature', 'index', 'spatial'})
    assert not responds({'feature', 'index', 'spatial'} - {left_out})


def test_loss_and_filter_use_not_text_class(monkeypatch):
    head = CUTEHead(embed_dims=8, embeddings=['spatial'], max_units=3, feedforward_dims=8)
    chances = torch.tensor([[0.2, 0.5, 0.25, 0.05], [0.04, 0.03, 0.03, 0.9], [0.1, 0.1, 0.7, 0.1]])
    monkeypatch.setattr(head, 'forward', lambda batch: chances.log())
    detections = UnitBatch([make_unit_row(3)], [])
    targets = LinkTargets(successors=np.array([2, -1, -1]), is_text=np.array([1, 0, 1]))
    loss = head.loss(detections, [targets])['loss_index']
    assert loss.item() == pytest.approx(-(math.log(0.25) + math.log(0.9)) / 2)

    [result] = head.predict(detections)
    assert result.is_text.tolist() == [True, False, True]
    assert (result.scores.sources.tolist(), result.scores.targets.tolist()) == ([0], [2])
    [given] = head.predict(UnitBatch([make_unit_row(3, gt_indices=np.arange(3))], []))
    assert given.is_text.all()


def test_crop_features_samples_under_each_unit():
    head = CUTEHead(1, 8, feedforward_dims=8, roi_size=1).eval()
    sample = make_two_lines()['data_samples'].new(metainfo={'batch_input_shape': (32, 64)})
    features = torch.arange(2 * 4 * 8.0).view(2, 1, 4, 8)
    one_cell = Units([make_quad(40, 8, 48, 16)], np.ones(1))
    crops = head._crop_features(UnitBatch([one_cell] * 2, [sample] * 2, [features]))
    assert crops.flatten().tolist() == [13, 45]


def test_cute_learns_to_link_unseen_rows():
    random = np.random.default_rng(0)

    def rows():
        blocks = []
        for y in (0, random.uniform(30, 50)):
            edges = random.uniform(8, 14, random.integers(3, 5)).cumsum()
            blocks.append([make_quad(a, y, b - 2, y + 6) for a, b in pairwise(edges)])
        return pack_image(blocks, size=(4, 4))

    model = build_tiny_cute({**NO_PIXELS, 'link_head.num_layers': 2, 'link_head.spatial_noise': 0})
    pool, unseen = [rows() for _ in range(200)], [rows() for _ in range(20)]
    fit_model(model, lambda: random.choice(pool, 8), steps=250, lr=5e-3)
    right = 0
    for image, result in zip(unseen, predict_instances(model, *unseen), strict=True):
        ids = image['data_samples'].gt_instances.block_ids.numpy()
        right += get_given_chains(result) == [np.flatnonzero(ids == row).tolist() for row in (0, 1)]
    assert right >= 16


def test_predict_with_too_many_given_units_names_setting():
    with pytest.raises(InputError, match=r'201 given units.*max_units is 200'):
        predict_instances(build_tiny_cute(NO_PIXELS), make_grid(3, 67))


def test_training_with_too_many_units_uses_a_window():
    model, seen = build_tiny_cute({**NO_PIXELS, 'link_head.max_units': 5}), []
    model.link_head.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0].units))
    for _ in range(5):
        assert compute_losses(model, make_grid(1, 30))['loss_index'].isfinite()
    assert len(model.eval().val_step(collate_images(make_grid(1, 30)))[0].pred_instances) == 5
    assert all(len(units) == 5 and np.ptp(units.gt_indices) == 4 for units in seen)
    assert len({units.gt_indices.min() for units in seen}) > 2


def test_detr_loss_skips_queries_on_ignored_text():
    model, page = build_tiny_cute({'link_head': None}), make_quad(0, 0, 64, 64)
    assert compute_losses(model, pack_image([]))['loss_cls'] > 0
    assert compute_losses(model, pack_image([], ignored=[page]))['loss_cls'] == 0


def test_extra_queries_start_as_perturbed_coco_queries(tmp_path, monkeypatch):
    monkeypatch.setattr('ctbd_mm.models.detectors.detr.convert_hub_weights', dict)
    weights = build_tiny_cute({'detector.model.num_queries': 20}).detector.model.state_dict()
    torch.save(weights, tmp_path / 'coco.pth')
    detector = build_tiny_cute({'detector.coco_weights': str(tmp_path / 'coco.pth')}).detector
    detector.init_weights()
    queries, coco = detector.model.query_embedding.weight, weights['query_embedding.weight']
    assert torch.equal(queries[:20], coco) and 0 < (queries[20:40] - coco).std() < coco.std() / 3


@pytest.mark.parametrize(
    'name, millions',
    [
        ('dims64', 47.97),
        ('dims128', 55.67),
        ('dims256', 76.37),
        ('layers1', 44.83),
        ('layers3', 49.16),
        ('layers9', 62.17),
    ],
)
def test_ablation_configs_match_paper_parameter_counts(name, millions):
    with torch.device('meta'):
        model = build_model(f'ablations/cute_r50_ctw_{name}.py')
    assert sum(w.numel() for w in model.parameters()) / 1e6 == pytest.approx(millions, abs=0.1)


def test_joint_loss_with_empty_image_reaches_every_weight():
    model = build_tiny_cute({'link_head.start_as_copier': False, 'true_unit_rate': 1})
    model.init_weights()
    values = compute_losses(model, make_two_lines(), pack_image([]))
    assert {'loss_cls', 'loss_bbox', 'loss_iou', 'loss_index'} <= set(values)
    sum(values.values()).backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


def test_detr_returns_input_pixel_boxes_above_threshold():
    model = build_tiny_cute({'link_head': None})
    head = model.detector.model.bbox_head
    with torch.no_grad():
        head.fc_reg.weight.zero_(), head.fc_reg.bias.zero_(), head.fc_cls.weight.zero_()
        head.fc_cls.bias.copy_(torch.tensor([1.0, 0]))
        [result] = predict_instances(model, make_two_lines(size=(96, 64)))
        head.fc_cls.bias.copy_(torch.tensor([0, 1.0]))
    assert len(result) == 50 and result.polygons[0].tolist() == [24, 16, 72, 16, 72, 48, 24, 48]
    assert len(predict_instances(model, make_two_lines())[0]) == 0


def test_convert_hub_weights_renames_and_joins_projections():
    layer = 'model.decoder.layers.3.'
    hub = {f'{layer}encoder_attn.{p}_proj.bias': torch.tensor([n]) for n, p in enumerate('kvq')}
    hub[f'{layer}final_layer_norm.bias'] = torch.tensor([7])
    hub['model.encoder.layers.0.final_layer_norm.bias'] = torch.tensor([8])
    assert {key: value.tolist() for key, value in convert_hub_weights(hub).items()} == {
        'decoder.layers.3.cross_attn.attn.in_proj_bias': [2, 0, 1],
        'decoder.layers.3.norms.2.bias': [7],
        'encoder.layers.0.norms.1.bias': [8],
    }


def test_mismatched_coco_weights_raise(tmp_path):
    path = tmp_path / 'detr.safetensors'
    save_file({'model.query_position_embeddings.weight': torch.zeros(100, 256)}, path)
    with pytest.raises(InputError, match=r'query_embedding\.weight is \[50, 256\], not \[50, 64\]'):
        build_tiny_cute({'detector.coco_weights': str(path)}).init_weights()


def test_second_stage_freezes_detector(tmp_path):
    first = build_tiny_cute({'link_head': None})
    torch.save({'state_dict': first.state_dict()}, tmp_path / 'first.pth')
    second = build_tiny_cute(
        {'detector_checkpoint': str(tmp_path / 'first.pth'), 'true_unit_rate': 1}
    )
    second.init_weights()
    head_before = second.link_head.network.classifier.weight.clone()
    fit_model(second, lambda: [make_two_lines()], steps=3)
    torch.testing.assert_close(second.detector.state_dict(), first.detector.state_dict())
    assert not second.link_head.network.classifier.weight.equal(head_before)


def test_mean_shift_orders_each_cluster_by_line():
    near = [
        make_quad(0, 1, 12, 11),
        make_quad(14, 0, 26, 10),
        make_quad(2, 13, 12, 23),
        make_quad(14, 12, 24, 22),
    ]
    model = MODELS.build(dict(type='ContextualBlockDetector', link_head=dict(type='MeanShiftHead')))
    page, single = predict_instances(
        model, pack_image([near, [make_quad(200, 0, 220, 10)]]), make_grid(1, 1)
    )
    assert get_given_chains(page) == [[0, 1, 2, 3], [4]] and get_given_chains(single) == [[0]]
