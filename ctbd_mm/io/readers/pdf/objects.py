"""The objects that a PDF page paints, with nested form XObjects resolved.

A matrix is a (3, 2) array that maps the row vector (x, y, 1).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pypdfium2 import raw

from ctbd_mm.io.readers.pdf.bindings import get_address, get_children, get_outputs, get_values

TEXT, PATH, IMAGE = raw.FPDF_PAGEOBJ_TEXT, raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE
SHADING, FORM = raw.FPDF_PAGEOBJ_SHADING, raw.FPDF_PAGEOBJ_FORM
_MAX_PAIRS_PER_CHUNK, _MIN_CHUNK_SIZE = 1 << 20, 64


class Paints(NamedTuple):
    """How each of N objects is painted. An image or shading counts as filled.

    Args:
        is_filled: (N,) false for text, forms and fully transparent objects.
        is_stroked: (N,) likewise.
        fill_colors: (N, 4) RGBA from 0 to 255.
        stroke_colors: (N, 4) likewise.
    """

    is_filled: np.ndarray
    is_stroked: np.ndarray
    fill_colors: np.ndarray
    stroke_colors: np.ndarray


@dataclass
class PageObjects:
    """N objects in painting order. A form precedes its content.

    Args:
        handles: (N,) PDFium's handles.
        types: (N,) `TEXT`, `PATH`, `IMAGE`, `SHADING` or `FORM`.
        parents: (N,) the index of the enclosing form, or -1.
        parent_matrices: (N, 3, 2) from the enclosing form's space to display coordinates.
        boxes: (N, 4) `[x0, y0, x1, y1]` in display coordinates, before clipping.
    """

    handles: np.ndarray
    types: np.ndarray
    parents: np.ndarray
    parent_matrices: np.ndarray
    boxes: np.ndarray

    def get_outputs(self, name: str, indices: Any, dtype: Any, *lengths: int) -> np.ndarray:
        """`bindings.get_outputs` for the objects at `indices`."""
        return get_outputs(name, self.handles[indices].tolist(), dtype, *lengths)

    def get_values(self, name: str, indices: Any) -> np.ndarray:
        """`bindings.get_values` for the objects at `indices`."""
        return get_values(name, self.handles[indices].tolist())

    def get_colors(self, paint: str, indices: Any) -> np.ndarray:
        """(len(indices), 4) RGBA from 0 to 255, where `paint` is 'Fill' or 'Stroke'."""
        return self.get_outputs(f'FPDFPageObj_Get{paint}Color', indices, np.int32, 1, 1, 1, 1)

    def get_matrices(self, indices: np.ndarray) -> np.ndarray:
        """(len(indices), 3, 2) from each object's own space to display coordinates."""
        matrices = self.get_outputs('FPDFPageObj_GetMatrix', indices, np.float32, 6)
        return compose_matrices(matrices.reshape(-1, 3, 2), self.parent_matrices[indices])

    @cached_property
    def paints(self) -> Paints:
        is_path = self.types == PATH
        is_filled, is_stroked = (self.types == IMAGE) | (self.types == SHADING), is_path.copy()
        modes = self.get_outputs('FPDFPath_GetDrawMode', is_path, np.int32, 1, 1) != 0
        is_filled[is_path], is_stroked[is_path] = modes.T
        fill_colors, stroke_colors = np.zeros((2, len(self.types), 4), np.int32)
        fill_colors[is_filled] = self.get_colors('Fill', is_filled)
        stroke_colors[is_stroked] = self.get_colors('Stroke', is_stroked)
        is_filled &= ~is_path | (fill_colors[:, 3] > 0)
        return Paints(is_filled, stroke_colors[:, 3] > 0, fill_colors, stroke_colors)

    def include_ancestors(self, indices: np.ndarray) -> list[np.ndarray]:
        """`indices`, then their parents, and so on. An object without a parent is repeated."""
        levels = [indices]
        while ((parents := self.parents[levels[-1]]) >= 0).any():
            levels.append(np.where(parents >= 0, parents, levels[-1]))
        return levels


def compute_display_matrix(pdf_page: Any, user_unit: float) -> np.ndarray:
    """From the page's user space, whose unit is `user_unit` points, to display coordinates."""
    left, bottom, right, top = pdf_page.get_bbox()
    return user_unit * np.array(
        {
            0: [(1, 0), (0, -1), (-left, top)],
            90: [(0, 1), (1, 0), (-bottom, -left)],
            180: [(-1, 0), (0, 1), (right, -bottom)],
            270: [(0, -1), (-1, 0), (top, right)],
        }[pdf_page.get_rotation()],
        np.float64,
    )


