import numpy as np
import pytest
from pdf_builder import (
    RecognizerStub,
    build_pdf,
    draw_lines,
    make_form,
    make_image,
    make_stream,
    read_page,
    show_text,
)
from PIL import Image, ImageDraw, ImageFilter

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.ocr import recognise
from ctbd_mm.io.readers.pdf import stream_pdf_pages

SENTENCE = 'The harbour office opens at seven each day'
SCAN = 'q 300 0 0 200 0 0 cm /X3 Do Q '
FIGURE = 'q 200 0 0 30 50 60 cm /X3 Do Q '
SCAN_IMAGE = make_image(draw_lines(SENTENCE, 'and closes at noon on most weekdays'))
FIGURE_IMAGE = make_image(draw_lines('Closed on every Sunday', size=(600, 90), position=(20, 30)))
CENTER = 0.3, 0.4, 0.7, 0.6


def map_font(shift):
    entries = ''.join(f'<{code:02x}><{shift(code):04x}>' for code in range(ord('a'), ord('z') + 1))
    return make_stream(
        f'1 begincodespacerange<00><ff>endcodespacerange 26 beginbfchar{entries}endbfchar'
    )


def test_scan_in_nested_form_is_recognized_without_its_stamp():
    recognizer = RecognizerStub(('read', (0.1, 0.1, 0.2, 0.15)))
    content = 'q 2 0 0 2 0 0 cm /X4 Do Q ' + show_text('RECEIVED', y=60)
    extras = [SCAN_IMAGE, make_form('0.5 0 0 0.5 0 0 cm ' + SCAN)]
    page = read_page(content, extras=extras, recognizer=recognizer)
    assert (page.texts, page.styles[1]) == (['RECEIVED', 'read'], None)
    np.testing.assert_allclose(compute_bounding_boxes(page.polygons)[1], [30, 20, 60, 30], atol=0.1)
    (image,) = recognizer.images
    assert image.shape == (600, 900, 3) and image[:200].min() < 50 and image[300:].min() == 255


def test_figure_text_is_merged_with_text_layer_by_real_ocr():
    pytest.importorskip('rapidocr')
    page = read_page(show_text(SENTENCE) + FIGURE, extras=[FIGURE_IMAGE], recognizer=recognise)
    assert ' '.join(page.texts) == f'{SENTENCE} Closed on every Sunday'
    assert page.scores[0] == 1 and page.directions.shape == (len(page.texts), 2)


def test_text_drawn_as_paths_is_recognized():
    rows = np.array(draw_lines('Closed today', size=(260, 50), position=(5, 5))) < 128
    runs = np.argwhere(np.diff(rows, prepend=False, append=False)).reshape(-1, 4)
    path = ''.join(f'{x0} {50 - y} {x1 - x0} 1 re ' for y, x0, _, x1 in runs)
    content = show_text(SENTENCE) + f'0.4 0 0 0.4 50 60 cm {path} f'
    assert read_page(content, recognizer=RecognizerStub(('read', CENTER))).texts[-1] == 'read'


def draw_photo():
    noise = np.random.default_rng(0).integers(0, 256, (90, 600), np.uint8)
    return Image.fromarray(noise).filter(ImageFilter.GaussianBlur(1))


def draw_emblem():
    image = Image.new('L', (600, 90), 255)
    ImageDraw.Draw(image).ellipse((10, 10, 80, 80), outline=0, width=6)
    return image


@pytest.mark.parametrize(
    ('content', 'image'),
    [
        (show_text(SENTENCE) + FIGURE, make_image(draw_photo())),
        (show_text(SENTENCE) + FIGURE, make_image(draw_emblem())),
        (show_text(SENTENCE) + 'q 70 0 0 10 5 185 cm /X3 Do Q', FIGURE_IMAGE),
        (
            SCAN + show_text(SENTENCE, state='3 Tr') + show_text(SENTENCE, y=135, state='3 Tr'),
            SCAN_IMAGE,
        ),
        (
            SCAN
            + show_text(SENTENCE, y=60, state='3 Tr')
            + show_text(SENTENCE, y=45, state='3 Tr'),
            SCAN_IMAGE,
        ),
        ('10 50 200 1 re f', 'null'),
        ('', 'null'),
    ],
    ids=['photo', 'emblem', 'logo', 'ocr_layer', 'misplaced_ocr_layer', 'ruling', 'blank'],
)
def test_page_without_unread_text_does_not_start_ocr(content, image):
    recognizer = RecognizerStub()
    read_page(content, extras=[image], recognizer=recognizer)
    assert not recognizer.images


