"""Accents and combining marks that are drawn as glyphs of their own."""

import unicodedata
from functools import lru_cache

import numpy as np

from ctbd_mm.io.readers.pdf.glyphs import Glyphs, TextPage
from ctbd_mm.io.readers.pdf.text_objects import TextObjects

_COMBINING_FORMS = dict(
    zip(
        '`´ˊˋ^ˆ~˜¯ˉ˘˙¨˚˝ˇ¸˛',
        '\u0300\u0301\u0301\u0300\u0302\u0302\u0303\u0303\u0304\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328',
        strict=True,
    )
)
_DOTTED_FORMS = {'ı': 'i', 'ȷ': 'j'}
_SEARCH_RADIUS = 200  # in glyphs; PDFium may move an accent to the end of its line


@lru_cache(maxsize=1 << 14)
def _is_diacritic(text: str) -> bool:
    return text in _COMBINING_FORMS or all(unicodedata.category(mark) == 'Mn' for mark in text)


def attach_diacritics(glyphs: Glyphs, text_page: TextPage, text_objects: TextObjects) -> Glyphs:
    """Append each diacritic to the text of the letter that it lies over or under."""
    codes = glyphs.codes
    is_diacritic = (codes > ord('z')) | (codes == ord('^')) | (codes == ord('`'))
    is_diacritic[is_diacritic] = list(map(_is_diacritic, glyphs.texts[is_diacritic]))
    if not len(diacritics := np.flatnonzero(is_diacritic)):
        return glyphs
    boxes = text_page.get_ink_boxes(glyphs.character_indices[diacritics])
    centers = (boxes[:, :2] + boxes[:, 2:]) @ [0.5, 0.5j]
    is_kept = np.ones(len(glyphs), bool)
    for index, center in zip(diacritics.tolist(), centers.tolist(), strict=True):
        window = slice(max(index - _SEARCH_RADIUS, 0), index + _SEARCH_RADIUS)
        object_id, text = glyphs.object_ids[index], glyphs.texts[index]
        frame, size = text_objects.directions[object_id].conj(), text_objects.sizes[object_id]
        half_widths = glyphs.widths[window] / 2
        distances = np.abs(((center - glyphs.origins[window]) * frame).real - half_widths)
        shifts = np.abs(((glyphs.origins[index] - glyphs.origins[window]) * frame).imag)
        # An accent beside a letter is a character of its own; a combining mark never is.
        distances -= half_widths + (-0.02 if text in _COMBINING_FORMS else 0.25) * size
        distances[is_diacritic[window] | (shifts > 0.6 * size)] = np.inf
        base = window.start + int(distances.argmin())
        if distances.min() > 0 or (
            text in _COMBINING_FORMS and not glyphs.texts[base][0].isalpha()
        ):
            continue
        letter, mark = glyphs.texts[base], _COMBINING_FORMS.get(text, text)
        glyphs.set_text(
            base, unicodedata.normalize('NFC', _DOTTED_FORMS.get(letter, letter) + mark)
        )
        is_kept[index] = False
    return glyphs.select(is_kept)
