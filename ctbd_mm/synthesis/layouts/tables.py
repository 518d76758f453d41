"""What is read row by row: tables, and text with its numbers or headings hanging beside it."""

from itertools import accumulate, product

from ctbd_mm.synthesis.layouts.builder import LayoutBuilder, Style

_NARROW_KINDS = (
    '9',
    '99',
    'W',
    'WW',
    '9-99',
    '9.9',
    '99.9',
    '9,999',
    '99%',
    '$9.99',
    'answer',
    'W999',
)


def add_table(
    builder: LayoutBuilder, style: Style, x: float, y: float, width: float, bottom: float
) -> float:
    """Columns of labels, numbers and sentences that wrap in their cells. Returns the next y."""
    random, phrases = builder.random, builder.phrases
    text_ratio, gutter = (
        random.choice([0, 0.1, 0.4, 0.7, 0.9]),
        builder.sample_log_uniform(0.9, 3.5),
    )
    kinds: list[str] = []
    needs: list[float] = []
    while sum(needs) + gutter * len(needs) < width / style.size - 3 or len(kinds) < 2:
        if builder.sample_bool(text_ratio) and (kinds or builder.sample_bool(0.5)):
            kind, need = 'text', builder.sample_log_uniform(9, 24)
        elif builder.sample_bool(0.3 if kinds else 0.8):
            kind, need = (
                random.choice(['label', 'name', 'town', 'person']),
                builder.sample_log_uniform(5, 12),
            )
        else:
            kind, need = random.choice(_NARROW_KINDS), builder.sample_log_uniform(2.2, 5)
        kinds.append(kind)
        needs.append(need)
    scale = width / (sum(needs) + gutter * (len(needs) - 1))
    widths = [need * scale for need in needs]
    lefts = list(
        accumulate((available_width + gutter * scale for available_width in widths), initial=x)
    )
    wraps = 'text' in kinds or builder.sample_bool(0.3)
    padding = builder.sample_log_uniform(0.5, 2) if wraps else builder.sample_log_uniform(0.08, 1.5)
    numbers, empty = random.choice(['left', 'center', 'right']), random.choice([0, 0, 0.1, 0.3])
    centered, ends, max_length = (
        builder.sample_bool(0.25),
        random.choice('.. '),
        builder.sample_log_uniform(1.5, 5),
    )
    heads, rows = builder.sample_bool(0.7), 0
    while y < bottom or rows < 2:
        cells = [
            phrases.generate_phrase('label')[: 1 + int(available_width / 3)]
            if heads and not rows
            else phrases.generate_prose(
                available_width / 2.9 * random.uniform(0.5, max_length), ends
            )
            if kind == 'text'
            else phrases.generate_value(kind)
            for kind, available_width in zip(kinds, widths, strict=True)
        ]
        max_lines = 8 if wraps else 3 if heads and not rows else 1
        depths = [
            min(
                int(builder.measure_width(cell, style) * 1.05 / available_width) + 1,
                len(cell),
                max_lines,
            )
            for cell, available_width in zip(cells, widths, strict=True)
        ]
        below = y
        for column, (cell, kind, available_width) in enumerate(
            zip(cells, kinds, widths, strict=True)
        ):
            if column and rows and builder.sample_bool(empty):
                continue
            align = numbers if kind in _NARROW_KINDS else 'left'
            left = lefts[column] + available_width * {'left': 0, 'center': 0.5, 'right': 1}[align]
            slack = (max(depths) - depths[column]) * style.leading
            top = y + slack * (0.5 if centered else heads and not rows and not wraps)
            below = max(
                below,
                builder.write_block(
                    cell, left, top, style, available_width, align, max_lines=max_lines
                )[1],
            )
        y, rows = below + padding + 0.3 * (heads and not rows), rows + 1
    return y


