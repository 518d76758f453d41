"""The pixels of a PDF page that show text which its text layer lacks."""

from dataclasses import dataclass, replace

import numpy as np

from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.readers.pdf.drawings import cluster_boxes
from ctbd_mm.io.readers.pdf.objects import (
    TEXT,
    PageObjects,
    expand_boxes,
    find_overlaps,
    merge_boxes,
)
from ctbd_mm.io.readers.pdf.regions import list_candidate_regions
from ctbd_mm.io.readers.pdf.rendering import Raster, Renderer, choose_ocr_scale, measure_resolution
from ctbd_mm.io.readers.pdf.text_detection import detect_text_bands
from ctbd_mm.io.readers.pdf.text_layer import TextLayer

# In pixels: the long side of a region that is tested for text, and the limits for that of its page.
_DETECTION_REGION_SIDE, _DETECTION_PAGE_SIDES = 500, (1300, 3300)
# The estimated number of letters that starts OCR: in general; in a logo's position; beside an OCR
# layer, which always misses a little.
_MIN_LETTERS, _MIN_LOGO_LETTERS, _MIN_UNTRANSCRIBED_LETTERS = 5, 50, 30
_MIN_ALIGNED_RATIO = 0.5  # of an OCR layer's words that lie on a line of text
_STAMP_MARGIN = 0.1  # of the page's height
_LOGO_MARGIN, _MAX_LOGO_WIDTH = 0.13, 0.25  # of the page's height and width
_TEXT_HEIGHT = 11  # in pixels, of the smaller lines in a figure that is rendered for OCR
_MAX_ENLARGEMENT = 2
_MAX_FIGURE_GAP, _FIGURE_MARGIN = 40, 6  # in points


@dataclass
class OcrRequest:
    """Pixels to recognize.

    Args:
        rasters: They show only `regions`, without the text that the text layer gives.
        regions: (R, 4) boxes in display coordinates.
        is_scan: Whether the regions are the page's main content, not figures or single words.
        is_unpainted: For each word of the text layer, whether the rasters show its ink.
        is_replaced: For each word of the text layer, whether OCR is to replace it.
    """

    rasters: list[Raster]
    regions: np.ndarray
    is_scan: bool
    is_unpainted: np.ndarray
    is_replaced: np.ndarray

    def describe(self) -> str:
        """The requested text, for an error message."""
        x0, y0, x1, y1 = merge_boxes(self.regions)
        cause = (
            'without a reliable text layer' if self.is_replaced.any() else 'without a text layer'
        )
        return f'the text {cause} in the region [{x0:.0f}, {y0:.0f}, {x1:.0f}, {y1:.0f}]'


def request_whole_page(
    renderer: Renderer, objects: PageObjects, layer: TextLayer
) -> OcrRequest | None:
    """All that the page shows, in place of its text layer; None if it is blank."""
    raster = renderer.render_for_ocr(objects)
    if raster.pixels.min() == raster.pixels.max():
        return None
    is_word = np.ones(len(layer.page.texts), bool)
    return OcrRequest([raster], np.array([[0, 0, *renderer.size]]), True, ~is_word, is_word)


def request_ocr(renderer: Renderer, objects: PageObjects, layer: TextLayer) -> OcrRequest | None:
    """Scans, images with text, text drawn as paths, and words in wrongly mapped fonts."""
    regions = list_candidate_regions(objects, renderer.size)
    if not (len(regions) or layer.is_unreliable.any()):
        return None
    if layer.is_unreliable.all():
        return request_whole_page(renderer, objects, layer)
    word_boxes = compute_bounding_boxes(layer.page.polygons)
    letter_counts, scales = np.reshape(
        [_measure_unread_text(renderer, objects, box, layer, word_boxes) for box in regions],
        (-1, 2),
    ).T
    has_text, is_scan = _select_regions(regions, letter_counts, renderer.size, layer, word_boxes)
    if not (has_text.any() or layer.is_unreliable.any()):
        return None

    replaced_boxes = word_boxes[layer.is_unreliable]
    heights = (replaced_boxes[:, 2:] - replaced_boxes[:, :2]).min(1)
    is_text = objects.types == TEXT
    is_shown = np.zeros(is_text.sum(), bool)
    is_shown[find_overlaps(objects.boxes[is_text], replaced_boxes)[0]] = True
    omitted = objects.handles[is_text][~is_shown].tolist()
    if is_scan:
        boxes = np.array([[0, 0, *renderer.size]])
        resolutions = [measure_resolution(objects, box) or 0 for box in regions[has_text]]
        scale = choose_ocr_scale(renderer.size, max(resolutions) or scales[has_text].max())
        rasters = [renderer.render(boxes[0], scale, omitted, annotations=False)]
    else:
        boxes = np.vstack([regions[has_text], expand_boxes(replaced_boxes, 0.1 * heights)])
        # A word's box is about twice as high as its lowercase letters.
        scales = np.append(scales[has_text], 2.5 * _TEXT_HEIGHT / heights.clip(min=1))
        rasters = _render_boxes(renderer, boxes, scales, omitted)
    return OcrRequest(rasters, boxes, is_scan, layer.is_unpainted, layer.is_unreliable)


