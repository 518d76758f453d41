"""LabelMe files. docs/fine_tuning.md and docs/formats.md give the conventions."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.packing import Chains
from ctbd_mm.io.files import prefix_errors
from ctbd_mm.io.readers.units import get_flag, make_page
from ctbd_mm.io.structure_labels import LABEL_KEYS, apply_structure_labels
from ctbd_mm.structures.page import Page, Unit

NO_TEXT = '(no text)'  # LabelMe's dialog refuses an empty label
_PATHS = ('line', 'linestrip')
_WITHOUT_AREA = ('point', 'points', *_PATHS)
_LABEL_PAIR = re.compile(rf'\b({"|".join(LABEL_KEYS)})\s*=\s*([^\s,;]+)')

Shape = Mapping[str, Any]


def parse_labelme_units(record: Mapping[str, Any]) -> Page:
    """Every shape that has an area is a unit, and its label is the text."""
    units = (
        Unit(_parse_polygon(shape), '' if shape['label'] == NO_TEXT else shape['label'])
        for shape in _get_unit_shapes(record)
    )
    size = record.get('imageWidth'), record.get('imageHeight')
    return make_page(units, record.get('imagePath'), size)


def parse_labelme_labels(record: Mapping[str, Any]) -> Page:
    """Blocks are group ids in list order, except for units that a path was drawn through."""
    page, shapes = parse_labelme_units(record), _get_unit_shapes(record)
    paths = [shape for shape in record['shapes'] if shape.get('shape_type') in _PATHS]
    drawn = _build_chains_from_paths(page, paths)
    on_path = {index for chain in drawn for index in chain}
    groups: dict[float, list[int]] = {}
    ungrouped = []
    for index, shape in enumerate(shapes):
        group = shape.get('group_id')
        if group is not None and not (isinstance(group, int | float) and group % 1 == 0):
            raise InputError(f'unit {index}: group_id is {group!r:.40}, not an integer')
        if index in on_path:
            continue
        if group is None:
            ungrouped.append([index])
        else:
            groups.setdefault(group, []).append(index)
    page_order = _get_shape_flag(record, 'page_order')
    # In the page's order, a path takes the rank of the group in which it starts.
    ranked = [
        (shapes[path[0]].get('group_id') if page_order else None, path) for path in drawn if path
    ]
    ranked += groups.items()
    ranked.sort(key=lambda item: math.inf if item[0] is None else item[0])
    kept = [
        (group, members)
        for group, chain in [*ranked, *((None, chain) for chain in ungrouped)]
        if (members := [index for index in chain if not _get_shape_flag(shapes[index], 'ignore')])
    ]
    page = replace(
        page,
        chains=[members for _, members in kept],
        hard=frozenset(
            index for index, shape in enumerate(shapes) if _get_shape_flag(shape, 'hard')
        ),
        page_order=page_order and all(group is not None for group, _ in kept),
    )
    return apply_structure_labels(page, dict(enumerate(map(_parse_description, shapes))))


def _parse_description(shape: Shape) -> dict[str, Any]:
    """Return the labels in a description such as `role=table row=0 column=2 header=true`."""
    pairs = _LABEL_PAIR.findall(shape.get('description') or '')
    booleans = {'true': True, 'false': False}
    return {
        key: int(value) if value.isdecimal() else booleans.get(value.lower(), value)
        for key, value in pairs
    }


def _get_unit_shapes(record: Mapping[str, Any]) -> list[Shape]:
    return [shape for shape in record['shapes'] if shape.get('shape_type') not in _WITHOUT_AREA]


def _parse_polygon(shape: Shape) -> Any:
    if shape.get('shape_type') != 'circle':
        return shape['points']  # a rectangle or a mask has two opposite corners
    (x, y), on_edge = shape['points']
    radius = math.dist((x, y), on_edge)
    return [x - radius, y - radius, x + radius, y + radius]


def _get_shape_flag(shape: Shape, name: str) -> bool:
    return get_flag(shape.get('flags') or {}, name)


def _build_chains_from_paths(page: Page, paths: list[Shape]) -> Chains:
    """For each path, the units under its points."""
    if not paths:
        return []
    import shapely  # slow to import, and most files have no path

    polygons = np.array([shapely.Polygon(polygon) for polygon in page.polygons], dtype=object)
    tree = shapely.STRtree(polygons)
    path_of_unit: dict[int, int] = {}
    chains: Chains = [[] for _ in paths]
    for number, path in enumerate(paths):
        for x, y in path['points']:
            with prefix_errors(f'path {path["label"]!r} at ({x:.0f}, {y:.0f})'):
                point = shapely.Point(x, y)
                under = tree.query(point, 'intersects')
                if not len(under):
                    raise InputError('the point is on no unit; move it or delete the path')
                unit = int(
                    under[shapely.distance(shapely.centroid(polygons[under]), point).argmin()]
                )
                if chains[number][-1:] == [unit]:
                    continue
                if unit in path_of_unit:
                    raise InputError('this unit is already on a path')
                path_of_unit[unit] = number
                chains[number].append(unit)
    return chains
