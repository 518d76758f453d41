import math

import pytest
import torch
from mmdet.structures.bbox import bbox_overlaps
from tiny_models import build_tiny_model, make_quad, pack_image

from ctbd_mm.geometry.centerlines import fit_boundary_points
from ctbd_mm.models.heads.dq_detr_loss import BACKGROUND, SKIP, DQDETRLoss
from ctbd_mm.models.heads.dq_detr_targets import assign_tokens, build_batch_targets
from ctbd_mm.models.layers.attention import Memory
from ctbd_mm.models.layers.point_decoder import compute_boundary_boxes
from ctbd_mm.ops.boxes import compute_coverage_ratios, compute_giou, compute_iou


def make_boundaries(*boxes):
    return torch.from_numpy(fit_boundary_points([make_quad(*box) for box in boxes], 3))


def make_targets(*images, ignored=()):
    """Each image is a list of boxes. The first image gets the `ignored` boxes."""
    samples = [
        pack_image(
            [[make_quad(*box)] for box in boxes], [make_quad(*box) for box in ignored if index == 0]
        )
        for index, boxes in enumerate(images)
    ]
    return build_batch_targets([item['data_samples'] for item in samples], 3, torch.device('cpu'))


@pytest.mark.parametrize('reversed_', [False, True])
def test_query_losses_of_shifted_box_match_hand_computed_values(reversed_):
    predicted = make_boundaries((10, 0, 40, 10), (0, 0, 9, 3), (0, 0, 9, 3))[None]
    predicted = predicted.flip(2, 3) if reversed_ else predicted
    targets = torch.tensor([[0, BACKGROUND, SKIP]])
    boxes, gt = compute_boundary_boxes(predicted), make_targets([(0, 0, 30, 10)])
    losses = DQDETRLoss(1, 1, 1).compute_query_losses(
        torch.zeros(1, 1, 3), boxes[None], [predicted], targets[None], gt
    )
    result = {name: values.sum() for name, values in losses.items()}
    # At p = 1/2 the focal loss is alpha / 4 * log 2, and the two alphas add up to 1.
    assert result['loss_cls'].item() == pytest.approx(math.log(2) / 4)
    assert result['loss_l1'].item() == pytest.approx(5 / 20, abs=1e-4)
    assert result['loss_giou'].item() == pytest.approx(1 - 20 / 40, abs=1e-4)


def test_match_is_one_to_one_and_skips_ignored_text():
    predicted = make_boundaries((1, 0, 31, 10), (0, 0, 30, 10), (5, 42, 25, 50))[None].repeat(
        2, 1, 1, 1, 1
    )
    gt = make_targets([(0, 0, 30, 10)], [(5, 42, 25, 50)], ignored=[(0, 40, 30, 60)])
    (targets,) = DQDETRLoss().match(
        torch.zeros(1, 2, 3), compute_boundary_boxes(predicted)[None], gt, (64, 64)
    )
    assert targets.tolist() == [[BACKGROUND, 0, SKIP], [BACKGROUND, BACKGROUND, 1]]


def test_assign_tokens_selects_near_tokens_on_matching_level():
    cells = (
        Memory.from_maps([torch.zeros(1, 1, side, side) for side in (32, 8)]).compute_cells() * 256
    )
    boxes = torch.tensor([[8.0, 8, 40, 24], [100, 100, 220, 200]])
    tokens, kept = assign_tokens(cells, make_targets(boxes.tolist()))
    assert kept.all() and cells[tokens, 2].tolist() == [[8] * 6, [32] * 6]
    assert (
        (cells[tokens, :2] > boxes[:, None, :2]) & (cells[tokens, :2] < boxes[:, None, 2:])
    ).all()


@pytest.mark.parametrize(
    'mode, ours', [('iou', compute_iou), ('iof', compute_coverage_ratios), ('giou', compute_giou)]
)
def test_box_overlaps_match_mmdet(mode, ours):
    a, b = torch.rand(2, 30, 2, 2, generator=torch.manual_seed(0)).sort(2).values.flatten(2) * 99
    a[0], b[0] = 5, 5  # no area
    expected = bbox_overlaps(a, b, mode)
    torch.testing.assert_close(ours(a[:, None], b), expected)
    torch.testing.assert_close(torch.from_numpy(ours(a[:, None].numpy(), b.numpy())), expected)


def test_denoising_queries_are_near_targets_and_masked_from_matching_queries():
    head = build_tiny_model({'detector.head.num_denoising': 4}).detector.head
    many = [(100 + 50 * i, 100, 120 + 50 * i, 110) for i in range(9)]
    gt = make_targets(many, [(300, 300, 330, 310)])
    noisy, targets, allowed = head._generate_denoising_queries(gt, (1000, 1000))
    assert targets[1].tolist() == [9, SKIP, SKIP, SKIP, BACKGROUND, SKIP, SKIP, SKIP]
    gt_boxes = gt.boxes[targets[targets >= 0]]
    half_sizes = (gt_boxes[:, 2:] - gt_boxes[:, :2]).repeat(1, 2) / 2
    assert ((noisy[targets >= 0] * 1000 - gt_boxes).abs() <= half_sizes + 0.5).all()
    assert not allowed[8:, :8].any()
