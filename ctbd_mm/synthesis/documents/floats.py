"""Tables, charts, images and formulas, with their captions."""

from ctbd_mm.synthesis.documents.markup import Markup, quote_text

_VALUE_PATTERNS = ('##', '#.##', '##.#', '#,###', '##%', '## (##.#)', '0.###', 'W', 'W w', '20##')
_TERMS = (
    'x_i', 'alpha', 'f(x)', 'y^2', '(a + b) / c', 'sum_(i=1)^n w_i', 'sqrt(t)', 'log p(x | theta)',
    'integral_0^1 g(u) dif u', '2 k', 'Delta E', '(partial L) / (partial z)', 'norm(v)^2', '0.5',
)  # fmt: skip


class FloatBuilder:
    """Builds the non-paragraph content of one document in one consistent style."""

    def __init__(self, markup: Markup) -> None:
        self.markup = markup
        choose = markup.choose
        self.caption_size = choose(0.8, 0.9, 0.9, 1, 1, 1.1)
        self.caption_alignment = choose('start', 'start', 'center')
        self.caption_wrappers = choose(
            ('strong', 'text'), ('strong', 'strong'), ('text', 'text'), ('emph', 'emph')
        )
        self.caption_number = choose(' #', ' #', ' ##', ' #.#', ' #-#')
        self.caption_separator = choose('. ', '. ', ': ', ': ', ' ', ' – ', '\n')
        self.is_figure_caption_above = markup.flip(0.35)
        self.table_stroke = choose(
            '0.5pt', '0.5pt', 'none', '(y: 0.5pt)', '(x, y) => if y < 2 {(top: 0.6pt)}'
        )

    def build_table(self, can_float: bool) -> str:
        markup, text = self.markup, self.markup.text
        column_count, row_count = markup.random.randint(2, 6), markup.random.randint(2, 11)
        is_wordy = markup.flip(0.25)
        column_count = min(column_count, 3) if is_wordy else column_count
        patterns = [markup.choose(*_VALUE_PATTERNS) for _ in range(column_count - 1)]
        wrapper = markup.choose('strong', 'strong', 'text')
        cells = [
            f'[#{wrapper}[{quote_text(text.sample_phrase(1, 3, "title"))}]]'
            for _ in range(column_count)
        ]
        for _ in range(min(row_count, 5) if is_wordy else row_count):
            values = [
                text.sample_phrase(1, 22) if is_wordy else text.fill_pattern(pattern)
                for pattern in patterns
            ]
            cells += [f'[{quote_text(value)}]' for value in [text.sample_phrase(1, 4), *values]]
        widths = markup.choose(str(column_count), f'(2fr,) + (1fr,) * {column_count - 1}')
        alignment = markup.choose('start', 'center', 'end')
        table = markup.label(
            'table',
            f'#text(size: {markup.sample_em(0.75, 1)}, table(columns: {widths}, '
            f'stroke: {self.table_stroke}, inset: (x: 5pt, y: {markup.sample_em(0.25, 0.7)}), '
            f'align: (x, y) => if x == 0 {{start}} else {{{alignment}}}, '
            f'{", ".join(cells)}))',
        )
        return self._add_caption(table, text.table_label, markup.flip(0.8), can_float)

    def build_figure(self, can_float: bool) -> str:
        markup = self.markup
        height = markup.random.randint(70, 190)
        build = markup.choose(self._build_chart, self._build_diagram, self._build_image)
        body = markup.label(
            'figure', f'#text(size: {markup.sample_em(0.55, 0.95)})[{build(height)}]'
        )
        label = (
            markup.text.figure_label if markup.flip(0.85) else markup.text.sample_keyword('figure')
        )
        return self._add_caption(body, label, self.is_figure_caption_above, can_float)

    def build_formula(self) -> str:
        markup = self.markup
        terms = markup.random.sample(_TERMS, markup.random.randint(2, 5))
        right_side = markup.choose(' + ', ' - ', ' dot ').join(terms[1:])
        number = markup.text.fill_pattern(markup.choose('(#)', '(#.#)', '(##)'))
        numbering = markup.choose('none', f'(..) => "{number}"')
        equation = (
            f'#math.equation(block: true, numbering: {numbering}, ${terms[0]} = {right_side}$)'
        )
        return markup.label('formula', equation)

    def _build_image(self, height: int) -> str:
        pixel = 'image(bytes((150,)), format: (encoding: "luma8", width: 1, height: 1)'
        width = self.markup.random.randint(50, 100)
        return f'#{pixel}, width: {width}%, height: {height}pt, fit: "stretch")'

    def _build_chart(self, height: int) -> str:
        markup, text = self.markup, self.markup.text
        bar_count, step = markup.random.randint(3, 8), markup.choose(1, 5, 10, 20, 500)
        unit, has_values = markup.choose('', '', '%'), markup.flip(0.5)
        ticks = ', '.join(f'[{step * index}{unit}]' for index in range(5, -1, -1))
        bars = ', '.join(
            f'stack(spacing: 3pt, [{text.fill_pattern("##") * has_values}], rect(width: 50%, '
            f'height: {markup.random.uniform(0.1, 0.9) * height:.0f}pt, fill: gray))'
            for _ in range(bar_count)
        )
        pattern = markup.choose('20##', 'W', 'W 20##')
        names = ', '.join(f'[{text.fill_pattern(pattern)}]' for _ in range(bar_count))
        title = f'#strong[{quote_text(text.sample_phrase(2, 7, "title"))}]\n\n' * markup.flip(0.3)
        legend = ' #h(1em) '.join(
            f'#box(square(size: 5pt, fill: gray)) {text.sample_phrase(1, 3)}'
            for _ in range(markup.choose(0, 2, 3))
        )
        return (
            f'#block(width: {markup.random.randint(70, 100)}%, inset: 5pt, '
            f'stroke: {markup.choose("none", "0.5pt")})[{title}'
            f'#grid(columns: (auto,) + (1fr,) * {bar_count}, align: center + bottom, '
            f'row-gutter: 5pt, grid(rows: ({height / 6:.0f}pt,) * 6, {ticks}), '
            f'{bars}, [], {names})\n{legend}]'
        )

    def _build_diagram(self, height: int) -> str:
        markup = self.markup
        shape = markup.choose('rect', 'ellipse')
        nodes = ''.join(
            f'#place(dx: {28 * column + markup.random.randint(0, 8)}%, '
            f'dy: {33 * row + markup.random.randint(0, 10)}%, '
            f'{shape}(inset: 4pt)[{markup.text.sample_phrase(1, 2)}])'
            for row in range(3)
            for column in range(3)
            if markup.flip(0.65)
        )
        return f'#block(width: 90%, height: {height}pt)[{nodes}]'

    def _add_caption(self, body: str, label: str, is_above: bool, can_float: bool) -> str:
        markup, text = self.markup, self.markup.text
        if markup.flip(0.35):
            note = quote_text(f'{text.sample_keyword("source")}: {text.sample_phrase(2, 16)}.')
            note = f'#align(start, text(size: {markup.sample_em(0.7, 0.9)})[{note}])'
            body += markup.label('caption', note)
        number = label + text.fill_pattern(self.caption_number) + self.caption_separator
        number *= markup.flip(0.9)
        title = text.sample_phrase(3, 14) if markup.flip(0.65) else text.sample_prose(1, 3)
        number_wrapper, title_wrapper = self.caption_wrappers
        caption = markup.label(
            'caption',
            f'#text(size: {self.caption_size}em)[#{number_wrapper}[{quote_text(number)}]'
            f'#{title_wrapper}[{quote_text(title)}]]',
        )
        caption = f'block(width: 100%, align({self.caption_alignment})[{caption}])'
        caption = f'figure.caption(position: {"top" if is_above else "bottom"}, {caption})'
        placement = markup.choose('none', 'top', 'bottom') if can_float else 'none'
        scope = 'parent' if placement != 'none' and markup.flip(0.3) else 'column'
        return (
            f'#figure(numbering: none, placement: {placement}, scope: "{scope}", '
            f'gap: {markup.sample_em(0.6, 1.4)}, '
            f'caption: {caption if markup.flip(0.85) else "none"})[{body}]'
        )
