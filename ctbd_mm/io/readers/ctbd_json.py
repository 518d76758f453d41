"""ctbd's own JSON as unlinked pages, so that one OCR run can be linked and analyzed again."""

from dataclasses import replace
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.readers.units import get_flag, make_page
from ctbd_mm.structures.page import Page, TextStyle, Unit


def parse_ctbd_page(record: Any) -> Page:
    """Parse one element of `pages`. Only its units, image and size are required."""
    units = (Unit(unit['polygon'], unit['text'], score=unit['score']) for unit in record['units'])
    size = record['width'], record['height']
    page = make_page(units, record['image'], size, record.get('angle'))
    unit_count = len(page.polygons)
    lines = record.get('engine_lines')
    members = [index for line in lines or () for index in line]
    if len(set(range(unit_count)).intersection(members)) < len(members) or not all(lines or ()):
        raise InputError('"engine_lines" must list units of the page, each at most once')
    directions, styles = _parse_array(record, 'directions', 2), _parse_styles(record)
    for name, values in ('directions', directions), ('unit_styles', styles):
        if values is not None and len(values) != unit_count:
            raise InputError(f'"{name}" has {len(values)} elements for {unit_count} units')
    return replace(
        page,
        lines=lines and [list(map(int, line)) for line in lines],
        number=int(record.get('number', 1)),
        size_is_guessed=get_flag(record, 'size_is_guessed'),
        unwarped=get_flag(record, 'unwarped'),
        styles=styles,
        directions=directions,
        rulings=_parse_array(record, 'rulings', 4),
        graphics=_parse_array(record, 'graphics', 4),
        errors=tuple(map(str, record.get('errors') or ())),  # the text is still missing
    )


def _parse_array(record: Any, name: str, column_count: int) -> np.ndarray | None:
    if (rows := record.get(name)) is None:
        return None
    array = np.array(rows, np.float64).reshape(len(rows), column_count)
    if not np.isfinite(array).all():
        raise InputError(f'"{name}" holds a NaN or an infinity')
    return array


def _parse_styles(record: Any) -> list[TextStyle | None] | None:
    if not record.get('unit_styles'):
        return None
    styles = [
        style and TextStyle(**{**style, 'tags': tuple(style['tags'])}) for style in record['styles']
    ]
    return [styles[index] for index in record['unit_styles']]
