"""PP-OCRv6's small text detector (PaddlePaddle Authors, Apache-2.0): its backbone and its head.

RapidOCR ships that detector as an ONNX file with its batch norm folded, so nothing here normalizes.
The input is BGR scaled to -1..1, with sides that divide by 32.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

STAGE_WIDTHS = 48, 96, 192, 384
# For each block of each stage that keeps the size: whether it gates its channels.
STAGE_GATES = (True, False), (True, False), (True, False, True, False), (True, False)
PYRAMID_WIDTH, HEAD_WIDTH = 96, 24


class ChannelGate(nn.Module):
    """Squeeze and excitation: a factor from 0 to 1 for each channel.

    Args:
        width: The number of channels.
        slope: The slope of the hard sigmoid.
    """

    def __init__(self, width: int, slope: float) -> None:
        super().__init__()
        self.slope = slope
        self.squeeze = nn.Conv2d(width, width // 4, 1)
        self.excite = nn.Conv2d(width // 4, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.excite(self.squeeze(x.mean((2, 3), keepdim=True)).relu())
        return (logits * self.slope + 0.5).clamp(0, 1)


class Stem(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, 24, 3, 2, 1)
        self.narrow = nn.Conv2d(24, 12, 2)
        self.widen = nn.Conv2d(12, 24, 2)
        self.second = nn.Conv2d(48, 24, 3, 2, 1)
        self.out = nn.Conv2d(24, STAGE_WIDTHS[0], 1)

    def forward(self, x: Tensor) -> Tensor:
        # Windows of 2 x 2 keep the size by a row and a column of zeros at the far edges.
        x = F.pad(self.first(x).relu_(), (0, 1, 0, 1))
        branch = self.widen(F.pad(self.narrow(x).relu_(), (0, 1, 0, 1))).relu_()
        # Several times faster than `max_pool2d`, which also finds where each maximum lies.
        x = torch.maximum(x[:, :, :-1], x[:, :, 1:])
        x = torch.cat([torch.maximum(x[..., :-1], x[..., 1:]), branch], 1)
        return self.out(self.second(x).relu_()).relu_()


class Block(nn.Module):
    """A depthwise convolution and an MLP.

    Args:
        width: The number of input channels.
        gated: Apply a `ChannelGate` after the convolution.
        stride: 2 halves the size and doubles the width.
    """

    def __init__(self, width: int, gated: bool = False, stride: int = 1) -> None:
        super().__init__()
        self.residual = stride == 1
        self.mix = nn.Conv2d(width, width, 3, stride, 1, groups=width)
        self.gate = ChannelGate(width, 1 / 6) if gated else None
        self.expand = nn.Conv2d(width, 2 * width, 1)
        self.reduce = nn.Conv2d(2 * width, stride * width, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.mix(x)
        if self.gate is not None:
            x = x * self.gate(x)
        update = self.reduce(F.gelu(self.expand(x)))
        return x + update if self.residual else update


class PyramidLevel(nn.Module):
    """One level of the feature pyramid. `PPOCRNetwork` applies `spread` to the levels it returns.

    Args:
        width: The number of channels of the backbone stage that feeds it.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lateral = nn.Conv2d(width, PYRAMID_WIDTH, 1, bias=False)
        self.gate = ChannelGate(PYRAMID_WIDTH, 0.2)
        self.spread = nn.Conv2d(PYRAMID_WIDTH, PYRAMID_WIDTH, 7, padding=3, groups=PYRAMID_WIDTH)

    def forward(self, x: Tensor, coarser: Tensor | None) -> Tensor:
        x = self.lateral(x)
        x = x * (1 + self.gate(x))
        return x if coarser is None else x + F.interpolate(coarser, scale_factor=2.0)


class PPOCRNetwork(nn.Module):
    """The backbone and its feature pyramid. Returns maps of 96 channels, finest first.

    Args:
        out_indices: The maps to return, of 0 to 3: strides 4, 8, 16 and 32.
        frozen_stages: Train neither the stem nor this many stages. -1 trains everything.
    """

    def __init__(self, out_indices: Sequence[int] = (1, 2, 3), frozen_stages: int = -1) -> None:
        super().__init__()
        self.out_indices = sorted(out_indices)
        self.stem = Stem()
        self.stages = nn.ModuleList(
            nn.Sequential(
                *([Block(width // 2, stride=2)] if index else []),
                *(Block(width, gated) for gated in gates),
            )
            for index, (width, gates) in enumerate(zip(STAGE_WIDTHS, STAGE_GATES, strict=True))
        )
        self.pyramid = nn.ModuleDict(
            {str(i): PyramidLevel(STAGE_WIDTHS[i]) for i in range(self.out_indices[0], 4)}
        )
        for module in [self.stem, *self.stages][: frozen_stages + 1]:
            module.requires_grad_(False)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        x = self.stem(x)
        stages = [x := stage(x) for stage in self.stages]
        maps, merged = [], None
        for index in range(3, self.out_indices[0] - 1, -1):
            level = self.pyramid[str(index)]
            merged = level(stages[index], merged)
            if index in self.out_indices:
                maps.append(level.get_submodule('spread')(merged))
        return tuple(reversed(maps))


class HeadLevel(nn.Module):
    """Projects one pyramid level to the head's width."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Conv2d(PYRAMID_WIDTH, HEAD_WIDTH, 1, bias=False)
        self.gate = ChannelGate(HEAD_WIDTH, 0.2)

    def forward(self, x: Tensor) -> Tensor:
        x = self.project(x)
        return x * (1 + self.gate(x))


class PPOCRDetector(nn.Module):
    """The whole detector. Returns (B, 1, H, W) logits of DBNet's shrunk text lines."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = PPOCRNetwork(range(4))
        self.levels = nn.ModuleList(HeadLevel() for _ in range(4))
        self.head = nn.Sequential(
            nn.Conv2d(4 * HEAD_WIDTH, HEAD_WIDTH, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(HEAD_WIDTH, HEAD_WIDTH, 2, 2),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(HEAD_WIDTH, 1, 2, 2),
        )

    def forward(self, x: Tensor) -> Tensor:
        maps = [level(x) for level, x in zip(self.levels, self.trunk(x), strict=True)]
        upsampled = [F.interpolate(x, maps[0].shape[2:]) for x in reversed(maps)]
        return self.head(torch.cat(upsampled, 1))
