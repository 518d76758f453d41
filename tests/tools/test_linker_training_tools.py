import runpy
import string
import sys
from pathlib import Path
from random import Random

import matplotlib
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

from ctbd_mm import BlockLinker
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.io.annotations import write_annotations
from ctbd_mm.linker.model.glyphs import get_glyph_shapes
from ctbd_mm.linker.model.weights import (
    BUNDLED_WEIGHTS,
    check_weights,
    load_linker,
    read_enforce_ocr_lines,
    read_weights,
)
from ctbd_mm.structures.page import Page, Unit
from ctbd_mm.synthesis import orientation_crops

TOOLS = Path(__file__).parents[2] / 'tools'
SIGN = [
    [Unit([10, 10, 60, 33], 'NO'), Unit([70, 10, 220, 33], 'PARKING')],
    [Unit([10, 70, 90, 82], 'Thanks')],
]


@pytest.fixture
def run_tool(monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, 'argv', [name, *map(str, arguments)])
        runpy.run_path(str(TOOLS / name), run_name='__main__')

    return run


@pytest.fixture
def annotations(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(100, 240, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / 'sign.png')
    write_annotations(tmp_path / 'train.json', [Page.from_blocks('sign.png', 240, 100, SIGN)] * 2)
    return tmp_path / 'train.json'


def write_tiny_bert(directory, width=32):
    pieces = ['[PAD]', '[UNK]', '[CLS]', '[MASK]', 'parking', *string.ascii_lowercase]
    pieces += [f'##{letter}' for letter in string.ascii_lowercase]
    (directory / 'vocab.txt').write_text('\n'.join(pieces))
    tables = {'word': len(pieces), 'position': 128, 'token_type': 2}
    shapes = {f'embeddings.{name}_embeddings': (size, width) for name, size in tables.items()}
    shapes['embeddings.LayerNorm'] = (width,)
    for layer in (f'encoder.layer.{index}.' for index in range(6)):
        for name in 'self.query', 'self.key', 'self.value', 'output.dense':
            shapes[f'{layer}attention.{name}'] = width, width
        shapes[f'{layer}intermediate.dense'] = 4 * width, width
        shapes[f'{layer}output.dense'] = width, 4 * width
        shapes[f'{layer}output.LayerNorm'] = shapes[f'{layer}attention.output.LayerNorm'] = (width,)
    random, weights = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        weights[f'{name}.weight'] = random.normal(0, 0.1, shape).astype('f4')
        weights[f'{name}.bias'] = np.zeros(shape[0], 'f4')
    save_file(weights, directory / 'model.safetensors')


def test_average_weights_writes_mean_and_keeps_existing_file(tmp_path, run_tool):
    for name, value in ('a', 1), ('b', 4):
        save_file({'w': np.full(2, value, 'f4'), 'version': np.array(2)}, tmp_path / name)
    arguments = tmp_path / 'a', tmp_path / 'b', '--out', tmp_path / 'mean'
    run_tool('average_weights.py', *arguments)
    mean = load_file(tmp_path / 'mean')
    assert mean['w'].tolist() == [2.5, 2.5] and mean['version'].dtype == np.int64
    with pytest.raises(SystemExit):
        run_tool('average_weights.py', *arguments)


def test_label_units_transfers_blocks_and_ignores_unmatched_detections():
    label_units = runpy.run_path(str(TOOLS / 'label_detections.py'))['label_units']
    boxes = [[8, 68, 92, 84], [68, 8, 222, 35], [150, 60, 200, 90], [8, 8, 62, 35]]
    detections = Page(parse_polygons(boxes), ['Thank', 'PARKING', 'logo', 'N0'])
    page = label_units(Page.from_blocks('sign.png', 240, 100, SIGN), detections, 'sign.png')
    blocks = sorted([page.texts[unit] for unit in chain] for chain in page.chains)
    assert blocks == [['N0', 'PARKING'], ['Thank']]
    assert np.array(page.texts)[page.ignored].tolist() == ['logo']


def test_train_glyphs_writes_loadable_weights(annotations, run_tool, monkeypatch, capsys):
    font = Path(matplotlib.get_data_path(), 'fonts/ttf/DejaVuSans.ttf')
    monkeypatch.setattr(orientation_crops, '_list_fonts', lambda language: [[str(font)]])
    output = annotations.with_name('glyphs.safetensors')
    run_tool('train_glyphs.py', annotations, '--out', output, '--texts', 40, '--steps', 2)
    check_weights(read_weights(output), get_glyph_shapes(), output)
    assert 'of 3 held-out crops' in capsys.readouterr().out
    crops, quarters = orientation_crops.render_crops(Random(0))
    assert crops.shape == (2, 1, 24, 64) and crops.std() > 0.1 and set(quarters) <= {0, 1, 2, 3}


def test_train_sign_network_adds_network_and_keeps_other_weights(annotations, run_tool, capsys):
    write_tiny_bert(annotations.parent)
    output = annotations.with_name('linker.safetensors')
    options = '--encoder', annotations.parent, '--folds', 2, '--scale', 0.0005, '--jobs', 1
    run_tool('train_sign_network.py', annotations, annotations, '--out', output, *options)
    assert 'photos: held-out block F1' in capsys.readouterr().out
    weights, bundled = load_linker(output), load_linker(BUNDLED_WEIGHTS)
    assert weights['sign.encoder.norm.bias'].shape == (32,) and read_enforce_ocr_lines(output)
    np.testing.assert_allclose(weights['tokens'], bundled['tokens'], atol=1e-3)
    blocks = BlockLinker(output)([unit.polygon for unit in SIGN[0]], ['NO', 'PARKING'])
    assert sorted(index for block in blocks for index in block.indices) == [0, 1]
