"""Whole pages of papers, reports, slides and newspapers, written in their reading order."""

import math
from itertools import accumulate, pairwise

from ctbd_mm.synthesis.layouts import tables
from ctbd_mm.synthesis.layouts.builder import LayoutBuilder
from ctbd_mm.synthesis.layouts.flow import Flow


def add_document(builder: LayoutBuilder) -> None:
    """A page or a spread: bands of one or more columns between a running head and a foot."""
    builder.hyphenates = builder.sample_bool(0.4)
    flow, count = Flow(builder), 1 + builder.sample_bool(0.12)
    width = builder.sample_log_uniform(30, 78)
    depth = (
        width * builder.sample_log_uniform(0.6, 1.5)
        if builder.sample_bool(0.88)
        else builder.sample_log_uniform(10, 25)
    )
    step = width + builder.sample_log_uniform(4, 12)
    has_running_lines = builder.sample_bool(0.4), builder.sample_bool(0.4)
    for page in range(count):
        _add_page(flow, page * step, width, depth, *has_running_lines)


def add_stamped_page(builder: LayoutBuilder) -> None:
    """Columns between long running lines, and often an archive's stamp up one margin."""
    flow, random, phrases = Flow(builder), builder.random, builder.phrases
    flow.elements[flow.add_pull_quote] = 1.2 * builder.sample_bool(0.5)
    width = builder.sample_log_uniform(45, 85)

    def add_long_line(y: float) -> float:
        left = random.uniform(0, 0.25) * width
        available_width = random.uniform(0.45, 0.85) * width - left / 2
        end = builder.write_block(
            phrases.generate_prose(30, ' '), left, y, flow.small, available_width, max_lines=1
        )[1]
        if builder.sample_bool(0.5):
            builder.write_block(phrases.fill_pattern('999'), width, y, flow.small, align='right')
        return end

    y = (
        add_long_line(0) + builder.sample_log_uniform(0.6, 3)
        if builder.sample_bool(0.7)
        else _add_title(flow, 0, 0, width)
    )
    y = _add_columns(
        flow,
        0,
        y,
        width,
        y + width * builder.sample_log_uniform(0.8, 1.4),
        random.choice([2, 2, 3]),
    )
    y = add_long_line(y + builder.sample_log_uniform(0.5, 4)) if builder.sample_bool(0.7) else y
    if builder.sample_bool(0.75):
        side, foot = builder.sample_log_uniform(2, 6), y * min(random.uniform(0.5, 1.4), 1.02)
        on_left = builder.sample_bool(0.7)
        builder.pose = (-side if on_left else width + side, foot, -math.pi / 2, 0)
        style, available_width = (
            flow.style.scale(builder.sample_log_uniform(0.6, 1.8)),
            foot * random.uniform(0.2, 0.9),
        )
        builder.write_block(
            phrases.generate_prose(30, ' '), 0, 0, style, available_width, max_lines=1
        )
        if on_left:
            builder.chains.insert(0, builder.chains.pop())


def add_spread(builder: LayoutBuilder) -> None:
    """Two facing pages of a book, each read down to its number."""
    flow, width, depth = (
        Flow(builder),
        builder.sample_log_uniform(18, 36),
        builder.sample_log_uniform(18, 45),
    )
    gutter, side = builder.sample_log_uniform(4.5, 12), builder.random.choice([0, 0.5, 0.5])
    head, drop = builder.sample_bool(0.3), builder.sample_log_uniform(1, 4)
    ends = []
    for page, x in enumerate((0, width + gutter)):
        y = _add_running_line(flow, x, 0, width) + 1.5 if head else 0
        ends.append(flow.fill_column(x, y, width, depth, continued=builder.sample_bool(0.6)))
        position = x + width * (1 - side if page else side)
        builder.write_block(
            [str(18 + page)], position, max(depth + 2, *ends) + drop, flow.small, align='center'
        )


def add_han_document(builder: LayoutBuilder) -> None:
    builder.han_space = builder.sample_log_uniform(0.02, 0.15)
    builder.random.choice([add_document, add_document, add_newspaper])(builder)


