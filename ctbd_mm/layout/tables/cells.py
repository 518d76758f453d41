"""The cells of a table region, with their row and column spans."""

from dataclasses import dataclass

import numpy as np

from ctbd_mm.geometry.components import label_connected_components
from ctbd_mm.layout.tables.grid import Region, X, Y, find_grid_edges, get_adjacent_pairs

MIN_SPANNING_SCORE = 0.7  # `same_cell` of an edge that crosses a separator
MIN_RULED_RATIO = 0.4  # of a separator, for its unruled parts to indicate spans
MIN_ALIGNED_RATIO = 0.75  # of the unruled rows between two rulings
MIN_UNRULED_CELL_COUNT = 4
MAX_SLOTS_PER_SEGMENT = 20  # a sparser grid is scattered text


@dataclass
class Grid:
    """Cells that don't overlap.

    Args:
        owners: (columns, rows) index of the cell that covers each slot, or -1.
        extents: (C, 4) first column, first row, last column and last row of each cell.
        cell_ids: (N,) the cell of each of the region's segments.
        header_row_count: Number of leading rows that are column headers.
    """

    owners: np.ndarray
    extents: np.ndarray
    cell_ids: np.ndarray
    header_row_count: int = 0

    def try_extend(self, cell: int, axis: int, first: int, last: int) -> bool:
        """Make the cell cover `[first, last]` along `axis` if those slots exist and are free."""
        extent = self.extents[cell].copy()
        extent[axis::2] = min(first, extent[axis]), max(last, extent[axis + 2])
        if first < 0 or last >= self.owners.shape[axis]:
            return False
        slots = self.owners[extent[0] : extent[2] + 1, extent[1] : extent[3] + 1]
        if ((slots >= 0) & (slots != cell)).any():
            return False
        slots[:], self.extents[cell] = cell, extent
        return True


def build_grid(region: Region) -> Grid | None:
    """Return the region's cells, or None if they form no table."""
    edges = find_grid_edges(region, X), find_grid_edges(region, Y)
    if (len(edges[X]) - 1) * (len(edges[Y]) - 1) > MAX_SLOTS_PER_SEGMENT * len(region.indices):
        return None
    edges = edges[X], _drop_separators_inside_boxes(region, edges)
    shape = len(edges[X]) - 1, len(edges[Y]) - 1
    if shape[Y] < 2:
        return None
    is_ruled = _find_ruled_borders(region, edges, X), _find_ruled_borders(region, edges, Y)
    if shape[X] == 1 and (shape[Y] < 3 or is_ruled[Y].mean() < 0.7):
        return None
    grid = _assign_segments(region, edges, is_ruled)
    if len(grid.extents) < MIN_UNRULED_CELL_COUNT and not is_ruled[Y].any():
        return None
    first_rows = grid.extents[grid.cell_ids, Y]
    is_header = np.bincount(first_rows, region.in_header - 0.5, shape[Y]) > 0
    grid.header_row_count = int(is_header.argmin())
    for axis in X, Y:
        _extend_across_missing_rulings(grid, is_ruled[axis], axis)
    _extend_headers(grid, region, edges[X])
    for axis in X, Y:
        _drop_redundant_separators(grid, axis)
    return grid if grid.owners.shape[Y] > 1 else None


def _drop_redundant_separators(grid: Grid, axis: int) -> None:
    """Merge each row or column that only continues spanning cells into the previous one."""
    is_kept = (grid.owners < 0).all(1 - axis)
    is_kept[grid.extents[:, axis]] = True
    grid.owners = grid.owners.compress(is_kept, axis)
    grid.extents[:, axis::2] = is_kept.cumsum()[grid.extents[:, axis::2]] - 1
    if axis == Y:
        grid.header_row_count = int(is_kept[: grid.header_row_count].sum())


