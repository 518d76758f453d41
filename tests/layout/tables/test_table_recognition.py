from dataclasses import replace
from itertools import chain, product

import numpy as np
import pytest
from table_pages import (
    RECEIPT_ROWS,
    build_page,
    draw_grid,
    lay_out_rows,
    link_page,
    recognize_rows,
    transform_page,
)

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.layout.tables import load_table_weights, recognize_tables
from ctbd_mm.linker.model.weights import BUNDLED_WEIGHTS
from ctbd_mm.linker.pipeline import build_blocks
from ctbd_mm.structures.page import Page, TextStyle
from ctbd_mm.synthesis.tables import generate_table_page

HARVEST = [
    ['Variety', 'Trees', 'Crates', 'Price'],
    ['Discovery', '12', '31', '4.50'],
    ['Russet', '8', '17', '5.25'],
    ['Bramley', '15', '54', '3.80'],
]
PROSE = [
    'The pickers came on four weekends and filled more',
    'crates than in any year since the orchard was first',
    'planted. A mild spring helped, and so did the hives',
    'that now stand by the hedge on the northern side of',
    'the lower field.',
]


def build_receipt():
    heading = [('CORNER GROCERY', 60, 0), ('14 Mill Lane', 66, 16)]
    rows = [(name, 0, 50 + 16 * index) for index, (name, _) in enumerate(RECEIPT_ROWS)]
    rows += [(row[1], 190 - 5 * len(row[1]), 50 + 16 * i) for i, row in enumerate(RECEIPT_ROWS)]
    return build_page([*heading, *rows, ('Thank you for your visit', 40, 170)])


def get_spans(table):
    cells = [cell for cell in table.cells if cell.row_span * cell.column_span > 1]
    return {cell.text: (cell.row_span, cell.column_span) for cell in cells}


def test_recognize_tables_between_paragraphs_takes_only_the_table():
    above, below = (lay_out_rows([[line] for line in PROSE], [0], top, 12) for top in (0, 160))
    page = link_page(build_page([*above, *lay_out_rows(HARVEST, [0, 90, 140, 200], 78), *below]))
    result = recognize_tables(page)
    (table,) = result.tables
    assert table.get_row_texts() == HARVEST
    assert table.header_row_count == 1
    assert [block.text for block in result.blocks] == [
        ' '.join(PROSE),
        *chain(*HARVEST),
        ' '.join(PROSE),
    ]
    assert table.block_indices == list(range(1, 17))


@pytest.mark.parametrize('degrees', [0, -6, 3, 25, 90, 180, 270])
@pytest.mark.parametrize('keystone', [0, 6e-4])
def test_recognize_tables_on_photographed_receipt_ties_items_to_amounts(degrees, keystone):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    homography = [[cos, -sin, 300], [sin, cos, 300], [0, 0, 1]] @ np.array(
        [[1, 0, 0], [0, 1, 0], [keystone, keystone, 1]]
    )
    assert recognize_rows(transform_page(build_receipt(), homography)) == [RECEIPT_ROWS]


def test_recognize_tables_with_axis_aligned_boxes_of_skewed_scan_keeps_rows():
    page = transform_page(build_receipt(), [[1, -0.05, 20], [0.05, 1, 0], [0, 0, 1]])
    boxes = np.array([[*quad.min(0), *quad.max(0)] for quad in page.polygons])
    assert recognize_rows(replace(page, polygons=list(convert_boxes_to_quads(boxes)))) == [
        RECEIPT_ROWS
    ]


def test_recognize_tables_with_wrapped_cells_joins_their_lines():
    lines = [
        ['Task', 'Description', 'Hours'],
        ['Pruning', 'Cut back the old wood and clear the', '12'],
        ['', 'branches from the paths', ''],
        ['Mowing', 'Keep the grass short between the rows of', '30'],
        ['', 'trees until the end of August', ''],
        ['Picking', 'Fill the crates', '45'],
    ]
    rulings = [[-4, y, 300, y] for y in (-4, 12, 86)]
    assert recognize_rows(build_page(lay_out_rows(lines, [0, 60, 270], pitch=14), rulings)) == [
        [
            lines[0],
            ['Pruning', 'Cut back the old wood and clear the branches from the paths', '12'],
            [
                'Mowing',
                'Keep the grass short between the rows of trees until the end of August',
                '30',
            ],
            lines[5],
        ]
    ]


