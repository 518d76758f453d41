"""Detection of straight text lines with RapidOCR's DB detector, in images of any size."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
import shapely

from ctbd_mm.geometry.components import label_connected_components
from ctbd_mm.geometry.overlaps import compute_intersection_areas
from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.geometry.resizing import resize_image
from ctbd_mm.ocr.engine import get_rapidocr_model_path, open_session
from ctbd_mm.onnx_runtime import import_onnxruntime

# The network needs about 170 bytes per pixel, so an image with a longer side is tiled.
MAX_UNTILED_SIDE = 2016
TILE_SIZE = 1280
# Predictions within this many pixels of a tile's border lack context, and are discarded.
TILE_MARGIN = 64
_SIZE_DIVISOR = 32
_MIN_TILE_CONTRAST = 8  # of 255
# RapidOCR's settings for DBNet's postprocessing.
_PIXEL_THRESHOLD, _BOX_THRESHOLD, _UNCLIP_RATIO, _MIN_BOX_SIDE = 0.3, 0.5, 1.6, 3
_MIN_VERTICAL_ASPECT_RATIO = 1.5


def detect_lines(image: np.ndarray, scale: float) -> np.ndarray:
    """Detect text lines.

    Args:
        image: (H, W, 3) uint8 RGB.
        scale: Factor by which `image` is resized for the network.

    Returns:
        (N, 4, 2) quads as `extract_line_quads` returns them.
    """
    return extract_line_quads(_predict_line_map(image, scale), image.shape[:2])


def extract_line_quads(line_map: np.ndarray, image_shape: Sequence[int]) -> np.ndarray:
    """Convert a DB probability map to line quads.

    Args:
        line_map: (h, w) uint8 probabilities, 255 for 1, that cover the whole image.
        image_shape: Height and width of the image.

    Returns:
        (N, 4, 2) quads in image pixels, from the top down. Each starts with its top edge in
        reading direction; a vertical line is assumed to read downward.
    """
    # RapidOCR's own postprocessing takes 0.3 s to import, and stops at 1,000 boxes.
    mask = cv2.dilate((line_map > 255 * _PIXEL_THRESHOLD).view(np.uint8), np.ones((2, 2)))
    corners = []
    for contour in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        center, (width, height), angle = rectangle = cv2.minAreaRect(contour)
        if (
            min(width, height) >= _MIN_BOX_SIDE
            and _score_box(line_map, rectangle) >= _BOX_THRESHOLD
        ):
            growth = _UNCLIP_RATIO * width * height / (width + height)
            corners.append(cv2.boxPoints((center, (width + growth, height + growth), angle)))
    size = np.array(image_shape[1::-1])
    quads = _orient_quads(np.reshape(corners, (-1, 4, 2)) * (size / line_map.shape[::-1]))
    quads = quads.clip(0, size)
    return merge_line_fragments(quads[np.lexsort(quads.mean(1).T)])


def merge_line_fragments(quads: np.ndarray) -> np.ndarray:
    """Merge collinear (N, 4, 2) quads that overlap enough to share a character."""
    shapes = shapely.polygons(quads)
    first, second, areas = compute_intersection_areas(shapes, shapes)
    along, across = ((quads[:, end] - quads[:, 0]) @ [1, 1j] for end in (1, 3))
    heights, centers = np.abs(across), quads.mean(1) @ [1, 1j]
    min_heights = np.minimum(heights[first], heights[second])
    offsets = (centers[second] - centers[first]) / np.exp(1j * np.angle(along[first]))
    same_line = (
        (areas > 0.4 * min_heights**2)
        & (np.abs(offsets.imag) < 0.2 * min_heights)
        & (np.abs(heights[first] - heights[second]) < 0.35 * min_heights)
        & (np.abs(np.angle(along[first] * along[second].conj())) < 0.03)
    )
    labels = label_connected_components(len(quads), first[same_line], second[same_line])
    merged = quads[np.unique(labels, return_index=True)[1]]
    for label in np.flatnonzero(np.bincount(labels) > 1):
        direction = np.exp(1j * np.angle(along[labels == label].sum()))
        corners = quads[labels == label] @ [1, 1j] / direction
        box = [corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max()]
        corners = convert_boxes_to_quads(np.array(box)) @ [1, 1j] * direction
        merged[label] = np.column_stack([corners.real, corners.imag])
    return merged


def iterate_tile_slices(length: int, untiled: bool = False) -> Iterator[tuple[slice, slice]]:
    """Yield each tile's slice of an axis of `length` pixels, and the tile's slice less margins."""
    count = 1 if untiled or length <= TILE_SIZE else -(-length // (TILE_SIZE - 2 * TILE_MARGIN))
    boundaries = np.linspace(0, length, count + 1).astype(int).tolist()
    for start, stop in pairwise(boundaries):
        offset = max(start - TILE_MARGIN, 0)
        yield slice(offset, stop + TILE_MARGIN), slice(start - offset, stop - offset)


def _score_box(line_map: np.ndarray, rectangle: Any) -> float:
    """Return the mean probability inside one of OpenCV's rotated rectangles."""
    corners = cv2.boxPoints(rectangle).astype(np.int32)
    (left, top), (right, bottom) = corners.min(0).clip(0), corners.max(0) + 1
    window = line_map[top:bottom, left:right]
    inside = cv2.fillConvexPoly(np.zeros(window.shape, np.uint8), corners - [left, top], 1)
    return cv2.mean(window, inside)[0] / 255


