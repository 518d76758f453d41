"""The detectors of the CUTE paper's bottom-up baselines. Both read units off dense maps."""

import math
from abc import abstractmethod
from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from mmocr.registry import MODELS
from scipy.spatial import KDTree
from torch import Tensor

from ctbd_mm.geometry.centerlines import ELONGATED
from ctbd_mm.models.detectors.base import Samples, UnitSource
from ctbd_mm.models.layers.score_maps import FALLOFF, MapLayers, compute_ohem_loss, draw_blob
from ctbd_mm.models.map_geometry import (
    Keypoints,
    compute_stride,
    compute_valid_mask,
    convert_to_xy,
    locate_cells,
)
from ctbd_mm.models.registry import build_module
from ctbd_mm.models.units import Units, get_gt_units
from ctbd_mm.ops.devices import copy_to_device

_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
# The keypoint at which each of LINK's links starts: three upward, three downward, and from the
# middle keypoint to the first and to the last.
_LINK_STARTS = np.array([0, 1, 2, 0, 1, 2, 1, 1])
_AROUND = np.array([0, 1, -1, 1j, -1j])  # the cells that learn a keypoint's links


class _MapSource(UnitSource):
    def __init__(self, backbone: dict, neck: dict, score_thr: float, max_units: int) -> None:
        super().__init__()
        self.backbone, self.neck = build_module(backbone), build_module(neck)
        self.score_thr, self.max_units = score_thr, max_units

    @abstractmethod
    def _predict_maps(self, features: Tensor) -> Tensor:
        """Return (B, maps, H, W)."""

    @abstractmethod
    def _compute_losses(self, maps: Tensor, gts: list[Keypoints], valid: np.ndarray) -> dict: ...

    @abstractmethod
    def _decode_maps(self, maps: np.ndarray, stride: float) -> tuple[np.ndarray, np.ndarray]:
        """Return one image's (N, K, 2) polygons in pixels, and their scores."""

    def extract_features(self, inputs: Tensor, samples: Samples) -> list[Tensor]:
        return [self.neck(self.backbone(inputs.contiguous(memory_format=torch.channels_last)))]

    def detect(self, features: list[Tensor], samples: Samples) -> list[Units]:
        return self._extract_units(self._predict_maps(features[0]), samples)

    def loss(
        self, features: list[Tensor], samples: Samples
    ) -> tuple[dict[str, Tensor], list[Units]]:
        maps = self._predict_maps(features[0])
        gts = [
            Keypoints.from_polygons(get_gt_units(s).polygons, compute_stride(maps, samples))
            for s in samples
        ]
        return self._compute_losses(
            maps, gts, compute_valid_mask(maps, samples)
        ), self._extract_units(maps, samples)

    def _extract_units(self, maps: Tensor, samples: Samples) -> list[Units]:
        units = []
        for image_maps, sample in zip(maps.detach().cpu().numpy(), samples, strict=True):
            polygons, scores = self._decode_maps(image_maps, compute_stride(maps, samples))
            best = np.argsort(-scores, kind='stable')[: self.max_units]
            inside = polygons[best].clip(0, sample.img_shape[::-1])
            units.append(Units(list(inside), scores[best].clip(0, 1).astype(np.float32)))
        return units


