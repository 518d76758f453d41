"""The deformable transformer encoder (Zhu et al., ICLR 2021)."""

import torch
from torch import Tensor, nn

from ctbd_mm.models.layers.attention import DeformableAttention, FeedForward, Memory


class DeformableEncoder(nn.Module):
    """Every token of every level attends to a few points around its own position.

    Args:
        dims: The embedding width C.
        num_layers: Encoder layers.
        heads: Attention heads.
        levels: Feature levels.
        points: Sampling points per head and level.
        hidden_dims: The hidden width of the feed-forward layers.
    """

    def __init__(
        self, dims: int, num_layers: int, heads: int, levels: int, points: int, hidden_dims: int
    ) -> None:
        super().__init__()
        self.level_embedding = nn.Parameter(torch.randn(levels, dims, 1, 1))
        self.attentions = nn.ModuleList(
            DeformableAttention(dims, heads, levels, points, dims) for _ in range(num_layers)
        )
        self.feed_forwards = nn.ModuleList(
            FeedForward(dims, hidden_dims) for _ in range(num_layers)
        )

    def forward(self, maps: list[Tensor], positions: list[Tensor]) -> list[Tensor]:
        """Enrich (B, C, H, W) maps, given a (1, C, H, W) position encoding of each."""
        memory = Memory.from_maps(maps)
        position = Memory.from_maps(
            [level + own for level, own in zip(positions, self.level_embedding, strict=True)]
        ).tokens
        if position.is_cuda and torch.is_autocast_enabled('cuda'):
            # The encoder is bound by memory traffic, which a float32 residual stream doubles.
            dtype = torch.get_autocast_dtype('cuda')
            memory, position = Memory(memory.tokens.to(dtype), memory.shapes), position.to(dtype)
        centers = memory.compute_cells()[None, :, :2]
        steps = memory.compute_cell_sizes()[None, None]
        for attention, feed_forward in zip(self.attentions, self.feed_forwards, strict=True):
            tokens = attention(memory.tokens, position, memory, centers, steps)
            memory = Memory(feed_forward(tokens), memory.shapes)
        return memory.split_into_maps()
