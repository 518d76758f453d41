"""Recognition of the text inside polygons, in either direction, with its scripts identified."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ctbd_mm.geometry.overlaps import build_shapes
from ctbd_mm.geometry.resizing import resize_image
from ctbd_mm.ocr.decoding import (
    MIN_LISTED_WORD_LENGTH,
    Hypotheses,
    normalize_word,
    select_hypothesis,
    sum_by_word,
)
from ctbd_mm.ocr.recognizer_network import FRAME_WIDTH, Frames, run_recognizer
from ctbd_mm.ocr.rectification import (
    WORD_MARGINS,
    measure_text_size,
    rectify_crop,
    reverse_direction,
)
from ctbd_mm.ocr.script_classifier import Span, classify_frames, find_space_frames, segment_frames
from ctbd_mm.ocr.scripts import BUILT_IN, LATIN_LIKE_SCRIPTS, SCRIPTS, UPSIDE_DOWN
from ctbd_mm.ocr.segments import Segment, build_segments, count_characters

MIN_CONFIDENT_SCORE = 0.9
# In characters per text height of length. Print has about 2.
MIN_DENSITY = 0.7
# In lower text, the script classifier mistakes blur for other scripts.
MIN_SCRIPT_HEIGHT, MIN_SHORT_SCRIPT_HEIGHT = 10, 14
MIN_WORD_SCRIPT_PROBABILITY = 0.95
# A tight crop has larger glyphs than the recognizer needs, and time is proportional to width.
WORD_WIDTH_SCALE = 0.8
# A less probable word is read again with wide margins, since its polygon often cuts a letter off.
MIN_WORD_PROBABILITY, WIDE_WORD_MARGINS = 0.8, (0.3, 0.25)
MIN_REFINED_SCORE = 0.5  # a word with less is rarely text


@dataclass(frozen=True, eq=False)
class RecognitionResult:
    """The text in one polygon.

    Args:
        polygon: (K, 2) along the top of the upright glyphs from the left, and back.
        segments: From left to right.
        margins: The margins with which `rectify_crop` made the crop.
        upside_down_ratio: The part of the crop that the script classifier saw upside down.
        hypotheses: For a word, the alternative texts.
    """

    polygon: np.ndarray
    segments: tuple[Segment, ...]
    margins: tuple[float, float] = (0, 0)
    upside_down_ratio: float = 0
    hypotheses: Hypotheses = field(default_factory=dict)

    @cached_property
    def text(self) -> str:
        """The text, with U+FFFD for each segment in another script."""
        parts = (' ' * (s.gap > 0) + ('\ufffd' if s.script else s.text) for s in self.segments)
        return ' '.join(''.join(parts).split())

    @cached_property
    def character_count(self) -> float:
        return sum(segment.character_count for segment in self.segments)

    @cached_property
    def score(self) -> float:
        total = sum(segment.score * segment.character_count for segment in self.segments)
        return total / max(self.character_count, 1e-9)

    @cached_property
    def height(self) -> float:
        return measure_text_size(self.polygon)[1]

    @cached_property
    def aspect_ratio(self) -> float:
        return measure_text_size(self.polygon)[0] / self.height

    @cached_property
    def direction(self) -> np.ndarray:
        """The unit vector from the left end of the upright text to its right end."""
        half = len(self.polygon) // 2
        chord = self.polygon[[half - 1, half]].mean(0) - self.polygon[[0, -1]].mean(0)
        return chord / max(float(np.hypot(*chord)), 1e-9)

    @property
    def evidence(self) -> float:
        """An estimate of the number of correct characters."""
        return self.character_count * self.score**3

    @property
    def is_confident(self) -> bool:
        is_dense = self.character_count >= MIN_DENSITY * self.aspect_ratio
        return is_dense and self.score >= MIN_CONFIDENT_SCORE

    @property
    def has_other_script(self) -> bool:
        return any(segment.script for segment in self.segments)


@dataclass(frozen=True, eq=False)
class Recognizer:
    """Recognizes text in one image.

    Args:
        image: (H, W, 3) uint8 RGB.
        requested_scripts: Keys of `SCRIPTS` that the user expects.
    """

    image: np.ndarray
    requested_scripts: Collection[str] = ()

    def __call__(self, polygon: np.ndarray, is_word: bool = False) -> RecognitionResult:
        """Recognize a text polygon, in its most probable direction."""
        result = self._recognize_oriented(polygon, is_word)
        return self._refine_word(result) if is_word else result

    def _recognize_oriented(self, polygon: np.ndarray, is_word: bool) -> RecognitionResult:
        """Other directions are tried only where the first is doubtful."""
        result = self.recognize_as_given(polygon, is_word)
        is_vertical = abs(result.direction[1]) > abs(result.direction[0])
        is_narrow_glyph = is_vertical and len(polygon) == 4 and result.aspect_ratio < 3
        if is_narrow_glyph and (len(result.text) <= 1 or not result.is_confident):
            upright = self.recognize_as_given(np.roll(polygon, 1, 0), is_word)
            if upright.is_confident and upright.text.isascii():
                return upright
        if result.upside_down_ratio > 0.3 or (is_vertical and not result.is_confident):
            other = self.recognize_as_given(reverse_direction(polygon), is_word)
            if _is_reversed_better(result, other, is_vertical):
                return other
        return result

    def recognize_as_given(self, polygon: np.ndarray, is_word: bool = False) -> RecognitionResult:
        margins, width_scale = (WORD_MARGINS, WORD_WIDTH_SCALE) if is_word else ((0, 0), 1)
        crop = rectify_crop(self.image, polygon, margins)
        crop = resize_image(crop, np.array([crop.shape[1] * width_scale, len(crop)]))
        frames = run_recognizer(crop)
        logits = classify_frames(frames.features)
        spans = segment_frames(logits, self.requested_scripts)
        height = measure_text_size(polygon)[1]
        spans = [
            span if _is_plausible(span, height, is_word) else span._replace(probability=0)
            for span in spans
        ]
        if any(span.label in SCRIPTS and span.probability for span in spans):
            frames = _recognize_built_in_spans(crop, frames, spans)
        segments = build_segments(
            frames, spans, find_space_frames(logits), FRAME_WIDTH / width_scale
        )
        upside_down = sum(span.stop - span.start for span in spans if span.label == UPSIDE_DOWN)
        hypotheses = frames.decode_hypotheses() if is_word else {}
        return RecognitionResult(
            polygon, tuple(segments), margins, upside_down / spans[-1].stop, hypotheses
        )

    def _refine_word(self, word: RecognitionResult) -> RecognitionResult:
        """Choose a doubtful word's text from its own crop, a wider crop and the word list."""
        # A text that is no hypothesis was corrected by the script classifier, and is final.
        probability = sum_by_word(word.hypotheses).get(normalize_word(word.text), 1)
        if (
            probability >= MIN_WORD_PROBABILITY
            or word.score < MIN_REFINED_SCORE
            or word.character_count < MIN_LISTED_WORD_LENGTH
            or word.has_other_script
        ):
            return word
        text, probability = select_hypothesis([word.hypotheses, self._read_wide(word.polygon)])
        count = count_characters(text)
        score = max(word.score, probability ** (1 / max(count, 1)))
        segment = Segment(text, None, word.segments[0].start, word.segments[-1].stop, score, count)
        return replace(word, segments=(segment,))

    def _read_wide(self, polygon: np.ndarray) -> Hypotheses:
        crop = rectify_crop(self.image, polygon, WIDE_WORD_MARGINS)
        return run_recognizer(crop).decode_hypotheses()


