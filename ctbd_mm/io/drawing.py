"""Draw blocks on an image: a color per block, arrows in reading order, numbers in page order."""

from __future__ import annotations

import colorsys
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFont

from ctbd_mm.geometry.polygons import compute_bounding_boxes

Color = tuple[int, int, int]

_IGNORED_COLOR = (140, 140, 140)
_TABLE_COLOR = (20, 60, 160)
_GOLDEN_RATIO = 0.618034  # this hue step keeps consecutive colors far apart
_MAX_SPARSE_UNIT_COUNT = 100  # beyond this, an arrow for every link would hide the text


def get_block_color(number: int) -> Color:
    """Return the RGB color of the block with this number."""
    red, green, blue = colorsys.hsv_to_rgb(number * _GOLDEN_RATIO % 1, 0.9, 0.95)
    return round(255 * red), round(255 * green), round(255 * blue)


def compute_text_height(polygons: Sequence[np.ndarray]) -> float:
    """Return the median over `polygons` of the shorter side of the bounding box."""
    boxes = compute_bounding_boxes(polygons)
    return float(np.median((boxes[:, 2:] - boxes[:, :2]).min(1))) if len(boxes) else 0.0


def draw_blocks(
    image: np.ndarray,
    polygons: Sequence[np.ndarray],
    chains: Sequence[Sequence[int]],
    ignored: Iterable[int] = (),
    numbered: bool = False,
    labels: Sequence[str | None] | None = None,
    grids: Iterable[Sequence[Sequence[int]]] = (),
) -> np.ndarray:
    """Return a copy of `image` with each chain of polygons tinted, outlined and joined by arrows.

    A dense page gets one outline for each block, and arrows only for links between distant units.

    Args:
        image: An (H, W, 3) uint8 image.
        polygons: The units, in its pixels.
        chains: The blocks, as unit indices in reading order.
        ignored: Indices of units to outline in gray.
        numbered: Whether to mark each block's start with its number instead of a dot.
        labels: For each block, a text to draw above it, '' for none, or None to omit its number
            too.
        grids: For each table, the unit indices of each row, whose outlines are drawn.
    """
    point_arrays = [np.reshape(polygon, (-1, 2)).astype(np.float64) for polygon in polygons]
    height, is_dense = compute_text_height(point_arrays), len(point_arrays) > _MAX_SPARSE_UNIT_COUNT
    width = max(1, round(min(max(image.shape[:2]) / 600, height / 12)))
    canvas = _tint_polygons(image, point_arrays, chains)
    draw = ImageDraw.Draw(canvas)
    for index in ignored:
        _draw_polygon(draw, point_arrays[index], _IGNORED_COLOR, width)
    for rows in grids:
        for row in filter(None, rows):
            hull = _compute_hull([point_arrays[index] for index in row])
            _draw_polygon(draw, hull, _TABLE_COLOR, width + 1)
    for number, chain in enumerate(chains):
        color, block = get_block_color(number), [point_arrays[index] for index in chain]
        for polygon in [_compute_hull(block)] if is_dense else block:
            _draw_polygon(draw, polygon, color, width)
        links = _find_distant_links(block) if is_dense else pairwise(block)
        arrows = [
            _make_arrow(_compute_center(source), _compute_center(target), 8 * width)
            for source, target in links
        ]
        # A dark edge keeps the arrows visible on any background.
        for stroke_color, stroke_width in ((0, 0, 0), width + 2), (color, width):
            for arrow in arrows:
                draw.line(arrow, stroke_color, stroke_width)
            if not numbered:
                draw.circle(
                    _compute_center(block[0]).tolist(), stroke_width + 2 * width, stroke_color
                )
    size = round(max(11, min(1.1 * height, max(image.shape[:2]) / 30)))
    boxes = compute_bounding_boxes([point_arrays[chain[0]] for chain in chains]).tolist()
    fonts = ImageFont.load_default(size), ImageFont.load_default(max(10, round(0.7 * size)))
    for number, (left, top, _, _) in enumerate(boxes):
        label, color = labels[number] if labels else '', get_block_color(number)
        if label:
            _draw_tag(canvas, label, (left, top), color, fonts[1], is_above=True)
        if numbered and label is not None:
            _draw_tag(canvas, str(number + 1), (left, top), color, fonts[0], is_above=False)
    return np.array(canvas)


def _tint_polygons(
    image: np.ndarray, point_arrays: list[np.ndarray], chains: Sequence[Sequence[int]]
) -> Image.Image:
    original = Image.fromarray(image)
    filled = original.copy()
    draw = ImageDraw.Draw(filled)
    for number, chain in enumerate(chains):
        color = get_block_color(number)
        for index in chain:
            draw.polygon(point_arrays[index].ravel().tolist(), color)
    return Image.blend(original, filled, 0.25)


def _draw_polygon(draw: ImageDraw.ImageDraw, points: np.ndarray, color: Color, width: int) -> None:
    draw.line([*points.ravel().tolist(), *points[0].tolist()], color, width)


def _compute_hull(block: list[np.ndarray]) -> np.ndarray:
    return shapely.get_coordinates(shapely.convex_hull(shapely.linestrings(np.concatenate(block))))


def _find_distant_links(block: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the links that lead neither to an adjacent unit nor to the next line's start."""
    boxes, max_gap = compute_bounding_boxes(block).tolist(), 2.5 * compute_text_height(block)

    def are_adjacent(first: list[float], second: list[float]) -> bool:
        return all(
            max(first[i] - second[i + 2], second[i] - first[i + 2]) <= max_gap for i in (0, 1)
        )

    start = 0
    for unit in range(1, len(block)):
        if are_adjacent(boxes[unit - 1], boxes[unit]):
            continue
        if not are_adjacent(boxes[start], boxes[unit]):
            yield block[unit - 1], block[unit]
        start = unit


def _compute_center(polygon: np.ndarray) -> np.ndarray:
    """Return the mean vertex, or the polygon's nearest point if that lies outside it."""
    mean = polygon.mean(0)
    if len(polygon) <= 4:
        return mean
    path = shapely.shortest_line(shapely.polygons(polygon), shapely.points(mean))
    return shapely.get_coordinates(path)[0]


def _make_arrow(
    source: np.ndarray, target: np.ndarray, tip_length: float
) -> list[tuple[float, float]]:
    """Return an arrow as one polyline: the shaft, then both sides of the head."""
    start, end = complex(*source), complex(*target)
    back = (start - end) / max(abs(start - end), 1) * tip_length
    points = start, end, end + back * (1 + 0.5j), end, end + back * (1 - 0.5j)
    return [(point.real, point.imag) for point in points]


def _draw_tag(
    canvas: Image.Image,
    text: str,
    corner: tuple[float, float],
    color: Color,
    font: Any,
    is_above: bool,
) -> None:
    """Draw `text` above a unit's top left `corner`, or else left of it if there is room."""
    (left, top), height = corner, font.size
    width = font.getlength(text) + height / 3
    x, y = (left, top - height) if is_above or left < width else (left - width, top)
    x, y = min(max(x, 0), canvas.width - width), min(max(y, 0), canvas.height - height)
    draw = ImageDraw.Draw(canvas)
    draw.rectangle((x, y, x + width, y + height), tuple(level // 2 for level in color))
    draw.text((x + width / 2, y + height / 2), text, 'white', font, 'mm')
