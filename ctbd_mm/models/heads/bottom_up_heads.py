"""How CRAFT and LINK join units: by dense maps, learned with a block's neighbors as the pairs."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from mmocr.registry import MODELS
from scipy.spatial import KDTree
from torch import Tensor

from ctbd_mm.geometry.components import label_connected_components
from ctbd_mm.models.heads.base import LinkHead, LinkPrediction
from ctbd_mm.models.heads.groups import order_groups
from ctbd_mm.models.layers.score_maps import MapLayers, compute_ohem_loss, draw_blob
from ctbd_mm.models.map_geometry import (
    Keypoints,
    compute_stride,
    compute_valid_mask,
    convert_to_xy,
    locate_cells,
)
from ctbd_mm.models.matching import LinkTargets
from ctbd_mm.models.units import UnitBatch, get_unit_labels
from ctbd_mm.ops.devices import copy_to_device
from ctbd_mm.structures.blocks import build_chains


@MODELS.register_module()
class CRAFTHead(LinkHead):
    """CRAFT's affinity map. Units that one area of high region or affinity joins are a block.

    Args:
        in_channels: The width of the detector's first feature map.
        embed_dims: Hidden channels.
        dilations: One for each 3 x 3 convolution.
        upscale: The affinity map is this many times finer than that map.
        threshold: The minimum region or affinity score of a cell that joins units.
    """

    needs_features = True

    def __init__(
        self,
        in_channels: int = 256,
        embed_dims: int = 64,
        dilations: Sequence[int] = (1, 2, 4),
        upscale: int = 2,
        threshold: float = 0.5,
    ) -> None:
        super().__init__()
        self.in_channels, self.threshold = in_channels, threshold
        self.affinity = MapLayers(in_channels, embed_dims, 1, dilations, upscale)

    def forward(self, batch: UnitBatch) -> Tensor:
        """Return the (B, H, W) affinities."""
        return self.affinity(batch.get_finest_map(self.in_channels))[:, 0]

    def loss(self, batch: UnitBatch, targets: list[LinkTargets]) -> dict[str, Tensor]:
        """The map learns from all ground-truth links, whichever units were detected."""
        maps = self(batch)
        ridges = np.zeros(maps.shape, np.float32)
        for canvas, sample in zip(ridges, batch.samples, strict=True):
            units = Keypoints.from_polygons(
                sample.gt_instances.polygons, compute_stride(maps, batch.samples)
            )
            centers, heights = units.points[:, 1], units.heights
            for chain in build_chains(*get_unit_labels(sample)[1:]):
                for a, b in pairwise(chain):
                    along = (centers[b] - centers[a]) / 2 + 1e-6
                    across = 1j * along / abs(along) * max(min(heights[a], heights[b]) / 2, 1.5)
                    draw_blob(canvas, centers[a] + along, along, across, ridge=True)
        return {
            'loss_affinity': compute_ohem_loss(
                maps, ridges, compute_valid_mask(maps, batch.samples)
            )
        }

    def predict(self, batch: UnitBatch) -> list[LinkPrediction]:
        maps, predictions = self(batch).detach().cpu(), []
        for affinity, image in zip(maps.numpy(), batch.units, strict=True):
            units = Keypoints.from_polygons(image.polygons, compute_stride(maps, batch.samples))
            joined = np.maximum(affinity, units.draw_regions(affinity.shape)) > self.threshold
            centers = locate_cells(units.points[:, 1], affinity.shape)
            joined[centers] = True
            areas = cv2.connectedComponents(joined.astype(np.uint8), connectivity=4)[1]
            predictions.append(order_groups(areas[centers], image.boxes))
        return predictions


@MODELS.register_module()
class LINKHead(LinkHead):
    """LINK's horizontal link, from a unit's last keypoint on to the next unit's first.

    Args:
        in_channels: The width of the detector's first feature map.
        embed_dims: Hidden channels.
        dilations: One for each 3 x 3 convolution.
        tolerance: A link may miss its keypoint by this fraction of its length plus the text's
            height.
    """

    needs_features = True

    def __init__(
        self,
        in_channels: int = 256,
        embed_dims: int = 128,
        dilations: Sequence[int] = (1, 2, 4, 8),
        tolerance: float = 0.75,
    ) -> None:
        super().__init__()
        self.in_channels, self.tolerance = in_channels, tolerance
        self.links = MapLayers(in_channels, embed_dims, 3, dilations)

    def forward(self, batch: UnitBatch) -> tuple[Tensor, list[Keypoints]]:
        """Return (T, 3) for the batch's T units: a link's logit, and asinh of its x and y.

        Links are measured in text heights.
        """
        maps = self.links(batch.get_finest_map(self.in_channels))
        units = [
            Keypoints.from_polygons(u.polygons, compute_stride(maps, batch.samples))
            for u in batch.units
        ]
        rows, columns = locate_cells(
            np.concatenate([u.points[:, 2] for u in units]), maps.shape[2:]
        )
        images = np.repeat(np.arange(len(units)), list(map(len, batch.units)))
        image, row, column = copy_to_device(np.stack([images, rows, columns]), maps.device)
        return maps[image, :, row, column], units

    def loss(self, batch: UnitBatch, targets: list[LinkTargets]) -> dict[str, Tensor]:
        outputs, units = self(batch)
        table = []
        for image, target in zip(units, targets, strict=True):
            valid = target.successors >= 0
            has_successor = valid & (target.successors != np.arange(len(valid)))
            steps = (image.points[target.successors, 0] - image.points[:, 2]) / image.heights
            table.append(np.column_stack([valid, has_successor, np.arcsinh(convert_to_xy(steps))]))
        gt = copy_to_device(np.concatenate(table), outputs.device, torch.float32)
        known, linked = gt[:, 0], gt[:, 1]
        errors = F.binary_cross_entropy_with_logits(outputs[:, 0], linked, known, reduction='sum')
        misses = ((outputs[:, 1:] - gt[:, 2:]).abs().mean(1) * linked).sum()
        return {
            'loss_linked': errors / known.sum().clamp(min=1),
            'loss_step': 2 * misses / linked.sum().clamp(min=1),
        }

    def predict(self, batch: UnitBatch) -> list[LinkPrediction]:
        outputs, units = self(batch)
        tables = outputs.detach().cpu().split(list(map(len, batch.units)))
        return [
            order_groups(self._find_groups(table.numpy(), keypoints), image.boxes)
            for table, keypoints, image in zip(tables, units, batch.units, strict=True)
        ]

    def _find_groups(self, outputs: np.ndarray, units: Keypoints) -> np.ndarray:
        count = len(outputs)
        steps = np.sinh(outputs[:, 1:].clip(-9, 9)) @ [1, 1j] * units.heights
        starts = KDTree(convert_to_xy(units.points[:, 0]))
        misses, nearest = starts.query(convert_to_xy(units.points[:, 2] + steps), k=2)
        other = np.arange(count), (nearest[:, 0] == np.arange(count)).astype(int)
        close = misses[other] <= self.tolerance * (np.abs(steps) + units.heights)
        (sources,) = (close & (outputs[:, 0] > 0)).nonzero()
        return label_connected_components(count, sources, nearest[other][sources])
