import numpy as np

from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.ocr.fusion import fuse_lines_and_words
from ctbd_mm.ocr.recognition import RecognitionResult
from ctbd_mm.ocr.segments import Segment


def fuse(line_words, words, is_photo=False, detection_score=0.5):
    """Fuse one line of (text, left, right, score) with words that map a box to (text, score).

    The line is 48 pixels high, so that its crop's columns are x coordinates. Returns the sorted
    texts, and the number of recognized words.
    """
    stops = [0, *(right for _, _, right, _ in line_words)]
    line_segments = tuple(
        Segment(text, None, left, right, score, len(text), left - previous)
        for (text, left, right, score), previous in zip(line_words, stops, strict=False)
    )
    recognized = []

    def recognize(polygon, is_word=False):
        if not is_word:
            return RecognitionResult(polygon, line_segments)
        text, score = words[tuple(polygon[[0, 2]].ravel())]
        recognized.append(text)
        return RecognitionResult(polygon, (Segment(text, None, 0, 48, score, len(text)),))

    boxes = np.array([(0, 0, stops[-1], 48), *words], float)
    quads = convert_boxes_to_quads(boxes)
    scores = np.full(len(words), detection_score)
    units = fuse_lines_and_words(quads[:1], quads[1:], scores, recognize, is_photo)
    return sorted(unit.text for unit in units), len(recognized)


WORDS = {(0, 0, 120, 48): ('FRESH', 0.99), (130, 0, 250, 48): ('BREAD', 0.99)}


def test_fuse_keeps_line_with_more_evidence():
    assert fuse([('"FRESH,', 0, 120, 0.97), ('BREAD"', 130, 250, 0.97)], WORDS)[0] == [
        '"FRESH, BREAD"'
    ]


def test_fuse_replaces_line_with_less_evidence():
    assert fuse([('FRSH', 0, 120, 0.9), ('BRD', 130, 250, 0.9)], WORDS)[0] == ['BREAD', 'FRESH']


def test_fuse_skips_words_under_reliable_line_and_suppresses_duplicates():
    others = {(0, 99, 90, 130): ('DAILY', 0.99), (5, 99, 60, 130): ('DAI', 0.99)}
    line = [('FRESH', 0, 120, 0.99), ('BREAD', 130, 250, 0.99)]
    assert fuse(line, WORDS | others) == (['DAILY', 'FRESH BREAD'], 2)


def test_fuse_keeps_confident_words_of_replaced_line():
    line = [('FR', 0, 120, 0.5), ('£BREAD', 130, 250, 0.99), ('70%', 260, 330, 0.99)]
    words = WORDS | {(260, 0, 330, 48): ('703', 0.85)}
    assert fuse([*line, ('2', 340, 370, 0.99)], words)[0] == ['2', '70%', 'FRESH', '£BREAD']


def test_fuse_splits_line_at_wide_gap():
    line = [('Green', 0, 100, 1), ('tea', 110, 170, 1), ('4.50', 220, 300, 1)]
    assert fuse(line, {})[0] == ['4.50', 'Green tea']


def test_fuse_removes_doubtful_ideograph_only_without_cjk_text():
    line = [('自', 0, 40, 0.8), ('Home', 50, 150, 1)]
    assert fuse(line, {})[0] == ['Home']
    assert fuse([*line, ('主页', 160, 240, 1)], {})[0] == ['自 Home 主页']


def test_fuse_photo_gives_line_text_to_matching_words_without_recognizing_them():
    line = [('FRESH,', 0, 120, 0.99), ('BREAD!', 130, 250, 0.99)]
    assert fuse(line, WORDS, is_photo=True) == (['BREAD!', 'FRESH,'], 0)
    assert fuse([*line, ('2', 260, 280, 0.99)], WORDS, is_photo=True) == (['FRESH, BREAD! 2'], 0)


def test_fuse_keeps_reliable_line_against_crossing_word_with_equal_evidence():
    assert fuse([('47', 0, 48, 0.99)], {(0, 0, 40, 200): ('41', 0.99)})[0] == ['47']


def test_fuse_keeps_doubtful_word_only_with_high_detection_score():
    line, words = [('FRESH', 0, 120, 0.99)], {(0, 99, 90, 130): ('Daily', 0.6)}
    assert fuse(line, words, detection_score=0.5)[0] == ['FRESH']
    assert fuse(line, words, detection_score=0.9)[0] == ['Daily', 'FRESH']


def test_fuse_keeps_small_word_inside_quad_of_reliable_line():
    line, box = [('Like', 0, 120, 0.99)], (60, 36, 110, 47)
    assert fuse(line, {box: ('us on', 0.99)})[0] == ['Like', 'us on']
    assert fuse(line, {box: ('ike', 0.99)})[0] == ['Like']


def test_fuse_photo_removes_doubtful_line_without_detected_words():
    line = [('llll', 0, 120, 0.8)]
    assert fuse(line, {}, is_photo=True)[0] == []
    assert fuse(line, {})[0] == ['llll']
    assert fuse(line, {(0, 0, 120, 48): ('', 0)}, is_photo=True)[0] == ['llll']
