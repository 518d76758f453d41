"""PRImA's PAGE XML, in any version: each text region is a block."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import prefix_errors
from ctbd_mm.io.readers.markup import Element, get_local_name
from ctbd_mm.io.readers.units import build_grouped_page, report_malformed_input
from ctbd_mm.io.structure_labels import apply_structure_labels
from ctbd_mm.structures.blocks import ROLES
from ctbd_mm.structures.page import Page, Unit

_CUSTOM_INDEX = re.compile(r'readingOrder\s*\{\s*index:\s*(\d+)')  # as Transkribus writes it
_CUSTOM_TYPE = re.compile(r'structure\s*\{[^}]*?\btype:\s*([\w-]+)')
_ROLES_BY_TYPE = {role: role for role in ROLES} | {
    'paragraph': 'text',
    'header': 'page_header',
    'footer': 'page_footer',
    'footnote-continued': 'footnote',
    'endnote': 'footnote',
}
_ROLES_BY_PARENT = {'TableRegion': 'table', 'MathsRegion': 'formula'} | dict.fromkeys(
    ('GraphicRegion', 'ImageRegion', 'ChartRegion', 'LineDrawingRegion'), 'figure'
)


def parse_page_xml(root: Element) -> Page:
    """Units are the finest of words, lines and regions that each part of the page marks."""
    page = root.find('{*}Page')
    if get_local_name(root).lower() != 'pcgts' or page is None:
        raise InputError('not PAGE XML: it has no PcGts/Page element')
    regions, page_order = _sort_regions(page)
    result_page = build_grouped_page(
        map(_iterate_units, regions),
        image_path=page.get('imageFilename'),
        size=(page.get('imageWidth'), page.get('imageHeight')),
        # PAGE gives the rotation that would set the page upright.
        angle=-float(page.get('orientation')) if page.get('orientation') else None,
    )
    return replace(result_page, page_order=page_order)


def parse_page_xml_labels(root: Element) -> Page:
    """As `parse_page_xml`, with the roles of the regions and the cells of the tables."""
    page = parse_page_xml(root)
    table_ids = {table: index for index, table in enumerate(root.iter('{*}TableRegion'))}
    regions, _ = _sort_regions(root.find('{*}Page'))
    regions = [region for region in regions if any(_iterate_units(region))]
    labels = {
        chain[0]: _parse_label(region, table_ids)
        for chain, region in zip(page.chains, regions, strict=True)
    }
    return apply_structure_labels(page, labels)


def _parse_label(region: Element, table_ids: dict[Element, int]) -> dict[str, Any]:
    parent = region.getparent()
    # Transkribus has its own `TableCell` element.
    cell = region if region.get('row') else region.find('{*}Roles/{*}TableCellRole')
    if parent in table_ids and cell is not None:
        return {
            'table': table_ids[parent],
            'row': int(cell.get('row') or cell.attrib['rowIndex']),
            'column': int(cell.get('col') or cell.attrib['columnIndex']),
            'row_span': int(cell.get('rowSpan', 1)),
            'column_span': int(cell.get('colSpan', 1)),
            'header': cell.get('header') in ('true', '1'),
        }
    custom_type = _CUSTOM_TYPE.search(region.get('custom', ''))
    role = (
        _ROLES_BY_TYPE.get(custom_type[1] if custom_type else '')
        or _ROLES_BY_PARENT.get(get_local_name(parent))
        or _ROLES_BY_TYPE.get(region.get('type', ''))
    )
    return {'role': role} if role else {}


def _sort_regions(page: Element) -> tuple[list[Element], bool]:
    """Return the regions with units, and whether `ReadingOrder` gives each of them a rank."""
    regions = [
        region
        for region in page.iter('{*}TextRegion', '{*}TableCell')
        if region.find('{*}TextLine') is not None or _is_unit(region)
    ]
    order = page.find('{*}ReadingOrder')
    if order is None:
        return regions, False
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(_iterate_references(order)))}

    def rank(region: Element) -> float:
        """A table's cells take the rank of the table."""
        names = (element.get('id') for element in (region, *region.iterancestors()))
        return next((ranks[name] for name in names if name in ranks), math.inf)

    unordered = order.iter('{*}UnorderedGroup', '{*}UnorderedGroupIndexed')
    is_complete = all(len(list(_iterate_references(group))) < 2 for group in unordered)
    return sorted(regions, key=rank), is_complete and math.inf not in map(rank, regions)


def _iterate_references(group: Element) -> Iterator[str]:
    members = group.iterchildren('{*}*')
    for member in _sort_by_index([m for m in members if re.search('Group|Ref', get_local_name(m))]):
        if name := member.get('regionRef'):
            yield name
        yield from _iterate_references(member)


def _is_unit(region: Element) -> bool:
    return region.find('{*}TextRegion') is None and bool(_get_text(region))


def _iterate_units(region: Element) -> Iterator[Unit]:
    lines = _sort_by_index(region.findall('{*}TextLine'))
    for line in lines:
        words = [_parse_unit(word, line) for word in _sort_by_index(line.findall('{*}Word'))]
        if not words or (_get_text(line) and not any(word.text for word in words)):
            words = [_parse_unit(line, line)]
        # kraken writes each space as a word.
        yield from (word for word in words if not (word.text or '').isspace())
    if not lines:
        yield _parse_unit(region, region)


def _sort_by_index(elements: list[Element]) -> list[Element]:
    """By index where every element has one, else as in the file."""
    indices = []
    for element in elements:
        custom = _CUSTOM_INDEX.search(element.get('custom', ''))
        index = element.get('index', custom[1] if custom else None)
        if index is None:
            return elements
        indices.append(int(index))
    return [
        elements[position] for position in sorted(range(len(elements)), key=indices.__getitem__)
    ]


def _get_main_text_equiv(element: Element) -> Element | None:
    readings = _sort_by_index(element.findall('{*}TextEquiv'))
    return readings[0] if readings else None


def _get_text(element: Element) -> str | None:
    main = _get_main_text_equiv(element)
    return None if main is None else main.findtext('{*}Unicode') or main.findtext('{*}PlainText')


def _parse_unit(element: Element, line: Element) -> Unit:
    with (
        prefix_errors(f'line {element.sourceline}'),
        report_malformed_input(f'PAGE {get_local_name(element)}'),
    ):
        coords = element.find('{*}Coords')
        if coords is None:
            raise KeyError('Coords')
        # Before 2013, each point was an element.
        points = [(point.attrib['x'], point.attrib['y']) for point in coords.iter('{*}Point')]
        points = points or [pair.split(',') for pair in coords.attrib['points'].split()]
        main = _get_main_text_equiv(element)
        score = None if main is None else main.get('conf')
        return Unit(
            [(float(x), float(y)) for x, y in points], _get_text(element), score=score, line=line
        )
