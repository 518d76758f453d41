"""Receipts, menus and nutrition labels: tables of items and amounts without a grid."""

from dataclasses import replace

from ctbd_mm.structures.table import Table, TableCell
from ctbd_mm.synthesis.tables.canvas import Canvas, Font, Words

_PRICES = ['9.99'] * 3 + ['$9.99', '£9.99', '9,99', '9,99 €', '€9.99', '9.9']
_PRICES += ['¥999', '999円', '9,999', '$9', '9.999']
_TOTALS = 'Subtotal|Tax 9%|Discount|Total|Cash|Change|Card|Amount due|VAT 99%|Service charge'


class RowWriter:
    """Writes a table row by row, between `x` and `x + width`."""

    def __init__(self, canvas: Canvas, x: float, y: float, width: float) -> None:
        self.canvas, self.x, self.y, self.width = canvas, x, y, width
        self.cells: list[TableCell] = []
        self.row_count = 0

    def write_cell(
        self, words: Words, column: int, start: float, stop: float, font: Font, align: str = 'left'
    ) -> None:
        """Write as many words as fit between the offsets `start` and `stop`."""
        words = font.wrap(self.canvas.transliterate(words), stop - start)[0]
        indices = self.canvas.write_line(words, self.x + start, self.y, font, stop - start, align)
        self.cells.append(TableCell(self.row_count, column, indices, ' '.join(words)))

    def end_row(self, height: float) -> None:
        self.y += height
        self.row_count += 1

    def draw_rule(self, gap: float) -> None:
        self.canvas.draw_line(self.x, self.y + gap / 2, self.x + self.width, self.y + gap / 2)
        self.y += gap

    def end_table(self, header_row_count: int = 0) -> float:
        """Record the table; return the y below it."""
        column_count = max(cell.column for cell in self.cells) + 1
        table = Table(self.cells, self.row_count, column_count, [], header_row_count)
        self.canvas.tables.append(table)
        return self.y


def _sample_price(canvas: Canvas, pattern: str) -> Words:
    return canvas.text.fill_pattern(pattern.replace('9', canvas.random.choice(['9', '9', '99']), 1))


