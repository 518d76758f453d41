"""Labeled images of generated signs, documents, receipts and screens, to train detectors on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random

import cv2
import numpy as np

from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layout_rendering import LayoutRenderer
from ctbd_mm.synthesis.layouts import KINDS
from ctbd_mm.synthesis.layouts.builder import LayoutBuilder
from ctbd_mm.synthesis.rendering import find_font_families
from ctbd_mm.synthesis.sign_texts import load_signs

# Layout kinds, and their relative frequencies.
SIGN_KINDS = {'corpus_sign': 14, 'sign': 2, 'ring': 3, 'seal': 1.5, 'panels': 0.5, 'signpost': 0.5}
PRINT_KINDS = {'document': 2, 'receipt': 2, 'form': 2, 'menu': 1, 'list': 1, 'slide': 1, 'grid': 1}
CHINESE_KINDS = {'poster': 3, 'east_asian': 3, 'han_document': 3, 'han_form': 1, 'upright_menu': 1}
STACKED_RATE, CHINESE_RATE = 0.05, 0.3
# Only this many words of a printed page are labeled, so that print does not dominate the losses.
MAX_LABELED_WORDS = 30
_HAIRLINE = re.compile('Thin|Hairline|ExtraLight')  # such strokes vanish at small sizes


class PageGenerator:
    """Generates images with their labels. A unit in none of a page's `chains` is ignored.

    Args:
        fonts: Font files, or directories that each hold one family.
        chinese_fonts: The same for Chinese pages. Without any, all pages are in Latin script.
    """

    def __init__(self, fonts: Sequence[str], chinese_fonts: Sequence[str] = ()) -> None:
        self.fonts = [
            [path for path in family if not _HAIRLINE.search(path.name)] or family
            for family in find_font_families(fonts)
        ]
        self.chinese_fonts = find_font_families(chinese_fonts)

    def generate_sign(
        self, random: Random, long_side: float, texture: np.ndarray | None = None
    ) -> tuple[np.ndarray, Page]:
        """Return a sign whose text spans about `long_side` pixels, with a margin around it.

        Args:
            random: The random generator.
            long_side: The long side of the text's bounding box.
            texture: An image without text, to blend into the background.
        """
        stacked = random.random() < STACKED_RATE
        page = _build_column(random) if stacked else _build_layout(random, SIGN_KINDS)
        if random.random() < 0.3:
            page = page.select(random.choice(page.chains))
        points = np.concatenate(page.polygons)
        heights = [np.linalg.norm(polygon[0] - polygon[-1]) for polygon in page.polygons]
        scale = min(long_side / np.ptp(points, axis=0).max(), long_side / 3 / max(heights))
        margin = 0.12 * long_side + 2
        width, height = (np.ptp(points, axis=0) * scale + 2 * margin).astype(int).tolist()
        image = _render_background(random, width, height, texture)
        polygons = [(polygon - points.min(0)) * scale + margin for polygon in page.polygons]
        renderer = LayoutRenderer(random, self.fonts, stacked=stacked)
        return image, renderer.render(replace(page, polygons=polygons), image)

    def generate_print(self, random: Random, size: int) -> tuple[np.ndarray, Page]:
        """Return a `size`-pixel square of a page or a screen, with text from 5 pixels high."""
        is_chinese = bool(self.chinese_fonts) and random.random() < CHINESE_RATE
        page = _build_layout(random, CHINESE_KINDS if is_chinese else PRINT_KINDS, is_chinese)
        boxes = compute_bounding_boxes(page.polygons)
        scale = 5 * 6 ** random.random() / np.median((boxes[:, 2:] - boxes[:, :2]).min(1))
        scale = max(scale, 0.6 * size / (boxes[:, 2:].max(0) - boxes[:, :2].min(0)).max())
        low, high = boxes[:, :2] * scale, boxes[:, 2:] * scale
        corner = low[random.randrange(len(low))] - size / 2
        corner = corner.clip(*np.sort([low.min(0) - 16, high.max(0) + 16 - size], axis=0))
        page = page.select(np.flatnonzero(((high > corner) & (low < corner + size)).all(1)))
        page = replace(page, polygons=[polygon * scale - corner for polygon in page.polygons])

        gray = random.choice([255, 255, 245, 225, 200, 25])
        image = np.full((size, size, 3), gray, np.uint8)
        for _ in range(random.choice([0, 0, 3, 8])):  # rules
            position = random.randrange(size)
            (image[position] if random.random() < 0.7 else image[:, position])[:] = 128
        fonts = self.chinese_fonts if is_chinese else self.fonts
        page = LayoutRenderer(random, fonts, decorated=False).render(page, image)
        chains = random.sample(page.chains, 0 if is_chinese else len(page.chains))
        count = np.searchsorted(np.cumsum([len(chain) for chain in chains]), MAX_LABELED_WORDS)
        return image, replace(page, chains=chains[:count])


def _build_layout(random: Random, kinds: Mapping[str, float], whole_lines: bool = False) -> Page:
    builder = LayoutBuilder(random, whole_lines)
    builder.tight_boxes = builder.separate_marks = False
    KINDS[random.choices(list(kinds), list(kinds.values()))[0]](builder)
    return builder.build_page()


def _build_column(random: Random) -> Page:
    """Lay out the first words of a sign as one line that runs downward."""
    words = [word.upper() for word in random.choice(load_signs())[0][0].words[:2]]
    polygons, top = [], 0.0
    for word in words:
        bottom = top + len(word) * 1.1
        polygons.append(np.array([[1, top], [1, bottom], [0, bottom], [0, top]]))
        top = bottom + 0.9
    return Page(polygons, words, chains=[list(range(len(words)))])


def _render_background(
    random: Random, width: int, height: int, texture: np.ndarray | None
) -> np.ndarray:
    """Return a color gradient, at times mixed with `texture`."""
    color = random.choices(range(256), k=3)
    grid = np.array([[random.gauss(channel, 10) for channel in color] for _ in range(9)])
    image = cv2.resize(grid.clip(0, 255).astype(np.uint8).reshape(3, 3, 3), (width, height))
    if texture is not None and random.random() < 0.7:
        weight = random.uniform(0.15, 0.8)
        image = cv2.addWeighted(image, 1 - weight, cv2.resize(texture, (width, height)), weight, 0)
    return image