def add_vertical_document(builder: LayoutBuilder) -> None:
    """Chinese or Japanese in columns from the right, in one or more tiers."""
    builder.han_space, builder.pose = builder.sample_log_uniform(0.02, 0.15), (0, 0, math.pi / 2, 0)
    flow = Flow(
        builder, builder.sample_print_style().replace(pitch=builder.sample_log_uniform(1.3, 2))
    )
    flow.indent, flow.heading_align = 1, 'left'
    flow.elements = {
        flow.add_paragraph: 6,
        flow.add_section: 1.5,
        flow.add_figure: 0.3,
        flow.add_quotation: 0.3,
    }
    tiers, width = builder.random.choice([1, 1, 2, 3, 4]), builder.sample_log_uniform(25, 55)
    y = flow.add_heading(0, 0, width, 1.6) + 1 if builder.sample_bool(0.4) else 0
    _add_columns(flow, 0, y, width, y + builder.sample_log_uniform(12, 45), tiers)


def _add_page(flow: Flow, x: float, width: float, depth: float, head: bool, foot: bool) -> None:
    builder, random = flow.builder, flow.builder.random
    y = _add_running_line(flow, x, 0, width) + builder.sample_log_uniform(0.6, 5) if head else 0
    if builder.sample_bool(0.25):
        y = _add_title(flow, x, y, width)
    bands, last = random.choice([1, 1, 1, 1, 1, 2, 2, 3]), 0
    cuts = [(band + random.uniform(-0.35, 0.35)) / bands for band in range(1, bands)]
    for cut_above, cut in pairwise([0, *cuts, 1]):
        count = min(random.choice([1, 1, 2, 2, 2, 3, 4]), int(width / 12))
        # Two bands of columns need something between them, or they would be one.
        if (count > 1 and last > 1) or builder.sample_bool(0.15):
            opener = random.choice([_add_banner, _add_banner, _add_wide_figure])
            y = opener(flow, x, y + builder.sample_log_uniform(0.8, 2.5) * bool(last), width)
        y = _add_band(
            flow, x, y, width, y + (cut - cut_above) * depth, count
        ) + builder.sample_log_uniform(0.4, 2.5)
        last = count
    if builder.sample_bool(0.1):
        y = flow.add_footnotes(x, y + 0.5, width)
    if foot:
        _add_running_line(flow, x, y + builder.sample_log_uniform(1, 10), width)


def _add_band(flow: Flow, x: float, y: float, width: float, bottom: float, count: int) -> float:
    builder = flow.builder
    if count == 1:
        if builder.sample_bool(0.8):
            return _add_columns(flow, x, y, width, bottom, 1)
        rows = builder.random.choices(
            [tables.add_table, tables.add_hanging_entries, tables.add_contents], [3, 3, 0.5]
        )[0]
        return rows(builder, flow.style, x, y, width, min(bottom, y + 30))
    kind = builder.random.choices(
        [_add_columns, _add_sidebar, _add_margin_notes, _add_cards], [12, 2, 3, 1.2]
    )[0]
    return kind(flow, x, y, width, bottom, count)


def _add_running_line(flow: Flow, x: float, y: float, width: float) -> float:
    builder, phrases = flow.builder, flow.phrases
    positions = [(0, 'left'), (width / 2, 'center'), (width, 'right')]
    numbered, below = builder.random.randrange(3), y
    for index, (left, align) in enumerate(positions):
        if index == numbered or builder.sample_bool(0.4):
            words = (
                phrases.fill_pattern('99')
                if index == numbered
                else phrases.generate_phrase('title')
            )
            end = builder.write_block(
                words, x + left, y, flow.small, width / 3.4, align, max_lines=2
            )[1]
            below = max(below, end)
    return below


def _add_title(flow: Flow, x: float, y: float, width: float) -> float:
    """A title, perhaps with authors in a line or side by side, and an abstract."""
    builder, random, phrases = flow.builder, flow.builder.random, flow.phrases
    y = flow.add_heading(
        x, y, width, builder.sample_log_uniform(1.2, 2.2)
    ) + builder.sample_log_uniform(0.3, 2)
    if builder.sample_bool(0.5):
        count = random.choice([1, 1, 2, 3])
        align = 'center' if count > 1 else flow.heading_align
        available_width, top, gap = width / count, y, builder.sample_log_uniform(0.1, 0.7)
        for column in range(count):
            left, below = x + available_width * (column + 0.5 * (align == 'center')), top
            names = [
                word for _ in range(1 if count > 1 else 3) for word in phrases.generate_person()
            ]
            for words in (
                names,
                phrases.fill_pattern('N N of N, N'),
                phrases.fill_pattern('w@w.edu'),
            ):
                below = (
                    builder.write_block(words, left, below, flow.style, available_width - 2, align)[
                        1
                    ]
                    + gap
                )
            y = max(y, below)
        y += builder.sample_log_uniform(0.8, 3)
    return flow.add_quotation(x, y, width) + 1 if builder.sample_bool(0.3) else y


