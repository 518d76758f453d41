"""The first and last steps of a pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmengine.structures import InstanceData
from mmocr.registry import TRANSFORMS
from mmocr.structures import TextDetDataSample

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.images import load_image

Results = dict[str, Any]

UNIT_LISTS = ('polygons', 'texts')
UNIT_ARRAYS = ('bboxes', 'ignored', 'block_ids', 'orders', 'hard')
UNIT_KEYS = tuple(f'gt_{name}' for name in (*UNIT_LISTS, *UNIT_ARRAYS))


def set_polygons(results: Results, polygons: Sequence[np.ndarray]) -> None:
    """Store (K, 2) polygons as MMOCR does, flat and float32, with their bounding boxes."""
    results['gt_polygons'] = [polygon.astype(np.float32).ravel() for polygon in polygons]
    results['gt_bboxes'] = compute_bounding_boxes(list(polygons)).astype(np.float32)


@TRANSFORMS.register_module()
class LoadBlockImage(BaseTransform):
    """Load `img_path` into `img` as BGR, unless the sample brings its own pixels.

    Args:
        optional: Continue without `img` if the file does not exist.
    """

    def __init__(self, optional: bool = False) -> None:
        self.optional = optional

    def transform(self, results: Results) -> Results:
        if 'img' not in results:
            path = Path(results['img_path'])
            if self.optional and not path.is_file():
                return results
            results['img'] = cv2.cvtColor(load_image(path), cv2.COLOR_RGB2BGR)
        shape = results['img'].shape[:2]
        results.setdefault('ori_shape', shape)
        annotated_shape = tuple(results['ori_shape'])
        if shape != annotated_shape:
            raise InputError(
                f'{results["img_path"]}: the image is {shape[1]}x{shape[0]} pixels, but its '
                f'annotation says {annotated_shape[1]}x{annotated_shape[0]}'
            )
        results['img_shape'] = shape
        return results


@TRANSFORMS.register_module()
class LoadBlockAnnotations(BaseTransform):
    """Add the `gt_*` fields in original pixels. Test pipelines do so after resizing."""

    def transform(self, results: Results) -> Results:
        labels = results.pop('labels')
        set_polygons(results, labels.polygons)
        results.update(
            gt_missed_scale=results.get('scale_factor', (1, 1)),  # to draw them on resized pixels
            gt_texts=list(labels.texts),
            gt_ignored=labels.ignored,
            gt_block_ids=labels.block_ids,
            gt_orders=labels.orders.clip(0),
            gt_hard=np.isin(np.arange(len(labels.polygons)), list(labels.hard)),
        )
        return results


@TRANSFORMS.register_module()
class PackBlockInputs(BaseTransform):
    """Pack a `TextDetDataSample`. Without an image, `inputs` is an empty (3, 0, 0) tensor.

    Args:
        meta_keys: The keys to copy into the sample's `metainfo`.
    """

    def __init__(
        self, meta_keys: Sequence[str] = ('img_path', 'ori_shape', 'img_shape', 'scale_factor')
    ) -> None:
        self.meta_keys = meta_keys

    def transform(self, results: Results) -> Results:
        results.setdefault('scale_factor', (1.0, 1.0))
        sample = TextDetDataSample(metainfo={key: results.get(key) for key in self.meta_keys})
        if 'gt_polygons' in results:
            sample.set_field(results.get('page_order', False), 'page_order', field_type='metainfo')
            sample.set_field(results.get('has_blocks', True), 'has_blocks', field_type='metainfo')
            sample.gt_instances = _build_instances(results)
        pixels = results.get('img', np.zeros((0, 0, 3), np.uint8))
        inputs = torch.from_numpy(np.ascontiguousarray(pixels.transpose(2, 0, 1)))
        return {'inputs': inputs, 'data_samples': sample}


def _build_instances(results: Results) -> InstanceData:
    count = len(results['gt_polygons'])
    if len(results['gt_block_ids']) != count:
        raise InputError(
            f'{results["img_path"]}: a transform dropped units but not their block labels; '
            "use RandomCropBlocks and RandomRotateBlocks in place of MMOCR's"
        )
    return InstanceData(
        labels=torch.zeros(count, dtype=torch.long),
        **{name: results[f'gt_{name}'] for name in UNIT_LISTS},
        **{name: torch.from_numpy(results[f'gt_{name}']) for name in UNIT_ARRAYS},
    )
