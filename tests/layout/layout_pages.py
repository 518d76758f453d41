"""Pages for the layout tests: typeset by Typst, or placed line by line."""

import numpy as np
import typst

from ctbd_mm.io.readers.pdf import stream_pdf_pages
from ctbd_mm.linker.api import BlockLinker
from ctbd_mm.linker.pipeline import build_blocks
from ctbd_mm.structures.page import Page, TextStyle

PROSE = (
    'The ferry leaves the north pier at seven and calls at both islands before noon. In winter it '
    'carries the mail, the milk and the few children who go to school on the mainland. When the '
    'wind is in the east the crew take the inner channel, which adds twenty minutes to the trip. '
)


def typeset_pages(source, has_tags=False):
    """Return the linked pages of a Typst document, in which `#prose` is three sentences."""
    source = f'#let prose = [{PROSE}]\n{source}'.encode()
    pdf = typst.Compiler(ignore_system_fonts=True).compile(source, pdf_tags=has_tags)
    pages = list(stream_pdf_pages(pdf, None, None, 'never'))
    return list(map(Page.with_blocks, pages, BlockLinker().batch(pages)))


def place_blocks(*blocks, number=1):
    """Return a page from (left, top, text) blocks. A character is 5 wide and a line 12 high."""
    polygons, texts, chains = [], [], []
    for left, top, text in blocks:
        chains.append([])
        for row, line in enumerate(text.split('\n')):
            x, y = left, top + 12 * row
            for word in line.split(' '):
                if word:
                    right = x + 5 * len(word)
                    chains[-1].append(len(texts))
                    polygons.append(
                        np.array([[x, y], [right, y], [right, y + 10], [x, y + 10]], float)
                    )
                    texts.append(word)
                x += 5 * len(word) + 5
    page = Page(
        polygons, texts, size=(500, 300), number=number, styles=[TextStyle(10)] * len(texts)
    )
    return page.with_blocks(build_blocks(page, chains))


def get_roles(page):
    """Return the role of each block, by its first three words."""
    return {' '.join(block.text.split()[:3]): block.role for block in page.blocks}
