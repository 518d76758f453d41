"""The files in golden/ were written by the first release: what it computed must not change."""

import json
from pathlib import Path

import numpy as np
import pytest
from mmocr.registry import MODELS

import ctbd_mm.models  # noqa: F401
from ctbd_mm import BlockLinker
from ctbd_mm.checkpoints import load_weights
from ctbd_mm.geometry.polygons import pack_points, parse_polygons
from ctbd_mm.linker.features.candidates import propose_edges
from ctbd_mm.linker.features.graph import extract_edge_features, extract_node_features
from ctbd_mm.linker.features.nodes import build_unit_nodes
from ctbd_mm.linker.pipeline import link_pages
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.structures.page import Page

GOLDEN = Path(__file__).parent / 'golden'
PAGES = {
    page['kind']: page
    for page in map(json.loads, (GOLDEN / 'pages.jsonl').read_text('utf-8').splitlines())
}


@pytest.mark.parametrize('kind', ['sign', 'ring', 'east_asian'])
def test_features_match_first_release(kind):
    page, golden = PAGES[kind], np.load(GOLDEN / 'features.npz')
    on_one_page = np.zeros(len(page['texts']), int)
    appearance = golden.get(f'{kind}.looks')
    outlines = pack_points(parse_polygons(page['polygons']))
    nodes, units = build_unit_nodes(*outlines, page['texts'], appearance, on_one_page)
    edges = propose_edges(nodes, 7, 14)
    assert units[[edges.sources, edges.targets]].tolist() == golden[f'{kind}.pairs'].tolist()
    actual = {
        'tokens': nodes.text_features.tokens,
        'nodes': extract_node_features(nodes),
        'edges': extract_edge_features(nodes, edges),
    }
    for name, table in actual.items():
        expected = golden[f'{kind}.{name}']
        np.testing.assert_allclose(table[:, : expected.shape[1]], expected, atol=4e-3, err_msg=name)


@pytest.mark.parametrize('kind', PAGES)
def test_link_with_format_1_weights_matches_first_release(kind):
    page = PAGES[kind]
    blocks = BlockLinker(GOLDEN / 'format_1.safetensors')(page['polygons'], page['texts'])
    actual = sorted([block.indices, block.score] for block in blocks)
    assert actual == [[chain, pytest.approx(score, abs=1e-3)] for chain, score in page['blocks']]


def test_linker_head_adopts_sizes_of_format_1_weights():
    model = MODELS.build(dict(type='ContextualBlockDetector', link_head=dict(type='LinkerHead')))
    load_weights(model, GOLDEN / 'format_1.safetensors')
    page = PAGES['map']
    preprocessed = PreprocessedPage.from_page(Page(parse_polygons(page['polygons']), page['texts']))
    (blocks,) = link_pages(model.eval().link_head.network, [preprocessed])
    assert sorted(block.indices for block in blocks) == [chain for chain, _ in page['blocks']]
