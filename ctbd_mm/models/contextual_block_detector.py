"""The model: units from any source, scored by any linking head, decoded into blocks."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from mmengine.logging import print_log
from mmengine.model import BaseModel
from mmengine.structures import InstanceData
from mmocr.registry import MODELS
from mmocr.structures import TextDetDataSample
from torch import Tensor

from ctbd_mm.checkpoints import find_last_complete_checkpoint, load_state, read_checkpoint
from ctbd_mm.errors import InputError
from ctbd_mm.geometry.packing import Chains
from ctbd_mm.models.detectors.base import Samples, UnitSource
from ctbd_mm.models.frozen_cache import FrozenCache
from ctbd_mm.models.heads.base import LinkHead, sort_in_page_order
from ctbd_mm.models.matching import build_link_targets
from ctbd_mm.models.registry import build_module
from ctbd_mm.models.units import UnitBatch, Units, cache_labels_on_host, get_gt_units, has_blocks
from ctbd_mm.ops.devices import copy_to_device
from ctbd_mm.structures.blocks import build_chain_labels
from ctbd_mm.structures.decoder import validate_decoder


@MODELS.register_module()
class ContextualBlockDetector(BaseModel):
    """Finds text units and links them into ordered blocks.

    Args:
        detector: A `UnitSource`. None feeds the ground-truth units, and reads no pixels.
        link_head: A `LinkHead`. None leaves a plain detector: each unit is its own block.
        given_units: Feed the ground-truth units in place of detections.
        decoder: `assignment` or `argmax`.
        detector_checkpoint: Weights of a trained detector, loaded when training starts. For a work
            directory, its last checkpoint.
        freeze_detector: Train only the head. It takes effect only with `detector_checkpoint`, so
            that an untrained detector is never frozen.
        cache_gigabytes: How much of a frozen detector's output each process keeps. It helps only
            where the training pipeline repeats its images exactly.
        true_unit_rate: Fraction of training images on which the head sees the ground-truth units,
            and not the detections.
        unit_jitter: Noise on the polygons that the head trains on, relative to their size.
        data_preprocessor: Config of the normalization and padding.
        init_cfg: mmengine's weight initialization config.
        cache_dir: Keep it in files, which processes and later runs share, and not in memory.
        block_threshold: Drop a block whose detections score less than this on average. A weak word
            is then kept only among strong ones.
    """

    def __init__(
        self,
        detector: dict | None = None,
        link_head: dict | None = None,
        given_units: bool = False,
        decoder: str = 'assignment',
        detector_checkpoint: str | None = None,
        freeze_detector: bool = True,
        cache_gigabytes: float = 0,
        true_unit_rate: float = 0.5,
        unit_jitter: float = 0,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
        cache_dir: str | None = None,
        block_threshold: float = 0,
    ) -> None:
        super().__init__(data_preprocessor and build_module(data_preprocessor), init_cfg)
        self.detector: UnitSource | None = build_module(detector) if detector else None
        self.link_head: LinkHead | None = build_module(link_head) if link_head else None
        if self.detector is None and (self.link_head is None or self.link_head.needs_features):
            raise InputError('model.detector is None: that takes a link_head that needs no image')
        self.given_units = given_units or self.detector is None
        self.decoder = validate_decoder(decoder)
        self.detector_checkpoint = detector_checkpoint
        self.true_unit_rate = true_unit_rate
        self.unit_jitter = unit_jitter
        self.block_threshold = block_threshold
        self.frozen = self._validating = self._warned_of_limit = self._warned_of_no_blocks = False
        self.cache: FrozenCache | None = None
        if self.detector is not None and self.link_head is not None:
            if freeze_detector and detector_checkpoint:
                self.detector.requires_grad_(False)
            self.frozen = not any(weight.requires_grad for weight in self.detector.parameters())
            if self.frozen and cache_gigabytes:
                settings = repr((detector, data_preprocessor))
                self.cache = FrozenCache(
                    self.detector, self.data_preprocessor, settings, cache_gigabytes, cache_dir
                )

    def init_weights(self) -> None:
        if self.detector is not None and self.detector_checkpoint:
            source = (
                find_last_complete_checkpoint(self.detector_checkpoint) or self.detector_checkpoint
            )
            checkpoint = read_checkpoint(source)
            weights = self.detector.extract_weights(checkpoint.get('state_dict', checkpoint))
            load_state(self.detector, weights, source)
            print_log(f'Loaded the detector from {source}', 'current')
            self.detector.is_init = True
        super().init_weights()

    def train(self, mode: bool = True) -> 'ContextualBlockDetector':
        super().train(mode)
        if self.detector is not None and self.frozen:
            self.detector.eval()
        return self

    def val_step(self, data: dict | tuple | list) -> list:
        """Unlike a test, validation goes on past an image with too many given units."""
        self._validating = True
        try:
            return super().val_step(data)
        finally:
            self._validating = False

    def forward(
        self, inputs: Tensor | None = None, data_samples: Samples = (), mode: str = 'tensor'
    ) -> dict[str, Tensor] | Samples | list[Tensor]:
        """Return losses (`loss`), samples with blocks (`predict`) or feature maps (`tensor`)."""
        if mode == 'loss':
            return self.loss(inputs, data_samples)
        if mode == 'predict':
            return self.predict(inputs, data_samples)
        if mode == 'tensor':
            return self._extract_features(inputs, data_samples)
        raise ValueError(f'unknown mode {mode!r}: choose from loss, predict, tensor')

    def loss(self, inputs: Tensor | None, samples: Samples) -> dict[str, Tensor]:
        cache_labels_on_host(samples)
        if self.link_head is None:
            assert self.detector is not None
            return self.detector.loss(self._extract_features(inputs, samples), samples)[0]
        losses, features, units = self._get_training_units(inputs, samples)
        labelled = [index for index, sample in enumerate(samples) if has_blocks(sample)]
        batch = self._build_batch(features, units, samples, labelled)
        if not (labelled or losses or self._warned_of_no_blocks):
            message = 'only model.link_head is trained, and no image of this batch has block labels'
            print_log(message, 'current', logging.WARNING)
            self._warned_of_no_blocks = True
        if not batch.units:
            # Distributed training waits for a gradient for every weight, even with no links.
            zeros = [weight.sum() * 0 for weight in self.link_head.parameters()]
            return {**losses, 'loss_no_units': sum(zeros, torch.zeros(()))}
        targets = [
            build_link_targets(*image) for image in zip(batch.units, batch.samples, strict=True)
        ]
        if self.unit_jitter:
            batch.units = [image.jitter(self.unit_jitter) for image in batch.units]
        return {**losses, **self.link_head.loss(batch, targets)}

    def predict(self, inputs: Tensor | None, samples: Samples) -> Samples:
        """Set each sample's `pred_instances`: units in reading order, in original pixels."""
        features, units = self._get_test_units(inputs, samples)
        batch = self._build_batch(features, units, samples, range(len(samples)))
        for sample, image in zip(samples, units, strict=True):
            if not len(image):
                sample.pred_instances = _build_instances(image, [], sample)

        if self.link_head is not None and batch.units:
            blocks = self.link_head.link(batch, self.decoder, keep_all=self.given_units)
        else:
            blocks = [
                sort_in_page_order(u, [[index] for index in range(len(u))]) for u in batch.units
            ]
        for sample, image, chains in zip(batch.samples, batch.units, blocks, strict=True):
            kept = [chain for chain in chains if image.scores[chain].mean() >= self.block_threshold]
            sample.pred_instances = _build_instances(image, kept, sample)
        return samples

    def _extract_features(self, inputs: Tensor | None, samples: Samples) -> list[Tensor]:
        if self.detector is None:
            return []
        if inputs is None or not inputs.numel():
            raise InputError('the detector needs pixels: start the pipeline with LoadBlockImage')
        return self.detector.extract_features(inputs, samples)

    def _get_test_units(
        self, inputs: Tensor | None, samples: Samples
    ) -> tuple[list[Tensor], list[Units]]:
        """Return the link features, and the given units or the detections."""
        if self.given_units:
            cache_labels_on_host(samples)
        given = [
            get_gt_units(sample, _get_scale_factor(sample))
            for sample in samples
            if self.given_units
        ]
        if self.detector is None:
            return [], given
        if self.cache is not None and inputs is not None and not inputs.numel():
            return self.cache(inputs, samples, given or [None] * len(samples))
        features = self._extract_features(inputs, samples)
        if self.given_units:
            units = self.detector.embed(features, samples, given)
        else:
            units = self.detector.detect(features, samples)
        return self.detector.select_link_features(features), units

    def _get_training_units(
        self, inputs: Tensor | None, samples: Samples
    ) -> tuple[dict[str, Tensor], list[Tensor], list[Units]]:
        """Return the detector's losses, the link features, and the units to train the head on."""
        if self.detector is None:
            return {}, [], [get_gt_units(sample) for sample in samples]
        assert inputs is not None
        given = [
            self.given_units or (np.random.rand() < self.true_unit_rate and has_blocks(sample))
            for sample in samples
        ]
        if self.cache is not None:
            gts = [get_gt_units(s) if g else None for s, g in zip(samples, given, strict=True)]
            return {}, *self.cache(inputs, samples, gts)

        features = self._extract_features(inputs, samples)
        losses: dict[str, Tensor] = {}
        units: dict[bool, list[Units]] = {}
        if not self.frozen:
            losses, units[False] = self.detector.loss(features, samples)
        elif not all(given):
            units[False] = self.detector.detect(features, samples)
        if any(given):
            units[True] = self.detector.embed(features, samples, list(map(get_gt_units, samples)))
        selected = [units[is_given][index] for index, is_given in enumerate(given)]
        return losses, self.detector.select_link_features(features), selected

    def _build_batch(
        self, features: list[Tensor], units: list[Units], samples: Samples, indices: Sequence[int]
    ) -> UnitBatch:
        """Keep the images of `indices` that have units, and shuffle each one's units."""
        kept = [index for index in indices if len(units[index])]
        if len(kept) < len(units):
            features = [level[copy_to_device(kept, level.device, torch.long)] for level in features]
        shuffled = [self._shuffle_units(units[index], samples[index]) for index in kept]
        return UnitBatch(shuffled, [samples[index] for index in kept], features or None)

    def _shuffle_units(self, units: Units, sample: TextDetDataSample) -> Units:
        limit = None if self.link_head is None else self.link_head.max_units
        best = np.argsort(-units.scores, kind='stable')[:limit]
        # In evaluation an image's shuffle must not depend on the images before it.
        random = np.random if self.training else np.random.default_rng(len(best))
        if len(best) < len(units) and units.gt_indices is not None:
            self._report_limit(sample, len(units), len(best))
            best = units.sort_by_distance(random.choice(len(units)))[:limit]
        return units.select(random.permutation(best))

    def _report_limit(self, sample: TextDetDataSample, count: int, limit: int) -> None:
        problem = (
            f'{sample.get("img_path") or "an image"}: {count} given units, '
            f'but model.link_head.max_units is {limit}'
        )
        if not (self.training or self._validating):
            raise InputError(problem)
        if not self._warned_of_limit:
            hint = f'training and validation take {limit} neighboring units of each such image'
            print_log(f'{problem}; {hint}', 'current', logging.WARNING)
            self._warned_of_limit = True


def _get_scale_factor(sample: TextDetDataSample) -> Sequence[float]:
    return sample.get('scale_factor', (1, 1))


def _build_instances(units: Units, chains: Chains, sample: TextDetDataSample) -> InstanceData:
    block_ids, orders = build_chain_labels(chains, len(units))
    reading = np.array([index for chain in chains for index in chain], dtype=np.int64)
    units = units.select(reading)
    instances = InstanceData(
        polygons=[
            (p / _get_scale_factor(sample)).astype(np.float32).ravel() for p in units.polygons
        ],
        scores=torch.as_tensor(units.scores),
        block_ids=torch.from_numpy(block_ids[reading]),
        orders=torch.from_numpy(orders[reading]),
    )
    if units.gt_indices is not None:
        instances.gt_indices = torch.from_numpy(units.gt_indices)
    return instances
