"""Other scripts, with the real Tesseract."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from rendered_images import render_texts

from ctbd_mm.errors import InputError
from ctbd_mm.io.ocr import check_language, recognise
from ctbd_mm.ocr.segments import Segment
from ctbd_mm.ocr.tesseract import list_installed_models, select_models
from ctbd_mm.ocr.transcription import assemble_line

pytest.importorskip('rapidocr')

PHRASES = {
    'Cyrillic': 'Иван Петров',
    'Greek': 'Δημόσια βιβλιοθήκη',
    'Hebrew': 'ברוכים הבאים',
    'Arabic': 'المكتبة العامة',
    'Vietnamese': 'Nguyễn Thị Hường',
}
SYSTEM_FONT_LINES = [
    ('Thai', 'NotoSansThai-Regular.ttf', 'ห้ามจอดรถตลอดแนว'),
    ('Devanagari', 'NotoSansDevanagari-Regular.ttf', 'पुस्तकालय सोमवार को बंद रहेगा'),
    ('Hangul', 'NanumGothic.ttf', '서울까지 56Km 남았습니다'),
]


def require_model(script):
    if not (models := select_models(script, list_installed_models())):
        pytest.skip(f'needs a Tesseract model for {script}')
    return models


def render_line(text, **options):
    return render_texts({(20, 20): text}, (720, 80), **options)


@pytest.mark.parametrize('script', PHRASES)
@pytest.mark.parametrize('template', ['{}', 'Send it to {} before 5 pm'])
def test_recognise_routes_script_without_option(script, template):
    require_model(script)
    text = template.format(PHRASES[script])
    page = recognise(render_line(text))
    assert (page.texts, page.errors) == ([text], ())
    is_right_to_left = template == '{}' and script in ('Hebrew', 'Arabic')
    assert page.directions[0, 0] == pytest.approx(-1 if is_right_to_left else 1, abs=0.01)


@pytest.mark.parametrize(('script', 'font_name', 'text'), SYSTEM_FONT_LINES)
def test_recognise_keeps_spacing_and_latin_parts(script, font_name, text):
    require_model(script)
    font_path = next(Path('/usr/share/fonts').rglob(font_name), None) or pytest.skip(font_name)
    assert recognise(render_line(text, font_path=font_path, font_size=32)).texts == [text]


@pytest.mark.parametrize('lang', [None, 'rus', 'RU+en'])
def test_recognise_upside_down_light_on_dark_cyrillic(lang):
    require_model('Cyrillic')
    text = 'Магазин закрыт до 5 марта'
    assert recognise(255 - render_line(text)[::-1, ::-1], lang).texts == [text]


def test_recognise_with_lang_reads_latin_look_alikes_as_cyrillic():
    require_model('Cyrillic')
    assert recognise(render_line('РЕСТОРАН'), 'ru').texts == ['РЕСТОРАН']


@pytest.mark.parametrize('script', PHRASES)
def test_recognise_without_model_marks_text_and_names_package(monkeypatch, script):
    monkeypatch.setenv('PATH', '')
    page = recognise(render_line(f'Send it to {PHRASES[script]} before 5 pm'))
    assert page.texts == ['Send it to \ufffd before 5 pm']
    (message,) = page.errors
    assert re.search(rf'{script} .* tesseract-ocr-script-\w{{4}} tesseract-ocr$', message)


def test_recognise_with_only_models_in_tessdata_prefix(monkeypatch, tmp_path):
    model = require_model('Cyrillic').split('+')[0]
    listing = subprocess.run(['tesseract', '--list-langs'], capture_output=True, text=True).stdout
    (tmp_path / 'rus.traineddata').symlink_to(Path(listing.split('"')[1], f'{model}.traineddata'))
    monkeypatch.setenv('TESSDATA_PREFIX', str(tmp_path))
    image = np.vstack([render_line(PHRASES[script]) for script in ('Cyrillic', 'Hebrew')])
    page = recognise(image)
    assert page.texts == [PHRASES['Cyrillic'], '\ufffd']
    assert [error.split()[-1] for error in page.errors] == ['tesseract-ocr-script-hebr']
    with pytest.raises(InputError, match="no model 'xyz'"):
        check_language('xyz')

    (tmp_path / 'heb.traineddata').write_text('corrupt')
    page = recognise(image)
    assert page.texts == [PHRASES['Cyrillic'], '\ufffd']
    assert 'Tesseract failed' in page.errors[0]


def test_recognise_currency_signs_without_tesseract(monkeypatch):
    monkeypatch.setenv('PATH', '')
    lines = ['Total ₹1,100 paid', 'Price 250 ₽ each', 'From ₩9,000 or $7', 'Only ₪45 or €12']
    page = recognise(np.vstack([render_line(line) for line in lines]))
    assert (page.texts, page.errors) == (lines, ())


def test_recognise_rules_bar_codes_and_formulas_report_no_script(monkeypatch):
    monkeypatch.setenv('PATH', '')
    text = (
        'Name: ____________________\nIndex . . . . . . . . . . . . . . 15\nwith α = 0.05 and 3 μm'
    )
    image = render_texts({(30, 10): text})
    image[170:220, 40:440] = np.random.default_rng(0).choice([0, 255], 200).repeat(2)[:, None]
    page = recognise(image)
    assert page.errors == ()
    assert any('Name' in text for text in page.texts)


def test_check_language_without_tesseract_names_package(monkeypatch):
    monkeypatch.setenv('PATH', '')
    check_language('en+de')
    with pytest.raises(InputError, match='apt install tesseract-ocr-kor'):
        check_language('ko')


@pytest.mark.parametrize(
    ('visual', 'logical'),
    [
        ('LAST one two FIRST_PART', 'FIRST_PART one two LAST'),
        ('LAST ,2026 FIRST', 'FIRST 2026, LAST'),
        ('see number TWO 5 ONE in room 7', 'see number ONE 5 TWO in room 7'),
        ('12 STREET', 'STREET 12'),
    ],
)
def test_assemble_line_orders_bidirectional_text(visual, logical):
    """Upper case stands for right-to-left text."""
    segments = [
        Segment(word, 'Hebrew' if word.isupper() else None, 0, 0, 1, len(word))
        for word in visual.split()
    ]
    assert assemble_line(segments).text == logical
