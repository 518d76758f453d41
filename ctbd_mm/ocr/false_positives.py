"""Removal of the texture, ornaments and icons that were recognized as text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from ctbd_mm.geometry.overlaps import compute_coverage_ratios
from ctbd_mm.ocr.recognition import MIN_CONFIDENT_SCORE, RecognitionResult, build_result_shapes
from ctbd_mm.structures.blocks import UNSPACED

# On a photo, a line that is not confident needs detected words on this much of its area.
MIN_WORD_COVERAGE = 0.15
# What the recognizer makes of an icon: an ideograph, a circled digit or a geometric shape.
_ICON_TEXT = re.compile(f'{UNSPACED.pattern}|[①-⑳△▽□○]')
MIN_ISOLATED_IDEOGRAPH_SCORE, MIN_ISOLATED_SCRIPT_SCORE = 0.99, 0.96
MAX_ORNAMENT_LENGTH = 10  # in characters


def remove_texture(
    lines: Sequence[RecognitionResult], word_polygons: np.ndarray
) -> list[RecognitionResult]:
    """Remove the doubtful lines in which the word detector finds nothing."""
    coverage = compute_coverage_ratios(build_result_shapes(lines), shapely.polygons(word_polygons))
    return [
        line
        for line, ratio in zip(lines, coverage, strict=True)
        if ratio >= MIN_WORD_COVERAGE or line.score >= MIN_CONFIDENT_SCORE or line.has_other_script
    ]


def remove_ornaments(
    lines: Sequence[RecognitionResult], words: Sequence[RecognitionResult], is_photo: bool
) -> tuple[list[RecognitionResult], list[RecognitionResult]]:
    """Remove a word, or a photo's short doubtful line, if nothing else is in its script."""
    counts = Counter(segment.script for unit in (*lines, *words) for segment in unit.segments)

    def is_isolated(unit: RecognitionResult) -> bool:
        return any(segment.script and counts[segment.script] == 1 for segment in unit.segments)

    return (
        [
            line
            for line in lines
            if not (is_photo and is_isolated(line))
            or line.character_count > MAX_ORNAMENT_LENGTH
            or len(line.segments) > 1
            or line.score >= MIN_ISOLATED_SCRIPT_SCORE
        ],
        [word for word in words if not is_isolated(word)],
    )


def remove_icons(units: Sequence[RecognitionResult]) -> list[RecognitionResult]:
    """Remove doubtful isolated ideographs and shapes from an image with only Latin words."""
    texts = [segment.text for unit in units for segment in unit.segments]
    if any(len(UNSPACED.findall(text)) > 1 for text in texts) or not any(
        re.match('[A-Za-z]{2}', text) for text in texts
    ):
        return list(units)
    cleaned = (
        replace(
            unit,
            segments=tuple(
                segment
                for segment in unit.segments
                if segment.script
                or not _ICON_TEXT.fullmatch(segment.text)
                or segment.score >= MIN_ISOLATED_IDEOGRAPH_SCORE
            ),
        )
        for unit in units
    )
    return [unit for unit in cleaned if unit.text]