def add_hanging_entries(
    builder: LayoutBuilder, style: Style, x: float, y: float, width: float, bottom: float
) -> float:
    """Clauses, entries or speeches, each with a number, a date or a name to its left."""
    random, phrases = builder.random, builder.phrases
    mark = random.choice(
        ['{}.', '{}.', '{}', '({})', '2.{}', '§ {}', 'date', 'label', 'label', 'person']
    )
    numbered, spacing = '{' in mark, builder.sample_log_uniform(0.3, 2)
    tab = min(
        builder.sample_log_uniform(3, 8) if numbered else builder.sample_log_uniform(7, 14),
        width * 0.4,
    )
    max_length, align = builder.sample_log_uniform(1.5, 7), random.choice(['left', 'justify'])
    number = random.choice([1, 1, 1, 7, 23])
    while True:
        words = mark.format(number).split() if numbered else phrases.generate_value(mark)
        below = builder.write_block(words, x, y, style, tab - 1.2, max_lines=2)[1]
        for _ in range(random.choice([1, 1, 1, 1, 2, 3])):
            words = phrases.generate_prose(
                (width - tab) / 2.9 * random.uniform(0.3, max_length) + 1
            )
            y = builder.write_block(words, x + tab, y, style, width - tab, align)[1] + spacing
        y, number = max(y, below + spacing), number + 1
        if y > bottom:
            return y


def add_contents(
    builder: LayoutBuilder, style: Style, x: float, y: float, width: float, bottom: float
) -> float:
    """Titles with their page numbers at the right edge."""
    random, spacing, number = builder.random, builder.sample_log_uniform(0.1, 1.3), 1
    while y < bottom or number == 1:
        inset, number = random.choice([0, 0, 1.5]), number + random.randint(1, 12)
        words = builder.phrases.generate_prose(random.randint(1, 8), ' ')
        builder.write_block(words, x + inset, y, style, width - inset - 3, max_lines=1)
        y = builder.write_block([str(number)], x + width, y, style, align='right')[1] + spacing
    return y


def add_grid(builder: LayoutBuilder) -> None:
    """Many rows and columns of numbers or single words, as a spreadsheet prints them."""
    random, phrases, style = builder.random, builder.phrases, builder.sample_print_style()
    rows, columns = int(builder.sample_log_uniform(4, 70)), int(builder.sample_log_uniform(3, 24))
    rows = min(rows, 500 // columns) if builder.sample_bool(0.9) else rows
    uniform_style = (
        random.choice([*_NARROW_KINDS[:10], '999', '9999', 'w']) if builder.sample_bool(0.6) else ''
    )
    patterns = [
        uniform_style or random.choice([*_NARROW_KINDS[:10], 'w', 'N']) for _ in range(columns)
    ]
    pitch, gutter = builder.sample_log_uniform(1.15, 4), builder.sample_log_uniform(0.9, 7)
    align, empty = random.choice(['left', 'center', 'right']), random.choice([0, 0, 0, 0.05, 0.3])
    widths = [5 if pattern in 'wN' else len(pattern) * style.advance for pattern in patterns]
    lefts = list(accumulate((width + gutter for width in widths), initial=0.0))
    for row, column in product(range(rows), range(columns)):
        if not (column and builder.sample_bool(empty)):
            x = lefts[column] + widths[column] * {'left': 0, 'center': 0.5, 'right': 1}[align]
            builder.write_block(
                phrases.fill_pattern(patterns[column]), x, row * pitch, style, align=align
            )


def add_tabular_page(builder: LayoutBuilder) -> None:
    """A page that holds little but one of the above."""
    style, y = builder.sample_print_style().replace(pitch=builder.sample_log_uniform(1, 1.6)), 0.0
    builder.hyphenates = False
    width = builder.sample_log_uniform(25, 75)
    if builder.sample_bool(0.4):
        title = builder.sample_related_style(style, 1, 1.6)
        y = builder.write_block(builder.phrases.generate_phrase('title'), 0, 0, title)[
            1
        ] + builder.sample_log_uniform(0.6, 3)
    kind = builder.random.choices([add_table, add_hanging_entries, add_contents], [6, 3, 0.6])[0]
    kind(builder, style, 0, y, width, y + builder.sample_log_uniform(8, 32))
