"""Turn exact word boxes into those that a PDF reader or an OCR engine would give."""

from dataclasses import replace
from random import Random

import numpy as np

from ctbd_mm.geometry.polygons import compute_bounding_boxes, convert_boxes_to_quads
from ctbd_mm.structures.page import Page

SOURCES = 'pdf', 'ocr_words', 'ocr_lines'


def degrade_page(page: Page, source: str, random: Random, is_photo: bool = False) -> Page:
    """Return `page` as `source`, one of `SOURCES`, would report it. Unit indices stay the same."""
    generator = np.random.default_rng(random.getrandbits(32))
    boxes = compute_bounding_boxes(page.polygons)
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    is_rotated = (heights > 1.45 * widths) & np.array([len(text) > 2 for text in page.texts])
    sizes = np.where(is_rotated, widths, heights)
    em = float(np.median(sizes))
    if source == 'pdf':
        boxes[:, 1::2] += np.outer(sizes * ~is_rotated, [-0.5, 0.5]) * random.uniform(-0.15, 0.3)
        styles = page.styles
        if styles and random.random() < 0.2:  # font names don't always tell the weight
            styles = [style and style._replace(bold=False) for style in styles]
        return replace(page, polygons=list(convert_boxes_to_quads(boxes)), styles=styles)
    if source == 'ocr_words':
        is_short = [not text.strip('acegmnopqrsuvwxyz.,-') for text in page.texts]
        has_descender = [not set(text).isdisjoint('gjpqy(),/') for text in page.texts]
        boxes[:, 1] += sizes * np.where(is_short, 0.3, 0.08)
        boxes[:, 3] -= sizes * np.where(has_descender, 0, 0.2)
        boxes += generator.normal(0, 0.02, boxes.shape) * sizes[:, None]
    else:
        _pad_lines(page, boxes, sizes, generator)
    quads = convert_boxes_to_quads(boxes)
    rulings = None if page.rulings is None or random.random() < 0.35 else page.rulings
    if rulings is not None:
        is_detected = generator.random(len(rulings)) >= random.choice([0, 0, 0, 0.05, 0.3])
        rulings = rulings[is_detected] + generator.normal(0, 0.02 * em, (is_detected.sum(), 4))
        # Edges in the background, and strokes of large letters.
        starts = generator.uniform(
            boxes[:, :2].min(0), boxes[:, 2:].max(0), (random.choice([0, 1, 4]), 2)
        )
        steps = np.eye(2)[generator.integers(2, size=len(starts))] * random.uniform(2, 5) * em
        rulings = np.vstack([rulings, np.hstack([starts, starts + steps])])
    if is_photo or random.random() < 0.15:
        points = quads.reshape(-1, 2)
        center, extent = points.mean(0), np.ptp(points, axis=0).max() + em
        matrix = np.eye(2) + generator.normal(0, 0.012, (2, 2))
        matrix += np.array([[0, -1], [1, 0]]) * random.gauss(0, 0.03 if is_photo else 0.012)
        keystone = generator.normal(0, 0.07 if is_photo else 0.01, 2) / extent

        def warp(values: np.ndarray) -> np.ndarray:
            centered = values.reshape(-1, 2) - center
            return (centered @ matrix / (1 + centered @ keystone)[:, None]).reshape(values.shape)

        quads, rulings = warp(quads), None if rulings is None else warp(rulings)
        if source == 'ocr_words':
            quads = convert_boxes_to_quads(np.hstack([quads.min(1), quads.max(1)]))
    return replace(page, polygons=list(quads), styles=None, rulings=rulings)


def _pad_lines(
    page: Page, boxes: np.ndarray, sizes: np.ndarray, generator: np.random.Generator
) -> None:
    """Pad each line as a detector does, and close the gaps that it would not split at."""
    lines = [line for block in page.blocks for line in block.lines]
    padding = generator.uniform(0, 0.25) * np.array([0.7, 1, 0.7, 1]) + generator.normal(
        0, 0.05, (len(lines), 4)
    )
    order = np.concatenate(lines)
    line_ids = np.arange(len(lines)).repeat(list(map(len, lines)))
    boxes[order] += (padding * [-1, -1, 1, 1])[line_ids] * sizes[order, None]
    before, after = order[:-1], order[1:]
    gaps = boxes[after, 0] - boxes[before, 2]
    is_joined = (line_ids[:-1] == line_ids[1:]) & (gaps > 0) & (gaps < 0.5 * sizes[after])
    boxes[before[is_joined], 2] = boxes[after[is_joined], 0]
