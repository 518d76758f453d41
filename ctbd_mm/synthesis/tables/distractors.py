"""Page content that is aligned like a table and is none.

Each function draws within `[x, x + width]` from `y` down, and returns the y below its content.
"""

from ctbd_mm.synthesis.tables.canvas import Canvas, Font


def add_paragraph(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    words = canvas.text.generate_prose(width / 2.8 * canvas.sample_log_uniform(0.7, 6), '...:')
    return canvas.write_paragraph(
        words, x, y, font, width, canvas.random.choice(['left', 'justify'])
    )


def add_heading(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    font = font.scale(canvas.random.uniform(1, 1.6), canvas.sample_bool(0.8))
    if has_number := canvas.sample_bool(0.4):
        canvas.write_line(canvas.text.fill_pattern(canvas.random.choice(['9', '9.9'])), x, y, font)
    indent = 2.4 * font.size * has_number
    y = canvas.write_paragraph(
        canvas.text.generate_phrase('title'), x + indent, y, font, width - indent
    )
    if canvas.sample_bool(0.15):
        canvas.draw_line(x, y + 0.1, x + width, y + 0.1)
    return y


def add_list(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    """Bullets, numbered paragraphs, footnotes or references."""
    random = canvas.random
    marker = random.choice(
        [
            '•',
            '•',
            '-',
            '\uf0b7',
            'o',
            '□',
            '{}.',
            '{}.',
            '{})',
            '[{}]',
            '{}',
            '({a})',
            '{a}.',
            '2.{}',
        ]
    )
    first, indent = random.choice([1, 1, 1, 8, 34]), random.uniform(1.2, 3.5) + 0.25 * len(marker)
    max_words, gap = random.choice([3, 6, 15, 35]), random.choice([0, 0, 0.4, 1])
    for index in range(random.randint(2, 8)):
        canvas.write_line([marker.format(first + index, a='abcdefgh'[index])], x, y, font)
        words = canvas.text.generate_prose(random.uniform(max_words / 3, max_words), ' .')
        y = canvas.write_paragraph(words, x + indent, y, font, width - indent) + gap
    return y


def add_contents(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    random, number = canvas.random, canvas.random.choice([1, 1, 5, 40, 130])
    prefix = random.choice(['', '', '{}.', '{}', '3.{}', 'Chapter {}'])
    indent = font.measure_word(prefix) + random.uniform(0.5, 2) if prefix else 0
    has_leaders, gap = canvas.sample_bool(0.5), random.choice([0, 0.3, 0.8])
    is_index = not prefix and canvas.sample_bool(0.4)  # its page numbers don't ascend
    for index in range(random.randint(5, 16)):
        row_font = font.scale(1, canvas.sample_bool(0.2))
        canvas.write_line(prefix.format(index + 1).split(), x, y, row_font)
        words = canvas.text.generate_sentence(random.randint(2, 8), ' ')
        start = x + indent + random.choice([0, 0, 1.5]) * (not prefix)
        y = (
            canvas.write_paragraph(words, start, y, row_font, x + width - start - 3)
            - font.line_height
        )
        if has_leaders:
            end = canvas.boxes[-1][2] + 0.2
            dots = '.' * max(int((x + width - end - 1.6) / font.measure_word('.')), 2)
            canvas.write_line([dots], end, y, font)
            canvas.lines[-2:] = [canvas.lines[-2] + canvas.lines[-1]]
        canvas.write_line(
            [str(random.randint(1, 450) if is_index else number)], x, y, row_font, width, 'right'
        )
        number += random.choice([0, 1, 1, 2, 3, 6, 14])
        y += font.line_height + gap
    return y


def add_chart(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    """A bar chart's ticks, labels, values, grid lines and legend."""
    random, text, font = canvas.random, canvas.text, font.scale(canvas.random.uniform(0.65, 1))
    is_horizontal = canvas.sample_bool(0.4)
    left, right = x + (width * 0.35 if is_horizontal else 3), x + width - 3
    row_count, pitch = random.randint(4, 9), random.uniform(1.3, 3)
    column_count = random.randint(3, max(min(int((right - left) / 3), 10), 3))
    step, bottom = (right - left) / column_count, y + row_count * pitch
    tick, suffix = random.choice([1, 5, 10, 20, 50, 500, 0.5]), random.choice(['', '', '%'])
    has_grid, has_values, has_second_axis = (canvas.sample_bool(rate) for rate in (0.6, 0.6, 0.2))
    pattern, stack_count = (
        random.choice(['99', '99%', '99.9', '9,999']),
        random.choice([1, 1, 2, 3]),
    )
    for row in range(row_count + (not is_horizontal)):
        top = y + row * pitch
        words = (
            text.generate_phrase('label')
            if is_horizontal
            else [f'{(row_count - row) * tick:g}{suffix}']
        )
        canvas.write_line(words, x, top - 0.5, font, left - x - 0.5, 'right')
        if is_horizontal:
            end = left
            for _ in range(stack_count):
                start, end = end, end + random.uniform(0.15, 1) * (right - left) / stack_count
                canvas.draw_rectangle(start, top - pitch * 0.35, end, top + pitch * 0.35)
                if has_values:
                    position = end + 0.3 if stack_count == 1 else (start + end) / 2 - 0.7
                    canvas.write_line(text.fill_pattern(pattern), position, top - 0.5, font)
        elif has_grid:
            canvas.draw_line(left, top, right, top)
        if has_second_axis and not is_horizontal:
            canvas.write_line([str((row_count - row) * 2)], right + 0.5, top - 0.5, font)
    has_years, end = canvas.sample_bool(0.5), bottom
    for column in range(column_count):
        start = left + column * step
        words = [str(2011 + column)] if has_years else text.generate_phrase('town')
        words = [f'{column * tick:g}{suffix}'] if is_horizontal else words
        end = max(
            end, canvas.write_paragraph(words, start, bottom + 0.6, font, step - 0.6, 'center')
        )
        top = bottom
        for _ in range(0 if is_horizontal else stack_count):
            base, top = top, top - random.uniform(0.2, 1) * (bottom - y) / stack_count
            canvas.draw_rectangle(start + step * 0.2, top, start + step * 0.8, base)
            if has_values:
                position = top - 1.2 if stack_count == 1 else (top + base) / 2 - 0.5
                canvas.write_line(text.fill_pattern(pattern), start, position, font, step, 'center')
        if is_horizontal and has_grid:
            canvas.draw_line(start + step / 2, y - 1, start + step / 2, bottom)
    legend_count = random.randint(2, 4)
    for _ in range(random.choice([0, 1, 1, 2])):
        end += font.line_height + 0.2
        for index in range(legend_count):
            canvas.write_line(
                text.generate_phrase('town'), x + index * width / legend_count, end - 0.8, font
            )
    if canvas.sample_bool(0.3):
        canvas.draw_rectangle(x - 0.3, y - 1.5, x + width, end + 1)
    return end + 1


def add_formulas(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    random, text = canvas.random, canvas.text
    start = x + random.uniform(1, width / 4)
    for _ in range(random.randint(1, 4)):
        position = start
        while position < x + width * random.uniform(0.4, 0.75):
            terms = [
                text.fill_pattern(random.choice(['W', 'W(9)', '9.9 W', 'W + W', '99 w']))
                for _ in range(2)
            ]
            extent = max(map(font.measure_line, terms))
            if is_fraction := canvas.sample_bool(0.4):
                canvas.write_line(terms[1], position, y + 1.4, font, extent, 'center')
                canvas.draw_line(position, y + 1.3, position + extent, y + 1.3)
            canvas.write_line(
                terms[0], position, y + 0.7 * (not is_fraction), font, extent, 'center'
            )
            canvas.write_line([random.choice('==+×−')], position + extent + 0.4, y + 0.7, font)
            position += extent + 1.5
        if canvas.sample_bool(0.6):
            canvas.write_line(text.fill_pattern('(9)'), x, y + 0.7, font, width, 'right')
        y += 3
    return y


def add_form_fields(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    """Labels that end in a colon, with values on blanks or in boxes; or options to tick."""
    random, text = canvas.random, canvas.text
    style, pitch = (
        random.choice(['blank', 'blank', 'plain', 'plain', 'box', 'options']),
        random.uniform(1.3, 2.8),
    )
    has_colons = style == 'options' or canvas.sample_bool(0.7)
    pitch = pitch if has_colons else max(pitch, random.uniform(2.2, 3.5))
    jitter, tab, max_count = (
        random.choice([0, 0.1, 0.25]),
        random.choice([0, 9, 12]),
        random.randint(1, max(int(width / 20), 1)),
    )
    for _ in range(random.randint(2, 8)):
        count = random.choice([max_count, random.randint(1, max_count)]) + (
            style == 'box'
        ) * random.randint(0, 1)
        for index in range(count):
            left, right = x + index * width / count, x + (index + 1) * width / count
            label = text.generate_phrase('label')
            label[-1] += ':' * has_colons
            canvas.write_line(
                canvas.transliterate(label),
                left + 0.3,
                y,
                font.scale(0.75 if style == 'box' else 1),
            )
            start = max(canvas.boxes[-1][2] + random.uniform(0.6, 1.5), left + tab)
            value = text.generate_value(text.sample_value_kind()) * canvas.sample_bool(0.85)
            if style == 'box':
                canvas.draw_rectangle(left, y, right, y + pitch + 1.4)
                canvas.write_line(value, left + random.uniform(0.3, 2), y + 1.2, font)
            elif style == 'options':
                for offset, option in enumerate(['Yes', 'No']):
                    canvas.write_line(['☐', option], start + 4 * offset, y, font)
            elif start + font.measure_line(value) < right:
                canvas.write_line(
                    value, start + 8 * jitter * random.random(), y + random.gauss(0, jitter), font
                )
                if style == 'blank':
                    canvas.draw_line(start, y + 1.15, right - 0.5, y + 1.15)
        y += pitch + 1.4 * (style == 'box')
    return y


def add_cards(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    """Authors, addresses, short lists or feature boxes side by side."""
    random, text = canvas.random, canvas.text
    count = random.randint(2, max(min(int(width / 11), 4), 2))
    step, align = width / count, random.choice(['left', 'left', 'center'])
    kind, has_frames = (
        random.choice(['prose', 'prose', 'address', 'list']),
        canvas.sample_bool(0.25),
    )
    title_font = font.scale(random.uniform(1, 1.4), canvas.sample_bool(0.7))
    for _ in range(random.choice([1, 1, 2]) if kind != 'list' else 1):
        bottoms = []
        for left in (x + index * step for index in range(count)):
            top = canvas.write_paragraph(
                text.generate_phrase('name'), left, y, title_font, step - 2, align
            )
            if kind == 'list':
                bottoms.append(add_list(canvas, left, top, step - 2, font))
                continue
            parts = (
                text.generate_address()
                if kind == 'address'
                else [text.generate_prose(random.randint(8, 30))]
            )
            for words in parts:
                top = canvas.write_paragraph(words, left, top, font, step - 2, align)
            bottoms.append(top)
        for index in range(count * has_frames):
            canvas.draw_rectangle(
                x + index * step - 0.4, y - 0.4, x + (index + 1) * step - 1.6, max(bottoms) + 0.4
            )
        y = max(bottoms) + random.uniform(1.5, 3)
    return y


def add_diagram(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    """A pie chart's scattered values and its legend, or the boxes of a flow chart."""
    random, text = canvas.random, canvas.text
    row_count, pitch = random.randint(3, 7), random.uniform(1.3, 2.4)
    if canvas.sample_bool(0.55):
        for row in range(row_count):
            left, top = x + width * 0.62, y + row * pitch
            canvas.draw_rectangle(left - 1.2, top + 0.2, left - 0.4, top + 1)
            canvas.write_paragraph(text.generate_phrase('label'), left, top, font, width)
            position = x + random.uniform(0.05, 0.45) * width, top + random.uniform(-0.5, 0.5)
            canvas.write_line(
                text.fill_pattern(random.choice(['99%', '9%', 'N 99%'])), *position, font
            )
        bottom = y + row_count * pitch + 1
        if canvas.sample_bool(0.5):
            canvas.draw_rectangle(x, y - 0.8, x + width, bottom)
        return bottom
    for _ in range(row_count // 2 + 1):
        count = random.randint(1, max(int(width / 11), 2))
        step = width / count
        for left in (x + (index + 0.15) * step for index in range(count)):
            bottom = canvas.write_paragraph(
                text.generate_phrase('title'), left, y + 0.4, font, step * 0.7, 'center'
            )
            canvas.draw_rectangle(left - 0.4, y, left + step * 0.7 + 0.4, bottom + 0.4)
            canvas.draw_line(left + step * 0.35, bottom + 0.4, left + step * 0.35, y + 3.5 + pitch)
        y += 3.5 + pitch
    return y


def add_code(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    """Assignments with aligned comments, or line numbers."""
    random, font = canvas.random, Font(font.size * 0.9, 1.25, is_monospaced=True)
    has_numbers = canvas.sample_bool(0.5)
    for line in range(random.randint(3, 10)):
        canvas.write_line([str(line + 1)] * has_numbers, x, y, font)
        words = canvas.text.fill_pattern(
            random.choice(['w = w(w)', 'w.w(9);', 'if w:', '}', 'w = 99'])
        )
        canvas.write_line(words, x + 2 + random.choice([0, 2.2]), y, font)
        if width > 34 and canvas.sample_bool(0.5):
            canvas.write_line(canvas.text.fill_pattern('# w w'), x + 22, y, font)
        y += font.line_height
    return y
