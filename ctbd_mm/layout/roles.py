"""From the role network's output to blocks with roles."""

from typing import Any, NamedTuple

import numpy as np

from ctbd_mm.layout.network import run_role_network
from ctbd_mm.layout.segments import Segments
from ctbd_mm.layout.stream import PageGraph
from ctbd_mm.layout.text_features import MARKER, MARKER_SLOT
from ctbd_mm.linker.model.ops import Network
from ctbd_mm.linker.pipeline import build_blocks
from ctbd_mm.structures.blocks import ROLES, Block
from ctbd_mm.structures.page import Page

# Each of these is an element of its own, even where the linker grouped several.
_SEPARATE_ROLES = np.isin(ROLES, ['heading', 'list_item', 'footnote', 'caption'])
# Link probabilities below which a block is split, and above which two blocks are joined. Pages
# without styles include forms, maps and old prints, where the linker is the more reliable model.
_STYLED_THRESHOLDS, _UNSTYLED_THRESHOLDS = (0.5, 0.7), (0.03, 0.995)


class RolePrediction(NamedTuple):
    """B blocks, each a whole block of the linker or a run of its lines."""

    blocks: Segments
    roles: list[str]
    is_linked: np.ndarray  # (B,) whether a block is in one paragraph with the previous block


def predict_roles(network: Network, graph: PageGraph) -> RolePrediction:
    """Classify the segments, and rejoin those of one block unless they are separate elements."""
    segments, count = graph.segments, len(graph.segments)
    logits, links = run_role_network(network, graph.inputs, np.zeros(count, np.int64))
    probabilities = np.exp(logits - logits.max(1, keepdims=True))
    probabilities /= probabilities.sum(1, keepdims=True)
    is_start = np.diff(segments.lines.block_ids[segments.starts], prepend=-1) > 0
    has_styles = any(style.font_size for style in segments.lines.styles)
    split_below, join_above = _STYLED_THRESHOLDS if has_styles else _UNSTYLED_THRESHOLDS
    is_linked = np.concatenate([[0], links[: count - 1, -1]]) > np.where(
        is_start, join_above, split_below
    )
    is_linked[1:] &= ~segments.find_column_breaks()
    # The segments of one paragraph vote on its role.
    weighted = probabilities * np.sqrt(segments.lengths)[:, None]
    roles = np.add.reduceat(weighted, (~is_linked).nonzero()[0]).argmax(1)[
        (~is_linked).cumsum() - 1
    ]
    is_split = ~is_linked & (_SEPARATE_ROLES[roles] | (np.diff(roles, prepend=-1) != 0))
    if not has_styles:
        is_heading = roles == ROLES.index('heading')
        has_bullet = graph.inputs.tokens[:, MARKER_SLOT] == MARKER.groupindex['bullet']
        is_split &= has_bullet | (np.roll(is_heading, 1) & ~is_heading)
    is_start |= is_split
    blocks = Segments.from_starts(segments.lines, segments.starts[is_start])
    return RolePrediction(blocks, [ROLES[role] for role in roles[is_start]], is_linked[is_start])


def apply_roles(page: Page, prediction: RolePrediction) -> Page:
    """Return `page` with the blocks and the roles of `prediction`."""
    segments = prediction.blocks
    block_ids = segments.lines.block_ids[segments.starts]
    blocks = [page.blocks[index] for index in block_ids]
    parts = (np.bincount(block_ids)[block_ids] > 1).nonzero()[0]
    lines = [line for block in page.blocks for line in block.lines]
    chains = [
        [unit for line in lines[segments.starts[part] : segments.ends[part] + 1] for unit in line]
        for part in parts
    ]
    for part, block in zip(parts, build_blocks(page, chains), strict=True):
        blocks[part] = update_block(block, score=blocks[part].score)
    return page.with_blocks(
        [
            update_block(block, role=role)
            for block, role in zip(blocks, prediction.roles, strict=True)
        ]
    )


def update_block(block: Block, **changes: Any) -> Block:
    """Like `dataclasses.replace`, but leaves the lazy polygon unevaluated."""
    return Block(**vars(block) | changes)
