"""Conversion of decoded pixels of any depth, mode and opacity to 8-bit RGB."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ctbd_mm.errors import InputError

if TYPE_CHECKING:
    from PIL import Image

_PIXELS_PER_BAND = 2**21
# Cameras and scanners store 10, 12 or 14 bits in 16 without scaling them.
_WHITE_LEVELS = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
# Gray levels that can replace transparency, in order of preference.
_BACKGROUND_LEVELS = np.array([255, 0, 128, 96, 160, 64, 192])
_MIN_CONTRAST = 80  # of 255
_PHOTOMETRIC_TAG, _WHITE_IS_ZERO = 262, 0


def convert_pil_to_rgb(image: Image.Image) -> np.ndarray:
    """Convert a PIL image to (H, W, 3) uint8 RGB, applying its EXIF orientation."""
    from PIL import ExifTags, ImageOps

    image.load()  # this applies a TIFF's orientation
    is_inverted = getattr(image, 'tag_v2', {}).get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:  # avoids a copy
        image = ImageOps.exif_transpose(image)
    if image.mode == 'F' or image.mode.startswith('I'):
        # In these modes, Pillow's conversion clips at 255 and ignores WhiteIsZero.
        gray = _scale_to_uint8(np.asarray(image))
        return convert_array_to_rgb(255 - gray if is_inverted else gray)
    if image.has_transparency_data:
        image = _flatten_alpha(image.convert('RGBA'))
    # In bands, because Pillow makes two more copies of what it hands to NumPy.
    rgb = np.empty((image.height, image.width, 3), np.uint8)
    row_count = max(_PIXELS_PER_BAND // image.width, 1)
    for top in range(0, image.height, row_count):
        band = image.crop((0, top, image.width, min(top + row_count, image.height)))
        rgb[top : top + row_count] = np.asarray(band.convert('RGB'))
    return rgb


def convert_array_to_rgb(array: np.ndarray) -> np.ndarray:
    """Convert an (H, W), (H, W, 3) or (H, W, 4) array to (H, W, 3) uint8 RGB."""
    from PIL import Image

    if array.dtype != np.uint8:
        if array.shape[2:] == (4,):  # alpha can have another range than color
            array = np.dstack([_scale_to_uint8(array[..., :3]), _scale_to_uint8(array[..., 3])])
        else:
            array = _scale_to_uint8(array)
    if array.shape[2:] == (3,):
        return np.ascontiguousarray(array)
    return convert_pil_to_rgb(Image.fromarray(array))


def _scale_to_uint8(array: np.ndarray) -> np.ndarray:
    """Scale from the lowest bit depth that holds every value of `array`."""
    if array.dtype.kind not in 'buif' or not np.isfinite(array).all():
        raise InputError('pixel values must be finite numbers')
    low, high = array.min(), array.max()
    if low < 0 or high > _WHITE_LEVELS[-1]:
        raise InputError(f'pixel values must be between 0 and 65535: got {low} to {high}')
    white = next(level for level in _WHITE_LEVELS if high <= level)
    return np.rint(array.astype(np.float32) * (255 / white)).astype(np.uint8)


def _flatten_alpha(image: Image.Image) -> Image.Image:
    """Composite an RGBA image on the gray level that contrasts best with its shapes' edges."""
    from PIL import Image, ImageChops, ImageFilter

    alpha = image.getchannel('A')
    # Edges, not areas: the strokes of a caption must outweigh a large logo.
    edges = ImageChops.darker(
        alpha.point(lambda value: 255 * (value > 64)),
        alpha.filter(ImageFilter.BoxBlur(2)).point(lambda value: 255 * (value < 250)),
    )
    counts = np.array(image.convert('L').histogram(mask=edges))
    contrasts = np.abs(np.arange(256) - _BACKGROUND_LEVELS[:, None]) / _MIN_CONTRAST
    costs = np.maximum(1 - contrasts, 0) ** 2 @ counts
    level = int(_BACKGROUND_LEVELS[np.argmax(costs <= costs.min() + 0.003 * counts.sum())])
    return Image.alpha_composite(Image.new('RGBA', image.size, (level, level, level)), image)
