"""Google Cloud Document AI: a `Document`, a `ProcessResponse`, or the shards of a batch job."""

import re
from dataclasses import replace
from typing import Any

from ctbd_mm.errors import InputError
from ctbd_mm.io.readers.google_vision import get_vertices, join_word_pieces
from ctbd_mm.io.readers.records import get_optional, has_field, is_list
from ctbd_mm.io.readers.units import infer_page_angle, make_page
from ctbd_mm.io.rescaling import denormalize_page
from ctbd_mm.structures.page import Page, Unit

_WHITESPACE = re.compile(r'\s{0,4}')
_LEVELS = ('tokens', 'lines', 'paragraphs', 'blocks')  # a field mask may omit the finer ones


def is_result(value: Any) -> bool:
    """Return whether `value` is a document, a response, or a list of either."""
    document = _get_document(value[0] if is_list(value) and value else value)
    first_page = next(iter(get_optional(document, 'pages') or ()), None)
    if has_field(document, 'documentLayout') or has_field(first_page, 'tokens'):
        return True
    has_marker = any(has_field(document, name) for name in ('text', 'mimeType', 'shardInfo'))
    return has_marker and has_field(first_page, 'pageNumber')


def parse_result(value: Any) -> list[Page]:
    """Return pages of words, each with the punctuation that Document AI splits off it."""
    documents = [_get_document(item) for item in (value if is_list(value) else [value])]
    shard_count = _get_shard_field(documents[0], 'shardCount')
    if is_list(value) and shard_count > 1:
        documents.sort(key=lambda document: _get_shard_field(document, 'shardIndex'))
        if len(documents) < shard_count:
            raise InputError(f'expected {shard_count} Document AI shards, got {len(documents)}')
    return [page for document in documents for page in _parse_document(document)]


def _get_document(value: Any) -> Any:
    return get_optional(value, 'document') or value


def _get_shard_field(document: Any, name: str) -> int:
    return int(get_optional(get_optional(document, 'shardInfo'), name) or 0)


def _parse_document(document: Any) -> list[Page]:
    if message := get_optional(get_optional(document, 'error'), 'message'):
        raise InputError(f'Document AI failed: {message}')
    text = get_optional(document, 'text') or ''
    pages = [_parse_page(page, text) for page in get_optional(document, 'pages') or ()]
    if not any(page.polygons for page in pages) and (text.strip() or not pages):
        raise InputError(
            'the Document AI result has no token polygons: use an OCR or form processor, '
            'and keep pages.tokens in the field mask'
        )
    return pages


def _parse_page(page: Any, text: str) -> Page:
    elements = next(filter(None, (get_optional(page, level) for level in _LEVELS)), ())
    pieces = [_parse_element(element, text) for element in elements]
    units = join_word_pieces([piece for piece in pieces if piece[0].text], paragraph_index=0)
    size = [get_optional(get_optional(page, 'dimension'), side) for side in ('width', 'height')]
    return replace(
        infer_page_angle(denormalize_page(make_page(units, size=size))),
        number=int(get_optional(page, 'pageNumber') or 1),
        unwarped=bool(get_optional(page, 'transforms')),
    )


def _parse_element(element: Any, text: str) -> tuple[Unit, str | None]:
    """Return a token and the break after it. Offsets count code points of the shard's `text`."""
    layout = get_optional(element, 'layout')
    content, end = '', 0
    for segment in get_optional(get_optional(layout, 'textAnchor'), 'textSegments') or ():
        start, end = (int(get_optional(segment, name) or 0) for name in ('startIndex', 'endIndex'))
        if end > len(text):
            raise InputError(f'a text anchor ends at {end}, but len(text) is {len(text)}')
        content += text[start:end]
    # Some processors leave the whitespace after a token out of its anchor.
    trailing_space = content[len(content.rstrip()) :] + _WHITESPACE.match(text, end)[0]  # type: ignore[index]
    break_type = 'LINE_BREAK' if '\n' in trailing_space else 'SPACE' if trailing_space else None
    polygon = get_vertices(get_optional(layout, 'boundingPoly')) if content.strip() else None
    score = get_optional(layout, 'confidence') or None
    return Unit(polygon, content.strip(), score=score), break_type
