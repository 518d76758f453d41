"""Conversion of a page's coordinates to the pixels of an image."""

import math
from dataclasses import replace
from unicodedata import east_asian_width, normalize

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.structures.page import Page

_ASPECT_RATIO_TOLERANCE = 0.02
_MAX_NORMALIZED_COORDINATE = 1.05  # engines' boxes slightly exceed the page
_DEFAULT_LONG_SIDE = 2000
_MIN_SKEW = 0.05  # radians; below it, rounding errors dominate the angle of a quad's corner
_GLYPH_ADVANCE = 0.55  # typical glyph width, as a ratio of the word box's height


def rescale_page_to_image(page: Page, size: tuple[int, int], name: str = 'the image') -> Page:
    """Scale a page's coordinates to an image, which may be resized but not rotated or cropped.

    Args:
        page: A page in pixel or normalized coordinates.
        size: The image's width and height after EXIF rotation.
        name: How error messages refer to the image.

    Raises:
        InputError: The aspect ratios differ, or a unit lies outside the image.
    """
    if page.unwarped:
        raise InputError(
            f'the engine rotated or unwarped the page, so its boxes do not match {name}: omit the '
            'image or, in PaddleOCR, disable use_doc_orientation_classify and use_doc_unwarping'
        )
    if is_normalized(page):
        page = resize_page(replace(page, size=(1, 1)), size)
    elif page.size and page.size != size:
        scale = np.divide(size, page.size)
        if not (page.size_is_guessed or math.isclose(*scale, rel_tol=_ASPECT_RATIO_TOLERANCE)):
            raise InputError(
                f'aspect ratio mismatch: page size is {page.size[0]} x {page.size[1]}, '
                f'but {name} is {size[0]} x {size[1]} when upright'
            )
        page = resize_page(page, size)
    boxes = compute_bounding_boxes(page.polygons)
    outside = np.flatnonzero(((boxes[:, 2:] < 0) | (boxes[:, :2] > size)).any(1))
    if len(outside):
        x, y = boxes[outside[0], :2]
        raise InputError(
            f'{len(outside)} of {len(boxes)} units lie outside {name}, which is {size[0]} x '
            f'{size[1]} when upright: unit {outside[0]} starts at x = {x:g}, y = {y:g}'
        )
    return replace(page, size=size, size_is_guessed=False)


def is_normalized(page: Page) -> bool:
    """Return whether the coordinates are normalized to the range 0 to 1."""
    if not page.polygons or np.abs(page.polygons[-1]).max() > _MAX_NORMALIZED_COORDINATE:
        return False
    points = np.concatenate(page.polygons)
    return bool(np.abs(points).max() <= _MAX_NORMALIZED_COORDINATE and (points % 1).any())


def resize_page(page: Page, size: tuple[int, int]) -> Page:
    """Scale a page and its geometry to `size`, a width and a height."""
    scale = np.divide(size, page.extent)
    return replace(
        page,
        polygons=[polygon * scale for polygon in page.polygons],
        blocks=[replace(block, polygon=block.polygon * scale) for block in page.blocks],
        rulings=None if page.rulings is None else page.rulings * np.tile(scale, 2),
        graphics=None if page.graphics is None else page.graphics * np.tile(scale, 2),
        size=size,
    )


def denormalize_page(page: Page) -> Page:
    """Scale normalized coordinates to the page's stated size, or else to an estimated one."""
    if not is_normalized(page):
        return page
    if page.size and page.size != (1, 1):
        return resize_page(replace(page, size=(1, 1)), page.size)
    aspect = _solve_aspect_ratio(page) or _estimate_aspect_ratio(page)
    size = round(_DEFAULT_LONG_SIDE * min(aspect, 1)), round(_DEFAULT_LONG_SIDE / max(aspect, 1))
    return resize_page(replace(page, size=(1, 1), size_is_guessed=True), size)


def _solve_aspect_ratio(page: Page) -> float | None:
    """Return the width-to-height ratio at which skewed quads have right angles, or None."""
    quads = np.reshape([polygon for polygon in page.polygons if len(polygon) == 4], (-1, 4, 2))
    along, across = quads[:, 1] - quads[:, 0], quads[:, 3] - quads[:, 0]
    # At ratio r, the dot product of the two edges is r² * x_term + y_term.
    x_terms, y_terms = (along * across).T
    lengths = np.linalg.norm(along, axis=1) * np.linalg.norm(across, axis=1)
    is_skewed = (x_terms * y_terms < 0) & (np.abs(x_terms * y_terms) > (_MIN_SKEW * lengths) ** 2)
    if is_skewed.sum() <= len(page.polygons) / 2:
        return None
    return float(np.sqrt(np.median(-y_terms[is_skewed] / x_terms[is_skewed])).clip(1 / 20, 20))


def _estimate_aspect_ratio(page: Page) -> float:
    """Return the page's width-to-height ratio at which its glyphs have typical proportions."""
    texts = [normalize('NFC', text) for text in page.texts]
    boxes = compute_bounding_boxes(page.polygons)
    sides = boxes[:, 2:] - boxes[:, :2]
    wide_counts = np.array([sum(east_asian_width(char) in 'WF' for char in text) for text in texts])
    lengths = np.array(list(map(len, texts)))
    is_informative = (lengths > 2) & (sides > 0).all(1)
    if not is_informative.any():
        return 1.0
    expected = (_GLYPH_ADVANCE * (lengths - wide_counts) + wide_counts)[is_informative]
    measured = sides[is_informative, 0] / sides[is_informative, 1]
    is_rotated_90 = 45 < (page.angle or 0) % 180 < 135
    return float(
        np.median((1 / expected if is_rotated_90 else expected) / measured).clip(1 / 20, 20)
    )
