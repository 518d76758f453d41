"""Small networks that the detector and the linking head share."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from ctbd_mm.models.layers.linear import Linear

FREQUENCIES = 12
MAX_FREQUENCY = 32  # cycles across the image


def build_mlp(*widths: int) -> nn.Sequential:
    """Linear layers of the given widths, with ReLU between them."""
    layers = [layer for pair in pairwise(widths) for layer in (Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class BoxEmbedding(nn.Module):
    """Position embedding of (..., 4) boxes `[cx, cy, w, h]`, normalized to 0..1.

    Args:
        dims: The embedding width C.
    """

    frequencies: Tensor

    def __init__(self, dims: int) -> None:
        super().__init__()
        cycles = torch.logspace(-1, math.log2(MAX_FREQUENCY), FREQUENCIES, base=2)
        self.register_buffer('frequencies', 2 * math.pi * cycles, persistent=False)
        self.mlp = build_mlp(4 * 2 * FREQUENCIES, dims, dims)

    def forward(self, boxes: Tensor) -> Tensor:
        angles = (boxes[..., None] * self.frequencies).flatten(-2)
        return self.mlp(torch.cat([angles.sin(), angles.cos()], -1))
