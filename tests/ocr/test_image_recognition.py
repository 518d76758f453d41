import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from rendered_images import render_texts

from ctbd_mm import BlockLinker
from ctbd_mm.errors import InputError
from ctbd_mm.io.ocr import check_detector, recognise
from ctbd_mm.ocr import line_detection, multiscale
from ctbd_mm.ocr.recognition import Recognizer

pytest.importorskip('rapidocr')

NOTICE = 'The ferry leaves the north pier,\nweather permitting, at 7:45.'


@pytest.mark.parametrize('quarter_turns', range(4))
def test_recognise_rotated_print_keeps_text_coordinates_and_direction(quarter_turns):
    image = np.rot90(render_texts({(30, 30): NOTICE}), -quarter_turns)
    page = recognise(image)
    assert [block.text for block in BlockLinker()(page, image=image)] == [NOTICE.replace('\n', ' ')]
    assert (page.angle or 0, page.size) == (90 * quarter_turns, image.shape[1::-1])
    np.testing.assert_allclose(page.directions @ [1, 1j], [1j**quarter_turns] * 2, atol=0.02)
    foreground = np.argwhere(image[..., 0] < 128)[:, ::-1]
    corners = np.concatenate(page.polygons)
    assert (
        np.abs([corners.min(0) - foreground.min(0), corners.max(0) - foreground.max(0)]).max() < 12
    )


@pytest.mark.parametrize('shape', [(1, 1), (3, 5000), (5000, 3), (300, 400)])
def test_recognise_blank_image_has_no_units(shape):
    page = recognise(np.full((*shape, 3), 200, np.uint8))
    assert (page.polygons, page.directions.shape, page.errors) == ([], (0, 2), ())


def test_detect_lines_neither_cuts_nor_doubles_at_tile_seams(monkeypatch):
    monkeypatch.setattr(line_detection, 'TILE_SIZE', 384)
    monkeypatch.setattr(line_detection, 'MAX_UNTILED_SIDE', 384)
    texts = {(20 + 9 * row, 15 + 47 * row): f'Row {row} crosses several seams' for row in range(14)}
    image = render_texts(texts, (740, 740), 30)
    quads = line_detection.detect_lines(image, 1)
    assert [Recognizer(image)(quad).text for quad in quads] == list(texts.values())


def test_recognise_large_image_reads_small_print_beside_headline(monkeypatch):
    monkeypatch.setattr(multiscale, 'LONG_SIDE', 400)
    image = np.minimum(
        render_texts({(100, 50): 'NOTICE'}, (1800, 1200), 260),
        render_texts({(100, 600): NOTICE}, (1800, 1200), 20),
    )
    assert sorted(recognise(image).texts) == sorted(['NOTICE', *NOTICE.splitlines()])


def test_recognise_receipt_keeps_column_of_single_digits():
    rows = [
        ('2', 'Espresso', '5.00'),
        ('1', 'Bagel', '3.20'),
        ('3', 'Juice', '9.90'),
        ('1', 'Tip', '70%'),
    ]
    texts = {
        (x, 20 + 22 * row): text
        for row, cells in enumerate(rows)
        for x, text in zip((20, 90, 300), cells, strict=True)
    }
    assert sorted(recognise(render_texts(texts, (400, 140), 18)).texts) == sorted(texts.values())


def test_check_detector_rejects_other_file(tmp_path):
    (tmp_path / 'a.onnx').write_text('text')
    with pytest.raises(InputError, match=r'a\.onnx'):
        check_detector(tmp_path / 'a.onnx')


def test_ctbd_reads_image_without_torch(tmp_path):
    Image.fromarray(render_texts({(30, 30): 'NO PARKING'})).save(tmp_path / 'sign.png')
    program = (
        'import sys; sys.modules["torch"] = sys.modules["mmengine"] = None;'
        'from ctbd_mm.cli.ctbd import main; sys.exit(main())'
    )
    command = [sys.executable, '-c', program, tmp_path / 'sign.png']
    assert subprocess.run(command, capture_output=True, text=True).stdout == 'NO PARKING\n'


def test_recognise_photo_reads_distant_regions_of_different_heights():
    text = np.minimum(
        render_texts({(40, 40): 'HARBOR'}, (640, 480), 80),
        render_texts({(420, 410): 'Tickets 70%'}, (640, 480), 20),
    )
    photo = (text * np.linspace(0.5, 1, 480)[:, None, None]).astype(np.uint8)
    assert multiscale.is_photo(photo)
    assert not multiscale.is_photo(text)
    assert sorted(' '.join(recognise(photo).texts).split()) == ['70%', 'HARBOR', 'Tickets']


def test_recognise_large_photo_reads_small_text_from_few_pixels(monkeypatch):
    text = np.minimum(
        render_texts({(200, 200): 'HARBOR'}, (3200, 2400), 300),
        render_texts({(2500, 1900): 'Tickets', (300, 1500): 'Museum'}, (3200, 2400), 26),
    )
    photo = (text * np.linspace(0.5, 1, 2400)[:, None, None]).astype(np.uint8)
    pixel_counts = []

    def detect_lines(image, scale):
        pixel_counts.append(image[..., 0].size * scale**2)
        return line_detection.detect_lines(image, scale)

    monkeypatch.setattr(multiscale, 'detect_lines', detect_lines)
    assert sorted(recognise(photo).texts) == ['HARBOR', 'Museum', 'Tickets']
    assert 0 < sum(pixel_counts) < 2000 * 1500 / 4
