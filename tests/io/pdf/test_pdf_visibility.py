import pytest
from pdf_builder import draw_lines, make_form, make_image, read_text, show_text
from PIL import Image

SHOWN = show_text('shown', y=50)
SECRET = show_text('secret')
BOX = '15 145 60 16 re '
SCAN = 'q 300 0 0 200 0 0 cm /X3 Do Q '
ALPHAS = '/ExtGState<</Half<</ca 0.4>>/Zero<</ca 0>>/Multiply<</BM/Multiply>>>>'


@pytest.mark.parametrize('rotation', [0, 90])
@pytest.mark.parametrize(
    'content',
    [
        SECRET + BOX + 'f ',
        SECRET + '1 g ' + BOX + 'f 0 g ',
        SECRET + '13 w 15 154 m 80 154 l S ',
        SECRET + '5 154 m 40 180 l 90 154 l 40 128 l f ',
        BOX + 'f ' + SECRET,
        show_text('secret', state='1 g'),
        show_text('secret', state='3 Tr'),
        show_text('secret', state='/Zero gs'),
        'q 100 100 50 50 re W n ' + SECRET + 'Q ',
        'q 0 0 m 300 0 l 300 200 l W n ' + SECRET + 'Q ',
        SECRET + 'q 60 0 0 16 15 145 cm /X3 Do Q ',
    ],
)
def test_hidden_text_is_left_out(content, rotation):
    extras = [make_image(Image.new('L', (2, 2), 90))]
    options = dict(extras=extras, resources=ALPHAS, page=f'/Rotate {rotation}')
    assert read_text(content + SHOWN, **options) == 'shown'


@pytest.mark.parametrize(
    'content',
    [
        SHOWN + 'q /Half gs 15 45 60 16 re f Q',
        SHOWN + 'q /Multiply gs 1 1 0 rg 15 45 60 16 re f Q',
        SHOWN + '15 53 60 1 re f',
        SHOWN + '0 0 300 200 re 10 10 280 180 re f*',
        '15 45 60 16 re f ' + show_text('shown', y=50, state='1 g'),
        '15 49 60 7 re W n ' + SHOWN,
        show_text('shown', state='1 g 2 Tr'),
    ],
)
def test_partly_or_transparently_covered_text_is_kept(content):
    assert read_text(content, resources=ALPHAS) == 'shown'


def test_box_over_part_of_word_hides_only_those_glyphs():
    assert read_text(show_text('55556666 ends') + '19 146 27.7 14 re f') == '6666 ends'


def test_text_written_over_whited_out_text_replaces_it():
    content = show_text('100') + show_text('same', 50) + '1 g 0 140 99 30 re f 0 g '
    assert read_text(content + show_text('150') + show_text('same', 50)) == '150 same'


def test_form_bounding_box_clips_through_nested_forms():
    inner = make_form(SECRET + SHOWN, '/BBox[0 0 300 100]')
    outer = make_form('/X3 Do', '/BBox[0 0 300 200]/Matrix[0.5 0 0 0.5 30 30]')
    assert read_text('/X4 Do', extras=[inner, outer]) == 'shown'


@pytest.mark.parametrize('content', [f'/OC /Layer BDC {SECRET} EMC ', '/X4 Do '])
@pytest.mark.parametrize(('state', 'expected'), [('OFF', 'shown'), ('ON', 'secret shown')])
def test_layer_is_read_only_if_it_is_on(content, state, expected):
    extras = ['<</Type/OCG/Name(a)>>', make_form(SECRET, '/BBox[0 0 300 200]/OC 3 0 R')]
    catalog = f'/OCProperties<</OCGs[3 0 R]/D<</{state}[3 0 R]>>>>'
    resources = '/Properties<</Layer 3 0 R>>'
    assert (
        read_text(content + SHOWN, extras=extras, catalog=catalog, resources=resources) == expected
    )


@pytest.mark.parametrize(
    ('annotation', 'expected'),
    [
        ('/Square/C[0 0 0]/IC[0 0 0]', 'shown'),
        ('/Square/C[1 0 0]', 'secret shown'),
        ('/Highlight/C[1 1 0]/QuadPoints[15 161 75 161 15 145 75 145]', 'secret shown'),
    ],
)
def test_only_opaque_annotation_hides_text(annotation, expected):
    page = f'/Annots[<</Type/Annot/Subtype{annotation}/Rect[15 145 75 161]>>]'
    assert read_text(SECRET + SHOWN, page=page) == expected


@pytest.mark.parametrize(
    ('content', 'expected'),
    [
        (SCAN + show_text('Keep the gate', state='3 Tr'), 'Keep the gate'),
        (show_text('Keep the gate') + SCAN, 'Keep the gate'),
        (SCAN + show_text('Keep the gate', state='3 Tr') + '18 145 31 16 re f', 'the gate'),
        (
            SCAN + show_text('Keep the gate', state='3 Tr') + show_text('no', y=50, state='3 Tr'),
            'Keep the gate',
        ),
        (SCAN + show_text('misplaced layer', y=50, state='3 Tr'), 'misplaced layer'),
    ],
)
def test_ocr_layer_is_kept_where_scan_has_ink(content, expected):
    assert read_text(content, extras=[make_image(draw_lines('Keep the gate'))]) == expected


def test_ocr_layer_is_left_out_where_scan_itself_is_blacked_out():
    image = draw_lines('Keep')
    image.paste(0, (150, 110, 400, 165))
    content = SCAN + show_text('Keep', state='3 Tr') + show_text('5555 6666', 55, state='3 Tr')
    assert read_text(content, extras=[make_image(image)]) == 'Keep'
