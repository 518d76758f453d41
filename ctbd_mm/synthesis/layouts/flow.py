"""What fills a column of a modern document: paragraphs, headings, lists, figures and footnotes."""

from collections.abc import Callable
from string import ascii_lowercase

from ctbd_mm.synthesis.layouts import tables
from ctbd_mm.synthesis.layouts.builder import LayoutBuilder, Style

_BULLETS = '••••••-–■▪○*►✓'
_NUMBERINGS = '1.', '1.', '1.', '1)', '(1)', 'a.', 'a)', '(a)', 'A.', '1.1', '[1]'
_CAPTIONS = 'Figure 9:', 'Fig. 9.', 'Table 9:', 'FIGURE 9.9', 'Table 9.', 'Source:', 'Note:', ''
_REFERENCES = (
    'N N, N N, and N N. 1999. N w w w for w w. In N of the N N on N N, pages 999–999.',
    'N, W., & N, W. W. (1999). N w of w in w w. N N, 99(9), 99–999.',
    'W. N, W. N, N w w w w and w, W. N. N. 99 (1999) 999.',
    'N N and N N. 1999. N: A w w for w w w w w. w w w:9999.9999.',
)
_FORMULAS = 'W = w(W) + 9', 'W9 = W · W9 − W', 'p(W) = ∑ W log W', 'W ≤ 9.9 W'

Element = Callable[[float, float, float], float]


