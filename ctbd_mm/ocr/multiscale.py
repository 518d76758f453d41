"""Line detection at a scale where the image's smallest text is legible."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf

import numpy as np
import shapely

from ctbd_mm.geometry.overlaps import compute_coverage_ratios
from ctbd_mm.ocr.line_detection import detect_lines, extract_line_quads
from ctbd_mm.ocr.recognition import Recognizer
from ctbd_mm.ocr.rectification import measure_text_heights
from ctbd_mm.ocr.text_regions import find_text_regions
from ctbd_mm.ocr.word_detection import Detections, load_detector

# RapidOCR's own bounds: a smaller image is enlarged, and a larger one starts at this size.
SHORT_SIDE, LONG_SIDE = 736, 2000
MAX_SCALE = 2  # more would split large print
# An image with a few large words needs only this short side.
SIGN_SHORT_SIDE, MAX_SIGN_WORD_COUNT, MIN_SIGN_WORD_HEIGHT = 512, 40, 7
# Below this scale, body text can go undetected, so another pass always follows.
MIN_RELIABLE_SCALE = 0.45
# Heights in the detector's pixels. Small lines trigger another pass; large ones survive it.
SMALL_LINE_HEIGHT, LARGE_LINE_HEIGHT = 14, 40
MAX_DETECTOR_PIXELS = 64_000_000
# The largest ratio of a photo's pixels within 8 gray levels.
MAX_PHOTO_BACKGROUND_RATIO = 0.4
# A text region is reduced until its lowest text has this height in pixels.
REGION_TEXT_HEIGHT = 20


def detect_lines_multiscale(detections: Detections | None, recognizer: Recognizer) -> np.ndarray:
    """Detect the lines of `recognizer.image`, in as many passes as its smallest text needs.

    Args:
        detections: The word detector's output. Without it, the image is never enlarged.
        recognizer: Verifies the large lines that are kept from one pass to the next.

    Returns:
        (N, 4, 2) quads as `extract_line_quads` returns them.
    """
    image = recognizer.image
    if detections is None:
        return _detect_coarse_to_fine(recognizer, min(1, LONG_SIDE / max(image.shape[:2])))
    words, _, line_map = detections
    scale = _select_initial_scale(image.shape[:2], measure_text_heights(words))
    if line_map is not None and max(line_map.shape) >= _compute_min_map_side(image):
        return _detect_lines_in_regions(recognizer, line_map, words, scale)
    return _detect_coarse_to_fine(recognizer, scale)


def select_detector_side(image: np.ndarray) -> int | None:
    """Return the word detector's long side at which its line head sees the text of a large photo.

    It is None where the detector's own size is enough, or where the line head is not used.
    """
    side = _compute_min_map_side(image)
    return ceil(side) if load_detector().settings.long_side < side < inf else None


def _detect_coarse_to_fine(
    recognizer: Recognizer, scale: float, is_measured: bool = False
) -> np.ndarray:
    """Raise `scale` while lines are small or, unless their height `is_measured`, may be missed."""
    image = recognizer.image
    max_scale = min(1, (MAX_DETECTOR_PIXELS / image[..., 0].size) ** 0.5)
    quads, large_quads = detect_lines(image, scale), np.zeros((0, 4, 2))
    while scale < 0.8 * max_scale:
        heights = scale * measure_text_heights(quads)
        is_reliable = is_measured or (scale >= MIN_RELIABLE_SCALE and len(heights) > 0)
        if is_reliable and (heights < SMALL_LINE_HEIGHT).sum() < 3:
            break
        large = [q for q in quads[heights >= LARGE_LINE_HEIGHT] if recognizer(q).is_confident]
        large_quads = np.reshape([*large_quads, *large], (-1, 4, 2))
        # A long screenshot is narrow, so an intermediate scale would save little.
        is_narrow = min(image.shape[:2]) <= LONG_SIDE
        scale = max_scale if is_narrow else max(2 * scale, MIN_RELIABLE_SCALE)
        scale = scale if scale < 0.7 * max_scale else max_scale
        quads = detect_lines(image, scale)
        coverage = compute_coverage_ratios(shapely.polygons(quads), shapely.polygons(large_quads))
        quads = quads[coverage < 0.5]
    return np.concatenate([large_quads, quads])


def is_photo(image: np.ndarray) -> bool:
    """Whether an (H, W, 3) image lacks the flat background of a scan or a screenshot."""
    step = max(image.shape) // 200 + 1
    counts = np.bincount(image[::step, ::step, 1].ravel() // 8)
    return bool(counts.max() <= MAX_PHOTO_BACKGROUND_RATIO * counts.sum())


def _compute_min_map_side(image: np.ndarray) -> float:
    """Return the long side that a line map needs to select text regions, or infinity."""
    long_side = max(image.shape[:2])
    # A larger image needs several passes anyway.
    if MIN_RELIABLE_SCALE * long_side > LONG_SIDE or not is_photo(image):
        return inf
    return MIN_RELIABLE_SCALE * min(long_side, LONG_SIDE)


def _detect_lines_in_regions(
    recognizer: Recognizer, line_map: np.ndarray, words: np.ndarray, max_scale: float
) -> np.ndarray:
    """Run the line detector only on the text regions, each at the scale that its text needs."""
    image = recognizer.image
    # The line head's quads are too coarse to recognize, but they measure the text's height.
    rough_lines = extract_line_quads((255 * line_map).astype(np.uint8), image.shape[:2])
    centers = np.concatenate([words.mean(1), rough_lines.mean(1)])
    heights = np.r_[measure_text_heights(words), measure_text_heights(rough_lines)]
    quads = [np.zeros((0, 4, 2))]
    for box in find_text_regions(line_map, words, image.shape[:2]):
        is_inside = ((centers >= box[:2]) & (centers < box[2:])).all(1)
        scale = REGION_TEXT_HEIGHT / min(heights[is_inside], default=1)
        scale = min(max(scale, max_scale / 2), max_scale)
        region = replace(recognizer, image=image[box[1] : box[3], box[0] : box[2]])
        quads.append(_detect_coarse_to_fine(region, scale, is_measured=True) + box[:2])
    return np.concatenate(quads)


def _select_initial_scale(image_shape: Sequence[int], word_heights: np.ndarray) -> float:
    min_height = min(word_heights, default=0) * SIGN_SHORT_SIDE / min(image_shape)
    is_sign = len(word_heights) <= MAX_SIGN_WORD_COUNT and min_height >= MIN_SIGN_WORD_HEIGHT
    short_side = SIGN_SHORT_SIDE if is_sign else SHORT_SIDE
    return min(max(short_side / min(image_shape), 1), MAX_SCALE, LONG_SIDE / max(image_shape))
