"""Form fields and annotations. Those with an appearance become page content; others, values."""

import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from pypdfium2 import raw

from ctbd_mm.geometry.polygons import compute_bounding_boxes, convert_boxes_to_quads
from ctbd_mm.io.readers.pdf.bidi import count_direction_balance
from ctbd_mm.io.readers.pdf.bindings import bind, get_address, get_children, get_outputs, get_string
from ctbd_mm.io.readers.pdf.objects import find_overlaps, transform_boxes
from ctbd_mm.structures.page import Page, TextStyle

_CHECKED, _UNCHECKED = '☑', '☐'
_EMPTY_BOXES = frozenset('☐□❑❏○◯')
_WIDGET, _FREE_TEXT = raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT
_TEXT_SUBTYPES = {_WIDGET, _FREE_TEXT, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WATERMARK}
_TRANSPARENT_SUBTYPES = {raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_UNDERLINE}
_CHOICE_TYPES = raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX
_INVISIBLE_FLAGS = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_PASSWORD_FLAG, _COMB_FLAG = 1 << 13, 1 << 24
_FONT_SIZE = re.compile(r'(\d*\.?\d+)\s+Tf')
_DEFAULT_FONT_SIZE = 10.0
_CHARACTER_WIDTH, _LINE_PITCH = 0.5, 1.15  # in ems, for laying out a value


class FieldValue(NamedTuple):
    """Text that the viewer lays out itself, in `box` of the page's user space."""

    text: str
    box: np.ndarray
    font_size: float


class Annotations(NamedTuple):
    """What a page's annotations add to it.

    Args:
        values: The texts that are not drawn from an appearance stream.
        boxes: (A, 4) in user space, around the annotations that are painted over the content.
        has_appearances: Whether an appearance stream may hold text, so the page needs flattening.
    """

    values: list[FieldValue]
    boxes: np.ndarray
    has_appearances: bool


class _Annotation(NamedTuple):
    """An annotation as the file stores it, before PDFium draws the appearances that are missing."""

    handle: int
    subtype: int
    has_appearance: bool
    state: str


def prepare_annotations(
    pdf_page: Any, get_form: Callable[[], int], needs_appearances: bool
) -> Annotations:
    """Collect the values that no appearance stream gives, and hide their annotations.

    Args:
        pdf_page: A loaded page, which is changed in memory.
        get_form: Returns the handle of the document's form environment.
        needs_appearances: Whether the form says that its stored appearances are out of date.
    """
    address = get_address(pdf_page.raw)
    values, cover_boxes, has_appearances = [], [], False
    with _open_annotations(address) as annotations:
        if any(annotation.subtype in _TEXT_SUBTYPES for annotation in annotations):
            # This registers the page's fields, and draws markup annotations that flattening needs.
            bind('FORM_OnAfterLoadPage')(address, get_form())
            bind('FORM_OnBeforeClosePage')(address, get_form())
        for annotation in annotations:
            handle, subtype, has_appearance, _ = annotation
            corners = get_outputs('FPDFAnnot_GetRect', [handle], np.float32, 4).reshape(2, 2)
            box = np.sort(corners, axis=0).ravel().astype(np.float64)
            text = None
            if bind('FPDFAnnot_GetFlags')(handle) & _INVISIBLE_FLAGS:
                text = ''
            elif subtype == _WIDGET:
                text = _read_field(get_form(), annotation, needs_appearances)
            elif subtype == _FREE_TEXT and not has_appearance:
                text = get_string('FPDFAnnot_GetStringValue', handle, b'Contents')
            if text is None:
                has_appearances |= has_appearance
                cover_boxes.append(box)
                continue
            bind('FPDFAnnot_SetFlags')(handle, raw.FPDF_ANNOT_FLAG_HIDDEN)
            if text.strip() and (box[2:] > box[:2]).all():
                size = _FONT_SIZE.search(get_string('FPDFAnnot_GetStringValue', handle, b'DA'))
                values.append(
                    FieldValue(text, box, (size and float(size[1])) or _DEFAULT_FONT_SIZE)
                )
    return Annotations(
        values, np.reshape([] if has_appearances else cover_boxes, (-1, 4)), has_appearances
    )