@MODELS.register_module()
class CRAFTDetector(_MapSource):
    """CRAFT's region map (Baek et al., 2019): a Gaussian on each character.

    Args:
        backbone: Config of the backbone.
        neck: Config of a neck that outputs one map.
        in_channels: That map's channels.
        embed_dims: Hidden channels.
        upscale: The region map is this many times finer than the neck's.
        score_thr: A unit is a connected area of the region map above this.
        max_units: Keep at most this many detections per image.
    """

    def __init__(
        self,
        backbone: dict,
        neck: dict,
        in_channels: int = 256,
        embed_dims: int = 64,
        upscale: int = 2,
        score_thr: float = 0.5,
        max_units: int = 1000,
    ) -> None:
        super().__init__(backbone, neck, score_thr, max_units)
        self.region = MapLayers(in_channels, embed_dims, 1, (1, 1), upscale)

    def _predict_maps(self, features: Tensor) -> Tensor:
        return self.region(features)

    def _compute_losses(self, maps: Tensor, gts: list[Keypoints], valid: np.ndarray) -> dict:
        regions = np.stack([gt.draw_regions(maps.shape[2:]) for gt in gts])
        return {'loss_region': compute_ohem_loss(maps[:, 0], regions, valid)}

    def _decode_maps(self, maps: np.ndarray, stride: float) -> tuple[np.ndarray, np.ndarray]:
        """Undo each Gaussian: its area above the threshold is an ellipse of a known size."""
        above = (maps[0] > self.score_thr).astype(np.uint8)
        count, labels = cv2.connectedComponents(above, connectivity=4)
        rows, columns = labels.nonzero()
        component_ids, points = labels[rows, columns] - 1, np.stack([columns, rows], 1) + 0.5
        areas = np.bincount(component_ids, minlength=count - 1)
        centers, covariances = np.zeros((count - 1, 2)), np.zeros((count - 1, 2, 2))
        np.add.at(centers, component_ids, points / areas[component_ids, None])
        offsets = points - centers[component_ids]
        np.add.at(
            covariances,
            component_ids,
            offsets[:, None] * offsets[..., None] / areas[component_ids, None, None],
        )
        variances, axes = np.linalg.eigh(covariances + np.eye(2) / 12)
        half_sides = 2 * np.sqrt(variances * FALLOFF / -math.log(self.score_thr))
        frames = half_sides[..., None] * axes.transpose(0, 2, 1)
        # A round blob has no direction, so its box is as close to axis-aligned as fits.
        is_round = half_sides[:, 1] < ELONGATED * half_sides[:, 0]
        frames[is_round] = (axes @ frames)[is_round]
        scores = np.zeros(count - 1)
        np.maximum.at(scores, component_ids, maps[0, rows, columns])
        return ((centers[:, None] + _CORNERS @ frames) * stride)[areas > 1], scores[areas > 1]


