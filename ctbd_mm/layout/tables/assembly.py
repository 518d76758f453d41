"""A page's blocks and tables from the recognized grids."""

from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from ctbd_mm.geometry.packing import Chains, unpack_chains
from ctbd_mm.layout.roles import update_block
from ctbd_mm.layout.tables.cells import Grid
from ctbd_mm.layout.tables.grid import Region
from ctbd_mm.layout.tables.neighbors import UP, expand_ranges
from ctbd_mm.layout.tables.segments import Segments
from ctbd_mm.linker.pipeline import build_blocks
from ctbd_mm.structures.blocks import Block, join_texts
from ctbd_mm.structures.page import Page
from ctbd_mm.structures.table import Table, TableCell

MAX_TITLE_GAP = 4.0  # in text heights
MAX_LINE_OFFSET = 0.5  # between the centers of one line's segments, in their text heights


class TableLayout(NamedTuple):
    """A table before its blocks exist. Cells are in row-major order."""

    extents: list[list[int]]  # first column, first row, last column, last row
    chains: Chains  # each cell's units in reading order
    row_count: int
    column_count: int
    header_row_count: int
    box: np.ndarray  # in the frame of the segments
    title_unit: int  # a unit of the text directly above the table, or -1


def order_cell_units(segments: Segments, region: Region, grid: Grid) -> TableLayout:
    """Sort the cells by row and column, and each cell's units by line."""
    cell_order = np.lexsort(grid.extents[:, :2].T)
    ranks = cell_order.argsort()[grid.cell_ids]
    (x, y), rotations = region.centers.T, segments.rotations[region.indices]
    across, along = np.where(rotations, [rotations * x, -rotations * y], [y, x])
    order = np.lexsort((across, ranks))
    sizes = segments.sizes[region.indices[order]]
    starts_line = np.diff(across[order]) > MAX_LINE_OFFSET * np.maximum(sizes[1:], sizes[:-1])
    line_ids = np.concatenate([[0], (starts_line | (np.diff(ranks[order]) > 0)).cumsum()])
    order = order[np.lexsort((along[order], line_ids))]
    indices = region.indices[order]
    owners, positions = expand_ranges(segments.starts[indices], segments.stops[indices] - 1)
    offsets = ranks[order][owners].searchsorted(np.arange(len(cell_order)))
    chains = unpack_chains(segments.units[positions], offsets)
    column_count, row_count = grid.owners.shape
    box = np.hstack([region.cores[:, :2].min(0), region.cores[:, 2:].max(0)])
    extents, title_unit = grid.extents[cell_order].tolist(), _find_title_unit(segments, region, box)
    return TableLayout(
        extents, chains, row_count, column_count, grid.header_row_count, box, title_unit
    )


def _find_title_unit(segments: Segments, region: Region, box: np.ndarray) -> int:
    above = segments.neighbors[region.indices[region.neighbors[:, UP] < 0], UP]
    above = above[above >= 0]
    if not len(above):
        return -1
    nearest = above[segments.boxes[above, 3].argmax()]
    if not 0 < box[1] - segments.boxes[nearest, 3] < MAX_TITLE_GAP:
        return -1
    return int(segments.units[segments.stops[nearest] - 1])


def _order_parts(
    parts: list[tuple[int, list[int]]], layouts: list[TableLayout]
) -> list[tuple[int, list[int]]]:
    """Keep one of each table's parts: the first, or one directly after the table's title.

    The linker may read the titles of tables that stand side by side as one row. Its order stands
    for a table with nothing beside it.

    Args:
        parts: The page's runs of units in the linker's order, each with its table's index or -1.
    """
    part_of_unit = {
        unit: index for index, (key, run) in enumerate(parts) if key < 0 for unit in run
    }
    keys = {index: (index, -1) for index, (key, _) in enumerate(parts) if key < 0}
    first_parts = {key: index for index, (key, _) in reversed(list(enumerate(parts))) if key >= 0}
    tops, bottoms = np.array([layout.box for layout in layouts])[:, 1::2].T
    overlap_counts = np.sort(tops).searchsorted(bottoms) - np.sort(bottoms).searchsorted(tops)
    for table_id, index in first_parts.items():
        title = (
            part_of_unit.get(layouts[table_id].title_unit) if overlap_counts[table_id] > 1 else None
        )
        keys[index] = index if title is None else title, index
    return [parts[index] for index in sorted(keys, key=keys.__getitem__)]


def attach_tables(page: Page, layouts: list[TableLayout]) -> Page:
    """Return `page` with these tables, and with each of their blocks inside one cell.

    A cell keeps the linker's blocks if they hold exactly its units in order; otherwise it becomes
    one new block. A table's blocks move to the position of the first of them.
    """
    block_ids = [-1] * len(page.polygons)
    for block_id, block in enumerate(page.blocks):
        for unit in block.indices:
            block_ids[unit] = block_id
    table_ids = [-1] * len(page.polygons)
    for table_id, layout in enumerate(layouts):
        for unit in chain.from_iterable(layout.chains):
            table_ids[unit] = table_id

    def split_cell(units: list[int]) -> Chains:
        runs = [(key, list(run)) for key, run in groupby(units, block_ids.__getitem__)]
        is_intact = all(run == page.blocks[key].indices for key, run in runs)
        return [run for _, run in runs] if is_intact else [units]

    cell_chains = [list(map(split_cell, layout.chains)) for layout in layouts]
    chains: Chains = []
    table_starts: dict[int, int] = {}
    parts = [
        (table_id, list(run))
        for block in page.blocks
        for table_id, run in groupby(block.indices, table_ids.__getitem__)
    ]
    for table_id, units in _order_parts(parts, layouts):
        if table_id < 0:
            chains.append(units)
        else:
            table_starts[table_id] = len(chains)
            chains += chain.from_iterable(cell_chains[table_id])

    sources = [page.blocks[block_ids[units[0]]] for units in chains]
    changed = [
        units for units, source in zip(chains, sources, strict=True) if units != source.indices
    ]
    rebuilt = iter(build_blocks(page, changed))
    blocks = []
    for units, source in zip(chains, sources, strict=True):
        role, level = (
            ('table', None) if table_ids[units[0]] >= 0 else (source.role, source.heading_level)
        )
        block = source if units == source.indices else next(rebuilt)
        if block is not source or role != source.role:
            block = update_block(block, score=source.score, role=role, heading_level=level)
        blocks.append(block)
    tables = [
        _build_table(layouts[table_id], cell_chains[table_id], blocks, start)
        for table_id, start in table_starts.items()
    ]
    return replace(page.with_blocks(blocks), tables=tables)


def _build_table(
    layout: TableLayout, cell_chains: list[Chains], blocks: list[Block], start: int
) -> Table:
    cells, stop = [], start
    for (column, row, last_column, last_row), units, parts in zip(
        layout.extents, layout.chains, cell_chains, strict=True
    ):
        text = join_texts(block.text for block in blocks[stop : stop + len(parts)])
        cells.append(
            TableCell(row, column, units, text, last_row - row + 1, last_column - column + 1)
        )
        stop += len(parts)
    return Table(
        cells,
        layout.row_count,
        layout.column_count,
        list(range(start, stop)),
        layout.header_row_count,
    )
