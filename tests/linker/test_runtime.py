import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from mmocr.registry import MODELS
from safetensors.torch import save_file

import ctbd_mm.models  # noqa: F401
from ctbd_mm import BlockLinker
from ctbd_mm.datasets.layouts import PackLayout
from ctbd_mm.errors import InputError
from ctbd_mm.evaluation.metric import get_instance_chains
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.linker.features.neighbors import find_neighbors
from ctbd_mm.linker.model.weights import BUNDLED_WEIGHTS, PREFIX
from ctbd_mm.linker.pipeline import link_pages
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.models.linker.network import Linker
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts import generate_layout

link = BlockLinker()
LAYOUTS = [generate_layout(kind, 3) for kind in ('sign', 'ring', 'list', 'form', 'east_asian')]
PAGES = [Page(layout.polygons, layout.texts) for layout in LAYOUTS]
SIGN = [[65, 0, 220, 23], [0, 0, 51, 23]], ['PARKING', 'NO']


def dump_blocks(blocks):
    return [(b.indices, b.lines, b.text, b.polygon.tolist(), b.score) for b in blocks]


@pytest.mark.parametrize(
    'sizes', [None, dict(node_widths=(9, 14), edge_widths=(8, 4), rounds=(1, 3))]
)
def test_torch_and_onnx_runtime_give_same_blocks(sizes, tmp_path):
    torch.manual_seed(0)
    network = Linker(**sizes) if sizes else Linker.from_checkpoint(BUNDLED_WEIGHTS)
    weights = {PREFIX + name: value for name, value in network.state_dict().items()}
    save_file(weights, tmp_path / 'own.safetensors')
    exported = BlockLinker(tmp_path / 'own.safetensors').batch(PAGES)
    for onnx_blocks, torch_blocks in zip(
        exported,
        link_pages(network.eval(), list(map(PreprocessedPage.from_page, PAGES))),
        strict=True,
    ):
        assert [block.indices for block in onnx_blocks] == [block.indices for block in torch_blocks]
        assert [block.score for block in onnx_blocks] == pytest.approx(
            [b.score for b in torch_blocks], abs=1e-3
        )


def test_linker_head_orders_right_to_left_columns_as_block_linker():
    words = ['ברוכים', 'הבאים', 'אל', 'העיר', 'העתיקה', 'שלנו'] * 2
    corners = [(left - 60 * (n % 3), 27 * (n // 3)) for left in (150, 500) for n in range(6)]
    square = np.array([[0, 0], [53, 0], [53, 20], [0, 20.0]])
    polygons = [square + corner for corner in corners]
    layout = replace(
        LAYOUTS[0], polygons=polygons, texts=words, chains=[list(range(12))], appearance=None
    )
    sample = PackLayout()({'img_path': '', 'layout': layout})['data_samples']
    model = MODELS.build(dict(type='ContextualBlockDetector', link_head=dict(type='LinkerHead')))
    actual = model.eval().predict(None, [sample])[0].pred_instances
    chains = [actual.gt_indices[chain].tolist() for chain in get_instance_chains(actual)]
    assert chains == [block.indices for block in link(polygons, words)]
    assert chains == [list(range(6, 12)), list(range(6))]


def test_batch_equals_separate_calls():
    pages = [*PAGES, Page([]), PAGES[0].select([0]), *(page.select(range(2)) for page in PAGES)]
    alone = [dump_blocks(link(page)) for page in pages]
    assert list(map(dump_blocks, link.batch(pages))) == alone
    assert list(map(dump_blocks, link.batch(iter(pages[::-2])))) == alone[::-2]


def test_batch_accepts_call_arguments():
    boxes, texts = SIGN
    rows = [
        (quad.tolist(), text, 0.9) for quad, text in zip(parse_polygons(boxes), texts, strict=True)
    ]
    image = np.zeros((30, 230, 3), np.uint8)
    pages = [SIGN, [boxes, texts, image], rows, {'polygons': boxes, 'texts': texts}]
    actual = link.batch([*pages, boxes, (boxes, None), [], ([], [])])
    assert [[block.text for block in page] for page in actual] == (
        [['NO PARKING']] * 4 + [['']] * 2 + [[]] * 2
    )
    assert dump_blocks(link.batch([SIGN], [image])[0]) == dump_blocks(link(*SIGN, image))
    assert link.batch([]) == []
    with pytest.raises(InputError, match=r'page 2: len\(texts\) must equal .*: got 1 and 2'):
        link.batch([SIGN, (boxes, ['NO'])])
    with pytest.raises(InputError, match=r'len\(images\) must equal .*: got 2 and 1'):
        link.batch([SIGN], [None, None])


def test_link_with_scaled_image_keeps_input_coordinates():
    boxes = np.divide(SIGN[0], [230, 30, 230, 30])
    (block,) = link(boxes, SIGN[1], np.zeros((30, 230, 3), np.uint8))
    assert block.polygon.max(0) == pytest.approx([220 / 230, 23 / 30])


def test_link_is_independent_of_torch_state():
    expected, state = dump_blocks(link(*SIGN)), torch.get_rng_state()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast('cpu'):
            assert dump_blocks(BlockLinker()(*SIGN)) == expected
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(torch.get_rng_state(), state)


def test_block_linker_is_picklable():
    expected = dump_blocks(link(*SIGN))
    assert dump_blocks(pickle.loads(pickle.dumps(link))(*SIGN)) == expected


def test_block_is_picklable_before_polygon_access():
    boxes = np.array(SIGN[0], float)
    (block,) = link(boxes, SIGN[1])
    boxes += 100
    sent = pickle.loads(pickle.dumps(block))
    for copy in sent, replace(block, text=''), block:
        assert sorted(copy.polygon.tolist()) == [[0, 0], [0, 23], [220, 0], [220, 23]]


def test_onnx_runtime_telemetry_is_disabled():
    program = (
        'import os, ctbd_mm; ctbd_mm.BlockLinker()([[0, 0, 9, 9]]);'
        'print(os.environ["ORT_DISABLE_TELEMETRY"])'
    )
    environment = {k: v for k, v in os.environ.items() if k != 'ORT_DISABLE_TELEMETRY'}
    assert subprocess.check_output([sys.executable, '-c', program], env=environment).strip() == b'1'


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=4), st.integers(2, 40))
def test_find_neighbors_equals_brute_force(sizes, pool):
    page = np.arange(len(sizes)).repeat(sizes)
    points = np.random.default_rng(pool).random((3, len(page), 2)) @ (1, 1j)
    expected = set()
    for node in range(len(page)):
        distances = np.abs(points[None] - points[:2, node, None, None]).reshape(2, -1)
        for row in np.where(np.tile(page, 3) == page[node], distances, np.inf):
            nearest = [index % len(page) for index in row.argsort()[:pool] if row[index] < np.inf]
            expected |= {(node, target) for target in nearest if target != node}
    assert list(zip(*find_neighbors(points, 2, page, pool), strict=True)) == sorted(expected)