def _find_ruled_borders(
    region: Region, edges: tuple[np.ndarray, np.ndarray], axis: int
) -> np.ndarray:
    """Return whether a ruling lies between each slot and the next along `axis`, which is first."""
    across, along = ((edges[index][:-1] + edges[index][1:]) / 2 for index in (axis, 1 - axis))
    along, low, high = np.broadcast_arrays(along, across[:-1, None], across[1:, None])
    return region.rulings[axis].separates(along, low, high)


def _drop_separators_inside_boxes(
    region: Region, edges: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Return the row edges without those that only divide the paragraphs of fully ruled cells.

    Between two horizontal rulings of a framed table with ruled columns, unruled rows remain if
    they divide numbers or if most of them have several cells.
    """
    (x, y), y_edges = region.centers.T, edges[Y]
    is_framed = (region.rulings[X].find_adjacent(y, x) >= 0).all()
    if not is_framed or len(edges[X]) < 3 or len(y_edges) < 4:
        return y_edges
    is_ruled = _find_ruled_borders(region, edges, Y).any(1)
    if not is_ruled.any() or _find_ruled_borders(region, edges, X).mean(1).min() < 0.5:
        return y_edges
    columns, rows = np.stack([edges[X][1:-1].searchsorted(x), y_edges[1:-1].searchsorted(y)])
    is_filled = np.zeros((len(y_edges) - 1, len(edges[X]) - 1), bool)
    is_filled[rows, columns] = True
    band_ids = np.concatenate([[0], is_ruled.cumsum()])
    is_kept = np.bincount(band_ids, is_filled.sum(1) > 1) >= MIN_ALIGNED_RATIO * np.bincount(
        band_ids
    )
    upper, lower, _ = get_adjacent_pairs(region, Y)
    divides_numbers = (
        region.is_numeric[upper] & region.is_numeric[lower] & (rows[upper] != rows[lower])
    )
    divides_numbers &= band_ids[rows[upper]] == band_ids[rows[lower]]
    is_kept[band_ids[rows[upper[divides_numbers]]]] = True
    return y_edges[np.concatenate([[True], is_ruled | is_kept[band_ids[1:]], [True]])]


def _assign_segments(
    region: Region, edges: tuple[np.ndarray, np.ndarray], is_ruled: tuple[np.ndarray, np.ndarray]
) -> Grid:
    """Make a cell of the segments that share a slot or continue each other across a separator."""
    shape = len(edges[X]) - 1, len(edges[Y]) - 1
    points = np.stack([region.centers, region.cores[:, :2], region.cores[:, 2:]])
    slots, firsts, lasts = np.stack(
        [edges[a][1:-1].searchsorted(points[..., a]) for a in (X, Y)], -1
    )
    slot_ids = slots[:, Y] * shape[X] + slots[:, X]
    _, representatives, inverse = np.unique(slot_ids, return_index=True, return_inverse=True)
    links = np.tile(representatives[inverse, None], 3)
    for axis in X, Y:
        first, second, scores = get_adjacent_pairs(region, axis)
        steps = slots[second] - slots[first]
        is_spanning = (
            (scores > MIN_SPANNING_SCORE) & (steps[:, axis] > 0) & (steps[:, 1 - axis] == 0)
        )
        first, second = first[is_spanning], second[is_spanning]
        is_open = ~is_ruled[axis][slots[first, axis], slots[first, 1 - axis]]
        links[first[is_open], 1 + axis] = second[is_open]
    sources = np.indices(links.shape)[0]
    cell_ids = label_connected_components(len(links), sources.ravel(), links.ravel())

    order = cell_ids.argsort(kind='stable')
    offsets = cell_ids[order].searchsorted(np.arange(cell_ids.max() + 1))
    anchors = slots[order[offsets]]
    extents = np.hstack(
        [np.minimum.reduceat(firsts[order], offsets), np.maximum.reduceat(lasts[order], offsets)]
    )
    grid = Grid(np.full(shape, -1), np.tile(anchors, 2), cell_ids)
    grid.owners[*anchors.T] = np.arange(len(anchors))
    for cell in (extents != grid.extents).any(1).nonzero()[0].tolist():
        for axis in X, Y:
            anchor, (first, last) = anchors[cell, axis], extents[cell, axis::2]
            for indices in range(anchor - 1, first - 1, -1), range(anchor + 1, last + 1):
                for index in indices:
                    if not grid.try_extend(cell, axis, index, index):
                        break
    return grid


def _extend_across_missing_rulings(grid: Grid, is_ruled: np.ndarray, axis: int) -> None:
    """Where a separator is ruled in part, cells extend into empty slots across its unruled part."""
    owners = grid.owners if axis == X else grid.owners.T
    is_open = ~is_ruled & (is_ruled.mean(1, keepdims=True) >= MIN_RULED_RATIO)
    if axis == X:  # a header row often has no vertical rulings at all
        is_single = owners.max(0) == np.where(owners < 0, len(grid.extents), owners).min(0)
        is_open &= is_ruled.any(0) | is_single
    borders = np.argwhere(is_open & ((owners[:-1] < 0) | (owners[1:] < 0))).tolist()
    for index, other in borders:
        if owners[index, other] >= 0 > owners[index + 1, other]:
            grid.try_extend(owners[index, other], axis, index + 1, index + 1)
    for index, other in reversed(borders):
        if owners[index + 1, other] >= 0 > owners[index, other]:
            grid.try_extend(owners[index + 1, other], axis, index, index)


def _extend_headers(grid: Grid, region: Region, x_edges: np.ndarray) -> None:
    """Extend group headers over their columns, and the other headers over all header rows."""
    last_row = grid.header_row_count - 1
    if last_row < 1:
        return
    rulings, centers = region.rulings[Y], region.centers
    # The extent of each column's text, without the cells that span.
    first_columns, last_columns = grid.extents[grid.cell_ids, ::2].T
    is_plain = (first_columns == last_columns) & (grid.extents[grid.cell_ids, 3] >= last_row)
    lefts, rights = np.array([(x_edges[:-1] + x_edges[1:]) / 2] * 2)
    np.minimum.at(lefts, first_columns[is_plain], region.cores[is_plain, 0])
    np.maximum.at(rights, first_columns[is_plain], region.cores[is_plain, 2])
    for cell in (grid.extents[:, 3] < last_row).nonzero()[0].tolist():
        members = (grid.cell_ids == cell).nonzero()[0]
        left, right = region.cores[members, 0].min(), region.cores[members, 2].max()
        lowest = centers[members[centers[members, Y].argmax()]]
        below = rulings.find_adjacent(lowest[:1], lowest[1:])[1, 0]
        if below >= 0 and rulings.positions[below] - lowest[Y] < 1.6:
            covered = (lefts + rights).searchsorted(
                [2 * rulings.starts[below], 2 * rulings.stops[below]]
            )
            if covered[1] > covered[0] and grid.try_extend(cell, X, covered[0], covered[1] - 1):
                continue
        _extend_centered(grid, cell, (left + right) / 2, lefts, rights)
    if (grid.extents[grid.extents[:, 3] < last_row, ::2] @ [-1, 1] > 0).any():
        for cell in (grid.extents[:, 3] <= last_row).nonzero()[0].tolist():
            grid.try_extend(cell, Y, 0, last_row)


def _extend_centered(
    grid: Grid, cell: int, center: float, lefts: np.ndarray, rights: np.ndarray
) -> None:
    """Extend the cell over the widest range of free columns that its text is centered on."""
    first, row, last, _ = grid.extents[cell].tolist()
    taken = ((grid.owners[:, row] >= 0) & (grid.owners[:, row] != cell)).nonzero()[0]
    starts = np.arange(taken[taken < first].max(initial=min(first, 1) - 1) + 1, first + 1)
    stops = np.arange(last, taken[taken > last].min(initial=len(lefts)))
    widths = rights[stops] - lefts[starts, None]
    errors = np.abs(lefts[starts, None] + widths / 2 - center)
    is_centered = errors < errors.min() + 0.4
    start, stop = np.unravel_index((widths * is_centered).argmax(), widths.shape)
    grid.try_extend(cell, X, int(starts[start]), int(stops[stop]))
