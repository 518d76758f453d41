"""Fonts whose Unicode map is missing or wrong.

A wrong map is noticed without a dictionary: the glyphs' heights contradict the letters that they
are mapped to, as when an "o" has a descender.
"""

import re
import unicodedata
from functools import cache

import numpy as np

from ctbd_mm.io.readers.pdf.font_encodings import decode_symbols, decode_tex_codes, is_type3_font
from ctbd_mm.io.readers.pdf.glyphs import Glyphs, TextPage
from ctbd_mm.io.readers.pdf.text_objects import TextObjects
from ctbd_mm.io.readers.pdf.words import Words

# Whether a character rises above the x-height, and whether it descends: -1 for no, 1 for yes, and
# 0 where typefaces differ.
_SHAPES = {
    (-1, -1): 'acemnorsuvwx' + 'аеиклмнопстхчшыьэюя' + 'αεικνοπστυω',
    (1, -1): 'bdhikl' + 'ABCDEFGHIKLMNOPRSTUVWXYZ' + 'бйАБВГЕЗИКЛМНОПРСТУХ' + 'δθ' + '!?&%"\'*',
    (-1, 1): 'gpqy' + 'ру' + 'γημρχ',
    (1, 1): 'j' + 'ф' + '()',
    (1, 0): 'f' + 'JQ' + '68',
    (-1, 0): 'z.,-',
}
_MIN_DISTINCT_GLYPHS = 6
_MIN_CONTRADICTION_RATIO = 0.3
_MIN_DESCENT = 0.11  # in ems
_MIN_ASCENDER_RATIO = 1.18  # to the x-height
_MIXED_CASE = re.compile(r'(?:[a-z][A-Z\d#$%*+]\S{0,3}?){3}')
_MIN_WORD_LENGTH = 3
_IDEOGRAPHS = 0x3400, 0xA000
_ABOVE = 230  # a canonical combining class


def repair_font_maps(glyphs: Glyphs, text_page: TextPage, text_objects: TextObjects) -> np.ndarray:
    """Decode the glyphs of symbol and TeX fonts in place, and find the fonts that remain wrong.

    Returns:
        (T,) whether the font of each text object maps its glyphs to the wrong characters.
    """
    fonts, font_ids = text_objects.fonts, text_objects.font_ids[glyphs.object_ids]
    if glyphs.codes.max() >= _IDEOGRAPHS[0]:
        decode_symbols(glyphs, fonts[text_objects.font_ids])
        _reject_narrow_ideographs(glyphs, text_objects)
    samples = glyphs.select(_sample_distinct_glyphs(glyphs, font_ids))
    is_wrong, contradiction_ratios = _find_contradicted_fonts(
        glyphs, samples, text_page, text_objects
    )

    def find_majorities(is_member: np.ndarray) -> np.ndarray:
        return np.bincount(font_ids, is_member - 0.6, len(fonts)) > 0

    # No language is written mostly in accented letters, but a legacy code page looks so.
    if (is_accented := (glyphs.codes >= 0xC0) & (glyphs.codes <= 0xFF)).any():
        sample_counts = np.bincount(text_objects.font_ids[samples.object_ids], minlength=len(fonts))
        is_wrong |= find_majorities(is_accented) & (sample_counts >= _MIN_DISTINCT_GLYPHS)
    if text_page.get_values('FPDFText_HasUnicodeMapError', samples.character_indices).any():
        # PDFium gives an unmapped glyph its code in the font, which is often right as ASCII.
        is_unmapped = (
            text_page.get_values('FPDFText_HasUnicodeMapError', glyphs.character_indices) > 0
        )
        is_unmapped &= ~_find_unicode_codes(glyphs, text_page, text_objects)
        is_type3 = np.array(list(map(is_type3_font, fonts.tolist())))
        is_letter = ((glyphs.codes | 0x20) >= ord('a')) & ((glyphs.codes | 0x20) <= ord('z'))
        is_letter |= is_type3[font_ids] & (glyphs.codes >= ord('(')) & (glyphs.codes <= ord(';'))
        is_wrong |= find_majorities(is_unmapped & ~is_letter)
        is_wrong |= find_majorities(is_unmapped & ~is_type3[font_ids]) & (
            contradiction_ratios >= _MIN_CONTRADICTION_RATIO
        )
        is_tex_code = is_unmapped & (is_type3 & ~is_wrong)[font_ids]
        is_unknown = is_unmapped & ~is_tex_code & (glyphs.codes > 0x7E)
        decode_tex_codes(glyphs, np.flatnonzero(is_tex_code))
        glyphs.texts[is_unknown], glyphs.codes[is_unknown] = '\ufffd', 0xFFFD
        _decode_minus_signs(glyphs, text_page, text_objects)
    if 2 * is_wrong[font_ids].sum() > len(glyphs):  # one producer has mapped all of the fonts
        is_wrong |= ~(contradiction_ratios < _MIN_CONTRADICTION_RATIO)
    return is_wrong[text_objects.font_ids]


