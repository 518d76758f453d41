"""Hand-made pages for the table tests. Text is 10 units high, and a character 5 wide."""

from dataclasses import replace
from functools import cache

import numpy as np

from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.layout.tables import recognize_tables
from ctbd_mm.linker.model.runtime import Runtime
from ctbd_mm.linker.model.weights import load_linker
from ctbd_mm.linker.pipeline import link_pages
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.structures.page import Page

RECEIPT_ROWS = [
    ['Rye bread', '3.20'],
    ['Salted butter', '2.85'],
    ['Green apples', '4.10'],
    ['Black tea', '2.40'],
    ['Honey', '6.75'],
    ['Total', '19.30'],
]


def build_page(phrases, rulings=None):
    """Return a page with one unit for each word of the (text, x, y) phrases."""
    boxes, texts = [], []
    for text, x, y in phrases:
        for word in text.split():
            boxes.append([x, y, x + 5 * len(word), y + 10])
            texts.append(word)
            x += 5 * len(word) + 2.6
    polygons = list(convert_boxes_to_quads(np.array(boxes, float)))
    return Page(polygons, texts, rulings=None if rulings is None else np.array(rulings, float))


def lay_out_rows(rows, lefts, top=0, pitch=16):
    return [
        (text, x, top + index * pitch)
        for index, row in enumerate(rows)
        for text, x in zip(row, lefts, strict=True)
    ]


def draw_grid(xs, ys):
    return [[xs[0], y, xs[-1], y] for y in ys] + [[x, ys[0], x, ys[-1]] for x in xs]


def transform_page(page, homography):
    def transform(points):
        projected = np.column_stack([points, np.ones(len(points))]) @ np.transpose(homography)
        return projected[:, :2] / projected[:, 2:]

    return replace(page, polygons=list(map(transform, page.polygons)))


@cache
def _load_linker():
    return Runtime(load_linker())


def link_page(page):
    return page.with_blocks(link_pages(_load_linker(), [PreprocessedPage.from_page(page)])[0])


def recognize_rows(page):
    """Return the row texts of each table of an unlinked page."""
    return [table.get_row_texts() for table in recognize_tables(link_page(page)).tables]
