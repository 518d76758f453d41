"""The clipping paths of page objects, those of enclosing forms included."""

import numpy as np

from ctbd_mm.io.readers.pdf.bindings import bind, get_children, get_outputs, get_values
from ctbd_mm.io.readers.pdf.objects import PageObjects, transform_points

_UNCLIPPED = (-np.inf, -np.inf, np.inf, np.inf)


def compute_clip_boxes(objects: PageObjects, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4) the bounding box of each object's clipping region, and whether that is a rectangle."""
    levels = np.array(objects.include_ancestors(indices))
    members, inverse = (
        np.unique(levels, return_inverse=True)
        if len(levels) > 1
        else (indices, np.arange(len(indices)))
    )
    clip_paths = objects.get_values('FPDFPageObj_GetClipPath', members).tolist()
    get_segment = bind('FPDFClipPath_GetPathSegment')
    # Objects under one path share its segments, so the first segment identifies it.
    shapes: dict[int, tuple[float, ...]] = {}
    regions = np.tile((*_UNCLIPPED, 1), (len(members), 1))
    path_counts = get_values('FPDFClipPath_CountPaths', clip_paths)
    for member in np.flatnonzero(path_counts > 0).tolist():
        keys = [get_segment(clip_paths[member], path, 0) for path in range(path_counts[member])]
        for path, key in enumerate(keys):
            if key not in shapes:
                shapes[key] = _measure_path(
                    clip_paths[member], path, objects.parent_matrices[members[member]]
                )
        x0, y0, x1, y1, is_rectangle = zip(*map(shapes.__getitem__, keys), strict=True)
        regions[member] = max(x0), max(y0), min(x1), min(y1), min(is_rectangle)
    regions = regions[inverse.reshape(levels.shape)]
    return np.hstack([regions[..., :2].max(0), regions[..., 2:4].min(0)]), regions[..., 4].all(0)


def get_clipped_boxes(objects: PageObjects, indices: np.ndarray) -> np.ndarray:
    """The clipped boxes of the objects at `indices`, without those that are empty."""
    boxes = objects.boxes[indices]
    if len(indices):
        clip_boxes, _ = compute_clip_boxes(objects, indices)
        boxes = np.hstack(
            [np.maximum(boxes, clip_boxes)[:, :2], np.minimum(boxes, clip_boxes)[:, 2:]]
        )
    return boxes[(boxes[:, 2:] > boxes[:, :2]).all(1)]


def _measure_path(clip_path: int, path: int, matrix: np.ndarray) -> tuple[float, ...]:
    """A path's bounding box, and 1 if it is that box."""
    segments = get_children(
        'FPDFClipPath_CountPathSegments', 'FPDFClipPath_GetPathSegment', clip_path, path
    )
    if not segments:
        return 0, 0, 0, 0, 1
    points = get_outputs('FPDFPathSegment_GetPoint', segments, np.float32, 1, 1)
    x, y = transform_points(points, matrix).round(1).T.tolist()
    is_rectangle = (
        len(x) <= 5 and len(set(x)) == len(set(y)) == 2 and len(set(zip(x, y, strict=True))) == 4
    )
    return min(x), min(y), max(x), max(y), is_rectangle
