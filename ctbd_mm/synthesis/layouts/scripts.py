"""Other scripts: Chinese and Japanese in rows and columns, and substitutes for other alphabets."""

import math
from dataclasses import replace
from random import Random
from string import ascii_lowercase, ascii_uppercase

import numpy as np

from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts.builder import LayoutBuilder


def _build_translation_table(first: int, first_capital: int | None = None) -> dict[int, int]:
    table = {ord(letter): first + index % 18 for index, letter in enumerate(ascii_lowercase)}
    capital = first_capital or first
    return table | {
        ord(letter): capital + index % 18 for index, letter in enumerate(ascii_uppercase)
    }


# Swapping letters of the same height hides the vocabulary, as any unlisted language would.
_OTHER_LANGUAGE = str.maketrans('aeiouAEIOUnrstdNRSTD', 'uoleaUOLEArsndtRSNDT')
_CYRILLIC, _DEVANAGARI, _HANGUL = (
    _build_translation_table(0x430, 0x410),
    _build_translation_table(0x915),
    _build_translation_table(0xAC00),
)
_ARABIC, _HEBREW = _build_translation_table(0x628), _build_translation_table(0x5D0)


def randomize_script(page: Page, random: Random, english_weight: int, mixing: float = 0.15) -> Page:
    """Occasionally change a page's alphabet, and mirror the page if that one reads right-to-left.

    The ratio `mixing` of right-to-left pages keep some phrases in Latin letters.
    """
    table = random.choices(
        [{}, _OTHER_LANGUAGE, _CYRILLIC, _DEVANAGARI, _HANGUL, _ARABIC, _HEBREW],
        [english_weight, 9, 3, 2, 2, 4, 2],
    )[0]
    if table in (_ARABIC, _HEBREW):
        return _make_right_to_left(page, random, table, random.random() < mixing)
    return replace(page, texts=[text.translate(table) for text in page.texts]) if table else page


def make_bidirectional(page: Page, random: Random) -> Page:
    """Mix right-to-left and Latin phrases, with right-to-left as the base direction in 75%."""
    table = random.choice([_ARABIC, _HEBREW])
    if random.random() < 0.75:
        return _make_right_to_left(page, random, table, mixed=True)
    polygons, texts = list(page.polygons), list(page.texts)
    for unit in _reverse_phrases(polygons, page, random):
        texts[unit] = texts[unit].translate(table)
    return replace(page, polygons=polygons, texts=texts)


def _make_right_to_left(page: Page, random: Random, table: dict[int, int], mixed: bool) -> Page:
    polygons = [polygon * (-1, 1) for polygon in page.polygons]
    texts = [text.translate(table) for text in page.texts]
    for unit in _reverse_phrases(polygons, page, random) if mixed else ():
        texts[unit] = page.texts[unit].capitalize() if unit % 4 else page.texts[unit]
    return replace(page, polygons=polygons, texts=texts)


def _reverse_phrases(polygons: list[np.ndarray], page: Page, random: Random) -> list[int]:
    """Mirror a few words of some level lines about their own middle, and return those words."""
    boxes, reversed_units = compute_bounding_boxes(polygons), []
    for chain in page.chains:
        start = random.randint(0, 6)
        while start < len(chain) and len(chain) > 5:
            phrase = chain[start : start + random.randint(1, 4)]
            own = boxes[phrase]
            if own[:, 1].max() < own[:, 3].min() - 0.3 and page.texts[phrase[0]].isalpha():
                for unit in phrase:
                    polygons[unit] = polygons[unit] * (-1, 1) + (
                        own[:, 0].min() + own[:, 2].max(),
                        0,
                    )
                reversed_units += phrase
            start += random.randint(8, 20)
    return reversed_units


