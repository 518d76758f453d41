"""A data set of labelled blocks, read from a directory."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from mmcv.transforms import LoadImageFromFile
from mmengine.dataset import BaseDataset
from mmocr.datasets import LoadOCRAnnotations
from mmocr.registry import DATASETS

from ctbd_mm.datasets.transforms.loading import LoadBlockImage
from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.annotations import METAINFO, read_annotations, require_annotation_file
from ctbd_mm.structures.page import Page


def build_data_info(image: Page, directory: Path = Path()) -> dict[str, Any]:
    """Return what a pipeline starts from. `LoadBlockAnnotations` unpacks its `labels`."""
    shape = image.height, image.width
    return {
        'img_path': str(directory / str(image.image_path)),
        'ori_shape': shape,
        'img_shape': shape,
        'page_order': image.page_order,
        'has_blocks': image.has_blocks,
        'labels': image,
    }


@DATASETS.register_module()
class ContextualBlockDataset(BaseDataset):
    """An annotation file in our format, validated as it loads.

    Image paths are relative to the annotation file. The images must exist only if the pipeline
    needs them, so sets without pixels load too. Arguments are those of mmengine's `BaseDataset`.
    """

    METAINFO = METAINFO

    def load_data_list(self) -> list[dict[str, Any]]:
        path = Path(self.ann_file)
        require_annotation_file(path)
        needs_pixels = any(
            isinstance(step, LoadImageFromFile)
            or (isinstance(step, LoadBlockImage) and not step.optional)
            for step in self.pipeline.transforms
        )
        images = read_annotations(path, require_images=needs_pixels)
        if not images:
            raise InputError(f'{path}: "data_list" holds no image')
        infos = [build_data_info(image, path.parent) for image in images]
        if any(isinstance(step, LoadOCRAnnotations) for step in self.pipeline.transforms):
            infos = [
                {**info, 'instances': _build_mmocr_instances(info['labels'])} for info in infos
            ]
        return infos


def _build_mmocr_instances(page: Page) -> list[dict[str, Any]]:
    """The units as MMOCR's own pipelines and tools read them."""
    units = zip(
        page.polygons, compute_bounding_boxes(page.polygons), page.ignored, page.texts, strict=True
    )
    return [
        dict(polygon=polygon.ravel(), bbox=box, bbox_label=0, ignore=ignored, text=text)
        for polygon, box, ignored, text in units
    ]
