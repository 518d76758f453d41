"""Lay out and draw a table in a random style."""

from dataclasses import dataclass, replace

import numpy as np

from ctbd_mm.structures.table import Table, TableCell
from ctbd_mm.synthesis.tables.canvas import Canvas, Font, Words
from ctbd_mm.synthesis.tables.content import CellContent, TableContent, sample_table_content

_RULE_STYLES = ['grid'] * 7 + ['booktabs'] * 5 + ['rows'] * 3 + ['none'] * 3
_RULE_STYLES += ['header', 'zebra', 'zebra', 'columns']


@dataclass
class TableStyle:
    font: Font
    rules: str  # one of `_RULE_STYLES`
    padding_x: float
    padding_y: float
    alignments: list[str]  # for each column
    header_alignment: str | None  # None: as the column
    vertical_ratio: float  # 0 aligns cells to the top, 1 to the bottom
    header_vertical_ratio: float
    hanging_indent: float
    paragraph_gap: float
    bullet_indent: float
    has_rotated_header: bool


def _sample_style(canvas: Canvas, content: TableContent, font: Font) -> TableStyle:
    random = canvas.random
    rules = random.choice(_RULE_STYLES if len(content.is_numeric) > 1 else ['grid', 'rows'])
    has_row_rules = rules in ('grid', 'rows', 'zebra')
    number_alignment = random.choice(['left', 'center', 'center', 'right'])
    text_alignment = random.choice(['left'] * 7 + ['center', 'center', 'justify'])
    alignments = [number_alignment if value else text_alignment for value in content.is_numeric]
    if canvas.sample_bool(0.7):
        alignments[0] = 'left'
    is_tight = canvas.sample_bool(0.2 if has_row_rules else 0.3)
    return TableStyle(
        font,
        rules,
        canvas.sample_log_uniform(0.2 if rules == 'grid' else 0.28, 1.2) * font.size,
        (0.02 if is_tight else canvas.sample_log_uniform(0.08, 0.9)) * font.size,
        alignments,
        random.choice([None, None, 'center', 'center', 'left']),
        random.choice([0, 0, 0, 0.5, 0.5, 1] if has_row_rules else [0] * 8 + [0.5, 0.5, 1]),
        random.choice([0, 0.5, 1]),
        random.choice([0, 0, 0, 0.8]) if text_alignment == 'left' and not has_row_rules else 0,
        random.choice([0, 0, 0.5, 1]) if has_row_rules else 0,
        random.uniform(0.7, 2),
        len(content.is_numeric) > 3 and all(content.is_numeric[1:]) and canvas.sample_bool(0.12),
    )


