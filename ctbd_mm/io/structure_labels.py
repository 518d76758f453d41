"""Role and table labels as flat records on units, shared by annotation, LabelMe and PAGE files.

A record may have a `role`. That of a table cell also has `table`, `row` and `column`, and
optionally `row_span`, `column_span` and `header`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import prefix_errors
from ctbd_mm.structures.blocks import ROLES, join_texts
from ctbd_mm.structures.page import Page
from ctbd_mm.structures.table import Table, TableCell

LABEL_KEYS = 'role', 'table', 'row', 'column', 'row_span', 'column_span', 'header'
_MAX_GRID_SIZE = 1_000_000  # positions of one table

Label = Mapping[str, Any]
_Position = tuple[int, int, int, int]  # row, column, row span, column span


def export_structure_labels(page: Page) -> dict[int, dict[str, Any]]:
    """Return the record of each block that has a role or a cell, by its first unit's index."""
    roles = [block.role for block in page.blocks] or page.roles or []
    labels: dict[int, dict[str, Any]] = {
        chain[0]: {'role': role} for chain, role in zip(page.chains, roles, strict=False) if role
    }
    for table_index, table in enumerate(page.tables):
        for cell, block_indices in zip(table.cells, page.group_blocks_by_cell(table), strict=True):
            label = {'role': 'table', 'table': table_index, 'row': cell.row, 'column': cell.column}
            spans = {'row_span': cell.row_span, 'column_span': cell.column_span}
            label |= {key: span for key, span in spans.items() if span > 1}
            if cell.row < table.header_row_count:
                label['header'] = True
            labels |= {page.chains[index][0]: label for index in block_indices}
    return labels


def apply_structure_labels(page: Page, labels: Mapping[int, Label]) -> Page:
    """Set `page.roles` and `page.tables`. Each block takes the record of its first labelled unit.

    Args:
        page: A page with `chains`.
        labels: Records by unit index.

    Raises:
        InputError: A value is invalid, or two cells overlap.
    """
    roles: list[str | None] = []
    tables: dict[int, dict[_Position, list[int]]] = defaultdict(lambda: defaultdict(list))
    body_rows: dict[int, set[int]] = defaultdict(set)  # with a cell that is no header
    for block_index, chain in enumerate(page.chains):
        unit = next((unit for unit in chain if labels.get(unit)), chain[0])
        label = labels.get(unit, {})
        role = label.get('role')
        with prefix_errors(f'unit {unit}'):
            if role is not None and role not in ROLES:
                raise InputError(f'role must be one of {", ".join(ROLES)}, got {role!r:.40}')
            if label.keys() - {'role'} and role in (None, 'table'):
                role, table_id = 'table', _get_integer(label, 'table', 0, default=0)
                row, column = _get_integer(label, 'row', 0), _get_integer(label, 'column', 0)
                row_span = _get_integer(label, 'row_span', 1, default=1)
                column_span = _get_integer(label, 'column_span', 1, default=1)
                tables[table_id][row, column, row_span, column_span].append(block_index)
                if label.get('header') not in (None, False, True):
                    raise InputError(f'header must be true or false, got {label["header"]!r:.40}')
                if not label.get('header'):
                    body_rows[table_id].add(row)
        roles.append(role)
    built_tables = []
    for table_id, cells in tables.items():
        with prefix_errors(f'table {table_id}'):
            built_tables.append(_build_table(page, cells, body_rows[table_id]))
    return replace(page, roles=roles if any(roles) else None, tables=built_tables or ())


def _get_integer(label: Label, key: str, minimum: int, default: int | None = None) -> int:
    value = label.get(key, default)
    if type(value) not in (int, float) or value % 1 or value < minimum:
        raise InputError(f'{key} must be an integer from {minimum}, got {value!r:.40}')
    return int(value)


def _build_table(
    page: Page, blocks_by_position: Mapping[_Position, Sequence[int]], body_rows: set[int]
) -> Table:
    row_count = max(row + span for row, _, span, _ in blocks_by_position)
    column_count = max(column + span for _, column, _, span in blocks_by_position)
    if row_count * column_count > _MAX_GRID_SIZE:
        raise InputError(f'{row_count} x {column_count} exceeds {_MAX_GRID_SIZE:,} grid positions')
    is_covered = np.zeros((row_count, column_count), bool)
    cells = []
    for (row, column, row_span, column_span), block_indices in sorted(blocks_by_position.items()):
        region = is_covered[row : row + row_span, column : column + column_span]
        if region.any():
            raise InputError(f'the cell at row {row}, column {column} overlaps another')
        region[:] = True
        indices = [unit for index in block_indices for unit in page.chains[index]]
        text = join_texts(page.texts[unit] for unit in indices)
        cells.append(TableCell(row, column, indices, text, row_span, column_span))
    all_indices = sorted(index for indices in blocks_by_position.values() for index in indices)
    header_row_count = min(body_rows, default=row_count)
    if header_row_count == cells[0].row:  # leading rows that are empty are no header
        header_row_count = 0
    return Table(cells, row_count, column_count, all_indices, header_row_count)
