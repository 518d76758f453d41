"""What the hOCR and PAGE writers share: integer coordinates, words, and XML elements."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
from lxml import etree

from ctbd_mm import __version__
from ctbd_mm.geometry.polygons import compute_bounding_boxes, pack_points, unpack_points
from ctbd_mm.io.readers.markup import Element
from ctbd_mm.io.rescaling import denormalize_page
from ctbd_mm.io.text import sanitize_xml_text
from ctbd_mm.structures.page import Page
from ctbd_mm.structures.table import Table

CREATOR = f'ctbd_mm {__version__}'
XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'

Word = dict[int, str]  # the texts of units with no space between them, by unit index


class PixelGeometry:
    """A page's units in integer pixel coordinates, clipped to the page.

    Args:
        page: A page in pixel or normalized coordinates.
    """

    def __init__(self, page: Page) -> None:
        page = denormalize_page(page)
        self.size, self._texts = page.extent, page.texts
        self.polygons: list[list[list[int]]] = []
        if page.polygons:
            points, offsets = pack_points(page.polygons)
            rounded = np.rint(points).clip(0, self.size).astype(np.int64)
            self.polygons = [polygon.tolist() for polygon in unpack_points(rounded, offsets)]
        boxes = np.rint(compute_bounding_boxes(page.polygons))
        self.boxes = boxes.clip(0, self.size * 2).astype(int).tolist()
        self._scores = None if page.scores is None else np.clip(page.scores, 0, 1).tolist()

    def compute_box(self, indices: Iterable[int]) -> list[int]:
        """Return the box [x0, y0, x1, y1] around the units at `indices`."""
        lefts, tops, rights, bottoms = zip(*(self.boxes[index] for index in indices), strict=True)
        return [min(lefts), min(tops), max(rights), max(bottoms)]

    def compute_corners(self, indices: Iterable[int]) -> list[list[int]]:
        """Return the four corners of the box around the units at `indices`."""
        left, top, right, bottom = self.compute_box(indices)
        return [[left, top], [right, top], [right, bottom], [left, bottom]]

    def compute_polygon(self, indices: Collection[int]) -> list[list[int]]:
        """Return a single unit's polygon, or the corners of the box around several."""
        return self.polygons[min(indices)] if len(indices) == 1 else self.compute_corners(indices)

    def compute_score(self, indices: Iterable[int]) -> float | None:
        """Return the lowest recognition score of the units at `indices`, if the page has any."""
        return None if self._scores is None else min(self._scores[index] for index in indices)

    def split_words(self, indices: list[int], line_text: str) -> list[Word]:
        """Group the units of a line into words, at the spaces of its assembled `line_text`."""
        words: list[Word] = []
        stop = 0
        for index in indices:
            start = stop
            for _ in ''.join(self._texts[index].split()):
                stop += 1 + line_text[stop : stop + 1].isspace()
            piece = line_text[start:stop]
            if not (start and piece[:1].strip()):
                words.append({})
            words[-1][index] = piece.strip()
        return words


def stream_regions(page: Page) -> Iterator[int | Table]:
    """Yield each table, and the index of each block outside the tables, in reading order."""
    tables = {index: table for table in page.tables for index in table.block_indices}
    for index in range(len(page.blocks)):
        if index not in tables:
            yield index
        elif index == tables[index].block_indices[0]:
            yield tables[index]


def add_element(
    parent: Element, tag: str, text: str | None = None, **attributes: object
) -> Element:
    """Append a child in the namespace of `parent`.

    Args:
        parent: The parent element.
        tag: The child's local name.
        text: Its text. An empty one keeps the end tag.
        **attributes: None is omitted. `class_` and `http_equiv` give `class` and `http-equiv`.
    """
    child = etree.SubElement(parent, parent.tag[: parent.tag.find('}') + 1] + tag)
    for name, value in attributes.items():
        if value is not None:
            child.set(name.rstrip('_').replace('_', '-'), sanitize_xml_text(str(value)))
    child.text = None if text is None else sanitize_xml_text(text)
    return child


def serialize_element(element: Element) -> str:
    """Return `element` as indented XML."""
    return etree.tostring(element, encoding=str, pretty_print=True)
