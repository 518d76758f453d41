"""Marked-content sequences: their names and `/ActualText`."""

import ctypes
from codecs import BOM_UTF8, BOM_UTF16_BE
from typing import Any

import numpy as np

from ctbd_mm.io.readers.pdf.bindings import bind, get_children
from ctbd_mm.io.readers.pdf.objects import PageObjects

# Where PDFDocEncoding differs from Latin-1.
_PDF_DOC_ENCODING = dict(enumerate('•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\ufffd€', 0x80))


def list_mark_names(handle: int) -> list[str]:
    """The names of the marked-content sequences around a page object."""
    return [
        _get_bytes('FPDFPageObjMark_GetName', mark).decode('utf-16-le', 'replace')[:-1]
        for mark in get_children('FPDFPageObj_CountMarks', 'FPDFPageObj_GetMark', handle)
    ]


def detach_actual_texts(objects: PageObjects, indices: np.ndarray) -> list[tuple[str, list[int]]]:
    """Remove each `/ActualText` of at most one word from the text objects at `indices`.

    PDFium would spread such a text over the ink of its span's first object, which loses the
    advance widths that words are built from.

    Returns:
        Each removed text, with the positions in `indices` of the objects that it stands for.
    """
    get_mark, get_type = bind('FPDFPageObj_GetMark'), bind('FPDFPageObjMark_GetParamValueType')
    handles = objects.handles[indices].tolist()
    spans: dict[int, list[int]] = {}
    for index, count in enumerate(objects.get_values('FPDFPageObj_CountMarks', indices).tolist()):
        for depth in range(count):
            if get_type(mark := get_mark(handles[index], depth), b'ActualText'):
                spans.setdefault(mark, []).append(index)
    texts = {mark: _get_actual_text(mark).strip() for mark in spans}
    detached = []
    for mark, members in spans.items():
        if len(texts[mark].split()) < 2:
            bind('FPDFPageObjMark_RemoveParam')(handles[members[0]], mark, b'ActualText')
            detached.append((texts[mark], members))
    return detached


def _get_actual_text(mark: int) -> str:
    value = _get_bytes('FPDFPageObjMark_GetParamBlobValue', mark, b'ActualText')
    if value.startswith(BOM_UTF16_BE):
        return value.decode('utf-16', 'replace')
    if value.startswith(BOM_UTF8):
        return value.decode('utf-8-sig', 'replace')
    return value.decode('latin-1').translate(_PDF_DOC_ENCODING)


def _get_bytes(name: str, *arguments: Any) -> bytes:
    size = ctypes.c_ulong()
    bind(name)(*arguments, None, 0, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    bind(name)(*arguments, buffer, size.value, ctypes.byref(size))
    return buffer.raw
