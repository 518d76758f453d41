from itertools import pairwise

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.datasets.layouts import MixLayouts, VaryLayout
from ctbd_mm.geometry.polygons import compute_bounding_boxes, parse_polygons
from ctbd_mm.structures.blocks import join_texts
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts import KINDS, generate_layout, regrouping, variation

NOTICE = Page(
    parse_polygons([[0, 0, 40, 20], [44, 0, 124, 20], [0, 26, 60, 46], [300, 0, 340, 20]]),
    ['No', 'dogs', 'yet', 'Up'],
    chains=[[0, 1, 2], [3]],
)


def get_block_texts(layout):
    return [join_texts(layout.texts[unit] for unit in chain) for chain in layout.chains]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(list(KINDS)), st.integers(0, 2**31 - 1), st.booleans())
def test_vary_layout_keeps_every_unit_in_one_chain(kind, seed, whole_lines):
    np.random.seed(seed)
    vary = VaryLayout(
        most_units=60,
        line_rate=0.4,
        character_rate=0.5,
        missing_unit_rate=0.5,
        disguise_rate=0.5,
        fragment_rate=0.3,
        stray_rate=0.3,
        regroup_rate=0.5,
        missing_block_rate=0.3,
    )
    layout = vary({'layout': generate_layout(kind, seed, whole_lines)})['layout']
    assert sorted(np.concatenate(layout.chains)) == list(
        range(len(parse_polygons(layout.polygons)))
    )
    assert len(layout.texts) == len(layout.polygons)
    assert layout.appearance is None or layout.appearance.shape == (len(layout.texts), 8)


def test_generate_layout_is_deterministic_for_a_seed():
    first, again, other = (generate_layout('form', seed) for seed in (1, 1, 2))
    assert first.texts == again.texts != other.texts
    assert np.array_equal(np.concatenate(first.polygons), np.concatenate(again.polygons))


def test_merge_into_lines_keeps_block_texts_and_covers_words():
    lines = variation.merge_into_lines(NOTICE, np.random.default_rng(0))
    assert lines.texts == ['No dogs', 'yet', 'Up']
    assert get_block_texts(lines) == get_block_texts(NOTICE)
    assert compute_bounding_boxes(lines.polygons)[0] == pytest.approx([0, 0, 124, 20], abs=1e-3)


def test_split_into_characters_keeps_word_order():
    letters = variation.split_into_characters(NOTICE, np.random.default_rng(0))
    assert get_block_texts(letters) == ['N o d o g s y e t', 'U p']
    middles = [polygon.mean(0)[0] for polygon in letters.polygons[:6]]
    assert middles == pytest.approx([10, 30, 54, 74, 94, 114])


def test_crop_page_keeps_complete_blocks():
    crops = {
        tuple(get_block_texts(variation.crop_page(NOTICE, np.random.default_rng(seed), 1)))
        for seed in range(30)
    }
    assert crops == {('No dogs yet',), ('Up',)}


def test_cropping_and_regrouping_keep_the_order_of_the_units():
    page = generate_layout('newspaper', 0, whole_lines=True)
    page.texts = list(map(str, np.argsort(np.concatenate(page.chains))))
    crop = variation.crop_page(page, np.random.default_rng(0), 30)
    regrouped = regrouping.add_grouping_errors(crop, np.random.default_rng(4))
    ranks = [int(regrouped.texts[unit]) for chain in regrouped.chains for unit in chain]
    assert ranks == sorted(ranks) and 30 <= len(ranks) < len(page.texts)
    assert regrouped.page_order and regrouped.chains != crop.chains


def test_split_paragraphs_splits_at_indent_after_sentence_end():
    lines = [(0, 200, 'It rained.'), (0, 200, 'Then it'), (0, 90, 'stopped.'), (15, 200, 'We left')]
    boxes = [[left, 12 * row, right, 12 * row + 10] for row, (left, right, _) in enumerate(lines)]
    region = Page(parse_polygons(boxes), [text for *_, text in lines], chains=[[0, 1, 2, 3]])
    assert regrouping.split_paragraphs(region).chains == [[0, 1, 2], [3]]


def test_latin_words_in_right_to_left_line_run_left_to_right():
    steps = {True: [], False: []}
    for seed in range(40):
        page = generate_layout('both_directions', seed)
        x, y = np.array([polygon.mean(0) for polygon in page.polygons]).T
        latin = [any('a' <= letter <= 'z' for letter in text.lower()) for text in page.texts]
        other = [any('\u05d0' <= letter <= '\u06ff' for letter in text) for text in page.texts]
        for a, b in (link for chain in page.chains for link in pairwise(chain)):
            if abs(y[a] - y[b]) < 0.4 and ((latin[a] and latin[b]) or (other[a] and other[b])):
                steps[latin[a]].append(x[b] > x[a])
    assert np.mean(steps[True]) > 0.98 and np.mean(steps[False]) < 0.02


def test_mix_layouts_keeps_block_texts_without_overlap():
    np.random.seed(0)
    mix = MixLayouts(rate=1)
    assert get_block_texts(mix({'layout': NOTICE})['layout']) == get_block_texts(NOTICE)
    for _ in range(20):
        page = mix({'layout': NOTICE})['layout']
        assert get_block_texts(page) == get_block_texts(NOTICE) * 2
        own, other = (
            shapely.multipoints(np.vstack(half)) for half in np.split(np.array(page.polygons), 2)
        )
        assert own.envelope.disjoint(other.envelope)
