"""Boards of separate short messages that stand as close as the lines of one message would."""

from ctbd_mm.synthesis.layouts.builder import LayoutBuilder


def add_poster(builder: LayoutBuilder) -> None:
    """A Chinese advertisement or shop front: one message to a line, and a grid of slogans."""
    random, phrases, base = builder.random, builder.phrases, builder.sample_display_style()
    builder.han_space, y = builder.sample_log_uniform(0.02, 0.3), 0.0
    parts = ['line'] * random.randint(0, 4) + ['grid'] * builder.sample_bool(0.7) or ['line']
    random.shuffle(parts)
    for part in parts:
        style = builder.sample_related_style(base, 0.5, 2.2).replace(
            pitch=builder.sample_log_uniform(1, 1.6)
        )
        if part == 'line':
            words = list(phrases.generate_han(random.randint(3, 10)))
            words += phrases.generate_phone() * builder.sample_bool(0.15)
            y = builder.write_block(words, 0, y, style, align='center')[
                1
            ] + builder.sample_log_uniform(0.05, 1)
            continue
        columns, length = random.choice([1, 2, 2, 2, 3, 4]), random.choice([2, 3, 4, 4, 4, 4, 5])
        step = (
            length * (0.95 + builder.han_space) + builder.sample_log_uniform(0.55, 2.5)
        ) * style.size
        for _ in range(random.randint(3, 5) if columns == 1 else random.randint(1, 3)):
            for column in range(columns):
                x = (column - (columns - 1) / 2) * step
                builder.write_block(list(phrases.generate_han(length)), x, y, style, align='center')
            y += style.leading
        y += builder.sample_log_uniform(0.2, 1)


def add_vertical_menu(builder: LayoutBuilder) -> None:
    """A Chinese shop front with widely spaced lines, and dishes in columns of characters."""
    random, phrases, base = builder.random, builder.phrases, builder.sample_display_style()
    builder.han_space, y = builder.sample_log_uniform(0.03, 0.25), 0.0
    for _ in range(random.randint(0, 2)):
        style = builder.sample_related_style(base, 0.7, 2.2).replace(
            tracking=builder.sample_log_uniform(0.05, 2.5)
        )
        words = list(phrases.generate_han(random.randint(2, 7)))
        y = builder.write_block(words, 0, y, style, align='center')[1] + builder.sample_log_uniform(
            0.3, 1.5
        )
    pitch, count = builder.sample_log_uniform(1, 1.35), random.randint(1, 8)
    style, step = base.replace(pitch=pitch), pitch + builder.sample_log_uniform(0.12, 1.6)
    max_length = random.randint(3, 8)
    for column in range(count):
        words = list(phrases.generate_han(random.randint(max(max_length - 3, 2), max_length)))
        builder.write_block(words, (count / 2 - column) * step, y, style, 1)


def add_signpost(builder: LayoutBuilder) -> None:
    """Places, perhaps in two scripts, each with its distance under it or after it."""
    random, phrases = builder.random, builder.phrases
    style = builder.sample_display_style().replace(
        capitals=builder.sample_bool(0.3), pitch=builder.sample_log_uniform(1.05, 1.7)
    )
    native = (
        builder.sample_related_style(style, 1, 2).replace(advance=1, monospaced=True)
        if builder.sample_bool(0.4)
        else None
    )
    pattern = random.choice(['99km', '999Km', '99 km', '9 m', '999m', '9.9 km', '99 min', '99'])
    side_by_side, align = (
        builder.sample_bool(0.5) and pattern != '99',
        random.choice(['left', 'center']),
    )
    builder.pose = (0, 0, random.gauss(0, 0.06), 0)
    x = y = 0.0
    gap, drop = builder.sample_log_uniform(0.7, 3.5), builder.sample_log_uniform(0.05, 1.1)
    for _ in range(random.randint(2, 3 if side_by_side else 5)):
        name = phrases.generate_phrase('town')[: random.randint(1, 2)]
        available_width, top = (
            max(builder.measure_width(name, style), builder.measure_width([pattern], style)),
            0.0 if side_by_side else y,
        )
        middle = x + available_width / 2 * (side_by_side and align == 'center')
        side = align if side_by_side else 'left'
        if native and builder.sample_bool(0.8):
            builder.write_block([phrases.generate_han(2)], middle, top, native, align=side)
        top += native.size * 1.05 if native else 0
        below = builder.write_block(name, middle, top, style, align=side)[1]
        if side_by_side:
            middle += random.gauss(0, 0.3)
            builder.write_block(
                phrases.fill_pattern(pattern), middle, below + drop, style, align=side
            )
            x += available_width + gap
        else:
            builder.write_block(
                phrases.fill_pattern(pattern),
                max(12 + gap, available_width + 4),
                top,
                style,
                align='right',
            )
            y = below + drop


def add_plates(builder: LayoutBuilder) -> None:
    """Names stacked at one pitch, each on a plate of its own colors, which alone part them."""
    random, y = builder.random, 0.0
    style = builder.sample_display_style().replace(pitch=builder.sample_log_uniform(1.15, 1.9))
    align = random.choice(['left', 'center'])
    for _ in range(random.choice([1, 2, 2, 3, 4])):
        style = style.replace(foreground=builder.sample_color(), background=builder.sample_color())
        for line in range(random.choice([1, 1, 2])):
            words = builder.phrases.generate_phrase('town' if line else 'name')
            y = builder.write_block(words, 0, y, style, align=align, join=line > 0)[1]
