"""Our metric at ten IoU thresholds beside MMOCR's H-mean at one, on the same pages."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.harness import Options, Row, Work
from ctbd_mm.geometry.polygons import convert_boxes_to_quads


def generate_word_quads(count: int) -> np.ndarray:
    """Return (count, 4, 2) quads of words of mixed widths, set 12 to a line."""
    index = np.arange(count)
    corners = np.column_stack([index % 12 * 70, index // 12 * 26]) + 10.0
    sizes = np.column_stack([np.random.default_rng(0).uniform(35, 62, count), np.full(count, 20)])
    return convert_boxes_to_quads(np.hstack([corners, corners + sizes]))


def _generate_sample(count: int) -> dict[str, Any]:
    gt_quads = generate_word_quads(count)
    pred_quads = gt_quads + np.random.default_rng(1).normal(0, 1.5, gt_quads.shape)
    index = torch.arange(count)
    return {
        'gt_instances': {
            'polygons': list(gt_quads.reshape(count, 8).astype(np.float32)),
            'ignored': torch.zeros(count, dtype=torch.bool),
            'block_ids': index // 24,
            'orders': index,
        },
        'pred_instances': {
            'polygons': list(pred_quads.reshape(count, 8).astype(np.float32)),
            'scores': torch.ones(count),
            'block_ids': index // 18,
            'orders': index,
        },
    }


def _prepare(iou_kind: str | None, count: int, pages: int) -> Work:
    from mmengine.logging import MMLogger
    from mmocr.evaluation import HmeanIOUMetric

    from ctbd_mm.evaluation import ContextualBlockMetric

    MMLogger.get_current_instance().setLevel('WARNING')
    one_score_threshold = dict(start=0.5, stop=0.55, step=0.1)
    metric = (
        ContextualBlockMetric(iou_kind)
        if iou_kind
        else HmeanIOUMetric(pred_score_thrs=one_score_threshold)
    )
    samples = [_generate_sample(count)] * pages

    def work() -> object:
        metric.process(None, samples)
        return metric.evaluate(pages)

    return work


def build_rows(options: Options) -> Iterator[Row]:
    for iou_kind, count, pages in [
        ('bbox', 10, 50),
        ('bbox', 100, 2),
        ('bbox', 400, 1),
        ('polygon', 400, 1),
    ]:
        yield Row(
            f'metric, {iou_kind} IoU, {pages} × {count} units',
            partial(_prepare, iou_kind, count, pages),
            partial(_prepare, None, count, pages),
            peer_name='HmeanIOUMetric',
            repeats=3 if count < 400 else 1,
            warm_up=count < 400,
        )
