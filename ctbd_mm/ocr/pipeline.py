"""From an image to a page of text units."""

from pathlib import Path

import cv2
import numpy as np

from ctbd_mm.geometry.polygons import rotate_polygons_with_image
from ctbd_mm.ocr.fusion import fuse_lines_and_words
from ctbd_mm.ocr.multiscale import detect_lines_multiscale, is_photo, select_detector_side
from ctbd_mm.ocr.recognition import RecognitionResult, Recognizer
from ctbd_mm.ocr.tesseract import parse_languages
from ctbd_mm.ocr.transcription import transcribe_results
from ctbd_mm.ocr.word_detection import detect_text
from ctbd_mm.structures.blocks import UNSPACED
from ctbd_mm.structures.page import Page

_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
# A rotated copy of a larger image costs too much memory for the accuracy that it gains.
_MAX_ROTATED_PIXELS = 50_000_000


def recognize_image(
    image: np.ndarray,
    lang: str | None = None,
    detector: str | Path | None = None,
    lines_only: bool = False,
) -> Page:
    """Detect and recognize the text units of an image.

    Args:
        image: (H, W, 3) uint8 RGB.
        lang: Tesseract languages to prefer, such as `rus+eng`.
        detector: An exported word detector. None is the bundled one.
        lines_only: Skip the word detector, and never enlarge `image`.

    Returns:
        A page in the pixels of `image`.
    """
    requested = parse_languages(lang)
    height, width = image.shape[:2]
    units = _recognize_units(Recognizer(image, requested.by_script), detector, lines_only)
    quarter_turns = _estimate_quarter_turns(units)
    is_rotated = quarter_turns > 0 and width * height <= _MAX_ROTATED_PIXELS
    if is_rotated:  # both detectors are more accurate on upright text
        image = cv2.rotate(image, _ROTATIONS[quarter_turns])
        units = _recognize_units(Recognizer(image, requested.by_script), detector, lines_only)
    transcripts, errors = transcribe_results(image, units, requested)
    polygons = [unit.polygon for unit in units]
    directions = np.array(
        [
            unit.direction @ [1, 1j] * (-1 if transcript.right_to_left else 1)
            if unit.is_confident and unit.character_count >= 2
            else 0j
            for unit, transcript in zip(units, transcripts, strict=True)
        ],
        complex,
    )
    if is_rotated:
        polygons = rotate_polygons_with_image(polygons, image.shape[1::-1], quarter_turns)
        directions *= 1j**quarter_turns
    return Page(
        [polygon.round(1) for polygon in polygons],
        [transcript.text for transcript in transcripts],
        [transcript.score for transcript in transcripts],
        size=(width, height),
        angle=90.0 * quarter_turns if quarter_turns else None,
        directions=np.column_stack([directions.real, directions.imag]),
        errors=errors,
    )


def _recognize_units(
    recognizer: Recognizer, detector: str | Path | None, lines_only: bool
) -> list[RecognitionResult]:
    if lines_only:
        return fuse_lines_and_words(
            detect_lines_multiscale(None, recognizer), np.zeros((0, 4, 2)), np.zeros(0), recognizer
        )
    long_side = None if detector else select_detector_side(recognizer.image)
    detections = detect_text(recognizer.image, detector, long_side)
    line_quads = detect_lines_multiscale(detections, recognizer)
    return fuse_lines_and_words(
        line_quads, detections.polygons, detections.scores, recognizer, is_photo(recognizer.image)
    )


def _estimate_quarter_turns(units: list[RecognitionResult]) -> int:
    """Return the text's clockwise rotation in quarter turns if nearly all of it agrees, else 0."""
    votes = np.zeros(4)
    for unit in units:
        turns = round(np.angle(unit.direction @ [1, 1j]) / (np.pi / 2)) % 4
        # Chinese and Japanese also run downward on an upright page.
        if turns == 1 and 3 * len(UNSPACED.findall(unit.text)) > len(unit.text):
            turns = 0
        votes[turns] += unit.character_count * unit.is_confident
    return int(votes.argmax()) if votes.max() >= max(0.8 * votes.sum(), 8) else 0
