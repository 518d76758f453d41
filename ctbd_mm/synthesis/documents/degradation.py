"""Labelled PDF pages, degraded as OCR engines and the linker's errors degrade real input."""

from dataclasses import replace

import numpy as np

from ctbd_mm.geometry.packing import pack_chains
from ctbd_mm.geometry.polygons import compute_bounding_boxes, convert_boxes_to_quads
from ctbd_mm.layout.lines import merge_boxes
from ctbd_mm.layout.samples import LabelledPage
from ctbd_mm.layout.text_features import ends_sentence
from ctbd_mm.linker.api import BlockLinker
from ctbd_mm.linker.features.text import ASCENDER, DESCENDER
from ctbd_mm.linker.pipeline import build_blocks
from ctbd_mm.structures.blocks import ROLES
from ctbd_mm.structures.list_markers import BULLETS
from ctbd_mm.structures.page import Page

_IMAGE_MARGINS = np.array([-4, -4, 4, 4])  # in points


def simulate_ocr_words(source: LabelledPage, rng: np.random.Generator) -> LabelledPage:
    """Remove the styles and graphics, and fit each word's box to its ink, as Tesseract does."""
    page = source.page
    boxes = _fit_to_ink(page)
    boxes += rng.normal(0, 0.03, boxes.shape) * (boxes[:, 3:] - boxes[:, 1:2])
    polygons = list(convert_boxes_to_quads(boxes))
    return source._replace(page=replace(page, polygons=polygons, styles=None, graphics=None))


def simulate_ocr_lines(
    source: LabelledPage, rng: np.random.Generator, linker: BlockLinker
) -> LabelledPage:
    """Replace the words with padded lines, as a line detector finds them, and link those."""
    page, detects_bullets = source.page, rng.random() < 0.7
    word_boxes = _fit_to_ink(page)
    lines: list[list[int]] = []
    max_gap = rng.uniform(1.5, 3)  # in heights
    for line in (line for block in page.blocks for line in block.lines):
        line = [unit for unit in line if detects_bullets or page.texts[unit] not in BULLETS]
        if line:
            left, top, right, bottom = word_boxes[line].T
            gaps = np.maximum(left[1:] - right[:-1], left[:-1] - right[1:])
            cuts = (gaps > max_gap * (bottom - top).max()).nonzero()[0] + 1
            lines += [part.tolist() for part in np.split(line, cuts)]
    if not lines:
        return LabelledPage(Page([], size=page.size, number=page.number), source.labels[:0])
    units, starts = pack_chains(lines)
    boxes = merge_boxes(word_boxes[units], starts)
    heights = (boxes[:, 2:] - boxes[:, :2]).min(1, keepdims=True)
    padding = rng.uniform(0.05, 0.25) + rng.normal(0, rng.uniform(0.02, 0.07), boxes.shape)
    boxes += heights * padding * [-1, -1, 1, 1]
    texts = [' '.join(page.texts[unit] for unit in line) for line in lines]
    polygons = list(convert_boxes_to_quads(boxes))
    result = Page(polygons, texts, size=page.size, number=page.number, rulings=page.rulings)
    labels = source.labels[[line[len(line) // 2] for line in lines]]
    return LabelledPage(result.with_blocks(linker(result)), labels)


def split_blocks(source: LabelledPage, rng: np.random.Generator) -> LabelledPage:
    """Cut blocks between lines at random, most often after a sentence, as the linker can."""
    chains: list[list[int]] = []
    rate = rng.choice([0.03, 0.1, 0.5])
    for block in source.page.blocks:
        is_cut = True
        for line, text in zip(block.lines, block.line_texts, strict=True):
            if is_cut:
                chains.append([])
            chains[-1] += line
            is_cut = bool(rng.random() < (0.6 if ends_sentence(text) else rate))
    return source._replace(page=source.page.with_blocks(build_blocks(source.page, chains)))


def rasterize_figures(source: LabelledPage) -> LabelledPage:
    """Turn each figure and formula into an image, whose words come from OCR without a style."""
    page, (roles, paragraphs) = source.page, source.labels.T
    is_drawn = np.isin(roles, [ROLES.index('figure'), ROLES.index('formula')])
    if not is_drawn.any() or page.styles is None or page.graphics is None:
        return source
    boxes = compute_bounding_boxes(page.polygons)
    images = [
        merge_boxes(boxes[is_drawn & (paragraphs == paragraph)], np.array([0])) + _IMAGE_MARGINS
        for paragraph in np.unique(paragraphs[is_drawn])
    ]
    styles = [None if drawn else style for drawn, style in zip(is_drawn, page.styles, strict=True)]
    graphics = np.concatenate([page.graphics, *images])
    return source._replace(page=replace(page, styles=styles, graphics=graphics))


def _fit_to_ink(page: Page) -> np.ndarray:
    """Shrink boxes that are as tall as their font."""
    boxes = compute_bounding_boxes(page.polygons).astype(float)
    heights = boxes[:, 3] - boxes[:, 1]
    boxes[:, 1] += heights * [0.15 if ASCENDER.search(text) else 0.35 for text in page.texts]
    boxes[:, 3] -= heights * [0.03 if DESCENDER.search(text) else 0.2 for text in page.texts]
    return boxes
