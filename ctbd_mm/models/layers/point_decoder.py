"""DQ-DETR's decoder: each text instance is a row of point queries that grows at both ends.

Boundaries are (..., P, 2, 2): at each of P points of the centerline, the (x, y) of the upper and
of the lower boundary, in pixels.
B is the batch size, Q the number of instances, C the width.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ctbd_mm.models.layers.attention import DeformableAttention, FeedForward, Memory, SelfAttention
from ctbd_mm.models.layers.embeddings import BoxEmbedding, build_mlp

# The prior probability that a query is text is 1%, as is usual with the focal loss.
TEXT_PRIOR_LOGIT = -4.6


@dataclass
class Instances:
    """One decoder layer's output."""

    logits: Tensor  # (B, Q)
    boundaries: Tensor  # (B, Q, P, 2, 2)
    embeddings: Tensor  # (B, Q, C), the mean of each instance's point queries


def compute_boundary_boxes(boundaries: Tensor) -> Tensor:
    """Return the (..., 4) bounding boxes `[x0, y0, x1, y1]`."""
    points = boundaries.flatten(-3, -2)
    return torch.cat([points.amin(-2), points.amax(-2)], -1)


def convert_boundaries_to_polygons(boundaries: Tensor) -> Tensor:
    """Return (..., 2P, 2) polygons: along the upper boundary, then back along the lower."""
    return torch.cat([boundaries[..., 0, :], boundaries[..., 1, :].flip(-2)], -2)


def resample_boundaries(boundaries: Tensor, count: int) -> Tensor:
    """Return boundaries of `count` evenly spaced sample points, by linear interpolation."""
    point_count = boundaries.shape[-3]
    positions = torch.linspace(0, point_count - 1, count, device=boundaries.device)
    before = positions.long().clamp(max=point_count - 2)
    fraction = (positions - before)[:, None, None]
    return torch.lerp(boundaries[..., before, :, :], boundaries[..., before + 1, :, :], fraction)


def _compute_sizes(boundaries: Tensor) -> Tensor:
    boxes = compute_boundary_boxes(boundaries)
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=1)


class PointDecoderLayer(nn.Module):
    """Updates P point queries per instance. They refine their points and add one at each end.

    Args:
        count: Point queries per instance, P.
        dims: The embedding width C.
        heads: Attention heads.
        levels: Feature levels.
        points: Sampling points per head and level.
        hidden_dims: The hidden width of the feed-forward layers.
    """

    def __init__(
        self, count: int, dims: int, heads: int, levels: int, points: int, hidden_dims: int
    ) -> None:
        super().__init__()
        self.rank_embedding = nn.Parameter(torch.randn(count, dims) * 0.5)
        self.within = SelfAttention(dims, heads) if count > 1 else None
        self.across = SelfAttention(dims, heads)
        self.cross_attention = DeformableAttention(dims, heads, levels, points, dims)
        self.feed_forward = FeedForward(dims, hidden_dims)
        self.classifier = nn.Linear(dims, 1)
        # Offsets of the center and of both boundary offsets: for the point, a new start, a new end.
        self.regressor = build_mlp(dims, dims, 3 * 3 * 2)
        nn.init.constant_(self.classifier.bias, TEXT_PRIOR_LOGIT)
        for weight in self.regressor[-1].parameters():
            nn.init.zeros_(weight)

    def forward(
        self,
        x: Tensor,
        position: Tensor,
        memory: Memory,
        references: Tensor,
        boundaries: Tensor,
        allowed: Tensor | None,
    ) -> tuple[Tensor, Instances]:
        """`x` and `position` are (B, Q, P, C), and the points' `references` (B, Q, P, 4)."""
        x = x + self.rank_embedding
        if self.within is not None:
            x = self.within(x.flatten(0, 1), position.flatten(0, 1)).view(x.shape)
        message = self.across.compute_message(x.mean(2), position.mean(2), allowed)
        x = self.across.norm(x + message[:, :, None])
        flat = self.cross_attention.attend_within_boxes(
            x.flatten(1, 2), position.flatten(1, 2), memory, references.flatten(1, 2)
        )
        x = self.feed_forward(flat).view(x.shape)
        return x, self._predict_instances(x, boundaries)

    def _predict_instances(self, x: Tensor, boundaries: Tensor) -> Instances:
        """Move boundaries to P + 2 sample points, in steps relative to each instance's size."""
        offsets = self.regressor(x).float().unflatten(-1, (3, 3, 2))
        offsets = torch.cat([offsets[:, :, :1, 1], offsets[:, :, :, 0], offsets[:, :, -1:, 2]], 2)
        offsets = (
            (offsets[..., :1, :] + offsets[..., 1:, :])
            * _compute_sizes(boundaries)[:, :, None, None]
            / 4
        )
        embeddings = x.mean(2)
        logits = self.classifier(embeddings)[..., 0].float()
        return Instances(
            logits, resample_boundaries(boundaries, x.shape[2] + 2) + offsets, embeddings
        )