@MODELS.register_module()
class LINKDetector(_MapSource):
    """LINK's keypoints and links (Xue et al., 2021), predicted under the guidance of a text mask.

    Args:
        backbone: Config of the backbone.
        neck: Config of a neck that outputs one map.
        in_channels: That map's channels.
        embed_dims: Hidden channels.
        dilations: Those of the layers after the mask. They must see a whole unit.
        score_thr: A unit is a peak of the middle keypoint's map above this.
        max_units: Keep at most this many detections per image.
    """

    def __init__(
        self,
        backbone: dict,
        neck: dict,
        in_channels: int = 256,
        embed_dims: int = 128,
        dilations: Sequence[int] = (1, 2, 4),
        score_thr: float = 0.5,
        max_units: int = 1000,
    ) -> None:
        super().__init__(backbone, neck, score_thr, max_units)
        self.mask = MapLayers(in_channels, embed_dims // 2, 1, (1,))
        self.keypoints = MapLayers(in_channels, embed_dims, 3 + 2 * len(_LINK_STARTS), dilations)

    def _predict_maps(self, features: Tensor) -> Tensor:
        """Return the mask's logit, three keypoint maps, and the links as asinh of x and y."""
        mask = self.mask(features)
        return torch.cat([mask, self.keypoints(features * (1 + mask.sigmoid()))], 1)

    def _compute_losses(self, maps: Tensor, gts: list[Keypoints], valid: np.ndarray) -> dict:
        shape, device = maps.shape[2:], maps.device
        masks = np.zeros((len(gts), *shape), np.float32)
        peaks = np.zeros((len(gts), 3, *shape), np.float32)
        for mask, image_peaks, gt in zip(masks, peaks, gts, strict=True):
            for polygon in gt.to_polygons(1):
                cv2.fillPoly(mask, [(16 * (polygon - 0.5)).astype(np.int32)], (1,), shift=4)
            for points, radius in zip(gt.points, gt.heights.clip(min=3) / 2, strict=True):
                for canvas, point in zip(image_peaks, points, strict=True):
                    draw_blob(canvas, point, radius + 0j, radius * 1j)

        images = np.repeat(np.arange(len(gts)), [len(gt.upper) for gt in gts])
        starts = np.concatenate([gt.points[:, _LINK_STARTS] for gt in gts])
        ends = np.concatenate([np.hstack([t.upper, t.lower, t.points[:, ::2]]) for t in gts])
        rows, columns = locate_cells(starts + _AROUND[:, None, None], shape)
        expected = np.arcsinh(convert_to_xy(ends - (columns + 1j * rows + (0.5 + 0.5j))))
        indices = np.stack(np.broadcast_arrays(images[:, None], np.arange(8), rows, columns))
        image, link, row, column = copy_to_device(indices, device)
        links = maps[:, 4:].unflatten(1, (-1, 2))[image, link, :, row, column]
        errors = (links - copy_to_device(expected, device, torch.float32)).abs()
        return {
            'loss_mask': F.binary_cross_entropy_with_logits(
                maps[:, 0],
                copy_to_device(masks, device),
                copy_to_device(valid, device, torch.float32),
            ),
            'loss_keypoints': 4 * compute_ohem_loss(maps[:, 1:4], peaks, valid[:, None]),
            'loss_links': errors.sum() / max(errors.numel(), 1),
        }

    def _decode_maps(self, maps: np.ndarray, stride: float) -> tuple[np.ndarray, np.ndarray]:
        """Follow the horizontal links from each middle keypoint, then all vertical links."""

        def follow_link(link: int, points: np.ndarray) -> np.ndarray:
            rows, columns = locate_cells(points, maps.shape[1:])
            x, y = np.sinh(maps[4 + 2 * link : 6 + 2 * link, rows, columns].clip(-9, 9))
            return columns + x + 1j * (rows + y) + (0.5 + 0.5j)

        first, middle, last = (self._find_peaks(heat) for heat in maps[1:4])
        scores = maps[2][locate_cells(middle, maps.shape[1:])]
        radius = np.abs(follow_link(1, middle) - follow_link(4, middle)) / 2
        # A large unit's blob can have several peaks. Keep the best one.
        neighbors = KDTree(convert_to_xy(middle)).query_ball_point(convert_to_xy(middle), radius)
        best = [
            index for index, near in enumerate(neighbors) if scores[index] >= scores[near].max()
        ]
        middle, scores, radius = middle[best], scores[best], radius[best]
        first = _snap_to_peaks(follow_link(6, middle), first, radius)
        last = _snap_to_peaks(follow_link(7, middle), last, radius)
        edges = np.stack(
            [follow_link(i, points) for i, points in enumerate([first, middle, last] * 2)]
        )
        return Keypoints(edges[:3].T, edges[3:].T).to_polygons(stride), scores

    def _find_peaks(self, heat: np.ndarray) -> np.ndarray:
        heat = np.ascontiguousarray(heat)
        highest = heat == cv2.dilate(heat, np.ones((3, 3), np.uint8))
        rows, columns = (highest & (heat > self.score_thr)).nonzero()
        best = np.argsort(-heat[rows, columns])[: 4 * self.max_units]
        return (columns + 1j * rows + (0.5 + 0.5j))[best]


def _snap_to_peaks(points: np.ndarray, peaks: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Move each point to the nearest peak, if one is within its `radius`."""
    if not len(peaks):
        return points
    distances, nearest = KDTree(convert_to_xy(peaks)).query(convert_to_xy(points))
    return np.where(distances <= radius, peaks[nearest], points)