def add_receipt(canvas: Canvas) -> None:
    random, text = canvas.random, canvas.text
    font = replace(
        canvas.sample_font(), is_monospaced=canvas.sample_bool(0.6) and not canvas.is_han
    )
    font = replace(font, pitch=random.uniform(1.1, 1.7))
    canvas.is_uppercase = canvas.sample_bool(0.45)
    width, align = random.uniform(17, 30), random.choice(['center', 'center', 'left'])
    title_font = font.scale(random.uniform(1, 2), True)
    y = canvas.write_paragraph(text.generate_phrase('name'), 0, 0, title_font, width, align)
    for words in [*text.generate_address(), text.generate_phone()][: random.randint(0, 3)]:
        y = canvas.write_paragraph(words, 0, y, font, width, align)
    y += random.choice([0, 1])
    for _ in range(random.randint(0, 2)):
        left, right = (
            text.fill_pattern(random.choice(['99/99/2099', 'N: 9999', '99:99', 'N #99', 'N: N']))
            for _ in range(2)
        )
        canvas.write_paragraph(right, 0, y, font, width, 'right')
        y = canvas.write_paragraph(left, 0, y, font, width)

    writer = RowWriter(canvas, 0, y + random.choice([0, 0.5, 1, 2]), width)
    has_rules, case = canvas.sample_bool(0.4), text.sample_case()
    price, suffix = random.choice(_PRICES), random.choice([''] * 5 + [' W'])
    kinds = random.choice(['np', 'np', 'np', 'qnp', 'qnp', 'nqp', 'nqup', 'qnup', 'cnp'])
    extents = {'q': 2.4, 'u': 5.0, 'p': 5.5, 'c': 5.0}
    if width - sum(extents.get(kind, 0) for kind in kinds) < 8:
        kinds = 'np'
    extents['n'] = width - sum(extents.get(kind, 0) for kind in kinds)
    starts = [sum(extents[kind] for kind in kinds[:index]) for index in range(len(kinds) + 1)]
    quantity, prefix = random.choice(['9', '9', '9x']), random.choice(['', '', '', '9', '9 x'])
    header_count, note_rate = int(canvas.sample_bool(0.3)), random.choice([0, 0, 0.3])
    if has_rules:
        writer.draw_rule(random.uniform(0.3, 1.2))
    for row in range(header_count + int(canvas.sample_log_uniform(1.5, 14))):
        for column, kind in enumerate(kinds):
            if row < header_count:
                words = [{'q': 'Qty', 'u': 'Price', 'p': 'Total', 'c': 'Code', 'n': 'Item'}[kind]]
            elif kind == 'n':
                words = text.fill_pattern('' if 'q' in kinds else prefix)
                words += text.generate_phrase('dish', case)
                words += text.fill_pattern(random.choice(['', '', '', '999g', '9L']))
            elif kind in 'up':
                words = _sample_price(canvas, price + suffix * (kind == 'p'))
            else:
                words = text.fill_pattern(quantity if kind == 'q' else '999999')
            alignment = 'right' if kind in 'up' else 'left'
            writer.write_cell(words, column, starts[column], starts[column + 1], font, alignment)
        writer.end_row(font.line_height)
        if row >= header_count and canvas.sample_bool(note_rate):
            column = kinds.index('n')
            note = text.fill_pattern(
                random.choice([f'9 @ {price}', '+ w w', f'9.999 kg x {price}'])
            )
            writer.write_cell(note, column, starts[column] + 1.2, starts[-2], font)
            writer.end_row(font.line_height)
    label_start, colon = random.choice([0, 0, 0, starts[-2] * 0.4]), random.choice(['', '', ':'])
    label_alignment = random.choice(['left', 'left', 'left', 'right'])
    labels = [label for label in _TOTALS.split('|') if label == 'Total' or canvas.sample_bool(0.35)]
    for index, label in enumerate(labels):
        gap = random.choice([0, 0.5, 1.2, 2]) if index == 0 or canvas.sample_bool(0.2) else 0
        if has_rules and gap:
            writer.draw_rule(gap)
        else:
            writer.y += gap
        row_font = font.scale(random.choice([1, 1, 1.2, 1.5]), True) if label == 'Total' else font
        words = text.fill_pattern(label + colon)
        writer.write_cell(
            words, kinds.index('n'), label_start, width - 7, row_font, label_alignment
        )
        words = _sample_price(canvas, price)
        writer.write_cell(words, len(kinds) - 1, width - 9, width, row_font, 'right')
        writer.end_row(row_font.line_height)
    if has_rules:
        writer.draw_rule(0.6)
    y = writer.end_table(header_count) + random.choice([0, 0.5, 1, 2])
    for _ in range(random.randint(0, 3)):
        words = text.generate_sentence(random.randint(2, 8), ' .!')
        y = canvas.write_paragraph(words, 0, y, font, width, align)


