"""`BlockLinker`: group units into ordered blocks with pretrained weights."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.io.readers import pages_from_result
from ctbd_mm.io.rescaling import rescale_page_to_image
from ctbd_mm.linker.model.runtime import Runtime
from ctbd_mm.linker.model.weights import BUNDLED_WEIGHTS, load_linker, read_enforce_ocr_lines
from ctbd_mm.linker.pipeline import link_pages
from ctbd_mm.linker.preprocessing.image import add_image_features
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.structures.blocks import Block
from ctbd_mm.structures.page import Page

# Large enough to amortize the overhead of each step, and small enough for the CPU cache.
UNITS_PER_BATCH = 2000


class BlockLinker:
    """Groups an OCR engine's words, characters or lines into blocks in reading order.

    Args:
        checkpoint: A fine-tuned linker's `.safetensors` or `.pth` file. Default: bundled weights.

    Example:
        >>> boxes = [[65, 0, 220, 23], [0, 0, 51, 23]]
        >>> [block.text for block in BlockLinker()(boxes, ['PARKING', 'NO'])]
        ['NO PARKING']
    """

    def __init__(self, checkpoint: str | Path | None = None) -> None:
        source = BUNDLED_WEIGHTS if checkpoint is None else checkpoint
        self.network = Runtime(load_linker(source))
        self._enforce_ocr_lines = read_enforce_ocr_lines(source)

    def __call__(
        self, polygons: Any, texts: Sequence[str | None] | None = None, image: Any = None
    ) -> list[Block]:
        """Return the blocks of one page in page order. Every unit is in exactly one.

        Args:
            polygons: Boxes, quads or polygons, or an OCR engine's result for one page.
            texts: One string per unit. They replace those in an engine's result.
            image: The image that the coordinates refer to: a path, a PIL image or an RGB array.
        """
        return self._link_pages([_parse_page(polygons, texts, image)])[0]

    def batch(self, pages: Any, images: Iterable[Any] | None = None) -> list[list[Block]]:
        """Return the blocks of each page, as separate calls would, in less time.

        Args:
            pages: For each page, what a call takes: its `polygons`, or a tuple `(polygons, texts)`
                or `(polygons, texts, image)`. Or an OCR engine's result for a whole document.
            images: An image, or None, for each page.
        """
        if isinstance(pages, str | bytes | PathLike | Mapping | Page) or hasattr(pages, 'columns'):
            pages = pages_from_result(pages)
        if not isinstance(pages, Iterable):
            raise InputError("expected a list of pages, or an OCR engine's result")
        pages = list(pages)
        images = [None] * len(pages) if images is None else list(images)
        if len(images) != len(pages):
            raise InputError(
                f'len(images) must equal len(pages): got {len(images)} and {len(pages)}'
            )
        for index, image in enumerate(images):
            try:
                pages[index] = _parse_page(*_unpack_arguments(pages[index], image))
            except InputError as error:
                raise InputError(f'page {index + 1}: {error}') from None
        return self._link_pages(pages)

    def _link_pages(self, pages: list[PreprocessedPage]) -> list[list[Block]]:
        blocks: list[list[Block]] = [[] for _ in pages]
        for preprocessed in pages:
            preprocessed.enforce_ocr_lines = self._enforce_ocr_lines
        for indices in _group_pages([len(preprocessed.source_polygons) for preprocessed in pages]):
            linked = link_pages(self.network, [pages[index] for index in indices])
            for index, page_blocks in zip(indices, linked, strict=True):
                blocks[index] = page_blocks
        return blocks


def _unpack_arguments(item: Any, image: Any) -> tuple[Any, Any, Any]:
    """Distinguish a call's arguments from a page of two or three units, by the second item."""
    if isinstance(item, tuple | list) and len(item) in (2, 3):
        polygons, texts, item_image = (*item, None)[:3]
        is_sequence = isinstance(texts, list | tuple | np.ndarray) or hasattr(texts, 'to_numpy')
        if texts is None or (is_sequence and isinstance(next(iter(texts), None), str | None)):
            return polygons, texts, image if item_image is None else item_image
    return item, None, image


def _group_pages(sizes: list[int]) -> Iterator[list[int]]:
    """Yield the indices of the non-empty pages, in batches of similar page size."""
    group: list[int] = []
    for index in sorted(filter(sizes.__getitem__, range(len(sizes))), key=sizes.__getitem__):
        if group and (len(group) + 1) * sizes[index] > UNITS_PER_BATCH:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def _parse_page(polygons: Any, texts: Any, image: Any) -> PreprocessedPage:
    pages = pages_from_result(polygons)
    if pages is not None and len(pages) > 1:
        raise InputError(f'the result holds {len(pages)} pages: link them with batch()')
    if pages is None:
        parsed = parse_polygons(polygons)
        page = Page(parsed, [] if texts is None else _validate_texts(texts, len(parsed)))
    else:
        page = pages[0] if pages else Page([])
        if texts is not None:
            page = replace(page, texts=_validate_texts(texts, len(page.polygons)))
    if image is None or not page.polygons:
        return PreprocessedPage.from_page(page)
    from ctbd_mm.io.images import load_image

    image = load_image(image)
    rescaled = rescale_page_to_image(page, (image.shape[1], image.shape[0]))
    return PreprocessedPage(add_image_features(image, rescaled), page.polygons)


def _validate_texts(texts: Any, count: int) -> list[str]:
    if isinstance(texts, str | bytes) or not hasattr(texts, '__len__'):
        raise InputError(f'texts: expected one string per unit, got one {type(texts).__name__}')
    if len(texts) != count:
        raise InputError(f'len(texts) must equal len(polygons): got {len(texts)} and {count}')
    if set(map(type, texts)) == {str}:
        return list(texts)
    for index, text in enumerate(texts):
        if not isinstance(text, str | None):
            raise InputError(f'text {index}: expected a string, got {type(text).__name__}')
    return [str(text or '') for text in texts]
