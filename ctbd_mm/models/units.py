"""What passes from a unit source to a linking head."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from mmocr.structures import TextDetDataSample
from torch import Tensor

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.ops.devices import copy_to_device


@dataclass
class Units:
    """The N text units of one image, in network-input pixels. Their order means nothing."""

    polygons: list[np.ndarray]  # each (K, 2), of any vertex count, start and winding
    scores: np.ndarray  # (N,)
    embeddings: Tensor | None = None  # (N, C), from a detector that has queries
    texts: list[str] | None = None  # of ground-truth units only
    gt_indices: np.ndarray | None = (
        None  # (N,) indices in `gt_instances`, for ground-truth units only
    )

    def __len__(self) -> int:
        return len(self.polygons)

    @cached_property
    def boxes(self) -> np.ndarray:
        """(N, 4) bounding boxes `[x0, y0, x1, y1]`."""
        return compute_bounding_boxes(self.polygons).astype(np.float32)

    def select(self, indices: np.ndarray) -> 'Units':
        if (embeddings := self.embeddings) is not None:
            embeddings = embeddings.index_select(0, copy_to_device(indices, embeddings.device))
        return Units(
            [self.polygons[index] for index in indices],
            self.scores[indices],
            embeddings,
            None if self.texts is None else [self.texts[index] for index in indices],
            None if self.gt_indices is None else self.gt_indices[indices],
        )

    def sort_by_distance(self, index: int) -> np.ndarray:
        """Return all indices, sorted by the distance of their unit's center from this one's."""
        centers = (self.boxes[:, :2] + self.boxes[:, 2:]) / 2
        return np.argsort(np.square(centers - centers[index]).sum(1), kind='stable')

    def jitter(self, amount: float) -> 'Units':
        """Shift, scale and rotate each unit at random, by `amount` times its box's short side."""
        polygons = []
        for polygon, box in zip(self.polygons, self.boxes, strict=True):
            center, size = (box[:2] + box[2:]) / 2, np.maximum(box[2:] - box[:2], 1)
            moves = np.random.normal(0, amount * size.min(), (3, 2))
            polygons.append(polygon + moves[0] + (polygon - center) / size @ moves[1:])
        return replace(self, polygons=polygons)


@dataclass
class UnitBatch:
    """B images as a linking head sees them. Each has at least one unit."""

    units: list[Units]
    samples: Sequence[TextDetDataSample]
    # (B, C, H, W) maps, finest first. Each covers the whole padded input.
    features: list[Tensor] | None = None

    @property
    def input_size(self) -> tuple[int, int]:
        """Width and height of the padded input that `features` cover."""
        height, width = self.samples[0].batch_input_shape
        return width, height

    def get_finest_map(self, in_channels: int) -> Tensor:
        """Return the first of `features`, for a head that is configured for this width."""
        assert self.features is not None
        if (width := self.features[0].shape[1]) != in_channels:
            raise InputError(
                f'model.link_head.in_channels is {in_channels}: the detector gives {width}'
            )
        return self.features[0]


def cache_labels_on_host(samples: Sequence[TextDetDataSample]) -> None:
    """Copy the batch's labels to the host in one transfer, for `get_unit_labels` to find."""
    tables = [_stack_labels(sample) for sample in samples]
    ends = np.cumsum([table.shape[1] for table in tables])
    for sample, table in zip(
        samples, np.split(torch.cat(tables, 1).cpu().numpy(), ends, 1), strict=False
    ):
        sample.set_field(table, 'host_labels')


def has_blocks(sample: TextDetDataSample) -> bool:
    """False for an image of a detection dataset, whose units are labelled but not grouped."""
    return sample.get('has_blocks', True)


def get_unit_labels(sample: TextDetDataSample) -> np.ndarray:
    """Return (3, N): each ground-truth unit's ignored flag, block id and rank in its block."""
    return sample.host_labels if 'host_labels' in sample else _stack_labels(sample).cpu().numpy()


def _stack_labels(sample: TextDetDataSample) -> Tensor:
    gt = sample.gt_instances
    ignored = gt.ignored.long()
    # Data for a plain detector has no blocks.
    return torch.stack([ignored, *(gt.get(name, ignored * 0) for name in ('block_ids', 'orders'))])


def get_gt_units(sample: TextDetDataSample, scale: Sequence[float] = (1, 1)) -> Units:
    """Return a sample's ground-truth units that are not ignored, multiplied by an (x, y) scale."""
    gt = sample.gt_instances
    kept = np.flatnonzero(get_unit_labels(sample)[0] == 0)
    return Units(
        [gt.polygons[index].reshape(-1, 2) * np.asarray(scale) for index in kept],
        np.ones(len(kept), dtype=np.float32),
        texts=[gt.texts[index] for index in kept] if 'texts' in gt else None,
        gt_indices=kept,
    )


def get_ignored_boxes(sample: TextDetDataSample) -> np.ndarray:
    """Return the (N, 4) bounding boxes of a sample's ignored units."""
    gt = sample.gt_instances
    ignored = np.flatnonzero(get_unit_labels(sample)[0])
    return compute_bounding_boxes([gt.polygons[index] for index in ignored]).astype(np.float32)
