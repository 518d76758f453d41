"""CUTE's embedding extractor and block generator (Xue et al., ECCV 2022).

T is the number of units of all images of a batch, packed one image after the other.
"""

import math
from collections.abc import Collection, Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ctbd_mm.ops.devices import copy_to_device, disable_autocast, disable_cudnn_attention

EMBEDDINGS = ('feature', 'index', 'spatial')
# The strength of the copying path at the start of training; see `CUTE.start_as_copier`.
_COPY_GAIN, _READ_GAIN = 4, 4


def encode_indices(count: int, dims: int) -> Tensor:
    """Return the (count, dims) sinusoidal encoding of 0, 1, ..., count - 1."""
    angles = torch.arange(count)[:, None] / 10000 ** (torch.arange(0, dims, 2) / dims)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


def compute_spatial_vectors(boxes: Tensor) -> Tensor:
    """Turn (T, 4) boxes into (T, 7) vectors: w, h, x1, y1, x2, y2, w * h."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    return torch.cat([sizes, boxes, sizes.prod(1, keepdim=True)], 1)


class CUTE(nn.Module):
    """Classifies each unit as the index of its successor, its own index, or "not a text".

    A token is three embeddings of `dims` each, side by side. One that is switched off is zero.

    Args:
        crop_dims: The length of a unit's flattened RoI features.
        dims: The width of each embedding.
        num_layers: Transformer layers.
        heads: Attention heads.
        hidden_dims: The hidden width of the feed-forward layers.
        max_units: Index classes.
        embeddings: The enabled ones of `EMBEDDINGS`.
        dropout: Dropout rate in the transformer layers.
    """

    indices: Tensor

    def __init__(
        self,
        crop_dims: int,
        dims: int,
        num_layers: int,
        heads: int,
        hidden_dims: int,
        max_units: int,
        embeddings: Collection[str] = EMBEDDINGS,
        dropout: float = 0,
    ) -> None:
        super().__init__()
        self.dims, self.max_units, self.embeddings = dims, max_units, embeddings
        if 'feature' in embeddings:
            self.feature = nn.Linear(crop_dims, dims)
        if 'spatial' in embeddings:
            first, second = nn.Linear(7, dims), nn.Linear(dims, dims)
            self.spatial = nn.Sequential(first, nn.ReLU(), second, nn.ReLU())
            for linear in (first, second):
                nn.init.kaiming_normal_(linear.weight)
        self.register_buffer('indices', encode_indices(max_units, dims), persistent=False)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(3 * dims, heads, hidden_dims, dropout, norm_first=True)
            for _ in range(num_layers)
        )
        self.norm = nn.LayerNorm(3 * dims)
        self.classifier = nn.Linear(3 * dims, max_units + 1)

    @torch.no_grad()
    def start_as_copier(self) -> None:
        """Start from weights that answer with the index of the unit the last layer attends to.

        From random weights, attention gets no useful gradient until the values and the classifier
        have learned to carry an index, and they get none until attention finds the successor.
        """
        index_part = slice(self.dims, 2 * self.dims)
        layers = cast(list[nn.TransformerEncoderLayer], self.layers)
        for layer in layers:  # each layer starts as the identity, and leaves indices clean
            for parameter in (*layer.self_attn.out_proj.parameters(), *layer.linear2.parameters()):
                parameter.zero_()
        if 'feature' in self.embeddings:
            self.feature.weight *= 0.1
        attention = layers[-1].self_attn
        carrier = nn.init.orthogonal_(torch.empty(3 * self.dims, self.dims))
        values = attention.in_proj_weight.chunk(3)[2].zero_()
        values[:, index_part] = carrier
        attention.out_proj.weight[index_part] = _COPY_GAIN * carrier.T
        for parameter in self.classifier.parameters():
            parameter.zero_()
        self.classifier.weight[:-1, index_part] = self.indices * (_READ_GAIN * 2 / self.dims)

    def forward(self, crops: Tensor | None, boxes: Tensor, counts: Sequence[int]) -> Tensor:
        """Return (T, max_units + 1) logits. A unit's index is its position within its image.

        Args:
            crops: (T, crop_dims) flattened features under each unit.
            boxes: (T, 4), in coordinates of about unit size.
            counts: The number of units of each image.
        """
        sizes = copy_to_device(counts, boxes.device)
        images = torch.repeat_interleave(sizes, output_size=len(boxes))
        positions = (
            torch.arange(len(boxes), device=boxes.device) - (sizes.cumsum(0) - sizes)[images]
        )
        parts = dict.fromkeys(EMBEDDINGS, boxes.new_zeros(len(boxes), self.dims))
        if crops is not None and 'feature' in self.embeddings:
            parts['feature'] = self.feature(F.layer_norm(crops, crops.shape[1:]))
        if 'index' in self.embeddings:
            parts['index'] = self.indices[positions]
        if 'spatial' in self.embeddings:
            with disable_autocast(boxes):
                parts['spatial'] = self.spatial(compute_spatial_vectors(boxes))
        tokens = torch.cat(list(parts.values()), 1)
        other_image = torch.where(images[:, None] == images, 0, -math.inf)
        with disable_cudnn_attention():
            for layer in self.layers:
                tokens = layer(tokens, other_image)
        classes = torch.arange(self.max_units + 1, device=boxes.device)
        absent = (classes >= sizes[images, None]) & (classes < self.max_units)
        return self.classifier(self.norm(tokens)).masked_fill(absent, -math.inf)
