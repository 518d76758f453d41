"""`BlockLinker` beside an earlier release, the peers' rules and the OCR that feeds it."""

import sys
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.grouping_peers import PEERS
from benchmarks.harness import Options, Row, Work
from ctbd_mm import BlockLinker
from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.images import load_image
from ctbd_mm.io.ocr import recognise
from ctbd_mm.synthesis.layouts import generate_layout

KINDS = 'book', 'form', 'map'
POSTER_WIDTH = 600
PIXELS_PER_HEIGHT = 20


def generate_poster(units: int, first_seed: int = 0) -> tuple[list[np.ndarray], list[str]]:
    """Return `units` polygons and texts of generated book pages, forms and maps, side by side."""
    polygons: list[np.ndarray] = []
    texts: list[str] = []
    corner, bottom = np.zeros(2), 0.0
    for seed, kind in zip(count(first_seed), islice(cycle(KINDS), first_seed, None)):
        if len(texts) >= units:
            break
        layout = generate_layout(kind, seed)
        points = np.concatenate(layout.polygons)
        shift = corner - points.min(0)
        polygons += [(polygon + shift) * PIXELS_PER_HEIGHT for polygon in layout.polygons]
        texts += layout.texts
        right, below = points.max(0) + shift + 5
        bottom = max(bottom, below)
        corner = np.array([right, corner[1]] if right < POSTER_WIDTH else [0, bottom])
    return polygons[:units], texts[:units]


@cache
def _generate_posters(units: int, pages: int) -> list[tuple[list[np.ndarray], list[str]]]:
    return [generate_poster(units, seed) for seed in range(pages)]


@cache
def _load_baseline_linker(directory: Path) -> Any:
    """Return the `BlockLinker()` of another checkout, imported beside this one."""

    def unload_modules() -> dict[str, Any]:
        names = [name for name in sys.modules if name.split('.')[0] == 'ctbd_mm']
        return {name: sys.modules.pop(name) for name in names}

    ours = unload_modules()
    sys.path.insert(0, str(directory))
    try:
        return import_module('ctbd_mm').BlockLinker()
    finally:
        sys.path.pop(0)
        unload_modules()
        sys.modules.update(ours)


def _prepare_calls(units: int, pages: int = 1, checkout: Path | None = None) -> Work:
    linker = _load_baseline_linker(checkout) if checkout else BlockLinker()
    posters = _generate_posters(units, pages)
    return lambda: [linker(*page) for page in posters]


def _prepare_batch(units: int, pages: int) -> Work:
    return partial(BlockLinker().batch, _generate_posters(units, pages))


def _prepare_identical_boxes(units: int) -> Work:
    return partial(BlockLinker(), [[0, 0, 60, 20]] * units)


def _prepare_peer(peer: str, units: int, pages: int) -> Work:
    arguments = []
    for polygons, _ in _generate_posters(units, pages):
        boxes = compute_bounding_boxes(polygons)
        width, height = boxes[:, 2:].max(0).astype(int) + 1
        arguments.append((boxes[np.lexsort(boxes.T[:2])], (width, height)))
    return lambda: [PEERS[peer][0](*page) for page in arguments]


def _prepare_photo_linking(photos: list[Path]) -> Work:
    linker, images = BlockLinker(), list(map(load_image, photos))
    pages = [(recognise(image), image) for image in images]
    return lambda: [linker(page.polygons, page.texts, image) for page, image in pages]


def _prepare_ocr(photos: list[Path]) -> Work:
    images = list(map(load_image, photos))
    return lambda: list(map(recognise, images))


def build_rows(options: Options) -> Iterator[Row]:
    photos = sorted((options.data / 'scenes' / 'images').glob('*.jpg'))[::125][:10]
    if photos and find_spec('rapidocr'):
        yield Row(
            f"link RapidOCR's lines, with pixels, in {len(photos)} photos",
            partial(_prepare_photo_linking, photos),
            partial(_prepare_ocr, photos),
            'RapidOCR itself',
            repeats=1,
        )
    peers = [name for name in PEERS if find_spec(name.lower())]
    for units, pages in (20, 30), (200, 10), (2000, 2):
        name, ours = f'{pages} calls on {units:,} units', partial(_prepare_calls, units, pages)
        if options.baseline:
            yield Row(name, ours, partial(ours, options.baseline), 'the baseline', repeats=7)
        for peer in peers:
            yield Row(name, ours, partial(_prepare_peer, peer, units, pages), peer, repeats=5)
    for peer in peers:
        ours, theirs = partial(_prepare_batch, 20, 200), partial(_prepare_peer, peer, 20, 200)
        yield Row('a batch of 200 pages of 20 units', ours, theirs, peer, repeats=7)
    yield Row(
        'a call on 20,000 units',
        partial(_prepare_calls, 20_000),
        partial(_prepare_calls, 2000),
        'the same on 2,000',
    )
    yield Row(
        '50,000 identical boxes',
        partial(_prepare_identical_boxes, 50_000),
        partial(_prepare_identical_boxes, 5000),
        'the same on 5,000',
    )
