"""Running text: columns of a leaflet or a newspaper, and pages of a book."""

from ctbd_mm.synthesis.layouts.builder import LayoutBuilder, Style


def add_columns(builder: LayoutBuilder) -> None:
    """One to four columns of paragraphs, perhaps tilted, perhaps under a headline."""
    random, phrases, style = builder.random, builder.phrases, builder.sample_print_style()
    builder.hyphenates = builder.sample_bool(0.2)
    count = random.choice([1, 2, 2, 3, 3, 4])
    width = builder.sample_log_uniform(8, 40 if count < 3 else 18)
    align = random.choice(['left', 'left', 'left', 'left', 'justify', 'justify', 'center', 'right'])
    gutter = builder.sample_log_uniform(1.1, 5)
    if builder.sample_bool(0.3):
        builder.pose = (0, 0, random.uniform(-0.55, 0.55), 0)
    y = 0.0
    if builder.sample_bool(0.3):
        headline, whole = builder.sample_related_style(style, 1.3, 3), count * (width + gutter)
        y = builder.write_block(
            phrases.generate_phrase('title', phrases.sample_case()), 0, 0, headline, whole
        )[1] + builder.sample_log_uniform(0.2, 2)
    paragraphs, spacing = random.choice([1, 1, 1, 2, 3]), builder.sample_log_uniform(0.6, 2)
    heading = builder.sample_related_style(style, 1.1, 1.7) if builder.sample_bool(0.25) else None
    # Paragraphs of one depth line up across the columns, and still make no table.
    depth = random.randint(3, 7) * builder.sample_bool(0.25)
    for column in range(count):
        x = column * (width + gutter) + width * {'center': 0.5, 'right': 1}.get(align, 0)
        top = y
        for _ in range(paragraphs):
            if heading and builder.sample_bool(0.8):
                top = (
                    builder.write_block(
                        phrases.generate_phrase('title'), x, top, heading, width, align
                    )[1]
                    + 0.4
                )
            words = phrases.generate_paragraph(int(width / 3 * random.uniform(1.5, 4.5)))
            if depth:
                words = phrases.generate_prose(width * depth)
                top = builder.write_block(words, x, top, style, width, align, max_lines=depth - 1)[
                    1
                ]
                words = phrases.generate_prose(width / 6 * random.random() + 2)[1:]
            max_lines = 1 if depth else 99
            top = (
                builder.write_block(words, x, top, style, width, align, 0, depth > 0, max_lines)[1]
                + spacing
            )


def add_book(builder: LayoutBuilder) -> None:
    """A page with a running head, headings, marginal notes, footnotes and a catchword."""
    random, phrases = builder.random, builder.phrases
    style = builder.sample_print_style().replace(pitch=random.uniform(0.95, 1.4), monospaced=False)
    style = style.replace(advance=random.uniform(0.36, 0.52), space=random.uniform(0.12, 0.35))
    builder.hyphenates, phrases.separate_marks = builder.sample_bool(0.8), builder.sample_bool(0.25)
    count = random.choice([1, 1, 1, 2])
    width, gutter = (
        builder.sample_log_uniform(14, 34) / count**0.7,
        builder.sample_log_uniform(0.5, 2),
    )
    whole, old = count * width + (count - 1) * gutter, builder.sample_bool(0.6)
    top = _add_running_head(builder, whole, style) if builder.sample_bool(0.8) else 0
    depth = top + random.uniform(10, 28) / count**0.5
    bottom = max(
        _add_column(builder, column * (width + gutter), top, width, depth, style)
        for column in range(count)
    )
    if builder.sample_bool(0.45):
        _add_marginalia(builder, whole, top, bottom, style)
    if builder.sample_bool(0.25):
        small, bottom = (
            style.scale(random.uniform(0.7, 0.9)),
            bottom + builder.sample_log_uniform(0.3, 1.5),
        )
        for _ in range(random.randint(1, 2)):
            words = [
                random.choice(['*)', '1)', '(a)', '2']),
                *phrases.generate_paragraph(random.randint(4, 22)),
            ]
            bottom = builder.write_block(
                words, 0, bottom, small, whole, 'justify', random.choice([0, 1])
            )[1]
    if old:
        if builder.sample_bool(0.5):
            mark = phrases.fill_digits(
                random.choice(['W', 'W 9', 'W ij', 'W iij', '* 9', ')( 9'])
            ).split()
            builder.write_block(
                mark, whole * random.uniform(0.4, 0.7), bottom, style, align='center'
            )
        catchword = phrases.generate_sentence(3)[random.randint(0, 1)] + random.choice(
            ['', '', '-']
        )
        builder.write_block([catchword], whole, bottom, style, align='right')
    elif builder.sample_bool(0.5):
        builder.write_block(
            [phrases.fill_digits('99')],
            whole / 2,
            bottom + builder.sample_log_uniform(0.5, 2),
            style,
        )