def build_result_shapes(results: Iterable[RecognitionResult]) -> np.ndarray:
    """Return the results' polygons as an array of Shapely geometries."""
    return build_shapes(result.polygon for result in results)


def _is_plausible(span: Span, text_height: float, is_word: bool) -> bool:
    """Reject other scripts where blur or ornament is the more likely cause."""
    if span.label not in SCRIPTS:
        return True
    if text_height < (MIN_SHORT_SCRIPT_HEIGHT if span.is_short else MIN_SCRIPT_HEIGHT):
        return False
    # The word detector also fires on ornaments, which the line detector ignores.
    is_long_enough = not span.is_short or span.label in LATIN_LIKE_SCRIPTS
    return not is_word or (is_long_enough and span.probability >= MIN_WORD_SCRIPT_PROBABILITY)


def _recognize_built_in_spans(crop: np.ndarray, frames: Frames, spans: Sequence[Span]) -> Frames:
    """Recognize the built-in spans alone: beside another script, the network drops letters."""
    parts = []
    for span in spans:
        inside = span.contains(frames.positions)
        part = (
            np.array(frames.characters, object)[inside],
            frames.positions[inside],
            frames.scores[inside],
        )
        if span.label == BUILT_IN:
            alone = run_recognizer(
                crop[:, span.start * FRAME_WIDTH : (span.stop + 1) * FRAME_WIDTH]
            )
            if alone.scores.sum() > part[2][part[0] != ' '].sum():
                positions = np.minimum(alone.positions + span.start, span.stop - 1)
                part = np.array(alone.characters, object), positions, alone.scores
        parts.append(part)
    characters, positions, scores = map(np.concatenate, zip(*parts, strict=True))
    return frames._replace(characters=characters.tolist(), positions=positions, scores=scores)


def _is_reversed_better(
    given: RecognitionResult, other: RecognitionResult, is_vertical: bool
) -> bool:
    if other.has_other_script and other.upside_down_ratio < 0.3 < given.upside_down_ratio:
        return True
    if is_vertical:
        return other.evidence > given.evidence
    return other.is_confident and other.evidence > given.evidence
