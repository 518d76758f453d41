"""The geometry and font of a page's text objects. Points and vectors are complex, x + iy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pypdfium2 import raw

from ctbd_mm.io.readers.pdf.marks import detach_actual_texts
from ctbd_mm.io.readers.pdf.objects import TEXT, PageObjects

_INVISIBLE_MODE, _CLIP_MODE = raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP


@dataclass
class TextObjects:
    """T text objects. Each has one font, size, color and baseline.

    Args:
        indices: (T,) into the page's objects, ascending.
        origins: (T,) the start of the baseline.
        directions: (T,) unit vectors along the baseline.
        shears: (T,) the advance of a glyph's stem for each unit of height.
        em_widths: (T,) the font size along the baseline, in points.
        sizes: (T,) the font size across the baseline, in points.
        fonts: (F,) PDFium's handles of the distinct fonts.
        font_ids: (T,) into `fonts`.
        modes: (T,) text rendering modes.
        colors: (T, 4) fill colors, RGBA from 0 to 255.
        is_unpainted: (T,) whether the object paints nothing itself, as in a scan's OCR layer.
        actual_texts: The result of `detach_actual_texts`.
    """

    indices: np.ndarray
    origins: np.ndarray
    directions: np.ndarray
    shears: np.ndarray
    em_widths: np.ndarray
    sizes: np.ndarray
    fonts: np.ndarray
    font_ids: np.ndarray
    modes: np.ndarray
    colors: np.ndarray
    is_unpainted: np.ndarray
    actual_texts: list[tuple[str, list[int]]]

    @cached_property
    def is_axis_aligned(self) -> np.ndarray:
        """(T,) whether each baseline is horizontal or vertical."""
        return np.abs((self.directions**2).imag) < 0.02


def read_text_objects(objects: PageObjects) -> TextObjects:
    """The text objects among `objects`."""
    indices = np.flatnonzero(objects.types == TEXT)
    font_sizes = objects.get_outputs('FPDFTextObj_GetFontSize', indices, np.float32, 1)[:, 0]
    x_axes, y_axes, origins = (objects.get_matrices(indices) @ [1, 1j]).T
    x_axes, y_axes = x_axes * font_sizes, y_axes * font_sizes  # a negative size rotates by 180°
    directions = np.exp(1j * np.angle(x_axes)).round(9)
    y_axes = y_axes * directions.conj()
    sizes = np.maximum(np.abs(y_axes.imag), 1e-6)
    modes = objects.get_values('FPDFTextObj_GetTextRenderMode', indices)
    colors = objects.get_colors('Fill', indices)
    is_transparent = (modes == raw.FPDF_TEXTRENDERMODE_FILL) & (colors[:, 3] == 0)
    fonts, font_ids = np.unique(
        objects.get_values('FPDFTextObj_GetFont', indices), return_inverse=True
    )
    return TextObjects(
        indices,
        origins,
        directions,
        shears=np.copysign(1, -y_axes.imag) * y_axes.real / sizes,
        em_widths=np.maximum(np.abs(x_axes), 1e-6),
        sizes=sizes,
        fonts=fonts,
        font_ids=font_ids,
        modes=modes,
        colors=colors,
        is_unpainted=is_transparent | (modes == _INVISIBLE_MODE) | (modes == _CLIP_MODE),
        actual_texts=detach_actual_texts(objects, indices),
    )
