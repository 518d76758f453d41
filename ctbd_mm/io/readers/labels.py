"""Other data sets' label files as labelled pages. `image_path` is as the file gives it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unicodedata import bidirectional

import numpy as np

from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.io.files import prefix_errors, read_bytes, read_json
from ctbd_mm.io.readers.detection_labels import parse_ctw1500, parse_icdar2015, parse_total_text
from ctbd_mm.io.readers.dispatch import MAX_RESULT_BYTES
from ctbd_mm.io.readers.labelme import parse_labelme_labels
from ctbd_mm.io.readers.markup import parse_markup
from ctbd_mm.io.readers.page_xml import parse_page_xml_labels
from ctbd_mm.io.readers.units import build_grouped_page, get_flag, report_malformed_input
from ctbd_mm.structures.page import Page, Unit

# A unit, and whether it is to be ignored.
UnitWithIgnoreFlag = tuple[Unit, bool]


def read_labels(format_name: str, path: Path) -> list[Page]:
    """Return the pages in one label file of the named format."""
    if format_name == 'ctbd':
        return read_annotations(path)
    is_json = format_name not in ('page', *_DETECTION_PARSERS)
    content = read_json(path) if is_json else read_bytes(path, MAX_RESULT_BYTES)
    with prefix_errors(path), report_malformed_input(f'{format_name} file'):
        if format_name in _DETECTION_PARSERS:
            return [_DETECTION_PARSERS[format_name](content, path.stem)]
        return list(_READERS[format_name](content))


def _build_page(
    blocks: Iterable[Iterable[UnitWithIgnoreFlag]], name: Any = None, size: Any = None
) -> Page:
    """Ignored units leave their block, which closes up behind them."""
    with prefix_errors(f'image {name}' if name else 'image'):
        marked = [list(block) for block in blocks]
        kept = ([unit for unit, ignore in block if not ignore] for block in marked)
        ignored = (unit for block in marked for unit, ignore in block if ignore)
        return build_grouped_page(kept, ignored, name, size)


def _parse_maptext(images: Any) -> Iterator[Page]:
    """Each group is a phrase in reading order. The competition ignores truncated words too."""

    def parse_word(word: Any) -> UnitWithIgnoreFlag:
        return Unit(word['vertices'], word.get('text')), get_flag(word, 'illegible') or get_flag(
            word, 'truncated'
        )

    for image in images:
        yield _build_page((map(parse_word, group) for group in image['groups']), image['image'])


def _parse_hiertext(content: Any) -> Iterator[Page]:
    """Each paragraph is a block."""

    def parse_paragraph(paragraph: Any) -> Iterator[UnitWithIgnoreFlag]:
        for line in _sort_lines([line for line in paragraph['lines'] if line['words']]):
            for word in line['words']:
                legible = get_flag(paragraph, 'legible', True) and get_flag(word, 'legible', True)
                yield Unit(word['vertices'], word.get('text')), not legible

    for image in content['annotations']:
        size = image.get('image_width'), image.get('image_height')
        yield _build_page(
            map(parse_paragraph, image['paragraphs']), f'{image["image_id"]}.jpg', size
        )


def _sort_lines(lines: list[Any]) -> list[Any]:
    """HierText orders a line's words but not a paragraph's lines: sort those across the writing."""
    if len(lines) < 2:
        return lines
    words = [[np.array(word['vertices'], float) for word in line['words']] for line in lines]
    along = np.sum([line[-1].mean(0) - line[0].mean(0) for line in words], axis=0)
    text = ''.join(word.get('text') or '' for line in lines for word in line['words'])
    if sum({'R': 1, 'AL': 1, 'L': -1}.get(bidirectional(char), 0) for char in text) > 0:
        # Right-to-left words run backward, but their vertices start at their own top left.
        along = np.sum([word[1] - word[0] for line in words for word in line], axis=0)
    elif not along.any():  # one word on each line
        vertical = all(line.get('vertical') for line in lines)
        along = np.array([0.0, 1.0] if vertical else [1.0, 0.0])
    centers = np.array([np.concatenate(line).mean(0) for line in words])
    return [lines[index] for index in np.argsort(centers @ [-along[1], along[0]], kind='stable')]


def _parse_funsd(content: Any) -> Iterator[Page]:
    """Each entity is a block. FUNSD gives an unreadable word an empty text."""
    yield _build_page(
        (
            (Unit(word['box'], word['text']), not (word['text'] or '').strip())
            for word in entity['words']
        )
        for entity in content['form']
    )


def _parse_mmocr(content: Any) -> Iterator[Page]:
    """An upstream file has no blocks, so each unit starts as a block of its own."""
    for image in content['data_list']:
        blocks = (
            [
                (
                    Unit(unit.get('polygon') or unit['bbox'], unit.get('text')),
                    get_flag(unit, 'ignore'),
                )
            ]
            for unit in image['instances']
        )
        page = _build_page(blocks, image['img_path'], (image.get('width'), image.get('height')))
        yield replace(page, has_blocks=False)


_DETECTION_PARSERS = {
    'icdar2015': parse_icdar2015,
    'totaltext': parse_total_text,
    'ctw1500': parse_ctw1500,
}
_READERS: dict[str, Callable[[Any], Iterable[Page]]] = {
    'labelme': lambda content: [parse_labelme_labels(content)],
    'page': lambda content: [parse_page_xml_labels(parse_markup(content))],
    'maptext': _parse_maptext,
    'hiertext': _parse_hiertext,
    'funsd': _parse_funsd,
    'mmocr': _parse_mmocr,
}