def _measure_unread_text(
    renderer: Renderer,
    objects: PageObjects,
    box: np.ndarray,
    layer: TextLayer,
    word_boxes: np.ndarray,
) -> tuple[float, float]:
    """About how many letters `box` shows besides the text layer's, and the scale that they need."""
    min_scale, max_scale = (side / max(renderer.size) for side in _DETECTION_PAGE_SIDES)
    scale = min(max(_DETECTION_REGION_SIDE / (box[2:] - box[:2]).max(), min_scale), max_scale)
    resolution = measure_resolution(objects, box) or np.inf
    omitted = objects.handles[objects.types == TEXT].tolist()
    raster = renderer.render(box, min(scale, resolution), omitted, gray=True, annotations=False)
    if not len(bands := detect_text_bands(raster.pixels)):
        return 0, scale
    band_boxes = raster.convert_to_points(bands[:, :4])
    heights, word_heights = (
        (boxes[:, 2:] - boxes[:, :2]).min(1) for boxes in (band_boxes, word_boxes)
    )
    # A word of like size transcribes the ink under it or casts it as a shadow, unlike a stamp.
    band_ids, word_ids = find_overlaps(band_boxes, word_boxes)
    unread = np.delete(bands[:, 4], band_ids[word_heights[word_ids] < 3.5 * heights[band_ids]])
    transcribing = np.intersect1d(
        find_overlaps(word_boxes, box[None])[0], np.flatnonzero(layer.is_unpainted)
    )
    if np.isin(transcribing, word_ids).sum() < _MIN_ALIGNED_RATIO * len(transcribing):
        # A misplaced OCR layer transcribes ink that it does not cover.
        unread = np.concatenate(
            [unread, [-2 * sum(len(layer.page.texts[index]) for index in transcribing)]]
        )
    text_scale = _TEXT_HEIGHT / np.sort(heights)[len(heights) // 4]
    return unread.sum(), min(text_scale, _MAX_ENLARGEMENT * resolution)


def _select_regions(
    regions: np.ndarray,
    letter_counts: np.ndarray,
    size: tuple[float, float],
    layer: TextLayer,
    word_boxes: np.ndarray,
) -> tuple[np.ndarray, bool]:
    """Whether each region is to be recognized, and whether they are the page's main content."""
    left, top, right, bottom = (regions / np.tile(size, 2)).T
    is_logo = (right - left < _MAX_LOGO_WIDTH) & (
        (bottom < _LOGO_MARGIN) | (top > 1 - _LOGO_MARGIN)
    )
    min_counts = np.where(is_logo, _MIN_LOGO_LETTERS, _MIN_LETTERS)
    min_counts[find_overlaps(regions, word_boxes[layer.is_unpainted])[0]] = (
        _MIN_UNTRANSCRIBED_LETTERS
    )
    has_text, is_plain = letter_counts >= min_counts, min_counts == _MIN_LETTERS
    areas = (right - left) * (bottom - top)
    is_in_margin = np.abs(word_boxes[:, 1::2].mean(1) / size[1] - 0.5) > 0.5 - _STAMP_MARGIN
    if is_in_margin.all() and (is_large := is_plain & (areas > 0.5)).any():
        return has_text | is_large, True  # even if the scan is faint or handwritten
    if has_text.any():  # a short word is too little to start OCR, but not to join in
        has_text |= is_plain & (letter_counts > 0)
    is_main_content = letter_counts[has_text].sum() > sum(map(len, layer.page.texts))
    return has_text, bool(is_main_content and areas[has_text].sum() > 0.5)


def _render_boxes(
    renderer: Renderer, boxes: np.ndarray, scales: np.ndarray, omitted: list[int]
) -> list[Raster]:
    """A raster for each cluster of `boxes`, white between them, at the finest of their `scales`."""
    rasters = []
    for cluster in cluster_boxes(boxes, _MAX_FIGURE_GAP):
        _, members = find_overlaps(cluster[None], boxes)
        scale = min(scales[members].max(initial=0.1), choose_ocr_scale(renderer.size, np.inf))
        raster = renderer.render(
            expand_boxes(cluster, _FIGURE_MARGIN), scale, omitted, annotations=False
        )
        pixels = np.full_like(raster.pixels, 255)
        for x0, y0, x1, y1 in raster.convert_to_pixels(boxes[members]).tolist():
            pixels[y0:y1, x0:x1] = raster.pixels[y0:y1, x0:x1]
        rasters.append(replace(raster, pixels=pixels))
    return rasters