def _add_banner(flow: Flow, x: float, y: float, width: float) -> float:
    y = flow.add_heading(x, y, width, flow.builder.sample_log_uniform(1.15, 1.8)) + 0.5
    return (
        flow.add_paragraph(x, y, width, opening=True) + 0.7 if flow.builder.sample_bool(0.3) else y
    )


def _add_wide_figure(flow: Flow, x: float, y: float, width: float) -> float:
    return flow.add_caption(
        x, y + flow.builder.sample_log_uniform(2, 20), width
    ) + flow.builder.sample_log_uniform(1, 3)


def _add_columns(flow: Flow, x: float, y: float, width: float, bottom: float, count: int) -> float:
    """Text that runs on from column to column, or columns that each start afresh."""
    builder, random = flow.builder, flow.builder.random
    gutter = builder.sample_log_uniform(0.9, 3.5)
    available_width, independent = (width - gutter * (count - 1)) / count, builder.sample_bool(0.3)
    end = y
    for column in range(count):
        left, top, low = x + column * (available_width + gutter), y, bottom
        if independent or (column == count - 1 and builder.sample_bool(0.3)):
            low = y + (bottom - y) * random.uniform(0.35, 1)
        flow.bottom = low
        if count > 1 and builder.sample_bool(0.1):
            top = flow.add_figure(left, top, available_width)
        starts_section = builder.sample_bool(0.85 if independent else 0.1 if column else 0.35)
        if starts_section:
            top = flow.add_section(left, top, available_width, at_top=True)
        notes = builder.sample_bool(0.1) and low - top > 12
        top = flow.fill_column(
            left,
            top,
            available_width,
            low - 4 * notes,
            not starts_section and builder.sample_bool(0.7),
        )
        end = max(end, flow.add_footnotes(left, top + 0.8, available_width) if notes else top)
    return end


def _add_sidebar(flow: Flow, x: float, y: float, width: float, bottom: float, _: int) -> float:
    """A narrow column in a style of its own, beside the text."""
    builder, gutter = flow.builder, flow.builder.sample_log_uniform(1.5, 4)
    narrow = max(width * builder.random.uniform(0.2, 0.36), 8)
    aside = Flow(builder, flow.small)
    aside.elements = {
        aside.add_section: 3,
        aside.add_short_lines: 1,
        aside.add_figure: 1,
        aside.add_paragraph: 1,
    }
    parts = [(aside, narrow), (flow, width - narrow - gutter)]
    builder.random.shuffle(parts)
    end = y
    for part, available_width in parts:
        count = 2 if available_width > 36 and builder.sample_bool(0.5) else 1
        end, x = (
            max(end, _add_columns(part, x, y, available_width, bottom, count)),
            x + available_width + gutter,
        )
    return end


def _add_margin_notes(flow: Flow, x: float, y: float, width: float, bottom: float, _: int) -> float:
    """A few notes or captions in the margin, each read after the paragraph that it lies beside."""
    builder, random, phrases = flow.builder, flow.builder.random, flow.phrases
    narrow, gutter = max(width * random.uniform(0.18, 0.3), 6), builder.sample_log_uniform(1, 3)
    on_left, first = builder.sample_bool(0.6), len(builder.chains)
    available_width, style = width - narrow - gutter, flow.style.scale(random.uniform(0.7, 0.92))
    end = flow.fill_column(
        x + (narrow + gutter) * on_left, y, available_width, bottom, continued=True
    )
    left, top = (
        x if on_left else x + available_width + gutter,
        y + random.uniform(0, 0.7) * (end - y),
    )
    text, tops = builder.chains[first:], []
    notes = []
    while top < end - 3:
        start = len(builder.chains)
        tops.append(top)
        for _ in range(random.choice([1, 1, 2, 3])):
            if builder.sample_bool(0.5):
                term, bold = (
                    phrases.generate_phrase('label', 'lower'),
                    style.replace(weight=style.weight + 0.3),
                )
                top = builder.write_block(term, left, top, bold, narrow)[1] + random.uniform(0, 0.3)
            words = phrases.generate_prose(random.randint(6, 28))
            top = builder.write_block(words, left, top, style, narrow)[
                1
            ] + builder.sample_log_uniform(0.5, 1.2)
        notes.append(builder.chains[start:])
        top += builder.sample_log_uniform(6, 60)
    # A block of the text goes by its own top, and a note just after the block level with it.
    levels = accumulate((builder.rows[chain[0]][1] if chain else y for chain in text), max)
    entries = [(level, [chain]) for level, chain in zip(levels, text, strict=True)]
    entries += [(level + 0.7, note) for level, note in zip(tops, notes, strict=True)]
    entries.sort(key=lambda entry: entry[0])
    builder.chains[first:] = [chain for _, chains in entries for chain in chains]
    return max(end, max((builder.rows[note[-1][-1]][3] for note in notes), default=end))


