"""What Tesseract really wrote, and the corners of hOCR, ALTO and PAGE."""

import csv
from pathlib import Path

import pandas
import pytest

from ctbd_mm.errors import InputError
from ctbd_mm.io.readers import pages_from_result, read_pages, stream_pages

SAMPLES = Path(__file__).parent / 'samples'
GATE = ['Go', 'to', 'Gate', '007']


def parse_single_page(content):
    (page,) = pages_from_result(content)
    return page


@pytest.mark.parametrize('name', ['gate.tsv', 'gate.hocr', 'gate.xml', 'choices.hocr'])
def test_tesseracts_words_and_lines_are_kept(name):
    page = parse_single_page(SAMPLES / name)
    assert (page.texts, page.lines, page.angle) == (GATE, [[0, 1], [2, 3]], None)


def test_textangle_is_counterclockwise():
    page = parse_single_page(str(SAMPLES / 'turned.hocr'))
    assert page.angle == 270 and page.texts[:2] == ['None', 'of']


@pytest.mark.parametrize('name', ['gate.tsv', 'gate.hocr', 'gate.xml'])
def test_files_concatenated_give_all_their_pages(tmp_path, name):
    (tmp_path / name).write_bytes((SAMPLES / name).read_bytes() * 3)
    assert [page.texts for page in read_pages(tmp_path / name)] == [GATE] * 3
    assert [page.number for page in stream_pages(tmp_path / name, {1, 3})] == [1, 3]


@pytest.mark.parametrize('name', ['gate.tsv', 'gate.hocr', 'gate.xml'])
@pytest.mark.parametrize('encoding', ['utf-16', 'utf-16-be'])
def test_utf_16_is_read_whatever_the_file_declares(name, encoding):
    text = (SAMPLES / name).read_text()
    for declared in 'UTF-8', 'UTF-16':
        assert parse_single_page(text.replace('UTF-8', declared).encode(encoding)).texts == GATE


def read_data_frame(name, **options):
    """As pytesseract makes it."""
    return pandas.read_csv(SAMPLES / name, sep='\t', quoting=csv.QUOTE_NONE, **options)


def test_data_frame_is_rejected_only_where_pandas_changed_a_word():
    assert parse_single_page(read_data_frame('gate.tsv')).texts == GATE
    with pytest.raises(InputError, match=r'made 7\.0 of a word.*Output\.DICT'):
        parse_single_page(read_data_frame('gate.tsv', skiprows=range(5, 9)))
    with pytest.raises(InputError, match='dropped a word'):
        parse_single_page(read_data_frame('turned.tsv'))
    kept = read_data_frame('turned.tsv', dtype={'text': str}, keep_default_na=False)
    assert parse_single_page(kept).texts[0] == 'None'


def test_hocr_gives_the_chosen_reading_and_lines_without_words():
    page = parse_single_page("""<html><body><div class="ocr_page" title="bbox 0 0 99 99">
    <span class="ocr_line" title="bbox 0 0 50 9"><span class="ocrx_word" title="bbox 0 0 50 9"
    ><span class="alternatives"><ins>Sh</ins><del>5h</del></span>ut</span></span>
    <span class="ocr_line" title="bbox 0 10 50 19">the <em>door</em></span>
    <p class="ocr_par" title="bbox 0 20 50 29">now</p></div></body></html>""")
    assert page.texts == ['Shut', 'the door', 'now']


def test_alto_lines_replace_words_without_polygons():
    page = parse_single_page("""<alto><Layout><Page><TextBlock ROTATION="90">
    <TextLine HPOS="1" VPOS="2" WIDTH="30" HEIGHT="4"><String CONTENT="a"/><String CONTENT="b"/>
    </TextLine><TextLine><Shape><Polygon POINTS="0,9 30,7 30,12"/></Shape>
    <String CONTENT="c d" HPOS="0" VPOS="7" WIDTH="30" HEIGHT="5"/></TextLine>
    </TextBlock></Page></Layout></alto>""")
    assert (page.texts, page.angle) == (['a b', 'c d'], 270)
    assert [polygon.tolist() for polygon in page.polygons] == [
        [[1, 2], [31, 2], [31, 6], [1, 6]],
        [[0, 9], [30, 7], [30, 12]],
    ]


