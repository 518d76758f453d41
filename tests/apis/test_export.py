from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from mmengine.registry import init_default_scope
from mmocr.registry import MODELS
from mmocr.structures import TextDetDataSample

from ctbd_mm.apis.export import export_detector, load_model
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError
from ctbd_mm.io.images import load_image
from ctbd_mm.ocr.word_detection import GRAPH, LINE_WEIGHTS, WEIGHTS, detect_text, load_detector
from tools import export_mobile, export_onnx

ROOT = Path(__file__).resolve().parents[2]
BOARD = load_image(ROOT / 'demo' / 'board.jpg')
# The R50 config's bottlenecks, frozen batch norm and group norm, with fewer and narrower layers.
SMALL_R50 = {
    'model.detector.backbone.init_cfg': None,
    'model.detector.backbone.base_channels': 4,
    'model.detector.neck.in_channels': [32, 64, 128],
    'model.detector.encoder.num_layers': 1,
    'model.detector.head.num_layers': 1,
    'model.link_head': None,
}


def detect_with_torch(model, rgb):
    sample = TextDetDataSample(metainfo={'img_shape': rgb.shape[:2]})
    inputs = [torch.from_numpy(rgb[..., ::-1].copy()).permute(2, 0, 1)]
    batch = model.data_preprocessor({'inputs': inputs, 'data_samples': [sample]})
    with torch.no_grad():
        features = model.detector.extract_features(batch['inputs'], batch['data_samples'])
        return model.detector.detect(features, batch['data_samples'])[0]


def assert_export_matches_torch(path, model, rgb):
    expected, actual = detect_with_torch(model, rgb), detect_text(rgb, path, max(rgb.shape[:2]))
    assert len(actual.scores) == len(expected) > 10
    np.testing.assert_allclose(actual.scores, expected.scores, atol=1e-3)
    np.testing.assert_allclose(actual.polygons, expected.polygons, atol=0.1)
    assert actual.line_map is None


@pytest.mark.parametrize(
    ('config', 'options', 'long_side'),
    [('drformer_tiny.py', {}, 256), ('drformer_r50_ctw.py', SMALL_R50, 1600)],
)
def test_export_detector_with_checkpoint_matches_torch(tmp_path, config, options, long_side):
    head_options = {'model.detector.head.score_threshold': 0, 'model.detector.head.num_queries': 20}
    cfg = load_config(config, cfg_options=options | head_options)
    init_default_scope('mmocr')
    torch.manual_seed(0)
    model = MODELS.build(cfg.model).eval()
    for weight in model.parameters():  # several layers start at zero
        weight.data += 0.02 * torch.randn_like(weight)
    torch.save(model.state_dict(), tmp_path / 'model.pth')
    export_detector(cfg, tmp_path / 'model.pth', tmp_path / 'model.onnx')
    assert load_detector(tmp_path / 'model.onnx').settings.long_side == long_side
    for rgb in BOARD[64:224, 32:288], BOARD[:320, 320:512]:
        assert_export_matches_torch(tmp_path / 'model.onnx', model, rgb)


def test_export_tool_on_dense_page_adds_queries_as_torch_does(tmp_path):
    config = tmp_path / 'few_queries.py'
    base = str(ROOT / 'configs' / 'drformer_mobile.py')
    config.write_text(f'_base_ = {base!r}\nmodel = dict(detector=dict(head=dict(num_queries=4)))\n')
    export_onnx.main([str(config), 'none', str(tmp_path / 'model.onnx')])
    model = load_model(load_config(config), None)
    assert_export_matches_torch(tmp_path / 'model.onnx', model, BOARD[:320, :672])
    blank = np.full((40, 300, 3), 255, np.uint8)
    assert len(detect_text(blank, tmp_path / 'model.onnx').scores) == 0
    with pytest.raises(SystemExit, match='exists'):
        export_onnx.main([str(config), 'none', str(tmp_path / 'model.onnx')])


@pytest.mark.parametrize(
    ('config', 'long_side', 'message'),
    [
        ('cute_tiny.py', None, 'of type DQDETR'),
        ('drformer_tiny.py', None, 'checkpoint'),
        ('drformer_mobile.py', 0, 'at least 32 pixels'),
    ],
)
def test_export_detector_with_invalid_input_raises(tmp_path, config, long_side, message):
    with pytest.raises(InputError, match=message):
        export_detector(config, None, tmp_path / 'model.onnx', long_side)
    assert not list(tmp_path.iterdir())


def test_export_mobile_reproduces_the_bundled_weight_files(tmp_path, monkeypatch):
    # Tracing is slow, and test_mobile.py compares the bundled graph with torch.
    monkeypatch.setattr(export_mobile, 'build_onnx_model', lambda *_, **__: onnx.ModelProto())
    torch.save(
        load_model(load_config('mobile_lines.py'), None).state_dict(), tmp_path / 'model.pth'
    )
    arguments = [str(tmp_path / 'model.pth'), str(tmp_path / 'export')]
    export_mobile.main(arguments)
    for path in WEIGHTS, LINE_WEIGHTS:
        assert (tmp_path / 'export' / path.name).read_bytes() == path.read_bytes()
    with pytest.raises(InputError, match='exists'):
        export_mobile.main(arguments)


def test_load_detector_with_invalid_file_raises_with_its_name(tmp_path):
    value = onnx.helper.make_tensor_value_info('x', onnx.TensorProto.FLOAT, [1])
    graph = onnx.helper.make_graph([], 'identity', [value], [value])
    opsets = [onnx.helper.make_opsetid('', 17)]
    onnx.save(onnx.helper.make_model(graph, ir_version=9, opset_imports=opsets), tmp_path / 'other')
    (tmp_path / 'truncated').write_bytes(GRAPH.read_bytes()[:1000])
    (tmp_path / 'directory').mkdir()
    for name in 'other', 'truncated', 'directory', 'missing':
        with pytest.raises(InputError, match=name):
            load_detector(tmp_path / name)
