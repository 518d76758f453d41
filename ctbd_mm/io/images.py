"""Loading images as upright RGB arrays, and saving them."""

from __future__ import annotations

import io
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import prefix_errors, write_atomic
from ctbd_mm.io.pixel_formats import convert_array_to_rgb, convert_pil_to_rgb

# Pillow is imported lazily, because `ctbd` does not need it for a result file.
if TYPE_CHECKING:
    from PIL import Image

    ImageFile = str | os.PathLike[str] | bytes
    ImageSource = ImageFile | Image.Image | np.ndarray
else:
    ImageSource = Any

MAX_PIXELS = 150_000_000
IMAGE_SUFFIXES = frozenset(
    {'.jpg', '.jpeg', '.jfif', '.png', '.bmp', '.gif', '.pbm', '.pgm', '.ppm', '.pnm'}
    | {'.tif', '.tiff', '.webp', '.jp2', '.avif', '.heic', '.heif'}
)
# An allowlist, because Pillow would pass an EPS file to Ghostscript, which executes it.
_FORMATS = ('JPEG', 'PNG', 'BMP', 'GIF', 'PPM', 'TIFF', 'WEBP', 'JPEG2000', 'AVIF')
_HEIF_SIGNATURE = re.compile(rb'(?s)....ftyp(?:hei[cxm]|hevc|m[is]f1)')
_SIGNATURES = re.compile(
    rb'(?s)\xff\xd8\xff|\x89PNG|BM....\0\0\0\0|GIF8[79]a|P[1-6]\s+[#\d]|II[*+]\0|MM\0[*+]'
    rb'|RIFF....WEBP|\0\0\0\x0cjP  |\xff\x4f\xff\x51|....ftypavi[fs]'
)
_NEW_SUBFILE_TYPE_TAG, _SUBFILE_TYPE_TAG = 254, 255
_RAW_MODE_16_BIT_COLOR = re.compile(r'(RGB[AX]?;16)([BLN])')


def load_image(source: ImageSource) -> np.ndarray:
    """Load an image as (H, W, 3) uint8 RGB, with EXIF orientation applied and alpha flattened.

    Args:
        source: A path or a file's content (its first frame), a PIL image (its current frame), or
            a gray, RGB or RGBA array: bool, up to 16 bits, or floats from 0 to 1 or 0 to 255.

    Raises:
        InputError: The source is unreadable, or has more than `MAX_PIXELS` pixels.
    """
    if isinstance(source, np.ndarray):
        return _load_array(source)
    with _open_image(source) as image:
        return _load_current_frame(image, source)


def load_frames(source: ImageSource) -> Iterator[np.ndarray]:
    """Yield each page or animation frame as `load_image` would. Previews and masks are skipped."""
    if isinstance(source, np.ndarray):
        yield _load_array(source)
        return
    with _open_image(source) as image:
        initial_index = image.tell()
        *indices, last_index = _list_frame_indices(image)
        for index in indices:
            image.seek(index)
            yield _load_current_frame(image, source)
        image.seek(last_index)
        frame = _load_current_frame(image, source)
        if image is source:
            image.seek(initial_index)
        else:
            image.close()  # frees Pillow's copy of the pixels before OCR starts
    yield frame


def is_image_file(path: Path) -> bool:
    """Return whether `path` has the suffix of a supported image format."""
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_image_data(header: bytes) -> bool:
    """Return whether a file's content, or its first 32 bytes, has a supported image signature."""
    return bool(_SIGNATURES.match(header) or _HEIF_SIGNATURE.match(header))


def image_size(path: str | Path) -> tuple[int, int]:
    """Return the width and height of an image file after EXIF rotation."""
    from PIL import ExifTags

    with _open_image(path) as image:
        # Pillow applies a TIFF's orientation to its size.
        transposed = (
            image.format != 'TIFF' and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        )
        return (image.height, image.width) if transposed else image.size


def check_image(path: str | Path) -> None:
    """Raise what `load_image` would for a corrupt file, without decoding a JPEG at full size."""
    with _open_image(path) as image:
        _check_size(*image.size)
        image.draft('L', (1, 1))
        image.load()


def encode_image(image: np.ndarray, suffix: str) -> bytes:
    """Encode an (H, W, 3) uint8 RGB array in the format of the file name suffix `suffix`."""
    from PIL import Image

    image_format = Image.registered_extensions().get(suffix.lower())
    if image_format not in _FORMATS:
        raise InputError(f'unsupported image suffix {suffix!r}; use .png or .jpg')
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, image_format, quality=90, compress_level=2)
    return buffer.getvalue()