def build_element(tag, text, inner='', name=''):
    equivalent = f'<TextEquiv><Unicode>{text}</Unicode></TextEquiv>'
    return f'<{tag} id="{name}"><Coords points="0,0 9,0 9,9"/>{inner}{equivalent}</{tag}>'


def test_page_word_that_is_only_a_space_is_no_unit():
    words = ''.join(build_element('Word', text) for text in 'a b')
    region = build_element('TextRegion', '', build_element('TextLine', 'a b', words))
    page = parse_single_page(f'<PcGts><Page orientation="90">{region}</Page></PcGts>')
    assert (page.texts, page.lines, page.angle) == (['a', 'b'], [[0, 1]], 270)


def build_region_reference(name, index):
    return f'<RegionRefIndexed index="{index}" regionRef="{name}"/>'


@pytest.mark.parametrize(
    ('members', 'texts', 'page_order'),
    [
        (
            build_region_reference('a', 2)
            + build_region_reference('c', 0)
            + build_region_reference('b', 1)
            + build_region_reference('image', 3),
            'cba',
            True,
        ),
        (
            '<OrderedGroupIndexed index="1">'
            + build_region_reference('a', 10)
            + build_region_reference('c', 9)
            + '</OrderedGroupIndexed>'
            + build_region_reference('b', 0),
            'bca',
            True,
        ),
        (build_region_reference('c', 0) + build_region_reference('b', 1), 'cba', False),
        (
            build_region_reference('c', 0)
            + '<UnorderedGroupIndexed index="1"><RegionRef regionRef="a"/>'
            '<RegionRef regionRef="b"/></UnorderedGroupIndexed>',
            'cab',
            False,
        ),
    ],
)
def test_reading_order_is_a_label_only_if_it_places_every_region(members, texts, page_order):
    order = f'<ReadingOrder><OrderedGroup>{members}</OrderedGroup></ReadingOrder>'
    regions = ''.join(build_element('TextRegion', name, name=name) for name in 'abc')
    page = parse_single_page(f'<PcGts><Page>{order}{regions}</Page></PcGts>')
    assert ''.join(page.texts[chain[0]] for chain in page.chains) == texts
    assert page.page_order == page_order


def build_hocr(text='a', head='', page_indices=(0,)):
    word = f'<span class="ocrx_word" title="bbox 0 0 9 9">{text}</span>'
    pages = ''.join(f'<div class="ocr_page" title="ppageno {i}">{word}</div>' for i in page_indices)
    return f'<html><head>{head}</head><body>{pages}</body></html>'


def test_hocr_ppageno_gives_the_page_number():
    pages = pages_from_result(build_hocr(page_indices=[2, 6]))
    assert [page.number for page in pages] == [3, 7]


@pytest.mark.parametrize(
    ('charset', 'text'), [('windows-1252', '“Café”'), ('koi8-r', 'Иван'), ('Shift_JIS', '入口')]
)
@pytest.mark.parametrize(
    'head',
    ['<meta charset="{}">', '<meta http-equiv="Content-Type" content="text/html;charset={}"/>'],
)
def test_hocr_meta_charset_decodes_the_file(charset, text, head):
    content = build_hocr(text, head.format(charset))
    for form in content, *map(content.encode, [charset, 'utf-8-sig', 'utf-16']):
        assert parse_single_page(form).texts == [text]


@pytest.mark.parametrize('element', ['Page', 'ComposedBlock', 'TextBlock', 'TextLine', 'String'])
def test_alto_rotation_is_inherited_from_the_innermost_element(element):
    content = """<alto><Layout ROTATION="180"><Page><ComposedBlock><TextBlock><TextLine>
    <String CONTENT="a" HPOS="0" VPOS="0" WIDTH="5" HEIGHT="30"/>
    </TextLine></TextBlock></ComposedBlock></Page></Layout></alto>"""
    assert (
        parse_single_page(content.replace(f'<{element}', f'<{element} ROTATION="90"')).angle == 270
    )
