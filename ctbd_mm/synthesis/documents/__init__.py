"""Random documents, typeset by Typst, with the role and the paragraph of every region."""

import ctypes
import json
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import pypdfium2
from pypdfium2 import raw

from ctbd_mm.synthesis.documents.content import ContentBuilder
from ctbd_mm.synthesis.documents.markup import Markup, decode_paragraph_id

REGION_PADDING = 1.5  # in points
_UNORDERED_ROLES = ('table', 'figure', 'formula')


def generate_documents(output_directory: Path, seeds: Iterable[int]) -> None:
    """Write `SEED.pdf` and its labels, `SEED.json`, for each seed.

    Raises:
        FileExistsError: One of these files exists.
    """
    import typst

    compiler = typst.Compiler()
    output_directory.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        markup = Markup(seed)
        content = compiler.compile(ContentBuilder(markup).build_source().encode(), format='pdf')
        assert isinstance(content, bytes)
        with closing(pypdfium2.PdfDocument(content)) as document:
            pages = [
                {'number': number, 'regions': _read_regions(pdf_page, markup.roles)}
                for number, pdf_page in enumerate(document, 1)
            ]
        for suffix, data in ('pdf', content), ('json', json.dumps({'pages': pages}).encode()):
            with open(output_directory / f'{seed:05}.{suffix}', 'xb') as file:
                file.write(data)


def _read_regions(pdf_page: Any, roles: list[str]) -> list[dict[str, Any]]:
    """Return one region for each part of a paragraph that lies in one column."""
    page_height = pdf_page.get_height()
    channels = [ctypes.c_uint() for _ in range(4)]
    regions: list[dict[str, Any]] = []
    open_boxes: dict[int, list[float]] = {}
    for text_object in pdf_page.get_objects([raw.FPDF_PAGEOBJ_TEXT], max_depth=1):
        raw.FPDFPageObj_GetFillColor(text_object, *channels)
        paragraph_id = decode_paragraph_id(*(channel.value for channel in channels[:3]))
        if paragraph_id is None:
            continue
        left, bottom, right, top = text_object.get_bounds()
        box = [left, page_height - top, right, page_height - bottom]
        box = [
            value + sign * REGION_PADDING for value, sign in zip(box, (-1, -1, 1, 1), strict=True)
        ]
        role, union = roles[paragraph_id], open_boxes.get(paragraph_id)
        # Text that returns to a point above the last line has moved to the next column.
        if union is None or (box[3] < union[3] - 25 and role not in _UNORDERED_ROLES):
            open_boxes[paragraph_id] = box
            regions.append({'box': box, 'role': role, 'paragraph': paragraph_id})
        else:
            union[:] = [*map(min, union[:2], box[:2]), *map(max, union[2:], box[2:])]
    return regions