def save_image(path: str | Path, image: np.ndarray) -> None:
    """Write an (H, W, 3) uint8 RGB array atomically, in the format of the suffix of `path`."""
    with prefix_errors(path):
        content = encode_image(image, Path(path).suffix)
    write_atomic(path, content)


def _list_frame_indices(image: Any) -> list[int]:
    from PIL import ImageSequence

    if image.format == 'MPO':  # a JPEG's further frames are previews, depth maps or stereo views
        return [0]
    if image.format != 'TIFF':
        return list(range(getattr(image, 'n_frames', 1)))
    indices = [
        index
        for index, _ in enumerate(ImageSequence.Iterator(image))
        if not image.tag_v2.get(_NEW_SUBFILE_TYPE_TAG, 0) & 0b101  # reduced resolution or mask
        and image.tag_v2.get(_SUBFILE_TYPE_TAG) != 2
    ]
    return indices or [0]


def _load_array(array: np.ndarray) -> np.ndarray:
    if array.shape[2:] == (1,):
        array = array[..., 0]
    if array.ndim < 2 or array.shape[2:] not in [(), (3,), (4,)]:
        raise InputError(f'image shape must be (H, W), (H, W, 3) or (H, W, 4): got {array.shape}')
    _check_size(array.shape[1], array.shape[0])
    return convert_array_to_rgb(array)


def _load_current_frame(image: Any, source: ImageFile | Image.Image) -> np.ndarray:
    _check_size(*image.size)
    # Pillow keeps only the high byte of 16-bit color, which is 0 to 3 for 10-bit values.
    low_byte_tiles = [_swap_byte_order(tile) for tile in getattr(image, 'tile', ())]
    if image is not source and any(low_byte_tiles) and np.asarray(image)[..., :3].max() < 64:
        with _open_file(source) as low_bytes:
            low_bytes.seek(image.tell())
            low_bytes.tile = low_byte_tiles
            return _load_array(np.asarray(image, np.uint16) << 8 | np.asarray(low_bytes))
    return convert_pil_to_rgb(image)


def _swap_byte_order(tile: Any) -> Any:
    """Return the Pillow tile that decodes the low bytes of 16-bit color, or None for other data."""
    raw_mode, *arguments = tile.args if isinstance(tile.args, tuple) and tile.args else [tile.args]
    if not (match := _RAW_MODE_16_BIT_COLOR.fullmatch(str(raw_mode))):
        return None
    swapped = match[1] + ('L' if match[2] == 'B' else 'B')
    return tile._replace(args=(swapped, *arguments) if arguments else swapped)


@contextmanager
def _open_image(source: ImageFile | Image.Image) -> Iterator[Image.Image]:
    """Open `source`, and convert Pillow's errors inside the block to `InputError`."""
    from PIL import Image

    if not isinstance(source, str | os.PathLike | bytes | Image.Image):
        raise InputError(
            f'image must be a path, bytes, a PIL image or an array: got {type(source).__name__}'
        )
    with (
        prefix_errors(os.fspath(source)) if isinstance(source, str | os.PathLike) else nullcontext()
    ):
        try:
            with (
                nullcontext(source)
                if isinstance(source, Image.Image)
                else _open_file(source) as image
            ):
                if image is not source and image.format == 'TIFF':
                    image.seek(_list_frame_indices(image)[0])
                yield image
        except Image.UnidentifiedImageError:
            formats = ', '.join(_FORMATS)
            raise InputError(f'corrupt image, or not one of {formats}, HEIC') from None
        except Image.DecompressionBombError:
            raise InputError(f'image exceeds the limit of {MAX_PIXELS:,} pixels') from None
        except InputError:
            raise
        except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
            reason = getattr(error, 'strerror', None) or f'corrupt image: {error}'.strip()
            raise InputError(reason) from None


def _open_file(source: Any) -> Any:
    from PIL import Image

    file = io.BytesIO(source) if isinstance(source, bytes) else Path(source)
    with io.BytesIO(source) if isinstance(source, bytes) else open(source, 'rb') as stream:
        header = stream.read(32)
    # By content, because phones also save HEIC under the suffix .jpg.
    if not _HEIF_SIGNATURE.match(header) or b'avif' in header:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', Image.DecompressionBombWarning)  # see `_check_size`
            return Image.open(file, formats=_FORMATS)
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise InputError('reading HEIC needs the `ocr` extra, or pip install pillow-heif') from None
    return HeifImageFile(file)  # registering it with Pillow would affect the calling program


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f'image must have 1 to {MAX_PIXELS:,} pixels: got {width}x{height}')
