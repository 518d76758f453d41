import subprocess
import sys

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file, save_file
from typesetting import typeset

from ctbd_mm import BlockLinker
from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.linker.model.weights import BUNDLED_WEIGHTS, PREFIX
from ctbd_mm.synthesis.layouts import KINDS, generate_layout

link = BlockLinker()


def link_texts(*arguments, **options):
    return [block.text for block in link(*arguments, **options)]


COLUMNS = [
    (0, 0, 'The garden opens at/nine and closes just/before dark.'),
    (270, 0, 'Dogs are welcome/on a lead in the/lower meadow.'),
]
MESSAGES = [text.replace('/', ' ') for _, _, text in COLUMNS]


def test_link_separates_columns_with_shared_baselines():
    boxes, texts = typeset(*COLUMNS)
    blocks = link(boxes, texts)
    assert [block.text for block in blocks] == MESSAGES
    assert [block.indices for block in link(boxes)] == [list(range(10)), list(range(10, 20))]
    polygon = shapely.Polygon(blocks[0].polygon)
    assert all(polygon.covers(shapely.box(*boxes[index])) for index in blocks[0].indices)
    assert all(0.5 < block.score <= 1 for block in blocks)


@pytest.mark.parametrize('angle', [-0.4, 0.25])
def test_link_separates_rotated_columns(angle):
    boxes, texts = typeset(*COLUMNS)
    rotation = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    assert link_texts(np.array(parse_polygons(boxes)) @ rotation, texts) == MESSAGES


def test_link_accepts_lines_as_units():
    lines = [
        (x, 27 * row, line) for x, _, text in COLUMNS for row, line in enumerate(text.split('/'))
    ]
    boxes = [[x, y, x + 11 * len(line), y + 20] for x, y, line in lines]
    assert link_texts(boxes, [line for _, _, line in lines]) == MESSAGES


def test_link_separates_list_items():
    items = ['Lemon cake', 'Baked apple with cream', 'Fruit salad', 'Black coffee']
    assert link_texts(*typeset(*((0, 47 * row, item) for row, item in enumerate(items)))) == items


def test_link_starts_right_to_left_columns_on_right():
    columns = (
        (0, 0, 'ברוכים הבאים אל/העיר העתיקה שלנו'),
        (260, 0, 'הכניסה לגן דרך/השער הצפוני בלבד'),
    )
    boxes, texts = typeset(*columns)
    assert link_texts(boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1], texts) == [
        text.replace('/', ' ') for _, _, text in columns
    ]


def test_link_reads_vertical_japanese_without_spaces():
    columns = {200: '明日は海へ行', 172: 'きます', 80: '入口はこちら'}
    boxes = [
        [x, 21.5 * row, x + 20, 21.5 * row + 20]
        for x, text in columns.items()
        for row in range(len(text))
    ]
    assert link_texts(boxes, list(''.join(columns.values()))) == [
        '明日は海へ行きます',
        '入口はこちら',
    ]


def test_link_joins_letters_into_words():
    letters = [(15 * index, letter) for index, letter in enumerate('FIRE EXIT') if letter != ' ']
    assert link_texts(
        [[x, 0, x + 13, 20] for x, _ in letters], [letter for _, letter in letters]
    ) == ['FIRE EXIT']


def test_link_accepts_engine_result_and_image_types(tmp_path):
    boxes, texts = typeset(*COLUMNS)
    easyocr = [
        (quad.tolist(), text, 0.9) for quad, text in zip(parse_polygons(boxes), texts, strict=True)
    ]
    image = Image.new('RGB', (500, 100), 'white')
    image.save(tmp_path / 'page.png')
    for source in (None, image, np.asarray(image), tmp_path / 'page.png'):
        assert link_texts(easyocr, image=source) == MESSAGES


def test_link_with_different_colors_lowers_block_score():
    boxes, texts = typeset((20, 20, 'MARLOW TENNANT/BRISCO HALDEN'))

    def score_single_block(foreground, background):
        image = np.full((90, 200, 3), 255, np.uint8)
        image[44:] = background
        stripes = np.arange(200) % 9 < 3
        image[23:37, stripes], image[50:64, stripes] = 0, foreground
        blocks = link(boxes, texts, image)
        return blocks[0].score if len(blocks) == 1 else 0

    assert score_single_block(0, 255) > score_single_block((255, 255, 0), (0, 0, 160)) + 0.1