class Flow:
    """One document's style. Each `add_*` method takes x, y and a width, and returns the next y."""

    def __init__(self, builder: LayoutBuilder, style: Style | None = None) -> None:
        random, between = builder.random, builder.sample_log_uniform
        self.builder, self.phrases = builder, builder.phrases
        pitch = between(0.95, 1.5) if builder.sample_bool(0.85) else between(1.5, 2.2)
        self.style = style or builder.sample_print_style().replace(
            pitch=pitch + 0.2 * (builder.han_space is not None),
            advance=random.uniform(0.36, 0.58),
            space=random.uniform(0.15, 0.4),
            monospaced=False,
        )
        self.align = random.choice(['justify', 'left'])
        self.indent = between(0.8, 3) if builder.sample_bool(0.5) else 0
        spaced = builder.sample_bool(0.3 if self.indent else 0.96)
        self.spacing = between(0.25, 1.6) * self.style.pitch if spaced else 0
        self.heading_style = builder.sample_related_style(self.style, 0.95, 1.7).replace(
            weight=self.style.weight + 0.3, capitals=builder.sample_bool(0.2), monospaced=False
        )
        self.heading_align = random.choice(['left', 'left', 'left', 'center'])
        self.heading_gaps = between(0.4, 2), between(0.1, 1.1)
        self.small = self.style.scale(random.uniform(0.72, 0.95))
        self.numbered = builder.sample_bool(0.35)
        self.bottom = float('inf')
        self.elements: dict[Element, float] = {
            self.add_paragraph: 6,
            self.add_section: between(0.5, 5),
            self.add_items: between(0.1, 6),
            self.add_figure: between(0.05, 1),
            self.add_wrapped_paragraph: between(0.03, 0.6),
            self.add_formula: 2 * builder.sample_bool(0.15),
            self.add_quotation: 0.2,
            self.add_table: between(0.02, 0.5),
            self.add_short_lines: between(0.05, 0.6),
            self.add_references: 40 * builder.sample_bool(0.08),
            self.add_questions: 15 * builder.sample_bool(0.08),
        }

    def fill_column(
        self, x: float, y: float, width: float, bottom: float, continued: bool = False
    ) -> float:
        """Fill a column. A `continued` one opens with the rest of a paragraph."""
        self.bottom = bottom
        if continued:
            words = self._generate_words(self.builder.sample_log_uniform(0.5, 9), width)
            y = self._add_text(words[1:] or words, x, y, width) + self.spacing
        elements, weights = list(self.elements), list(self.elements.values())
        while y < bottom - 1 or not len(self.builder):
            y = self.builder.random.choices(elements, weights)[0](x, y, width)
        self.bottom = float('inf')
        return y

    def _generate_words(self, lines: float, width: float, ends: str = '.') -> list[str]:
        per_word = 2 if self.builder.han_space is not None else 5 * self.style.advance + 0.3
        return self.phrases.generate_prose(lines * width / per_word / self.style.size + 1, ends)

    def _add_text(
        self,
        words: list[str],
        x: float,
        y: float,
        width: float,
        indent: float = 0,
        style: Style | None = None,
        join: bool = False,
    ) -> float:
        """Set running text, as far as the column's bottom."""
        style = style or self.style
        available_width = max((self.bottom - y) / style.leading, 1)
        return self.builder.write_block(
            words, x, y, style, width, self.align, indent, join, available_width
        )[1]

    def add_paragraph(self, x: float, y: float, width: float, opening: bool = False) -> float:
        builder = self.builder
        words = self._generate_words(builder.sample_log_uniform(0.8, 12), width, '.' * 14 + ':?')
        if builder.sample_bool(0.06):
            words = [*self.phrases.generate_phrase('label'), *words]
        return self._add_text(words, x, y, width, self.indent * (not opening)) + self.spacing

    def add_heading(self, x: float, y: float, width: float, scale: float = 1) -> float:
        builder, random = self.builder, self.builder.random
        words = self.phrases.generate_phrase('title', random.choice(['title', 'sentence']))
        if builder.sample_bool(0.3):
            words = self.phrases.generate_prose(random.randint(3, 10), '     ?:')
        if self.numbered and scale == 1:
            words.insert(0, self.phrases.fill_digits(random.choice(['9', '9.', '9.9', '9.9.9'])))
        style = self.heading_style.scale(scale * random.choice([1, 1, 0.88]))
        middle = x + width / 2 * (self.heading_align == 'center')
        y = builder.write_block(words, middle, y, style, width, self.heading_align, max_lines=3)[1]
        return y + self.heading_gaps[1]

    def add_section(self, x: float, y: float, width: float, at_top: bool = False) -> float:
        y = self.add_heading(x, y + self.heading_gaps[0] * (not at_top), width)
        if self.builder.sample_bool(0.12):
            y = self.add_heading(x, y + 0.4, width, 0.85)
        if self.builder.sample_bool(0.2):
            return self.add_items(x, y, width)
        if self.builder.sample_bool(0.08):
            return self.add_drop_cap(x, y, width)
        return self.add_paragraph(x, y, width, self.builder.sample_bool(0.6))

    def add_drop_cap(self, x: float, y: float, width: float) -> float:
        """A paragraph whose first letter is two to four lines high, and part of its block."""
        builder, random, style = self.builder, self.builder.random, self.style
        if builder.han_space is not None:
            return self.add_paragraph(x, y, width)
        depth = random.choice([2, 2, 3, 3, 3, 4])
        size = (depth - 1) * style.leading + style.size * random.uniform(0.7, 1.1)
        inset = min(size * random.uniform(0.45, 1.05), width / 2)
        builder.chains.append([])
        letter = style.replace(size=size / (0.79 if builder.tight_boxes else 1))
        builder.add_unit(random.choice('ABDEHIMNOSTVW'), x, y, x + inset, letter)
        inset += builder.sample_log_uniform(0.05, 0.7)
        rest = self.phrases.generate_word()[1:]
        words = [
            rest.upper() if builder.sample_bool(0.15) else rest,
            *self._generate_words(depth + 2, width)[1:],
        ]
        y = builder.write_block(
            words, x + inset, y, style, width - inset, self.align, 0, True, depth
        )[1]
        words = self._generate_words(builder.sample_log_uniform(0.5, 5), width)
        return self._add_text(words[1:] or words, x, y, width, join=True) + self.spacing

    def add_items(self, x: float, y: float, width: float, nested: bool = False) -> float:
        """A list. Each item is a block, with its bullet or number."""
        builder, random = self.builder, self.builder.random
        mark = random.choice(_BULLETS if builder.sample_bool(0.55) else _NUMBERINGS)
        inset, gap = (
            random.choice([0, 0, 1, 2]) * random.random(),
            builder.sample_log_uniform(0.25, 1.3),
        )
        spacing = builder.sample_log_uniform(0.1, 1) if builder.sample_bool(0.55) else 0
        max_length, ends = (
            builder.sample_log_uniform(0.6, 5),
            random.choice(['.', '.', ' ', ' ', ';', '. ?']),
        )
        lost, hanging = mark in _BULLETS and builder.sample_bool(0.08), builder.sample_bool(0.85)
        lower, parent = builder.sample_bool(0.2), not nested and builder.sample_bool(0.2)
        spacing += 0.4 * lost
        for index in range(random.randint(2, 5 if nested else 8)):
            words = self._generate_words(max_length * random.uniform(0.2, 1), width, ends)
            words[0] = words[0].lower() if lower else words[0]
            label = '' if lost else _format_item_label(mark, index)
            y = self._add_item(label, words, x + inset, y, width - inset, gap, hanging) + spacing
            if parent and builder.sample_bool(0.5) and width > 12 and y < self.bottom:
                y = self.add_items(x + inset + 1.5, y, width - inset - 1.5, nested=True)
            if y > self.bottom:
                break
        return y + (0 if nested else max(self.spacing - spacing, 0.2))

    def _add_item(
        self,
        label: str,
        words: list[str],
        x: float,
        y: float,
        width: float,
        gap: float,
        hanging: bool = True,
    ) -> float:
        builder, style = self.builder, self.style
        hang = (0.5 * len(label) + gap) * style.size
        if builder.whole_lines and label and gap < 1.1:
            left = hang * hanging
            return self._add_text([label, *words], x + left, y, width - left, -left)
        builder.chains.append([])
        if label in _BULLETS and label and builder.tight_boxes:
            builder.add_unit(label, x, y + 0.3, x + 0.35, style.scale(0.45))
        elif label:
            builder.add_unit(label, x, y, x + 0.45 * len(label) * style.size, style)
        left = hang * hanging
        return self._add_text(words, x + left, y, width - left, hang - left, join=True)

    def add_questions(self, x: float, y: float, width: float) -> float:
        """A numbered question with lettered answers, set tight."""
        builder, random = self.builder, self.builder.random
        words = self._generate_words(random.uniform(0.6, 4), width, '??. :')
        y = self._add_item(f'{random.randint(1, 20)}.', words, x, y, width, 0.5)
        mark, max_length = (
            random.choice(['a.', 'a.', 'A.', '(a)', 'a)']),
            builder.sample_log_uniform(0.25, 2),
        )
        ends, inset = random.choice('. '), random.uniform(1, 2)
        for index in range(random.randint(3, 4)):
            words = self._generate_words(max_length * random.uniform(0.4, 1), width, ends)
            y = self._add_item(
                _format_item_label(mark, index), words, x + inset, y, width - inset, 0.5
            )
        return y + self.spacing / 2

    def add_references(self, x: float, y: float, width: float) -> float:
        words = self.phrases.fill_pattern(self.builder.random.choice(_REFERENCES))
        if self.numbered:
            words.insert(0, self.phrases.fill_digits('[99]'))
        hang = self.indent or 1.2
        return self._add_text(words, x + hang, y, width - hang, -hang) + self.spacing * 0.7

    def add_caption(self, x: float, y: float, width: float) -> float:
        builder = self.builder
        words = self.phrases.fill_digits(builder.random.choice(_CAPTIONS)).split()
        words += self._generate_words(builder.sample_log_uniform(0.3, 4), width, '.. ')
        if builder.measure_width(words, self.small) < width and builder.sample_bool(0.6):
            return builder.write_block(words, x + width / 2, y, self.small, width, 'center')[1]
        return builder.write_block(words, x, y, self.small, width, self.align, max_lines=5)[1]

    def add_figure(self, x: float, y: float, width: float) -> float:
        """Room for an image, and its caption."""
        y += min(self.builder.sample_log_uniform(3, 22), max(self.bottom - y - 2, 0))
        if self.builder.sample_bool(0.85) and y < self.bottom + 1:
            y = self.add_caption(x, y, width)
        return y + self.builder.sample_log_uniform(0.8, 2.5)

    def add_wrapped_paragraph(self, x: float, y: float, width: float) -> float:
        """A paragraph that runs around an image, whose caption is read after it."""
        builder, random = self.builder, self.builder.random
        if width < 18 or self.bottom - y < 9:
            return self.add_paragraph(x, y, width)
        narrow, on_left = width * random.uniform(0.4, 0.7), builder.sample_bool(0.5)
        parts = [(x, width, random.randint(1, 3))] * builder.sample_bool(0.6)
        parts.append((x + (width - narrow) * on_left, narrow, random.randint(4, 10)))
        for index, (left, available_width, lines) in enumerate(parts):
            words = self._generate_words(2 * lines + 2, available_width)[bool(index) :]
            y = builder.write_block(
                words, left, y, self.style, available_width, self.align, 0, index > 0, lines
            )[1]
        beside = y - 2 * self.small.leading - 0.6
        y = self._add_text(
            self._generate_words(builder.sample_log_uniform(0.6, 4), width)[1:],
            x,
            y,
            width,
            join=True,
        )
        if builder.sample_bool(0.5):
            words = self.phrases.generate_prose(random.randint(3, 14))
            left, available_width = x if on_left else x + narrow + 1.5, width - narrow - 1.5
            builder.write_block(words, left, beside, self.small, available_width, max_lines=2)
        return y + self.spacing

    def add_formula(self, x: float, y: float, width: float) -> float:
        builder, gap = self.builder, self.builder.sample_log_uniform(0.4, 1.2)
        words = self.phrases.fill_pattern(builder.random.choice(_FORMULAS))
        tall = self.style.replace(size=builder.sample_log_uniform(1, 2.2), advance=0.35, pitch=1)
        if builder.sample_bool(0.8):
            builder.write_block(words, x + width / 2, y + gap, tall, align='center')
            if self.numbered and width > 18:
                number, level = self.phrases.fill_pattern('(9)'), y + gap + (tall.size - 1) / 2
                builder.write_block(number, x + width, level, self.style, align='right')
        words = [
            'where',
            *self._generate_words(builder.sample_log_uniform(0.5, 4), width, '.:')[1:],
        ]
        return self._add_text(words, x, y + 2 * gap + tall.size, width) + self.spacing

    def add_quotation(self, x: float, y: float, width: float) -> float:
        inset, gap = (
            width * self.builder.random.uniform(0.05, 0.14),
            self.builder.sample_log_uniform(0.3, 1),
        )
        words = self._generate_words(self.builder.sample_log_uniform(1.5, 6), width)
        style = self.builder.random.choice([self.style, self.small])
        return (
            self._add_text(words, x + inset, y + gap, width - 2 * inset, style=style)
            + gap
            + self.spacing
        )

    def add_pull_quote(self, x: float, y: float, width: float) -> float:
        """A quotation after an ornamental mark, which is a block of its own."""
        builder, mark = self.builder, self.style.scale(self.builder.sample_log_uniform(1.1, 2.5))
        inset = mark.size * builder.sample_log_uniform(0.25, 1.2)
        builder.chains.append([])
        builder.add_unit(builder.random.choice('"“'), x + 1, y + 0.5, x + 1 + inset, mark)
        if y > self.bottom - 4:
            return y + mark.size + 1
        inset += 1 + builder.sample_log_uniform(0.6, 2)
        words = self._generate_words(builder.sample_log_uniform(1.5, 5), width - inset)
        return (
            self._add_text(words, x + inset, y + builder.sample_log_uniform(0.5, 3), width - inset)
            + 1
        )

    def add_table(self, x: float, y: float, width: float) -> float:
        depth = min(self.builder.sample_log_uniform(5, 16), self.bottom - y)
        return tables.add_table(self.builder, self.small, x, y + 0.8, width, y + depth) + 1.2

    def add_short_lines(self, x: float, y: float, width: float) -> float:
        """An address, which is one block, or labelled facts, which are one each."""
        builder, phrases = self.builder, self.phrases
        if builder.sample_bool(0.4):
            for index, line in enumerate(
                [phrases.generate_phrase('name'), *phrases.generate_address()]
            ):
                y = builder.write_block(line, x, y, self.style, width, join=index > 0)[1]
            return y + self.spacing + 0.5
        gap = self.spacing * builder.sample_bool(0.5)
        for _ in range(builder.random.randint(2, 6)):
            label = phrases.generate_phrase('label', 'sentence')
            words = [
                *label[:-1],
                label[-1] + ':',
                *self._generate_words(builder.sample_log_uniform(0.1, 1.2), width, '. '),
            ]
            y = self._add_text(words, x, y, width) + gap
        return y + self.spacing - gap + 0.2

    def add_footnotes(self, x: float, y: float, width: float) -> float:
        builder, first = self.builder, self.builder.random.randint(1, 20)
        gap, indent = (
            builder.sample_log_uniform(0.05, 0.5) * builder.sample_bool(0.5),
            builder.random.choice([0, 1, 1]),
        )
        for number in range(first, first + builder.random.randint(1, 3)):
            words = self._generate_words(builder.sample_log_uniform(0.4, 3), width)
            words[:1] = [f'{number}{words[0]}'] if first % 2 else [str(number), words[0]]
            y = self._add_text(words, x, y, width, indent, self.small) + gap
        return y


def _format_item_label(mark: str, index: int) -> str:
    """The label of item number `index` in a list whose first label is `mark`."""
    letter = ascii_lowercase[index]
    head, one, tail = mark.rpartition('1')
    return (
        head + str(index + 1) + tail
        if one
        else mark.replace('a', letter).replace('A', letter.upper())
    )
