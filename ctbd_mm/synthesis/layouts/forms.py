"""Forms and tables. Every label, value, heading and cell is a block of its own."""

from dataclasses import dataclass
from itertools import product

from ctbd_mm.synthesis.layouts.builder import LayoutBuilder, Style


@dataclass
class Form:
    """One form's style. Each `add_*` method starts at `y` and returns the next y."""

    builder: LayoutBuilder
    width: float
    printed: Style
    typed: Style
    colon_rate: float
    case: str
    loose_colons: bool  # as in French

    @classmethod
    def sample(cls, builder: LayoutBuilder) -> 'Form':
        random = builder.random
        printed = builder.sample_print_style().replace(
            capitals=builder.sample_bool(0.45), pitch=random.uniform(0.95, 1.35)
        )
        typed = (
            printed
            if builder.sample_bool(0.35)
            else builder.sample_related_style(printed, 0.9, 1.4)
        )
        typed = typed.replace(capitals=builder.sample_bool(0.2), pitch=random.uniform(0.95, 1.35))
        builder.double_space_rate = random.choice([0, 0.03, 0.15])
        if builder.han_space is not None:
            builder.double_space_rate /= 4
        colon_rate = random.choice([0, 0, 0.1, 0.5, 0.9, 1])
        case = random.choice(['title', 'title', 'sentence'])
        loose = builder.sample_bool(0.15)
        return cls(builder, random.uniform(38, 70), printed, typed, colon_rate, case, loose)

    def generate_label(self) -> list[str]:
        builder, phrases = self.builder, self.builder.phrases
        if builder.sample_bool(0.07):
            return phrases.split_at_marks(
                phrases.generate_sentence(builder.random.randint(4, 9), '?: ')
            )
        words = phrases.generate_phrase('label', self.case)
        if builder.sample_bool(0.15):
            words.append(
                builder.random.choice(['No.', '#', '(s)', f'({phrases.generate_word()})', '%'])
            )
        if builder.sample_bool(self.colon_rate):
            words[-1:] = [words[-1], ':'] if self.loose_colons else [words[-1] + ':']
        return words

    def add_header(self, y: float) -> float:
        builder, random, phrases = self.builder, self.builder.random, self.builder.phrases
        x, align = random.choice([(self.width / 2, 'center')] * 3 + [(0, 'left')])
        if builder.sample_bool(0.3):
            builder.write_block(
                phrases.generate_value(phrases.sample_value_kind()),
                self.width,
                y - 2,
                self.typed,
                align='right',
            )
        for _ in range(random.choice([1, 1, 2])):
            style = builder.sample_related_style(self.printed, 1, 1.8).replace(
                capitals=builder.sample_bool(0.75)
            )
            for line in range(random.choice([1, 1, 2, 3])):
                y = builder.write_block(
                    phrases.generate_phrase('title'), x, y, style, align=align, join=line > 0
                )[1]
            if builder.sample_bool(0.12):
                for words in phrases.generate_address():
                    y = builder.write_block(words, x, y, self.printed, align=align, join=True)[1]
            y += builder.sample_log_uniform(0.7, 2.5)
        return y

    def add_heading(self, y: float) -> float:
        builder, words = self.builder, self.generate_label()
        style = self.printed.replace(
            capitals=builder.sample_bool(0.7), weight=self.printed.weight + 0.25
        )
        if builder.sample_bool(0.25):
            words.insert(0, builder.random.choice(['1.', 'A.', 'II.', '3)']))
        x, align = builder.random.choice([(0, 'left'), (-1.5, 'left'), (self.width / 2, 'center')])
        return builder.write_block(words, x, y, style, align=align)[1] + builder.sample_log_uniform(
            0.2, 1.3
        )

    def add_fields(self, y: float) -> float:
        """Rows of labels, with their values after them, at a tab stop, or under them."""
        builder, random = self.builder, self.builder.random
        count = random.choice([1, 1, 1, 2, 2, 2, 3, 4])
        available_width, spacing = (
            self.width / count,
            builder.sample_log_uniform(0.1, 2.2) if builder.sample_bool(0.7) else 0.05,
        )
        tab = random.uniform(0.2, 0.55) * available_width if builder.sample_bool(0.5) else 0
        boxed, flowing = builder.sample_bool(0.12), builder.sample_bool(0.3)
        filled = random.choice([0.3, 0.8, 1, 1])
        for _ in range(random.randint(1, 9 if count < 3 else 4)):
            x, bottom = 0.0, y
            for column in range(count):
                if column and builder.sample_bool(0.15):
                    continue
                x = (
                    x + builder.sample_log_uniform(1, 6) * bool(column)
                    if flowing
                    else max(x + 1, column * available_width) * bool(column)
                )
                wrap = (
                    tab - 0.5
                    if tab > 6 and spacing > 0.6 and builder.sample_bool(0.5)
                    else self.width
                )
                right, below = builder.write_block(self.generate_label(), x, y, self.printed, wrap)
                bottom = max(bottom, below)
                if spacing > 0.4 and not boxed and builder.sample_bool(0.06):
                    aside = (
                        f'({" ".join(builder.phrases.generate_phrase("label", self.case))})'.split()
                    )
                    small = self.printed.scale(builder.sample_log_uniform(0.8, 1))
                    bottom = max(bottom, builder.write_block(aside, x, below, small, join=True)[1])
                if builder.sample_bool(filled):
                    left = max(
                        right + builder.sample_log_uniform(0.4, 3.5) * (0.4 if tab else 1), x + tab
                    )
                    top = (
                        below
                        - self.printed.leading
                        + random.gauss(-0.1, 0.13) * (self.typed.size != 1)
                    )
                    if boxed:
                        left, top = x + random.uniform(0, 2), below + random.uniform(0, 0.5)
                    right, below = self._add_value(left, top, count == 1, spacing > 0.6)
                    bottom = max(bottom, below)
                x = right
            y = bottom + spacing + 0.4 * boxed
        return y

    def _add_value(self, x: float, y: float, alone: bool, has_space: bool) -> tuple[float, float]:
        builder, phrases, style = self.builder, self.builder.phrases, self.typed
        if alone and builder.sample_bool(0.22):
            words = phrases.generate_paragraph(int(builder.sample_log_uniform(5, 35)))
            words[-1] = words[-1].rstrip(builder.random.choice(['.', '']))
            left = x if builder.sample_bool(0.7) else 0
            style = (
                style.replace(pitch=builder.sample_log_uniform(1.4, 2.1))
                if builder.sample_bool(0.2)
                else style
            )
            return builder.write_block(
                words, left, y, style, max(self.width - left, 12), indent=x - left
            )
        if has_space and builder.sample_bool(0.08):
            right = x
            for index, line in enumerate(
                [phrases.generate_phrase('name'), *phrases.generate_address()]
            ):
                edge, y = builder.write_block(line, x, y, style, join=index > 0)
                right = max(right, edge)
            return right, y
        if builder.sample_bool(0.06):  # handwriting
            style = style.scale(builder.sample_log_uniform(1.3, 2.2)).replace(
                advance=0.45, capitals=False
            )
            y -= style.size - 1.1
        words = phrases.generate_value(phrases.sample_value_kind())
        if alone and builder.sample_bool(0.2):
            words += [
                builder.random.choice(['-', '/', '&', 'x']),
                *phrases.generate_value(phrases.sample_value_kind()),
            ]
        return builder.write_block(words, x, y, style)

    def add_table(self, y: float) -> float:
        builder, random, phrases = self.builder, self.builder.random, self.builder.phrases
        kinds = [random.choice(['label', 'label', 'name', 'person', '99'])]
        kinds += [phrases.sample_value_kind() for _ in range(random.randint(1, 6))]
        if builder.sample_bool(0.4):
            kinds[1:] = [random.choice(['9', '99', '9.9', '99.9', '9,999', 'amount'])] * len(
                kinds[1:]
            )
        rows = [
            [phrases.generate_value(kind) for kind in kinds] for _ in range(random.randint(2, 7))
        ]
        gutter, align = (
            builder.sample_log_uniform(0.9, 6),
            random.choice(['left', 'center', 'center', 'right']),
        )
        pitch, empty = (
            self.typed.size * builder.sample_log_uniform(1.05, 2.6),
            random.choice([0, 0, 0.15, 0.5]),
        )
        heads = [phrases.generate_phrase('label', self.case) for _ in kinds]
        x, positions = random.uniform(0, 3), []
        for index, head in enumerate(heads):
            cells = [builder.measure_width(row[index], self.typed) for row in rows]
            head_width = builder.measure_width(head, self.printed) + 0.5
            if builder.sample_bool(0.5):
                head_width = max(builder.measure_width([word], self.printed) for word in head) + 0.5
            width = max(*cells, head_width)
            side = align if index else 'left'
            positions.append(
                (x + width * {'left': 0, 'center': 0.5, 'right': 1}[side], width, side)
            )
            x += width + gutter * random.uniform(0.8, 1.4)
        if builder.sample_bool(0.85):
            y = builder.sample_log_uniform(0.15, 1.3) + max(
                builder.write_block(head, x, y, self.printed, width, side)[1]
                for head, (x, width, side) in zip(heads, positions, strict=True)
            )
        for row in rows:
            for index, (cell, (x, _, side)) in enumerate(zip(row, positions, strict=True)):
                if not (index and builder.sample_bool(empty)):
                    builder.write_block(cell, x, y, self.typed, align=side)
            y += pitch
        return y

    def add_choices(self, y: float) -> float:
        """Options to tick, in a row or in a column."""
        builder, random, phrases = self.builder, self.builder.random, self.builder.phrases
        x, below = builder.write_block(self.generate_label(), 0, y, self.printed)
        stacked, box_first, boxes = (
            builder.sample_bool(0.4),
            builder.sample_bool(0.6),
            builder.sample_bool(0.6),
        )
        # Forms from a word processor type their boxes, as a part of each option.
        typed = builder.sample_bool(0.35 if builder.han_space is None else 0.9)
        boxes, box_first = boxes or typed, box_first or (typed and builder.sample_bool(0.7))
        joined, spacing = (
            typed or builder.sample_bool(0.3),
            builder.sample_log_uniform(0.3 if typed else 1.2, 7),
        )
        as_one = spacing < 1.1 and not stacked
        if stacked and builder.sample_bool(0.5):
            x, y = 0, below + 0.4
        options = [phrases.generate_phrase('label', self.case) for _ in range(random.randint(2, 5))]
        for number, option in enumerate([['Yes'], ['No']] if builder.sample_bool(0.3) else options):
            mark = [phrases.sample_class_word('checkbox') if boxes else random.choice('xX')]
            mark = [random.choice('□□□☑')] if typed else mark
            square = self.printed.replace(advance=random.uniform(0.7, 1.1), monospaced=True)
            parts = [(mark, square), (option, self.printed)][:: 1 if box_first else -1]
            right = x + spacing + (not number)
            for index, (words, style) in enumerate(parts):
                if words is mark and not boxes and builder.sample_bool(0.6):
                    right += 1.5
                    continue
                join = (joined and boxes and index > 0) or (as_one and number > 0)
                right = builder.write_block(words, right, y, style, join=join)[
                    0
                ] + builder.sample_log_uniform(0.1 if typed else 0.3, 0.6 if joined else 1.5)
            x, y = (x, y + self.printed.leading + spacing / 7) if stacked else (right, y)
        return y + (not stacked)

    def add_text(self, y: float) -> float:
        builder, random = self.builder, self.builder.random
        style = random.choice([self.printed, self.typed]).replace(capitals=builder.sample_bool(0.1))
        style = (
            style.replace(pitch=builder.sample_log_uniform(1.4, 2.1))
            if builder.sample_bool(0.12)
            else style
        )
        x, numbered = random.choice([0, 0, 3, 6]), builder.sample_bool(0.3)
        for index in range(random.randint(2, 3) if numbered else 1):
            words = builder.phrases.generate_paragraph(
                int(builder.sample_log_uniform(5, 20 if numbered else 50))
            )
            words = [f'{index + 1}.'] * numbered + words
            y = builder.write_block(words, x, y, style, self.width - x, indent=-1.5 * numbered)[1]
            y += builder.sample_log_uniform(0.3, 1.3)
        return y

    def add_names(self, y: float) -> float:
        """A distribution list, one person to a line."""
        builder, random = self.builder, self.builder.random
        x = builder.write_block(self.generate_label(), 0, y, self.printed)[
            0
        ] + builder.sample_log_uniform(0.6, 4)
        pitch, rows = self.typed.size * builder.sample_log_uniform(1.05, 1.7), random.randint(2, 5)
        for column in range(random.randint(1, 3)):
            for row in range(rows):
                builder.write_block(
                    builder.phrases.generate_person(), x + 17 * column, y + row * pitch, self.typed
                )
        return y + rows * pitch

    def add_signatures(self, y: float) -> float:
        """Values above a rule, with their captions under it."""
        builder, count = self.builder, self.builder.random.randint(1, 3)
        caption, drop = (
            self.printed.scale(builder.sample_log_uniform(0.75, 1)),
            self.typed.size + builder.sample_log_uniform(0.1, 0.6),
        )
        for column in range(count):
            x = column * self.width / count + builder.random.uniform(0, 3)
            if builder.sample_bool(0.6):
                words = builder.phrases.generate_value(
                    builder.random.choice(['person', 'date', '9/99/99'])
                )
                builder.write_block(words, x + builder.random.uniform(-1, 2), y, self.typed)
            builder.write_block(builder.phrases.generate_phrase('label'), x, y + drop, caption)
        return y + drop + 1


