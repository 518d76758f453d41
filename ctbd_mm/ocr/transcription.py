"""Transcription of the segments in other scripts with Tesseract, and assembly of mixed lines."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.ocr.recognition import RecognitionResult
from ctbd_mm.ocr.recognizer_network import FRAME_WIDTH
from ctbd_mm.ocr.rectification import rectify_crop
from ctbd_mm.ocr.scripts import SCRIPTS
from ctbd_mm.ocr.segments import Segment
from ctbd_mm.ocr.tesseract import (
    RequestedModels,
    format_install_hint,
    list_installed_models,
    recognize_crops,
    select_models,
)

REPLACEMENT_CHARACTER = '\ufffd'
_PADDING = FRAME_WIDTH // 2  # columns, as a segment's ends are only known to a frame
# Built-in text that looks the same in another script.
_HOMOGLYPHS = {
    'Cyrillic': re.compile(r'[\WABCEHKMOPTXYaceopxy]+'),
    'Greek': re.compile(r'[\WABEHIKMNOPTXYZovΑ-ω]+'),
}
_LEADING_PUNCTUATION = re.compile(r'^((?:[,:;!?]|\.(?!\d))+)(.+)')


class Transcript(NamedTuple):
    """The final text of a unit in logical order, its score, and its reading direction."""

    text: str
    score: float
    right_to_left: bool = False


def transcribe_results(
    image: np.ndarray, results: Sequence[RecognitionResult], requested: RequestedModels
) -> tuple[list[Transcript], tuple[str, ...]]:
    """Complete the built-in recognizer's results. Tesseract runs once for each script.

    Args:
        image: (H, W, 3) uint8 RGB, in which `results` were recognized.
        results: The units of the image.
        requested: The models that `--lang` names. They precede the installed ones.

    Returns:
        One transcript per result, and one message per script that has unreadable text.
    """
    if requested.whole_lines and results:
        crops = [rectify_crop(image, result.polygon, result.margins) for result in results]
        outputs = recognize_crops(crops, requested.whole_lines)
        return [Transcript(text or REPLACEMENT_CHARACTER, score) for text, score in outputs], ()
    scripts = sorted(
        {s.script for result in results for s in result.segments if s.script}
        | {*requested.by_script}
    )
    installed = list_installed_models() if scripts else {}
    lines, errors = [list(result.segments) for result in results], []
    for script in scripts:
        models = requested.by_script.get(script) or select_models(script, installed)
        if models:
            lines = [_merge_segments(line, script) for line in _assign_homoglyphs(lines, script)]
        try:
            _transcribe_script(image, results, lines, script, models)
        except InputError as error:
            errors.append(f'text in {script} script is replaced by U+FFFD: {error}')
    return [assemble_line(line) for line in lines], tuple(errors)


def _assign_homoglyphs(lines: list[list[Segment]], script: str) -> list[list[Segment]]:
    """Assign words such as РЕСТОРАН to `script` where their line or the page is not Latin."""
    if not (homoglyphs := _HOMOGLYPHS.get(script)):
        return lines

    def is_ambiguous(segment: Segment) -> bool:
        return (
            not segment.script
            and _has_letters(segment)
            and bool(homoglyphs.fullmatch(segment.text))
        )

    latin_counts, script_counts = (
        [
            sum(
                s.character_count
                for s in line
                if s.script == name and _has_letters(s) and not is_ambiguous(s)
            )
            for line in lines
        ]
        for name in (None, script)
    )
    is_page_in_script = sum(script_counts) >= sum(latin_counts)
    return [
        [s._replace(script=script) if is_ambiguous(s) else s for s in line]
        if not latin_count and (script_count or is_page_in_script)
        else line
        for line, latin_count, script_count in zip(lines, latin_counts, script_counts, strict=True)
    ]


def _has_letters(segment: Segment) -> bool:
    return bool(segment.script) or any(map(str.isalpha, segment.text))


def _merge_segments(segments: Sequence[Segment], script: str) -> list[Segment]:
    """Merge segments in `script` across punctuation, and in Vietnamese across plain words."""
    separator = re.compile(r'\D*' if script == 'Vietnamese' else r'\W*')
    merged: list[Segment] = []
    for segment in segments:
        previous = max((index for index, other in enumerate(merged) if other.script), default=None)
        if (
            previous is not None
            and segment.script == merged[previous].script == script
            and separator.fullmatch(''.join(s.text for s in merged[previous + 1 :]))
        ):
            count = sum(part.character_count for part in (*merged[previous:], segment))
            merged[previous:] = [
                merged[previous]._replace(stop=segment.stop, character_count=count)
            ]
        else:
            merged.append(segment)
    return merged


def assemble_line(segments: Sequence[Segment]) -> Transcript:
    """Join segments, given from left to right and each in logical order, in logical order."""
    segments = [segment for segment in segments if segment.text]
    signs = [_get_direction_sign(segment) for segment in segments]
    right_to_left = np.dot(signs, [segment.character_count for segment in segments]) < 0
    # As in Unicode's bidirectional algorithm, a number between two segments of one direction
    # takes it, and any other takes the line's.
    base = -1 if right_to_left else 1
    left, right = (
        [*accumulate(ordered, lambda last, sign: sign or last, initial=base)][1:]
        for ordered in (signs, signs[::-1])
    )
    signs = [a if a == b else base for a, b in zip(left, right[::-1], strict=True)]
    runs = []
    for sign, group in groupby(zip(signs, segments, strict=True), lambda pair: pair[0]):
        members = [segment for _, segment in group]
        parts = [part for s in members for part in (' ' * (s.gap > 0), s.text)]
        if right_to_left:  # punctuation follows a word on its left
            parts[1::2] = [
                s.text if s.script else _LEADING_PUNCTUATION.sub(r'\2\1', s.text) for s in members
            ]
        runs += [parts[0], ''.join(parts[1:][::sign])]
    total = sum(segment.character_count for segment in segments)
    score = sum(segment.score * segment.character_count for segment in segments) / max(total, 1)
    return Transcript(' '.join(''.join(runs[::base]).split()), score, bool(right_to_left))


def _get_direction_sign(segment: Segment) -> int:
    """-1 for right-to-left letters, 1 for others, 0 for a segment with no letters."""
    if segment.script:
        return -1 if SCRIPTS[segment.script].right_to_left else 1
    return int(_has_letters(segment))


def _transcribe_script(
    image: np.ndarray,
    results: Sequence[RecognitionResult],
    lines: Sequence[list[Segment]],
    script: str,
    models: str | None,
) -> None:
    """Replace the texts of the segments in `script`, in place, and raise if any is unreadable."""
    targets, crops = [], []
    for result, line in zip(results, lines, strict=True):
        if indices := [index for index, segment in enumerate(line) if segment.script == script]:
            crop = rectify_crop(image, result.polygon, result.margins)
            crops += [
                crop[:, max(line[index].start - _PADDING, 0) : line[index].stop + _PADDING]
                for index in indices
            ]
            targets += [(line, index) for index in indices]
    if not targets:
        return
    for line, index in targets:
        line[index] = line[index]._replace(text=REPLACEMENT_CHARACTER)
    if not models:
        hint = format_install_hint(f'script-{SCRIPTS[script].code}')
        raise InputError(f'no Tesseract model is installed; {hint}')
    outputs = recognize_crops(crops, models)
    for (line, index), (text, score) in zip(targets, outputs, strict=True):
        if text:
            line[index] = line[index]._replace(text=unicodedata.normalize('NFC', text), score=score)
    if not all(text for text, _ in outputs):
        raise InputError(f"Tesseract's model {models} found no text in it")