def test_recognize_tables_with_missing_rulings_gives_spans():
    rows = [
        ['Field', 'Crates', ''],
        ['', 'Early', 'Late'],
        ['Upper', '12', '31'],
        ['', '8', '17'],
        ['Lower', '15', '54'],
    ]
    rulings = draw_grid([-5, 55, 175], [-5, 35, 75, 95])
    rulings += [[115, 15, 115, 95], [55, 15, 175, 15], [55, 55, 175, 55]]
    page = link_page(build_page(lay_out_rows(rows, [0, 60, 120], pitch=20), rulings))
    (table,) = recognize_tables(page).tables
    assert table.get_row_texts() == rows
    assert get_spans(table) == {'Field': (2, 1), 'Crates': (1, 2), 'Upper': (2, 1)}
    assert table.header_row_count == 2


def test_recognize_tables_with_centered_group_header_spans_its_columns():
    rows = [['Variety', '2024', '2025', '2026', '2027']]
    rows += [[name, '12.5', '31.0', '17.2', '40.8'] for name in ('Russet', 'Bramley', 'Discovery')]
    phrases = [('Yield', 157.5, 0), *lay_out_rows(rows, [0, 85, 135, 185, 235], 16)]
    rulings = [[-4, y, 262, y] for y in (-4, 29, 78)]
    (table,) = recognize_tables(link_page(build_page(phrases, rulings))).tables
    assert get_spans(table) == {'Variety': (2, 1), 'Yield': (1, 4)}


def test_recognize_tables_with_blank_ruled_rows_keeps_them():
    rulings = draw_grid([-5, 85, 135, 195, 245], range(-5, 116, 20))
    page = build_page(lay_out_rows(HARVEST, [0, 90, 140, 200], pitch=20), rulings)
    assert recognize_rows(page) == [[*HARVEST, [''] * 4, [''] * 4]]


def test_recognize_tables_with_underlined_line_keeps_its_cell_whole():
    rows = [
        ['Source', 'Year', 'Pages'],
        ['Annual report of the', '2024', '48'],
        ['orchard trust', '', ''],
    ]
    phrases = [
        *lay_out_rows(rows[:1], [0, 110, 160]),
        *lay_out_rows(rows[1:], [0, 110, 160], 20, 12),
    ]
    phrases += lay_out_rows([['Minutes', '2025', '12']], [0, 110, 160], 52)
    rulings = [*draw_grid([-5, 105, 155, 200], [-5, 15, 47, 67]), [0, 29, 93, 29]]
    assert recognize_rows(build_page(phrases, rulings))[0][1] == [
        'Annual report of the orchard trust',
        '2024',
        '48',
    ]


@pytest.mark.parametrize('degrees', [90, 45])
def test_recognize_tables_with_rotated_headers_assigns_them_to_columns(degrees):
    headers = ['White loaves', 'Rye loaves', 'Seeded rolls', 'Fruit buns']
    body = [[name, '60', '24', '80', '36'] for name in ('Mill Lane', 'High Street', 'The Green')]
    lefts = [0, 80, 110, 140, 170]
    page = build_page([('Shop', 0, 70), *lay_out_rows(body, lefts, 90, 18)])
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    for text, x in zip(headers, lefts[1:], strict=True):
        rotated = transform_page(
            build_page([(text, 0, -5)]), [[cos, sin, x + 5], [-sin, cos, 78], [0, 0, 1]]
        )
        page = Page(page.polygons + rotated.polygons, page.texts + rotated.texts)
    assert recognize_rows(page) == [[['Shop', *headers], *body]]


