"""Shop signs, round logos, boards with several panels, and speech bubbles."""

import math

from ctbd_mm.synthesis.layouts.builder import LayoutBuilder, Style


def add_sign(builder: LayoutBuilder) -> None:
    """One or two signs, each a stack of a name and the small print that goes with it."""
    random = builder.random
    for index in range(random.choice([1, 1, 1, 2, 2, 3])):
        style = builder.sample_display_style().scale(
            builder.sample_log_uniform(0.4, 1.5) if index else 1
        )
        angle = random.gauss(0, 0.1) if builder.sample_bool(0.93) else random.uniform(-1.7, 1.7)
        bend = random.gauss(0.02, 0.04) if builder.sample_bool(0.25) else 0
        position = random.choice([(20, random.uniform(-5, 5)), (random.uniform(-5, 5), -16)])
        builder.pose = (position[0] * index, position[1] * index, angle, min(bend, 0.07))
        align, y = random.choice(['center', 'center', 'center', 'left']), 0.0
        parts = [
            _add_headline,
            *random.choices(
                [_add_small_print, _add_slogan, _add_goods],
                [4, 4, 1],
                k=random.choice([0, 1, 1, 2, 3]),
            ),
        ]
        if builder.sample_bool(0.3):
            random.shuffle(parts)
        if index and builder.sample_bool(0.5):
            parts = parts[-1:]
        for part in parts:
            y = part(builder, y, style, align) + builder.sample_log_uniform(0.1, 2) * style.size


def _add_stacked_lines(
    builder: LayoutBuilder, words: list[str], y: float, style: Style, align: str, join: bool = False
) -> float:
    """Set a phrase on lines that may each have a size of their own."""
    varied, min_length = builder.sample_bool(0.35), builder.random.choice([1, 1, 2, 3])
    while words:
        count = builder.random.randint(min_length, min_length + 2)
        line_style = style.scale(builder.sample_log_uniform(0.55, 1.5)) if varied else style
        y = _add_line(builder, words[:count], y, line_style, align, join)
        words, join = words[count:], True
    return y


def _add_line(
    builder: LayoutBuilder, words: list[str], y: float, style: Style, align: str, join: bool
) -> float:
    """Set one line. Occasionally one word is much larger, and stands on the same baseline."""
    if len(words) < 2 or not builder.sample_bool(0.15):
        return builder.write_block(words, 0, y, style, align=align, join=join)[1]
    return add_emphasized_line(
        builder,
        words,
        -builder.measure_width(words, style) / 2 * (align == 'center'),
        y,
        style,
        join,
    )


def add_emphasized_line(
    builder: LayoutBuilder, words: list[str], x: float, y: float, style: Style, join: bool = False
) -> float:
    large, stressed = (
        style.scale(builder.sample_log_uniform(1.3, 2.6)),
        builder.random.randrange(len(words)),
    )
    if builder.sample_bool(0.5):
        words = words.copy()
        words[stressed] = builder.phrases.fill_digits(
            builder.random.choice(['$9', '99%', '$9.99', '9', '99'])
        )
    drop = (large.size - style.size) * builder.random.choice([1, 1, 1, 0.5])
    for index, word in enumerate(words):
        font_style, top = (large, y) if index == stressed else (style, y + drop)
        x = (
            builder.write_block([word], x, top, font_style, join=join or index > 0)[0]
            + style.space * style.size
        )
    return y + large.size + style.leading - style.size


def _add_headline(builder: LayoutBuilder, y: float, style: Style, align: str) -> float:
    phrases = builder.phrases
    words = phrases.generate_phrase('name')
    if align == 'center' and builder.sample_bool(0.3):
        cut = builder.random.randint(1, len(words))
        y = _add_arched_line(builder, words[:cut], y, style)
        y = _add_stacked_lines(
            builder,
            words[cut:],
            y,
            style.scale(builder.sample_log_uniform(0.6, 1.6)),
            align,
            join=True,
        )
    else:
        y = _add_stacked_lines(builder, words, y, style, align)
    if builder.sample_bool(0.3):
        descriptor = phrases.generate_phrase('descriptor')
        y = builder.write_block(
            descriptor, 0, y, builder.sample_related_style(style, 0.35, 0.9), align=align, join=True
        )[1]
    return y


