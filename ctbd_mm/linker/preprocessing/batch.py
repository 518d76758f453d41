"""Several pages as one set of nodes, so that every step is vectorized across pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ctbd_mm.geometry.polygons import pack_points
from ctbd_mm.linker.features.appearance import APPEARANCE_SIZE
from ctbd_mm.linker.features.nodes import NodeBatch, build_unit_nodes
from ctbd_mm.linker.preprocessing.page import PreprocessedPage

# The result of a preprocessing pass: for each page index that it changes, the parts in order.
Replacements = dict[int, list[PreprocessedPage]]


@dataclass
class PageBatch:
    """The units of non-empty pages. Unit indices run through all the pages."""

    pages: Sequence[PreprocessedPage]
    nodes: NodeBatch
    units: np.ndarray  # the unit index of each node
    page_units: np.ndarray  # the same, counted from the first unit of the node's page
    texts: list[str]  # by unit
    source_polygons: tuple[np.ndarray, np.ndarray]  # by unit, as `pack_points` returns them

    def gather_directions(self) -> np.ndarray:
        """Return the (N,) complex reading direction of each node, or 0 where it is unknown."""
        sizes = np.bincount(self.nodes.page)
        directions = _concatenate([page.page.directions for page in self.pages], sizes, 2, 0)
        if directions is None:
            return np.zeros(len(self.units), complex)
        return directions[self.units] @ np.array([1, 1j])

    def index_successors(self, successors: Sequence[np.ndarray]) -> np.ndarray:
        """Convert each page's `successors` from unit indices to node indices. -1 is kept."""
        by_node = np.concatenate(successors)[self.units]
        page_offsets = self.units - self.page_units
        return np.where(by_node < 0, -1, self.units.argsort()[by_node + page_offsets])

    def split_page(self, index: int, groups: list[np.ndarray]) -> list[PreprocessedPage]:
        """Return page `index` as one page for each group of node indices."""
        return [self.pages[index].select(self.page_units[group].tolist()) for group in groups]


def build_unit_batch(pages: Sequence[PreprocessedPage]) -> PageBatch:
    """Build the unit nodes of `pages`, each of which has at least one unit."""
    contents = [page.page for page in pages]
    sizes = np.array([len(page.polygons) for page in contents])
    polygons = pack_points(list(chain.from_iterable(page.polygons for page in contents)))
    texts = list(chain.from_iterable(page.texts for page in contents))
    appearance = _concatenate(
        [page.appearance for page in contents], sizes, APPEARANCE_SIZE, np.nan
    )
    page_ids = np.arange(len(pages)).repeat(sizes)
    nodes, units = build_unit_nodes(*polygons, texts, appearance, page_ids)
    if any(page.source_polygons is not page.page.polygons for page in pages):
        polygons = pack_points(list(chain.from_iterable(page.source_polygons for page in pages)))
    page_units = units - (sizes.cumsum() - sizes)[nodes.page]
    return PageBatch(pages, nodes, units, page_units, texts, polygons)


def _concatenate(
    tables: list[np.ndarray | None], sizes: np.ndarray, width: int, fill_value: float
) -> np.ndarray | None:
    """Concatenate per-page tables, filling the missing ones. Return None if all are missing."""
    if all(table is None for table in tables):
        return None
    return np.concatenate(
        [
            np.full((size, width), fill_value) if table is None else table
            for table, size in zip(tables, sizes, strict=True)
        ]
    )
