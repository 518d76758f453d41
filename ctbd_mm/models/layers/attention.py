"""Transformer sublayers, each with its residual connection and normalization.

B is the batch size, S the number of feature tokens, Q the number of queries and C the width.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.onnx import is_in_onnx_export

from ctbd_mm.models.layers.linear import Linear
from ctbd_mm.ops import ms_deform_attn
from ctbd_mm.ops.devices import disable_autocast, disable_cudnn_attention

# With this many tokens per query or more, it is cheaper to project samples than whole maps.
SPARSE_QUERIES = 24
# Tokens at a time, so that the wide hidden layer stays in the processor's cache.
CPU_CHUNK = 1024


@dataclass
class Memory:
    """Feature maps of several levels as one sequence of tokens."""

    tokens: Tensor  # (B, S, C)
    shapes: list[tuple[int, int]]  # each level's height and width

    @classmethod
    def from_maps(cls, maps: list[Tensor]) -> 'Memory':
        tokens = torch.cat([level.flatten(2).transpose(1, 2) for level in maps], 1)
        return cls(tokens, [(level.shape[2], level.shape[3]) for level in maps])

    def split_into_maps(self) -> list[Tensor]:
        levels = self.tokens.split([height * width for height, width in self.shapes], 1)
        return [
            level.transpose(1, 2).unflatten(2, shape)
            for level, shape in zip(levels, self.shapes, strict=True)
        ]

    def compute_cells(self) -> Tensor:
        """Return each token's cell as an (S, 4) box `[cx, cy, w, h]`, the image being 0 to 1."""
        levels = []
        for height, width in self.shapes:
            ones = torch.ones(height, width, device=self.tokens.device)
            x, y = (ones.cumsum(1) - 0.5) / width, (ones.cumsum(0) - 0.5) / height
            levels.append(torch.stack([x, y, ones / width, ones / height], -1).flatten(0, 1))
        return torch.cat(levels)

    def compute_cell_sizes(self) -> Tensor:
        """Return the (levels, 2) width and height of each level's cells."""
        one = torch.ones((), device=self.tokens.device)
        return torch.stack([torch.stack([one / w, one / h]) for h, w in self.shapes])

    def sample(self, points: Tensor) -> Tensor:
        """Return the (B, Q, C) mean over the levels at (B, Q, 2) points in 0 to 1."""
        levels = len(self.shapes)
        locations = points[:, :, None, None, None].expand(-1, -1, 1, levels, 1, 2)
        weights = torch.full_like(locations[..., 0], 1 / levels)
        return ms_deform_attn(self.tokens[:, :, None], self.shapes, locations, weights)


