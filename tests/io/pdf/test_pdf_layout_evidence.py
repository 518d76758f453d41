import numpy as np
import pytest
from pdf_builder import make_form, make_image, read_page, show_text
from PIL import Image

from ctbd_mm.structures.page import TextStyle


def test_styles_have_effective_size_weight_and_slant():
    form = make_form(show_text('big', 10, 20, '/B 10 Tf'), '/BBox[0 0 99 99]/Matrix[2 0 0 2 0 0]')
    sheared = 'BT /F 1 Tf 9 0 3 9 20 90 Tm (sheared) Tj ET '
    page = read_page(show_text('fine', state='/I 12 Tf') + sheared + '/X3 Do', extras=[form])
    assert page.styles == [
        TextStyle(12, False, True, 'Times-Italic'),
        TextStyle(9, False, True, 'Helvetica'),
        TextStyle(20, True, False, 'Helvetica-Bold'),
    ]


def test_tags_are_role_mapped_and_inline_elements_share_their_paragraph_id():
    extras = [
        '<</Type/StructTreeRoot/K[4 0 R 5 0 R]/RoleMap<</Title1/H1>>'
        '/ParentTree<</Nums[0[4 0 R 5 0 R 6 0 R]]>>>>',
        '<</Type/StructElem/S/Title1/P 3 0 R/Pg 7 0 R/K 0>>',
        '<</Type/StructElem/S/P/P 3 0 R/Pg 7 0 R/K[1 6 0 R]>>',
        '<</Type/StructElem/S/Span/P 5 0 R/Pg 7 0 R/K 2>>',
    ]
    marks = ['/P<</MCID 0>>', '/P<</MCID 1>>', '/P<</MCID 2>>', '/Artifact<</Subtype/Footer>>']
    content = ''.join(
        f'{mark}BDC {show_text("a", y=150 - 20 * row)} EMC ' for row, mark in enumerate(marks)
    )
    catalog = '/StructTreeRoot 3 0 R/MarkInfo<</Marked true>>'
    styles = read_page(content, extras=extras, catalog=catalog, page='/StructParents 0').styles
    assert [style.tags for style in styles] == [
        ('H1',),
        ('P',),
        ('P', 'Span'),
        ('Artifact',),
    ]
    assert styles[0].tag_id != styles[1].tag_id == styles[2].tag_id


CELL_EDGES = [[10, 160, 10, 190], [10, 160, 60, 160], [10, 190, 60, 190], [60, 160, 60, 190]]


@pytest.mark.parametrize(
    ('content', 'expected'),
    [
        ('10 50 90 1 re f', [[10, 149.5, 100, 149.5]]),
        (
            '10 10 m 10 40 l 30 10 m 30 40 l 50 10 m 50 40 l S',
            [[x, 160, x, 190] for x in (10, 30, 50)],
        ),
        ('10 10 50 30 re S', CELL_EDGES),
        ('0.8 g 10 10 50 30 re f 12 12 40 12 re f', CELL_EDGES),
        ('1 g 10 10 50 30 re f', []),
        ('q 2 0 0 1 -10 0 cm /X3 Do Q', CELL_EDGES),
    ],
)
def test_rulings_are_visible_edges(content, expected):
    page = read_page(content, extras=[make_form('10 10 25 30 re S')])
    np.testing.assert_allclose(page.rulings, np.reshape(expected, (-1, 4)))
    assert page.graphics.shape == (0, 4)


def test_graphics_are_clipped_images_and_clustered_drawings():
    image = 'q 0 0 40 200 re W n 80 0 0 50 10 10 cm /X3 Do Q '
    triangles = '100 100 m 130 130 l 160 100 l f 162 100 m 180 140 l 200 100 l f'
    page = read_page(image + triangles, extras=[make_image(Image.new('L', (2, 2)))])
    np.testing.assert_allclose(page.graphics, [[10, 140, 40, 190], [100, 60, 200, 100]])
