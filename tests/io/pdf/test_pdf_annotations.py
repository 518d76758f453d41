from pathlib import Path

import pytest
from pdf_builder import FONT, make_form, make_stream, read_page, read_text, show_text

from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.readers import read_pages

RESOURCES = f'/Resources<</Font<</F{FONT.format("Helvetica", "")}>>>>'
APPEARANCE = make_form(show_text('drawn', 2, 5), f'/BBox[0 0 150 20]{RESOURCES}')


def read_annotated(entries, form='', read=read_text, **options):
    annotation = f'<</Type/Annot/Rect[100 145 250 165]/T(a)/DA(/F 12 Tf){entries}>>'
    catalog = f'/AcroForm<</Fields[3 0 R]{form}>>'
    extras = [annotation, APPEARANCE]
    return read(
        show_text('Name:'), extras=extras, page='/Annots[3 0 R]', catalog=catalog, **options
    )


@pytest.mark.parametrize(
    ('entries', 'expected'),
    [
        ('/Widget/FT/Tx/V(Jane Smith)', 'Jane Smith'),
        ('/Widget/FT/Tx/V<FEFF041804320430043D>', 'Иван'),
        ('/Widget/FT/Tx/V(stored)/AP<</N 4 0 R>>', 'drawn'),
        ('/Widget/FT/Tx/V(AB12)/Ff 16777216/MaxLen 4/AP<</N 4 0 R>>', 'AB12'),
        ('/Widget/FT/Tx/V(abc)/Ff 8192', '***'),
        ('/Widget/FT/Tx/V(hidden)/F 2', ''),
        ('/Widget/FT/Tx/V(printed)/F 36/AP<</N 4 0 R>>', ''),
        ('/Widget/FT/Ch/Ff 131072/V(NO)/Opt[[(SE)(Sweden)][(NO)(Norway)]]', 'Norway'),
        ('/Widget/FT/Btn/V/Yes/AS/Yes/AP<</N<</Yes 4 0 R>>>>', '☑'),
        ('/Widget/FT/Btn/V/Yes', '☑'),
        ('/Widget/FT/Btn/AS/Off', '☐'),
        ('/Widget/FT/Btn/Ff 32768/V/Other/AS/Off', '☐'),
        ('/FreeText/Contents(Typed value)', 'Typed value'),
        ('/Stamp/AP<</N 4 0 R>>', 'drawn'),
        ('/Text/Contents(a closed note)', ''),
    ],
)
def test_annotation_gives_what_viewer_shows(entries, expected):
    assert read_annotated(f'/Subtype{entries}') == f'Name: {expected}'.strip()


def test_value_replaces_appearance_that_form_declares_stale():
    entries = '/Subtype/Widget/FT/Tx/V(stored)/AP<</N 4 0 R>>'
    assert read_annotated(entries, '/NeedAppearances true') == 'Name: stored'


def test_long_value_is_wrapped_into_its_box():
    page = read_annotated(f'/Subtype/FreeText/Contents({"word " * 30})', read=read_page)
    boxes = compute_bounding_boxes(page.polygons[1:])
    assert len(boxes) == 30
    assert (boxes[:, :2] >= (100, 35)).all() and (boxes[:, 2:] <= (252, 55.5)).all()


def test_flattening_keeps_inherited_fonts():
    font = '/Encoding<</Differences[78/G]>>'
    assert read_annotated('/Subtype/Stamp/AP<</N 4 0 R>>', font=font, inherit=True) == 'Game: drawn'


def test_reportlab_field_is_read():
    (page,) = read_pages(Path(__file__).parent / 'samples' / 'reportlab_form.pdf')
    assert page.texts == ['Name:', 'Ada']


def test_check_box_replaces_printed_box_under_it():
    extras = [
        '<</Type/Annot/Subtype/Widget/FT/Btn/T(a)/AS/Yes/Rect[19 148 30 159]>>',
        make_stream('1 beginbfchar<6f><2610>endbfchar'),
    ]
    content = show_text('o Yes') + show_text('o Later', y=100)
    options = dict(
        page='/Annots[3 0 R]', catalog='/AcroForm<</Fields[3 0 R]>>', font='/ToUnicode 4 0 R'
    )
    assert read_text(content, extras=extras, **options) == 'Yes ☐ Later ☑'
