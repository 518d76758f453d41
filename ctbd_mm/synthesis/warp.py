"""The warp of rendered text: a bend along a circle, then a rotation.

Points are complex numbers, x + iy, so that a rotation is a product.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Warp:
    """Maps a flat layer to coordinates in which its `center` is the origin.

    Args:
        center: The point of the layer that the bend and the rotation leave fixed.
        radius: The bend's radius in pixels: positive arches over the top, 0 is straight.
        rotation: A complex number of modulus 1. A positive angle is clockwise on screen.
    """

    center: complex
    radius: float
    rotation: complex

    def transform_points(self, points: np.ndarray) -> np.ndarray:
        points = points - self.center
        if self.radius:
            radial = (self.radius - points.imag) * np.exp(1j * points.real / self.radius)
            points = 1j * (self.radius - radial)
        return points * self.rotation

    def invert_points(self, points: np.ndarray) -> np.ndarray:
        points = points / self.rotation
        if self.radius:
            radial = 1 + 1j * points / self.radius
            points = self.radius * (np.angle(radial) + 1j * (1 - np.abs(radial)))
        return points + self.center

    def transform_rectangle(
        self, x: float, y: float, width: float, height: float, points_per_edge: int = 5
    ) -> np.ndarray:
        """Return the rectangle's polygon, clockwise from its top-left corner. Straight: a quad."""
        count = points_per_edge if self.radius else 2
        top = x + np.arange(count) * (width / (count - 1)) + 1j * y
        return self.transform_points(np.concatenate([top, top[::-1] + 1j * height]))


def colorize_mask(coverage: np.ndarray, color: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return an (H, W, 4) layer of one color, with `coverage` as its alpha channel."""
    layer = np.empty((*coverage.shape, 4), np.uint8)
    layer[..., :3], layer[..., 3] = color, coverage
    return layer


def blend_layer(image: np.ndarray, layer: np.ndarray, warp: Warp, offset: complex) -> None:
    """Alpha-blend a warped layer into an image, in place.

    Args:
        image: (H, W, 3) bytes.
        layer: (h, w, 4) bytes, with alpha last.
        warp: Its warp.
        offset: The position of `warp.center` in the image.
    """
    polygon = convert_to_xy(warp.transform_rectangle(0, 0, layer.shape[1], len(layer), 15) + offset)
    left, top = np.maximum(polygon.min(0).astype(int) - 1, 0)
    right, bottom = np.minimum(polygon.max(0).astype(int) + 2, image.shape[1::-1])
    if left >= right or top >= bottom:
        return
    pixels = np.arange(left, right) + 1j * np.arange(top, bottom)[:, None]
    half = 0.5 + 0.5j  # labels count from a pixel's corner, `remap` from its center
    source = (warp.invert_points(pixels + (half - offset)) - half).astype(np.complex64)
    warped = cv2.remap(layer, source.real.copy(), source.imag.copy(), cv2.INTER_LINEAR)
    alpha = warped[..., 3] * np.float32(1 / 255)
    region = image[top:bottom, left:right]
    region[:] = cv2.blendLinear(cv2.cvtColor(warped, cv2.COLOR_RGBA2RGB), region, alpha, 1 - alpha)


def convert_to_xy(points: np.ndarray) -> np.ndarray:
    """Return complex128 points as an (N, 2) view."""
    return points.view(np.float64).reshape(-1, 2)
