"""Results that are lists of rows: EasyOCR, PaddleOCR 2, RapidOCR's JSON and Apple Vision."""

import ast
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import parse_json
from ctbd_mm.io.readers.records import is_list
from ctbd_mm.io.readers.units import make_box, make_page
from ctbd_mm.io.rescaling import denormalize_page
from ctbd_mm.structures.page import Page, Unit

MAX_PRINTED_ROW = 1_000_000  # characters: Python's parser takes 100 bytes for each
# Quoted strings are matched first, so that a text which says "np.int32" is left alone.
_STRING_OR_NUMPY_TYPE = re.compile(r"""('(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?)|np\.\w+""")


def parse_row(row: Any) -> Unit | None:
    """Return the unit in one result row, or None for other values, such as a polygon."""
    if isinstance(row, str) and row.startswith('{'):  # EasyOCR's output_format='json'
        row = parse_json(row)
    if isinstance(row, Mapping):
        if 'box' in row:
            return Unit(row['box'], row['txt'], score=row.get('score'))
        if 'boxes' in row and 'text' in row:
            return Unit(row['boxes'], row['text'], score=row.get('confident'))
    elif is_list(row) and len(row) in (2, 3):
        if _is_polygon(row[0]):
            if isinstance(row[1], str):  # EasyOCR; paragraphs have no score
                return Unit(row[0], row[1], score=row[2] if len(row) == 3 else None)
            if is_list(row[1]) and len(row[1]) == 2 and isinstance(row[1][0], str):
                return Unit(row[0], row[1][0], score=row[1][1])  # PaddleOCR 2
        elif _is_apple_row(row):
            left, bottom, width, height = row[2]
            return Unit(make_box(left, 1 - bottom - height, width, height), row[0], score=row[1])
        elif _is_word_row(row):
            return Unit(row[2], row[0], score=row[1])
    return None


def _is_polygon(value: Any) -> bool:
    return (is_list(value) or getattr(value, 'ndim', 0) > 0) and len(value) > 2


def _is_word_row(row: Any) -> bool:
    """RapidOCR's `(text, score, quad)`. The quad is None in its placeholder for no text."""
    if not is_list(row) or len(row) != 3:
        return False
    return isinstance(row[0], str) and (row[2] is None or _is_polygon(row[2]))


def _is_apple_row(row: Any) -> bool:
    """`(text, score, [x, y, width, height])` in normalized coordinates, with y pointing up.

    With `px=True`, ocrmac gives `[x0, y0, x1, y1]` in pixels instead, which is a plain box.
    """
    if not _is_word_row(row) or row[2] is None or len(row[2]) != 4:
        return False
    return all(isinstance(value, Real) and abs(float(value)) < 1.5 for value in row[2])


def is_row_list(items: Sequence[Any]) -> bool:
    """Return whether the list is one page: its rows, or RapidOCR's words line by line."""
    first: Any = next((item for item in items if not is_list(item) or item), '')
    if is_list(first) and _is_word_row(first[0]):
        return not _is_apple_row(first[0])  # those are pages
    return parse_row(first) is not None


def parse_rows(items: Sequence[Any]) -> Page:
    """Return the page of a list for which `is_row_list` is true."""
    units = []
    for number, item in enumerate(items, 1):
        is_line = is_list(item) and (not item or _is_word_row(item[0]))
        for row in item if is_line else [item]:
            unit = parse_row(row)
            if unit is None:
                raise InputError(f'row {number} is not a box with its text: {row!r:.80}')
            if unit.polygon is not None or not _is_word_row(row):
                units.append(unit._replace(line=number) if is_line else unit)
    page = make_page(units)
    return denormalize_page(page) if _is_apple_row(items[0]) else page


def parse_printed_row(line: str) -> Any:
    """One line that EasyOCR's command printed: JSON, or a Python value with NumPy numbers."""
    line = line.strip().removesuffix(',')  # or Python would see a tuple around the row
    if line.startswith('{"'):
        return parse_json(line)
    if len(line) > MAX_PRINTED_ROW:
        raise InputError(f'longer than the limit of {MAX_PRINTED_ROW:,} characters')
    try:
        return ast.literal_eval(_STRING_OR_NUMPY_TYPE.sub(lambda match: match[1] or '', line))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        raise InputError(f'not a box with its text: {line[:80]!r}') from None