def compose_matrices(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The matrices that apply `first`, then `second`."""
    product = first @ second[..., :2, :]
    product[..., 2, :] += second[..., 2, :]
    return product


def transform_points(points: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """(..., K, 2) points under one matrix, or under one matrix for each leading index."""
    return points @ matrices[..., :2, :] + matrices[..., 2:, :]


def transform_boxes(boxes: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """(N, 4) the bounding boxes of the transformed `boxes`."""
    matrices = matrices.reshape(-1, 3, 2)
    (a, b), (c, d), (e, f) = matrices.transpose(1, 2, 0)
    x0, y0, x1, y1 = boxes.T
    transformed = np.empty((len(boxes), 4))
    for axis, (along_x, along_y, offset) in enumerate([(a, c, e), (b, d, f)]):
        center = ((x0 + x1) * along_x + (y0 + y1) * along_y) / 2 + offset
        radius = (np.abs((x1 - x0) * along_x) + np.abs((y1 - y0) * along_y)) / 2
        transformed[:, axis], transformed[:, axis + 2] = center - radius, center + radius
    return transformed


def find_overlaps(boxes: np.ndarray, other_boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices into `boxes` and `other_boxes` of each pair whose interiors intersect."""
    pairs = [np.zeros((2, 0), np.int64)]
    if not (len(boxes) and len(other_boxes)):
        return pairs[0][0], pairs[0][1]
    step = max(_MAX_PAIRS_PER_CHUNK // len(other_boxes), _MIN_CHUNK_SIZE)
    for start in range(0, len(boxes), step):
        chunk, others = boxes[start : start + step], np.arange(len(other_boxes))
        if len(boxes) > step:  # objects that are painted in turn are usually near each other
            others = np.flatnonzero(_compute_intersections(merge_boxes(chunk)[None], other_boxes))
        rows, columns = _compute_intersections(chunk, other_boxes[others]).nonzero()
        pairs.append(np.stack([rows + start, others[columns]]))
    indices, other_indices = np.hstack(pairs)
    return indices, other_indices


def _compute_intersections(boxes: np.ndarray, other_boxes: np.ndarray) -> np.ndarray:
    left, top, right, bottom = boxes.T[..., None]
    x0, y0, x1, y1 = other_boxes.T.copy()
    return (left < x1) & (top < y1) & (right > x0) & (bottom > y0)


def encloses(outer_boxes: np.ndarray, inner_boxes: np.ndarray) -> np.ndarray:
    """(N,) whether each of `outer_boxes` holds the corresponding one of `inner_boxes`."""
    x0, y0, x1, y1 = (outer_boxes - inner_boxes).T
    return (x0 <= 0) & (y0 <= 0) & (x1 >= 0) & (y1 >= 0)


def merge_boxes(boxes: np.ndarray) -> np.ndarray:
    """(4,) the bounding box of all `boxes`."""
    return np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)])


def expand_boxes(boxes: np.ndarray, margins: Any) -> np.ndarray:
    """`boxes` grown on each side by one margin, or by one for each box."""
    return boxes + np.multiply.outer(margins, [-1, -1, 1, 1])


def list_objects(pdf_page: Any, display_matrix: np.ndarray) -> PageObjects:
    """All objects of a loaded page, valid until it is closed."""
    handles: list[int] = []
    types: list[int] = []
    parents: list[int] = []
    matrices = {-1: display_matrix}

    def visit(children: list[int], parent: int) -> None:
        child_types = get_values('FPDFPageObj_GetType', children).tolist()
        if FORM not in child_types:
            handles.extend(children)
            types.extend(child_types)
            parents.extend([parent] * len(children))
            return
        for handle, object_type in zip(children, child_types, strict=True):
            handles.append(handle)
            types.append(object_type)
            parents.append(parent)
            if object_type == FORM:
                index = len(handles) - 1
                matrix = get_outputs('FPDFPageObj_GetMatrix', [handle], np.float32, 6)
                matrices[index] = compose_matrices(matrix.reshape(3, 2), matrices[parent])
                visit(
                    get_children('FPDFFormObj_CountObjects', 'FPDFFormObj_GetObject', handle), index
                )

    visit(
        get_children('FPDFPage_CountObjects', 'FPDFPage_GetObject', get_address(pdf_page.raw)), -1
    )
    parent_matrices = np.array(list(matrices.values()))[np.searchsorted(list(matrices), parents)]
    bounds = get_outputs('FPDFPageObj_GetBounds', handles, np.float32, 1, 1, 1, 1)
    return PageObjects(
        np.array(handles, np.int64),
        np.array(types, np.int64),
        np.array(parents, np.int64),
        parent_matrices,
        transform_boxes(bounds.astype(np.float64), parent_matrices),
    )
