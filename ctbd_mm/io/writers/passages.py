"""Blocks joined into the paragraphs and tables that text and Markdown output consist of."""

from collections import deque
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

from ctbd_mm.structures.blocks import Block, join_continuation
from ctbd_mm.structures.page import Page
from ctbd_mm.structures.table import Table

# In pages: a paragraph can continue past one page that holds only a figure or a table.
MAX_CONTINUATION_DISTANCE = 2


@dataclass(eq=False)
class Passage:
    """A block with the blocks that continue it, or a table with all its blocks.

    Args:
        blocks: In reading order.
        text: Their joined text; empty for a table.
        page_number: The page of the first block.
        table: The table, if it is one.
    """

    blocks: list[Block]
    text: str
    page_number: int
    table: Table | None = None

    @property
    def role(self) -> str:
        return self.blocks[0].role if self.table is None else 'table'

    @property
    def heading_level(self) -> int | None:
        return self.blocks[0].heading_level


def stream_passages(
    pages: Iterable[Page], skip: Container[str] = (), across_pages: bool = True
) -> Iterator[Passage]:
    """Yield each passage, at the position of its first block, once nothing can continue it.

    Args:
        pages: The analyzed pages of one document.
        skip: Roles to omit.
        across_pages: Whether to join blocks of different pages.
    """
    pending: deque[Passage] = deque()
    # For each recent page: the (page number, index) of a passage's last block -> that passage.
    open_passages: deque[dict[tuple[int, int], Passage]] = deque()
    for page in pages:
        open_passages.append({})
        tables = {index: table for table in page.tables for index in table.block_indices}
        for index, block in enumerate(page.blocks):
            if table := tables.get(index):
                if index == table.block_indices[0] and 'table' not in skip:
                    blocks = [page.blocks[member] for member in table.block_indices]
                    pending.append(Passage(blocks, '', page.number, table))
                continue
            if block.role in skip:
                continue
            owner = next((ends for ends in open_passages if block.continues in ends), None)
            if owner is not None and block.continues is not None:
                passage = owner.pop(block.continues)
                passage.blocks.append(block)
                passage.text = join_continuation(passage.text, block)
            else:
                passage = Passage([block], block.text, page.number)
                pending.append(passage)
            open_passages[-1][page.number, index] = passage
        if len(open_passages) > MAX_CONTINUATION_DISTANCE * across_pages:
            open_passages.popleft()
        incomplete = {passage for ends in open_passages for passage in ends.values()}
        while pending and pending[0] not in incomplete:
            yield pending.popleft()
    yield from pending