def _add_running_head(builder: LayoutBuilder, width: float, style: Style) -> float:
    random, phrases = builder.random, builder.phrases
    font_style, number = style.scale(random.uniform(0.85, 1.3)), [str(random.randint(2, 400))]
    title = phrases.generate_phrase('title', phrases.sample_case())
    if builder.sample_bool(0.5):
        title = phrases.generate_sentence(random.randint(3, max(int(width / 3.5), 3)), ' ')
    title[-1] += random.choice(['', '.'])
    if builder.sample_bool(0.12):
        number = random.choice([['(', *number, ')'], ['-', *number, '-'], ['Page', *number]])
    if builder.sample_bool(0.7) and builder.measure_width(title, font_style) < width - 4:
        builder.write_block(title, width / 2, 0, font_style, align='center')
        x, align = random.choice([(0, 'left'), (width, 'right')])
    else:
        x, align = random.choice([(0, 'left'), (width, 'right'), (width / 2, 'center')])
    return builder.write_block(number, x, 0, font_style, align=align)[
        1
    ] + builder.sample_log_uniform(0.05, 1.5)


def _add_column(
    builder: LayoutBuilder, x: float, y: float, width: float, depth: float, style: Style
) -> float:
    random, phrases = builder.random, builder.phrases
    indent = random.choice([0, 1, 1, 1, -1]) * random.uniform(0.7, 2.5)
    spacing = builder.sample_log_uniform(0.4, 1.5) if not indent or builder.sample_bool(0.3) else 0
    align, first = random.choice(['justify'] * 5 + ['left']), True
    while y < depth:
        lines = min(builder.sample_log_uniform(1.2, 14), depth - y + 1)
        words = phrases.generate_paragraph(int(lines * width / 2.9))
        hang, shift = max(-indent, 0), indent
        if first and builder.sample_bool(0.6):
            words, shift = words[1:], 0
        elif builder.sample_bool(0.3):
            y = _add_heading(builder, x + width / 2, y, width, style)
            if builder.sample_bool(0.4) and len(words) > width:
                y, words = _add_initial(builder, words, x, y, width, style)
                y = builder.write_block(words, x, y, style, width, align, join=True)[1] + spacing
                continue
        if builder.sample_bool(0.08):
            y = _add_verse(builder, x + random.uniform(0, 3), y + 0.4, width, style) + 0.4
        else:
            y = (
                builder.write_block(words, x + hang, y, style, width - hang, align, shift)[1]
                + spacing
            )
        first = False
    return y - spacing


def _add_heading(
    builder: LayoutBuilder, middle: float, y: float, width: float, style: Style
) -> float:
    phrases = builder.phrases
    for _ in range(builder.random.choice([1, 1, 2])):
        words = builder.random.choice(
            [
                ['§.', phrases.fill_digits('99.')],
                [phrases.generate_word().capitalize(), phrases.fill_digits('9.')],
                phrases.generate_sentence(builder.random.randint(2, 11), '.. '),
            ]
        )
        font_style = style.scale(builder.sample_log_uniform(0.95, 1.7))
        y += builder.sample_log_uniform(0.1, 1.2)
        y = builder.write_block(words, middle, y, font_style, width * 0.85, 'center')[
            1
        ] + builder.sample_log_uniform(0.05, 0.7)
    return y


def _add_initial(
    builder: LayoutBuilder, words: list[str], x: float, y: float, width: float, style: Style
) -> tuple[float, list[str]]:
    """Open a paragraph with two lines set around a large initial."""
    inset, has_initial = 2 * style.leading, builder.sample_bool(0.7)
    if has_initial:
        large = style.replace(size=inset * 0.95, advance=0.85, monospaced=True)
        builder.write_block([words[0][0]], x, y, large)
        words = [words[0][1:] or 'n', *words[1:]]
    for line in range(2):
        count = 1
        while (
            count < len(words) - 2
            and builder.measure_width(words[: count + 1], style) < width - inset - 0.5
        ):
            count += 1
        space = (width - inset - sum(builder.sample_widths(words[:count], style))) / max(
            count - 1, 1
        )
        spread = style.replace(space=min(max(space, 0.1), 1))
        y = builder.write_block(words[:count], x + inset, y, spread, join=has_initial or line > 0)[
            1
        ]
        words = words[count:]
    return y, words


def _add_verse(builder: LayoutBuilder, x: float, y: float, width: float, style: Style) -> float:
    count, stagger = builder.random.randint(2, 6), builder.random.choice([0, 0, 1])
    for line in range(count):
        words = builder.phrases.generate_sentence(
            max(int(width / 4.5), 2), '.' if line == count - 1 else ',,;  '
        )
        y = builder.write_block(
            words, x + stagger * (line % 2), y, style, width - 4, join=line > 0
        )[1]
    return y


def _add_marginalia(
    builder: LayoutBuilder, width: float, top: float, bottom: float, style: Style
) -> None:
    small, note_width = (
        style.scale(builder.random.uniform(0.7, 0.95)),
        builder.random.uniform(3.5, 6),
    )
    gap, on_left = builder.sample_log_uniform(0.12, 1.1), builder.sample_bool(0.5)
    y = top + builder.random.uniform(0, 5)
    while y < bottom - 2:
        words = [
            word[:8]
            for word in builder.phrases.generate_sentence(builder.random.randint(1, 10), '..? ')
        ]
        x = -gap - note_width if on_left else width + gap
        y = builder.write_block(words, x, y, small, note_width)[1] + builder.sample_log_uniform(
            0.9, 9
        )