def add_menu(canvas: Canvas) -> None:
    random, text, font = canvas.random, canvas.text, canvas.sample_font()
    canvas.is_uppercase = canvas.sample_bool(0.2)
    column_count, width = random.choice([1, 1, 2, 2, 3]), random.uniform(14, 28)
    gutter, gap = canvas.sample_log_uniform(1.5, 7), random.choice([0, 0.3, 0.7, 1.1])
    price, price_count = random.choice([*_PRICES, '9', '9']), random.choice([1] * 5 + [2, 3])
    price_count = price_count if width > 23 else 1
    price_width = font.measure_line(_sample_price(canvas, price)) + 1.8
    heading_font = font.scale(random.uniform(1, 1.8), canvas.sample_bool(0.8))
    heading_alignment, top = random.choice(['left', 'left', 'center']), 0.0
    if canvas.sample_bool(0.5):
        full_width = column_count * (width + gutter) - gutter
        words, title_font = text.generate_phrase('name'), font.scale(random.uniform(1.5, 3), True)
        top = canvas.write_paragraph(words, 0, 0, title_font, full_width, 'center') + 1
    note_rate, has_leaders = random.choice([0, 0, 0.5, 1]), canvas.sample_bool(0.15)
    note_font, case = font.scale(random.uniform(0.7, 1)), random.choice(['title', 'sentence'])
    fixed_count, section_count = random.choice([0, random.randint(3, 8)]), random.randint(1, 3)
    has_headings = section_count > 1 or canvas.sample_bool(0.85)
    heading_gap, section_gap = random.uniform(0.1, 1), random.uniform(0.8, 2.5)
    price_alignment = random.choice(['right', 'right', 'right', 'left'])
    for column in range(column_count):
        x, y = column * (width + gutter), top
        for _ in range(section_count):
            if has_headings:
                words = text.generate_phrase(random.choice(['descriptor', 'town']))
                y = canvas.write_paragraph(words, x, y, heading_font, width, heading_alignment)
            writer, stop = (
                RowWriter(canvas, x, y + heading_gap, width),
                width - price_count * price_width,
            )
            for _ in range(fixed_count or random.randint(2, 7)):
                words = text.generate_phrase('dish', case)
                if has_leaders:
                    words.append(
                        '.'
                        * max(
                            int((stop - font.measure_line(words) - 0.4) / font.measure_word('.')), 2
                        )
                    )
                writer.write_cell(words, 0, 0, stop, font)
                for index in range(price_count):
                    start, words = stop + index * price_width, _sample_price(canvas, price)
                    writer.write_cell(
                        words, index + 1, start + 0.5, start + price_width, font, price_alignment
                    )
                writer.end_row(font.line_height)
                if canvas.sample_bool(note_rate):
                    words = text.generate_sentence(random.randint(3, 9), ' ')
                    writer.write_cell(words, 0, 0, stop, note_font)
                    writer.end_row(note_font.line_height)
                writer.y += gap
            y = writer.end_table() + section_gap


def add_nutrition_label(canvas: Canvas) -> None:
    random, text, font = canvas.random, canvas.text, canvas.sample_font()
    width, has_rules = random.uniform(15, 26), canvas.sample_bool(0.85)
    title_font = font.scale(random.uniform(1.2, 2.4), True)
    y = canvas.write_paragraph(text.fill_pattern('N N'), 0, 0, title_font, width)
    for _ in range(random.randint(0, 2)):
        y = canvas.write_paragraph(text.fill_pattern('N w 9 w (999g)'), 0, y, font, width)
    writer, gap = RowWriter(canvas, 0, y, width), random.uniform(0.1, 0.5)
    if has_rules:
        writer.draw_rule(0.8)
    is_inline = canvas.sample_bool(0.6)  # the amount follows its name, and the column is percent
    for row in range(random.randint(6, 15)):
        row_font = font.scale(random.choice([1, 1.6]) if row == 0 else 1, canvas.sample_bool(0.4))
        amount = text.fill_pattern(random.choice(['9g', '99g', '999mg', '9.9 g', '999 kJ']))
        if row == 1 and is_inline:
            writer.write_cell(text.fill_pattern('% N N*'), 1, 0, width, row_font, 'right')
        else:
            words = text.generate_phrase('town') + amount * (is_inline and row > 0)
            writer.write_cell(words, 0, random.choice([0, 0, 1]), width - 4, row_font)
            if not is_inline or canvas.sample_bool(0.8):
                value = text.fill_pattern(random.choice(['9%', '99%']) if row else '999')
                writer.write_cell(
                    value if is_inline else amount, 1, width - 7, width, row_font, 'right'
                )
        writer.end_row(row_font.line_height)
        if has_rules:
            writer.draw_rule(gap)
    y = writer.end_table()
    words = ['*', *text.generate_prose(random.randint(5, 25))]
    y = canvas.write_paragraph(words, 0, y + 0.3, font.scale(0.75), width)
    if canvas.sample_bool(0.7):
        canvas.draw_rectangle(-0.4, -0.4, width + 0.4, y + 0.4)
