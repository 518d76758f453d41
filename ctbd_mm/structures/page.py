"""One page of units: an OCR result, a labelled sample or a linked page."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.packing import Chains
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.structures.blocks import Block, build_chain_labels
from ctbd_mm.structures.table import Table


class Unit(NamedTuple):
    """A word, character or line before validation.

    Args:
        polygon: A box [x0, y0, x1, y1], a quad or a polygon, in pixels.
        text: Its text, '' or None where unknown.
        hard: Whether its block could also end after it.
        score: Recognition confidence.
        line: A key shared by the units of one OCR line.
    """

    polygon: Any
    text: Any = ''
    hard: bool = False
    score: Any = None
    line: Hashable = None


class TextStyle(NamedTuple):
    """A unit's typography, as stated by its source.

    Args:
        font_size: In the page's coordinates.
        bold: Whether the font is bold.
        italic: Whether the font is italic.
        font_name: The font's name, '' where unknown.
        tags: A tagged PDF's structure types, outermost first, such as ('L', 'LI').
        tag_id: A key shared by the units of one structure element on this page.
    """

    font_size: float
    bold: bool = False
    italic: bool = False
    font_name: str = ''
    tags: tuple[str, ...] = ()
    tag_id: int | None = None


@dataclass(eq=False)
class Page:
    """N units and their optional grouping. Coordinates start at the top left, y downward.

    Args:
        polygons: N arrays of shape (K, 2), in pixels, or in points for a PDF.
        texts: N strings, '' where unknown.
        scores: N recognition confidences, if the source has them.
        image_path: The image that the coordinates refer to.
        size: Width and height.
        chains: Labelled or predicted blocks, as unit indices in reading order. If there are any,
            a unit in no chain is ignored.
        hard: Indices of the units after which their block could also end.
        page_order: Whether `chains` are in the page's reading order.
        lines: The OCR engine's lines, as unit indices in its word order.
        angle: Clockwise text rotation in degrees, as stated by the source.
        appearance: (N, D) appearance features extracted from the image.
        blocks: `chains` with their texts, scores and roles.
        number: The page number in its file, from 1.
        size_is_guessed: Whether `size` was estimated for normalized coordinates.
        unwarped: Whether the coordinates refer to a rectified copy of the image.
        styles: N text styles, None where unknown.
        directions: (N, 2) recognized reading directions, zero where unknown.
        rulings: (R, 4) line segments [x0, y0, x1, y1] drawn on the page.
        graphics: (G, 4) boxes of the page's images and drawings.
        tables: The tables that `blocks` form.
        errors: One message for each part of the page that could not be read.
        roles: The labelled role of each chain, None where it has none. Labelled `tables` index
            `chains`.
        has_blocks: False if only the units are labelled: each chain is then a single unit, and
            says nothing about links.
    """

    polygons: list[np.ndarray]
    texts: list[str] = field(default_factory=list)
    scores: list[float] | None = None
    image_path: str | None = None
    size: tuple[int, int] | None = None
    chains: Chains = field(default_factory=list)
    hard: frozenset[int] = frozenset()
    page_order: bool = False
    lines: Chains | None = None
    angle: float | None = None
    appearance: np.ndarray | None = None
    blocks: Sequence[Block] = ()
    number: int = 1
    size_is_guessed: bool = False
    unwarped: bool = False
    styles: list[TextStyle | None] | None = None
    directions: np.ndarray | None = None
    rulings: np.ndarray | None = None
    graphics: np.ndarray | None = None
    tables: Sequence[Table] = ()
    errors: tuple[str, ...] = ()
    roles: list[str | None] | None = None
    has_blocks: bool = True

    def __post_init__(self) -> None:
        self.texts = self.texts or [''] * len(self.polygons)

    def __repr__(self) -> str:
        return f'<Page {self.number}: {len(self.polygons)} units, {len(self.chains)} blocks>'

    @classmethod
    def from_blocks(
        cls,
        img_path: str,
        width: int,
        height: int,
        blocks: Iterable[Iterable[Any]],
        ignored: Iterable[Any] = (),
        page_order: bool = False,
    ) -> Page:
        """Build a labelled page.

        Args:
            img_path: The image, relative to the annotation file.
            width: Image width in pixels.
            height: Image height in pixels.
            blocks: For each block, its polygons or `Unit`s in reading order.
            ignored: Polygons or `Unit`s that belong to no block.
            page_order: Whether `blocks` are in the page's reading order.
        """
        members, chains = flatten_blocks(blocks)
        units = [unit if isinstance(unit, Unit) else Unit(unit) for unit in [*members, *ignored]]
        try:
            polygons = parse_polygons([unit.polygon for unit in units])
        except InputError as error:
            raise InputError(f'image {img_path}: {error}') from None
        return cls(
            polygons,
            [unit.text for unit in units],
            image_path=str(img_path),
            size=(int(width), int(height)),
            chains=chains,
            hard=frozenset(index for index, unit in enumerate(units) if unit.hard),
            page_order=page_order,
        )

    def with_blocks(self, blocks: Sequence[Block]) -> Page:
        """Return the page grouped into `blocks`, which are in page order."""
        chains = [block.indices for block in blocks]
        return replace(
            self, blocks=blocks, chains=chains, roles=None, hard=frozenset(), page_order=True
        )

    def select(self, units: Iterable[int]) -> Page:
        """Return a page with only the indices `units`, in that order, and renumbered chains."""
        kept = [int(unit) for unit in units]
        new_indices = {unit: index for index, unit in enumerate(kept)}

        def renumber_chains(chains: Chains) -> Chains:
            members = (
                [new_indices[unit] for unit in chain if unit in new_indices] for chain in chains
            )
            return [chain for chain in members if chain]

        roles = self.roles and [
            role
            for role, chain in zip(self.roles, self.chains, strict=True)
            if not new_indices.keys().isdisjoint(chain)
        ]
        return replace(
            self,
            polygons=[self.polygons[unit] for unit in kept],
            texts=[self.texts[unit] for unit in kept],
            scores=None if self.scores is None else [self.scores[unit] for unit in kept],
            chains=renumber_chains(self.chains),
            hard=frozenset(new_indices[unit] for unit in self.hard if unit in new_indices),
            lines=None if self.lines is None else renumber_chains(self.lines),
            appearance=None if self.appearance is None else self.appearance[kept],
            styles=None if self.styles is None else [self.styles[unit] for unit in kept],
            directions=None if self.directions is None else self.directions[kept],
            roles=roles,
            blocks=(),
            tables=(),
        )

    def group_blocks_by_cell(self, table: Table) -> list[list[int]]:
        """Return the indices of the blocks in each cell of `table`, one of `tables`."""
        cell_indices = {
            unit: index for index, cell in enumerate(table.cells) for unit in cell.indices
        }
        groups: list[list[int]] = [[] for _ in table.cells]
        for block_index in table.block_indices:
            groups[cell_indices[self.chains[block_index][0]]].append(block_index)
        return groups

    def format_errors(self) -> list[str]:
        """Return `errors`, each prefixed with the page number."""
        return [f'page {self.number}: {message}' for message in self.errors]

    @property
    def extent(self) -> tuple[int, int]:
        """`size`, or if that is unknown the smallest size that contains all units."""
        if self.size:
            return self.size
        right, bottom = np.concatenate([np.ones((1, 2)), *self.polygons]).max(0)
        return math.ceil(right), math.ceil(bottom)

    @property
    def width(self) -> int:
        return self.extent[0]

    @property
    def height(self) -> int:
        return self.extent[1]

    @property
    def block_ids(self) -> np.ndarray:
        """The chain of each unit, or -1."""
        return build_chain_labels(self.chains, len(self.polygons))[0]

    @property
    def orders(self) -> np.ndarray:
        """The rank of each unit in its chain, or -1."""
        return build_chain_labels(self.chains, len(self.polygons))[1]

    @property
    def ignored(self) -> np.ndarray:
        return self.block_ids < 0


def flatten_blocks(blocks: Iterable[Iterable[Any]]) -> tuple[list[Any], Chains]:
    """Return the concatenated members of `blocks`, and each non-empty block as their indices."""
    members: list[Any] = []
    chains = []
    for block in blocks:
        start = len(members)
        members.extend(block)
        if len(members) > start:
            chains.append(list(range(start, len(members))))
    return members, chains
