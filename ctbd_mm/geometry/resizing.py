"""Image resizing, shared by training, testing and `ctbd`."""

import cv2
import numpy as np


def scale_image(image: np.ndarray, scale: float) -> np.ndarray:
    """Resize an (H, W) or (H, W, C) image by the factor `scale`."""
    return resize_image(image, np.multiply(image.shape[1::-1], scale))


def resize_image(image: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Resize an image, or return it uncopied if it already has the requested size.

    Args:
        image: (H, W) or (H, W, C).
        size: Width and height in pixels, each rounded to an integer of at least 1.
    """
    width, height = np.maximum(size.round(), 1).astype(int).tolist()
    if (height, width) == image.shape[:2]:
        return image
    # Linear interpolation skips pixels below half size. Halving first is faster than `INTER_AREA`.
    while 2 * width < image.shape[1] and 2 * height < len(image):
        image = cv2.resize(image, (-(-image.shape[1] // 2), -(-len(image) // 2)))
    return cv2.resize(image, (width, height))