def test_shapes_and_uncertain_units_of_figure_are_dropped():
    units = [(text, CENTER) for text in ('Sunday', 'Snday', '工', 'X', '**', '7', '\ufffd')]
    recognizer = RecognizerStub(*units, scores=[0.9, 0.6, 1, 1, 1, 1, 0], errors=('no model',))
    page = read_page(show_text('Hours') + FIGURE, extras=[FIGURE_IMAGE], recognizer=recognizer)
    assert (page.texts, page.errors) == (['Hours', 'Sunday', '7', '\ufffd'], ('no model',))


def test_text_that_layer_already_has_is_not_doubled():
    recognizer = RecognizerStub(('The harbor', (0.06, 0.2, 0.28, 0.27)), ('new', CENTER))
    content = SCAN + show_text('The harbour', state='3 Tr')
    page = read_page(content, extras=[SCAN_IMAGE], recognizer=recognizer)
    assert page.texts == ['The', 'harbour', 'new']


@pytest.mark.parametrize(
    'shift',
    [lambda code: 97 + (code - 84) % 26, lambda code: code + 0xE000, lambda code: code + 0x4E00],
    ids=['rot13', 'private_use', 'ideographs'],
)
def test_words_of_wrongly_mapped_font_are_replaced(shift):
    content = show_text('Rules of the quay: keep dry', state='/B 12 Tf') + show_text(
        'harbour gypsy', y=50
    )
    recognizer = RecognizerStub(('harbour gypsy', (0.05, 0.2, 0.95, 0.8)))
    page = read_page(
        content, font='/ToUnicode 3 0 R', extras=[map_font(shift)], recognizer=recognizer
    )
    assert ' '.join(page.texts) == 'Rules of the quay: keep dry harbour gypsy'


def test_capitals_mapped_to_lowercase_are_not_wrong():
    recognizer = RecognizerStub()
    entries = ''.join(f'<{code:02x}><{code + 32:04x}>' for code in range(ord('A'), ord('Z') + 1))
    font_map = make_stream(f'26 beginbfchar{entries}endbfchar')
    page = read_page(
        show_text('HARBOUR GYPSY'),
        font='/ToUnicode 3 0 R',
        extras=[font_map],
        recognizer=recognizer,
    )
    assert (page.texts, recognizer.images) == (['harbour', 'gypsy'], [])


def test_missing_ocr_extra_keeps_text_layer_and_reports_region(monkeypatch):
    monkeypatch.setattr('ctbd_mm.io.ocr.find_spec', lambda name: None)
    page = read_page(show_text('Hours') + FIGURE, extras=[FIGURE_IMAGE], ocr='auto')
    (error,) = page.errors
    assert page.texts == ['Hours'] and '[50, 110, 250, 140]' in error and 'ocr extra' in error


@pytest.mark.parametrize(('mode', 'expected'), [('always', 'read'), ('never', 'Hours')])
def test_mode_selects_one_source(mode, expected):
    recognizer = RecognizerStub(('read', CENTER))
    page = read_page(
        show_text('Hours') + FIGURE, extras=[FIGURE_IMAGE], recognizer=recognizer, ocr=mode
    )
    assert (page.texts, page.errors) == ([expected], ())


def test_unknown_mode_is_rejected():
    with pytest.raises(InputError, match="ocr must be one of auto, always, never: got 'on'"):
        read_page('', ocr='on')


def test_pages_are_recognized_on_demand_and_repeated_figure_once():
    recognizer = RecognizerStub(('read', CENTER))
    contents = [show_text(f'page {number}') + FIGURE * (number > 1) for number in (1, 2, 3, 4)]
    pages = stream_pdf_pages(build_pdf(*contents, extras=[FIGURE_IMAGE]), {1, 2, 4}, recognizer)
    assert (next(pages).texts, recognizer.images) == (['page', '1'], [])
    assert [(page.number, page.texts[-1]) for page in pages] == [(2, 'read'), (4, 'read')]
    assert len(recognizer.images) == 1
