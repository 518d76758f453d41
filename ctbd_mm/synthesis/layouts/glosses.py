"""Text with something that must stay out of it or go into it: line numbers, ruby, drop caps."""

import math

from ctbd_mm.synthesis.layouts.builder import LayoutBuilder
from ctbd_mm.synthesis.layouts.flow import Flow


def add_plain_text(builder: LayoutBuilder, width: float | None = None, depth: float = 12) -> Flow:
    """A few paragraphs in one column."""
    flow = Flow(builder)
    flow.elements = {flow.add_paragraph: 8, flow.add_section: 1}
    flow.fill_column(
        0, 0, width or builder.sample_log_uniform(14, 40), builder.sample_log_uniform(2.5, depth)
    )
    return flow


def add_drop_caps(builder: LayoutBuilder) -> None:
    flow, width = Flow(builder), builder.sample_log_uniform(14, 36)
    y = flow.add_heading(0, 0, width) if builder.sample_bool(0.3) else 0
    y = flow.add_drop_cap(0, y, width)
    if builder.sample_bool(0.3):
        flow.add_paragraph(0, y, width)


def add_numbered_lines(builder: LayoutBuilder) -> None:
    """A number in the margin beside every line, or every fifth. They are a column of their own."""
    random, width = builder.random, builder.sample_log_uniform(16, 40)
    style = add_plain_text(builder, width, 24).style
    lines = _find_line_tops(builder, style.leading)
    small, gap = style.scale(random.uniform(0.6, 1)), builder.sample_log_uniform(0.7, 4)
    first, every = int(builder.sample_log_uniform(1, 900)), random.choice([1, 1, 1, 1, 5])
    x, align = (-gap, 'right') if builder.sample_bool(0.85) else (width + gap, 'left')
    drop = (style.size - small.size) * random.uniform(0.4, 0.85)
    text = len(builder.chains)
    for number, top in enumerate(lines, first):
        if number % every == 0:
            builder.write_block([str(number)], x, top + drop, small, align=align)
    if x < 0:
        builder.chains = builder.chains[text:] + builder.chains[:text]


def _find_line_tops(builder: LayoutBuilder, leading: float) -> list[float]:
    tops: list[float] = []
    for top in sorted(row[1] for row in builder.rows):
        if not tops or top > tops[-1] + 0.75 * leading:
            tops.append(top)
    return tops


def add_ruby(builder: LayoutBuilder) -> None:
    """Japanese with small readings beside some characters. Each is a block of its own."""
    random, phrases, style = builder.random, builder.phrases, builder.sample_print_style()
    builder.tight_boxes, builder.pose = False, (0, 0, math.pi / 2 * builder.sample_bool(0.4), 0)
    small, gap = style.scale(random.uniform(0.4, 0.6)), random.uniform(-0.05, 0.15)
    pitch, per_line = 1 + small.size + builder.sample_log_uniform(0.1, 0.7), random.randint(5, 26)
    run = per_line if builder.whole_lines or builder.sample_bool(0.6) else random.choice([1, 1, 2])
    density, y = builder.sample_log_uniform(0.06, 0.3), 0.0
    for _ in range(random.choice([1, 1, 2, 3])):
        text = list(phrases.generate_han(int(per_line * random.uniform(0.7, 4.5)), 0.6) + '。')
        for _ in range(len(text) // 14):
            text[random.randrange(1, len(text) - 1)] = random.choice('、、。')
        builder.chains.append([])
        readings, opening = [], y
        for start in range(0, len(text), per_line):
            line = ''.join(text[start : start + per_line])
            for x in range(0, len(line), run):
                piece = line[x : x + run]
                builder.add_unit(piece, x, y, x + len(piece) - random.uniform(0, 0.1), style)
            readings += [
                (x, y) for x in range(0, len(line) - 1, 2) if builder.sample_bool(2 * density)
            ]
            y += pitch
        paragraph = builder.chains.pop()
        position = len(builder.chains) + sum(top == opening for _, top in readings)
        for x, top in readings:
            reading = phrases.generate_han(random.choice([1, 2, 2, 3, 3]), 1)
            builder.chains.append([])
            builder.add_unit(
                reading, x, top - gap - small.size, x + len(reading) * small.size, small
            )
        builder.chains.insert(position, paragraph)
        y += pitch * builder.sample_log_uniform(0.5, 1.5)