def add_word_fragments(builder: LayoutBuilder) -> None:
    """Thai or Korean, whose words an engine has cut into touching clusters."""
    random, thai = builder.random, builder.sample_bool(0.5)
    builder.tight_boxes = False
    style, width = builder.sample_print_style(), builder.sample_log_uniform(10, 30)
    pitch, advance = random.uniform(1.2, 1.9) + 0.6 * thai, random.uniform(0.85, 1.05)
    alphabet, space = (
        (0xE01, builder.sample_log_uniform(0.4, 1))
        if thai
        else (0xAC00, builder.sample_log_uniform(0.2, 0.5))
    )
    y = 0.0
    for _ in range(random.choice([1, 1, 2, 3])):
        builder.chains.append([])
        x = 0.0
        for _ in range(int(builder.sample_log_uniform(8, 45))):
            count = random.choice([1, 1, 1, 1, 2, 2, 3])
            text = ''.join(chr(alphabet + random.randrange(40)) for _ in range(count))
            right = x + count * advance * (random.uniform(0.55, 1.25) if thai else 1)
            above = random.choice([0, 0, 0, 0.45, 0.8]) * thai
            below = 0.35 * (thai and builder.sample_bool(0.1))
            text += 'ิ' * bool(above and builder.sample_bool(0.7))
            builder.add_unit(text, x, y - above, right, style.replace(size=1 + above + below))
            x = right + random.gauss(0, 0.04) + space * builder.sample_bool(0.06 if thai else 0.45)
            if x > width:
                x, y = 0, y + pitch
        y += pitch * random.uniform(1.6, 3)


def add_foreign_notice(builder: LayoutBuilder) -> None:
    """One short message without punctuation. In a script without capitals, only its shape tells."""
    style = builder.sample_print_style().replace(pitch=builder.random.uniform(1.1, 1.5))
    words = [builder.phrases.generate_word()[:7] for _ in range(builder.random.randint(4, 14))]
    width = max(builder.measure_width(words, style) / builder.random.uniform(1.5, 4), 7)
    builder.write_block(
        words, 0, 0, style, width, builder.random.choice(['left', 'left', 'center'])
    )


def add_east_asian_blocks(builder: LayoutBuilder) -> None:
    """Blocks of characters, in rows from the top or in columns from the right."""
    random, base = builder.random, builder.sample_display_style()
    builder.tight_boxes = False
    vertical, uniform_style, punctuated = (
        builder.sample_bool(0.45),
        builder.sample_bool(0.6),
        builder.sample_bool(0.3),
    )
    space = (
        builder.sample_log_uniform(0.03, 0.2)
        if builder.sample_bool(0.8)
        else builder.sample_log_uniform(0.2, 0.7)
    )
    base = base.replace(
        advance=1,
        monospaced=True,
        space=space,
        pitch=1 + space + builder.sample_log_uniform(0.15, 0.7),
    )
    # Columns are rows turned a quarter, and a square character looks the same either way.
    builder.pose = (0, 0, math.pi / 2 if vertical else 0, 0)
    stacked, align = (
        builder.sample_bool(0.7 if vertical else 0.5),
        random.choice(['left'] * 3 + ['center']),
    )
    x = y = 0.0
    for _ in range(random.randint(1, 4)):
        style = (
            base
            if uniform_style
            else base.scale(builder.sample_log_uniform(0.5, 2)).replace(
                foreground=builder.sample_color()
            )
        )
        per_line, lines = random.randint(3, 11), random.choice([1, 1, 2, 2, 3, 4])
        count = per_line * lines - (
            random.randint(0, per_line - 2) if builder.sample_bool(0.7) else 0
        )
        characters = list(builder.phrases.generate_han(count, 0.4))
        if punctuated and count > 5:
            characters[random.randrange(2, count)], characters[-1] = '、', '。'
        width = per_line * style.size * (1 + space)
        below = builder.write_block(
            characters, x + width / 2 * (align == 'center'), y, style, width, align
        )[1]
        if stacked:
            y = below + builder.sample_log_uniform(0.8, 5) * style.size * (
                1 if uniform_style else 0.6
            )
        else:
            x += width + builder.sample_log_uniform(1.5, 6) * style.size
