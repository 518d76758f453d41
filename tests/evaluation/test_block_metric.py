import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.evaluation import ContextualBlockMetric, score_chains, score_order
from ctbd_mm.evaluation.counting import count_matches, join_at_hard_links
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.structures.blocks import build_chain_labels


def box(slot, width=10):
    return [20 * slot, 0, 20 * slot + width, 10]


def instances(shapes, chains, hard=()):
    block_ids, orders = map(torch.from_numpy, build_chain_labels(chains, len(shapes)))
    return dict(
        polygons=[polygon.ravel() for polygon in parse_polygons(shapes)],
        block_ids=block_ids,
        orders=orders,
        ignored=block_ids < 0,
        hard=torch.tensor([index in hard for index in range(len(shapes))]),
    )


def evaluate(*images, **options):
    metric = ContextualBlockMetric(**options)
    metric.process(None, [dict(gt_instances=t, pred_instances=p) for t, p in images])
    return {key.removeprefix('block/'): v for key, v in metric.evaluate(len(images)).items()}


ROW = [box(slot) for slot in range(6)]


def test_score_chains_matches_hand_computed_values():
    result = score_chains([([[0, 1, 2], [3], [4, 5]], [[0, 1, 2], [3], [4], [5]])])
    assert result['LA'] == pytest.approx(200 / 3) and result['link_F1'] == pytest.approx(80)
    assert result['GA'] == pytest.approx(200 / 3) and result['block_F1'] == pytest.approx(400 / 7)
    # Precisions are 1/3, 2/2 and 1/1; neither side has a 4-gram or 5-gram.
    assert result['LC'] == pytest.approx(100 * (1 / 3) ** (1 / 3))


def test_score_chains_sums_counts_before_dividing():
    assert score_chains([([[0, 1, 2, 3]], [[0, 1, 2, 3]]), ([[0, 1]], [[1, 0]])])['LA'] == 75


@st.composite
def groupings(draw):
    units = draw(st.permutations(range(8)) | st.just(range(8)))
    cuts = sorted(draw(st.sets(st.integers(1, 7))))
    return [part.tolist() for part in np.split(np.array(units), cuts)]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(groupings(), groupings())
def test_count_matches_equals_enumerated_ngrams(truth, prediction):
    for n in range(2, 6):
        true, said = (
            {tuple(chain[i : i + n]) for chain in side for i in range(len(chain) - n + 1)}
            for side in (truth, prediction)
        )
        assert count_matches(truth, prediction)[n - 1].tolist() == [
            len(true & said),
            len(true),
            len(said),
        ]


def test_prediction_on_ignored_unit_is_removed_and_neighbors_join():
    result = evaluate((instances(ROW[:3], [[0, 2]]), instances(ROW[:3], [[0, 1, 2]])))
    assert set(result.values()) == {100}


def test_false_positive_invalidates_its_ngrams():
    result = evaluate((instances(ROW[:3], [[0, 1, 2]]), instances(ROW[:4], [[0, 1, 3, 2]])))
    assert (result['LA'], result['link_F1'], result['GA'], result['LC']) == (50, 40, 0, 0)
    assert (result['unit_precision'], result['unit_recall']) == (75, 100)


def test_metric_reports_each_threshold_and_mean():
    predicted = instances([box(0), box(1, width=7.2)], [[0, 1]])  # IoU 1 and 0.72
    result = evaluate((instances(ROW[:2], [[0, 1]]), predicted))
    assert (result['LA'], result['LA@0.75'], result['LA@0.5:0.95']) == (100, 0, 50)
    assert result['unit_F1@0.5:0.95'] == 75


def test_match_prefers_higher_iou():
    predicted = instances([box(0, width=6), box(0, width=9), box(1)], [[0], [1, 2]])
    result = evaluate((instances(ROW[:2], [[0, 1]]), predicted))
    assert result['GA'] == 100 and result['unit_F1'] == 80


