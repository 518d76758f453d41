"""Azure's Document Intelligence (Form Recognizer) 2 to 4, Read, OCR and Image Analysis."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ctbd_mm.errors import InputError
from ctbd_mm.io.readers.records import get_field, get_optional, has_field
from ctbd_mm.io.readers.units import infer_page_angle, make_box, make_page
from ctbd_mm.structures.page import Page, Unit

_POINTS_PER_INCH = 72
_RESULT_KEYS = ('analyzeResult', 'readResult', 'read')
_PAGE_LISTS = ('readResults', 'recognitionResults')


def is_result(value: Any) -> bool:
    """Return whether `value` is an operation, its result, or one of its pages."""
    if any(
        has_field(value, name) for name in (*_RESULT_KEYS[:2], *_PAGE_LISTS, 'lastUpdatedDateTime')
    ):
        return True
    return any(
        has_field(value, first) and has_field(value, second)
        for first, second in [
            ('modelVersion', 'read'),
            ('regions', 'orientation'),
            ('pageNumber', 'unit'),
            ('lines', 'unit'),
        ]
    )


def parse_result(result: Any) -> list[Page]:
    """Return pages of words, in pixels, or in points where Azure measures a PDF in inches."""
    status = get_optional(result, 'status')
    status = str(getattr(status, 'value', status or 'succeeded'))
    if status.lower() != 'succeeded':
        reason = get_optional(get_optional(result, 'error'), 'message') or 'it has no result'
        raise InputError(f'the Azure operation is "{status}": {reason}')
    inner = get_optional(result, *_RESULT_KEYS) or result
    if has_field(inner, 'blocks'):  # Image Analysis 4
        lines = [line for block in get_field(inner, 'blocks') for line in get_field(block, 'lines')]
        return [infer_page_angle(_parse_page(get_optional(result, 'metadata'), lines))]
    if has_field(inner, 'regions'):  # Vision's first OCR
        return [
            _parse_page(
                inner,
                [line for area in get_field(inner, 'regions') for line in get_field(area, 'lines')],
            )
        ]
    pages = get_optional(inner, *_PAGE_LISTS, 'pages')
    if pages is None and not has_field(inner, 'unit'):
        raise KeyError('pages')
    return [
        _parse_page(page, get_optional(page, 'lines') or [])
        for page in ([inner] if pages is None else pages)
    ]


def _parse_page(page: Any, lines: list[Any]) -> Page:
    unit = get_optional(page, 'unit')
    if unit and not (has_field(page, 'lines') or has_field(page, 'words')):
        raise InputError('the Azure result has no words: ask for them with includeTextDetails')
    scale = _POINTS_PER_INCH if getattr(unit, 'value', unit) == 'inch' else 1
    units = (
        Unit(_parse_polygon(word, scale), _get_text(word), False, _get_score(word), line)
        for word, line in _pair_words_with_lines(page, lines)
    )
    size = [
        side and float(side) * scale
        for side in (get_optional(page, 'width'), get_optional(page, 'height'))
    ]
    result_page = make_page(
        units, size=size, angle=get_optional(page, 'angle', 'clockwiseOrientation')
    )
    return replace(result_page, number=int(get_optional(page, 'pageNumber', 'page') or 1))


def _pair_words_with_lines(page: Any, lines: list[Any]) -> Iterator[tuple[Any, int | None]]:
    """Each word with its line. From version 3 on, only their spans of the text connect them."""
    words = get_optional(page, 'words')
    if not words:
        for number, line in enumerate(lines):
            yield from ((word, number) for word in get_optional(line, 'words') or [line])
        return
    spans = sorted(
        (int(get_field(span, 'offset')), int(get_field(span, 'length')), number)
        for number, line in enumerate(lines)
        for span in get_optional(line, 'spans') or ()
    )
    starts = [start for start, _, _ in spans]
    for word in words:
        offset = get_optional(get_optional(word, 'span'), 'offset')
        position = -1 if offset is None else bisect_right(starts, int(offset)) - 1
        is_inside = position >= 0 and int(offset) - starts[position] < spans[position][1]
        yield word, spans[position][2] if is_inside else None


def _parse_polygon(word: Any, scale: float) -> list[Any]:
    polygon = get_optional(word, 'polygon', 'boundingPolygon', 'boundingBox')
    if polygon is None:
        raise InputError('the Azure result has no polygons, as for Word, Excel and HTML files')
    if isinstance(polygon, str):
        return make_box(*polygon.split(','))
    if has_field(polygon[0], 'x'):
        return [[float(get_field(point, axis)) * scale for axis in 'xy'] for point in polygon]
    return [float(number) * scale for number in polygon]


def _get_text(word: Any) -> Any:
    return get_field(word, 'text' if has_field(word, 'text') else 'content')


def _get_score(word: Any) -> float | None:
    score = get_optional(word, 'confidence')
    return None if isinstance(score, str) else score  # Read 2 says only "Low"
