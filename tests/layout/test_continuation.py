"""The rules for column and page breaks, given the roles."""

from dataclasses import replace

import numpy as np
import pytest
from layout_pages import place_blocks

from ctbd_mm.io.writers.passages import stream_passages
from ctbd_mm.layout.continuation import ContinuationTracker
from ctbd_mm.layout.fragments import measure_fragments
from ctbd_mm.layout.lines import measure_lines
from ctbd_mm.layout.repetition import collect_margin_texts, compute_repetition_features
from ctbd_mm.layout.roles import RolePrediction, apply_roles
from ctbd_mm.layout.segments import Segments, split_segments

# Both lines are 36 characters long, as in justified text.
OPENING = 'The ferry leaves the pier at seven a\nday and calls at both of the islands\n'
REST = '\nand then it returns with the mail to\nthe pier.'


def join_pages(*pages, roles=()):
    """Return the passages' texts. Each block has the next of `roles`, by default 'text'."""
    tracker, roles, results = ContinuationTracker(), iter(roles), []
    for page in pages:
        lines = measure_lines(page)
        blocks = Segments.from_starts(lines, np.flatnonzero(np.diff(lines.block_ids, prepend=-1)))
        page_roles = [next(roles, 'text') for _ in page.blocks]
        prediction = RolePrediction(blocks, page_roles, np.zeros(len(blocks), bool))
        page = apply_roles(page, prediction)
        results.append(
            page.with_blocks(tracker.link_blocks(page, measure_fragments(page, prediction)))
        )
    return [passage.text for passage in stream_passages(results)]


@pytest.mark.parametrize(
    ('last_line', 'first_line', 'is_joined'),
    [
        ('before noon, when the tide allows it', 'to land, and waits there for an hour', True),
        ('before noon, when it sets course for', 'Stone Bay and waits there for a time', True),
        ('before noon, if the tide will allow.', 'It waits at the second for some time', True),
        ('before noon, if the tide will allow.', '  It waits at the second for a while', False),
        ('before noon, as the tide allows.', 'It waits at the second for some time', False),
        ('before noon', 'It waits at the second for some time', False),
        ('before noon, with the following load', 'a) the milk from each of three farms', False),
    ],
)
@pytest.mark.parametrize('is_page_break', [False, True])
def test_link_blocks_at_break_follows_text_and_typesetting(
    last_line, first_line, is_joined, is_page_break
):
    before, after = (40, 220, OPENING + last_line), (260, 40, first_line + REST)
    pages = [place_blocks(before, after)]
    if is_page_break:
        pages = [place_blocks(before), place_blocks(after, number=2)]
    assert len(join_pages(*pages)) == (1 if is_joined else 2)


@pytest.mark.parametrize(
    ('ending', 'start', 'expected'),
    [('with a bor-', 'rowed', 'a borrowed crane'), ('with a well-', 'built', 'a well-built crane')],
)
def test_link_blocks_restores_a_hyphenated_word(ending, start, expected):
    before = 40, 220, f'{OPENING}and lifts the load there {ending}'
    (text,) = join_pages(
        place_blocks(before, (260, 40, f'{start} crane onto the deck of a boat{REST}'))
    )
    assert expected in text


@pytest.mark.parametrize(
    ('role', 'is_joined'),
    [('caption', True), ('footnote', True), ('heading', False), ('formula', False)],
)
def test_link_blocks_passes_only_what_is_outside_the_flow(role, is_joined):
    page = place_blocks(
        (40, 220, OPENING + 'before noon, when it sets course for'),
        (260, 40, 'Routes'),
        (260, 100, 'Stone Bay and waits there for a time' + REST),
    )
    assert len(join_pages(page, roles=['text', role])) == (2 if is_joined else 3)


def test_link_blocks_keeps_notices_without_periods_apart():
    page = place_blocks(
        (40, 220, 'LOST a small brown dog with one white\near that answers to the name Biscuit'),
        (260, 40, 'FRESH BREAD baked daily in the village\nand sold from the shop by the green'),
    )
    assert len(join_pages(page)) == 2


def test_link_blocks_with_missing_page_joins_nothing():
    first = place_blocks((40, 220, OPENING + 'before noon, when the tide allows it'))
    third = place_blocks((40, 40, 'to land, and waits there for an hour' + REST), number=3)
    assert len(join_pages(first, third)) == 2


@pytest.mark.parametrize(('tag_id', 'passage_count'), [(0, 1), (1, 2)])
def test_link_blocks_between_sentences_follows_the_tags(tag_id, passage_count):
    page = place_blocks(
        (40, 220, OPENING + 'before noon, if the tide will allow.'),
        (260, 40, 'It waits at the second for some time' + REST),
    )
    styles = [
        style._replace(tag_id=tag_id * (unit in page.chains[1]))
        for unit, style in enumerate(page.styles)
    ]
    assert len(join_pages(replace(page, styles=styles))) == passage_count


def test_repetition_ignores_page_numbers_but_not_position():
    def collect(footer, header_top):
        page = place_blocks((40, header_top, 'Ferries'), (40, 150, 'Body'), (40, 280, footer))
        return collect_margin_texts(split_segments(measure_lines(page)))

    features = compute_repetition_features(
        3, collect('Page 9', 10), [collect('Page 10', 10), collect('Page 11', 40)]
    )
    assert features.tolist() == [[1, 0, 1], [0.5, 0, 1], [1, 1, 1]]
