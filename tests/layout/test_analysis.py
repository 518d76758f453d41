"""Layout analysis with the bundled weights."""

from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
from layout_pages import PROSE, get_roles, place_blocks, typeset_pages
from safetensors.numpy import load_file, save_file

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.io.writers.markdown import to_markdown
from ctbd_mm.layout import analyze_pages
from ctbd_mm.layout.network import BUNDLED_WEIGHTS
from ctbd_mm.linker.api import BlockLinker
from ctbd_mm.linker.model.weights import BUNDLED_WEIGHTS as LINKER_WEIGHTS
from ctbd_mm.linker.pipeline import build_blocks
from ctbd_mm.structures.page import Page

REPORT = """
#set page(header: [Island Ferry Company], numbering: "1")
#set par(justify: true)
= Running the service
#prose #footnote[See the timetable of the harbour office, p. 12.] #prose
== What the crew checks
Before each trip the crew look at the following, and write the result in the log:
- Fuel and oil levels in both engines
- Life jackets under every seat
- Lamps at the bow and the stern

#prose #prose
#figure(circle(radius: 60pt, fill: gray), caption: [The route around the two islands])
#prose
$ t = d / v + sum_(i=1)^n s_i $
#prose
#pagebreak()
= Fares and tickets
#prose #prose
"""
EXPECTED_ROLES = {
    'Island Ferry Company': 'page_header',
    'Running the service': 'heading',
    'The ferry leaves': 'text',
    'What the crew': 'heading',
    'Before each trip': 'text',
    '• Life jackets': 'list_item',
    'Figure 1: The': 'caption',
    '1': 'page_footer',
}


@pytest.fixture(scope='module')
def report():
    return typeset_pages(REPORT)


def transform_page(page, matrix):
    """Return `page` as an OCR result with transformed coordinates."""
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * page.size @ matrix
    polygons = [polygon @ matrix - corners.min(0) for polygon in page.polygons]
    size = tuple(np.ptp(corners, axis=0).round().astype(int))
    return replace(page, polygons=polygons, size=size, styles=None, rulings=None, graphics=None)


@pytest.mark.parametrize('has_tags', [False, True])
def test_analyze_pages_finds_each_role_of_a_report(has_tags):
    page, _ = analyze_pages(typeset_pages(REPORT, has_tags))
    assert get_roles(page).items() >= EXPECTED_ROLES.items()
    assert [block.role for block in page.blocks if 'timetable' in block.text] == ['footnote']
    assert 'formula' in get_roles(page).values()


@pytest.mark.parametrize('angle', [0, 4, 90, 180, 270])
def test_analyze_pages_without_styles_finds_roles_at_any_rotation(report, angle):
    cos, sin = 3 * np.cos(np.radians(angle)), 3 * np.sin(np.radians(angle))
    page, _ = analyze_pages(transform_page(page, [[cos, sin], [-sin, cos]]) for page in report)
    assert get_roles(page).items() >= EXPECTED_ROLES.items()


def test_analyze_pages_with_mirrored_layout_finds_the_same_roles(report):
    mirrored, upright = (
        next(analyze_pages([transform_page(report[0], np.diag([sign, 1]))])) for sign in (-1, 1)
    )
    assert [block.role for block in mirrored.blocks] == [block.role for block in upright.blocks]


def test_analyze_pages_ranks_headings_across_pages(report):
    lines = to_markdown(analyze_pages(report)).splitlines()
    assert [line for line in lines if line.startswith('#')] == [
        '# Running the service',
        '## What the crew checks',
        '# Fares and tickets',
    ]


def test_analyze_pages_ranks_headings_of_one_style_by_their_numbers():
    source = '#show heading: set text(12pt)\n#set heading(numbering: "1.1")\n'
    source += '= Routes\n#prose\n== North route\n#prose\n=== Winter\n#prose\n= Fares\n#prose'
    (page,) = analyze_pages(typeset_pages(source))
    assert [block.heading_level for block in page.blocks if block.role == 'heading'] == [1, 2, 3, 1]