def add_form(builder: LayoutBuilder) -> None:
    page, random = Form.sample(builder), builder.random
    sections = {
        page.add_fields: 10,
        page.add_table: 2,
        page.add_choices: 2,
        page.add_text: 2,
        page.add_names: 0.6,
        page.add_signatures: 1,
    }
    y, size = page.add_header(0) if builder.sample_bool(0.85) else 0, random.randint(30, 130)
    while len(builder) < size:
        if builder.sample_bool(0.25):
            y = page.add_heading(y)
        y = random.choices(list(sections), list(sections.values()))[0](
            y
        ) + builder.sample_log_uniform(0.5, 3)


def add_han_form(builder: LayoutBuilder) -> None:
    builder.han_space = builder.sample_log_uniform(0.02, 0.25)
    builder.random.choice([add_form, add_ruled_form])(builder)


def add_ruled_form(builder: LayoutBuilder) -> None:
    """Labels and answers in a grid of cells. Short Chinese labels are spread or stand upright."""
    page, random, phrases = Form.sample(builder), builder.random, builder.phrases
    y, size = page.add_header(0) if builder.sample_bool(0.6) else 0, random.randint(50, 150)
    spread, align = random.choice([0, 0.3, 0.8]), random.choice(['left', 'center'])
    while len(builder) < size:
        if builder.sample_bool(0.4):
            y = random.choice(
                [page.add_choices, page.add_choices, page.add_text, page.add_heading]
            )(y) + builder.sample_log_uniform(0.3, 1.5)
        count, rows, pitch = (
            random.randint(1, 4),
            random.randint(1, 4),
            builder.sample_log_uniform(1.2, 3.5),
        )
        available_width, left = page.width / count, 0.0
        if builder.han_space is not None and rows * pitch > 5 and builder.sample_bool(0.35):
            upright, left = (
                page.printed.replace(pitch=builder.sample_log_uniform(1.05, 1.6)),
                builder.sample_log_uniform(2, 4),
            )
            builder.write_block(
                list(phrases.generate_han(random.randint(2, 4))), 0, y + 0.5, upright, 1
            )
        cell = min(available_width * random.uniform(0.35, 0.5), 12)
        for row, column in product(range(rows), range(count)):
            x, top, label = (
                left + column * available_width,
                y + row * pitch,
                page.generate_label()[:3],
            )
            short = builder.measure_width(label, page.printed) < 4 and builder.sample_bool(spread)
            style = page.printed.replace(tracking=builder.sample_log_uniform(0.3, 1.6) * short)
            middle, wrap = (
                x + cell / 2 * (align == 'center'),
                cell if pitch > 2.6 else available_width,
            )
            right = builder.write_block(label, middle, top, style, wrap, align, max_lines=2)[0]
            if builder.sample_bool(0.75):
                start = max(
                    x + cell * builder.sample_bool(0.7), right
                ) + builder.sample_log_uniform(0.4, 2)
                value, font_style = phrases.generate_value(phrases.sample_value_kind()), page.typed
                if builder.han_space is not None and builder.sample_bool(0.2):
                    value = phrases.fill_pattern('1999 年 9 月 99 日')
                    font_style = font_style.replace(tracking=builder.sample_log_uniform(0.05, 1))
                top += random.gauss(0, 0.15)
                builder.write_block(
                    value, start, top, font_style, x + available_width - start - 1, max_lines=1
                )
        y += rows * pitch


def add_table_page(builder: LayoutBuilder) -> None:
    page = Form.sample(builder)
    page.add_table(page.add_heading(0) + 0.5 if builder.sample_bool(0.5) else 0)
