"""Lists, menus and receipts. Each item and each price is a block of its own."""

from ctbd_mm.synthesis.layouts.builder import LayoutBuilder


def add_plain_list(builder: LayoutBuilder) -> None:
    """Short items with space between them, or longer ones after bullets."""
    random, phrases = builder.random, builder.phrases
    style = (
        builder.sample_print_style() if builder.sample_bool(0.6) else builder.sample_display_style()
    ).replace(capitals=builder.sample_bool(0.2))
    bullet = random.choice(['', '', '', '', '•', '-', '1.'])
    spacing = (
        builder.sample_log_uniform(0.1, 1.2)
        if bullet
        else builder.sample_log_uniform(1.7, 3.2) - style.pitch
    )
    align = (
        'center'
        if not bullet and style.pitch + spacing > 2.2 and builder.sample_bool(0.3)
        else 'left'
    )
    y, width = 0.0, builder.sample_log_uniform(14, 30)
    if builder.sample_bool(0.25):
        heading = builder.sample_related_style(style, 1.2, 2)
        y = (
            builder.write_block(phrases.generate_phrase('title'), 0, y, heading, align=align)[1]
            + spacing
            + 0.3
        )
    kind, case = (
        random.choice(['dish', 'dish', 'label', 'area', 'name']),
        random.choice(['title', 'sentence']),
    )
    for index in range(random.randint(3, 8)):
        words = phrases.generate_phrase(kind, case)
        if bullet:
            words = (
                phrases.generate_sentence(random.randint(2, 14), ' .')
                if builder.sample_bool(0.6)
                else words
            )
            words.insert(0, bullet.replace('1', str(index + 1)))
        y = (
            builder.write_block(words, 0, y, style, width, align, indent=-1.0 * bool(bullet))[1]
            + spacing
        )


def add_right_aligned_list(builder: LayoutBuilder) -> None:
    """Items or credits against the right margin. By shape alone they are a list upside down."""
    random, phrases, style = builder.random, builder.phrases, builder.sample_print_style()
    kinds = random.sample(['dish', 'label', 'title', 'name', 'slogan', 'notice'], 2)
    case, step = (
        random.choice(['title', 'sentence', 'sentence']),
        builder.sample_log_uniform(1.5, 2.8),
    )
    max_length = random.randint(1, 3)
    for row in range(random.randint(4, 20)):
        words = phrases.generate_phrase(random.choice(kinds), case)
        for _ in range(random.randrange(max_length)):
            words += phrases.expand_grammar(random.choice(['Ow', 'PJG', 'Cww']))
        builder.write_block(words, 0, row * step, style, align='right')


def add_menu(builder: LayoutBuilder) -> None:
    """Dishes with prices in one or two columns, under headings, perhaps with descriptions."""
    random, phrases = builder.random, builder.phrases
    style = builder.sample_display_style().replace(capitals=builder.sample_bool(0.3))
    heading, note = (
        builder.sample_related_style(style, 1.2, 2),
        builder.sample_related_style(style, 0.6, 0.85).replace(capitals=False),
    )
    described, case = builder.sample_bool(0.35), random.choice(['title', 'sentence'])
    price, width = random.choice(['9.99', '$9.99', '99', '$99', '9,99']), random.uniform(15, 26)
    spacing, gutter = (
        builder.sample_log_uniform(0.1, 1.2) + 0.4 * described,
        builder.sample_log_uniform(1.5, 6),
    )
    for column in range(random.randint(1, 2)):
        x, y = column * (width + gutter), 0.0
        for _ in range(random.randint(1, 2)):
            y = (
                builder.write_block(phrases.generate_phrase('descriptor'), x, y, heading, width)[1]
                + spacing
                + 0.2
            )
            for _ in range(random.randint(2, 5)):
                below = builder.write_block(
                    phrases.generate_phrase('dish', case), x, y, style, width - 4
                )[1]
                builder.write_block(
                    [phrases.fill_digits(price)], x + width, y, style, align='right'
                )
                y = below
                if described:
                    words = phrases.generate_sentence(random.randint(3, 12), ' .')
                    y = builder.write_block(words, x, y, note, width - 4)[1]
                y += spacing
            y += 1


def add_receipt(builder: LayoutBuilder) -> None:
    random, phrases = builder.random, builder.phrases
    style = builder.sample_print_style().replace(monospaced=True, capitals=builder.sample_bool(0.6))
    width, large = random.uniform(19, 26), style.scale(builder.sample_log_uniform(1, 1.8))
    y = builder.write_block(phrases.generate_phrase('name'), width / 2, 0, large, width, 'center')[
        1
    ] + random.uniform(0.2, 1)
    for index, line in enumerate(phrases.generate_address()):
        y = builder.write_block(line, width / 2, y, style, align='center', join=index > 0)[1]
    y = (
        builder.write_block(
            ['Tel:', *phrases.generate_phone()], width / 2, y, style, align='center'
        )[1]
        + 1
    )
    builder.write_block([phrases.fill_digits('99/99/99')], 0, y, style)
    y = builder.write_block([phrases.fill_digits('99:99')], width, y, style, align='right')[1] + 1
    counted = builder.sample_bool(0.5)
    for kind, count in (('dish', random.randint(2, 8)), ('label', random.randint(1, 4))):
        for _ in range(count):
            x = 2.5 if counted and kind == 'dish' else 0
            if x:
                builder.write_block([phrases.fill_digits('9')], 0, y, style)
            below = builder.write_block(phrases.generate_phrase(kind), x, y, style, width - 6)[1]
            price = phrases.fill_digits(random.choice(['9.99', '99.99']))
            builder.write_block([price], width, y, style, align='right')
            y = below
        y += random.uniform(0, 1.3)
    builder.write_block(
        phrases.generate_phrase('slogan'), width / 2, y + 0.7, style, width, 'center'
    )