def _add_cards(flow: Flow, x: float, y: float, width: float, bottom: float, count: int) -> float:
    """Tiles of a heading or a figure over a few words, read tile by tile along each row."""
    builder, random, phrases = flow.builder, flow.builder.random, flow.phrases
    available_width, gutter = width / count, builder.sample_log_uniform(1.5, 4)
    align, figures = random.choice(['left', 'center']), builder.sample_bool(0.3)
    title, max_length = flow.heading_style.scale(1 + figures), builder.sample_log_uniform(4, 25)
    for _ in range(random.choice([1, 1, 2, 3])):
        top = y
        for column in range(count):
            left = (
                x + column * available_width + (available_width - gutter) / 2 * (align == 'center')
            )
            words = phrases.fill_pattern('99%') if figures else phrases.generate_phrase('label')
            below = builder.write_block(words, left, top, title, available_width - gutter, align)[1]
            words = phrases.generate_prose(max_length * random.uniform(0.5, 1), '. ')
            below += flow.heading_gaps[1]
            y = max(
                y,
                builder.write_block(
                    words, left, below, flow.style, available_width - gutter, align
                )[1],
            )
        y += builder.sample_log_uniform(2.5, 8)
    return y


def add_illustrated_page(builder: LayoutBuilder) -> None:
    """A page that is mostly images. Its running head comes first, however little follows."""
    flow, random, phrases = Flow(builder), builder.random, builder.phrases
    width = builder.sample_log_uniform(30, 70)
    head = [
        phrases.generate_prose(random.randint(1, 6), ' '),
        phrases.fill_pattern(random.choice(['99', '999', 'N 99', 'w 9 w 99'])),
    ]
    random.shuffle(head)
    builder.write_block(head[0], 0, 0, flow.style)
    y = builder.write_block(head[1], width * random.uniform(0.75, 1), 0, flow.style, align='right')[
        1
    ]
    y += builder.sample_log_uniform(0.4, 5)
    for _ in range(random.randint(1, 3)):
        x = random.choice([0, 0, random.uniform(0, 0.5) * width])
        for _ in range(random.randint(1, 4)):
            y = builder.write_block(phrases.generate_phrase('label'), x, y, flow.style)[
                1
            ] + builder.sample_log_uniform(0.05, 2)
        y += builder.sample_log_uniform(2, 25)
        if builder.sample_bool(0.5):
            y = flow.add_caption(0, y, width) + builder.sample_log_uniform(1, 4)
        if builder.sample_bool(0.35):
            y = _add_illustrated_sidebar(flow, y, width)
    if builder.sample_bool(0.7):
        _add_running_line(flow, 0, y + builder.sample_log_uniform(1, 30), width)


def _add_illustrated_sidebar(flow: Flow, y: float, width: float) -> float:
    """Text under an image, and to its right a column of captions that starts higher up."""
    builder, available_width = flow.builder, width * flow.builder.random.uniform(0.55, 0.7)
    top = flow.add_section(0, y + builder.sample_log_uniform(2, 15), available_width)
    end = flow.fill_column(0, top, available_width, top + builder.sample_log_uniform(2, 15))
    while y < end - 4:
        words = flow.phrases.generate_prose(builder.sample_log_uniform(2, 12), ' .')
        y = builder.write_block(
            words, available_width + 2.5, y, flow.small, width - available_width - 2.5
        )[1]
        y += builder.sample_log_uniform(0.8, 10)
    return max(end, y) + 1


def add_slide(builder: LayoutBuilder) -> None:
    flow, width = Flow(builder), builder.sample_log_uniform(25, 55)
    flow.align, flow.indent, flow.spacing = 'left', 0, builder.sample_log_uniform(0.4, 1.5)
    flow.elements = {
        flow.add_items: 5,
        flow.add_paragraph: 1,
        flow.add_section: 1.5,
        flow.add_figure: 0.7,
    }
    y = _add_running_line(flow, 0, 0, width) + 1.5 if builder.sample_bool(0.2) else 0
    y = flow.add_heading(
        0, y, width, builder.sample_log_uniform(1.2, 2.2)
    ) + builder.sample_log_uniform(0.6, 4)
    count = min(builder.random.choice([1, 1, 2, 2, 3, 4]), int(width / 10))
    body = _add_cards if count > 1 and builder.sample_bool(0.5) else _add_columns
    y = body(flow, 0, y, width, y + width * builder.random.uniform(0.15, 0.45), count)
    if builder.sample_bool(0.6):
        _add_running_line(flow, 0, y + builder.sample_log_uniform(1, 8), width)


