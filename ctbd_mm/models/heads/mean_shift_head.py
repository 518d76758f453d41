"""The clustering baseline of the CUTE paper. It has no weights."""

import numpy as np
from mmocr.registry import MODELS

from ctbd_mm.models.heads.base import LinkHead, LinkPrediction
from ctbd_mm.models.heads.groups import order_groups
from ctbd_mm.models.units import UnitBatch


@MODELS.register_module()
class MeanShiftHead(LinkHead):
    """Groups units by mean shift on their centers, and reads left to right, top to bottom.

    Args:
        bandwidth: The kernel's radius, in units of the median short side of the image's boxes.
    """

    def __init__(self, bandwidth: float = 3) -> None:
        super().__init__()
        self.bandwidth = bandwidth

    def predict(self, batch: UnitBatch) -> list[LinkPrediction]:
        return [self._cluster(image.boxes) for image in batch.units]

    def _cluster(self, boxes: np.ndarray) -> LinkPrediction:
        from sklearn.cluster import MeanShift  # imported late, since it is slow to load

        size = max(float(np.median((boxes[:, 2:] - boxes[:, :2]).min(1))), 1)
        clusters = MeanShift(bandwidth=self.bandwidth * size).fit_predict(
            (boxes[:, :2] + boxes[:, 2:]).astype(np.float64) / 2
        )
        return order_groups(clusters, boxes)
