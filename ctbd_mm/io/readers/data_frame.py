"""A DataFrame with a row for each unit."""

from typing import Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.readers.units import make_page, zip_units
from ctbd_mm.structures.page import Page

# Names are compared in lower case and without underscores.
_POINTS = [
    'x1 y1 x2 y2 x3 y3 x4 y4',
    'x0 y0 x1 y1 x2 y2 x3 y3',
    'x0 top x1 bottom',  # pdfplumber's, whose y0 and y1 point up
    'x0 y0 x1 y1',
    'x1 y1 x2 y2',
    'xmin ymin xmax ymax',
    'left top right bottom',
]
_CORNER_AND_SIZE = ['left top width height', 'x y width height', 'x y w h']
_POLYGON_COLUMNS = 'polygon polygons box boxes bbox bboxes points'
_TEXT_COLUMNS = 'text texts txt word words'


def parse_data_frame(table: Any) -> Page:
    """Parse rows by their column names. Without names, each row is a box or a polygon."""
    columns = {str(name).strip().lower().replace('_', ''): table[name] for name in table.columns}
    texts = next((columns[name] for name in _TEXT_COLUMNS.split() if name in columns), None)
    if texts is not None:
        texts = texts.astype(object).where(texts.notna(), None).tolist()
    return make_page(zip_units(_parse_polygons(columns), texts, None))


def _parse_polygons(columns: dict[str, Any]) -> Any:
    def stacked(names: Any) -> np.ndarray:
        return np.column_stack([columns[name].to_numpy(np.float64) for name in names])

    for names in _POINTS + _CORNER_AND_SIZE:
        if set(names.split()) <= columns.keys():
            numbers = stacked(names.split())
            if names in _CORNER_AND_SIZE:
                numbers[:, 2:] += numbers[:, :2]
            return numbers
    for name in _POLYGON_COLUMNS.split():
        if name in columns:
            return columns[name].tolist()
    if unnamed := [name for name in columns if name.isdigit()]:
        return stacked(unnamed)
    if not columns:
        return []
    raise InputError(
        f'no boxes in the columns {", ".join(columns):.100}: name them x0, y0, x1, y1, or '
        'left, top, width, height, or give one column named polygon'
    )
