"""The glyphs of a PDF page, from PDFium's characters. Points and vectors are complex, x + iy."""

import ctypes
import re
import unicodedata
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ctbd_mm.io.readers.pdf.bindings import bind, get_character_outputs, get_character_values
from ctbd_mm.io.readers.pdf.objects import PageObjects, transform_boxes
from ctbd_mm.io.readers.pdf.text_objects import TextObjects

RIGHT_TO_LEFT = re.compile(
    '[\u05d0-\u05f4\u0620-\u064a\u066e-\u06d5\u06ee\u06ef\u06fa-\u08c9\ufb1d-\ufdff\ufe70-\ufefc]'
)
_IS_SPACE = np.zeros(0x3002, bool)
_IS_SPACE[[0x20, 0xA0, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F, 0x205F, 0x3000]] = True
_HYPHEN_CODE = 2  # PDFium's code for a hyphen at the end of a line; its text has U+FFFE there
# PDFium reverses the letters of a right-to-left ligature, unless it is one presentation form.
_LOGICAL_LIGATURE = re.compile('ا?لله|ل[اأإآ]')
_LATIN_1 = np.array(list(map(chr, range(256))), object)
_SAMPLE_STEP = 16
_MAX_OVERHANG_GAP = 0.14  # in ems: a gap below this may be a space that an overhang has narrowed


@dataclass
class Glyphs:
    """N glyphs, without spaces, in PDFium's order.

    Args:
        texts: (N,) strings; several characters for a ligature or a cluster.
        codes: (N,) the first code point of each text.
        character_indices: (N,) into PDFium's text page.
        object_ids: (N,) into the page's `TextObjects`.
        origins: (N,) the start of each glyph on its baseline.
        widths: (N,) advance widths, in points.
        tops: (N,) the signed offset of the font's ascent from the baseline, y downward.
        bottoms: (N,) that of its descent.
        space_counts: (N,) a counter that differs between glyphs with a space glyph between them.
        break_counts: (N,) the same, including the spaces and line breaks that PDFium infers.
    """

    texts: np.ndarray
    codes: np.ndarray
    character_indices: np.ndarray
    object_ids: np.ndarray
    origins: np.ndarray
    widths: np.ndarray
    tops: np.ndarray
    bottoms: np.ndarray
    space_counts: np.ndarray
    break_counts: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    def select(self, indices: np.ndarray) -> Self:
        """The glyphs at `indices`, or under a mask."""
        return type(self)(*(getattr(self, field.name)[indices] for field in fields(self)))

    def set_text(self, index: int, text: str) -> None:
        self.texts[index], self.codes[index] = text, ord(text[0])