@pytest.mark.parametrize(('seed', 'kind'), list(enumerate(KINDS)))
def test_link_is_invariant_to_order_vertices_offset_and_scale(seed, kind):
    layout, random = generate_layout(kind, seed), np.random.default_rng(seed)
    scale = np.exp(random.uniform(np.log(0.01), np.log(300)))
    order, offset = random.permutation(len(layout.texts)), random.uniform(-5000, 5000, 2)
    changed = [
        np.roll(layout.polygons[unit], random.integers(4), 0)[:: random.choice([1, -1])] * scale
        + offset
        for unit in order
    ]
    blocks = link(changed, [layout.texts[unit] for unit in order])
    expected = link(layout.polygons, layout.texts)
    assert [order[block.indices].tolist() for block in blocks] == [
        block.indices for block in expected
    ]
    assert [block.score for block in blocks] == pytest.approx(
        [block.score for block in expected], abs=1e-3
    )


POINTS = st.tuples(st.integers(0, 6), st.integers(0, 6))


@pytest.mark.filterwarnings('error')
@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.lists(st.lists(POINTS, min_size=2, max_size=6), min_size=1, max_size=8), st.text(max_size=3)
)
def test_link_keeps_degenerate_polygons(polygons, text):
    polygons += polygons[:2]
    blocks = link(polygons, [text] * len(polygons), np.zeros((6, 6, 3), np.uint8))
    assert sorted(index for block in blocks for index in block.indices) == list(
        range(len(polygons))
    )
    assert all(0 <= block.score <= 1 and len(block.polygon) >= 3 for block in blocks)


def test_link_is_independent_of_chunk_size(monkeypatch):
    layout = generate_layout('form', 0)
    whole = link(layout.polygons, layout.texts)
    monkeypatch.setattr('ctbd_mm.linker.features.graph._EDGES_PER_CHUNK', 70)
    monkeypatch.setattr('ctbd_mm.linker.features.candidates._PAIRS_PER_CHUNK', 90)
    chunked = link(layout.polygons, layout.texts)
    assert [block.indices for block in chunked] == [block.indices for block in whole]
    assert [block.score for block in chunked] == pytest.approx(
        [block.score for block in whole], abs=1e-4
    )


def test_link_keeps_zero_area_word_in_order():
    boxes, texts = typeset(COLUMNS[0])
    boxes[1, [1, 3]] = 10
    assert link_texts(boxes, texts) == MESSAGES[:1]


def test_block_scores_are_ranked_and_calibrated():
    right, wrong = [], []
    for seed in range(30):
        layout = generate_layout(['map', 'sign', 'form'][seed % 3], seed)
        for block in link(layout.polygons, layout.texts):
            (right if block.indices in layout.chains else wrong).append(block.score)
    assert np.greater.outer(right, wrong).mean() > 0.85
    assert np.mean(right + wrong) == pytest.approx(len(right) / len(right + wrong), abs=0.1)
    assert len(right) > 4 * len(wrong)


@pytest.mark.parametrize('nothing', [[], np.zeros((0, 4, 2)), None, [None]])
def test_link_without_units_returns_no_blocks(nothing):
    assert link(nothing) == []


@pytest.mark.parametrize(
    ('polygons', 'texts', 'cause'),
    [
        ([[0, 0, 9, 9]], ['a', 'b'], 'len\\(texts\\) must equal len\\(polygons\\): got 2 and 1'),
        ([[0, 0, 9, 9]], 'a', 'one string per unit'),
        ([[0, 0, 9, 9]], [7], 'text 0: expected a string'),
        ([[0, 0, 9, np.nan]], None, 'unit 0: a coordinate is NaN'),
    ],
)
def test_link_with_bad_input_names_cause(polygons, texts, cause):
    with pytest.raises(InputError, match=cause):
        link(polygons, texts)


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        ({'format_version': torch.tensor(99)}, 'linker format 99'),
        ({'unit_norm.bias': torch.zeros(3)}, 'unit_norm.bias'),
        ({'unit_norm.bias': torch.full((64,), torch.nan)}, 'NaN'),
    ],
)
def test_load_with_invalid_checkpoint_names_cause(tmp_path, change, cause):
    weights = load_file(BUNDLED_WEIGHTS) | {PREFIX + key: value for key, value in change.items()}
    save_file(weights, tmp_path / 'other.safetensors')
    with pytest.raises(InputError, match=f'other.safetensors.*{cause}'):
        BlockLinker(tmp_path / 'other.safetensors')


def test_link_does_not_import_torch():
    assert BUNDLED_WEIGHTS.stat().st_size <= 8_000_000
    program = (
        'import sys, ctbd_mm; ctbd_mm.BlockLinker()([[0, 0, 9, 9]]);'
        'print({"torch", "mmengine", "cv2"} & set(sys.modules))'
    )
    assert subprocess.check_output([sys.executable, '-c', program], text=True).strip() == 'set()'
