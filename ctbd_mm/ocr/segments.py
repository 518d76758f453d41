"""A recognized line as a sequence of words and of phrases in other scripts."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ctbd_mm.ocr.recognizer_network import Frames
from ctbd_mm.ocr.rectification import CROP_HEIGHT
from ctbd_mm.ocr.script_classifier import Span
from ctbd_mm.ocr.scripts import CURRENCY_SIGNS, ICON, LATIN_LIKE_SCRIPTS, SCRIPTS
from ctbd_mm.structures.blocks import UNSPACED

MIN_SCRIPT_PROBABILITY, MIN_ICON_PROBABILITY = 0.7, 0.9
_CHARACTER_WIDTH = CROP_HEIGHT / 1.8  # typical, in columns
_LATIN_WORD = re.compile('[A-Za-z]+')
_MIN_GAP_FRAMES = 4  # a gap this wide is a space even if the recognizer emits none


class Segment(NamedTuple):
    """A word of the built-in recognizer, or a phrase in another script.

    Args:
        text: The built-in recognizer's output.
        script: A key of `SCRIPTS`, or None where `text` is final.
        start: Its first column in the line's crop.
        stop: The column after its last.
        score: The mean probability of its characters, or the probability of `script`.
        character_count: With wide characters counted twice. An estimate if `script` is set.
        gap: The width in columns of the space on its left, or 0 if there is none.
    """

    text: str
    script: str | None
    start: int
    stop: int
    score: float
    character_count: float
    gap: int = 1


def count_characters(text: str) -> int:
    """Count the characters other than spaces, and wide ones twice, except forms of ASCII."""
    wide = UNSPACED.findall(unicodedata.normalize('NFKC', text))
    return len(text) - text.count(' ') + len(wide)


def build_segments(
    frames: Frames, spans: Sequence[Span], is_space: np.ndarray, frame_width: float
) -> list[Segment]:
    """Cut a line into segments, from left to right.

    Args:
        frames: The recognizer's output.
        spans: The script classifier's spans, which cover all frames.
        is_space: (T,) mask of the frames that the script classifier puts between words.
        frame_width: Columns of the line's crop per frame.
    """
    characters = np.array(frames.characters, object)
    spaces = frames.positions[characters == ' ']
    segments, previous_stop = [], 0
    for span in spans:
        is_reliable = span.probability >= MIN_SCRIPT_PROBABILITY
        script = span.label if is_reliable and _is_other_script(span, spans, frames) else None
        sign = span.label if is_reliable and span.label in CURRENCY_SIGNS else None
        breaks = [] if script or sign else [*_find_word_breaks(span, spaces, is_space)]
        for start, stop in pairwise([span.start, *sorted(set(breaks)), span.stop]):
            selected = (frames.positions >= start) & (frames.positions < stop) & (characters != ' ')
            text = sign or ''.join(characters[selected])
            if span.label == ICON and span.probability >= MIN_ICON_PROBABILITY:
                text = ''.join(character for character in text if not character.isalpha())
            if not text and not script:
                continue
            has_space = (np.abs(spaces - start) <= 1).any()
            if len(inked := start + np.flatnonzero(~is_space[start:stop])):
                start, stop = int(inked[0]), int(inked[-1]) + 1
            gap = max(round((start - previous_stop) * frame_width), int(has_space))
            count: float = count_characters(text)
            if script:
                count = max(count, (stop - start) * frame_width / _CHARACTER_WIDTH)
            score = span.probability if script or sign else float(frames.scores[selected].mean())
            columns = round(start * frame_width), round(stop * frame_width)
            segments.append(Segment(text, script, *columns, score, count, gap))
            previous_stop = stop
    return _restore_latin_words(_merge_split_words(segments))


def _restore_latin_words(segments: list[Segment]) -> list[Segment]:
    """Remove another script from the middle of a Latin word, where it is a decorative letter."""
    restored = list(segments)
    for index in range(1, len(segments) - 1):
        left, middle, right = segments[index - 1 : index + 2]
        is_enclosed = not (left.script or right.script or middle.gap or right.gap)
        if (
            middle.script
            and middle.text
            and is_enclosed
            and _LATIN_WORD.fullmatch(left.text + middle.text + right.text)
        ):
            restored[index] = middle._replace(script=None, character_count=len(middle.text))
    return restored


def _merge_split_words(segments: Sequence[Segment]) -> list[Segment]:
    """Assign a whole word to a script that resembles Latin if a part of it is in that script."""
    merged = list(segments[:1])
    for segment in segments[1:]:
        left = merged[-1]
        other, latin = (left, segment) if left.script else (segment, left)
        is_one_word = segment.gap == 0 and not latin.script and latin.text.isalpha()
        if is_one_word and other.script in LATIN_LIKE_SCRIPTS:
            count = left.character_count + segment.character_count
            merged[-1] = Segment(
                left.text + segment.text,
                other.script,
                left.start,
                segment.stop,
                other.score,
                count,
                left.gap,
            )
        else:
            merged.append(segment)
    return merged


def _is_other_script(span: Span, spans: Sequence[Span], frames: Frames) -> bool:
    """Reject short spans that are more likely decorative letters or a fragment of a bad crop."""
    same_script = [other for other in spans if other.label == span.label]
    if span.label not in SCRIPTS or not all(other.is_short for other in same_script):
        return span.label in SCRIPTS
    inside = np.any([other.contains(frames.positions) for other in same_script], axis=0)
    own_scores, other_scores = frames.scores[inside], frames.scores[~inside]
    if len(other_scores) > 1:
        return bool(other_scores.mean() >= 0.9)
    is_recognized = len(own_scores) >= 3 and own_scores.mean() >= 0.9
    return span.probability >= 0.9 and (span.label in LATIN_LIKE_SCRIPTS or not is_recognized)


def _find_word_breaks(span: Span, spaces: np.ndarray, is_space: np.ndarray) -> Iterator[int]:
    """Yield the frames inside `span` with an emitted space or in the middle of a wide gap."""
    runs = np.flatnonzero(np.diff(is_space, prepend=False, append=False)).reshape(-1, 2)
    centers = runs[runs[:, 1] - runs[:, 0] >= _MIN_GAP_FRAMES].sum(1) // 2
    return (
        frame for frame in [*spaces.tolist(), *centers.tolist()] if span.start < frame < span.stop
    )
