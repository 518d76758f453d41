import numpy as np
import pytest

from ctbd_mm.ocr.recognizer_network import Frames
from ctbd_mm.ocr.script_classifier import Span
from ctbd_mm.ocr.scripts import BUILT_IN
from ctbd_mm.ocr.segments import build_segments, count_characters


@pytest.mark.parametrize(('text', 'expected'), [('a b', 2), ('駅前', 4), ('\uff12\uff15', 2)])
def test_count_characters_doubles_only_ideographs_and_kana(text, expected):
    assert count_characters(text) == expected


@pytest.mark.parametrize(
    ('text', 'expected'), [('Communication', None), ('Co mun cation', 'Armenian')]
)
def test_build_segments_has_no_other_script_inside_latin_word(text, expected):
    frames = Frames(list(text), 3 * np.arange(13), np.ones(13), np.zeros(0), np.zeros(0))
    spans = [Span(BUILT_IN, 0, 7, 1), Span('Armenian', 7, 18, 1), Span(BUILT_IN, 18, 39, 1)]
    segments = build_segments(frames, spans, np.zeros(39, bool), 8)
    assert [segment.script for segment in segments] == [None, expected, None]
