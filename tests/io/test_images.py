import io

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, TiffImagePlugin

from ctbd_mm.errors import InputError
from ctbd_mm.io import images
from ctbd_mm.io.images import (
    check_image,
    image_size,
    is_image_data,
    load_frames,
    load_image,
    save_image,
)


@pytest.mark.parametrize('subfile_types', [(0, 1, 2), (1, 0, 2)])
def test_load_frames_skips_tiff_preview(tmp_path, subfile_types):
    with TiffImagePlugin.AppendingTiffWriter(str(tmp_path / 'a.tif'), True) as file:
        for subfile_type in subfile_types:
            Image.new('L', (40 + subfile_type, 20)).save(file, 'TIFF', tiffinfo={254: subfile_type})
            file.newFrame()
    assert [frame.shape[1] for frame in load_frames(tmp_path / 'a.tif')] == [40, 42]
    assert image_size(tmp_path / 'a.tif') == (40, 20)


@pytest.mark.parametrize('name', ['IMG.HEIC', 'renamed.jpg'])
def test_load_image_heic_applies_orientation(tmp_path, name):
    stored = Image.new('RGB', (128, 64), 'white')
    stored.paste('black', (0, 0, 32, 64))
    exif = Image.Exif()
    exif[274] = 6  # the left edge is the top
    pillow_heif.from_pillow(stored).save(tmp_path / name, exif=exif.tobytes())
    image = load_image(tmp_path / name)
    assert image_size(tmp_path / name) == (64, 128)
    np.testing.assert_allclose(image[[10, 100], 30, 0], [0, 255], atol=8)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-100])
    with pytest.raises(InputError, match='corrupt image'):
        load_image(tmp_path / name)


@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.tif'])
def test_load_image_applies_exif_orientation(tmp_path, suffix):
    stored = np.zeros((16, 32, 3), np.uint8)
    stored[:, :16] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # rotate clockwise: the left half becomes the top
    path = tmp_path / f'a{suffix}'
    Image.fromarray(stored).save(path, exif=exif)
    with Image.open(path) as opened:
        for upright in load_image(path), load_image(opened):
            assert upright.shape == (32, 16, 3)
            assert upright[4].min() > 250 and upright[28].max() < 5
    assert image_size(path) == (16, 32)


@pytest.mark.parametrize(
    'image',
    [
        np.array([[0, 51, 255]], np.uint8),
        np.array([[0, 51 * 257, 65535]], np.uint16),
        np.array([[0, 0.2, 1]]),
        np.array([[[0], [51], [255]]]),
        np.array([[[0, 0, 0, 255], [51, 51, 51, 255], [9, 9, 9, 0]]], np.uint8),
    ],
)
def test_load_image_any_dtype_gives_same_rgb(image):
    assert load_image(image).tolist() == [[[0] * 3, [51] * 3, [255] * 3]]


def test_load_image_scales_16_bit_file(tmp_path):
    Image.fromarray(np.array([[51 * 257, 65535]], np.uint16)).save(tmp_path / 'a.png')
    assert load_image(tmp_path / 'a.png')[0, :, 0].tolist() == [51, 255]


def test_load_image_white_on_transparent_gets_black_background():
    image = np.array([[[255, 255, 255, 255], [255, 255, 255, 0]]], np.uint8)
    assert load_image(image)[0, :, 0].tolist() == [255, 0]


def test_load_frames_yields_each_tiff_page(tmp_path):
    first, second = Image.new('L', (4, 3), 10), Image.new('L', (5, 6), 20)
    first.save(tmp_path / 'a.tif', save_all=True, append_images=[second])
    frames = list(load_frames(tmp_path / 'a.tif'))
    assert [(frame.shape, frame.max()) for frame in frames] == [((3, 4, 3), 10), ((6, 5, 3), 20)]


@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.tif', '.webp', '.bmp', '.avif'])
def test_load_image_rejects_truncated_file(tmp_path, suffix):
    path = tmp_path / f'a{suffix}'
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f'a{suffix}: corrupt image'):
        load_image(path)


