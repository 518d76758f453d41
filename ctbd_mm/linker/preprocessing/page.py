"""A page as the network receives it: rotated upright, with merged units, or split into parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

import numpy as np

from ctbd_mm.geometry.packing import Chains
from ctbd_mm.geometry.polygons import get_inverse_rotation, pack_points, unpack_points
from ctbd_mm.structures.blocks import Block
from ctbd_mm.structures.page import Page


class Orientation(Enum):
    """How much is known about a page's rotation."""

    UNKNOWN = auto()
    HORIZONTAL = auto()  # rotated by 90 degrees, so upright and upside down are equally likely
    KNOWN = auto()


@dataclass(eq=False)
class PreprocessedPage:
    """The N units to link, and their mapping to the caller's units.

    Args:
        page: The units, in the coordinates that the network receives.
        source_polygons: The vertices of each unit in the caller's coordinates.
        source_units: The caller's unit indices in each unit, or None for the identity.
        ocr_successors: (N,) successor of each unit in its OCR line, or -1.
        enforce_ocr_lines: Whether words a space apart in an OCR line are a hard constraint.
        has_character_columns: Whether `merge_character_columns` merged units.
        orientation: What earlier passes determined.
    """

    page: Page
    source_polygons: list[np.ndarray]
    source_units: Chains | None = None
    ocr_successors: np.ndarray | None = None
    enforce_ocr_lines: bool = False
    has_character_columns: bool = False
    orientation: Orientation = Orientation.UNKNOWN

    @classmethod
    def from_page(cls, page: Page) -> Self:
        return cls(page, page.polygons)

    def unrotate(self, quarters: int, orientation: Orientation) -> Self:
        """Undo `quarters` clockwise quarter turns, and record the resulting `orientation`."""
        page = self.page
        if quarters % 4:
            points, starts = pack_points(page.polygons)
            rotation = get_inverse_rotation(quarters)
            directions = None if page.directions is None else page.directions @ rotation
            polygons = unpack_points(points @ rotation, starts)
            page = replace(page, polygons=polygons, directions=directions)
        return replace(self, page=page, orientation=orientation)

    def select(self, units: Sequence[int]) -> Self:
        """Keep only the given unit indices, in their order."""
        successors, source_units = self.ocr_successors, self.source_units
        if successors is not None:
            new_indices = np.full(len(successors) + 1, -1)
            new_indices[units] = np.arange(len(units))
            successors = new_indices[successors[units]]
        return replace(
            self,
            page=self.page.select(units),
            source_polygons=[self.source_polygons[unit] for unit in units],
            source_units=[[unit] if source_units is None else source_units[unit] for unit in units],
            ocr_successors=successors,
        )

    def merge_units(self, groups: Chains, polygons: list[np.ndarray], texts: list[str]) -> Self:
        """Replace each group of units by one, with the given polygon and text, after the others."""
        others = sorted(set(range(len(self.page.polygons))).difference(*groups))
        result = self.select([*others, *(group[0] for group in groups)])
        added = slice(len(others), None)
        result.page.polygons[added], result.page.texts[added] = polygons, texts
        result.source_polygons[added] = [
            np.concatenate([self.source_polygons[unit] for unit in group]) for group in groups
        ]
        return replace(result, source_units=[*([unit] for unit in others), *groups])

    def restore_indices(self, blocks: list[Block]) -> list[Block]:
        """Replace, in place, the unit indices of `blocks` by the caller's."""
        if (sources := self.source_units) is None:
            return blocks
        for block in blocks:
            block.lines[:] = [[i for unit in line for i in sources[unit]] for line in block.lines]
            block.indices[:] = [index for line in block.lines for index in line]
        return blocks
