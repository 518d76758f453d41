"""hOCR 1.2, and what Tesseract and kraken add to it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from lxml import etree

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import prefix_errors
from ctbd_mm.io.readers.markup import Element
from ctbd_mm.io.readers.units import find_most_common_angle, make_page, report_malformed_input
from ctbd_mm.structures.page import Page, Unit

_WORDS = {'ocrx_word', 'ocr_word'}
_LINES = {'ocr_line', 'ocrx_line', 'ocr_caption', 'ocr_header', 'ocr_footer', 'ocr_textfloat'}
_PROPERTY = re.compile(r'(\w+)\s*("[^"]*"|[^;]*)')
_CHOICES = ('lstm_choices_', 'timestep', 'choice_', 'symbol_')  # ids under `lstm_choice_mode`


def parse_hocr(root: Element) -> list[Page]:
    """Return the words of each `ocr_page`, and the lines or paragraphs that mark no words."""
    etree.strip_elements(root, '{*}del', with_tail=False)  # the readings that were not chosen
    pages = []
    for page in root.iter('{*}*'):
        if 'ocr_page' not in page.get('class', '').split():
            continue
        found = list(_iterate_units(page, None, None))
        properties = _parse_properties(page)
        size = properties['bbox'].split()[2:] if 'bbox' in properties else None
        angle = find_most_common_angle(angle for _, angle in found)
        parsed = make_page((unit for unit, _ in found), properties.get('image'), size, angle)
        index = properties.get('ppageno', '')  # the front cover is 0
        pages.append(replace(parsed, number=int(index) + 1) if index.isdecimal() else parsed)
    if not pages:
        raise InputError('HTML without an ocr_page element is not hOCR')
    return pages


def _iterate_units(
    element: Element, line: Element | None, angle: float | None
) -> Iterator[tuple[Unit, float | None]]:
    """Return the finest units in an element, each with the clockwise angle that holds for it."""
    classes = set(element.get('class', '').split())
    if 'textangle' in element.get('title', ''):
        angle = -float(_parse_properties(element).get('textangle', 0))
    if classes & _LINES:
        line = element
    found = False
    if not classes & _WORDS:
        for child in element.iterchildren('{*}*'):
            for unit in _iterate_units(child, line, angle):
                found = True
                yield unit
    has_box = 'bbox ' in element.get('title', '') and classes & {
        'ocr_par',
        'ocr_carea',
        'ocrx_block',
    }
    if not found and (classes & _WORDS or classes & _LINES or has_box):
        text = _get_text(element).strip()
        if text:
            yield _parse_unit(element, text, line), angle


def _get_text(element: Element) -> str:
    pieces = [element.text or '']
    has_characters = False
    for child in element:
        if not child.get('id', '').startswith(_CHOICES):
            pieces.append(_get_text(child))
            has_characters |= 'x_bboxes' in child.get('title', '')
        pieces.append(child.tail or '')
    # Tesseract puts each boxed character on an indented line of its own.
    return ''.join(
        piece for piece in pieces if not (has_characters and '\n' in piece and piece.isspace())
    )


def _parse_properties(element: Element) -> dict[str, str]:
    found = _PROPERTY.findall(element.get('title', ''))
    return {name: value.strip().strip('"') for name, value in found}


def _parse_unit(element: Element, text: str, line: Element | None) -> Unit:
    with prefix_errors(f'line {element.sourceline}'), report_malformed_input('hOCR word'):
        properties = _parse_properties(element)
        numbers = [float(value) for value in (properties.get('poly') or properties['bbox']).split()]
        score = float(properties['x_wconf']) / 100 if 'x_wconf' in properties else None
        return Unit(list(zip(numbers[::2], numbers[1::2], strict=True)), text, False, score, line)
