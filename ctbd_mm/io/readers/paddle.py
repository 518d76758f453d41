"""PaddleOCR 3's OCR results, and PP-Structure 2 and 3."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.readers.records import get_field, get_optional, has_field, is_list
from ctbd_mm.io.readers.units import make_page, zip_units
from ctbd_mm.structures.page import Page, Unit

# PP-Structure 2 does not escape a cell's text, so an HTML parser would lose a "<".
_TABLE_CELL = re.compile(r'<td\b[^>]*>(.*?)</td>', re.DOTALL)
_STYLE_TAG = re.compile(r'</?(?:b|i|sub|sup|strike|overline|underline)>')


def parse_ocr_result(result: Any) -> Page:
    """Return a page of lines. `text_word` is not used: it splits at every accented letter."""
    return _build_page(_parse_lines(result), result)


def parse_structure_result(result: Any) -> Page:
    """Return the lines, formulas and seals of one page of PP-Structure 3."""
    # A line that spans two regions is blanked, and recognized again in parts.
    page = make_page(
        line for line in _parse_lines(get_field(result, 'overall_ocr_res')) if line.text
    )
    units = zip_units(page.polygons, page.texts, page.scores)
    for block in get_optional(result, 'parsing_res_list') or ():
        text = get_optional(block, 'block_content', 'content')
        if get_optional(block, 'block_label', 'label') == 'seal' and text:
            box = np.asarray(get_optional(block, 'block_bbox', 'bbox'), np.float64)
            units = [unit for unit in units if not _is_inside(unit.polygon, box)]
            units.append(Unit(box.reshape(2, 2), text, score=1.0))
    return _build_page(units, result)


def is_region_list(value: Any) -> bool:
    """Return whether `value` is one region of PP-Structure 2, or a list of them."""
    first = value[0] if is_list(value) and value else value
    return isinstance(first, dict) and first.keys() >= {'type', 'bbox', 'res'}


def parse_regions(value: Any) -> list[Page]:
    """Return a page for each `img_idx` among the regions of PP-Structure 2."""
    pages: dict[int, dict[tuple[bytes, str], Unit]] = {}
    for region in value if is_list(value) else [value]:
        units = pages.setdefault(int(region.get('img_idx', 0)), {})
        for unit in _parse_region(region):
            # A line is listed in every region that it intersects.
            units.setdefault((np.asarray(unit.polygon, np.float64).tobytes(), unit.text), unit)
    return [replace(make_page(pages[index].values()), number=index + 1) for index in sorted(pages)]


def _parse_region(region: dict[str, Any]) -> Iterator[Unit]:
    content = region['res']
    if not isinstance(content, dict):
        for line in content or ():
            yield Unit(line['text_region'], line['text'], score=line.get('confidence'))
    elif 'latex' in content:
        yield Unit(region['bbox'], content['latex'])
    else:
        if 'rec_res' in content:  # with return_ocr_result_in_table=True
            cells = zip(content['boxes'], (line[0] for line in content['rec_res']), strict=True)
        else:
            cells = zip(content['cell_bbox'], _TABLE_CELL.findall(content['html']), strict=True)
        for polygon, text in cells:
            if text := _STYLE_TAG.sub('', text).strip():  # a table's coordinates are in its crop
                yield Unit(np.reshape(polygon, (-1, 2)) + region['bbox'][:2], text)


def _is_inside(polygon: np.ndarray, box: np.ndarray) -> bool:
    center = compute_bounding_boxes([polygon]).reshape(2, 2).mean(0)
    return bool((box[:2] <= center).all() and (center <= box[2:]).all())


def _parse_lines(result: Any) -> list[Unit]:
    if not has_field(result, 'rec_texts'):
        return zip_units(get_field(result, 'dt_polys'), None, get_optional(result, 'dt_scores'))
    # `dt_polys` also holds the lines that were dropped for a low score.
    polygons = get_field(result, 'rec_polys' if has_field(result, 'rec_polys') else 'rec_boxes')
    return zip_units(polygons, get_field(result, 'rec_texts'), get_optional(result, 'rec_scores'))


def _build_page(units: list[Unit], result: Any) -> Page:
    is_unwarped = _is_unwarped(result)
    image_path = None if is_unwarped else get_optional(result, 'input_path')
    size = get_optional(result, 'width'), get_optional(result, 'height')
    number = int(get_optional(result, 'page_index') or 0) + 1
    return replace(make_page(units, image_path, size), number=number, unwarped=is_unwarped)


def _is_unwarped(result: Any) -> bool:
    """After rotation or unwarping, the boxes no longer match the input image."""
    if not get_optional(get_optional(result, 'model_settings'), 'use_doc_preprocessor'):
        return False
    report = get_optional(result, 'doc_preprocessor_res')
    unwarping = get_optional(get_optional(report, 'model_settings'), 'use_doc_unwarping')
    return unwarping is not False or get_optional(report, 'angle') not in (0, -1)  # -1: disabled