def test_load_image_rejects_oversized_file(tmp_path, monkeypatch):
    monkeypatch.setattr(images, 'MAX_PIXELS', 99)
    Image.new('L', (10, 10)).save(tmp_path / 'a.png')
    with pytest.raises(InputError, match='99 pixels: got 10x10'):
        load_image(tmp_path / 'a.png')


@pytest.mark.parametrize('source', [np.zeros((3, 8, 8)), np.full((2, 2), np.nan), 5, 'no.png'])
def test_load_image_rejects_invalid_source(source):
    with pytest.raises(InputError):
        load_image(source)


@pytest.mark.parametrize('name', ['a.jpg', 'a.png'])
def test_check_image_rejects_truncated_file(tmp_path, name):
    path = tmp_path / name
    save_image(path, np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))
    check_image(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match='truncated'):
        check_image(path)


@pytest.mark.parametrize('logo', ['red', 'navy', 'yellow', 'gray', 'black', 'white'])
@pytest.mark.parametrize('captions', [['white'], ['#ddd'], ['black'], ['white', 'black']])
def test_load_image_transparent_background_contrasts_with_every_caption(logo, captions):
    image = Image.new('RGBA', (400, 200))
    image.paste(logo, (10, 10, 190, 190))
    for row, color in enumerate(captions):
        for left in range(210, 390, 6):
            image.paste(color, (left, 20 + 40 * row, left + 2, 40 + 40 * row))
    gray = load_image(image).mean(2)
    for row in range(len(captions)):
        assert abs(gray[30 + 40 * row, 210] - gray[0, 0]) >= 60


@pytest.mark.parametrize('image_format', ['GIF', 'WEBP', 'PNG', 'AVIF'])
def test_load_frames_yields_each_animation_frame(image_format):
    first, *others = (Image.new('RGB', (32, 32), (level,) * 3) for level in (10, 120, 240))
    first.save(buffer := io.BytesIO(), image_format, save_all=True, append_images=others)
    opened = Image.open(buffer)
    for source in buffer.getvalue(), opened:
        levels = [frame.mean() for frame in load_frames(source)]
        assert levels == pytest.approx([10, 120, 240], abs=3)
    assert opened.tell() == 0


@pytest.mark.parametrize('suffix', ['.png', '.tif'])
@pytest.mark.parametrize('channel_count', [1, 3])
@pytest.mark.parametrize('bit_depth', [10, 12, 14, 16])
def test_load_image_scales_unused_high_bits(suffix, channel_count, bit_depth):
    values = np.rint(np.array([[0, 0.2, 0.6, 1]]) * (2**bit_depth - 1)).astype(np.uint16)
    content = cv2.imencode(suffix, np.dstack([values] * channel_count))[1].tobytes()
    assert load_image(content)[0, :, 1].tolist() == [0, 51, 153, 255]


@pytest.mark.parametrize('white', [1023, 65535])
def test_load_image_inverts_16_bit_white_is_zero(tmp_path, white):
    stored = Image.fromarray(np.array([[0, white]], np.uint16))
    stored.save(tmp_path / 'a.tif', tiffinfo={262: 0})
    assert load_image(tmp_path / 'a.tif')[0, :, 0].tolist() == [255, 0]


@pytest.mark.parametrize('suffix', sorted(images.IMAGE_SUFFIXES - {'.heic', '.heif'}))
def test_encoded_image_is_recognized_and_loaded_by_content(suffix):
    content = images.encode_image(np.full((8, 12, 3), 200, np.uint8), suffix)
    assert is_image_data(content[:32])
    np.testing.assert_allclose(load_image(content), np.full((8, 12, 3), 200), atol=2)


@pytest.mark.parametrize('header', [b'', b'%PDF-1.7', b'{"a": 1}', b'BMW dealers, 2026', b'P1 row'])
def test_is_image_data_rejects_other_content(header):
    assert not is_image_data(header)