def test_recognize_tables_with_menu_sections_side_by_side_reads_each_after_its_title():
    sections = {'Breakfast': RECEIPT_ROWS[:4], 'Afternoon': RECEIPT_ROWS[1:5]}
    phrases = [(title, 190 * index, 0) for index, title in enumerate(sections)]
    for index, rows in enumerate(sections.values()):
        phrases += lay_out_rows(rows, [190 * index, 190 * index + 125], 26, 18)
    page = build_page(phrases)
    for title in 0, 1:
        page.polygons[title] = (
            page.polygons[title] - page.polygons[title][0]
        ) * 1.5 + page.polygons[title][0]
    # The linker's worst order: both titles, then one block for each row across both sections.
    rows = {
        y: [i for i, quad in enumerate(page.polygons) if quad[0, 1] == y] for y in (26, 44, 62, 80)
    }
    result = recognize_tables(page.with_blocks(build_blocks(page, [[0], [1], *rows.values()])))
    expected = [text for title, rows in sections.items() for text in [title, *chain(*rows)]]
    assert [block.text for block in result.blocks] == expected


def test_recognize_tables_with_right_to_left_text_starts_at_the_right_column():
    rows = [
        ['מחיר', 'כמות', 'פריט'],
        ['3.20', '12', 'לחם'],
        ['2.85', '8', 'חמאה'],
        ['4.10', '15', 'תפוחים'],
    ]
    phrases = [(text, x - 5 * len(text), y) for text, x, y in lay_out_rows(rows, [40, 100, 180])]
    assert recognize_rows(build_page(phrases)) == [[row[::-1] for row in rows]]


def test_recognize_tables_with_tagged_cells_follows_the_tags():
    page = build_page(lay_out_rows(HARVEST, [0, 90, 140, 200]))
    cell_ids = [*range(12), *range(8, 12)]  # the last two lines are one row
    styles = [TextStyle(10, tags=('Table', 'TR', 'TD'), tag_id=index) for index in cell_ids]
    (rows,) = recognize_rows(replace(page, styles=styles))
    assert rows == [*HARVEST[:2], ['Russet Bramley', '8 15', '17 54', '5.25 3.80']]


def test_recognize_tables_with_indented_note_keeps_it_apart_from_the_next_row():
    rows = [['Salted butter and rye bread', '2.85'], ['Green apples from the valley', '4.10']]
    phrases = [
        *lay_out_rows(rows, [0, 180]),
        ('2 @ 2.05', 50, 32),
        ('Total', 0, 48),
        ('6.95', 180, 48),
    ]
    assert recognize_rows(build_page(phrases)) == [[*rows, ['2 @ 2.05', ''], ['Total', '6.95']]]


@pytest.mark.parametrize(('row_count', 'table_count'), [(2, 0), (4, 1)])
def test_recognize_tables_in_figure_accepts_only_a_large_full_grid(row_count, table_count):
    rulings = [[-4, y, 230, y] for y in (-4, 13, 16 * row_count)]
    page = link_page(build_page(lay_out_rows(HARVEST[:row_count], [0, 90, 140, 200]), rulings))
    assert recognize_tables(page).tables
    figure = page.with_blocks([replace(block, role='figure') for block in page.blocks])
    assert len(recognize_tables(figure).tables) == table_count


@pytest.mark.parametrize(
    ('values', 'row_count'), [(['Ladders', 'Crates'], 2), (['4.50', '5.25'], 6)]
)
def test_recognize_tables_with_lists_in_ruled_cells_splits_only_numbers(values, row_count):
    names = ['Discovery', 'Russet', 'Bramley', 'Conference', 'Comice']
    phrases = lay_out_rows([['Variety', 'Supplies']], [0, 100])
    phrases += lay_out_rows(list(zip(names, [*values, '', '', ''], strict=True)), [0, 100], 20, 13)
    (rows,) = recognize_rows(build_page(phrases, draw_grid([-5, 95, 200], [-5, 15, 88])))
    assert len(rows) == row_count


def test_recognize_tables_with_blank_columns_keeps_their_headers():
    rows = [['', 'Spring', 'Autumn'], *([name, '', ''] for name, _ in RECEIPT_ROWS[:4])]
    rulings = draw_grid([-5, 145, 215, 285], range(-5, 96, 20))
    assert recognize_rows(build_page(lay_out_rows(rows, [0, 150, 220], pitch=20), rulings)) == [
        rows
    ]