@dataclass
class TextPage:
    """PDFium's text page `handle`, and the `matrix` from its space to display coordinates."""

    handle: int
    matrix: np.ndarray

    def get_values(self, name: str, indices: np.ndarray) -> np.ndarray:
        """The return value of the function `name` for each character index."""
        return get_character_values(name, self.handle, indices)

    def get_origins(self, indices: np.ndarray) -> np.ndarray:
        """(N,) the start of each character on its baseline."""
        x, y = self._get_outputs('FPDFText_GetCharOrigin', indices, np.float64, 1, 1).T
        return self._transform(x, y)

    def get_loose_boxes(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two opposite corners of the box around each character's advance, font height and ink."""
        boxes = self._get_outputs('FPDFText_GetLooseCharBox', indices, np.float32, 4)
        return self._transform(*boxes.T[:2]), self._transform(*boxes.T[2:])

    def get_ink_boxes(self, indices: np.ndarray) -> np.ndarray:
        """(N, 4) `[x0, y0, x1, y1]` around each character's outline."""
        boxes = self._get_outputs('FPDFText_GetCharBox', indices, np.float64, 1, 1, 1, 1)
        return transform_boxes(boxes[:, [0, 2, 1, 3]], self.matrix)

    def _get_outputs(self, name: str, indices: np.ndarray, *layout: Any) -> np.ndarray:
        return get_character_outputs(name, self.handle, indices, *layout)

    def _transform(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        # The matrix flips y, then rotates and scales, which is one complex product.
        (a, b), _, (e, f) = self.matrix.tolist()
        points = np.empty(len(x), np.complex128)
        points.real, points.imag = x, -y
        return points * complex(a, b) + complex(e, f)


def read_glyphs(text_page: TextPage, objects: PageObjects, text_objects: TextObjects) -> Glyphs:
    """All glyphs of a page, whether visible or not. Corrects the sizes of Type 3 `text_objects`."""
    codes = _read_codes(text_page)
    is_space = _IS_SPACE.take(codes, mode='clip')
    line_breaks = np.flatnonzero((codes[:-1] == 0x0D) & (codes[1:] == 0x0A))
    line_breaks = line_breaks[text_page.get_values('FPDFText_IsGenerated', line_breaks) == 1]
    is_break = is_space.copy()
    is_break[line_breaks] = is_break[line_breaks + 1] = True
    if len(
        controls := np.flatnonzero((codes < 0x20) & ~is_break)
    ):  # such as a tab with a blank glyph
        boxes = text_page.get_ink_boxes(controls)
        controls = controls[(boxes[:, 2:] - boxes[:, :2]).min(1) < 0.1]
        is_space[controls] = is_break[controls] = True
    spaces = np.flatnonzero(is_space)
    is_space[spaces] = text_page.get_values('FPDFText_IsGenerated', spaces) == 0

    indices = np.flatnonzero(~is_break)
    codes = codes[indices]
    handles = objects.handles[text_objects.indices]
    is_unordered = bool(((codes >= 0x590) & (codes < 0x900)).any())
    object_ids = _find_object_ids(text_page, indices, handles, 1 if is_unordered else _SAMPLE_STEP)
    # PDFium omits an object that holds only a space.
    boxes = objects.boxes[text_objects.indices]
    is_blank = (boxes[:, 2] - boxes[:, 0] < 0.01) | (boxes[:, 3] - boxes[:, 1] < 0.01)
    is_blank[object_ids] = False
    blank_counts = (is_blank.cumsum() << 32)[object_ids]
    glyphs = Glyphs(
        _convert_to_strings(codes),
        codes,
        indices,
        object_ids,
        *_measure_glyphs(text_page, indices, object_ids, text_objects),
        space_counts=is_space.cumsum()[indices] + blank_counts,
        break_counts=is_break.cumsum()[indices] + blank_counts,
    )
    glyphs = _merge_ligatures(glyphs, text_page)
    _correct_font_sizes(glyphs, text_objects)
    _remove_overhangs(glyphs, text_page, text_objects, is_unordered)
    return _apply_actual_texts(glyphs, text_objects)


def compute_steps(glyphs: Glyphs, text_objects: TextObjects) -> np.ndarray:
    """(N - 1,) from the end of each glyph to the start of the next, in the former's frame."""
    directions = text_objects.directions[glyphs.object_ids[:-1]]
    return (glyphs.origins[1:] - glyphs.origins[:-1]) * directions.conj() - glyphs.widths[:-1]


def _read_codes(text_page: TextPage) -> np.ndarray:
    """One code for each of PDFium's characters, so half of a surrogate pair counts as one."""
    count = max(bind('FPDFText_CountChars')(text_page.handle), 0)
    buffer = np.zeros(2 * count + 1, np.uint16)
    written = bind('FPDFText_GetText')(text_page.handle, 0, count, buffer.ctypes.data) - 1
    codes = buffer[:count].astype(np.int64)
    # The text omits some control characters.
    unknown = np.flatnonzero((codes == 0xFFFE) | (written != count))
    codes[unknown] = text_page.get_values('FPDFText_GetUnicode', unknown).clip(0, 0x10FFFF)
    hyphens = unknown[codes[unknown] == _HYPHEN_CODE]
    codes[hyphens[text_page.get_values('FPDFText_IsHyphen', hyphens) == 1]] = ord('-')
    return codes


def _convert_to_strings(codes: np.ndarray) -> np.ndarray:
    texts = _LATIN_1.take(codes, mode='clip')
    others = np.flatnonzero(codes >= len(_LATIN_1))
    texts[others] = list(map(chr, codes[others].tolist()))
    return texts


def _find_object_ids(
    text_page: TextPage, indices: np.ndarray, handles: np.ndarray, step: int
) -> np.ndarray:
    """The position in `handles` of each character's object.

    An object's characters are consecutive unless PDFium reordered right-to-left text, so every
    `step`-th is queried and the changes between them are located by bisection.
    """
    found = np.zeros(len(indices), np.int64)
    samples = np.append(np.arange(0, len(indices) - 1, step), np.arange(len(indices))[-1:])
    found[samples] = text_page.get_values('FPDFText_GetTextObject', indices[samples])
    lows, highs = samples[:-1], samples[1:]
    while (is_open := (highs - lows > 1) & (found[lows] != found[highs])).any():
        lows, highs = lows[is_open], highs[is_open]
        middles = (lows + highs) // 2
        found[middles] = text_page.get_values('FPDFText_GetTextObject', indices[middles])
        lows, highs = np.concatenate([lows, middles]), np.concatenate([middles, highs])
    known = np.flatnonzero(found)
    order = handles.argsort()
    object_ids = order[handles.searchsorted(found[known], sorter=order)]
    return np.repeat(object_ids, np.concatenate([known[1:], [len(indices)]]) - known)


def _measure_glyphs(
    text_page: TextPage, indices: np.ndarray, object_ids: np.ndarray, text_objects: TextObjects
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`Glyphs.origins`, `widths`, `tops` and `bottoms`."""
    baselines, directions = text_objects.origins[object_ids], text_objects.directions[object_ids]
    first, second = (
        (corner - baselines) * directions.conj() for corner in text_page.get_loose_boxes(indices)
    )
    starts, widths = np.minimum(first.real, second.real), np.abs(first.real - second.real)
    tops, bottoms = np.minimum(first.imag, second.imag), np.maximum(first.imag, second.imag)
    # Around a rotated or sheared glyph, the box is too large, but it shares the glyph's center.
    is_oblique = ~text_objects.is_axis_aligned | (np.abs(text_objects.shears) > 0.02)
    if is_oblique.any():
        oblique = np.flatnonzero(is_oblique[object_ids])
        centers = (first[oblique] + second[oblique]) / 2
        origins = text_page.get_origins(indices[oblique])
        starts[oblique] = ((origins - baselines[oblique]) * directions[oblique].conj()).real
        shifts = centers.imag * text_objects.shears[object_ids[oblique]]
        widths[oblique] = 2 * np.maximum(centers.real + shifts - starts[oblique], 0)
        sizes = text_objects.sizes[object_ids[oblique]]
        tops[oblique], bottoms[oblique] = centers.imag - 0.57 * sizes, centers.imag + 0.57 * sizes
    return baselines + starts * directions, widths, tops, bottoms


def _merge_ligatures(glyphs: Glyphs, text_page: TextPage) -> Glyphs:
    """Join the characters that share one box, surrogate pairs included."""
    is_repeated = (
        (glyphs.origins[1:] == glyphs.origins[:-1])
        & (glyphs.widths[1:] == glyphs.widths[:-1])
        & (glyphs.tops[1:] == glyphs.tops[:-1])
        & (glyphs.object_ids[1:] == glyphs.object_ids[:-1])
    )
    if not len(repeats := np.flatnonzero(is_repeated)):
        return glyphs
    # An accent may have the advance of its letter, but not its ink.
    before, after = (
        text_page.get_ink_boxes(glyphs.character_indices[repeats + shift]) for shift in (0, 1)
    )
    is_repeated[repeats] = (before == after).all(1)
    starts = np.flatnonzero(np.append(True, ~is_repeated))
    lengths = np.diff(starts, append=len(glyphs))
    for start, length in zip(
        starts[lengths > 1].tolist(), lengths[lengths > 1].tolist(), strict=True
    ):
        text = ''.join(glyphs.texts[start : start + length])
        if RIGHT_TO_LEFT.search(text):
            text = text if _LOGICAL_LIGATURE.fullmatch(text) else text[::-1]
            if unicodedata.combining(text[0]):
                text = text[::-1]
        glyphs.set_text(
            start, text.encode('utf-16-le', 'surrogatepass').decode('utf-16-le', 'replace')
        )
    return glyphs.select(starts)


def _correct_font_sizes(glyphs: Glyphs, text_objects: TextObjects) -> None:
    """A Type 3 font may hold its scale in its own matrix, which only its glyph widths show."""
    font_ids = text_objects.font_ids
    object_widths = np.bincount(glyphs.object_ids, glyphs.widths, len(font_ids))
    counts = np.bincount(glyphs.object_ids, minlength=len(font_ids))
    totals = np.bincount(font_ids, object_widths / text_objects.em_widths)
    mean_widths = (totals / np.maximum(np.bincount(font_ids, counts), 1))[font_ids]
    is_scaled = (mean_widths > 2) | ((mean_widths > 0) & (mean_widths < 0.1))
    scales = np.where(is_scaled, mean_widths / 0.5, 1)
    text_objects.em_widths *= scales
    text_objects.sizes *= scales


def _remove_overhangs(
    glyphs: Glyphs, text_page: TextPage, text_objects: TextObjects, everywhere: bool
) -> None:
    """Reduce boxes to the advance where ink, like that of an italic f, reaches into a space."""
    ems = text_objects.em_widths[glyphs.object_ids[1:]]
    is_narrow = np.abs(compute_steps(glyphs, text_objects)) < _MAX_OVERHANG_GAP * ems
    before = np.flatnonzero(is_narrow & (glyphs.break_counts[1:] != glyphs.break_counts[:-1]))
    if not (len(before) or everywhere):
        return
    indices = np.arange(len(glyphs)) if everywhere else np.union1d(before, before + 1)
    directions = text_objects.directions[glyphs.object_ids[indices]]
    origins = text_page.get_origins(glyphs.character_indices[indices])
    overhangs = ((origins - glyphs.origins[indices]) * directions.conj()).real
    overhangs = overhangs.clip(0, glyphs.widths[indices])
    glyphs.origins[indices] += overhangs * directions
    glyphs.widths[indices] -= overhangs
    advance = ctypes.c_float()
    for index in before.tolist():
        text, object_id = glyphs.texts[index], glyphs.object_ids[index]
        font, em = (
            int(text_objects.fonts[text_objects.font_ids[object_id]]),
            text_objects.em_widths[object_id],
        )
        if len(text) == 1 and bind('FPDFFont_GetGlyphWidth')(
            font, ord(text), em, ctypes.byref(advance)
        ):
            overhang = glyphs.widths[index] - advance.value
            glyphs.widths[index] -= overhang if 0 < overhang < 0.25 * em else 0


def _apply_actual_texts(glyphs: Glyphs, text_objects: TextObjects) -> Glyphs:
    """Replace the glyphs of each `/ActualText` span on one line by a single glyph."""
    if not text_objects.actual_texts:
        return glyphs
    order = glyphs.object_ids.argsort(kind='stable')
    offsets = glyphs.object_ids[order].searchsorted(np.arange(len(text_objects.indices) + 1))
    is_kept = np.ones(len(glyphs), bool)
    for text, object_ids in text_objects.actual_texts:
        members = order[offsets[object_ids[0]] : offsets[object_ids[-1] + 1]]
        if not len(members) or not any(
            unicodedata.category(character) not in ('Cc', 'Cf') or character == '\xad'
            for character in text
        ):
            continue
        first = members[glyphs.widths[members].argmax()]
        if len(members) > 1:
            direction = text_objects.directions[glyphs.object_ids[first]]
            offsets_in_frame = (glyphs.origins[members] - glyphs.origins[first]) * direction.conj()
            if (
                np.abs(offsets_in_frame.imag).max()
                > 0.9 * text_objects.sizes[glyphs.object_ids[first]]
            ):
                continue
            start = offsets_in_frame.real.min()
            glyphs.widths[first] = (offsets_in_frame.real + glyphs.widths[members]).max() - start
            glyphs.origins[first] += start * direction
            is_kept[members] = members == first
        glyphs.set_text(first, text)
    return glyphs.select(is_kept)
