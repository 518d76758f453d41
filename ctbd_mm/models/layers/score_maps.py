"""Dense maps for the bottom-up baselines: the layers that predict them, their targets and loss.

Points are complex numbers, x + iy, in cells of a map. A cell's center is at (0.5, 0.5).
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ctbd_mm.ops.devices import copy_to_device

# A blob is exp(-FALLOFF * r²), where r is 1 on the ellipse that its two half axes span.
FALLOFF = 2
_POSITIVE = 0.1  # the minimum target that counts as part of a blob
_NEGATIVES_PER_POSITIVE, _MIN_NEGATIVES = 3, 100


class MapLayers(nn.Sequential):
    """3 x 3 convolutions, then a pixel-shuffled output layer.

    Args:
        in_channels: Input channels.
        dims: Hidden channels.
        maps: Output maps.
        dilations: One for each 3 x 3 convolution.
        upscale: Output resolution over input resolution.
    """

    def __init__(
        self, in_channels: int, dims: int, maps: int, dilations: Sequence[int], upscale: int = 1
    ) -> None:
        layers: list[nn.Module] = []
        for dilation in dilations:
            conv = nn.Conv2d(in_channels, dims, 3, padding=dilation, dilation=dilation, bias=False)
            layers += [conv, nn.BatchNorm2d(dims), nn.ReLU(inplace=True)]
            in_channels = dims
        last = nn.Conv2d(in_channels, maps * upscale**2, 1)
        last.weight.data *= 0.1
        super().__init__(*layers, last, nn.PixelShuffle(upscale))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).float()


def draw_blob(
    canvas: np.ndarray, center: complex, along: complex, across: complex, ridge: bool = False
) -> None:
    """Raise `canvas` to at least a Gaussian, in place.

    Args:
        canvas: (H, W).
        center: In cells, as x + iy.
        along: The half axis along the text.
        across: The half axis across it.
        ridge: Keep the value constant from end to end of `along`.
    """
    area = (along.conjugate() * across).imag
    if abs(area) < 1e-6:
        return
    reach = np.abs([[along.real, across.real], [along.imag, across.imag]]).sum(1) * 1.25
    middle = np.array([center.real, center.imag])
    left, top = np.maximum(middle - reach, 0).astype(int)
    right, bottom = np.clip(middle + reach + 1, 0, canvas.shape[::-1]).astype(int)
    offsets = np.arange(left, right) + 1j * np.arange(top, bottom)[:, None] + (0.5 + 0.5j - center)
    u, v = (offsets.conj() * across).imag / area, (along.conjugate() * offsets).imag / area
    if ridge:
        u = np.maximum(np.abs(u) - 1, 0) * abs(along / across)
    window = canvas[top:bottom, left:right]
    np.maximum(window, np.exp(-FALLOFF * (u**2 + v**2)), out=window)


def compute_ohem_loss(scores: Tensor, targets: np.ndarray, valid: np.ndarray) -> Tensor:
    """CRAFT's loss: the squared error on the blobs, plus that on the hardest negatives.

    Args:
        scores: Predicted maps.
        targets: Target maps of the same shape.
        valid: False on ignored text. It broadcasts to `targets`.
    """
    positive = targets > _POSITIVE
    negative = ~positive & valid
    errors = (scores - copy_to_device(targets, scores.device)).square()
    count = int(positive.sum())
    hardest = min(max(_NEGATIVES_PER_POSITIVE * count, _MIN_NEGATIVES), errors.numel())
    on_blobs = (errors * copy_to_device(positive, scores.device)).sum() / max(count, 1)
    elsewhere = (errors * copy_to_device(negative, scores.device)).flatten()
    return on_blobs + torch.topk(elsewhere, hardest, sorted=False).values.mean()
