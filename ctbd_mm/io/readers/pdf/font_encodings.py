"""Characters for the glyphs that a font leaves unmapped, where its encoding is well known."""

import ctypes

import numpy as np

from ctbd_mm.io.readers.pdf.bindings import bind
from ctbd_mm.io.readers.pdf.glyphs import Glyphs
from ctbd_mm.io.readers.pdf.styles import get_font_name

# TeX's bitmap fonts have no map, and their codes are those of the OT1 or the T1 encoding.
_OT1 = dict(enumerate([*'ΓΔΘΛΞΠΣΥΦΨΩ', 'ff', 'fi', 'fl', 'ffi', 'ffl', *'ıȷ`´ˇ˘¯˚¸ßæœøÆŒØ']))
_OT1 |= dict(zip(b'"\\_{|}\x7f', '”“˙–—˝¨', strict=True))
_T1 = dict(enumerate([*'`´ˆ˜¨˝˚ˇ˘¯˙¸˛‚‹›“”„«»–—\u200b0ıȷ', 'ff', 'fi', 'fl', 'ffi', 'ffl']))
_T1 |= dict(enumerate('-ĂĄĆČĎĚĘĞĹĽŁŃŇŊŐŔŘŚŠŞŤŢŰŮŸŹŽŻĲİđ§ăąćčďěęğĺľłńňŋőŕřśšşťţűůÿźžżĳ¡¿£', 0x7F))
_T1 |= {0xD7: 'Œ', 0xDF: 'SS', 0xF7: 'œ', 0xFF: 'ß'}
# Symbol fonts are mapped to U+F000 plus their own code.
_WINGDINGS = dict(
    zip(b'lnoqvx\x9f\xa7\xa8\xd8\xe0\xfb\xfc\xfd\xfe', '●■☐❑❖☒•▪☐➢→✗✓☒☑', strict=True)
)
_SYMBOL = dict(enumerate('ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ', 0x41)) | dict(
    enumerate('αβχδεφγηιϕκλμνοπθρστυϖωξψζ', 0x61)
)
_SYMBOL |= dict(zip(b'-\xa3\xae\xb0\xb1\xb3\xb4\xb7\xb9\xbb', '−≤→°±≥×•≠≈', strict=True))
_SYMBOL |= {code: chr(code) for code in b'()+,./0123456789:;<=>[]'}


def is_type3_font(font: int) -> bool:
    """Whether the font with this handle is drawn by PDF operators, as TeX's bitmap fonts are."""
    size = ctypes.c_size_t()
    bind('FPDFFont_GetFontData')(font, None, 0, ctypes.byref(size))
    return not size.value and bind('FPDFFont_GetIsEmbedded')(font) == 1


def decode_symbols(glyphs: Glyphs, fonts: np.ndarray) -> None:
    """Decode Symbol and Wingdings in place, where `fonts` has a handle for each text object."""
    tables = {'Wingdings': _WINGDINGS, 'Symbol': _SYMBOL, 'SymbolMT': _SYMBOL}
    for index in np.flatnonzero(glyphs.codes >> 8 == 0xF0).tolist():
        name = get_font_name(int(fonts[glyphs.object_ids[index]])).partition('-')[0]
        table = tables.get(name, {0xB7: '•'})
        glyphs.set_text(index, table.get(glyphs.codes[index] & 0xFF, glyphs.texts[index]))


def decode_tex_codes(glyphs: Glyphs, indices: np.ndarray) -> None:
    """Decode the glyphs at `indices` in place, by the encoding whose ligatures they use."""
    codes = glyphs.codes[indices]
    ot1_count = ((codes >= 0x0B) & (codes <= 0x0F)).sum()
    t1_count = ((codes >= 0x1B) & (codes <= 0x1F) | (codes >= 0x80)).sum()
    table = _T1 if t1_count > ot1_count else _OT1
    for index in indices[np.isin(codes, list(table))].tolist():
        glyphs.set_text(index, table[glyphs.codes[index]])