class LayerNorm(nn.LayerNorm):
    """Keeps a half-precision CUDA input in its dtype, where autocast would copy it to float32.

    The kernel accumulates in float32 either way.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cuda or x.dtype == self.weight.dtype:
            return super().forward(x)
        with disable_autocast(x):
            weight, bias = self.weight.to(x.dtype), self.bias.to(x.dtype)
            return F.layer_norm(x, self.normalized_shape, weight, bias, self.eps)


class DeformableAttention(nn.Module):
    """Each query samples a few points of every level, placed relative to its reference box.

    Args:
        dims: The embedding width C.
        heads: Attention heads.
        levels: Feature levels.
        points: Sampling points per head and level.
        memory_dims: The width of the feature tokens.
    """

    def __init__(self, dims: int, heads: int, levels: int, points: int, memory_dims: int) -> None:
        super().__init__()
        self.layout = heads, levels, points
        self.offsets = Linear(dims, heads * levels * points * 2)
        self.weights = Linear(dims, heads * levels * points)
        # Without a bias, projecting and sampling commute.
        self.value = Linear(memory_dims, dims, bias=False)
        self.output = Linear(dims, dims)
        self.norm = LayerNorm(dims)

        # Each head starts with its own direction, its points at growing distances.
        angles = torch.arange(heads) * (2 * math.pi / heads)
        directions = torch.stack([angles.cos(), angles.sin()], -1)
        directions = directions / directions.abs().amax(-1, keepdim=True)
        distances = torch.arange(1, points + 1).expand(levels, points)
        self.offsets.bias.data = (directions[:, None, None] * distances[..., None]).flatten()
        for weight in (self.offsets.weight, self.weights.weight, self.weights.bias):
            nn.init.zeros_(weight)
        for weight in (self.value.weight, self.output.weight):
            nn.init.xavier_uniform_(weight)

    def forward(
        self, x: Tensor, position: Tensor, memory: Memory, centers: Tensor, steps: Tensor
    ) -> Tensor:
        """Return the (B, Q, C) updated queries.

        Args:
            x: (B, Q, C) queries.
            position: Their position embeddings, which broadcast to `x`.
            memory: The feature maps to sample.
            centers: (B, Q, 2) reference points, normalized to 0..1. B may be 1.
            steps: (B, Q, levels, 2), the normalized length of a unit offset. It may broadcast.
        """
        heads, levels, points = self.layout
        query = x + position
        offsets = self.offsets(query).unflatten(-1, (heads, levels * points * 2))
        # Expanded per point, so that the arithmetic runs over long rows, not pairs.
        steps = steps[..., None, :].expand(-1, -1, levels, points, 2).flatten(2)
        centers = centers.repeat(1, 1, levels * points)
        locations = torch.addcmul(centers[:, :, None], offsets, steps[:, :, None])
        locations = locations.unflatten(-1, (levels, points, 2))
        weights = self.weights(query).unflatten(-1, (heads, -1)).softmax(-1)
        weights = weights.unflatten(-1, (levels, points))
        return self.norm(x + self.output(self._sample_values(memory, locations, weights)))

    def _sample_values(self, memory: Memory, locations: Tensor, weights: Tensor) -> Tensor:
        batch, queries, heads = weights.shape[:3]
        if is_in_onnx_export() or memory.tokens.shape[1] < SPARSE_QUERIES * queries:
            value = self.value(memory.tokens).unflatten(-1, (heads, -1))
            return ms_deform_attn(value, memory.shapes, locations, weights)
        locations, weights = (t.flatten(1, 2)[:, :, None] for t in (locations, weights))
        samples = ms_deform_attn(memory.tokens[:, :, None], memory.shapes, locations, weights)
        projections = self.value.weight.unflatten(0, (heads, -1))
        samples = samples.view(batch, queries, heads, -1)
        return torch.einsum('bqhc,hdc->bqhd', samples, projections).flatten(2)

    def attend_within_boxes(
        self, x: Tensor, position: Tensor, memory: Memory, boxes: Tensor
    ) -> Tensor:
        """Attend around (B, Q, 4) boxes `[cx, cy, w, h]`: at first, out to their edges."""
        steps = boxes[:, :, None, 2:] / (2 * self.layout[2])
        return self(x, position, memory, boxes[..., :2], steps)


class SelfAttention(nn.Module):
    """Multi-head self-attention, with positions added to queries and keys.

    Args:
        dims: The embedding width C.
        heads: Attention heads.
    """

    def __init__(self, dims: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query_key = Linear(dims, 2 * dims)
        self.value = Linear(dims, dims)
        self.output = Linear(dims, dims)
        self.norm = LayerNorm(dims)

    def forward(self, x: Tensor, position: Tensor, allowed: Tensor | None = None) -> Tensor:
        """`allowed` broadcasts to (B, heads, Q, Q), True where a row attends to a column."""
        return self.norm(x + self.compute_message(x, position, allowed))

    def compute_message(self, x: Tensor, position: Tensor, allowed: Tensor | None) -> Tensor:
        parts = (*self.query_key(x + position).chunk(2, -1), self.value(x))
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        if query.is_cpu:  # where attention in half precision is several times slower
            with torch.autocast('cpu', enabled=False):
                mixed = F.scaled_dot_product_attention(
                    query.float(), key.float(), value.float(), allowed
                )
        else:
            with disable_cudnn_attention():
                mixed = F.scaled_dot_product_attention(query, key, value, allowed)
        return self.output(mixed.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    """A two-layer MLP.

    Args:
        dims: The embedding width C.
        hidden_dims: The hidden width of the feed-forward layers.
    """

    def __init__(self, dims: int, hidden_dims: int) -> None:
        super().__init__()
        self.expand = Linear(dims, hidden_dims)
        self.reduce = Linear(hidden_dims, dims)
        self.norm = LayerNorm(dims)

    def forward(self, x: Tensor) -> Tensor:
        chunked = x.is_cpu and not torch.is_grad_enabled() and not is_in_onnx_export()
        if chunked and x.shape[1] > CPU_CHUNK:
            return torch.cat([self(chunk) for chunk in x.split(CPU_CHUNK, 1)], 1)
        return self.norm(x + self.reduce(self.expand(x).relu_()))