def add_newspaper(builder: LayoutBuilder) -> None:
    """Articles on a grid of narrow columns, each under a headline as wide as itself."""
    builder.hyphenates = True
    flow, random = Flow(builder), builder.random
    flow.style = flow.style.replace(pitch=builder.sample_log_uniform(0.9, 1.3))
    flow.indent, flow.align = builder.sample_log_uniform(0.8, 2), 'justify'
    flow.spacing = builder.sample_log_uniform(0.1, 0.6) * builder.sample_bool(0.25)
    flow.heading_align, flow.numbered = random.choice(['left', 'center']), False
    flow.elements = {
        flow.add_paragraph: 8,
        flow.add_section: 1.5,
        flow.add_figure: 0.15,
        flow.add_short_lines: 0.1,
    }
    available_width, gutter, count = (
        builder.sample_log_uniform(11, 26),
        builder.sample_log_uniform(0.5, 1.8),
        random.randint(2, 6),
    )
    width, depth = count * (available_width + gutter) - gutter, builder.sample_log_uniform(30, 90)
    x = 0.0
    for _ in range(1 + (count < 5 and builder.sample_bool(0.25))):
        y = 0.0
        if builder.sample_bool(0.4):
            y = flow.add_heading(x, y, width, builder.sample_log_uniform(2, 4)) + 1
        if builder.sample_bool(0.5):
            y = _add_running_line(flow, x, y, width) + builder.sample_log_uniform(0.6, 2)
        _add_articles(flow, x, y, count, (available_width, gutter), y + depth)
        x += width + builder.sample_log_uniform(3, 10)


def _add_articles(
    flow: Flow, x: float, y: float, count: int, grid: tuple[float, float], bottom: float
) -> float:
    builder, random = flow.builder, flow.builder.random
    available_width, gutter = grid
    step = available_width + gutter
    if bottom - y > 28 and count > 1 and builder.sample_bool(0.5):
        y = _add_articles(flow, x, y, count, grid, y + (bottom - y) * random.uniform(0.3, 0.6))
        return _add_article(
            flow, x, y + builder.sample_log_uniform(0.8, 3), count, grid, bottom, headed=True
        )
    if count > 2 and builder.sample_bool(0.5):
        left = random.randint(1, count - 1)
        return max(
            _add_articles(flow, x, y, left, grid, bottom),
            _add_articles(flow, x + left * step, y, count - left, grid, bottom),
        )
    return _add_article(flow, x, y, count, grid, bottom, builder.sample_bool(0.75))


def _add_article(
    flow: Flow,
    x: float,
    y: float,
    count: int,
    grid: tuple[float, float],
    bottom: float,
    headed: bool,
) -> float:
    builder, random = flow.builder, flow.builder.random
    available_width, gutter = grid
    width = count * (available_width + gutter) - gutter
    if headed:
        y = flow.add_heading(x, y, width, builder.sample_log_uniform(1.1, 1.3 + count / 2)) + 0.3
        if builder.sample_bool(0.35):
            y = flow.add_heading(x, y, width, 0.85) + 0.3
    bottom, end = max(bottom, y + 5), y
    # An image takes the top of some columns, and its caption is read before the first of them.
    image_columns = range(0)
    if count > 1 and bottom - y > 18 and builder.sample_bool(0.35):
        first = random.randrange(count)
        image_columns = range(first, min(first + random.randint(1, count - 1), count))
    lowered = y + (bottom - y) * random.uniform(0.25, 0.55)
    for column in range(count):
        left = x + column * (available_width + gutter)
        if image_columns and column == image_columns[0] and builder.sample_bool(0.7):
            lowered = (
                flow.add_caption(
                    left, lowered, len(image_columns) * (available_width + gutter) - gutter
                )
                + 1
            )
        top = lowered if column in image_columns else y
        if not column and headed and builder.sample_bool(0.15):
            top = flow.add_drop_cap(left, top, available_width)
        end = max(
            end,
            flow.fill_column(
                left, top, available_width, bottom, column > 0 and builder.sample_bool(0.8)
            ),
        )
    return end