def _add_arched_line(builder: LayoutBuilder, words: list[str], y: float, style: Style) -> float:
    """Bend one line over whatever comes next."""
    pose, span, sweep = (
        builder.pose,
        builder.measure_width(words, style),
        builder.random.uniform(0.4, 2.4),
    )
    radius = max(span / sweep, 2.5 * style.size)
    builder.pose = (
        pose[0] - y * math.sin(pose[2]),
        pose[1] + y * math.cos(pose[2]),
        pose[2],
        1 / radius,
    )
    builder.write_block(words, 0, 0, style, align='center')
    builder.pose = pose
    return y + style.leading + radius * (1 - math.cos(span / radius / 2)) * builder.random.random()


def _add_slogan(builder: LayoutBuilder, y: float, style: Style, align: str) -> float:
    words = builder.phrases.generate_phrase(
        builder.random.choice(['slogan', 'notice']), builder.phrases.sample_case()
    )
    return _add_stacked_lines(
        builder, words, y, builder.sample_related_style(style, 0.3, 0.8), align
    )


def _add_goods(builder: LayoutBuilder, y: float, style: Style, align: str) -> float:
    """What is sold, one item to a line."""
    item = builder.sample_related_style(style, 0.3, 0.7).replace(
        pitch=builder.sample_log_uniform(1.3, 2.2)
    )
    for _ in range(builder.random.randint(3, 6)):
        y = builder.write_block(
            builder.phrases.generate_phrase('dish')[:2], 0, y, item, align=align
        )[1]
    return y


def _add_small_print(builder: LayoutBuilder, y: float, style: Style, align: str) -> float:
    phrases, small = builder.phrases, builder.sample_related_style(style, 0.25, 0.6)
    lines = builder.random.choice(
        [
            [
                [
                    phrases.sample_class_word('founded').capitalize(),
                    str(builder.random.randint(1800, 2020)),
                ]
            ],
            [
                [phrases.sample_class_word('contact').capitalize(), *phrases.generate_phone()][
                    builder.sample_bool(0.4) :
                ]
            ],
            [
                builder.random.choice(
                    [
                        ['www', phrases.generate_word(), 'com'],
                        [f'www.{phrases.generate_word()}.com'],
                    ]
                )
            ],
            phrases.generate_address(),
        ]
    )
    for index, line in enumerate(lines):
        y = builder.write_block(line, 0, y, small, align=align, join=index > 0)[1]
    return y


def add_ring(builder: LayoutBuilder) -> None:
    """A name along the top of a circle, another message along its bottom, and perhaps a center."""
    random, phrases, style = builder.random, builder.phrases, builder.sample_display_style()
    style = style.replace(capitals=builder.sample_bool(0.8))
    top = (
        phrases.generate_phrase('name')
        if builder.sample_bool(0.6)
        else phrases.expand_grammar(random.choice(['wwG', 'wwB', 'www', 'TwG']))
    )
    bottom = (
        phrases.generate_phrase('slogan')
        if builder.sample_bool(0.75)
        else [phrases.sample_class_word('founded'), '1921']
    )
    lower = style if builder.sample_bool(0.6) else style.scale(builder.sample_log_uniform(0.6, 1))
    max_length = max(builder.measure_width(top, style), builder.measure_width(bottom, lower))
    radius, rotation = max(max_length / random.uniform(1.2, 2.9), 2.5), random.gauss(0, 0.08)
    up = (radius * math.sin(rotation), -radius * math.cos(rotation))
    builder.pose = (*up, rotation, 1 / radius)
    builder.write_block(top, 0, -style.size / 2, style, align='center')
    if builder.sample_bool(0.9):
        builder.pose = (-up[0], -up[1], rotation, -1 / radius)
        builder.write_block(bottom, 0, -lower.size / 2, lower, align='center')
    if builder.sample_bool(0.35):
        _add_center_text(builder, style, radius, rotation)


