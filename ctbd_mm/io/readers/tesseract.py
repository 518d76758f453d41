"""Tesseract's table of words, as TSV text or as pytesseract's columns."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import prefix_errors
from ctbd_mm.io.readers.units import check_count, make_box, make_page, report_malformed_input
from ctbd_mm.structures.page import Page, Unit

COLUMNS = ('level', 'page_num', 'left', 'top', 'width', 'height', 'conf', 'text')
_LINE_COLUMNS = ('block_num', 'par_num', 'line_num')
_PAGE_LEVEL, _WORD_LEVEL = 1, 5
_BLANK_SCORES = (-1, 95)  # what Tesseract gives the empty word that stands for an image

Row = tuple[int, int, Mapping[str, Any]]  # which table, which line, the cells by column


def is_header(line: str) -> bool:
    """Return whether a line names Tesseract's columns, however they are separated."""
    return 'page_num' in line[:200].lower() and 'word_num' in line[:200].lower()


def parse_tsv(lines: Iterable[tuple[int, str]]) -> list[Page]:
    """Pages from numbered lines. Files concatenated give their pages one after another."""
    return _build_pages(_iterate_rows(lines))


def _iterate_rows(lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
    table, header, names = 0, '', ['']
    for number, line in lines:
        with prefix_errors(f'line {number}'):
            if is_header(line) and not line[0].isdigit():
                table, header = table + 1, line
                names = [name.strip().lower() for name in _split_cells(line.rstrip(), header)]
                if missing := [name for name in COLUMNS if name not in names]:
                    raise InputError(f"Tesseract's column {missing[0]!r} is missing")
                continue
            cells = _split_cells(line, header)
            # Editors trim the tab before an empty text.
            if len(cells) < len(names) - 1 or any(map(str.strip, cells[len(names) :])):
                raise InputError(f'{len(cells)} fields under {len(names)} columns')
        if any(cells):
            yield table, number, dict(zip(names, [*cells, ''], strict=False))


def _split_cells(line: str, header: str) -> list[str]:
    # Tesseract leaves quotes as they are, so the csv module would misread a word such as `"keep`.
    if '\t' in header and '"' not in header:
        return line.split('\t')
    try:  # saved by a spreadsheet or by pandas
        return next(csv.reader([line], delimiter=max('\t,;', key=header.count), strict=True))
    except csv.Error as error:
        raise InputError(str(error)) from None


def parse_columns(table: Any) -> list[Page]:
    """Pages from `pytesseract.image_to_data` as a dict or a DataFrame."""
    names = [*COLUMNS, *(name for name in _LINE_COLUMNS if name in table)]
    cells = zip(*(table[name] for name in names), strict=True)
    rows = (dict(zip(names, row, strict=True)) for row in cells)
    return _build_pages((0, number, _validate_text(row)) for number, row in enumerate(rows, 2))


def _validate_text(row: dict[str, Any]) -> dict[str, Any]:
    """pandas takes some words for numbers or for missing values, and that can't be undone."""
    text = row['text']
    if isinstance(text, str):
        return row
    is_missing = text is None or str(text) in ('nan', '<NA>')
    if float(row['level']) != _WORD_LEVEL or (is_missing and float(row['conf']) in _BLANK_SCORES):
        return {**row, 'text': ''}
    change = 'dropped a word such as "None" or "NA"' if is_missing else f'made {text} of a word'
    raise InputError(
        f"pandas has {change}, at x = {row['left']}, y = {row['top']}. Pass image_to_data's "
        'string or Output.DICT, or give it pandas_config={"dtype": {"text": str}, '
        '"keep_default_na": False}'
    )


def _build_pages(rows: Iterable[Row]) -> list[Page]:
    words: dict[tuple[int, float], list[Unit]] = {}
    sizes = {}
    for table, number, row in rows:
        with prefix_errors(f'line {number}'), report_malformed_input('Tesseract row'):
            level, page = float(row['level']), (table, float(row['page_num']))
            units, text = words.setdefault(page, []), str(row['text']).strip()
            if level == _PAGE_LEVEL:
                sizes[page] = float(row['width']), float(row['height'])
            elif level == _WORD_LEVEL and text:  # rules and frames come as blank words
                box = make_box(row['left'], row['top'], row['width'], row['height'])
                percent = float(str(row['conf']).replace(',', '.'))
                line = tuple(map(row.get, _LINE_COLUMNS))
                units.append(Unit(box, text, False, percent / 100, None if None in line else line))
                check_count(len(units))
    pages = [make_page(words[page], size=sizes.get(page)) for page in sorted(words)]
    return pages or [make_page([])]
