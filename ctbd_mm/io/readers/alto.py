"""ALTO, versions 1 to 4."""

from collections.abc import Iterator
from typing import Any

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import prefix_errors
from ctbd_mm.io.readers.markup import Element
from ctbd_mm.io.readers.units import (
    find_most_common_angle,
    make_box,
    make_page,
    report_malformed_input,
)
from ctbd_mm.structures.page import Page, Unit

_BOX_ATTRIBUTES = ('HPOS', 'VPOS', 'WIDTH', 'HEIGHT')


def parse_alto(root: Element) -> list[Page]:
    """Return a page for each `Page`, in the file's own measurement unit."""
    image_path = root.findtext('.//{*}sourceImageInformation/{*}fileName', '').strip()
    pages: list[Page] = []
    for page in root.iterfind('{*}Layout/{*}Page'):
        lines = [(line, list(_parse_line(line))) for line in page.iter('{*}TextLine')]
        units = [unit for _, words in lines for unit in words]
        rotation = find_most_common_angle(
            _get_rotation(line) for line, words in lines for _ in words
        )
        size = page.get('WIDTH'), page.get('HEIGHT')
        # The file names one image, which is the first page's. `ROTATION` is counterclockwise.
        pages.append(make_page(units, None if pages else image_path, size, rotation and -rotation))
    if not pages:
        raise InputError('ALTO without a Layout/Page element')
    return pages


def _get_rotation(line: Element) -> float | None:
    """Return the innermost `ROTATION`: of the line's first word, the line, a block or the page."""
    for element in (*line.findall('{*}String')[:1], line, *line.iterancestors()):
        if rotation := element.get('ROTATION'):
            return float(rotation)
    return None


def _parse_line(line: Element) -> Iterator[Unit]:
    """Return a line's words, or the line itself where they have no polygons."""
    words = [word for word in line.iterchildren('{*}String') if word.get('CONTENT', '?').strip()]
    # eScriptorium gives a whole line as one String, and its true polygon to the line.
    is_whole_line = len(words) == 1 and _has_polygon(line) and not _has_polygon(words[0])
    if all(map(_has_geometry, words)) and not is_whole_line:
        yield from (_parse_unit(word, [word], line) for word in words)
    else:
        yield _parse_unit(line, words, line)


def _has_geometry(word: Element) -> bool:
    return all(map(word.get, _BOX_ATTRIBUTES)) or _has_polygon(word)


def _has_polygon(element: Element) -> bool:
    return element.find('{*}Shape/{*}Polygon') is not None


def _parse_unit(element: Element, words: list[Element], line: Element) -> Unit:
    with prefix_errors(f'line {element.sourceline}'), report_malformed_input('ALTO String'):
        polygon = _parse_polygon(element) or make_box(
            *(element.attrib[name] for name in _BOX_ATTRIBUTES)
        )
        return Unit(polygon, ' '.join(map(_get_word_text, words)), False, words[0].get('WC'), line)


def _parse_polygon(element: Element) -> Any:
    shape = element.find('{*}Shape/{*}Polygon') if len(element) else None
    points = '' if shape is None else shape.get('POINTS', '')
    return [float(number) for number in points.replace(',', ' ').split()]


def _get_word_text(word: Element) -> str:
    following = word.getnext()
    if following is not None and str(following.tag).endswith('HYP'):
        return word.attrib['CONTENT'] + following.get('CONTENT', '-')
    return word.attrib['CONTENT']