def _orient_quads(quads: np.ndarray) -> np.ndarray:
    """Start clockwise (N, 4, 2) rectangles at the edge that is most likely the text's top."""
    edges = (np.roll(quads, -1, 1) - quads) @ [1, 1j]
    lengths = np.abs(edges)
    is_short = _MIN_VERTICAL_ASPECT_RATIO * lengths <= np.roll(lengths, 1, 1)
    # The preferred direction is rightward, and downward within 6 degrees of the vertical.
    starts = (np.cos(np.angle(edges) - 0.1) - 2 * is_short).argmax(1)
    return quads[np.arange(len(quads))[:, None], (starts[:, None] + np.arange(4)) % 4]


def _predict_line_map(image: np.ndarray, scale: float) -> np.ndarray:
    """Stitch the tiles' probabilities into one uint8 map, so that no seam splits a line."""
    size = np.array(image.shape[1::-1]) * scale
    untiled = size.max() <= MAX_UNTILED_SIDE
    # The network was trained on sides stretched to a multiple of 32, which distorts short ones.
    size = np.where((size > 256) & untiled, np.round(size / _SIZE_DIVISOR) * _SIZE_DIVISOR, size)
    resized = resize_image(image, size)
    line_map = np.zeros(resized.shape[:2], np.uint8)
    for rows, inner_rows in iterate_tile_slices(resized.shape[0], untiled):
        for columns, inner_columns in iterate_tile_slices(resized.shape[1], untiled):
            tile, inner = resized[rows, columns], (inner_rows, inner_columns)
            if np.ptp(tile) > _MIN_TILE_CONTRAST:
                line_map[rows, columns][inner] = 255 * _predict_tile(tile)[inner]
    return line_map


def _predict_tile(tile: np.ndarray) -> np.ndarray:
    bottom, right = (-side % _SIZE_DIVISOR for side in tile.shape[:2])
    padded = cv2.copyMakeBorder(tile, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
    inputs = np.array([cv2.split(padded)[::-1]], np.float32)  # BGR, scaled to -1..1
    inputs -= 127.5
    inputs /= 127.5
    # Without shrinkage, the memory arena grows with every new input size.
    options = import_onnxruntime().RunOptions()
    options.add_run_config_entry('memory.enable_memory_arena_shrinkage', 'cpu:0')
    return _load_session().run(None, {'x': inputs}, options)[0][0, 0, : len(tile), : tile.shape[1]]


@cache
def _load_session() -> Any:
    return open_session(get_rapidocr_model_path('PP-OCRv6_det_small.onnx'))[0]
