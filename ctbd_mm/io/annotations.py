"""Our data format: MMOCR's text-detection JSON with `block`, `order` and `hard` on each unit."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import prefix_errors, read_json, write_atomic
from ctbd_mm.io.structure_labels import LABEL_KEYS, apply_structure_labels, export_structure_labels
from ctbd_mm.structures.blocks import build_chains
from ctbd_mm.structures.page import Page, Unit

__all__ = ['LabelledImage', 'Unit', 'read_annotations', 'write_annotations']

METAINFO = {
    'dataset_type': 'TextDetDataset',
    'task_name': 'textdet',
    'category': [{'id': 0, 'name': 'text'}],
}
_MAX_NUMBER = 2**31 - 1

LabelledImage = Page  # with `chains`, and an `image_path` that is relative to the annotation file


def require_annotation_file(path: Path) -> None:
    """Stop if a data set is missing, saying what was expected and how to go on without it."""
    if not path.is_file():
        raise InputError(
            f'{path}: no such file. Expected the directory {path.parent.resolve()} to hold '
            'train.json, val.json (or test.json) and the images that they name, in the format of '
            'docs/data.md. Pass --data-root DIR to use another directory; to try generated data, '
            'first run `ctbd-data generate DIR`.'
        )


def read_annotations(path: str | Path, require_images: bool = False) -> list[Page]:
    """Read and validate an annotation file.

    Args:
        path: The JSON file.
        require_images: Whether a missing image file is an error.

    Raises:
        InputError: Its message names the file, the image and the unit.
    """
    path = Path(path)
    content = read_json(path)
    records = content.get('data_list') if isinstance(content, dict) else None
    if not isinstance(records, list):
        raise InputError(f'{path}: not an annotation file: expected an object with a "data_list"')
    images = _parse_images(records, path)
    if require_images:
        for image in images:
            if not (path.parent / str(image.image_path)).is_file():
                image_path = path.parent / str(image.image_path)
                raise InputError(f'{path}: image {image.image_path}: no such file: {image_path}')
    return images


def write_annotations(path: str | Path, images: Iterable[Page]) -> None:
    """Write an annotation file, atomically. What could not be read back is rejected.

    Args:
        path: The JSON file.
        images: Labelled pages, whose `image_path` is relative to that file's directory.
    """
    records = [_build_record(image) for image in images]
    _parse_images(records, Path(path))
    content = {'metainfo': METAINFO, 'data_list': records}
    write_atomic(Path(path), json.dumps(content, ensure_ascii=False))


def _build_record(image: Page) -> dict[str, Any]:
    block_ids, orders = image.block_ids.tolist(), image.orders.tolist()
    structure_labels = export_structure_labels(image)
    instances = []
    for index, polygon in enumerate(image.polygons):
        instance = {
            'polygon': polygon.ravel().tolist(),
            'bbox': [*polygon.min(0).tolist(), *polygon.max(0).tolist()],
            'bbox_label': 0,
            'ignore': block_ids[index] < 0,
            'text': image.texts[index],
        }
        if not instance['ignore']:
            instance.update(block=block_ids[index], order=orders[index], hard=index in image.hard)
        instances.append(instance | structure_labels.get(index, {}))
    record = {'img_path': image.image_path, 'height': image.height, 'width': image.width}
    if image.page_order:
        record['page_order'] = True
    if not image.has_blocks:
        record['has_blocks'] = False
    return {**record, 'instances': instances}


def _parse_images(records: Sequence[Any], path: Path) -> list[Page]:
    images = []
    for position, record in enumerate(records):
        name = record.get('img_path') if isinstance(record, dict) else None
        if not isinstance(name, str) or not name:
            raise InputError(f'{path}: image {position} of "data_list" has no "img_path"')
        with prefix_errors(f'{path}: image {name}'):
            images.append(_parse_image(record))
    return images


def _parse_image(record: dict[str, Any]) -> Page:
    width, height = _parse_integer(record, 'width', 1), _parse_integer(record, 'height', 1)
    instances = record.get('instances')
    if not isinstance(instances, list):
        raise InputError('"instances" must be a list, empty where there is no text')
    has_blocks = record.get('has_blocks') is None or _parse_flag(record, 'has_blocks')
    polygons, texts = [], []
    labels = np.tile(np.array([-1, 0, 0], dtype=np.int64), (len(instances), 1))
    unit_by_rank: dict[tuple[int, int], int] = {}
    for index, instance in enumerate(instances):
        with prefix_errors(f'unit {index}'):
            if not isinstance(instance, dict):
                raise InputError('expected an object')
            polygons.append(_parse_polygon(instance))
            texts.append(_parse_text(instance))
            if _parse_flag(instance, 'ignore'):
                continue
            if not has_blocks:
                labels[index] = index, 0, False
                continue
            block, order = _parse_integer(instance, 'block'), _parse_integer(instance, 'order')
            container = unit_by_rank.setdefault((block, order), index)
            if container != index:
                raise InputError(
                    f'order {order} of block {block} is repeated from unit {container}'
                )
            labels[index] = block, order, _parse_flag(instance, 'hard')
    block_ids, orders, hard = labels.T
    page = Page(
        polygons,
        texts,
        image_path=record['img_path'].replace('\\', '/'),  # as a tool on Windows writes it
        size=(width, height),
        chains=build_chains(block_ids, orders),
        hard=frozenset(np.flatnonzero(hard).tolist()),
        page_order=_parse_flag(record, 'page_order'),
        has_blocks=has_blocks,
    )
    structure_labels = {
        index: {key: instance[key] for key in LABEL_KEYS if instance.get(key) is not None}
        for index, instance in enumerate(instances)
        if 'role' in instance
    }
    return apply_structure_labels(page, structure_labels) if structure_labels else page


def _parse_polygon(instance: dict[str, Any]) -> np.ndarray:
    numbers = instance.get('polygon')
    if not isinstance(numbers, list) or not set(map(type, numbers)) <= {int, float}:
        raise InputError('"polygon" must be a flat list of numbers: x1, y1, x2, y2, ...')
    if len(numbers) < 6 or len(numbers) % 2:
        raise InputError(f'"polygon" has {len(numbers)} numbers, but needs 3 or more points')
    # A NaN fails every comparison.
    if not all(-_MAX_NUMBER <= number <= _MAX_NUMBER for number in numbers):
        raise InputError('"polygon" holds a NaN, an infinity or a number past 2^31')
    return np.array(numbers, dtype=np.float64).reshape(-1, 2)


def _parse_text(instance: dict[str, Any]) -> str:
    text = instance.get('text')
    if not isinstance(text, str | None):
        raise InputError(f'"text" must be a string, not {text!r:.40}')
    return text or ''


def _parse_flag(instance: dict[str, Any], key: str) -> bool:
    value = instance.get(key)
    if value not in (None, False, True):
        raise InputError(f'"{key}" must be true or false, not {value!r:.40}')
    return bool(value)


def _parse_integer(record: dict[str, Any], key: str, minimum: int = 0) -> int:
    value = record.get(key)
    if value is None:
        raise InputError(f'"{key}" is missing')
    if type(value) not in (int, float) or not minimum <= value <= _MAX_NUMBER or value % 1:
        raise InputError(f'"{key}" must be an integer from {minimum} to 2^31, not {value!r:.40}')
    return int(value)
