"""Resize, rotate, crop and recolor, with or without pixels, keeping block labels right.

There is no flip, since a mirror reverses the reading order.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmocr.registry import TRANSFORMS

from ctbd_mm.datasets.transforms.loading import UNIT_ARRAYS, UNIT_LISTS, Results, set_polygons
from ctbd_mm.geometry.resizing import resize_image
from ctbd_mm.structures.blocks import build_chains

MIN_VISIBLE = 0.85


@TRANSFORMS.register_module()
class ResizeBlocks(BaseTransform):
    """Resize the image and any units that are already loaded.

    Args:
        scale: The maximum long and short side, in pixels; (width, height) without `keep_ratio`.
        ratio_range: Multiply `scale` by a random factor from this range.
        keep_ratio: Preserve the aspect ratio.
    """

    def __init__(
        self,
        scale: Sequence[int],
        ratio_range: tuple[float, float] | None = None,
        keep_ratio: bool = True,
    ) -> None:
        self.scale, self.ratio_range, self.keep_ratio = scale, ratio_range, keep_ratio

    def transform(self, results: Results) -> Results:
        old_size = np.array(results['img_shape'][::-1])
        size = np.array(self.scale, dtype=float)
        if self.ratio_range:
            size *= np.random.uniform(*self.ratio_range)
        if self.keep_ratio:
            size = old_size * min(size.max() / old_size.max(), size.min() / old_size.min())
        width, height = np.maximum(size.round(), 1).astype(int).tolist()
        factors = (width, height) / old_size
        if 'img' in results:
            results['img'] = resize_image(results['img'], size)
        results['img_shape'] = height, width
        results['scale_factor'] = tuple((factors * results.get('scale_factor', 1)).tolist())
        if 'gt_polygons' in results:
            set_polygons(results, [polygon * factors for polygon in _get_polygons(results)])
        return results


@TRANSFORMS.register_module()
class RandomRotateBlocks(BaseTransform):
    """Rotate the image and its units. The canvas grows, so that no unit is lost.

    Args:
        max_angle: The maximum rotation in either direction, in degrees.
        prob: The probability of rotating.
    """

    def __init__(self, max_angle: float = 15, prob: float = 0.5) -> None:
        self.max_angle, self.prob = max_angle, prob

    def transform(self, results: Results) -> Results:
        if np.random.rand() >= self.prob:
            return results
        angle = np.random.uniform(-self.max_angle, self.max_angle)
        rotation = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2]
        old_size = np.array(results['img_shape'][::-1])
        size = np.ceil(np.abs(rotation) @ old_size).astype(int)
        shift = (size - rotation @ old_size) / 2
        if 'img' in results:
            # Labels count from a pixel's corner, `warpAffine` from its center.
            matrix = np.column_stack([rotation, shift + (rotation.sum(1) - 1) / 2])
            results['img'] = cv2.warpAffine(results['img'], matrix, size.tolist())
        results['img_shape'] = tuple(size[::-1].tolist())
        set_polygons(results, [polygon @ rotation.T + shift for polygon in _get_polygons(results)])
        return results


@TRANSFORMS.register_module()
class RandomCropBlocks(BaseTransform):
    """Crop a random window. The units that remain of a block stay one block, in their order.

    A unit outside the window is dropped, and one that the window cuts becomes ignored.

    Args:
        min_side_ratio: The minimum ratio of each side that is kept.
        prob: The probability of cropping.
        min_visible: A unit with a smaller ratio of its bounding box inside becomes ignored.
    """

    def __init__(
        self, min_side_ratio: float = 0.6, prob: float = 0.5, min_visible: float = MIN_VISIBLE
    ) -> None:
        self.min_side_ratio, self.prob, self.min_visible = min_side_ratio, prob, min_visible

    def transform(self, results: Results) -> Results:
        if np.random.rand() >= self.prob:
            return results
        old_size = np.array(results['img_shape'][::-1])
        size = np.ceil(old_size * np.random.uniform(self.min_side_ratio, 1, 2)).astype(int)
        corner = np.random.randint(0, old_size - size + 1)
        return crop_sample(results, corner, size, self.min_visible)


@TRANSFORMS.register_module()
class RandomColour(BaseTransform):
    """Jitter the colors of a BGR image, in one pass.

    Args:
        brightness: The maximum shift, as a ratio of 255.
        contrast: The maximum relative change of contrast.
        saturation: The maximum relative change of saturation.
    """

    def __init__(
        self, brightness: float = 0.15, contrast: float = 0.3, saturation: float = 0.5
    ) -> None:
        self.limits = np.array([brightness, contrast, saturation])

    def transform(self, results: Results) -> Results:
        if 'img' in results:
            brightness, contrast, saturation = np.random.uniform(-self.limits, self.limits)
            chroma = np.eye(3) - np.array([0.114, 0.587, 0.299])  # a BGR pixel minus its gray level
            mixing = (1 + contrast) * (np.eye(3) + saturation * chroma)
            offset = np.full(3, 255 * (brightness - contrast / 2))
            results['img'] = cv2.transform(results['img'], np.column_stack([mixing, offset]))
        return results


def crop_sample(
    results: Results, corner: np.ndarray, size: np.ndarray, min_visible: float = MIN_VISIBLE
) -> Results:
    """Crop a sample in place, as `RandomCropBlocks` does.

    Args:
        results: The sample.
        corner: The window's top-left (x, y).
        size: The window's (width, height).
        min_visible: As in `RandomCropBlocks`.
    """
    (left, top), (width, height) = corner.tolist(), size.tolist()
    if 'img' in results:
        results['img'] = results['img'][top : top + height, left : left + width]
    results['img_shape'] = height, width
    low, high = results['gt_bboxes'][:, :2] - corner, results['gt_bboxes'][:, 2:] - corner
    inside = ((high > 0) & (low < size)).all(1)
    visible = (high.clip(0, size) - low.clip(0, size)).prod(1)
    ignore_units(results, ~inside | (visible < min_visible * (high - low).prod(1)))
    set_polygons(results, [(polygon - corner).clip(0, size) for polygon in _get_polygons(results)])
    for name in UNIT_LISTS:
        results[f'gt_{name}'] = [results[f'gt_{name}'][i] for i in np.flatnonzero(inside)]
    for name in UNIT_ARRAYS:
        results[f'gt_{name}'] = results[f'gt_{name}'][inside]
    return results


def _get_polygons(results: Results) -> list[np.ndarray]:
    return [polygon.reshape(-1, 2) for polygon in results['gt_polygons']]


def ignore_units(results: Results, mask: np.ndarray) -> None:
    """Mark the units of the (N,) boolean `mask` as ignored, and renumber their blocks' orders."""
    hard = results['gt_hard']
    for chain in build_chains(results['gt_block_ids'], results['gt_orders']):
        kept: list[int] = []
        for index in chain:
            if not mask[index]:
                kept.append(index)
            elif kept:
                hard[kept[-1]] |= hard[index]  # a link that bridges a hard link is hard
        results['gt_orders'][kept] = np.arange(len(kept))
    results['gt_block_ids'][mask] = -1
    results['gt_ignored'] = results['gt_ignored'] | mask