def find_unreliable_words(
    words: Words, text_objects: TextObjects, is_wrong_font: np.ndarray
) -> np.ndarray:
    """(W,) whether each word is in a wrongly mapped font, or has an unmapped glyph among letters.

    Fonts that form no words, such as those of bullets and formulas, are beyond OCR's help.
    """
    glyphs = words.glyphs
    codes = glyphs.codes
    is_unmapped = (
        (codes < 0x20)
        | ((codes >= 0x7F) & (codes < 0xA0))
        | ((codes >= 0xE000) & (codes < 0xF900))
        | (codes == 0xFFFD)
    )
    if not (is_unmapped.any() or is_wrong_font.any()):
        return np.zeros(len(words.texts), bool)
    lengths = np.diff(words.starts, append=len(glyphs))
    word_ids = np.repeat(np.arange(len(lengths)), lengths)
    fonts, font_ids = text_objects.fonts, text_objects.font_ids[glyphs.object_ids]
    # A glyph is inside a word if that word has enough glyphs of the same font.
    _, inverse, counts = np.unique(
        word_ids * len(fonts) + font_ids, return_inverse=True, return_counts=True
    )
    is_in_word = counts[inverse] >= _MIN_WORD_LENGTH
    font_totals = np.maximum(np.bincount(font_ids), 1)
    is_text_font = np.bincount(font_ids, is_in_word) > 0.6 * font_totals
    is_garbled = (
        is_wrong_font[glyphs.object_ids]
        | (np.bincount(font_ids, is_unmapped) > 0.3 * font_totals)[font_ids]
    )
    is_letter = np.array([text[0].isalpha() for text in glyphs.texts.tolist()])
    is_among_letters = is_unmapped & (np.bincount(inverse, is_letter) >= 2)[inverse]
    is_unreliable = is_text_font[font_ids] & (is_garbled | is_among_letters)
    return np.bincount(word_ids, is_unreliable & ~text_objects.is_unpainted[glyphs.object_ids]) > 0


def _sample_distinct_glyphs(glyphs: Glyphs, font_ids: np.ndarray) -> np.ndarray:
    """One index for each pair of a font and a code, but for collisions among rare codes."""
    table = np.full((font_ids.max() + 1) * 2048, -1, np.int32)
    table[font_ids * 2048 + glyphs.codes % 2048] = np.arange(len(glyphs))
    return table[table >= 0]


@cache
def _get_expected_shape(text: str) -> tuple[int, int] | None:
    base, *marks = list(unicodedata.normalize('NFD', text))
    shape = next((shape for shape, members in _SHAPES.items() if base in members), None)
    if not shape or len(text) > 1 or any(unicodedata.combining(mark) != _ABOVE for mark in marks):
        return None
    return (1, shape[1]) if marks else shape


def _find_contradicted_fonts(
    glyphs: Glyphs, samples: Glyphs, text_page: TextPage, text_objects: TextObjects
) -> tuple[np.ndarray, np.ndarray]:
    """Whether the heights of each font's `samples` among `glyphs` contradict their characters.

    Returns:
        Whether they do beyond doubt, and the ratio of glyphs that do, or NaN if there are too few.
        That ratio is also high for a font with capitals in place of its lowercase letters.
    """
    _, bottoms, _, tops = _measure_ink(samples, text_page, text_objects)
    is_measurable = text_objects.is_axis_aligned & ~text_objects.is_unpainted
    is_measured = is_measurable[samples.object_ids] & (tops - bottoms > 0.02)
    font_ids = text_objects.font_ids[samples.object_ids]
    columns = (column[is_measured].tolist() for column in (font_ids, samples.texts, tops, bottoms))
    measurements: dict[int, list[tuple[float, float, int, int]]] = {}
    for font_id, text, top, bottom in zip(*columns, strict=True):
        if shape := _get_expected_shape(text):
            measurements.setdefault(font_id, []).append((top, bottom, *shape))

    is_wrong = np.zeros(len(text_objects.fonts), bool)
    ratios = np.full(len(text_objects.fonts), np.nan)
    for font_id, rows in measurements.items():
        max_top = max(rows)[0]
        letter_tops = [
            top for top, bottom, *_ in rows if top > 0.5 * max_top and abs(bottom) < _MIN_DESCENT
        ]
        if len(rows) < _MIN_DISTINCT_GLYPHS or not letter_tops:
            continue
        min_tall_top = _MIN_ASCENDER_RATIO * min(letter_tops)
        too_tall = [top > min_tall_top and rise < 0 for top, _, rise, _ in rows]
        too_deep = [bottom < -_MIN_DESCENT and descent < 0 for _, bottom, _, descent in rows]
        too_small = [
            (rise > 0 and top <= min_tall_top) or (descent > 0 and bottom >= -_MIN_DESCENT)
            for top, bottom, rise, descent in rows
        ]
        contradiction_count = sum(map(max, too_tall, too_deep, too_small))
        ratios[font_id] = contradiction_count / len(rows)
        if contradiction_count >= max(_MIN_CONTRADICTION_RATIO * len(rows), 3):
            # Capitals are never too tall, but those of a script font descend.
            text = ''.join(glyphs.texts[text_objects.font_ids[glyphs.object_ids] == font_id])
            is_irregular = sum(too_deep) > len(rows) // 16 or bool(_MIXED_CASE.search(text))
            is_wrong[font_id] = sum(too_tall) > len(rows) // 16 or (
                is_irregular and not _has_natural_letter_counts(text)
            )
    return is_wrong, ratios