def test_polygon_iou_separates_shapes_with_equal_boxes():
    rising, falling = [0, 0, 2, 0, 10, 10, 8, 10], [8, 0, 10, 0, 2, 10, 0, 10]
    bow_tie = [20, 0, 30, 10, 30, 0, 20, 10]
    image = instances([rising, bow_tie], [[0], [1]]), instances([falling, bow_tie], [[0], [1]])
    assert evaluate(image)['unit_F1'] == 100
    assert evaluate(image, iou_kind='polygon')['unit_F1'] == 50


def test_hard_link_cuts_count_as_correct_only_with_option():
    truth = instances(ROW, [[0, 1, 2], [3, 4, 5]], hard={1, 3})
    image = truth, instances(ROW, [[2], [0, 1], [3, 4], [5]])  # only the first cut is hard
    assert evaluate(image)['GA'] == 0
    assert evaluate(image, allow_hard_cuts=True)['GA'] == 50


def test_join_at_hard_links_on_cycle_keeps_all_units():
    assert join_at_hard_links([[0, 1]], [[1, 0]], [True, False]) == [[1, 0]]


def test_given_units_skip_matching():
    flat = [[0, 0, 0, 0]] * 3  # no area, so no IoU
    predicted = dict(instances(flat[:2], [[0, 1]]), gt_indices=torch.tensor([2, 0]))
    assert set(evaluate((instances(flat, [[2, 0]]), predicted)).values()) == {100}


def test_metric_accepts_empty_images_and_plain_detections():
    nothing, plain = instances([], []), dict(polygons=parse_polygons(ROW[:1]))
    one = instances(ROW[:1], [[0]])
    assert not any(map(math.isnan, evaluate((nothing, nothing)).values()))
    assert evaluate((nothing, plain), (one, nothing), (one, plain))['block_F1'] == 50


def test_score_order_matches_hand_computed_values():
    swapped = (
        [[0, 1], [2], [3], [4]],
        [[0], [1, 3], [2], [4]],
    )  # no step is right; two edits of five
    regrouped = [[0], [1, 2], [3]], [[0, 1], [2, 3]]
    assert score_order([swapped, regrouped]) == pytest.approx(
        {'order_steps': 40, 'order_sequence': 80, 'order_pages': 50}
    )


def test_order_is_scored_only_on_ordered_pages():
    truth = instances(ROW[:4], [[0], [1], [2]])  # the fourth unit is ignored
    right, wrong = instances(ROW[:4], [[0], [3], [1, 2]]), instances(ROW[:4], [[2], [0], [1], [3]])
    assert 'order_steps' not in evaluate((truth, wrong))
    metric = ContextualBlockMetric()
    for predicted, ordered in (right, True), (wrong, True), (wrong, False):
        metric.process(
            None, [dict(gt_instances=truth, pred_instances=predicted, page_order=ordered)]
        )
    result = metric.evaluate(3)
    assert (result['block/order_steps'], result['block/order_pages']) == (75, 50)


def test_score_chains_imports_no_mmocr_and_metric_still_registers():
    program = """
import sys
from ctbd_mm.evaluation import score_chains, score_order
assert score_chains([([[0, 1]], [[0, 1]])])['LA'] == 100
assert not {'mmocr', 'mmengine', 'torch'} & sys.modules.keys()
from mmocr.registry import METRICS
assert 'ContextualBlockMetric' in METRICS.module_dict
"""
    subprocess.run([sys.executable, '-c', program], check=True)


def test_images_without_blocks_count_only_in_unit_scores():
    linked = instances(ROW[:2], [[0, 1]])
    labelled = dict(gt_instances=linked, pred_instances=linked)
    unlabelled = dict(
        gt_instances=instances(ROW, [[index] for index in range(6)]),
        pred_instances=linked,
        has_blocks=False,
    )
    metric = ContextualBlockMetric()
    metric.process(None, [labelled, unlabelled])
    scores = metric.evaluate(2)
    assert [scores[f'block/{name}'] for name in ('link_F1', 'GA', 'unit_recall')] == [100, 100, 50]
    metric.process(None, [unlabelled])
    assert all(name.startswith('block/unit_') for name in metric.evaluate(1))
