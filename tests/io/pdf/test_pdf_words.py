import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pdf_builder import build_pdf, read_page, read_text, show_text

from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.readers import read_pages
from ctbd_mm.io.readers.pdf import render_page
from ctbd_mm.io.readers.pdf.bidi import compute_logical_order

SAMPLES = Path(__file__).parent / 'samples'


def show_array(array, state=''):
    return f'BT /F 12 Tf {state} 20 150 Td [{array}] TJ ET '


@pytest.mark.parametrize('path', sorted(SAMPLES.glob('*.txt')), ids=lambda path: path.stem)
def test_real_producers_give_visible_words_in_logical_order(path):
    (page,) = read_pages(path.with_suffix('.pdf'))
    assert page.texts == unicodedata.normalize('NFC', path.read_text('utf-8')).split()


def test_arabic_ligatures_and_brackets_are_in_logical_order():
    assert read_pages(SAMPLES / 'weasyprint_arabic.pdf')[0].texts == ['السلام', '(لا)']


@pytest.mark.parametrize(
    ('content', 'expected'),
    [
        (show_array('(Keep)-160(the)-160(gate)'), 'Keep the gate'),
        (show_text('Keep', 20) + show_text('it', 50), 'Keep it'),
        (show_text('Ke', 20) + show_text('ep', 34.7), 'Keep'),
        (show_text('ep', 34.7) + show_text('Ke', 20), 'Keep'),
        (show_array('(of)278( )(fice hours)'), 'office hours'),
        (show_text('12', state='30 Tc'), '1 2'),
        (show_text('WHAT WE MEND', state='4 Tc'), 'WHAT WE MEND'),
        (show_array('(O)-300(P)-300(E)-300(N)-600(N)-300(O)-300(W)'), 'OPEN NOW'),
        (show_text('N O T I C E  B O A R D'), 'NOTICE BOARD'),
        (show_text('A B C D E F'), 'A B C D E F'),
        (show_array('(to)-300(b)-30(e)-300(a)-300(fluid)'), 'to be a fluid'),
        (show_array('(x)-250(=)-250(a)-250(+)-250(k)'), 'x = a + k'),
        (show_array('(caf)-110(´)443(e ou)'), 'café ou'),
        (show_array('(fac)420(¸)-87(ade)'), 'façade'),
        (show_text('it´s `so` ~5'), 'it´s `so` ~5'),
        (show_text('the rec-') + show_text('ord', y=136), 'the rec- ord'),
        ('/Span<</ActualText(and)>>BDC ' + show_text('&') + 'EMC', 'and'),
    ],
)
def test_words_follow_glyph_geometry(content, expected):
    assert read_text(content) == expected


@pytest.mark.parametrize('offset', [(0, 0), (0.3, 0), (1.5, -1.5)])
@pytest.mark.parametrize('text', ['all', 'will fill a tall hall'])
def test_text_drawn_twice_comes_once(text, offset):
    filler = ''.join(show_text('row', y=y) for y in range(20, 110, 13))
    page = read_page(show_text(text) + filler + show_text(text, *np.add((20, 150), offset)))
    assert [word for word in page.texts if word != 'row'] == text.split()
    assert page.styles[-1].bold == (offset == (0.3, 0))


def test_word_overprinted_within_line_comes_once():
    assert read_text(show_text('gate stays shut') + show_text('gate', 20.3)) == 'gate stays shut'


def test_double_letters_in_separate_objects_are_kept():
    glyphs = show_text('a', 20) + show_text('l', 26.7) + show_text('l', 29)
    assert read_text(glyphs) == 'all'


def test_negative_font_size_under_inverted_matrix_is_upright():
    page = read_page('BT /F -12 Tf -1 0 0 -1 20 150 Tm (grey cat) Tj ET')
    upright = read_page(show_text('grey cat'))
    assert (page.texts, page.angle, page.styles[0].font_size) == (['grey', 'cat'], 0, 12)
    np.testing.assert_allclose(page.polygons, upright.polygons, atol=0.1)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 359), st.sampled_from([0, 90, 180, 270]))
def test_rotated_text_keeps_words_lengths_and_direction(degrees, page_rotation):
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    matrix = f'{cosine:f} {sine:f} {-sine:f} {cosine:f} 150 100 cm '
    page = read_page(matrix + show_text('a little note', 0, 0), page=f'/Rotate {page_rotation}')
    assert page.texts == ['a', 'little', 'note']
    direction = np.exp(1j * np.radians(page_rotation - degrees))
    top_edge = (page.polygons[2][1] - page.polygons[2][0]) @ [1, 1j]
    assert top_edge == pytest.approx(12 * (3 * 0.556 + 0.278) * direction, abs=0.3)
    np.testing.assert_allclose(page.directions @ [1, 1j], direction, atol=1e-3)


@pytest.mark.parametrize('rotation', [0, 90, 180, 270])
def test_words_lie_on_their_ink_in_cropped_rotated_page(tmp_path, rotation):
    content = show_text('Keep the gate', 60) + show_text('cut off', 5, 5)
    path = tmp_path / 'a.pdf'
    path.write_bytes(build_pdf(content, page=f'/Rotate {rotation}/CropBox[40 100 240 190]'))
    (page,) = read_pages(path)
    assert page.texts == ['Keep', 'the', 'gate']
    assert (page.size, page.angle) == ((90, 200) if rotation % 180 else (200, 90), rotation)
    pixels = render_page(path, 1)
    ink = np.argwhere(pixels[..., 0] < 128)[:, ::-1] * page.width / pixels.shape[1]
    boxes = compute_bounding_boxes(page.polygons)
    inside = ((ink[:, None] >= boxes[:, :2] - 0.6) & (ink[:, None] <= boxes[:, 2:] + 0.6)).all(2)
    assert inside.any(1).all() and inside.any(0).all()


@pytest.mark.parametrize(
    ('visual', 'is_right_to_left', 'logical'),
    [
        (',1.5 בא', True, 'אב 1.5,'),
        ('.Open Shelf בא', True, 'אב Open Shelf.'),
        ('say דג בא now', False, 'say אב גד now'),
    ],
)
def test_compute_logical_order(visual, is_right_to_left, logical):
    order = compute_logical_order(visual, is_right_to_left)
    assert ''.join(visual[index] for index in order) == logical
