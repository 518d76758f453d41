"""Generated pages for training the table network: boxes, texts and rulings, without pixels."""

from random import Random

from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.tables import distractors
from ctbd_mm.synthesis.tables.canvas import Canvas, Font
from ctbd_mm.synthesis.tables.degradation import SOURCES, degrade_page
from ctbd_mm.synthesis.tables.grids import add_table
from ctbd_mm.synthesis.tables.price_lists import add_menu, add_nutrition_label, add_receipt


def _add_captioned_table(canvas: Canvas, x: float, y: float, width: float, font: Font) -> float:
    random, text = canvas.random, canvas.text
    table_font = font.scale(random.choice([1, 1, random.uniform(0.6, 1)]))
    caption_font = random.choice([font, table_font]).scale(1, canvas.sample_bool(0.3))
    caption = text.fill_pattern(random.choice(['Table 9.', 'Table 9:', 'TABLE 9', 'Table 9.9', '']))
    caption += text.generate_prose(canvas.sample_log_uniform(2, 25), ' .')
    position, align = (
        random.choice(['above', 'above', 'below', None]),
        random.choice(['left', 'center']),
    )
    if position == 'above':
        y = canvas.write_paragraph(caption, x, y, caption_font, width, align)
        y += canvas.sample_log_uniform(0.2, 1.5)
    y = add_table(canvas, x, y, width, table_font) + canvas.sample_log_uniform(0.2, 1.2)
    if position == 'below':
        y = canvas.write_paragraph(caption, x, y, caption_font, width, align)
    for _ in range(random.choice([0, 0, 0, 1, 2])):
        words = [random.choice(['Source:', 'Note:', '*', 'a', 'The'])]
        words += text.generate_prose(canvas.sample_log_uniform(2, 20), ' .')
        y = canvas.write_paragraph(words, x, y, table_font.scale(random.uniform(0.8, 1)), width)
    return y


_ELEMENT_WEIGHTS = {
    _add_captioned_table: 9,
    distractors.add_paragraph: 6,
    distractors.add_heading: 2,
    distractors.add_list: 1.6,
    distractors.add_contents: 0.8,
    distractors.add_chart: 1,
    distractors.add_formulas: 0.5,
    distractors.add_form_fields: 1,
    distractors.add_cards: 0.8,
    distractors.add_diagram: 0.6,
    distractors.add_code: 0.2,
}


def _add_document(canvas: Canvas) -> None:
    """Bands of one to three columns of random elements, between a header and a footer."""
    random, font = canvas.random, canvas.sample_font()
    width, canvas.is_uppercase = random.uniform(30, 68), canvas.sample_bool(0.04)
    y = _add_margin_line(canvas, 0, width, font) + random.uniform(1, 4)
    for _ in range(random.choice([1, 1, 2])):
        count = random.choice([1, 1, 1, 2, 2, 3 if width > 55 else 1]) if width > 42 else 1
        gutter = random.uniform(1.2, 3.5)
        column_width, bottoms = (width + gutter) / count - gutter, []
        for column in range(count):
            x, top = column * (column_width + gutter), y
            weights = list(_ELEMENT_WEIGHTS.values())
            for add_element in random.choices(
                list(_ELEMENT_WEIGHTS), weights, k=random.randint(2, 4 - (count > 1))
            ):
                if add_element is _add_captioned_table and canvas.tables:
                    top += 1  # two tables need a visible gap
                top = add_element(canvas, x, top, column_width, font)
                top += canvas.sample_log_uniform(0.5, 2.5)
            if column and canvas.sample_bool(0.1):
                canvas.draw_line(x - gutter / 2, y, x - gutter / 2, top)
            bottoms.append(top)
        y = max(bottoms)
    y = _add_margin_line(canvas, y + random.uniform(0.5, 5), width, font)
    if canvas.sample_bool(0.1):
        canvas.draw_rectangle(-2, -2, width + 2, y + 2)


def _add_margin_line(canvas: Canvas, y: float, width: float, font: Font) -> float:
    for align in 'left', 'center', 'right':
        if canvas.sample_bool(0.4):
            pattern = canvas.random.choice(['99', 'Page 9 of 99', 'N N', 'N w N 2099'])
            canvas.write_line(
                canvas.text.fill_pattern(pattern), 0, y, font.scale(0.85), width, align
            )
    if canvas.sample_bool(0.25):
        position = y + canvas.random.choice([-0.3, 1.4])
        canvas.draw_line(0, position, width, position)
    return y + font.line_height


def _add_form(canvas: Canvas) -> None:
    random, font = canvas.random, canvas.sample_font()
    width, canvas.is_uppercase, y = random.uniform(38, 65), canvas.sample_bool(0.4), 0.0
    elements = (
        distractors.add_form_fields,
        distractors.add_heading,
        distractors.add_paragraph,
        add_table,
    )
    for add_element in random.choices(elements, (6, 2, 1, 0.7), k=random.randint(3, 6)):
        y = add_element(canvas, 0, y, width, font) + random.uniform(1, 3)


KINDS = {
    'document': _add_document,
    'form': _add_form,
    'receipt': add_receipt,
    'menu': add_menu,
    'nutrition_label': add_nutrition_label,
}
_KIND_WEIGHTS = 76, 6, 9, 6, 3


def generate_table_page(seed: int, kind: str | None = None, source: str | None = None) -> Page:
    """Generate a page with one block for each text line and its labels in `Page.tables`.

    Args:
        seed: Determines the page.
        kind: A key of `KINDS`, or None for a random one.
        source: Whose boxes to imitate: one of `SOURCES`, or None for a random one.
    """
    random = Random(seed)
    kind = kind or random.choices(list(KINDS), _KIND_WEIGHTS)[0]
    is_document = kind in ('document', 'form')
    source = source or random.choices(SOURCES, (5, 2, 3) if is_document else (2, 3, 5))[0]
    canvas = Canvas(random)
    while not canvas.texts:
        KINDS[kind](canvas)
    is_photo = random.random() < (0.05 if is_document else 0.5)
    return degrade_page(canvas.build_page(), source, random, is_photo)
