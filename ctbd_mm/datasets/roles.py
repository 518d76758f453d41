"""Datasets and augmentation for the role network."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.dataset import BaseDataset
from mmocr.registry import DATASETS, TRANSFORMS

from ctbd_mm.errors import InputError
from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.io.files import compute_file_digest, prefix_errors, write_atomic
from ctbd_mm.io.readers.pdf import OcrMode, stream_pdf_pages
from ctbd_mm.layout import features, text_features
from ctbd_mm.layout.network import FORMAT_VERSION
from ctbd_mm.layout.samples import (
    UNKNOWN,
    LabelledPage,
    RoleSample,
    build_samples,
    label_units,
    read_regions,
)
from ctbd_mm.linker.api import BlockLinker
from ctbd_mm.linker.model.weights import BUNDLED_WEIGHTS
from ctbd_mm.structures.blocks import ROLES
from ctbd_mm.synthesis.documents.degradation import (
    rasterize_figures,
    simulate_ocr_lines,
    simulate_ocr_words,
    split_blocks,
)


@DATASETS.register_module()
class RoleDataset(BaseDataset):
    """The pages of an annotation file whose blocks have roles.

    The units are linked again, so that the network learns from the blocks that it will be given.

    Args:
        default_role: The role of a block that has none. By default such a block is not trained on.
    """

    def __init__(self, default_role: str | None = None, **kwargs: Any) -> None:
        self.default_role = default_role
        super().__init__(**kwargs)

    def load_data_list(self) -> list[RoleSample]:
        pages = read_annotations(self.ann_file)
        samples: list[RoleSample] = []
        for page, blocks in zip(pages, BlockLinker().batch(pages), strict=True):
            labels = np.full((len(page.polygons), 2), UNKNOWN)
            for index, chain in enumerate(page.chains):
                if role := (page.roles and page.roles[index]) or self.default_role:
                    labels[chain] = ROLES.index(role), index
            samples += build_samples([LabelledPage(page.with_blocks(blocks), labels)])
        if not samples:
            raise InputError(f'{self.ann_file}: no page has both a "role" and enough text')
        return samples


@DATASETS.register_module()
class PdfRoleDataset(BaseDataset):
    """The PDFs of a directory, each with its labelled regions in a JSON file of the same name.

    Args:
        pdf_dir: The directory.
        variants: Each gives one sample a page. 'pdf' is the page as it is; 'degraded' cuts its
            blocks at random and rasterizes its figures; 'ocr_words' and 'ocr_lines' simulate OCR.
        variants_per_document: How many of them each document gets, in rotation. Default: all.
        ocr: When to recognize the PDFs, as in `extract_document`.
        cache_dir: Where to keep the samples between runs. None computes them every time.
    """

    def __init__(
        self,
        pdf_dir: str,
        variants: Sequence[str] = ('pdf',),
        variants_per_document: int | None = None,
        ocr: OcrMode = 'never',
        cache_dir: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.pdf_dir, self.variants, self.cache_dir = Path(pdf_dir), tuple(variants), cache_dir
        self.variants_per_document, self.ocr = variants_per_document or len(variants), ocr
        super().__init__(**kwargs)

    def load_data_list(self) -> list[RoleSample]:
        if not (paths := sorted(self.pdf_dir.glob('*.pdf'))):
            raise InputError(f'{self.pdf_dir}: no *.pdf files')
        if self.cache_dir is None:
            return list(self._build_samples(paths))
        inputs = [BUNDLED_WEIGHTS, *paths, *(path.with_suffix('.json') for path in paths)]
        settings = FORMAT_VERSION, self.variants, self.variants_per_document, self.ocr
        key = repr([settings, *map(compute_file_digest, inputs)])
        cache_path = Path(self.cache_dir, f'{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz')
        if not cache_path.exists():
            cache_path.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(cache_path, _serialize_samples(list(self._build_samples(paths))))
        return _read_samples(cache_path)

    def _build_samples(self, paths: list[Path]) -> Iterator[RoleSample]:
        linker, rng = BlockLinker(), np.random.default_rng(0)
        converters = {
            'pdf': lambda page: page,
            'degraded': lambda page: rasterize_figures(split_blocks(page, rng)),
            'ocr_words': lambda page: simulate_ocr_words(page, rng),
            'ocr_lines': lambda page: simulate_ocr_lines(page, rng, linker),
        }
        if unknown := set(self.variants) - converters.keys():
            raise InputError(f'variants must be among {list(converters)}: got {sorted(unknown)}')
        variants = cycle(self.variants)
        for path in paths:
            regions = read_regions(path.with_suffix('.json'))
            with prefix_errors(path):
                pages = [
                    page for page in stream_pdf_pages(path, None, None, self.ocr) if page.texts
                ]
            document = [
                LabelledPage(
                    page.with_blocks(blocks), label_units(page, regions.get(page.number, []))
                )
                for page, blocks in zip(pages, linker.batch(pages), strict=True)
            ]
            for variant in islice(variants, self.variants_per_document):
                yield from build_samples(list(map(converters[variant], document)))


def _serialize_samples(samples: list[RoleSample]) -> bytes:
    arrays: dict[str, Any] = {}
    for name in samples[0] if samples else ():
        arrays[name] = np.concatenate([sample[name] for sample in samples])
        arrays[f'{name}.ends'] = np.cumsum([len(sample[name]) for sample in samples])
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def _read_samples(path: Path) -> list[RoleSample]:
    with np.load(path) as file:
        names = [name for name in file if '.' not in name]
        columns = [np.split(file[name], file[f'{name}.ends'][:-1]) for name in names]
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


@TRANSFORMS.register_module()
class DropLayoutEvidence(BaseTransform):
    """Hide optional evidence at random, so that the network works on sources that lack it.

    Args:
        tag_rate: Probability of removing the tags.
        flat_tag_rate: Probability that one kind of tag becomes a plain paragraph, as it does
            where an author formats headings or lists by hand.
        repetition_rate: Probability of removing the evidence from other pages.
        drawing_rate: Probability of removing the rulings, and that of removing the graphics.
        feature_rate: Probability of zeroing any one node feature on the whole page.
        noise: Standard deviation of the Gaussian noise on the features.
    """

    def __init__(
        self,
        tag_rate: float = 0.8,
        flat_tag_rate: float = 0.4,
        repetition_rate: float = 0.5,
        drawing_rate: float = 0.2,
        feature_rate: float = 0.1,
        noise: float = 0.15,
    ) -> None:
        self.tag_rate, self.flat_tag_rate, self.noise = tag_rate, flat_tag_rate, noise
        self.feature_rate = feature_rate
        self.column_rates = [
            (features.REPETITION_COLUMNS, repetition_rate),
            (features.RULING_COLUMNS, drawing_rate),
            (features.GRAPHIC_COLUMNS, drawing_rate),
        ]

    def transform(self, results: dict[str, Any]) -> RoleSample:
        rng = np.random.default_rng(np.random.randint(2**31))
        sample = {name: value.copy() for name, value in results.items() if name != 'sample_idx'}
        tags = sample['tokens'][:, text_features.TAG_SLOT]
        if rng.random() < self.tag_rate:
            tags[:] = text_features.UNTAGGED
            sample['edges'][:, features.TAG_EDGE_COLUMN] = 0
        is_flattened = rng.random(text_features.TOKEN_SLOT_SIZE) < self.flat_tag_rate
        tags[is_flattened[tags] & (tags != text_features.UNTAGGED)] = text_features.PARAGRAPH_TAG
        for columns, rate in self.column_rates:
            sample['nodes'][:, columns] *= rng.random() >= rate
        sample['nodes'] *= rng.random(features.NODE_FEATURE_COUNT) >= self.feature_rate
        for name in 'nodes', 'edges':
            sample[name] += self.noise * rng.standard_normal(sample[name].shape, np.float32)
        return sample
