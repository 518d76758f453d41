from collections import Counter
from itertools import groupby, product

import numpy as np
import pytest
from rendered_images import render_texts

from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.ocr.decoding import decode_hypotheses, select_hypothesis
from ctbd_mm.ocr.recognition import Recognizer


@pytest.mark.parametrize('seed', range(5))
def test_decode_hypotheses_equals_sum_over_all_alignments(seed):
    alphabet = ['', 'a', 'b']
    probabilities = np.random.default_rng(seed).dirichlet([5] * 3, 4)
    expected = Counter()
    for path in product(range(3), repeat=4):
        text = ''.join(alphabet[label] for label, _ in groupby(path))
        expected[text] += probabilities[range(4), path].prod()
    assert decode_hypotheses(probabilities, alphabet) == pytest.approx(expected, abs=1e-3)


def test_decode_hypotheses_of_flat_distribution_is_not_empty():
    assert decode_hypotheses(np.full((3, 1000), 0.001), ['', *map(str, range(999))])


def test_select_hypothesis_weights_listed_word():
    text, probability = select_hypothesis([{'SOUARE': 0.7, 'SQUARE': 0.1}])
    assert (text, probability) == ('SQUARE', pytest.approx(3 / (3 + 0.7 + 0.2)))


@pytest.mark.parametrize(
    ('hypotheses', 'expected'),
    [
        ({'Bleue': 0.98, 'Blue': 0.02}, 'Bleue'),
        ({'tête,': 0.6, 'tete': 0.4}, 'tête,'),
        ({'Hôtel': 0.6, 'Hotel': 0.4}, 'Hôtel'),
        ({'1983': 0.6, '1988': 0.4}, '1983'),
        ({'A5': 0.6, 'AS': 0.4}, 'A5'),
    ],
)
def test_select_hypothesis_keeps_confident_names_diacritics_and_codes(hypotheses, expected):
    assert select_hypothesis([hypotheses])[0] == expected


def test_select_hypothesis_sums_views():
    assert select_hypothesis([{'Zorb': 0.6, 'Zorba': 0.4}, {'Zorba': 0.9}])[0] == 'Zorba'


def test_recognizer_restores_letters_that_polygon_cuts_off():
    pytest.importorskip('rapidocr')
    counts = Counter()
    for word in ['STUDENT', 'MARATHON', 'RESTAURANT', 'CALIFORNIA', 'STADIUM', 'HARBOR']:
        image = render_texts({(40, 40): word}, (400, 130), 40)
        rows, columns = np.nonzero(image[..., 0] < 128)
        for cut in range(12, 22, 2):
            box = [columns.min() + cut, rows.min(), columns.max() - cut, rows.max()]
            polygon, recognizer = convert_boxes_to_quads(np.array(box, float)), Recognizer(image)
            is_right_alone = recognizer.recognize_as_given(polygon, True).text == word
            counts[is_right_alone, recognizer(polygon, True).text == word] += 1
    assert counts[False, True] >= 3
    assert counts[True, False] == 0
