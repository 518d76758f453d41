"""The linker as a registered head, for training and for use behind any detector."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import is_distributed
from mmocr.registry import MODELS
from mmocr.structures import TextDetDataSample
from torch import Tensor

from ctbd_mm.geometry.packing import Chains, pack_chains
from ctbd_mm.io.images import load_image
from ctbd_mm.linker.model.ops import Network
from ctbd_mm.linker.model.quantization import SCALE_SUFFIX
from ctbd_mm.linker.model.stages import score_links
from ctbd_mm.linker.model.weights import BUNDLED_WEIGHTS, convert_to_weights, prepare_linker_weights
from ctbd_mm.linker.pipeline import link_pages
from ctbd_mm.linker.preprocessing.batch import PageBatch, build_unit_batch
from ctbd_mm.linker.preprocessing.image import add_image_features
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.linker.reading_order.network import ORDER_PREFIX
from ctbd_mm.linker.signs.inputs import build_sign_units, is_sign
from ctbd_mm.linker.signs.network import SIGN_NETWORK
from ctbd_mm.linker.signs.scoring import add_sign_scores, score_sign_links
from ctbd_mm.models.detectors.base import Samples
from ctbd_mm.models.heads.base import LinkHead, LinkPrediction
from ctbd_mm.models.linker.loss import (
    compute_consistency_loss,
    compute_linking_losses,
    compute_order_loss,
    compute_orientation_loss,
)
from ctbd_mm.models.linker.network import Linker
from ctbd_mm.models.matching import LinkTargets
from ctbd_mm.models.units import UnitBatch, Units
from ctbd_mm.structures.blocks import build_chains
from ctbd_mm.structures.page import Page

PARTS = 'blocks', 'order'
JITTER_RATIO = 0.025  # of a unit's height


@MODELS.register_module()
class LinkerHead(LinkHead):
    """Links units by their polygons and, where they are known, their texts and appearance.

    Args:
        checkpoint: Initial weights: `shipped` for the bundled ones, a file, or None for random.
        dropout: The rate on the text features and between the stages, in training.
        learns: What training changes: `blocks`, their page `order`, or both. The order is learned
            from the ground-truth units of pages that are marked `page_order`. The sign
            network's text encoder is always frozen.
        steadiness: Weight of the consistency loss against a view with jittered polygons. Above 0, a
            step takes twice as long.
        sizes: With `checkpoint=None`, the arguments of `models.linker.network.Linker`.
    """

    def __init__(
        self,
        checkpoint: str | None = 'shipped',
        dropout: float = 0.0,
        learns: Sequence[str] = PARTS,
        steadiness: float = 0.0,
        **sizes: Any,
    ) -> None:
        super().__init__()
        self.steadiness = steadiness
        self.learns = {learns} if isinstance(learns, str) else set(learns)
        if not self.learns or not self.learns <= set(PARTS):
            raise ValueError(f'learns takes one or both of {PARTS}, not {learns!r}')
        if checkpoint is None:
            self.network = Linker(**sizes, dropout=dropout)
        elif sizes:
            raise ValueError(f'{", ".join(sizes)}: a checkpoint sets the sizes itself')
        else:
            source = BUNDLED_WEIGHTS if checkpoint == 'shipped' else checkpoint
            self.network = Linker.from_checkpoint(source, dropout)
        self._freeze_untrained_parts()

    def _freeze_untrained_parts(self) -> None:
        for name, weight in self.network.named_parameters():
            is_trained = PARTS[name.startswith(ORDER_PREFIX)] in self.learns
            weight.requires_grad_(is_trained and not name.startswith(f'{SIGN_NETWORK}.encoder.'))

    def fit_checkpoint(self, state: dict[str, Tensor], path: str, source: str | Path) -> None:
        """Adopt the sizes of the linker in `state`, and migrate it in place."""
        prefix = f'{path}network.'
        if f'{prefix}format_version' not in state:
            return
        weights = prepare_linker_weights(convert_to_weights(state, prefix), source)
        shapes = {name: tuple(value.shape) for name, value in self.network.state_dict().items()}
        if shapes != {name: array.shape for name, array in weights.items()}:
            device = self.network.get_buffer('search').device
            network = Linker.from_weights(weights, source, self.network.dropout)
            self.network = network.to(device).train(self.training)
            self._freeze_untrained_parts()
        for key in [key for key in state if key.startswith(prefix) and key.endswith(SCALE_SUFFIX)]:
            del state[key]
        state.update({prefix + name: torch.tensor(array) for name, array in weights.items()})

    def loss(self, batch: UnitBatch, targets: list[LinkTargets]) -> dict[str, Tensor]:
        losses = self._compute_block_losses(batch, targets) if 'blocks' in self.learns else {}
        if 'order' in self.learns:
            losses['loss_order'] = self._compute_order_loss(batch)
        return losses

    def _compute_order_loss(self, batch: UnitBatch) -> Tensor:
        images, samples, chains, offset = [], [], [], 0
        for units, sample in zip(batch.units, batch.samples, strict=True):
            if sample.get('page_order') and units.gt_indices is not None:
                ground_truth = sample.gt_instances
                labels = (
                    ids.cpu().numpy()[units.gt_indices]
                    for ids in (ground_truth.block_ids, ground_truth.orders)
                )
                chains += [[offset + i for i in chain] for chain in build_chains(*labels)]
                images.append(units)
                samples.append(sample)
                offset += len(units)
        if len(chains) == len(images):
            return self._build_zero_loss(ORDER_PREFIX)
        pages = self._build_batch(images, samples)
        members, starts = pack_chains(chains)
        return compute_order_loss(self.network, pages.nodes, pages.units.argsort()[members], starts)

    def _compute_block_losses(
        self, batch: UnitBatch, targets: list[LinkTargets]
    ) -> dict[str, Tensor]:
        angles = [sample.get('angle') for sample in batch.samples]
        # An upside-down page is rotated before it is linked, so its links are not trained on.
        successors = [
            np.where(angle == 180, -1, target.successors)
            for target, angle in zip(targets, angles, strict=True)
        ]
        views = [batch.units]
        if self.steadiness:
            views.append([units.jitter(JITTER_RATIO) for units in batch.units])
        linkings, orders, losses = [], [], []
        for view in views:
            pages = self._build_batch(view, batch.samples)
            linking = score_links(self.network, pages.nodes)
            linkings.append(linking)
            orders.append(pages.units)
            losses.append(
                compute_linking_losses(linking, pages.nodes, pages.index_successors(successors))
                | compute_orientation_loss(linking, angles)
            )
        means = {name: torch.stack([each[name] for each in losses]).mean() for name in losses[0]}
        if self.steadiness:
            means['loss_steadiness'] = self.steadiness * compute_consistency_loss(linkings, orders)
        if sign_network := self.network.get_subnetwork(SIGN_NETWORK):
            means['loss_signs'] = self._compute_sign_loss(sign_network, batch, successors)
        return means

    def _compute_sign_loss(
        self, network: Network, batch: UnitBatch, successors: list[np.ndarray]
    ) -> Tensor:
        signs = [index for index, units in enumerate(batch.units) if is_sign(units.texts or [])]
        if not signs:
            return self._build_zero_loss(f'{SIGN_NETWORK}.')
        pages = self._build_batch(
            [batch.units[i] for i in signs], [batch.samples[i] for i in signs]
        )
        linking = score_sign_links(network, build_sign_units(pages))
        targets = pages.index_successors([successors[index] for index in signs])
        return torch.stack([*compute_linking_losses(linking, pages.nodes, targets).values()]).sum()

    def _build_zero_loss(self, prefix: str) -> Tensor:
        """Return the loss of the weights under `prefix` for a batch that has no data for them."""
        # Distributed training needs a gradient for every weight. A single process gives none, so
        # that weight decay does not shrink them.
        weights = [w for name, w in self.network.named_parameters() if name.startswith(prefix)]
        zero = weights[0].new_zeros((), requires_grad=True)
        return sum((weight.sum() * 0 for weight in weights if is_distributed()), zero)

    def predict(self, batch: UnitBatch) -> list[LinkPrediction]:
        predictions = []
        for units, sample in zip(batch.units, batch.samples, strict=True):
            pages = self._build_batch([units], [sample])
            linking = score_links(self.network, pages.nodes)
            if is_sign(pages.texts) and (network := self.network.get_subnetwork(SIGN_NETWORK)):
                linking = add_sign_scores(linking, network, pages)
            scores = linking.compute_unit_scores()
            scores.sources, scores.targets = (
                pages.units[scores.sources],
                pages.units[scores.targets],
            )
            scores.ends = scores.ends[pages.units.argsort()]
            predictions.append(LinkPrediction(scores))
        return predictions

    def link(self, batch: UnitBatch, decoder: str, keep_all: bool) -> list[Chains]:
        """Return the chains that `BlockLinker` would give with these weights."""
        pages = list(
            map(PreprocessedPage.from_page, map(self._build_page, batch.units, batch.samples))
        )
        linked = link_pages(self.network, pages, decoder)
        return [[block.indices for block in blocks] for blocks in linked]

    def _build_batch(self, images: list[Units], samples: Samples) -> PageBatch:
        pages = map(self._build_page, images, samples)
        return build_unit_batch(list(map(PreprocessedPage.from_page, pages)))

    def _build_page(self, units: Units, sample: TextDetDataSample) -> Page:
        """Attach the appearance features from `LoadLayout` or, at test time, from the image."""
        page = Page(units.polygons, units.texts or [])
        if units.gt_indices is not None and 'appearance' in sample.gt_instances:
            return replace(
                page, appearance=np.asarray(sample.gt_instances.appearance[units.gt_indices])
            )
        # Training pipelines move the units, so they no longer match the image.
        image = None if self.training else _load_sample_image(sample)
        if image is None:
            return page
        scale = sample.get('scale_factor', (1, 1))
        original = replace(page, polygons=[polygon / scale for polygon in page.polygons])
        return replace(add_image_features(image, original), polygons=page.polygons)


def _load_sample_image(sample: TextDetDataSample) -> np.ndarray | None:
    """Return the RGB image at its original size: the inferencer's copy, or the file."""
    if 'original' in sample:
        return sample.original[..., ::-1]
    path = sample.get('img_path')
    return load_image(path) if path and Path(path).is_file() else None
