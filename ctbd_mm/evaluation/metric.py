"""The registered metric."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmocr.registry import METRICS

from ctbd_mm.evaluation.counting import (
    ROWS,
    UNMATCHED,
    compute_scores,
    count_matches,
    join_at_hard_links,
)
from ctbd_mm.evaluation.matching import IOU_KINDS, match_units
from ctbd_mm.evaluation.order import ORDER_COUNT_SIZE, compute_order_scores, count_order
from ctbd_mm.geometry.packing import Chains
from ctbd_mm.structures.blocks import build_chains

IOU_THRESHOLDS = tuple(percent / 100 for percent in range(50, 100, 5))


def get_instance_chains(instances: Any) -> Chains:
    """Return the blocks of ground-truth or predicted instances; without ids, one per unit."""
    if 'block_ids' not in instances:
        return [[index] for index in range(len(instances.get('polygons')))]
    return build_chains(_to_numpy(instances.get('block_ids')), _to_numpy(instances.get('orders')))


@METRICS.register_module()
class ContextualBlockMetric(BaseMetric):
    """LA, LC, GA, link F1, block F1 and the units' precision, recall and F1, in percent.

    LA = correct links / ground-truth links. GA = exactly correct blocks / ground-truth blocks.
    LC = the geometric mean of the n-gram precisions for n = 1 to 5. For the ground truth A-B-C, the
    prediction A-B, C has LA 50, link F1 66.7 and GA 0.

    Keys are `block/LA` at IoU 0.5, `block/LA@0.75`, `block/LA@0.5:0.95`, and so on. Pages
    marked `page_order` add `block/order_steps`, `block/order_sequence` and `block/order_pages`.
    Images without block labels count only in the unit scores.

    Args:
        iou_kind: Match units by the IoU of their 'bbox' or of their 'polygon'.
        allow_hard_cuts: Count a block as correct whether or not it is cut at hard links.
    """

    default_prefix = 'block'

    def __init__(
        self, iou_kind: str = 'bbox', allow_hard_cuts: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if iou_kind not in IOU_KINDS:
            raise ValueError(f'iou_kind must be one of {IOU_KINDS}, got {iou_kind!r}')
        self.iou_kind, self.allow_hard_cuts = iou_kind, allow_hard_cuts

    def process(self, data_batch: Any, data_samples: Sequence[Mapping[str, Any]]) -> None:
        # One result per image: distributed evaluation trims its padding by position.
        for sample in data_samples:
            has_blocks = sample.get('has_blocks', True)
            tables, order_counts = self._count_image(
                sample['gt_instances'],
                sample['pred_instances'],
                has_blocks and sample.get('page_order', False),
            )
            if not has_blocks:
                tables[:, np.array(ROWS) != 'unit'] = 0
            self.results.append((tables, order_counts, has_blocks))

    def compute_metrics(
        self, results: list[tuple[np.ndarray, np.ndarray, bool]]
    ) -> dict[str, float]:
        tables, order_counts, images_with_blocks = (
            np.sum(counts, axis=0) for counts in zip(*results, strict=True)
        )
        per_threshold = [compute_scores(table) for table in tables]
        strict = per_threshold[IOU_THRESHOLDS.index(0.75)]
        metrics = {
            **per_threshold[0],
            **compute_order_scores(order_counts),
            **{f'{name}@0.75': value for name, value in strict.items()},
            **{
                f'{name}@0.5:0.95': float(np.mean([row[name] for row in per_threshold]))
                for name in strict
            },
        }
        return {
            name: value
            for name, value in metrics.items()
            if images_with_blocks or name.startswith('unit_')
        }

    def _count_image(
        self, gt_instances: Mapping[str, Any], pred_instances: Mapping[str, Any], ordered: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return one image's count table at each threshold, and its order counts at the first."""
        ignored = _to_numpy(gt_instances['ignored'])
        if 'gt_indices' in pred_instances:
            gt_indices = _to_numpy(pred_instances['gt_indices'])
            ious = np.ones(len(gt_indices))
        else:
            gt_indices, ious = match_units(
                pred_instances['polygons'],
                gt_instances['polygons'],
                ignored,
                IOU_THRESHOLDS[0],
                self.iou_kind,
            )
        gt_chains, chains = get_instance_chains(gt_instances), get_instance_chains(pred_instances)
        ignored_units = set(np.flatnonzero(ignored).tolist())
        tables: dict[int, np.ndarray] = {}  # thresholds that keep as many pairs share a table
        order_counts = np.zeros(ORDER_COUNT_SIZE)
        kept_pairs = [int((ious >= threshold).sum()) for threshold in IOU_THRESHOLDS]
        for kept, threshold in dict(zip(kept_pairs, IOU_THRESHOLDS, strict=True)).items():
            units = np.where(ious >= threshold, gt_indices, UNMATCHED).tolist()
            prediction = [[units[i] for i in c if units[i] not in ignored_units] for c in chains]
            prediction = [chain for chain in prediction if chain]
            if ordered and not tables:
                order_counts = count_order(gt_chains, prediction)
            if self.allow_hard_cuts:
                prediction = join_at_hard_links(
                    gt_chains, prediction, gt_instances['hard'].tolist()
                )
            tables[kept] = count_matches(gt_chains, prediction)
        return np.array([tables[kept] for kept in kept_pairs]), order_counts


def _to_numpy(values: Any) -> np.ndarray:
    return torch.as_tensor(values).cpu().numpy()
