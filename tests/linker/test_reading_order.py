from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.evaluation import score_order
from ctbd_mm.geometry.packing import pack_chains
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.linker.pipeline import arrange_page
from ctbd_mm.linker.preprocessing.batch import build_unit_batch
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.linker.reading_order.blocks import measure_blocks
from ctbd_mm.linker.reading_order.xy_cut import COLUMNS, GUTTERS, ROWS, compute_xy_cut_orders
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts import KINDS, generate_layout

PROSE = 'the tide turns early in the year and the boats come in before the light goes '


def build_page(*blocks):
    """Blocks in reading order, as (x, y, width, lines) of prose or as (x, y, text)."""
    boxes, texts, chains = [], [], []
    for x, y, *content in blocks:
        if len(content) == 2:
            width, count = content
            lines = [(PROSE * 3)[4 * row :][: width // 5].strip() for row in range(count)]
            lines[0], lines[-1] = lines[0].capitalize(), lines[-1][: width // 8].strip() + '.'
        else:
            lines = content
        chains.append(list(range(len(boxes), len(boxes) + len(lines))))
        boxes += [
            [x, y + 13 * i, x + 5 * len(line), y + 13 * i + 10] for i, line in enumerate(lines)
        ]
        texts += lines
    return Page(parse_polygons(boxes), texts, chains=chains)


def arrange_chains(page):
    return [block.indices for block in arrange_page(replace(page, chains=page.chains[::-1]))]


def rotate_page(page, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return replace(page, polygons=[p @ [[cos, sin], [-sin, cos]] for p in page.polygons])


PAPER = build_page(
    (90, 0, 'Notes on the Tides of the Northern Harbours'),
    (0, 40, 200, 7),
    (0, 140, 'Methods'),
    (0, 158, 200, 9),
    (220, 40, 200, 4),
    (220, 101, 200, 8),
    (220, 214, 200, 5),
    (0, 300, 420, 3),
)
TABLE = build_page(
    *(
        cell
        for row, (name, lines) in enumerate([('Quay', 3), ('Slipway', 2), ('Dock', 3), ('Pier', 2)])
        for cell in [(0, 52 * row, name), (70, 52 * row, 160, lines), (260, 52 * row, f'{row}4.50')]
    )
)
CLAUSES = build_page(
    *(part for n in range(4) for part in [(0, 50 * n, f'{n + 1}.'), (55, 50 * n, 300, 3 - n % 2)])
)
SPREAD = build_page(
    (0, 0, 240, 9),
    (0, 125, 240, 12),
    (110, 310, '18'),
    (310, 0, 240, 14),
    (310, 190, 240, 7),
    (420, 310, '19'),
)


@pytest.mark.parametrize('degrees', [0, -5, 20])
@pytest.mark.parametrize('page', [PAPER, TABLE, CLAUSES, SPREAD])
def test_order_reads_prose_by_columns_and_tables_by_rows(page, degrees):
    assert arrange_chains(rotate_page(page, degrees)) == page.chains


@pytest.mark.parametrize('page', [PAPER, TABLE])
def test_order_starts_right_to_left_page_on_right(page):
    hebrew = {ord('a') + index: 0x5D0 + index for index in range(26)}
    texts = [text.lower().translate(hebrew) for text in page.texts]
    mirrored = replace(page, polygons=[p * (-1, 1) for p in page.polygons], texts=texts)
    assert arrange_chains(mirrored) == page.chains


def test_order_reads_manga_by_tiers_from_right():
    corners = [(600, 30), (90, 60), (560, 400), (330, 430), (60, 390), (580, 760), (150, 800)]
    boxes = [[x - 26 * i, y, x - 26 * i + 20, y + 100] for x, y in corners for i in range(2)]
    chains = [[2 * index, 2 * index + 1] for index in range(len(corners))]
    page = Page(parse_polygons(boxes), ['どうしたの'] * len(boxes), chains=chains)
    assert arrange_chains(page) == chains


def compute_orders(page):
    batch = build_unit_batch([PreprocessedPage.from_page(page)])
    members, starts = pack_chains(page.chains)
    blocks = measure_blocks(batch.nodes, batch.units.argsort()[members], starts)
    return compute_xy_cut_orders(blocks).orders.tolist()


def test_xy_cut_proposes_rows_and_columns():
    orders = compute_orders(
        build_page((0, 0, 250, 2), *((x, y, 100, 3) for y in (40, 100) for x in (0, 150)))
    )
    assert orders[ROWS] == [0, 1, 2, 3, 4]
    assert orders[COLUMNS] == [0, 1, 3, 2, 4]


def test_xy_cut_finds_gutter_despite_stamp():
    columns = [(x, y, 150, 7) for x in (0, 165, 330) for y in (20, 120, 220)]
    page = build_page((0, 0, PROSE[:28]), (-50, 335, PROSE), *columns)
    page.polygons[0] = parse_polygons([[-40, 200, -30, 350]])[0]
    in_columns = [[block for block in order if block > 1] for order in compute_orders(page)]
    assert in_columns[GUTTERS] == list(range(2, 11)) != in_columns[COLUMNS]
    assert [block for block in arrange_chains(page) if len(block) > 1] == page.chains[2:]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(list(KINDS)), st.integers(0, 10**6))
def test_order_is_independent_of_chain_order(kind, seed):
    page = generate_layout(kind, seed, whole_lines=True)
    actual = arrange_chains(page)
    assert sorted(actual) == sorted(page.chains)
    assert actual == [block.indices for block in arrange_page(page)]


@pytest.mark.parametrize(
    ('kind', 'min_score'), [('document', 88), ('newspaper', 93), ('rows', 95), ('manga', 72)]
)
def test_order_of_generated_pages_is_accurate(kind, min_score):
    pages = [generate_layout(kind, seed, whole_lines=True) for seed in range(25)]
    assert (
        score_order((page.chains, arrange_chains(page)) for page in pages)['order_steps']
        > min_score
    )


def test_order_reads_large_skewed_table_by_rows():
    boxes = [[97 * x, 32 * y, 97 * x + 59, 32 * y + 28] for y in range(40) for x in range(20)]
    quads = np.array(parse_polygons(boxes))
    quads[::3, 1:3, 1] += 2  # a detector's quads may all lean one way on a level page
    chains = [[cell] for cell in range(len(boxes))]
    assert arrange_chains(Page(list(quads), ['1234'] * len(boxes), chains=chains)) == chains
