"""Augmentations that keep a real page's blocks, against overfitting."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

import numpy as np
from numpy.random import Generator

from ctbd_mm.geometry.polygons import compute_bounding_boxes, pack_points, unpack_points
from ctbd_mm.linker.features.lexicon import WORD_CLASSES
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts.phrases import TextGenerator
from ctbd_mm.synthesis.layouts.variation import drop_blocks

_CASES: list[Callable[[str], str]] = [str.upper, str.capitalize, *[str] * 10]


def augment_page(page: Page, random: Generator) -> Page:
    return _replace_words(warp_page(drop_blocks(page, random, 0.12), random), random)


def rearrange_blocks(page: Page, random: Generator) -> Page:
    """Resize and move each block a little, by itself."""
    polygons = list(page.polygons)
    for units in page.chains:
        boxes = compute_bounding_boxes([polygons[unit] for unit in units])
        center = (boxes[:, :2].min(0) + boxes[:, 2:].max(0)) / 2
        shift = random.normal(0, (0.4, 0.12)) * (boxes[:, 2:] - boxes[:, :2]).min()
        scale = np.exp(random.normal(-0.03, 0.1, 2))
        for unit in units:
            polygons[unit] = center + shift + (polygons[unit] - center) * scale
    return replace(page, polygons=polygons)


def concatenate_pages(page: Page, other: Page, random: Generator) -> Page:
    """Put another page's text, at about this one's size, next to it or over or under it."""
    own, other_boxes = compute_bounding_boxes(page.polygons), compute_bounding_boxes(other.polygons)
    size, other_size = (np.median((b[:, 2:] - b[:, :2]).min(1)) + 1e-9 for b in (own, other_boxes))
    scale = size / other_size * np.exp(random.normal(-0.2, 0.4))
    (low, high), (other_low, other_high) = (
        (boxes[:, :2].min(0), boxes[:, 2:].max(0)) for boxes in (own, other_boxes * scale)
    )
    shift = (low + high - other_low - other_high) / 2 + random.normal(0, size, 2)
    axis = int(random.random() < 0.65)
    gap = size * random.uniform(0.6, 3) * (2 - axis)
    after, before = high - other_low + gap, low - other_high - gap
    shift[axis] = (after if random.random() < 0.5 else before)[axis]
    count, known = len(page.texts), page.appearance is not None and other.appearance is not None
    return Page(
        page.polygons + [polygon * scale + shift for polygon in other.polygons],
        page.texts + other.texts,
        chains=page.chains + [[count + unit for unit in units] for units in other.chains],
        appearance=np.vstack([page.appearance, other.appearance]) if known else None,  # type: ignore[list-item]
    )


def warp_page(page: Page, random: Generator) -> Page:
    """Stretch some bands of the page and squeeze others, then bow it."""
    points, starts = pack_points(page.polygons)
    low, extent = points.min(0), np.ptp(points, axis=0) + 1e-9
    knots = np.linspace(0, 1, 5)
    bands = np.exp(random.normal(0, 0.2, (2, 4))) / 4
    x, y = (
        np.interp(ratio, knots, np.r_[0, np.cumsum(widths)]) - 0.5
        for ratio, widths in zip(((points - low) / extent).T, bands, strict=True)
    )
    bow = random.normal(0, 0.1) * extent.min()
    points = np.column_stack([x * extent[0], y * extent[1] + bow * x * x])
    return replace(page, polygons=unpack_points(points, starts))


def _replace_words(page: Page, random: Generator) -> Page:
    """Replace names by synthetic ones of similar length, and randomize some blocks' case."""
    phrases, texts = TextGenerator(Random(int(random.integers(2**31)))), list(page.texts)
    for units in page.chains:
        recase = _CASES[random.integers(len(_CASES))]
        for unit in units:
            text, draw = texts[unit], random.random()
            if (
                text.isalpha()
                and len(text) > 2
                and draw < (0.1 if text.lower() in WORD_CLASSES else 0.7)
            ):
                length = len(text) + (int(random.integers(-1, 2)) if len(text) > 4 else 0)
                word = (phrases.generate_word() * length)[:length]
                text = (
                    word.upper()
                    if text.isupper()
                    else word.capitalize()
                    if text[0].isupper()
                    else word
                )
            texts[unit] = recase(text)
    return replace(page, texts=texts)
