"""The visible words of a PDF page's text layer."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctbd_mm.io.readers.pdf.bindings import bind, get_address
from ctbd_mm.io.readers.pdf.diacritics import attach_diacritics
from ctbd_mm.io.readers.pdf.duplicates import remove_duplicates
from ctbd_mm.io.readers.pdf.font_maps import find_unreliable_words, repair_font_maps
from ctbd_mm.io.readers.pdf.glyphs import Glyphs, TextPage, read_glyphs
from ctbd_mm.io.readers.pdf.objects import find_overlaps
from ctbd_mm.io.readers.pdf.styles import read_styles
from ctbd_mm.io.readers.pdf.visibility import VisibilityTest
from ctbd_mm.io.readers.pdf.words import build_words
from ctbd_mm.structures.page import Page


@dataclass
class TextLayer:
    """W words.

    Args:
        page: With their polygons, texts, styles and directions.
        is_unpainted: (W,) whether each word transcribes ink that another object paints.
        is_unreliable: (W,) whether its font does not map it to the right characters.
    """

    page: Page
    is_unpainted: np.ndarray
    is_unreliable: np.ndarray

    @classmethod
    def create_empty(cls) -> 'TextLayer':
        page = Page([], styles=[], directions=np.zeros((0, 2)))
        return cls(page, np.zeros(0, bool), np.zeros(0, bool))

    def select(self, indices: Sequence[int]) -> 'TextLayer':
        """The words at `indices`, in that order."""
        members = np.array(indices, np.int64)
        return TextLayer(
            self.page.select(indices), self.is_unpainted[members], self.is_unreliable[members]
        )


def read_text_layer(
    pdf_page: Any, matrix: np.ndarray, visibility: VisibilityTest, is_retry: bool = False
) -> TextLayer:
    """Read a loaded page, where `matrix` maps its user space to display coordinates."""
    objects, text_objects = visibility.objects, visibility.text_objects
    if not len(text_objects.indices):
        return TextLayer.create_empty()
    with closing(pdf_page.get_textpage()) as pdf_text_page:
        text_page = TextPage(get_address(pdf_text_page.raw), matrix)
        glyphs = read_glyphs(text_page, objects, text_objects)
        if not (is_visible := visibility.find_visible_glyphs(glyphs, text_page)).all():
            if not is_retry and _remove_overwritten_objects(glyphs, is_visible, visibility):
                return read_text_layer(pdf_page, matrix, visibility, is_retry=True)
            glyphs = glyphs.select(is_visible)
        if not len(glyphs):
            return TextLayer.create_empty()
        glyphs, is_overprinted = remove_duplicates(glyphs, text_objects)
        is_wrong_font = repair_font_maps(glyphs, text_page, text_objects)
        glyphs = attach_diacritics(glyphs, text_page, text_objects)

    words = build_words(glyphs, text_objects)
    object_ids = words.object_ids
    styles = read_styles(pdf_page, objects, text_objects, is_overprinted)
    angles = np.angle(text_objects.directions[object_ids], deg=True).round().astype(int) % 360
    page = Page(
        list(words.quads.round(2)),
        words.texts,
        styles=list(map(styles.__getitem__, object_ids.tolist())),
        directions=words.directions,
        angle=int(np.bincount(angles).argmax()),
    )
    is_unreliable = find_unreliable_words(words, text_objects, is_wrong_font)
    layer = TextLayer(page, text_objects.is_unpainted[object_ids], is_unreliable)
    return layer if words.order == list(range(len(words.texts))) else layer.select(words.order)


def _remove_overwritten_objects(
    glyphs: Glyphs, is_visible: np.ndarray, visibility: VisibilityTest
) -> bool:
    """Move hidden text objects off the page if others overlap them, and return whether any moved.

    PDFium drops a glyph that repeats an earlier one, even where only the later one is visible.
    """
    objects, text_objects = visibility.objects, visibility.text_objects
    indices = text_objects.indices
    counts = np.bincount(glyphs.object_ids, minlength=len(indices))
    is_hidden = (counts > 0) & (np.bincount(glyphs.object_ids, is_visible, len(indices)) == 0)
    hidden, others = np.flatnonzero(is_hidden), np.flatnonzero(~is_hidden)
    first, second = find_overlaps(objects.boxes[indices[hidden]], objects.boxes[indices[others]])
    hidden, others = hidden[first], others[second]
    shifts = (
        text_objects.origins[others] - text_objects.origins[hidden]
    ) * text_objects.directions[hidden].conj()
    is_aligned = (text_objects.font_ids[hidden] == text_objects.font_ids[others]) & (
        np.abs(shifts.imag) < 0.1 * text_objects.sizes[hidden]
    )
    overwritten = hidden[(others > hidden) & (is_aligned | (counts[others] == 0))]
    for index in np.unique(indices[overwritten]).tolist():
        bind('FPDFPageObj_Transform')(int(objects.handles[index]), 1, 0, 0, 1, 1e6, 1e6)
        objects.boxes[index] = -1e6
    return bool(len(overwritten))
