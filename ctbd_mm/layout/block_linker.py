"""The public `BlockLinker`: the linker, with roles that are computed when they are first read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from ctbd_mm.linker import api
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.structures.blocks import Block
from ctbd_mm.structures.page import Page


class BlockLinker(api.BlockLinker):
    """Groups an OCR engine's words, characters or lines into blocks in reading order.

    The first access to a block's `role` runs the layout analysis on its page, so a caller that
    reads none does not pay for it. `extract_document` also gives tables and continuations.

    Args:
        checkpoint: A fine-tuned linker's `.safetensors` or `.pth` file. Default: bundled weights.

    Example:
        >>> boxes = [[65, 0, 220, 23], [0, 0, 51, 23]]
        >>> [block.text for block in BlockLinker()(boxes, ['PARKING', 'NO'])]
        ['NO PARKING']
    """

    def _link_pages(self, pages: list[PreprocessedPage]) -> list[list[Block]]:
        page_blocks = super()._link_pages(pages)
        for preprocessed, blocks in zip(pages, page_blocks, strict=True):
            roles = _PageRoles(preprocessed.page, blocks)
            for index, block in enumerate(blocks):
                vars(block)['role'] = partial(roles.get_role, index)
        return page_blocks


class _PageRoles:
    """The roles of the blocks of one page."""

    def __init__(self, page: Page, blocks: Sequence[Block]) -> None:
        # Copies of the fields, since the blocks refer to this object.
        self._page, self._block_fields = page, [vars(block).copy() for block in blocks]

    def get_role(self, index: int) -> str:
        """Return the role of most units of a block, which the analysis may have split."""
        roles = Counter(self._unit_roles[unit] for unit in self._block_fields[index]['indices'])
        return roles.most_common(1)[0][0]

    @cached_property
    def _unit_roles(self) -> dict[int, str]:
        from ctbd_mm.layout.analysis import analyze_pages

        blocks = [Block(**fields) for fields in self._block_fields]
        (page,) = analyze_pages([replace(self._page, tables=()).with_blocks(blocks)])
        return {unit: block.role for block in page.blocks for unit in block.indices}
