"""A light head that predicts DBNet's map of text lines from the word detector's backbone."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmocr.registry import MODELS
from torch import Tensor, nn

from ctbd_mm.models.layers.ppocr import Block

FINEST_STRIDE = 4
PRIOR_LOGIT = -3
# Added to both sides of the Dice ratio, in pixels, so that an image without text has a loss of 0.
DICE_SMOOTHING = 200


@MODELS.register_module()
class LineHead(BaseModule):
    """A top-down decoder that ends in a pixel shuffle to the input's resolution.

    Args:
        in_channels: The width of each input map, at strides 4, 8, 16 and so on.
        channels: The decoder's width at each of those strides.
        bce_weight: The weight of the binary cross-entropy loss.
        dice_weight: The weight of the Dice loss.
        init_cfg: mmengine's initialization config.
    """

    def __init__(
        self,
        in_channels: Sequence[int] = (48, 96, 96, 96),
        channels: Sequence[int] = (32, 64, 64, 64),
        bce_weight: float = 20,
        dice_weight: float = 4,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.bce_weight, self.dice_weight = bce_weight, dice_weight
        # The backbone has no normalization layers, so the scales of its maps differ widely.
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(source, width, 1, bias=False), nn.BatchNorm2d(width))
            for source, width in zip(in_channels, channels, strict=True)
        )
        self.blocks = nn.ModuleList(Block(width) for width in channels[:2])
        self.reductions = nn.ModuleList(
            nn.Identity() if fine == coarse else nn.Conv2d(coarse, fine, 1)
            for fine, coarse in pairwise(channels)
        )
        self.classifier = nn.Conv2d(channels[0], FINEST_STRIDE**2, 1)
        for block in self.blocks:  # start each depthwise convolution near the identity
            nn.init.dirac_(weight := block.get_parameter('mix.weight'), groups=len(weight))
        nn.init.zeros_(self.classifier.weight)
        nn.init.constant_(self.classifier.get_parameter('bias'), PRIOR_LOGIT)

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        """Return (B, 1, H, W) logits, given the maps from the finest to the coarsest."""
        x = self.laterals[-1](maps[-1])
        for level in reversed(range(len(maps) - 1)):
            coarser = F.interpolate(self.reductions[level](x), scale_factor=2.0)
            x = self.laterals[level](maps[level]) + coarser
            if level < len(self.blocks):
                x = self.blocks[level](x)
        return F.pixel_shuffle(self.classifier(x), FINEST_STRIDE)

    def loss(self, maps: Sequence[Tensor], targets: Tensor) -> dict[str, Tensor]:
        """Return the losses against (B, 1, H, W) target probabilities."""
        logits = self(maps).float()
        probabilities = logits.sigmoid()
        errors = (probabilities - targets).square().sum((1, 2, 3))
        totals = torch.add(probabilities.square(), targets.square()).sum((1, 2, 3))
        return {
            'loss_line_bce': self.bce_weight * F.binary_cross_entropy_with_logits(logits, targets),
            'loss_line_dice': self.dice_weight * (errors / (totals + DICE_SMOOTHING)).mean(),
        }
