"""Headings, paragraphs, footnotes, lists and the other text elements of a generated document."""

from ctbd_mm.synthesis.documents.markup import Markup, quote_text
from ctbd_mm.synthesis.documents.text import format_counter
from ctbd_mm.synthesis.documents.theme import Theme

_BULLETS = ('•', '•', '•', '•', '–', '-', '▪', '◦', '●', '·', 'o', '➢')
_ENUMERATIONS = ('1.', '1.', '1)', '(1)', 'a)', 'a)', 'a.', '(a)', 'i.', 'i)', '(i)', 'A.')


class ElementBuilder:
    """Builds the Typst source code of text elements, numbered and styled as one document."""

    def __init__(self, markup: Markup, theme: Theme) -> None:
        self.markup, self.text = markup, markup.text
        self.theme, self.kind = theme, theme.kind
        is_legal = self.kind == 'legal'
        self.footnote_rate = markup.choose(0.2, 0.6, 0.9) * markup.flip(0.9 if is_legal else 0.4)
        self.footnote_rate *= self.kind != 'slides'
        self.footnote_marker = markup.choose(
            '#super[N] ', '#super[N] ', '#super[N]', '#super[N]#h(2em)', 'N\\. ', 'N #h(0.6em)'
        )
        self.has_numbered_paragraphs = markup.flip(0.75 if is_legal else 0.04)
        self.paragraph_indent, self.hanging_indent = markup.choose(*[(0, 0)] * 4, (3, 0), (0, 3))
        self.run_in_rate = markup.choose(0, 0, 0.05, 0.3)
        self.footnote_count, self.paragraph_count = (markup.choose(0, 8, 40, 130) for _ in range(2))
        self.heading_count, self.heading_level = markup.random.randint(0, 5), 0

    def build_plain(self, text: str, role: str = 'text') -> str:
        return self.markup.label(role, quote_text(text))

    def build_heading(self, level: int, title: str | None = None) -> str:
        markup, text, style = self.markup, self.text, self.theme.headings[level - 1]
        self.heading_count += 1
        if title is None:
            title = text.sample_phrase(1, markup.choose(4, 7, 16), style.case)
            if markup.flip(0.12):
                title = text.sample_keyword('section')
            elif markup.flip(0.06):
                title = f'{text.sample_keyword("chapter")} {text.fill_pattern("#")}: {title}'
            title = title.upper() if style.case == 'upper' else title
            title += markup.choose(*[''] * 20, '?', ':', '.')
        body = quote_text(title)
        if style.numbering:
            number = text.fill_pattern(format_counter(style.numbering, self.heading_count))
            gap = ' \\ ' if style.numbering == 'I' else markup.choose(' ', '#h(1em)', '#h(2em)')
            body = quote_text(number) + gap + body
        if markup.flip(0.04):
            body += f'#super[{self.heading_count}]'
        return f'#heading(level: {level})[{markup.label("heading", body)}]'

    def build_section_start(self) -> str:
        markup = self.markup
        self.heading_level = markup.random.randint(1, min(self.heading_level + 1, 3))
        parts = ['#colbreak(weak: true)'] * markup.flip(0.15)
        parts.append(self.build_heading(self.heading_level))
        if self.heading_level < 3 and markup.flip(0.25):
            self.heading_level += 1
            parts.append(self.build_heading(self.heading_level))
        parts.append(self.build_list(False) if markup.flip(0.12) else self.build_paragraph())
        return '\n\n'.join(parts)

    def _build_footnote(self) -> str:
        markup, text = self.markup, self.text
        self.footnote_count += 1
        note = markup.choose(
            text.sample_citation(),
            f'{text.sample_keyword("citation")} {text.sample_citation()}',
            f'{text.sample_keyword("citation")}{text.fill_pattern("., p. ##.")}',
            text.sample_prose(1, 2),
            f'{text.sample_prose(1, 5)} {text.sample_citation()}',
            text.sample_url(),
        )
        marker = self.footnote_marker.replace('N', str(self.footnote_count))
        body = markup.label('footnote', marker + quote_text(note))
        return f'#footnote(numbering: _ => "{self.footnote_count}")[{body}]'

    def build_paragraph(self) -> str:
        markup, text = self.markup, self.text
        body = quote_text(text.sample_prose(1, markup.choose(1, 3, 5)))
        for _ in range(2):
            if markup.flip(self.footnote_rate):
                body += self._build_footnote()
            if markup.flip(0.5):
                emphasis = (
                    f'#{markup.choose("emph", "emph", "strong")}[{text.sample_phrase(1, 5)}] '
                )
                body += ' ' + emphasis * markup.flip(0.2) + quote_text(text.sample_prose(1, 2))
        if markup.flip(0.03):
            label = markup.choose(text.figure_label, text.table_label) + text.fill_pattern(' # w ')
            body = quote_text(label + text.sample_phrase(4, 9, 'lower') + '. ') + body
        elif markup.flip(0.02):
            body = quote_text(text.sample_keyword('source') + ': ') + body
        elif markup.flip(self.run_in_rate):
            body = (
                f'#strong[{quote_text(text.sample_phrase(1, 6) + markup.choose(".", ":"))}] {body}'
            )
        if self.has_numbered_paragraphs:
            self.paragraph_count += 1
            number = f'#box(width: 3em)[{self.paragraph_count}\\.]'
            indent = f'(amount: {self.paragraph_indent}em, all: true)'
            hanging = f'hanging-indent: {self.hanging_indent}em'
            body = f'#par(first-line-indent: {indent}, {hanging})[{number}{body}]'
        has_note = self.theme.note_width and markup.flip(0.35)
        return (self._build_margin_note() if has_note else '') + markup.label('text', body)

    def _build_margin_note(self) -> str:
        term, width = self.text.sample_phrase(1, 3), self.theme.note_width
        note = f'#strong[{term}] {quote_text(self.text.sample_phrase(6, 22))}.'
        return (
            f'#place(left, dx: {-width}pt, block(width: {width - 14}pt)[#set par(justify: false, '
            f'leading: 0.5em)\n#text(font: "{self.theme.display_font}", size: 0.8em)'
            f'[{self.markup.label("text", note)}]])\n\n'
        )

    def build_list(self, has_introduction: bool = True, depth: int = 0) -> str:
        markup, text = self.markup, self.text
        is_enumerated = markup.flip(0.85 if self.kind == 'legal' else 0.4)
        pattern = markup.choose(*(_ENUMERATIONS if is_enumerated else _BULLETS))
        max_words = (
            markup.choose(5, 12, 12) if self.kind == 'slides' else markup.choose(5, 14, 30, 70)
        )
        ending, case = markup.choose(
            ('', 'sentence'), ('.', 'sentence'), ('.', 'sentence'), (';', 'lower')
        )
        gap = self.theme.leading + markup.choose(0, 0, 0.3, 0.8)
        settings = f'indent: {markup.sample_em(0, 3)}, body-indent: {markup.sample_em(0.4, 2)}'
        has_lead_words, is_hanging = markup.flip(0.15), depth or markup.flip(0.85)
        parts = []
        if has_introduction and markup.flip(0.7):
            parts.append(self.build_plain(text.sample_phrase(3, 25) + ':'))
        for number in range(1, markup.random.randint(3, 7 - 2 * depth)):
            marker = quote_text(format_counter(pattern, number))
            body = quote_text(text.sample_phrase(max_words // 4, max_words, case) + ending)
            if has_lead_words:
                body = f'#strong[{quote_text(text.sample_phrase(1, 4) + ":")}] {body}'
            item = (
                f'#list(marker: [{marker}], {settings})[{body}]'
                if is_hanging
                else f'{marker} {body}'
            )
            above = self.theme.spacing if number == 1 and not depth else gap
            parts.append(f'#block(above: {above:.2f}em)[{markup.label("list_item", item)}]')
            if not depth and markup.flip(0.07):
                parts.append(f'#pad(left: 3em)[{self.build_list(False, depth + 1)}]')
        return '\n\n'.join(parts)

    def build_quote(self) -> str:
        markup = self.markup
        quote = self.build_plain(
            markup.choose('“{}”', '{}', '[…] {}').format(self.text.sample_prose(1, 4))
        )
        size, slant = markup.choose(0.8, 0.9, 1), markup.choose('normal', 'normal', 'italic')
        style = f'size: {size}em, style: "{slant}"'
        return f'#pad(x: {markup.sample_em(1.5, 4)}, text({style})[{quote}])'

    def build_box(self) -> str:
        markup = self.markup
        parts = [self.build_heading(markup.choose(2, 3))] * markup.flip(0.75)
        parts.append(
            self.build_list()
            if markup.flip(0.3)
            else self.build_plain(self.text.sample_prose(1, 4))
        )
        frame = markup.choose('fill: silver', 'stroke: 0.7pt', 'stroke: (y: 1pt)')
        box = (
            f'block(width: 100%, inset: 9pt, {frame}, text(font: "{self.theme.display_font}", '
            f'size: {markup.sample_em(0.8, 1)})[{"\n\n".join(parts)}])'
        )
        return (
            f'#place({markup.choose("top", "bottom")}, float: true, {box})'
            if markup.flip(0.4)
            else f'#{box}'
        )

    def build_references(self) -> str:
        markup = self.markup
        pattern, size = markup.choose('[1] ', '1. ', '', ''), markup.choose(0.85, 1)
        entries = [
            f'#par(hanging-indent: 1.5em, first-line-indent: 0pt)'
            f'[{self.build_plain(format_counter(pattern, number) + self.text.sample_citation())}]'
            for number in range(1, markup.random.randint(5, 20))
        ]
        heading = self.build_heading(1, markup.choose('References', 'Bibliography', 'Referencias'))
        return f'{heading}\n\n#text(size: {size}em)[{"\n\n".join(entries)}]'

    def build_table_of_contents(self) -> str:
        markup, text = self.markup, self.text
        filler, page_number = markup.choose('repeat[.]', 'repeat[ . ]', '[]'), 1
        pattern = markup.choose('', '1. ', '1 ', 'I. ')
        entries = []
        for number in range(1, markup.random.randint(8, 26)):
            page_number += markup.random.randint(0, 9)
            is_chapter = markup.flip(0.3)
            title = quote_text(format_counter(pattern, number) + text.sample_phrase(1, 7, 'title'))
            entry = f'{title} #box(width: 1fr, {filler}) {page_number}'
            entry = f'#strong[{entry}]' if is_chapter else f'#h(1em){entry}'
            entries.append(f'#block(above: 0.9em)[{markup.label("text", entry)}]')
        heading = self.build_heading(1, markup.choose('Contents', 'Table of Contents', 'Índice'))
        return '\n\n'.join(['#colbreak(weak: true)', heading, *entries, '#colbreak(weak: true)'])

    def build_code(self) -> str:
        patterns = ('w = w(#, "w")', '    w.w(w)', 'W w {', '}', '$ w --w w', '\\w{w}', '@W{w,')
        lines = self.markup.random.choices(patterns, k=self.markup.random.randint(1, 7))
        code = self.build_plain(self.text.fill_pattern('\n'.join(lines)))
        size = self.markup.choose(0.8, 0.9, 1)
        code = f'text(font: "DejaVu Sans Mono", size: {size}em, block[{code}])'
        return f'#pad(left: {self.markup.choose(0, 2)}em, {code})'

    def build_short_lines(self) -> str:
        """Return lines that are easy to take for headings: fields, names or a short sentence."""
        markup, fill = self.markup, self.text.fill_pattern
        style = markup.choose('fields', 'signatures', 'sentence')
        if style == 'sentence':
            sentence = quote_text(self.text.sample_phrase(2, 10) + markup.choose('.', ':', '?'))
            return markup.label('text', f'#{markup.choose("text", "text", "emph")}[{sentence}]')
        if style == 'fields':
            fields = (
                f'#strong[{self.text.sample_phrase(1, 3)}:] {self.text.sample_phrase(1, 7)}'
                for _ in range(markup.random.randint(1, 4))
            )
            return '\n\n'.join(f'#block[{markup.label("text", field)}]' for field in fields)
        names = [self.build_plain(fill(markup.choose('W W W', 'W W\nW'))) for _ in range(4)]
        grid = f'columns: (1fr,) * {markup.choose(1, 2)}, align: center, row-gutter: 3.5em'
        return f'#v(2em)\n#grid({grid}, [{"], [".join(names)}])'
