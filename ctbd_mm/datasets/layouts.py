"""The linker's training data: pages as polygons, texts and appearance features, without pixels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmengine.dataset import BaseDataset
from mmengine.structures import InstanceData
from mmocr.registry import DATASETS, TRANSFORMS
from mmocr.structures import TextDetDataSample

from ctbd_mm.datasets.transforms.loading import LoadBlockImage, Results
from ctbd_mm.io.annotations import METAINFO
from ctbd_mm.linker.features.appearance import APPEARANCE_SIZE
from ctbd_mm.linker.preprocessing.image import extract_appearance_features
from ctbd_mm.structures.blocks import build_chain_labels
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts import generate_layout, regrouping
from ctbd_mm.synthesis.layouts.augmentation import concatenate_pages, rearrange_blocks
from ctbd_mm.synthesis.layouts.augmenter import LayoutAugmenter


@DATASETS.register_module()
class GeneratedLayoutDataset(BaseDataset):
    """Generated pages, different on every access.

    Args:
        kinds: The number of pages of each kind of `synthesis.layouts.KINDS` in an epoch.
        line_rate: The probability that the units of a page are lines in place of words.
        kwargs: Arguments of `BaseDataset`.
    """

    METAINFO = METAINFO

    def __init__(self, kinds: dict[str, int], line_rate: float = 0, **kwargs: Any) -> None:
        self.kinds, self.line_rate = kinds, line_rate
        super().__init__(**kwargs)

    def load_data_list(self) -> list[Results]:
        return [{'kind': kind} for kind, count in self.kinds.items() for _ in range(count)]

    def get_data_info(self, idx: int) -> Results:
        kind = super().get_data_info(idx)['kind']
        page = generate_layout(kind, np.random.randint(2**31), np.random.rand() < self.line_rate)
        return {'img_path': kind, 'layout': page}


@TRANSFORMS.register_module()
class LoadLayout(BaseTransform):
    """Build a page of the units that have block labels. Its image, if it exists, is read once."""

    def __init__(self) -> None:
        self.appearance: dict[tuple[str, int], np.ndarray] = {}

    def transform(self, results: Results) -> Results:
        labels = results['labels']
        page = labels.select(np.flatnonzero(~labels.ignored & labels.has_blocks))
        key = results['img_path'], results['sample_idx']
        if key not in self.appearance and page.polygons and Path(key[0]).is_file():
            rgb = LoadBlockImage()(results)['img'][..., ::-1]
            self.appearance[key] = extract_appearance_features(rgb, page.polygons, page.texts)
        return {'img_path': key[0], 'layout': replace(page, appearance=self.appearance.get(key))}


@TRANSFORMS.register_module()
class CutParagraphs(BaseTransform):
    """Split regions of lines into paragraphs, for a data set whose blocks hold several."""

    def transform(self, results: Results) -> Results:
        return {**results, 'layout': regrouping.split_paragraphs(results['layout'])}


@TRANSFORMS.register_module()
class MixLayouts(BaseTransform):
    """Displace a photo's blocks, so that the network cannot recognize it by its layout.

    Args:
        rate: The probability of also placing the previous photo's text beside it.
    """

    def __init__(self, rate: float = 0.4) -> None:
        self.rate = rate
        self.last: Page | None = None

    def transform(self, results: Results) -> Results:
        if not results['layout'].chains:
            return results
        random = np.random.default_rng(np.random.randint(2**31))
        other, page = self.last, rearrange_blocks(results['layout'], random)
        self.last = page
        if other is not None and random.random() < self.rate:
            page = concatenate_pages(page, other, random)
        return {**results, 'layout': page}


@TRANSFORMS.register_module()
class VaryLayout(LayoutAugmenter, BaseTransform):
    """Augment a layout. The arguments are those of `LayoutAugmenter`."""

    def transform(self, results: Results) -> Results:
        if not results['layout'].chains:
            return results
        random = np.random.default_rng(np.random.randint(2**31))
        return {**results, 'layout': self.augment(results['layout'], random)}


@TRANSFORMS.register_module()
class PackLayout(BaseTransform):
    """Pack a sample whose `gt_instances` hold `appearance` in place of an image."""

    def transform(self, results: Results) -> Results:
        page = results['layout']
        count = len(page.texts)
        block_ids, orders = build_chain_labels(page.chains, count)
        metainfo = {'page_order': page.page_order, 'angle': page.angle}
        sample = TextDetDataSample(metainfo={'img_path': results['img_path'], **metainfo})
        sample.gt_instances = InstanceData(
            polygons=[polygon.ravel() for polygon in page.polygons],
            texts=page.texts,
            appearance=np.full((count, APPEARANCE_SIZE), np.nan)
            if page.appearance is None
            else page.appearance,
            ignored=torch.zeros(count, dtype=torch.bool),
            block_ids=torch.from_numpy(block_ids),
            orders=torch.from_numpy(orders),
        )
        return {'data_samples': sample}
