"""The sequence of elements in each kind of generated document."""

from collections.abc import Callable

from ctbd_mm.synthesis.documents.elements import ElementBuilder
from ctbd_mm.synthesis.documents.floats import FloatBuilder
from ctbd_mm.synthesis.documents.markup import Markup
from ctbd_mm.synthesis.documents.theme import Theme

KIND_WEIGHTS = {'report': 6, 'legal': 4, 'textbook': 4, 'paper': 3, 'slides': 2.5, 'letter': 1.5}
# The relative frequency of each element, where a paragraph has 10.
_ELEMENTS = (
    *('heading', 'list', 'table', 'figure', 'formula', 'quote'),
    *('box', 'references', 'toc', 'code', 'lines'),
)
_ELEMENT_WEIGHTS = {
    'report': (3.5, 1.8, 1, 1.3, 0.1, 0.3, 0.3, 0.1, 0.15, 0.2, 0.8),
    'legal': (2.5, 1.8, 0.2, 0, 0, 1.2, 0, 0, 0.08, 0, 0.8),
    'textbook': (3.5, 2, 0.6, 1.2, 1.2, 0.3, 1, 0.1, 0.1, 0.4, 0.8),
    'paper': (3, 0.8, 0.7, 0.9, 1.6, 0.1, 0, 0.3, 0, 0.1, 0.2),
    'letter': (0.5, 1.5, 0.3, 0, 0, 0.2, 0, 0, 0, 0, 1),
}


class ContentBuilder:
    """Builds the Typst source code of one random document."""

    def __init__(self, markup: Markup) -> None:
        self.markup, self.text = markup, markup.text
        self.kind = markup.choose_weighted(KIND_WEIGHTS)
        self.theme = Theme(markup, self.kind)
        self.elements, self.floats = ElementBuilder(markup, self.theme), FloatBuilder(markup)

    def build_source(self) -> str:
        body = self._build_slides() if self.kind == 'slides' else self._build_flow()
        return '\n\n'.join([self.theme.build_preamble(), *body])

    def _build_flow(self) -> list[str]:
        markup = self.markup
        builders: dict[str, Callable[[], str]] = {
            'paragraph': self.elements.build_paragraph,
            'heading': self.elements.build_section_start,
            'list': self.elements.build_list,
            'table': lambda: self.floats.build_table(can_float=True),
            'figure': lambda: self.floats.build_figure(can_float=True),
            'formula': self.floats.build_formula,
            'quote': self.elements.build_quote,
            'box': self.elements.build_box,
            'references': self.elements.build_references,
            'toc': self.elements.build_table_of_contents,
            'code': self.elements.build_code,
            'lines': self.elements.build_short_lines,
        }
        weights = {
            'paragraph': 10,
            **dict(zip(_ELEMENTS, _ELEMENT_WEIGHTS[self.kind], strict=True)),
        }
        if self.kind == 'letter':
            body = [builders[markup.choose_weighted(weights)]() for _ in range(5)]
            return self._wrap_letter(body)
        parts = [self._build_title()] if markup.flip(0.45) else []
        if parts and markup.flip(0.2):  # a cover page
            parts += ['#v(1fr)', self.elements.build_short_lines(), '#v(1fr)', '#pagebreak()']
        element_count = markup.random.randint(10, 18) * min(self.theme.column_count, 2)
        return parts + [builders[markup.choose_weighted(weights)]() for _ in range(element_count)]

    def _build_title(self) -> str:
        markup, text = self.markup, self.text
        title = text.sample_phrase(2, 14, markup.choose('title', 'sentence', 'upper'))
        style = f'size: {markup.sample_em(0.7, 1.6)}, weight: {markup.choose(400, 700, 700)}'
        parts = [f'#title[#text({style})[{self.elements.build_plain(title, "heading")}]]']
        if markup.flip(0.3):
            chapter = f'{text.sample_keyword("chapter")} {markup.random.randint(1, 12)}'
            label = self.elements.build_plain(chapter, 'heading')
            parts.insert(0, f'#text(size: {markup.sample_em(1.1, 2)})[{label}]')
        for pattern in 'W W, W W and W W', 'W of W, W W\nw@w.org', 'W ##, 20##':
            if markup.flip(0.4):
                byline = self.elements.build_plain(text.fill_pattern(pattern))
                parts.append(f'#text(size: {markup.sample_em(0.9, 1.2)})[{byline}]')
        return (
            f'#place(top, float: true, scope: "parent", block(width: 100%, inset: (top: '
            f'{markup.sample_em(0, 7)}, bottom: 1em))[#set par(justify: false, '
            f'first-line-indent: 0pt, spacing: 1.4em)\n'
            f'#set align({markup.choose("center", "start")})\n' + '\n\n'.join(parts) + '])'
        )

    def _wrap_letter(self, body: list[str]) -> list[str]:
        markup, fill = self.markup, self.text.fill_pattern
        opening = [
            f'#align({markup.choose("start", "end", "center")})'
            f'[{self.elements.build_plain(fill(pattern))}]'
            for pattern in ('W W\n## W W\nW #####', '## W 20##')
        ]
        opening += [self.elements.build_plain(fill('W W\nW W W\n### W W\nW, W #####'))]
        opening += [self.elements.build_heading(3)] * markup.flip(0.4) + [
            self.elements.build_plain(fill('W W W,'))
        ]
        closing = [
            self.elements.build_plain(fill('W w,')),
            '#v(2em)',
            self.elements.build_plain(fill('W W\nW of W')),
        ]
        return ['#set par(first-line-indent: 0pt, spacing: 1.6em)', *opening, *body, *closing]

    def _build_slides(self) -> list[str]:
        markup, text = self.markup, self.text

        def build_card() -> str:
            body = self.elements.build_plain(text.sample_phrase(4, 20))
            return f'{self.elements.build_heading(2)}\n\n{body}'

        builders: list[Callable[[], str]] = [
            build_card,
            build_card,
            lambda: self.elements.build_list(False),
            lambda: self.elements.build_list(False),
            lambda: self.floats.build_figure(can_float=False),
            lambda: self.elements.build_plain(text.sample_prose(1, 2)),
        ]
        parts, title = [], None
        for _ in range(markup.random.randint(2, 4)):
            if title is None or markup.flip(0.8):  # Consecutive slides may share their title.
                title = text.sample_phrase(2, 10, self.theme.headings[0].case)
            column_count = markup.choose(1, 1, 2, 2, 3)
            build = markup.choose(*builders)
            cells = [
                (build if markup.flip(0.7) else markup.choose(*builders))()
                for _ in range(column_count)
            ]
            if column_count == 1 and markup.flip(0.25):
                cells = [self.floats.build_table(can_float=False)]
            grid = f'#grid(columns: (1fr,) * {column_count}, gutter: 2em, [{"], [".join(cells)}])'
            parts += [
                '#pagebreak(weak: true)',
                self.elements.build_heading(1, title),
                f'#v({markup.sample_em(0, 3)})',
                grid,
            ]
        return parts
