import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typesetting import typeset, typeset_fragments

from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.linker.pipeline import arrange_page, build_blocks
from ctbd_mm.structures.page import Page, TextStyle


def assemble_block(boxes, texts):
    (block,) = arrange_page(Page(parse_polygons(boxes), texts, chains=[list(range(len(texts)))]))
    return block


@pytest.mark.parametrize(
    ('written', 'text'),
    [
        ('we keep a rec-/ord of them', 'we keep a record of them'),
        ('this is well-/known here', 'this is well-known here'),
        ('they were there-/fore late', 'they were therefore late'),
        ('her mother-in-/law came', 'her mother-in-law came'),
        ('send an e-/mail today', 'send an e-mail today'),
        ('the trans-/Atlantic cable', 'the trans-Atlantic cable'),
        ('ONE REC-/ORD ONLY', 'ONE RECORD ONLY'),
        ('the years 1914-/1918 were hard', 'the years 1914-1918 were hard'),
        ('both pre-/and post-war', 'both pre- and post-war'),
        ('over one thous-/and men', 'over one thousand men'),
        ('it rained -/then it snowed', 'it rained - then it snowed'),
        ('a life-long and life-/long friend', 'a life-long and life-long friend'),
        ('wir danken für den Be-/such gestern', 'wir danken für den Besuch gestern'),
        ('ein neues Ge⸗/ſetz wurde', 'ein neues Geſetz wurde'),
        ('this is well\xad/known here', 'this is wellknown here'),
        ('большая биб-/лиотека', 'большая библиотека'),
    ],
)
def test_hyphen_at_line_end_is_resolved(written, text):
    block = assemble_block(*typeset((0, 0, written)))
    assert block.text == text
    assert block.line_texts == written.split('/')


def test_hyphen_inside_line_is_kept():
    assert assemble_block(*typeset((0, 0, 'a rec- ord'))).text == 'a rec- ord'


@pytest.mark.parametrize(
    'written',
    [
        'วัน|นี้|เรา|จะ|ไป ซื้|อผัก',
        '내일 아|침|에 시|장|에서 과|일|을 삽니다',
        '우리는 매일 아침 시장에 간다',
        'при|вет всем на|шим дру|зьям сегодня',
        'Hel|lo',
        'the har|bour of|fice keeps a record|.',
    ],
)
def test_touching_fragments_get_no_space(written):
    assert assemble_block(*typeset_fragments(written)).text == written.replace('|', '')


@pytest.mark.parametrize('written', ['keep|this|gate|closed', 'bitte|das|Tor|immer|gut|schließen'])
def test_padded_words_keep_spaces(written):
    assert assemble_block(*typeset_fragments(written)).text == written.replace('|', ' ')


@pytest.mark.parametrize(
    ('cap', 'rest', 'opening'),
    [('V', 'isitors', 'Visitors'), ('A', 'fter', 'After'), ('A', 'ferry', 'A ferry')],
)
def test_drop_cap_joins_word_and_line(cap, rest, opening):
    boxes, texts = typeset((70, 0, f'{rest} came by/the north pier'))
    block = assemble_block([[0, 0, 60, 70], *boxes], [cap, *texts])
    assert block.line_texts == [f'{opening} came by', 'the north pier']


def test_lines_follow_rows_and_character_columns():
    assert assemble_block(*typeset((0, 0, 'Way out/to/go/west now'))).lines == [
        [0, 1],
        [2],
        [3],
        [4, 5],
    ]
    boxes = [[x, y, x + 20, y + 20] for x in (30, 0) for y in (0, 22, 44)]
    assert assemble_block(boxes, list('明日は海へ行')).line_texts == ['明日は', '海へ行']


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text('aA-. \n海한กั', max_size=4), min_size=1, max_size=8), st.integers(0, 999))
def test_assembly_changes_only_spaces_and_hyphens(texts, seed):
    corners = np.random.default_rng(seed).integers(0, 4, (len(texts), 2)) * 20
    block = assemble_block(np.hstack([corners, corners + 20]), texts)
    written = ''.join(''.join(texts).split())
    assert [unit for line in block.lines for unit in line] == block.indices
    assert ''.join(block.line_texts).replace(' ', '') == written
    assert block.text.replace(' ', '').replace('-', '') == written.replace('-', '')
    assert block.text == ' '.join(block.text.split())


def test_pdf_words_keep_narrow_spaces():
    boxes, texts = typeset_fragments('ประยุกต์ น้ำ', space=2)
    page = Page(parse_polygons(boxes), texts, chains=[[0, 1]])
    assert arrange_page(page)[0].text == 'ประยุกต์น้ำ'
    page.styles = [TextStyle(20)] * 2
    assert arrange_page(page)[0].text == 'ประยุกต์ น้ำ'


def test_build_blocks_keeps_order_of_chains_and_skips_other_units():
    boxes, texts = typeset((0, 0, 'keep a rec-/ord of them'))
    blocks = build_blocks(Page(parse_polygons(boxes), texts), [[5], [1, 2, 3]])
    assert [(b.text, b.lines) for b in blocks] == [('them', [[5]]), ('a record', [[1, 2], [3]])]
