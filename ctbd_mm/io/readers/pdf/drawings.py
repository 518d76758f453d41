"""Ruling lines and the boxes of images and drawings."""

from itertools import chain

import numpy as np
from pypdfium2 import raw

from ctbd_mm.io.readers.pdf.bindings import get_children, get_outputs, get_values
from ctbd_mm.io.readers.pdf.clipping import get_clipped_boxes
from ctbd_mm.io.readers.pdf.objects import (
    IMAGE,
    PATH,
    SHADING,
    TEXT,
    PageObjects,
    encloses,
    expand_boxes,
    find_overlaps,
    merge_boxes,
    transform_points,
)

# Lengths are in points.
_MAX_RULING_WIDTH = 3.5
_MIN_RULING_LENGTH = 4.0
_MAX_RULING_SKEW = 0.5  # between a ruling's ends
_MAX_DRAWING_GAP = 6.0
_MIN_CONTRAST = 3  # of 255
_MAX_BACKGROUNDS = 2000  # bounds the time on a map
_MAX_PATH_SEGMENTS = 4000  # a longer path is a drawing, not a grid


def extract_drawings(
    objects: PageObjects, size: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """`Page.rulings` (R, 4) and `Page.graphics` (G, 4), clipped to the page `size`."""
    if (objects.types == TEXT).all():
        return np.zeros((0, 4)), np.zeros((0, 4))
    boxes = objects.boxes
    extents = boxes[:, 2:] - boxes[:, :2]
    is_thin = extents.min(1) <= _MAX_RULING_WIDTH
    is_long = extents.max(1) >= _MIN_RULING_LENGTH
    is_image = (objects.types == IMAGE) | (objects.types == SHADING)

    paths = np.flatnonzero((objects.types == PATH) & is_long)
    paths = paths[_find_contrasting(objects, paths, is_thin)]

    segment_counts = objects.get_values('FPDFPath_CountSegments', paths)
    is_single_line = is_thin[paths] & (segment_counts <= 5)
    is_inspected = ~is_single_line & (segment_counts <= _MAX_PATH_SEGMENTS)
    edges, is_rectilinear = _extract_edges(objects, paths[is_inspected])
    lines = np.vstack([boxes[paths[is_single_line]], boxes[is_image & is_thin & is_long]])
    rulings = clip_to_page(np.vstack([_convert_to_centerlines(lines), edges]), size)
    rulings = rulings[(rulings[:, 2:] - rulings[:, :2]).max(1) >= _MIN_RULING_LENGTH]

    is_drawing = ~is_single_line
    is_drawing[is_inspected] = ~is_rectilinear
    graphics = np.vstack(
        [
            get_clipped_boxes(objects, np.flatnonzero(is_image & ~is_thin)),
            *cluster_boxes(boxes[paths[is_drawing]], _MAX_DRAWING_GAP),
        ]
    )
    return np.array(sorted(set(map(tuple, rulings.round(2).tolist())))).reshape(
        -1, 4
    ), clip_to_page(graphics, size).round(2)


def cluster_boxes(boxes: np.ndarray, max_gap: float) -> list[np.ndarray]:
    """The bounding box of each group that no horizontal or vertical gap over `max_gap` divides."""
    clusters, pending = [], [boxes] if len(boxes) else []
    while pending:
        group = pending.pop()
        for axis in (1, 0) if len(group) > 1 else ():
            group = group[group[:, axis].argsort()]
            gaps = group[1:, axis] - np.maximum.accumulate(group[:-1, axis + 2])
            if len(cuts := np.flatnonzero(gaps > max_gap)):
                pending += np.split(group, cuts + 1)
                break
        else:
            clusters.append(merge_boxes(group))
    return clusters


def _find_contrasting(objects: PageObjects, paths: np.ndarray, is_thin: np.ndarray) -> np.ndarray:
    """Whether each path differs in color from the topmost area behind it, or else from white.

    Word paints each line of a shaded cell again in the cell's color, which shows no edge.
    """
    is_filled, is_stroked, fill_colors, stroke_colors = objects.paints
    areas = np.flatnonzero(is_filled & ~is_thin & (objects.types == PATH))[-_MAX_BACKGROUNDS:]
    inner_boxes = expand_boxes(objects.boxes[paths], -0.3)
    members, others = find_overlaps(inner_boxes, objects.boxes[areas])
    others = areas[others]
    is_behind = (others < paths[members]) & (
        is_thin[paths[members]] | encloses(objects.boxes[others], inner_boxes[members])
    )
    backgrounds = np.full(len(paths), -1)
    np.maximum.at(backgrounds, members[is_behind], others[is_behind])
    colors = np.where(backgrounds[:, None] < 0, 255, fill_colors[backgrounds, :3])
    is_contrasting = is_filled[paths] & (
        np.abs(fill_colors[paths, :3] - colors).max(1) >= _MIN_CONTRAST
    )
    is_contrasting |= is_stroked[paths] & (
        np.abs(stroke_colors[paths, :3] - colors).max(1) >= _MIN_CONTRAST
    )
    # A line along the border of an area of its own color is seen against the other side.
    return is_contrasting | (
        is_thin[paths] & (fill_colors[paths, :3].min(1) < 200) & is_filled[paths]
    )


def _extract_edges(objects: PageObjects, paths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(E, 4) the paths' axis-aligned edges, and whether each path consists mostly of such edges."""
    if not len(paths):
        return np.zeros((0, 4)), np.zeros(0, bool)
    segment_lists = [
        get_children('FPDFPath_CountSegments', 'FPDFPath_GetPathSegment', handle)
        for handle in objects.handles[paths].tolist()
    ]
    segments = list(chain.from_iterable(segment_lists))
    path_ids = np.repeat(np.arange(len(paths)), list(map(len, segment_lists)))
    types = get_values('FPDFPathSegment_GetType', segments)
    points = get_outputs('FPDFPathSegment_GetPoint', segments, np.float32, 1, 1)
    points = transform_points(points[:, None], objects.get_matrices(paths)[path_ids])[:, 0]
    is_start = (types == raw.FPDF_SEGMENT_MOVETO) | (np.diff(path_ids, prepend=-1) != 0)
    previous = np.where(is_start[:, None], points, np.roll(points, 1, axis=0))
    steps = np.abs(points - previous)
    is_edge = (types == raw.FPDF_SEGMENT_LINETO) & (steps.min(1) <= _MAX_RULING_SKEW)
    lengths = steps.max(1)
    is_rectilinear = np.bincount(path_ids, lengths * is_edge, len(paths)) >= 0.85 * np.bincount(
        path_ids, lengths, len(paths)
    )

    starts, subpath_ids = np.flatnonzero(is_start), is_start.cumsum() - 1
    subpath_boxes = np.hstack(
        [np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)]
    )
    is_thin = (subpath_boxes[:, 2:] - subpath_boxes[:, :2]).min(1) <= _MAX_RULING_WIDTH
    edges = np.hstack([np.minimum(points, previous), np.maximum(points, previous)])
    edges = edges[is_edge & is_rectilinear[path_ids] & ~is_thin[subpath_ids]]
    bars = subpath_boxes[is_thin & is_rectilinear[path_ids[starts]]]
    return _convert_to_centerlines(np.vstack([edges, bars])), is_rectilinear


def _convert_to_centerlines(boxes: np.ndarray) -> np.ndarray:
    """Each box collapsed along its shorter side."""
    centers = np.tile((boxes[:, :2] + boxes[:, 2:]) / 2, 2)
    is_horizontal = boxes[:, 2] - boxes[:, 0] >= boxes[:, 3] - boxes[:, 1]
    return np.where(is_horizontal[:, None] == [True, False, True, False], boxes, centers)


def clip_to_page(boxes: np.ndarray, size: tuple[float, float]) -> np.ndarray:
    """The parts of `boxes` on a page of this width and height. Boxes outside it are omitted."""
    is_on_page = ((boxes[:, 2:] >= 0) & (boxes[:, :2] <= size)).all(1)
    return boxes[is_on_page].clip(0, np.tile(size, 2))
