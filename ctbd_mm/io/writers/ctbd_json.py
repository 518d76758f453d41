"""Pages in ctbd's own JSON format, which docs/formats.md specifies."""

from collections.abc import Iterable, Iterator
from typing import Any

from ctbd_mm.io.text import format_json_line
from ctbd_mm.structures.blocks import Block
from ctbd_mm.structures.page import Page

JSON_VERSION = 1  # incremented when a field is removed or changes its meaning
_CLOSING = ']}\n'


def stream_json(pages: Iterable[Page], source: str | None) -> Iterator[str]:
    """Yield the chunks of one line of JSON, so that several documents form JSON Lines.

    Args:
        pages: The linked pages of one document.
        source: The path of its source, if it has one.
    """
    header = {'format': 'ctbd', 'version': JSON_VERSION, 'source': source, 'pages': []}
    yield format_json_line(header).removesuffix(_CLOSING)
    for index, page in enumerate(pages):
        yield ', ' * (index > 0) + format_json_line(_make_page_record(page))[:-1]
    yield _CLOSING


def _make_page_record(page: Page) -> dict[str, Any]:
    width, height = page.size or (None, None)
    has_texts = any(page.texts)
    style_indices = {style: index for index, style in enumerate(dict.fromkeys(page.styles or ()))}
    return {
        'number': page.number,
        'image': page.image_path,
        'width': width,
        'height': height,
        'size_is_guessed': page.size_is_guessed,
        'unwarped': page.unwarped,
        'angle': page.angle,
        'errors': page.errors,
        'engine_lines': page.lines,
        'units': [
            {
                'polygon': polygon.tolist(),
                'text': page.texts[index] if has_texts else None,
                'score': page.scores[index] if page.scores else None,
            }
            for index, polygon in enumerate(page.polygons)
        ],
        'blocks': list(map(_make_block_record, page.blocks)),
        'tables': [{**vars(table), 'cells': list(map(vars, table.cells))} for table in page.tables],
        # The layout analysis reads these, so a reloaded page needs them for the same result.
        'styles': [style and style._asdict() for style in style_indices] or None,
        'unit_styles': page.styles and [style_indices[style] for style in page.styles],
        **{
            name: None if (array := getattr(page, name)) is None else array.tolist()
            for name in ('directions', 'rulings', 'graphics')
        },
    }


def _make_block_record(block: Block) -> dict[str, Any]:
    return {
        'indices': block.indices,
        'lines': block.lines,
        'text': block.text,
        'polygon': block.polygon.tolist(),
        'score': block.score,
        'confidence': block.confidence,
        'role': block.role,
        'heading_level': block.heading_level,
        'continues': block.continues,
        'break_type': block.break_type if block.continues else None,
    }
