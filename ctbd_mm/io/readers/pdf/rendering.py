"""Parts of a PDF page as pixels."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pypdfium2 import raw

from ctbd_mm.io.readers.pdf.bindings import bind, get_address, get_outputs
from ctbd_mm.io.readers.pdf.objects import IMAGE, PageObjects, find_overlaps

_MAX_PIXELS = 100_000_000


@dataclass
class Raster:
    """A rendered region.

    Args:
        pixels: (H, W, 3) RGB, or (H, W) gray.
        offset: The region's left and top in pixels of the whole page.
        scale: Pixels for each point, along x and y.
    """

    pixels: np.ndarray
    offset: np.ndarray
    scale: np.ndarray

    def convert_to_pixels(self, boxes: np.ndarray) -> np.ndarray:
        """(N, 4) integer boxes that enclose `boxes`, within the raster."""
        corners = boxes.reshape(-1, 2, 2) * self.scale - self.offset
        corners = np.stack([np.floor(corners[:, 0]), np.ceil(corners[:, 1])], axis=1)
        return corners.clip(0, self.pixels.shape[1::-1]).astype(int).reshape(-1, 4)

    def convert_to_points(self, coordinates: np.ndarray) -> np.ndarray:
        """Pixel `coordinates` (x and y in turn along the last axis) in display coordinates."""
        return ((coordinates.reshape(-1, 2) + self.offset) / self.scale).reshape(coordinates.shape)


@dataclass
class Renderer:
    """Renders a loaded `pdf_page` whose displayed width and height are `size`, in points."""

    pdf_page: Any
    size: tuple[float, float]

    def render(
        self,
        box: Any,
        scale: float,
        omitted: Sequence[int] = (),
        *,
        gray: bool = False,
        annotations: bool = True,
    ) -> Raster:
        """Render `box` at `scale` pixels a point, without the objects in `omitted` (handles)."""
        corners = np.reshape(box, (2, 2)).clip(0, self.size)
        scale = min(scale, math.sqrt(_MAX_PIXELS / max(np.prod(corners[1] - corners[0]), 1e-6)))
        page_size = np.ceil(np.multiply(self.size, scale) - 0.01).clip(1, 2**30).astype(int)
        scales = page_size / self.size
        offset = np.floor(corners[0] * scales).astype(int)
        width, height = (
            np.maximum(np.ceil(corners[1] * scales - 0.01) - offset, 1).astype(int).tolist()
        )
        pixels = np.full((height, width) if gray else (height, width, 3), 255, np.uint8)
        pixel_format = raw.FPDFBitmap_Gray if gray else raw.FPDFBitmap_BGR
        flags = raw.FPDF_ANNOT * annotations | raw.FPDF_REVERSE_BYTE_ORDER * (not gray)
        bitmap = bind('FPDFBitmap_CreateEx')(
            width, height, pixel_format, pixels.ctypes.data, pixels.strides[0]
        )
        set_active = bind('FPDFPageObj_SetIsActive')
        for handle in omitted:
            set_active(handle, False)
        address = get_address(self.pdf_page.raw)
        bind('FPDF_RenderPageBitmap')(
            bitmap, address, *(-offset).tolist(), *page_size.tolist(), 0, flags
        )
        for handle in omitted:
            set_active(handle, True)
        bind('FPDFBitmap_Destroy')(bitmap)
        return Raster(pixels, offset, scales)

    def render_for_ocr(self, objects: PageObjects) -> Raster:
        """Render the whole page, at the resolution of its scan if it has one."""
        box = np.array([0, 0, *self.size])
        return self.render(box, choose_ocr_scale(self.size, measure_resolution(objects, box)))


def measure_resolution(objects: PageObjects, box: np.ndarray) -> float | None:
    """Pixels for each point of the finest image that fills much of `box`, if there is one."""
    images = np.flatnonzero(objects.types == IMAGE)
    images = images[find_overlaps(box[None], objects.boxes[images])[1]]
    areas = np.abs(np.linalg.det(objects.get_matrices(images)[:, :2]))
    if areas.sum() < 0.25 * np.prod(box[2:] - box[:2]) or not areas.any():
        return None
    is_large = areas >= 0.25 * areas.max()
    handles = objects.handles[images[is_large]].tolist()
    sizes = get_outputs('FPDFImageObj_GetImagePixelSize', handles, ctypes.c_uint, 1, 1)
    return math.sqrt((sizes.prod(1, np.float64) / areas[is_large]).max())


def choose_ocr_scale(size: tuple[float, float], resolution: float | None) -> float:
    """A scan's own `resolution`, within what OCR can use on a page of `size`; else 200 dpi."""
    long_side = max(size)
    min_scale, max_scale = min(150 / 72, 2000 / long_side), max(300 / 72, 3500 / long_side)
    return min(max(resolution or 200 / 72, min_scale), max_scale)


def sum_boxes(values: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The sum of the (H, W) boolean `values` in each of the (..., 4) pixel `boxes`."""
    table = np.zeros(np.add(values.shape, 1), np.int32)
    np.cumsum(values, axis=1, dtype=np.int32, out=table[1:, 1:])
    for row in range(1, len(table)):  # several times faster than `cumsum` along the first axis
        table[row] += table[row - 1]
    x0, y0, x1, y1 = np.moveaxis(boxes, -1, 0)
    return table[y1, x1] - table[y0, x1] - table[y1, x0] + table[y0, x0]