def _find_unicode_codes(
    glyphs: Glyphs, text_page: TextPage, text_objects: TextObjects
) -> np.ndarray:
    """Whether each glyph's code is its character even if PDFium finds no mapping for it.

    PDFium ignores a map that is one identity range, as Tesseract and FPDF write. Such a font has
    its blank glyph at the code of a space.
    """
    font_ids = text_objects.font_ids[glyphs.object_ids]
    is_after_space = (np.diff(glyphs.space_counts) == 1) & (np.diff(glyphs.object_ids) == 0)
    spaces = glyphs.character_indices[1:][is_after_space] - 1
    boxes = text_page.get_ink_boxes(spaces)
    is_blank = (boxes[:, 2:] - boxes[:, :2]).min(1) < 0.1
    is_blank &= text_page.get_values('FPDFText_GetUnicode', spaces) == ord(' ')
    has_space = np.bincount(font_ids[1:][is_after_space], is_blank, len(text_objects.fonts)) > 0
    return (glyphs.codes >= 0xA0) & (
        has_space[font_ids] | text_objects.is_unpainted[glyphs.object_ids]
    )


def _has_natural_letter_counts(text: str) -> bool:
    """Whether `text` has as many vowels and frequent letters as languages in Latin script do."""
    text = text.lower()
    vowel_count, frequent_count = (
        sum(map(text.count, letters)) for letters in ('aeiouy', 'etaoinsrl')
    )
    return 0.28 * len(text) < vowel_count < 0.55 * len(text) and frequent_count > 0.48 * len(text)


def _reject_narrow_ideographs(glyphs: Glyphs, text_objects: TextObjects) -> None:
    """An ideograph is an em wide. A narrow one is a pair of bytes read as one code."""
    indices = np.flatnonzero((glyphs.codes >= _IDEOGRAPHS[0]) & (glyphs.codes < _IDEOGRAPHS[1]))
    object_ids = glyphs.object_ids[indices]
    is_narrow = glyphs.widths[indices] < 0.78 * text_objects.em_widths[object_ids]
    for index in indices[is_narrow & ~text_objects.is_unpainted[object_ids]].tolist():
        glyphs.set_text(index, '\ufffd')


def _decode_minus_signs(glyphs: Glyphs, text_page: TextPage, text_objects: TextObjects) -> None:
    """An unmapped glyph that is a thin bar above the baseline is a minus sign."""
    is_unknown = (glyphs.codes < 0x20) | (glyphs.codes == 0xFFFD)
    indices = np.flatnonzero(is_unknown & text_objects.is_axis_aligned[glyphs.object_ids])
    bars = glyphs.select(indices)
    left, bottom, right, top = _measure_ink(bars, text_page, text_objects)
    for index in indices[
        (right - left > 0.4) & (bottom > 0.15) & (top < 0.4) & (top - bottom < 0.12)
    ].tolist():
        glyphs.set_text(index, '−')


def _measure_ink(glyphs: Glyphs, text_page: TextPage, text_objects: TextObjects) -> np.ndarray:
    """(4, N) the left, bottom, right and top of each outline, in ems from its origin, y upward."""
    corners = text_page.get_ink_boxes(glyphs.character_indices).view(np.complex128).T
    frames = text_objects.directions.conj() / text_objects.sizes
    first, second = ((corners - glyphs.origins) * frames[glyphs.object_ids]).conj()
    return np.stack(
        [
            reduce(part(first), part(second))
            for reduce in (np.minimum, np.maximum)
            for part in (np.real, np.imag)
        ]
    )
