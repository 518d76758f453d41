"""The page geometry and typography of a generated document."""

from dataclasses import dataclass

from ctbd_mm.synthesis.documents.markup import Markup, quote_text

# Typst embeds the first two, and falls back to the first if another is not installed.
_FONTS = (
    'Libertinus Serif',
    'New Computer Modern',
    'Liberation Serif',
    'Liberation Serif',
    'Liberation Sans',
    'Liberation Sans',
    'Liberation Sans Narrow',
    'DejaVu Sans',
    'DejaVu Serif',
    'Noto Sans',
    'Noto Serif',
)


@dataclass(frozen=True)
class HeadingStyle:
    """How the headings of one level are set. `show_rule` is Typst source code."""

    show_rule: str
    case: str
    numbering: str


class Theme:
    """Samples a design for a document of the given kind."""

    def __init__(self, markup: Markup, kind: str) -> None:
        self.markup, self.kind = markup, kind
        choose, flip, uniform = markup.choose, markup.flip, markup.random.uniform
        self.font = choose(*_FONTS)
        self.display_font = self.font if flip(0.55) else choose(*_FONTS)
        if kind == 'slides':
            self.size, self.column_count = choose((720, 405), (720, 540), (960, 540)), 1
            self.font_size = uniform(0.014, 0.024) * self.size[0]
        else:
            self.size = choose(
                (595, 842), (612, 792), (612, 792), (595, 842), (480, 690), (400, 612)
            )
            is_wide = self.size[0] > 500 and kind in ('paper', 'report', 'textbook')
            self.column_count = choose(1, 1, 1, 1, 2, 2, 2, 2 + flip(0.5)) if is_wide else 1
            self.font_size = uniform(8.5, 10.5) if self.column_count > 1 else uniform(9, 12.5)
        has_notes = kind == 'textbook' and self.column_count == 1 and self.size[0] > 500
        self.note_width = choose(0, 100, 130) * has_notes  # of a margin column, in points
        self.indent = uniform(1, 3) * flip(0.45 if kind in ('paper', 'textbook') else 0.2)
        self.leading = uniform(0.42, 0.8) if flip(0.85) else uniform(0.8, 1.5)
        self.spacing = self.leading + (0 if self.indent and flip(0.7) else uniform(0.4, 1.4))
        self.justify = flip(0.8 if kind in ('paper', 'legal') else 0.4) and kind != 'slides'
        is_numbered = flip(0.45)
        self.headings = [self._sample_heading_style(level, is_numbered) for level in (1, 2, 3)]

    def build_preamble(self) -> str:
        markup, (width, height) = self.markup, self.size
        uniform, flip = markup.random.uniform, markup.flip
        margins = ', '.join(
            f'{side}: {uniform(0.07, 0.15) * length + self.note_width * (side == "left"):.0f}pt'
            for side, length in [
                ('left', width),
                ('right', width),
                ('top', height),
                ('bottom', height),
            ]
        )
        note_size = uniform(0.7, 0.92) if flip(0.93) else 1
        separator = f'line(length: {markup.choose(25, 30, 35, 100)}%, stroke: 0.5pt)'
        fonts = f'("{self.font}", "Noto Naskh Arabic")'
        return '\n'.join(
            [
                f'#set text(font: {fonts}, size: {self.font_size:.1f}pt, '
                f'lang: "{markup.language}", hyphenate: {str(flip(0.4)).lower()})',
                f'#set text(costs: (widow: {markup.choose(0, 100)}%, orphan: 0%))',
                f'#set par(justify: {str(self.justify).lower()}, leading: {self.leading:.2f}em, '
                f'spacing: {self.spacing:.2f}em, linebreaks: "simple", first-line-indent: '
                f'(amount: {self.indent:.2f}em, all: {str(flip(0.4)).lower()}))',
                f'#set page(width: {width}pt, height: {height}pt, margin: ({margins}), '
                f'columns: {self.column_count}, header: {self._build_running_text("page_header")}, '
                f'footer: {self._build_running_text("page_footer")})',
                f'#set columns(gutter: {uniform(12, 30):.0f}pt)',
                f'#counter(page).update({markup.choose(1, 2, 7, 23, 48, 135, 412)})',
                f'#set footnote.entry(separator: {separator if flip(0.8) else "none"}, '
                f'gap: {markup.sample_em(0.4, 1.2)}, clearance: {markup.sample_em(1, 2.5)})',
                f'#show footnote.entry: it => block(width: 100%, text(size: '
                f'{note_size * self.font_size:.1f}pt, par(leading: {markup.sample_em(0.4, 0.65)}, '
                f'first-line-indent: 0pt, hanging-indent: {markup.choose(0, 0, 1)}em, '
                'it.note.body)))',
                '#show table: set par(justify: false, first-line-indent: 0pt, leading: 0.5em)',
                *(style.show_rule for style in self.headings),
            ]
        )

    def _sample_heading_style(self, level: int, is_numbered: bool) -> HeadingStyle:
        markup = self.markup
        choose, flip = markup.choose, markup.flip
        is_plain = flip(0.85 if self.kind == 'legal' else 0.2 * level)
        scale = 1.0 if is_plain else markup.random.uniform(1.08, (2.1, 1.5, 1.25)[level - 1])
        case = choose('sentence', 'sentence', 'title', 'title', 'upper')
        if self.kind == 'legal' and level == 1 and flip(0.8):
            case = 'upper'
        is_bold = flip(0.85 if is_plain else 0.55)
        is_italic = flip(0.12) or (is_plain and not is_bold and case != 'upper')
        is_centered = flip((0.6 if self.kind == 'legal' else 0.2) if level == 1 else 0.05)
        decoration = choose(
            *[''] * 10,
            'stroke: (bottom: 0.6pt), inset: (bottom: 4pt), ',
            'fill: silver, inset: 5pt, ',
        )
        above = self.spacing + markup.random.uniform(0.3, 1.5)
        show_rule = (
            f'#show heading.where(level: {level}): it => block(width: 100%, sticky: true, '
            f'{decoration}above: {above * self.font_size:.1f}pt, '
            f'below: {(self.leading + choose(0, 0.2, 0.5, 0.9, 1.2)) * self.font_size:.1f}pt, {{'
            'set par(justify: false, leading: 0.55em); '
            f'set align({"center" if is_centered else "start"}); '
            f'text(font: ("{self.display_font}", "Noto Naskh Arabic"), '
            f'size: {scale * self.font_size:.1f}pt, weight: {700 if is_bold else 400}, '
            f'style: "{"italic" if is_italic else "normal"}", '
            f'{choose(*["it.body"] * 9, "underline(it.body)")})}})'
        )
        numbering = ('1' + '.#' * (level - 1) + choose('', '.')) * is_numbered
        if self.kind == 'legal':
            numbering = choose(
                *[('I.', 'I', ''), ('A.', 'A)', '1.', ''), ('1.', 'a)', 'A.#', '')][level - 1]
            )
        return HeadingStyle(show_rule, case, numbering)

    def _build_running_text(self, role: str) -> str:
        """Return a header or footer, which may be mirrored on even pages."""
        markup, text = self.markup, self.markup.text
        choose, flip = markup.choose, markup.flip
        if flip(0.45 if role == 'page_header' else 0.2):
            return 'none'
        counter = '#counter(page).display();'
        page_label = quote_text(text.page_label)
        number = choose(
            *[counter] * 7,
            f'\\- {counter} \\-',
            f'\\-{counter}\\-',
            f'{page_label} {counter} \\/ 48',
        )
        is_number_only = flip(0.6 if self.kind in ('legal', 'letter') else 0.3)
        variants = []
        for _ in range(2):
            title = quote_text(
                choose(
                    *[text.sample_phrase(1, 9, choose('title', 'title', 'upper', 'sentence'))] * 5,
                    text.fill_pattern('W et al. W W 20##, ##:###'),
                    text.fill_pattern('© 20## W W. W w w.'),
                    f'{text.sample_keyword("chapter")} {text.fill_pattern("#. W W")}',
                    text.sample_url(),
                )
            )
            other = quote_text(text.fill_pattern(choose('W 20##', 'W W', 'W/##/###')))
            slots = choose(
                [title, '', number],
                [title, '', number],
                ['', title, number],
                ['', title, ''],
                ['', '', title],
                [title, '', other],
                [title, number, other],
                ['', '', f'{title} | {number}'],
                ['', '', f'{title} #h(1.5em) {number}'],
                [f'{title} \\ {other}', '', number],
            )
            variants.append(choose(['', number, ''], ['', '', number]) if is_number_only else slots)
        odd_slots = variants[0]
        even_slots = odd_slots if flip(0.6) else variants[not is_number_only][::-1]
        odd_row, even_row = (
            '[#grid(columns: (auto, 1fr, auto), align: (start, center, end), '
            + ', '.join(f'[{markup.label(role, slot)}]' for slot in slots)
            + ')]'
            for slots in (odd_slots, even_slots)
        )
        side = 'bottom' if role == 'page_header' else 'top'
        rule = f'stroke: ({side}: 0.5pt), inset: ({side}: 4pt), ' * flip(0.25)
        size = min(self.font_size, 12) * choose(0.7, 0.8, 0.9, 1, 1)
        return (
            f'context {{set par(justify: false, leading: 0.5em); set text(size: {size:.1f}pt, '
            f'weight: {choose(400, 400, 400, 700)}, '
            f'style: "{choose("normal", "normal", "italic")}"); '
            f'block({rule}if calc.odd(here().page()) {odd_row} else {even_row})}}'
        )