def add_table(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    """Draw a table within `[x, x + width]` from `y` down; return the y below it."""
    for _ in range(20):
        content = sample_table_content(canvas, width / font.size)
        style = _sample_style(canvas, content, font)
        if (widths := _fit_column_widths(canvas, content, style, width)) is not None:
            break
    else:
        return y
    x_edges = np.cumsum([x + (width - widths.sum()) * canvas.random.choice([0, 0.5]), *widths])
    wrapped = [_wrap_cell(cell, content, style, x_edges) for cell in content.cells]
    heights = np.full(content.row_count, font.line_height + 2 * style.padding_y)
    for cell, (_, height) in sorted(
        zip(content.cells, wrapped, strict=True), key=lambda pair: pair[0].row_span
    ):
        rows = slice(cell.row, cell.row + cell.row_span)
        heights[rows] += max(height + 2 * style.padding_y - heights[rows].sum(), 0) / cell.row_span
    heights[: content.header_row_count] += canvas.random.choice([0, 0.4, 0.8]) * font.size
    if style.rules == 'grid' and canvas.sample_bool(0.2):  # rows resized by hand
        heights += [canvas.random.choice([0, 0, 0.5, 1.2, 3]) for _ in heights]
    y_edges = np.cumsum([y, *heights])
    cells = [
        _write_cell(canvas, cell, lines, height, content, style, x_edges, y_edges)
        for cell, (lines, height) in zip(content.cells, wrapped, strict=True)
    ]
    _draw_rules(canvas, content, style, x_edges, y_edges)
    cells.sort(key=lambda cell: (cell.row, cell.column))
    canvas.tables.append(Table(cells, content.row_count, len(widths), [], content.header_row_count))
    return y_edges[-1]


def _is_rotated(cell: CellContent, content: TableContent, style: TableStyle) -> bool:
    is_header = cell.row + cell.row_span == content.header_row_count
    return style.has_rotated_header and is_header and cell.column > 0 and cell.column_span == 1


def _has_bullet(words: Words) -> bool:
    return len(words) > 1 and words[0] in ('•', '-')


def _fit_column_widths(
    canvas: Canvas, content: TableContent, style: TableStyle, max_width: float
) -> np.ndarray | None:
    """Distribute the width as a browser does, between minimum and preferred column widths."""
    font, wraps_header = style.font, canvas.sample_bool(0.6)
    minimum, preferred = np.full((2, len(content.is_numeric)), 1.3 * font.size)
    for cell in content.cells:
        if cell.column_span > 1 or _is_rotated(cell, content, style):
            continue
        is_header = cell.row < content.header_row_count
        line = max(map(font.measure_line, cell.paragraphs)) + cell.indent
        word = max(font.measure_word(word) for words in cell.paragraphs for word in words)
        word += (
            cell.indent
            + style.hanging_indent
            + style.bullet_indent * _has_bullet(cell.paragraphs[0])
        )
        is_unbreakable = content.is_numeric[cell.column] and not is_header
        minimum[cell.column] = max(minimum[cell.column], line if is_unbreakable else word)
        line = min(line, max(word, line * 0.55)) if is_header and wraps_header else line
        preferred[cell.column] = max(preferred[cell.column], line)
    preferred = np.clip(preferred, minimum, np.maximum(canvas.sample_log_uniform(8, 60), minimum))
    minimum, preferred = minimum + 2 * style.padding_x, preferred + 2 * style.padding_x
    if minimum.sum() > max_width:
        return None
    slack = max_width - preferred.sum()
    if slack < 0:
        flexible = np.sqrt(preferred - minimum)
        return minimum + flexible * (max_width - minimum.sum()) / flexible.sum()
    return preferred + slack * canvas.random.choice([0, 0.3, 1, 1]) / len(preferred)


def _wrap_cell(
    cell: CellContent, content: TableContent, style: TableStyle, x_edges: np.ndarray
) -> tuple[list[list[Words]], float]:
    """Return the lines of each paragraph, and their height."""
    font = style.font
    if _is_rotated(cell, content, style):
        words = cell.paragraphs[0][:3]
        return [[words]], font.measure_line(words)
    width = x_edges[cell.column + cell.column_span] - x_edges[cell.column]
    width -= 2 * style.padding_x + cell.indent
    if not content.is_numeric[cell.column]:
        width -= style.hanging_indent
    paragraphs = [
        font.wrap(words, width - style.bullet_indent * _has_bullet(words))
        for words in cell.paragraphs
    ]
    gaps = style.paragraph_gap * (len(paragraphs) - 1)
    return paragraphs, sum(map(len, paragraphs)) * font.line_height + gaps


def _write_cell(
    canvas: Canvas,
    cell: CellContent,
    paragraphs: list[list[Words]],
    height: float,
    content: TableContent,
    style: TableStyle,
    x_edges: np.ndarray,
    y_edges: np.ndarray,
) -> TableCell:
    font = replace(style.font, bold=cell.bold)
    left = x_edges[cell.column] + style.padding_x + cell.indent
    right = x_edges[cell.column + cell.column_span] - style.padding_x
    top, bottom = y_edges[[cell.row, cell.row + cell.row_span]] + [
        style.padding_y,
        -style.padding_y,
    ]
    alignment, ratio = style.alignments[cell.column], style.vertical_ratio
    if is_header := cell.row < content.header_row_count:
        alignment = style.header_alignment or alignment
        if cell.column_span > 1 and canvas.sample_bool(0.8):
            alignment = 'center'
        ratio = style.header_vertical_ratio
    indices = []
    if _is_rotated(cell, content, style):
        indices = canvas.write_upward(paragraphs[0][0], (left + right) / 2, bottom, font)
    else:
        y = top + ratio * (bottom - top - height)
        for lines in paragraphs:
            if has_bullet := _has_bullet(lines[0]):
                indices += canvas.write_line(lines[0][:1], left, y, font)
            for index, words in enumerate([lines[0][has_bullet:], *lines[1:]]):
                x = left + style.hanging_indent * (index > 0 and not is_header)
                x = left + style.bullet_indent if has_bullet else x
                is_ragged = alignment == 'justify' and index == len(lines) - 1
                align = (
                    'left'
                    if is_ragged or has_bullet
                    else 'justify'
                    if words[0] == '$'
                    else alignment
                )
                indices += canvas.write_line(words, x, y, font, right - x, align)
                y += font.line_height
                if canvas.sample_bool(0.004):  # an underlined link
                    x0, _, _, y1 = canvas.boxes[-len(words)]
                    canvas.draw_line(x0, y1 - 0.1, canvas.boxes[-1][2], y1 - 0.1)
            y += style.paragraph_gap
    text = ' '.join(canvas.texts[index] for index in indices)
    return TableCell(cell.row, cell.column, indices, text, cell.row_span, cell.column_span)


def _draw_rules(
    canvas: Canvas, content: TableContent, style: TableStyle, x: np.ndarray, y: np.ndarray
) -> None:
    rules, header_count, row_count = style.rules, content.header_row_count, content.row_count
    owners = -1 - np.arange(row_count * (len(x) - 1)).reshape(row_count, -1)
    for index, cell in enumerate(content.cells):
        rows = slice(cell.row, cell.row + cell.row_span)
        owners[rows, cell.column : cell.column + cell.column_span] = index
    ruled_rows = set(
        range(1, row_count if rules in ('grid', 'rows', 'zebra') else header_count + 1)
    )
    if rules == 'none':
        return
    if rules in ('booktabs', 'columns') and canvas.sample_bool(0.35):  # between groups of rows
        ruled_rows |= {canvas.random.randrange(1, row_count) for _ in range(3)}
    for row in sorted(ruled_rows - {row_count}):
        inset = 0.3 if rules == 'booktabs' and row < header_count else 0
        for column in (owners[row] != owners[row - 1]).nonzero()[0]:
            owner = owners[row - 1, column]
            is_first = column == 0 or owners[row - 1, column - 1] != owner
            canvas.draw_line(x[column] + 2 * inset * is_first, y[row], x[column + 1], y[row])
    has_frame = canvas.sample_bool({'grid': 0.85, 'columns': 0.5, 'zebra': 0.5}.get(rules, 0.12))
    if has_frame:
        canvas.draw_rectangle(x[0], y[0], x[-1], y[-1])
    elif rules != 'header':
        for edge in y[0], y[-1]:
            if canvas.sample_bool(0.95 if rules == 'booktabs' else 0.65):
                canvas.draw_line(x[0], edge, x[-1], edge)
    ruled_columns = list(range(1, len(x) - 1))
    if rules != 'grid' and (rules != 'columns' or canvas.sample_bool(0.5)):
        ruled_columns = ruled_columns[: rules == 'columns']
    for column in ruled_columns:
        for row in (owners[:, column] != owners[:, column - 1]).nonzero()[0]:
            canvas.draw_line(x[column], y[row], x[column], y[row + 1])
    if rules == 'zebra':
        for row in range(0, row_count, 2):
            for column in range(len(x)) if has_frame else (0, -1):
                canvas.draw_line(x[column], y[row], x[column], y[row + 1])
