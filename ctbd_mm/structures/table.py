"""A table as a grid of cells over a page's units."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TableCell:
    """One cell. Grid positions that no cell covers are empty.

    Args:
        row: Index of its first row.
        column: Index of its first column.
        indices: Its units, as indices into `Page.polygons`, in reading order.
        text: Their assembled text.
        row_span: Number of rows that it covers.
        column_span: Number of columns that it covers.
    """

    row: int
    column: int
    indices: list[int]
    text: str
    row_span: int = 1
    column_span: int = 1


@dataclass(frozen=True)
class Table:
    """A table whose cells hold exactly the units of the blocks in `block_indices`.

    Args:
        cells: In row-major order.
        row_count: Number of grid rows.
        column_count: Number of grid columns.
        block_indices: Ascending indices into `Page.blocks`. The table is read at the first.
        header_row_count: Number of leading rows that are column headers.
    """

    cells: list[TableCell]
    row_count: int
    column_count: int
    block_indices: list[int]
    header_row_count: int = 0

    def get_row_texts(self) -> list[list[str]]:
        """Return the text at each grid position; a spanning cell's is at its first position."""
        rows = [[''] * self.column_count for _ in range(self.row_count)]
        for cell in self.cells:
            rows[cell.row][cell.column] = cell.text
        return rows
