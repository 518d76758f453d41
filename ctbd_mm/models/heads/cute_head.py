"""CUTE as a linking head: its inputs, its loss and its prediction."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from mmocr.registry import MODELS
from torch import Tensor, nn
from torchvision.ops import roi_align

from ctbd_mm.errors import InputError
from ctbd_mm.models.heads.base import LinkHead, LinkPrediction
from ctbd_mm.models.layers.cute import CUTE, EMBEDDINGS
from ctbd_mm.models.matching import LinkTargets
from ctbd_mm.models.units import UnitBatch
from ctbd_mm.ops.devices import copy_to_device
from ctbd_mm.structures.decoder import LinkScores


@MODELS.register_module()
class CUTEHead(LinkHead):
    """Links units by classifying each as its successor's index, or as "not a text".

    Args:
        in_channels: The width of the detector's first feature map.
        embed_dims: The width of each of the three embeddings.
        num_layers: Transformer layers.
        num_heads: Attention heads.
        feedforward_dims: The hidden width of the feed-forward layers.
        embeddings: Which of 'feature', 'index' and 'spatial' make up a token.
        roi_size: A unit's features are cropped to this many cells a side.
        max_units: The number of index classes.
        min_text_score: Drop detections less likely than this to be text. 0 keeps them all.
        dropout: Dropout rate in the transformer layers.
        feature_dropout: Dropout on the cropped features.
        spatial_noise: The standard deviation of a random scaling and shift of each training image's
            boxes.
        start_as_copier: Initialize by `CUTE.start_as_copier`, which learns sooner.
        crop_channels: Narrow the crops to this width by a 1 x 1 convolution.
    """

    def __init__(
        self,
        in_channels: int = 2048,
        embed_dims: int = 128,
        num_layers: int = 6,
        num_heads: int = 8,
        feedforward_dims: int = 2048,
        embeddings: Sequence[str] = EMBEDDINGS,
        roi_size: int = 2,
        max_units: int = 200,
        min_text_score: float = 0.2,
        dropout: float = 0,
        feature_dropout: float = 0.5,
        spatial_noise: float = 0.15,
        start_as_copier: bool = True,
        crop_channels: int | None = None,
    ) -> None:
        super().__init__()
        if not embeddings or not set(embeddings) <= set(EMBEDDINGS):
            raise InputError(
                f'model.link_head.embeddings is {embeddings}: choose from {EMBEDDINGS}'
            )
        self.needs_features = 'feature' in embeddings
        self.in_channels, self.roi_size, self.max_units = in_channels, roi_size, max_units
        self.min_text_score = min_text_score
        self.feature_dropout, self.spatial_noise = feature_dropout, spatial_noise
        narrows = crop_channels and self.needs_features
        self.narrow = nn.Conv2d(in_channels, crop_channels or 0, 1) if narrows else nn.Identity()
        self.network = CUTE(
            crop_dims=(crop_channels or in_channels) * roi_size**2,
            dims=embed_dims,
            num_layers=num_layers,
            heads=num_heads,
            hidden_dims=feedforward_dims,
            max_units=max_units,
            embeddings=embeddings,
            dropout=dropout,
        )
        if start_as_copier:
            self.network.start_as_copier()

    def forward(self, batch: UnitBatch) -> Tensor:
        """Return logits for all units of the batch, one image after the other."""
        boxes = np.concatenate([self._normalize_boxes(image.boxes) for image in batch.units])
        return self.network(
            self._crop_features(batch) if self.needs_features else None,
            copy_to_device(boxes, self.network.indices.device, torch.float32),
            [len(image) for image in batch.units],
        )

    def loss(self, batch: UnitBatch, targets: list[LinkTargets]) -> dict[str, Tensor]:
        """Return the mean cross-entropy over the units whose class is known."""
        logits = self(batch)
        not_text = self.network.max_units
        classes = np.concatenate(
            [np.where(t.is_text == 0, not_text, t.successors) for t in targets]
        )
        errors = F.cross_entropy(
            logits.float(), copy_to_device(classes, logits.device), ignore_index=-1, reduction='sum'
        )
        return {'loss_index': errors / max(int((classes >= 0).sum()), 1)}

    def predict(self, batch: UnitBatch) -> list[LinkPrediction]:
        scores = self(batch).detach().float().log_softmax(1).cpu()
        predictions = []
        for image, rows in zip(batch.units, scores.split(list(map(len, batch.units))), strict=True):
            links = rows[:, : len(image)].numpy()
            is_text = 1 - rows[:, -1].exp().numpy() >= self.min_text_score
            is_text |= image.gt_indices is not None
            links[~is_text] = links[:, ~is_text] = -np.inf
            predictions.append(LinkPrediction(LinkScores.from_dense(links), is_text))
        return predictions

    def _normalize_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Move and scale an image's boxes together, so that their longer span is -2 to 2."""
        low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
        center, scale = (low + high) / 2, np.full(2, max((high - low).max(), 1e-3) / 4)
        if self.training:
            shift, stretch = np.random.normal(0, self.spatial_noise, (2, 2))
            center, scale = center + shift * scale, scale * np.exp(stretch)
        return ((boxes.reshape(-1, 2) - center) / scale).reshape(-1, 4)

    def _crop_features(self, batch: UnitBatch) -> Tensor:
        features = batch.get_finest_map(self.in_channels)
        cells_per_pixel = np.tile(np.divide(features.shape[:1:-1], batch.input_size), 2)
        rois = np.concatenate([image.boxes for image in batch.units]) * cells_per_pixel
        images = np.repeat(np.arange(len(features)), list(map(len, batch.units)))
        rois = copy_to_device(np.column_stack([images, rois]), features.device, torch.float32)
        crops = roi_align(features.float(), rois, self.roi_size, sampling_ratio=2, aligned=True)
        return F.dropout(self.narrow(crops).flatten(1), self.feature_dropout, self.training)
