"""Markdown output, checked by parsing it with a CommonMark parser that has GitHub's extensions."""

from itertools import count, islice

import lxml.html
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ctbd_mm.io.writers.markdown import stream_markdown, to_markdown
from ctbd_mm.io.writers.passages import stream_passages
from ctbd_mm.structures.blocks import Block
from ctbd_mm.structures.page import Page
from ctbd_mm.structures.table import Table, TableCell

PARSER = MarkdownIt('commonmark').enable(['table', 'strikethrough'])
PIECES = [
    *'\\`*_{}[]()#+-.!|<>~&=:$" a1é',
    *['<script>', '</td>', '<!--', '&amp;', '&#35;', '](x)', '[a]: b', '```', '---', '1. ', '***'],
    *['<http://a.b>', '![', '__', '~~', '\n', '\t', '    ', '\xa0'],
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map(''.join).filter(str.split)


def make_block(text, role='text', left=0, **fields):
    polygon = np.array([[left, 0], [left + 100, 0], [left + 100, 10], [left, 10]])
    return Block([0], text, polygon, lines=[[0]], role=role, **fields)


def make_page(*blocks, **fields):
    return Page([np.zeros((4, 2))], blocks=blocks, **fields)


def make_table_page(cells, row_count, column_count, header_row_count=0):
    table = Table(cells, row_count, column_count, [0], header_row_count)
    return make_page(make_block('', 'table'), tables=[table])


def render_page(page):
    return lxml.html.fragment_fromstring(PARSER.render(to_markdown([page])), create_parent=True)


def get_tags(root):
    return [element.tag for element in root.iterdescendants()]


@pytest.mark.parametrize(
    ('role', 'prefix', 'expected_tags'),
    [
        ('text', '', ['p']),
        ('heading', '', ['h1']),
        ('caption', '', ['p', 'em']),
        ('footnote', '', ['blockquote', 'p']),
        ('list_item', '• ', ['ul', 'li']),
        ('list_item', '1. ', ['ol', 'li']),
    ],
)
@settings(max_examples=200, derandomize=True, deadline=None)
@given(text=TEXTS)
def test_markdown_with_markup_in_text_renders_it_literally(role, prefix, expected_tags, text):
    root = render_page(make_page(make_block(prefix + text, role)))
    assert get_tags(root) == expected_tags
    assert root.text_content().split() == text.split()


@pytest.mark.parametrize('column_span', [1, 2])
@settings(max_examples=150, derandomize=True, deadline=None)
@given(text=TEXTS)
def test_markdown_with_markup_in_cell_keeps_the_grid(column_span, text):
    cells = [TableCell(0, 0, [], text, 1, column_span), TableCell(1, 1, [], text)]
    root = render_page(make_table_page(cells, 2, 2, 1))
    actual = [cell.text_content().split() for cell in root.iter('th', 'td')]
    assert actual == [text.split(), *[[]] * (3 - column_span), text.split()]
    assert set(get_tags(root)) <= {'table', 'thead', 'tbody', 'tr', 'th', 'td'}


@pytest.mark.parametrize(
    'text', ['snake_case [12] costs $5 & 3 - 2 > 0', '3.5 mm (see #4)', '-5 °C']
)
def test_markdown_with_harmless_punctuation_adds_no_escapes(text):
    assert to_markdown([make_page(make_block(text))]) == text + '\n'


def test_markdown_writes_every_role_unless_skipped():
    page = make_page(
        make_block('Annual report', 'page_header'),
        make_block('Costs', 'heading', heading_level=2),
        make_block('Figure 1. Rent', 'caption'),
        make_block('1 Unaudited.', 'footnote'),
        make_block('7', 'page_footer'),
    )
    body = '## Costs\n\n*Figure 1. Rent*\n\n> 1 Unaudited.\n'
    assert to_markdown([page]) == f'Annual report\n\n{body}\n7\n'
    assert to_markdown([page], {'page_header', 'page_footer'}) == body


def test_markdown_list_nests_by_indentation_and_keeps_irregular_numbers():
    items = [('1. Pack', 0), ('– tent', 20), ('b) stove', 20), ('2. Leave', 0), ('7. Return', 0)]
    page = make_page(*(make_block(text, 'list_item', left) for text, left in items))
    assert to_markdown([page]).split('\n\n') == [
        '1. Pack',
        '   - tent',
        '   - b) stove',
        '2. Leave',
        '- 7\\. Return\n',
    ]


def test_markdown_list_in_next_column_is_not_nested():
    page = make_page(make_block('• one', 'list_item'), make_block('• two', 'list_item', 300))
    assert to_markdown([page]) == '- one\n\n- two\n'


def test_markdown_list_on_next_page_is_not_nested():
    second_page = make_page(make_block('2. two', 'list_item', 20), number=2)
    markdown = to_markdown([make_page(make_block('1. one', 'list_item')), second_page])
    assert markdown == '1. one\n\n2. two\n'


def test_markdown_table_without_header_has_an_empty_header_row():
    page = make_table_page([TableCell(0, 0, [], 'Tea'), TableCell(0, 1, [], '2.40')], 1, 2)
    assert to_markdown([page]) == '|  |  |\n| --- | --- |\n| Tea | 2.40 |\n'


def test_markdown_table_with_spans_is_html():
    cells = [
        TableCell(0, 0, [], 'Shop', 2),
        TableCell(0, 1, [], 'Sold', 1, 2),
        TableCell(1, 2, [], '4'),
    ]
    assert ''.join(to_markdown([make_table_page(cells, 2, 3, 1)]).split()) == (
        '<table><tr><throwspan="2">Shop</th><thcolspan="2">Sold</th></tr>'
        '<tr><td></td><td>4</td></tr></table>'
    )


def test_passages_join_across_pages_only_on_request():
    pages = [
        make_page(make_block('a bor-'), make_block('1', 'page_footer')),
        make_page(make_block('Map', 'caption'), number=2),
        make_page(make_block('rowed crane', continues=(1, 0), break_type='hyphen'), number=3),
    ]
    assert [passage.text for passage in stream_passages(pages)] == ['a borrowed crane', '1', 'Map']
    within_pages = stream_passages(pages, across_pages=False)
    assert [passage.text for passage in within_pages] == ['a bor-', '1', 'Map', 'rowed crane']


def test_stream_markdown_reads_a_bounded_number_of_pages_ahead():
    numbers = count(1)
    pages = (make_page(make_block(f'Page {number}'), number=number) for number in numbers)
    assert list(islice(stream_markdown(pages), 2)) == ['Page 1\n', '\nPage 2\n']
    assert next(numbers) == 5