def test_analyze_pages_splits_a_heading_from_its_paragraph(report):
    page = report[1]
    header, heading, paragraph, footer = page.chains
    merged = page.with_blocks(build_blocks(page, [header, heading + paragraph, footer]))
    (result,) = analyze_pages([merged])
    assert result.chains == page.chains
    assert [block.text for block in result.blocks] == [block.text for block in page.blocks]
    assert result.blocks[1].role == 'heading'


@pytest.mark.parametrize('column_count', [1, 2, 3])
def test_analyze_pages_joins_a_paragraph_past_every_break(column_count):
    source = f"""
#set page(height: 330pt, columns: {column_count}, header: [Island Ferry Company], numbering: "1")
#set par(justify: true, first-line-indent: 1em)
#figure(circle(radius: 30pt, fill: gray), caption: [The route], placement: bottom)
#(prose * 16)"""
    pages = typeset_pages(source)
    assert len(pages) > 1
    assert (PROSE * 16).strip() in to_markdown(analyze_pages(pages)).splitlines()


def test_analyze_pages_leaves_a_sign_as_text():
    rows = [
        ('HARBOUR VIEW', 60, 40, 90),
        ('FISH RESTAURANT', 110, 150, 50),
        ('Open every day from noon until late', 70, 260, 26),
        ('Bookings 0163 2960 412', 170, 340, 26),
    ]
    boxes = [[x, y, x + 0.55 * size * len(text), y + size] for text, x, y, size in rows]
    page = Page(parse_polygons(boxes), [row[0] for row in rows], size=(768, 512))
    (result,) = analyze_pages([page.with_blocks(BlockLinker()(page))])
    assert {(block.role, block.continues) for block in result.blocks} == {('text', None)}


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('seed', range(12))
def test_analyze_pages_with_random_units_keeps_each_in_one_block(seed):
    rng, linker, pages = np.random.default_rng(seed), BlockLinker(), []
    for number in 1, 2, 3:
        unit_count = rng.choice([0, 1, 2, 40, 150])
        corners = rng.integers(0, 400, (unit_count, 2))
        boxes = np.hstack([corners, corners + rng.choice([0, 10, 60], (unit_count, 2))])
        texts = rng.choice(['', '•', '1.', 'ferry-', 'Table 2.', 'שלום', '港', PROSE], unit_count)
        page = Page(parse_polygons(boxes * rng.choice([1 / 500, 1])), texts.tolist(), number=number)
        pages.append(page.with_blocks(linker(page)))
    results = list(analyze_pages(pages))
    for page, result in zip(pages, results, strict=True):
        units = [unit for block in result.blocks for unit in block.indices]
        assert sorted(units) == list(range(len(page.polygons)))
        for index, block in enumerate(result.blocks):
            assert (block.heading_level is not None) == (block.role == 'heading')
            assert block.continues is None or block.continues < (result.number, index)


def test_analyze_pages_reads_two_pages_ahead():
    numbers, page = count(1), place_blocks((40, 40, 'The ferry leaves at seven.'))
    results = analyze_pages(replace(page, number=number) for number in numbers)
    assert [result.number for result in islice(results, 5)] == [1, 2, 3, 4, 5]
    assert next(numbers) == 8


def test_analyze_pages_rejects_other_checkpoints(tmp_path):
    with pytest.raises(InputError, match=r'linker\.safetensors: not a role checkpoint'):
        next(analyze_pages([], LINKER_WEIGHTS))
    weights = load_file(BUNDLED_WEIGHTS) | {'role_network.format_version': np.array(9)}
    save_file(weights, path := tmp_path / 'future.safetensors')
    with pytest.raises(InputError, match='role format 9; this release reads format 1'):
        next(analyze_pages([], path))
