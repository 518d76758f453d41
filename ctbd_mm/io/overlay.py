"""A page's blocks, roles and tables, drawn on its image or on a white canvas."""

import numpy as np

from ctbd_mm.io.drawing import compute_text_height, draw_blocks
from ctbd_mm.io.rescaling import denormalize_page
from ctbd_mm.structures.page import Page

_MAX_CANVAS_SIDE = 4000  # pixels; a larger page is scaled down
_MIN_TEXT_HEIGHT = 16  # pixels; a page with smaller units is scaled up
_MAX_COORDINATE = 2**16  # Pillow rasterizes a line even where it is outside the image


def draw_page(page: Page, image: np.ndarray | None) -> np.ndarray:
    """Return an RGB overlay with a color for each block, and the ignored units in gray.

    Args:
        page: A linked or labelled page. Its blocks are numbered if they are in page order.
        image: An (H, W, 3) RGB array, to whose size the page is scaled, or None.
    """
    page = denormalize_page(page)
    if image is None:
        zoom = max(1, _MIN_TEXT_HEIGHT / (compute_text_height(page.polygons) or _MIN_TEXT_HEIGHT))
        scale = np.full(2, min(zoom, _MAX_CANVAS_SIDE / max(page.extent)))
        width, height = (scale * page.extent).astype(int) + 1
        image = np.full((height, width, 3), 255, np.uint8)
    else:
        scale = np.divide(image.shape[1::-1], page.size or image.shape[1::-1])
    limit = _MAX_COORDINATE
    polygons = [(polygon * scale).clip(-limit, limit) for polygon in page.polygons]
    ignored = np.flatnonzero(page.ignored).tolist()
    labels, grids = _make_labels(page), []
    for table in page.tables:
        rows: list[list[int]] = [[] for _ in range(table.row_count)]
        for cell in table.cells:
            rows[cell.row] += cell.indices * (cell.row_span == 1)
        grids.append(rows)
    return draw_blocks(image, polygons, page.chains, ignored, page.page_order, labels, grids)


def _make_labels(page: Page) -> list[str | None]:
    """Return each block's role, unless it is `text`. A table is labelled and numbered once."""
    roles = [block.role for block in page.blocks] or page.roles or [None] * len(page.chains)
    labels: list[str | None] = ['' if role in (None, 'text') else role for role in roles]
    for index, block in enumerate(page.blocks):
        if block.heading_level:
            labels[index] = f'heading {block.heading_level}'
        elif block.continues:
            page_number, block_index = block.continues
            suffix = f' of page {page_number}' * (page_number != page.number)
            labels[index] = f'continues {block_index + 1}{suffix}'
    for table in page.tables:
        for index in table.block_indices:
            labels[index] = None
        labels[table.block_indices[0]] = f'table {table.row_count} x {table.column_count}'
    return labels
