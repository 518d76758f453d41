"""The cells of a random table, before layout."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ctbd_mm.synthesis.tables.canvas import Canvas, Words

_NUMBERS = (
    '9|99|99|999|9999|9.9|99.9|99.99|9.99|0.999|-9.99|9,999|99,999|999,999|99%|99.9%|$9,999|$99.99'
    '|99 (99.9)|999 (99%)|9.9 ± 9.9|9.99 (9.99–9.99)|99–99|<0.009|9.99E-09|99:99|99/99/2099|W99'
    '|WW-999|9 999|(9,999)|99 w|9,99|$ 9,999'
)
NUMBER_PATTERNS = _NUMBERS.split('|')
_UNITS = ['(%)', '(n = 99)', '(w)', '(w/w)', '(95% WW)', '(1999–2009)', '[w]', 'n (%)']
_MARKS = 'Yes No', 'Y N', 'X O', '✓ –', '+ -', 'High Low Medium', 'M F', 'N/A None Yes', '• •'

Paragraphs = list[Words]


@dataclass
class CellContent:
    row: int
    column: int
    paragraphs: Paragraphs
    row_span: int = 1
    column_span: int = 1
    bold: bool = False
    indent: float = 0


@dataclass
class TableContent:
    cells: list[CellContent]
    is_numeric: list[bool]  # for each column
    row_count: int
    header_row_count: int


def sample_table_content(canvas: Canvas, max_width: float) -> TableContent:
    """Sample a table whose columns can fit in `max_width` ems."""
    random = canvas.random
    text_rate = random.choice([0, 0, 0.15, 0.4, 0.8, 1])
    max_columns = max(int(max_width / (4.5 + 5 * text_rate)), 2)
    column_count = min(random.choice([2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 9, 12]), max_columns)
    column_count = 1 if canvas.sample_bool(0.015) else column_count
    body_count = int(canvas.sample_log_uniform(2, 18 - 9 * text_rate)) - canvas.sample_bool(0.08)
    body_count += 3 * (column_count == 1)
    header_count = random.choice(
        [0, 1, 1, 1, 1, 1, 2, 2] * 4 + [3] if column_count > 2 else [0, 1, 1, 1]
    )
    header_count = max(header_count, 2 - body_count)
    is_numeric = [not canvas.sample_bool(text_rate) for _ in range(column_count)]
    is_numeric[0] = column_count > 1 and canvas.sample_bool(0.17)
    cells = _sample_header(canvas, column_count, header_count)

    shared_pattern = random.choice(NUMBER_PATTERNS)
    samplers = [
        _make_number_sampler(canvas, shared_pattern, column == 0)
        if numeric
        else _make_text_sampler(canvas, column == 0)
        for column, numeric in enumerate(is_numeric)
    ]
    empty_rate = random.choice([0, 0, 0, 0, 0.05, 0.15, 0.4])
    empty_rates = [0, *(random.choice([empty_rate] * 12 + [0.7]) for _ in samplers[1:])]
    if header_count and canvas.sample_bool(0.05):  # a table to fill in
        empty_rates[1:] = [1] * (column_count - 1)
    section_rate = random.choice([0, 0, 0, 0.25])
    grouped_columns = {0} if column_count > 1 and canvas.sample_bool(0.22) else set()
    if grouped_columns and column_count > 3 and canvas.sample_bool(0.4):
        grouped_columns.add(random.choice([1, column_count - 1]))
    spans_groups, is_stub_bold = canvas.sample_bool(0.6), canvas.sample_bool(0.2)
    indent = random.choice([0, 0.6, 1.2]) if section_rate else 0
    row_count, group_stop = header_count + body_count, 0
    for row in range(header_count, row_count):
        if group_stop <= row < row_count - 1 and canvas.sample_bool(section_rate):
            words = canvas.text.generate_phrase('title', 'sentence')
            cells.append(CellContent(row, 0, [words], 1, column_count, canvas.sample_bool(0.5)))
            continue
        starts_group = row >= group_stop
        if starts_group:
            group_stop = min(row + (random.randint(1, 4) if grouped_columns else 1), row_count)
        is_total = row == row_count - 1 and body_count > 3 and canvas.sample_bool(0.15)
        for column, sample_cell in enumerate(samplers):
            is_grouped = column in grouped_columns
            if (is_grouped and not starts_group) or canvas.sample_bool(empty_rates[column]):
                continue
            span = group_stop - row if is_grouped and spans_groups else 1
            bold = is_total or (is_stub_bold and column == 0) or canvas.sample_bool(0.02)
            cells.append(
                CellContent(row, column, sample_cell(), span, 1, bold, indent * (column == 0))
            )
    if column_count > 2 and is_numeric[-1] and canvas.sample_bool(0.08):  # an invoice's totals
        for label in ['Subtotal', 'Tax', 'Total'][random.choice([0, 2]) :]:
            cells.append(CellContent(row_count, column_count - 2, [[label]]))
            cells.append(CellContent(row_count, column_count - 1, samplers[-1]()))
            row_count += 1
    for cell in cells:
        cell.paragraphs = list(map(canvas.transliterate, cell.paragraphs))
    return TableContent(cells, is_numeric, row_count, header_count)


def _sample_header(canvas: Canvas, column_count: int, row_count: int) -> list[CellContent]:
    if not row_count:
        return []
    if row_count == 3:
        cells = [
            replace(cell, row=cell.row + 1) for cell in _sample_header(canvas, column_count, 2)
        ]
        if cells[0].column == 0:
            cells[0].row, cells[0].row_span = 0, 3
        return [
            CellContent(0, 1, [canvas.text.generate_phrase('title')], 1, column_count - 1),
            *cells,
        ]
    random, text = canvas.random, canvas.text
    bold, case, year = canvas.sample_bool(0.6), random.choice(['title', 'sentence']), 2000
    kind = random.choice(['label'] * 4 + ['title', 'town', 'town', 'year', 'long', 'mixed'])
    unit_rate = random.choice([0, 0, 0.3, 0.9])

    def sample_label(column: int) -> Paragraphs:
        if kind == 'year' and column:
            return [[str(year + column)]]
        if kind in ('long', 'mixed') and canvas.sample_bool(0.8 if kind == 'long' else 0.3):
            words = text.generate_sentence(random.randint(3, 7), ' ')
        else:
            words = text.generate_phrase(kind if kind in ('title', 'town') else 'label', case)
        if not canvas.sample_bool(unit_rate):
            return [words]
        unit = text.fill_pattern(random.choice(_UNITS))
        return [words, unit] if canvas.sample_bool(0.4) else [words + unit]

    if row_count == 1 and column_count > 1 and canvas.sample_bool(0.03):
        return [CellContent(0, 0, [text.generate_phrase('title')], 1, column_count, bold)]
    cells, column = [], int(column_count > 1 and canvas.sample_bool(0.22))
    while column < column_count:
        span = min(random.choice([1, 2, 2, 3, 4, 9]), column_count - column)
        if row_count == 1 or column == 0 or span == 1:
            cells.append(CellContent(0, column, sample_label(column), row_count, bold=bold))
            column += 1
            continue
        cells.append(CellContent(0, column, [text.generate_phrase('title', case)], 1, span, bold))
        cells += [
            CellContent(1, index, sample_label(index), bold=bold)
            for index in range(column, column + span)
        ]
        column += span
    return cells


def _make_number_sampler(canvas: Canvas, pattern: str, is_first: bool) -> Callable[[], Paragraphs]:
    random = canvas.random
    if is_first and canvas.sample_bool(0.75):
        counter = iter(range(random.choice([1, 1, 1, 17, 1990, 2015]), 9999))
        suffix = random.choice(['', '', '', '.'])
        return lambda: [[f'{next(counter)}{suffix}']]
    if canvas.sample_bool(0.12):
        marks = random.choice(_MARKS).split()
        return lambda: [[random.choice(marks)]]
    patterns = [pattern if canvas.sample_bool(0.6) else random.choice(NUMBER_PATTERNS)]
    patterns += [patterns[0].replace('99', '9', 1), patterns[0]]
    patterns += random.choice([[], [], [random.choice(NUMBER_PATTERNS)], [*patterns * 2, '-']])
    extra_lines = ['(9.99)'] if canvas.sample_bool(0.04) else []
    return lambda: list(map(canvas.text.fill_pattern, [random.choice(patterns), *extra_lines]))


def _make_text_sampler(canvas: Canvas, is_first: bool) -> Callable[[], Paragraphs]:
    random, text = canvas.random, canvas.text
    case = random.choice(['title', 'title', 'sentence', 'sentence', 'sentence', 'lower'])
    if canvas.sample_bool(0.65 if is_first else 0.35):
        kind = random.choice(['label', 'label', 'name', 'town', 'town', 'title', 'area', 'dish'])
        affixes = random.choice([[''] * 9 + _UNITS, [''], [''], [''], ['9', '99', 'WWW', '[99]']])
        prefix = random.choice([''] * 12 + ['9.', '9.9', 'WW -', '99–99'])
        return lambda: [
            text.fill_pattern(prefix)
            + text.generate_phrase(kind, case)
            + text.fill_pattern(random.choice(affixes))
        ]
    if canvas.sample_bool(0.15):
        kind = random.choice(['date', 'person', 'amount', 'phone'])
        return lambda: [text.generate_value(kind)]
    max_words = random.choice([5, 8, 12, 20] if is_first else [5, 8, 14, 14, 25, 45])
    ends = random.choice([' ', ' ', '.', '. '])
    max_paragraphs = 1 if is_first else random.choice([1, 1, 1, 2, 4])
    bullet = random.choice([[], ['•'], ['•'], ['-']]) if max_paragraphs > 1 else []

    def sample_prose() -> Words:
        words = text.generate_prose(canvas.sample_log_uniform(max_words / 5, max_words), ends)
        return [*bullet, words[0].lower() if case == 'lower' else words[0], *words[1:]]

    return lambda: [sample_prose() for _ in range(random.randint(1, max_paragraphs))]
