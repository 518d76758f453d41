"""The font size, weight, slant and structure tags of text objects."""

import re
from typing import Any, NamedTuple

import numpy as np
from pypdfium2 import raw

from ctbd_mm.io.readers.pdf.bindings import bind, get_string
from ctbd_mm.io.readers.pdf.objects import PageObjects
from ctbd_mm.io.readers.pdf.tags import read_tags
from ctbd_mm.io.readers.pdf.text_objects import TextObjects
from ctbd_mm.structures.page import TextStyle

_SUBSET_PREFIX = re.compile(r'^[A-Z]{6}\+')
# The last alternatives are the abbreviations of TeX's and of publishers' fonts.
_BOLD_NAME = re.compile(
    r'(?i:bold|black|heavy|demi|-medi(?!um))|^(CM|SF|EC)(SS)?BX?|[-.,](B|BI|Bd\w*|S[Bb]\w*)(\+\w+)?$'
)
_REGULAR_NAME = re.compile(r'(?i:regular|roman|book|light|medium|symbol|dingbats)|^CM')
_ITALIC_NAME = re.compile(r'(?i:ital|obli)|^(CM|SF|EC)(BX)?(TI|MI|SL)|[-.,](B?I|\w*It)(\+\w+)?$')
_ITALIC_FLAG, _FORCE_BOLD_FLAG = 1 << 6, 1 << 18
_MIN_BOLD_WEIGHT = 600
_MIN_ITALIC_SHEAR = 0.1


class _Font(NamedTuple):
    name: str
    bold: bool
    italic: bool


def read_styles(
    pdf_page: Any, objects: PageObjects, text_objects: TextObjects, is_overprinted: np.ndarray
) -> list[TextStyle]:
    """The style of each text object. Those that `is_overprinted` marks imitate a bold weight."""
    fonts = list(map(_describe_font, text_objects.fonts.tolist()))
    is_emboldened = is_overprinted | (text_objects.modes == raw.FPDF_TEXTRENDERMODE_FILL_STROKE)
    keys = list(
        zip(
            text_objects.sizes.round(2).tolist(),
            text_objects.font_ids.tolist(),
            is_emboldened.tolist(),
            (text_objects.shears > _MIN_ITALIC_SHEAR).tolist(),
            read_tags(pdf_page, objects, text_objects.indices),
            strict=True,
        )
    )
    styles = {}
    for key in set(keys):
        size, font_id, bold, italic, tags = key
        font = fonts[font_id]
        styles[key] = TextStyle(size, font.bold or bold, font.italic or italic, font.name, *tags)
    return list(map(styles.__getitem__, keys))


def get_font_name(handle: int) -> str:
    """A font's PostScript name, without the prefix of a subset."""
    return _SUBSET_PREFIX.sub('', get_string('FPDFFont_GetBaseFontName', handle, encoding='utf-8'))


def _describe_font(handle: int) -> _Font:
    name = get_font_name(handle)
    flags = max(bind('FPDFFont_GetFlags')(handle), 0)
    # The weight is derived from /StemV, which many producers guess, so a name overrules it.
    is_heavy = bind('FPDFFont_GetWeight')(handle) >= _MIN_BOLD_WEIGHT or flags & _FORCE_BOLD_FLAG
    return _Font(
        name,
        bold=bool(_BOLD_NAME.search(name) or (is_heavy and not _REGULAR_NAME.search(name))),
        italic=bool(_ITALIC_NAME.search(name) or flags & _ITALIC_FLAG),
    )