def test_recognize_tables_with_large_grid_reads_row_by_row():
    rows = [[str(1000 + 30 * row + column) for column in range(30)] for row in range(40)]
    assert recognize_rows(build_page(lay_out_rows(rows, range(0, 1200, 40)))) == [rows]


TITLES = [
    'Introduction',
    'Planting the orchard',
    'Soil and water',
    'Pests',
    'The harvest',
    'Storage and sale',
    'Index',
]
NOT_TABLES = {
    'columns': lay_out_rows([[line, line] for line in PROSE * 3], [0, 260], pitch=12),
    'list': lay_out_rows([[f'{n + 1}.', title] for n, title in enumerate(TITLES)], [0, 22]),
    'contents': lay_out_rows(
        [[title, str(11 + 9 * n)] for n, title in enumerate(TITLES)], [0, 300]
    ),
    'form': lay_out_rows(
        [
            ['Name:', 'Ada Finch'],
            ['Date:', '3 May 2026'],
            ['Phone:', '555-0134'],
            ['Subject:', 'Ladders'],
        ],
        [0, 70],
        pitch=24,
    ),
    'sign': [
        ('NO PARKING', 10, 0),
        ('8 am to 6 pm', 6, 14),
        ('Monday to Friday', 0, 28),
        ('Fine 50', 20, 42),
    ],
}


@pytest.mark.parametrize('name', NOT_TABLES)
def test_recognize_tables_without_table_returns_the_page(name):
    page = link_page(build_page(NOT_TABLES[name]))
    assert recognize_tables(page) is page


def assert_invariants(page, result):
    assert sorted(chain(*result.chains)) == sorted(
        i for block in page.blocks for i in block.indices
    )
    for table in result.tables:
        blocks = [result.blocks[index] for index in table.block_indices]
        assert {block.role for block in blocks} == {'table'}
        assert [i for b in blocks for i in b.indices] == [i for c in table.cells for i in c.indices]
        cell_ids = {unit: index for index, cell in enumerate(table.cells) for unit in cell.indices}
        assert all(len({cell_ids[unit] for unit in block.indices}) == 1 for block in blocks)
        positions = [(cell.row, cell.column) for cell in table.cells]
        assert positions == sorted(positions)
        slots = [
            slot
            for c in table.cells
            for slot in product(
                range(c.row, c.row + c.row_span), range(c.column, c.column + c.column_span)
            )
        ]
        assert len(set(slots)) == len(slots)
        assert set(slots) <= set(product(range(table.row_count), range(table.column_count)))
        assert table.header_row_count < table.row_count


def test_recognize_tables_on_unseen_generated_pages_finds_the_cells():
    match_count = total = 0
    for seed in range(10**7, 10**7 + 60):
        page = generate_table_page(seed)
        unlabelled = replace(page.with_blocks(page.blocks), tables=())
        result = recognize_tables(unlabelled)
        assert_invariants(page, result)
        gt, pred = ({tuple(c.indices) for t in p.tables for c in t.cells} for p in (page, result))
        match_count, total = match_count + 2 * len(gt & pred), total + len(gt) + len(pred)
    assert match_count / total > 0.92


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('seed', range(30))
def test_recognize_tables_with_degenerate_boxes_and_rulings_keeps_invariants(seed):
    generator, page = np.random.default_rng(seed), generate_table_page(seed)
    count = len(page.polygons)
    for index in generator.integers(count, size=count // generator.choice([2, 30])):
        quad = page.polygons[index]
        variants = quad[[0] * 4], quad[:3], page.polygons[0], quad * 3, quad + 1e4
        page.polygons[index] = variants[generator.integers(len(variants))]
        page.texts[index] = ['', '7', '...', '\U0001f600'][generator.integers(4)]
    rulings = generator.integers(0, 40, (60, 4)).astype(float)
    rulings[:40, 3] = rulings[:40, 1]
    page = replace(page.with_blocks(page.blocks), tables=(), rulings=rulings)
    assert_invariants(page, recognize_tables(page))


def test_load_table_weights_with_another_model_names_the_file():
    with pytest.raises(InputError, match=r'linker\.safetensors'):
        load_table_weights(BUNDLED_WEIGHTS)
