"""Results that are records: docTR, MMOCR, RapidOCR's objects, and our own JSON."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.readers.records import get_field, get_optional, has_field
from ctbd_mm.io.readers.units import make_page, zip_units
from ctbd_mm.structures.page import Page, Unit


def parse_doctr_page(page: Any) -> Page:
    """docTR gives points from 0 to 1, and the page's size as (height, width)."""
    height, width = map(float, get_field(page, 'dimensions'))
    if not (height > 0 and width > 0):
        raise InputError(f'a page cannot be {width:g} x {height:g} pixels')
    units = (
        Unit(
            np.asarray(get_field(word, 'geometry'), dtype=np.float64) * (width, height),
            get_field(word, 'value'),
            score=get_optional(word, 'confidence'),
            line=line,
        )
        for line, words in enumerate(_iterate_doctr_lines(page))
        for word in words
    )
    return make_page(units, size=(width, height))


def _iterate_doctr_lines(page: Any) -> Iterator[Any]:
    if has_field(page, 'predictions'):  # the key-information predictor
        for words in get_field(page, 'predictions').values():
            yield from ([word] for word in words)
        return
    for block in get_field(page, 'blocks'):
        yield from (get_field(line, 'words') for line in get_field(block, 'lines'))
    for table in get_optional(page, 'tables') or ():
        yield from ([cell] for cell in get_field(table, 'cells') if get_field(cell, 'value'))


def parse_parallel_lists(record: Any) -> Page:
    """Parse parallel lists, from `TextDetInferencer`, `TextSpotInferencer` or a user's own code."""
    size = get_optional(record, 'width'), get_optional(record, 'height')
    return make_page(_parse_units(record), size=size)


def parse_mmocr_prediction(prediction: Any) -> Page:
    """Parse one prediction of `MMOCRInferencer`."""
    return make_page(_parse_units(prediction))


def parse_mmocr_sample(sample: Any) -> Page:
    """Parse a `TextDetDataSample` or `TextSpottingDataSample`."""
    shape = get_optional(sample, 'ori_shape')
    size = None if shape is None else (shape[1], shape[0])
    return make_page(
        _parse_units(get_field(sample, 'pred_instances')), get_optional(sample, 'img_path'), size
    )


def _parse_units(record: Any) -> list[Unit]:
    polygons = get_optional(record, 'det_polygons', 'polygons', 'bboxes', 'boxes')
    if polygons is None:
        raise InputError('the result has no polygons: run the engine with a detector')
    return zip_units(
        _convert_tensor_to_list(polygons),
        get_optional(record, 'rec_texts', 'texts'),
        _convert_tensor_to_list(get_optional(record, 'rec_scores', 'det_scores', 'scores')),
    )


def _convert_tensor_to_list(values: Any) -> Any:
    return values.tolist() if hasattr(values, 'detach') else values


def parse_rapidocr_output(output: Any) -> Page:
    """Parse a `RapidOCROutput`, or the `TextDetOutput` of a run without recognition.

    Lines, not `word_results`: those may cut a word in two and leave lines out.
    """
    if output.boxes is None:
        return make_page([])
    size = None if output.img is None else output.img.shape[1::-1]
    return make_page(
        zip_units(output.boxes, get_optional(output, 'txts'), output.scores), size=size
    )