def add_seal(builder: LayoutBuilder) -> None:
    """Text that runs on around a circle, so that its lower words stand on their heads."""
    random, phrases, style = builder.random, builder.phrases, builder.sample_display_style()
    style = style.replace(capitals=builder.sample_bool(0.8))
    words = phrases.generate_phrase('name')
    while builder.measure_width(words, style) < 16 or builder.sample_bool(0.5):
        words += phrases.expand_grammar(random.choice(['Ow', 'Cw', 'OAwB', 'B', 'L', 'ww', 'PAw']))
    radius = builder.measure_width(words, style) / random.uniform(3.6, 6)
    rotation = random.gauss(0, random.choice([0.1, 1.2]))
    builder.pose = (radius * math.sin(rotation), -radius * math.cos(rotation), rotation, 1 / radius)
    builder.write_block(words, 0, -style.size / 2, style, align='center')
    if builder.sample_bool(0.5):
        _add_center_text(builder, style, radius, rotation)


def _add_center_text(builder: LayoutBuilder, style: Style, radius: float, rotation: float) -> None:
    builder.pose, phrases = (0, 0, rotation, 0), builder.phrases
    words = (
        phrases.generate_phrase('town') if builder.sample_bool(0.6) else [phrases.fill_digits('WW')]
    )
    center = builder.sample_related_style(style)
    center = center.scale(min(1.2 * radius / builder.measure_width(words, center), 2))
    builder.write_block(words, 0, -center.size / 2, center, align='center')
    builder.chains.insert(1, builder.chains.pop())


def add_panels(builder: LayoutBuilder) -> None:
    """Short notices side by side, whose lines may share their baselines."""
    random, phrases, base = builder.random, builder.phrases, builder.sample_display_style()
    base = base.replace(pitch=random.uniform(1.05, 1.75))
    align, uniform_style, y = (
        random.choice(['center', 'center', 'left']),
        builder.sample_bool(0.5),
        0.0,
    )
    count = random.choice([1, 2, 2, 3, 3, 4])
    if count == 1 and builder.sample_bool(0.7):
        words = phrases.generate_sentence(random.randint(3, 7), '  !')
        add_emphasized_line(builder, words, 0, 0, base.replace(capitals=builder.sample_bool(0.2)))
        return
    for _ in range(random.choice([1, 1, 2])):
        x, bottom = 0.0, y
        for _ in range(count):
            style = (
                base if uniform_style else builder.sample_display_style().replace(pitch=base.pitch)
            )
            words = random.choice(
                [
                    phrases.generate_phrase('notice', phrases.sample_case()),
                    phrases.generate_sentence(random.randint(4, 12), '  .!'),
                    phrases.generate_phrase('name') + phrases.generate_phrase('notice', 'lower'),
                ]
            )
            width = max(builder.measure_width(words, style) / random.uniform(1.3, 3.5), 6)
            left = x + width / 2 * (align == 'center')
            bottom = max(bottom, builder.write_block(words, left, y, style, width, align)[1])
            x += width + builder.sample_log_uniform(1.3, 6)
        y = bottom + builder.sample_log_uniform(1.2, 4)


def add_bubbles(builder: LayoutBuilder) -> None:
    """Centred speech in balloons that lie close together, at staggered heights."""
    random, style = (
        builder.random,
        builder.sample_print_style().replace(capitals=builder.sample_bool(0.4)),
    )
    y = 0.0
    for _ in range(random.choice([1, 1, 2, 3])):
        x, bottom = random.uniform(0, 6), y
        for _ in range(random.randint(2, 3)):
            words = builder.phrases.generate_sentence(random.randint(1, 12), '..!!?')
            width = max(math.sqrt(builder.measure_width(words, style) * random.uniform(1, 3)), 4.5)
            top = y + random.uniform(0, 4) * builder.sample_bool(0.85)
            bottom = max(
                bottom, builder.write_block(words, x + width / 2, top, style, width, 'center')[1]
            )
            x += width + builder.sample_log_uniform(0.8, 6)
        y = bottom + builder.sample_log_uniform(0.8, 5)