def lay_out_values(values: list[FieldValue], display_matrix: np.ndarray) -> Page:
    """The words of `values`, wrapped and shrunk to fit their boxes on the displayed page."""
    texts, word_boxes = [], []
    styles: list[TextStyle | None] = []
    for value in values:
        left, top, right, bottom = transform_boxes(value.box[None], display_matrix)[0]
        if value.text in (_CHECKED, _UNCHECKED):
            texts.append(value.text)
            word_boxes.append((left, top, right, bottom))
            styles.append(TextStyle(round(bottom - top, 2)))
            continue
        size = min(value.font_size * np.abs(display_matrix[0]).max(), (bottom - top) / _LINE_PITCH)
        while True:
            width = max(int((right - left) / (_CHARACTER_WIDTH * size)), 1)
            lines = [
                line
                for paragraph in value.text.splitlines()
                for line in textwrap.wrap(
                    paragraph, width, break_long_words=False, break_on_hyphens=False
                )
            ]
            if max(map(len, lines)) <= width and len(lines) * _LINE_PITCH * size <= 1.01 * (
                bottom - top
            ):
                break
            size *= 0.9
        if len(lines) == 1 and bottom - top < 3 * size:
            top = (top + bottom - _LINE_PITCH * size) / 2
        is_right_to_left = count_direction_balance(value.text) > 0
        for row, line in enumerate(lines):
            for word in re.finditer(r'\S+', line):
                # A space is narrower than the mean character.
                start, stop = (np.add(word.span(), (0, 0.4))) * _CHARACTER_WIDTH * size
                x0, x1 = (
                    (right - stop, right - start)
                    if is_right_to_left
                    else (left + start, left + stop)
                )
                y0 = top + row * _LINE_PITCH * size
                texts.append(word[0])
                word_boxes.append((x0, y0, x1, y0 + 1.1 * size))
                styles.append(TextStyle(round(size, 2)))
    quads = convert_boxes_to_quads(np.reshape(word_boxes, (-1, 4))).round(2)
    return Page(list(quads), texts, styles=styles, directions=np.tile([1.0, 0.0], (len(texts), 1)))


def find_printed_boxes(page: Page, values: Page) -> list[int]:
    """The indices of the empty-box characters of `page` that lie under a field among `values`."""
    indices = [index for index, text in enumerate(page.texts) if text in _EMPTY_BOXES]
    boxes = compute_bounding_boxes([page.polygons[index] for index in indices])
    covered, _ = find_overlaps(boxes, compute_bounding_boxes(values.polygons))
    return [indices[index] for index in covered]


@contextmanager
def _open_annotations(page: int) -> Iterator[list[_Annotation]]:
    handles = get_children('FPDFPage_GetAnnotCount', 'FPDFPage_GetAnnot', page)
    annotations = []
    for handle in filter(None, handles):
        subtype = bind('FPDFAnnot_GetSubtype')(handle)
        if subtype not in _TRANSPARENT_SUBTYPES:
            has_appearance = (
                subtype in _TEXT_SUBTYPES and bind('FPDFAnnot_GetAP')(handle, 0, None, 0) > 2
            )
            state = get_string('FPDFAnnot_GetStringValue', handle, b'AS')
            state = state or get_string('FPDFAnnot_GetStringValue', handle, b'V')
            annotations.append(_Annotation(handle, subtype, has_appearance, state))
    try:
        yield annotations
    finally:
        list(map(bind('FPDFPage_CloseAnnot'), handles))


def _read_field(form: int, annotation: _Annotation, needs_appearances: bool) -> str | None:
    """The text to lay out for a widget, or None if its appearance is to be read."""
    widget = annotation.handle
    field_type = bind('FPDFAnnot_GetFormFieldType')(form, widget)
    if field_type in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return _UNCHECKED if annotation.state in ('', 'Off') else _CHECKED
    if field_type not in (raw.FPDF_FORMFIELD_TEXTFIELD, *_CHOICE_TYPES):
        return None
    flags = bind('FPDFAnnot_GetFormFieldFlags')(form, widget)
    # A comb's cells would split its value.
    if annotation.has_appearance and not (needs_appearances or flags & _COMB_FLAG):
        return None
    value = get_string('FPDFAnnot_GetFormFieldValue', form, widget)
    if field_type in _CHOICE_TYPES:
        labels = [
            get_string('FPDFAnnot_GetOptionLabel', form, widget, index)
            for index in range(bind('FPDFAnnot_GetOptionCount')(form, widget))
            if bind('FPDFAnnot_IsOptionSelected')(form, widget, index)
        ]
        return '\n'.join(labels) or value
    return '*' * len(value) if flags & _PASSWORD_FLAG else value


def flatten_annotations(pdf_page: Any) -> None:
    """Merge the appearances into the content, which takes effect when the page is reloaded."""
    box = pdf_page.get_bbox()
    pdf_page.set_mediabox(*box)  # flattening ignores a box that the page inherits
    pdf_page.set_cropbox(*box)
    raw.FPDFPage_Flatten(pdf_page, raw.FLAT_NORMALDISPLAY)