class PointDecoder(nn.Module):
    """Layer l has 2l + 1 queries per instance, and predicts boundaries of 2l + 3 points.

    Args:
        dims: The embedding width C.
        num_layers: Decoder layers.
        heads: Attention heads.
        levels: Feature levels.
        points: Sampling points per head and level.
        hidden_dims: The hidden width of the feed-forward layers.
        span: Embed positions in units of this many pixels. None normalizes them by the input's
            size.
    """

    def __init__(
        self,
        dims: int,
        num_layers: int,
        heads: int,
        levels: int,
        points: int,
        hidden_dims: int,
        span: float | None = None,
    ) -> None:
        super().__init__()
        self.span = span
        self.content = nn.Sequential(nn.Linear(dims, dims), nn.LayerNorm(dims))
        self.position = BoxEmbedding(dims)
        self.layers = nn.ModuleList(
            PointDecoderLayer(2 * index + 1, dims, heads, levels, points, hidden_dims)
            for index in range(num_layers)
        )

    def forward(
        self,
        query: Tensor,
        boxes: Tensor,
        memory: Memory,
        input_size: Tensor,
        allowed: Tensor | None = None,
    ) -> list[Instances]:
        """Return each layer's instances.

        Args:
            query: (C,), the learned query that all instances start from.
            boxes: (B, Q, 4) reference boxes `[x0, y0, x1, y1]` in pixels.
            memory: The encoded feature maps.
            input_size: (2,), width and height in pixels.
            allowed: The attention mask among instances, as in `SelfAttention`.
        """
        left, top, right, bottom = boxes.unbind(-1)
        boundaries = torch.stack([left, top, left, bottom, right, top, right, bottom], -1)
        boundaries = boundaries.unflatten(-1, (2, 2, 2))
        centers = boundaries.mean((2, 3))[:, :, None]
        x = (query + self.content(memory.sample(centers[:, :, 0] / input_size)))[:, :, None]
        origin = boxes.new_zeros(len(boxes), 1, 1, 4)
        if self.span and self.training:
            # Small crops then cover every position of the embedding, which repeats after two spans.
            origin[..., :2].uniform_(0, 2)
        outputs: list[Instances] = []
        for layer in self.layers:
            if outputs:
                boundaries = outputs[-1].boundaries.detach()
                centers = boundaries.mean(3)
                x = torch.cat([x[:, :, :1], x, x[:, :, -1:]], 2)
            references = torch.cat(
                [centers, _compute_sizes(boundaries)[:, :, None].expand_as(centers)], -1
            )
            position = self.position(origin + references / (self.span or input_size.repeat(2)))
            references = references / input_size.repeat(2)
            x, instances = layer(x, position, memory, references, boundaries, allowed)
            outputs.append(instances)
        return outputs
