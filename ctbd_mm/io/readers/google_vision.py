"""Google Cloud Vision: responses to `TEXT_DETECTION` and `DOCUMENT_TEXT_DETECTION`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import compute_enclosing_quad
from ctbd_mm.io.readers.records import get_field, get_optional, has_field
from ctbd_mm.io.readers.units import infer_page_angle, make_page
from ctbd_mm.io.rescaling import denormalize_page
from ctbd_mm.structures.page import Page, Unit

# `DetectedBreak.BreakType`, which is saved by name or by number.
_BREAKS = ('UNKNOWN', 'SPACE', 'SURE_SPACE', 'EOL_SURE_SPACE', 'HYPHEN', 'LINE_BREAK')
_LINE_ENDS = _BREAKS[3:]


def is_response(value: Any) -> bool:
    """Return whether `value` is a response, a batch, or the text annotations of a response."""
    return (
        _is_annotations(value)
        or (isinstance(value, dict) and value.keys() <= {'context'})  # a blank page
        or any(
            has_field(value, name)
            for name in ('responses', 'fullTextAnnotation', 'textAnnotations')
        )
        or (
            has_field(value, 'text')
            and _is_page(next(iter(get_optional(value, 'pages') or ()), None))
        )
    )


def _is_page(value: Any) -> bool:
    return (
        has_field(value, 'width') and has_field(value, 'blocks') and not has_field(value, 'units')
    )


def _is_annotations(value: Any) -> bool:
    is_sequence = isinstance(value, Sequence) and not isinstance(value, str)
    return is_sequence and len(value) > 0 and has_field(value[0], 'boundingPoly')


def parse_response(response: Any) -> list[Page]:
    """Return pages of words, each with the punctuation that Vision splits off it."""
    if message := get_optional(get_optional(response, 'error'), 'message'):
        raise InputError(f'Google Vision failed: {message}')
    if has_field(response, 'responses'):  # a batch of images or files, or the pages of a file
        return [
            page for inner in get_field(response, 'responses') for page in parse_response(inner)
        ]
    number = get_optional(get_optional(response, 'context'), 'pageNumber') or 1
    full_text = get_optional(response, 'fullTextAnnotation') or response
    pages = [
        replace(_parse_page(page), number=int(number))
        for page in get_optional(full_text, 'pages') or ()
    ]
    if any(page.polygons for page in pages):
        return pages
    words = list(
        response if _is_annotations(response) else get_optional(response, 'textAnnotations') or ()
    )
    if not words and (get_optional(full_text, 'text') or '').strip():
        raise InputError('the Google Vision result has text, but no words with symbols')
    if pages and not words:
        return pages
    # The first holds the whole text, unless the caller has cut it off.
    texts = [get_field(word, 'description') for word in words]
    if len(texts) > 1 and (texts[0].split() != texts[:1] or texts[0] == ''.join(texts[1:])):
        del words[0]
    units = (
        Unit(get_vertices(get_field(word, 'boundingPoly')), get_field(word, 'description'))
        for word in words
    )
    return [replace(infer_page_angle(make_page(units)), number=int(number))]


def _parse_page(page: Any) -> Page:
    paragraphs = [
        [
            _parse_word(word)
            for word in get_optional(paragraph, 'words') or ()
            if get_optional(word, 'symbols')
        ]
        for block in get_optional(page, 'blocks') or ()
        for paragraph in get_optional(block, 'paragraphs') or ()
    ]
    has_breaks = any(end for words in paragraphs for _, end in words)
    units = (
        unit
        for number, words in enumerate(paragraphs)
        for unit in (join_word_pieces(words, number) if has_breaks else [word for word, _ in words])
    )
    size = get_optional(page, 'width'), get_optional(page, 'height')
    return infer_page_angle(denormalize_page(make_page(units, size=size)))


def _parse_word(word: Any) -> tuple[Unit, str | None]:
    """Return the word, and the break after it."""
    symbols = get_field(word, 'symbols')
    detected = get_optional(get_optional(symbols[-1], 'property'), 'detectedBreak')
    end = get_optional(detected, 'type_', 'type')
    end = _BREAKS[end] if isinstance(end, int) and end else end or None
    text = ''.join(get_optional(symbol, 'text') or '' for symbol in symbols)
    if end == 'HYPHEN' and not text.endswith('-'):  # it is on the page, but not in the text
        text += '-'
    # Zero is what the client gives for a score that was not asked for.
    return Unit(
        get_vertices(get_field(word, 'boundingBox')),
        text,
        score=get_optional(word, 'confidence') or None,
    ), end


def join_word_pieces(words: list[tuple[Unit, str | None]], paragraph_index: int) -> Iterator[Unit]:
    """Merge words that have no break between them. `words` pairs each with its break type."""
    pieces: list[Unit] = []
    line = 0
    for position, (word, end) in enumerate(words, 1):
        pieces.append(word)
        if end is None and position < len(words):
            continue
        if len(pieces) > 1:
            quads = np.array([piece.polygon for piece in pieces], np.float64)
            scores = [piece.score for piece in pieces]
            word = Unit(
                compute_enclosing_quad(quads.reshape(-1, 2), (quads[:, 1] - quads[:, 0]).sum(0)),
                ''.join(piece.text for piece in pieces),
                score=None if None in scores else min(scores),
            )
        yield word._replace(line=(paragraph_index, line))
        pieces, line = [], line + (end in _LINE_ENDS)


def get_vertices(polygon: Any) -> list[tuple[float, float]]:
    """Vision leaves out a coordinate that is zero. In a PDF's pages, they are normalized."""
    points = get_optional(polygon, 'vertices') or get_field(polygon, 'normalizedVertices')
    return [(get_optional(point, 'x') or 0, get_optional(point, 'y') or 0) for point in points]
