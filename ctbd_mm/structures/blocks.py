"""Blocks, and the representations of a grouping: chains, (block, order) labels and successors."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.packing import Chains, unpack_chains

ROLES = (
    'heading',
    'text',
    'list_item',
    'table',
    'figure',
    'caption',
    'footnote',
    'formula',
    'page_header',
    'page_footer',
)

# Han, kana, bopomofo, and CJK and full-width punctuation. Korean uses spaces, so it isn't here.
UNSPACED = re.compile(
    '[\u2e80-\u312f\u3190-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\ufe30-\ufe4f'
    '\uff00-\uff9f\U00020000-\U000323af]'
)


class _LazyField[T]:
    """A dataclass field that accepts a function, which is evaluated on first access."""

    def __init__(self, default: T | None = None) -> None:
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, block: object, value: T | Callable[[], T]) -> None:
        vars(block)[self.name] = value

    def __get__(self, block: object, owner: type) -> T:
        if block is None:
            if self.default is None:
                raise AttributeError(self.name)  # tells `dataclass` that there is no default
            return self.default
        if callable(value := vars(block)[self.name]):
            value = vars(block)[self.name] = value()
        return value


@dataclass(frozen=True, eq=False)
class Block:
    """The units of one message, in reading order.

    Args:
        indices: Indices of its units in the input, in reading order.
        text: The assembled text; empty if the units have none.
        polygon: (K, 2) convex hull of its units.
        score: Estimated probability that the grouping is exactly right.
        lines: `indices`, split into text lines.
        line_texts: The text of each line, including a trailing hyphen.
        role: One of `ROLES`.
        heading_level: 1 for a top-level heading; None for other roles.
        continues: Page number and block index of the block whose paragraph it continues.
        confidence: Recognition confidence from 0 to 1, or None if the source has no scores.
        break_type: How its text attaches to the continued block's: after a 'space', directly
            ('none'), or in place of that block's trailing 'hyphen'.
    """

    indices: list[int]
    text: str
    polygon: _LazyField[np.ndarray] = _LazyField()
    score: float = 1.0
    lines: Chains = field(default_factory=list)
    line_texts: list[str] = field(default_factory=list)
    role: _LazyField[str] = _LazyField('text')
    heading_level: int | None = None
    continues: tuple[int, int] | None = None
    confidence: float | None = None
    break_type: Literal['space', 'none', 'hyphen'] = 'space'

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in vars(self)}  # evaluates the lazy fields


def parse_roles(roles: str | Iterable[str]) -> frozenset[str]:
    """Validate role names, given as an iterable or as one comma-separated string."""
    names = frozenset(roles.replace(',', ' ').split() if isinstance(roles, str) else roles)
    if unknown := names.difference(ROLES):
        raise InputError(f'unknown role {min(unknown)!r}: expected one of {", ".join(ROLES)}')
    return names


def join_continuation(previous_text: str, block: Block) -> str:
    """Append `block.text` to `previous_text`, the paragraph that it continues."""
    if block.break_type == 'hyphen':
        return previous_text[:-1] + block.text
    return previous_text + ' ' * (block.break_type == 'space') + block.text


def join_texts(texts: Iterable[str]) -> str:
    """Join units' texts with spaces, except between Chinese or Japanese characters."""
    words = [word for text in texts for word in text.split()]
    pieces = words[:1]
    for previous, word in pairwise(words):
        unspaced = UNSPACED.match(previous[-1]) and UNSPACED.match(word)
        pieces.append(word if unspaced else ' ' + word)
    return ''.join(pieces)


def build_chains(block_ids: ArrayLike, orders: ArrayLike) -> Chains:
    """Group units by block id and sort them by rank. A negative id means no block."""
    ids = np.asarray(block_ids)
    ranked = np.lexsort((np.asarray(orders), ids))
    ranked = ranked[ids[ranked] >= 0]
    if not len(ranked):
        return []
    return unpack_chains(ranked, np.flatnonzero(np.diff(ids[ranked], prepend=-1)))


def build_chain_labels(
    chains: Sequence[Sequence[int]], num_units: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each unit's block id and rank, both -1 for a unit in no chain."""
    block_ids, orders = np.full((2, num_units), -1, dtype=np.int64)
    units = list(chain.from_iterable(chains))
    block_ids[units] = [block for block, members in enumerate(chains) for _ in members]
    orders[units] = [rank for members in chains for rank in range(len(members))]
    return block_ids, orders


def compute_successors(block_ids: ArrayLike, orders: ArrayLike) -> np.ndarray:
    """Return each unit's successor: itself at a block's end, -1 outside every block.

    Ranks need not be consecutive: the successor skips a dropped unit.
    """
    ids = np.asarray(block_ids)
    ranked = np.lexsort((np.asarray(orders), ids))
    successors = np.arange(len(ids))
    linked = ids[ranked[:-1]] == ids[ranked[1:]]
    successors[ranked[:-1][linked]] = ranked[1:][linked]
    successors[ids < 0] = -1
    return successors
