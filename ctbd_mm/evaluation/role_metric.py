"""Word-level F1 of the role network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmocr.registry import METRICS

from ctbd_mm.structures.blocks import ROLES


@METRICS.register_module()
class RoleMetric(BaseMetric):
    """F1 = 2 * correct words / (labelled + predicted words) for each role, and its mean."""

    default_prefix = 'role'

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, np.ndarray]]) -> None:
        for sample in data_samples:
            # One confusion matrix a page: predicted roles in rows, labelled roles in columns.
            self.results.append(np.eye(len(ROLES))[sample['roles']].T @ sample['word_counts'])

    def compute_metrics(self, results: list[np.ndarray]) -> dict[str, float]:
        confusion = np.sum(results, 0)
        gt_counts, pred_counts = confusion.sum(0), confusion.sum(1)
        scores = {
            role: float(2 * confusion[index, index] / (gt_counts[index] + pred_counts[index]))
            for index, role in enumerate(ROLES)
            if gt_counts[index]
        }
        return {'macro_F1': sum(scores.values()) / len(scores), **scores}
