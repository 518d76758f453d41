"""Label files of text detection data sets, which have no blocks: one file for each image."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import decode_text, enumerate_lines, prefix_errors
from ctbd_mm.io.readers.markup import parse_markup
from ctbd_mm.io.readers.units import build_grouped_page, report_malformed_input
from ctbd_mm.structures.page import Page, Unit

_CTW_COORDINATE_COUNT = 28
_TOTAL_TEXT_RECORD = re.compile(
    r'x:\s*\[\[([^]]*)\]\],\s*y:\s*\[\[([^]]*)\]\],\s*ornt:\s*\[[^]]*\],\s*'
    r'transcriptions:\s*\[(.*)\]'
)


def parse_icdar2015(content: bytes, stem: str) -> Page:
    """Parse rows of ``x1,y1,...,x4,y4,text``. `stem` is the file's name, as ``gt_img_1``."""
    units = []
    for line_number, line in _read_stripped_lines(content):
        with prefix_errors(f'line {line_number}'), report_malformed_input('ICDAR 2015 row'):
            fields = line.split(',', 8)  # the text may contain commas
            if len(fields) != 9:
                raise InputError(f'expected 8 coordinates and a text, got {len(fields)} fields')
            units.append(Unit(_parse_points(fields[:8]), fields[8].strip()))
    return _build_page(units, stem.removeprefix('gt_'))


def parse_total_text(content: bytes, stem: str) -> Page:
    """Parse NumPy's printout of each word. `stem` is the file's name, as ``poly_gt_img11``."""
    records: list[tuple[int, list[str]]] = []
    for line_number, line in _read_stripped_lines(content):
        if line.startswith('x:') or not records:
            records.append((line_number, []))
        records[-1][1].append(line)  # long arrays wrap
    units = []
    for line_number, lines in records:
        with prefix_errors(f'line {line_number}'), report_malformed_input('Total-Text record'):
            if not (match := _TOTAL_TEXT_RECORD.fullmatch(' '.join(lines))):
                raise InputError(
                    'expected x: [[...]], y: [[...]], ornt: [...], transcriptions: [...]'
                )
            x, y = (np.array(match[axis].replace(',', ' ').split(), np.float64) for axis in (1, 2))
            points, text = np.column_stack([x, y]), _parse_string_literal(match[3])
            if 0 < len(points) < 3:  # a few published polygons have no area
                points, text = np.resize(points, (3, 2)), '#'
            units.append(Unit(points, text))
    return _build_page(units, stem.removeprefix('poly_').removeprefix('gt_'))


def parse_ctw1500(content: bytes, stem: str) -> Page:
    """Parse the training XML, the test rows, or the first release's rows of a box and offsets."""
    if decode_text(content).lstrip().startswith('<'):
        root = parse_markup(content)
        if root.tag != 'Annotations':
            raise InputError(f'expected the root element Annotations, got {root.tag}')
        units = [
            Unit(_parse_points(box.findtext('segs', '').split(',')), box.findtext('label', ''))
            for box in root.iter('box')
        ]
        return _build_page(units, stem)
    units = []
    for line_number, line in _read_stripped_lines(content):
        with prefix_errors(f'line {line_number}'), report_malformed_input('CTW1500 row'):
            numbers, _, text = line.partition(',####')
            points = _parse_points(numbers.split(','))
            if points.size == _CTW_COORDINATE_COUNT + 4:
                points = points[0] + points[2:]
            elif points.size != _CTW_COORDINATE_COUNT:
                raise InputError(f'expected 28 or 32 coordinates, got {points.size}')
            units.append(Unit(points, text))
    # The test labels of 1001.jpg are in 0001001.txt.
    return _build_page(units, re.sub(r'^000(?=\d{4}$)', '', stem))


def _build_page(units: Iterable[Unit], image_stem: str) -> Page:
    """Return a page without block labels. Illegible units are ignored."""
    legible: list[Unit] = []
    ignored: list[Unit] = []
    for unit in units:
        (ignored if unit.text in ('#', '###') else legible).append(unit)
    page = build_grouped_page(([unit] for unit in legible), ignored, f'{image_stem}.jpg')
    return replace(page, has_blocks=False)


def _read_stripped_lines(content: bytes) -> Iterator[tuple[int, str]]:
    return ((number, line.strip()) for number, line in enumerate_lines(decode_text(content)))


def _parse_points(fields: list[str]) -> np.ndarray:
    return np.array(fields, np.float64).reshape(-1, 2)


def _parse_string_literal(literal: str) -> str:
    """Parse Python 2's ``u'text'``. An empty list marks an illegible word."""
    try:
        return ast.literal_eval(literal.strip() or "'#'")
    except (SyntaxError, MemoryError):
        raise InputError(f'expected a quoted transcription, got {literal[:40]!r}') from None
