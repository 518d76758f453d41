from pathlib import Path

import numpy as np
import pytest
import torch
from mmocr.structures import TextDetDataSample
from scipy import ndimage

from ctbd_mm.apis.export import load_model
from ctbd_mm.apis.inferencer import ContextualBlockInferencer
from ctbd_mm.engine.jobs import run_test, run_training
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.io.images import load_image
from ctbd_mm.models.backbones.ppocr import RAPIDOCR_DETECTOR, load_rapidocr_detector
from ctbd_mm.ocr import word_detection
from ctbd_mm.ocr.engine import get_rapidocr_model_path, open_session
from ctbd_mm.synthesis.scenes import write_scenes
from demo.draw_board import FONTS, NOTICES
from tools import fit_line_head

DEMO = Path(__file__).resolve().parents[2] / 'demo'


def load_bundled_model(config='drformer_mobile.py', **options):
    return load_model(load_config(config, cfg_options=options), None)


def detect_units(model, rgb):
    sample = TextDetDataSample(metainfo={'img_shape': rgb.shape[:2]})
    inputs = [torch.from_numpy(rgb[..., ::-1].copy()).permute(2, 0, 1)]
    batch = model.data_preprocessor({'inputs': inputs, 'data_samples': [sample]})
    with torch.no_grad():
        features = model.detector.extract_features(batch['inputs'], batch['data_samples'])
        return model.detector.detect(features, batch['data_samples'])[0]


def test_load_rapidocr_detector_matches_onnx_runtime():
    rgb = load_image(DEMO / 'board.jpg')[80:240, 40:296]
    inputs = (rgb.transpose(2, 0, 1)[None] / 127.5 - 1).astype(np.float32)
    session, _ = open_session(get_rapidocr_model_path(RAPIDOCR_DETECTOR))
    (expected,) = session.run(None, {'x': inputs})
    with torch.no_grad():
        probabilities = load_rapidocr_detector()(torch.from_numpy(inputs)).sigmoid()
    assert 0.05 < expected.mean() < 0.5
    np.testing.assert_allclose(probabilities, expected, atol=1e-3)


@pytest.mark.parametrize('size', [(640, 384), (288, 640)])
def test_bundled_graph_matches_torch_in_words_and_lines(size):
    board = load_image(DEMO / 'board.jpg')
    rgb = np.vstack([board, board])[60 : 60 + size[1], 40 : 40 + size[0]]
    threshold = word_detection.load_detector().settings.score_threshold
    model = load_bundled_model(
        'mobile_lines.py', **{'model.detector.head.score_threshold': threshold}
    )
    with model.record_line_features() as maps:
        expected = detect_units(model, rgb)
    actual = word_detection.detect_text(rgb, long_side=640)
    assert len(expected) > 10
    np.testing.assert_allclose(actual.scores, expected.scores, atol=1e-3)
    np.testing.assert_allclose(actual.polygons, expected.polygons, atol=0.05)
    expected_map = model.line_head(maps)[0, 0].sigmoid().detach()
    np.testing.assert_allclose(actual.line_map, expected_map, atol=5e-3)


def test_bundled_detector_finds_each_word_and_line_once():
    found = word_detection.detect_text(load_image(DEMO / 'board.jpg'))
    lines = [line for notice in NOTICES for line in notice.lines]
    assert len(found.polygons) == len(' '.join(lines).split())
    assert ndimage.label(found.line_map > 0.3)[1] == len(lines)


def test_detect_with_more_words_than_queries_loses_none():
    rgb = load_image(DEMO / 'board.jpg')[:320, :672]
    counts = [
        len(detect_units(load_bundled_model(**{'model.detector.head.num_queries': count}), rgb))
        for count in (4, 100)
    ]
    assert counts[0] >= counts[1] - 1 >= 18


def load_small_recipe(name, directory, **options):
    """Return the training config for one generated scene, with a font that every machine has."""
    write_scenes(directory, train=2, val=1)
    options |= {'train_dataloader.dataset.indices': 1, 'val_dataloader.dataset.indices': -1}
    cfg = load_config(name, data_root=directory, work_dir=directory / 'run', cfg_options=options)
    collage = cfg.train_dataloader.dataset.pipeline[2]
    collage.update(size=192, fonts=[str(FONTS / 'DejaVuSans.ttf')], chinese_fonts=[])
    return cfg


@pytest.mark.parametrize('factor', [1, 2])
def test_fit_line_head_from_random_weights_learns_the_teachers_map(factor, tmp_path, monkeypatch):
    np.random.seed(0)
    torch.manual_seed(0)
    monkeypatch.setattr(fit_line_head, 'BATCH_SIZE', 1)
    cfg = load_small_recipe('mobile_lines.py', tmp_path, **{'model.line_head.init_cfg': None})
    model = load_model(cfg, None)
    cached = fit_line_head.cache_maps(model, cfg, 1, factor)
    fit_line_head.fit_line_head(model.line_head, cached, 80)
    *maps, target = cached[0]
    predicted, expected = model.line_head([level.float() for level in maps]) > 0, target > 0.5
    assert (predicted & expected).sum() > 0.8 * (predicted | expected).sum()


def test_training_recipe_updates_all_parts(tmp_path):
    options = {
        'train_dataloader.batch_size': 2,
        'train_cfg.max_iters': 2,
        'custom_hooks': [],
    }
    trained = run_training(
        load_small_recipe('mobile_train.py', tmp_path, **options)
    ).model.state_dict()
    initial = load_bundled_model('mobile_train.py').state_dict()
    assert trained.keys() == initial.keys()
    changed = [key for key in initial if not torch.equal(trained[key].cpu(), initial[key])]
    for prefix in 'detector.backbone', 'detector.head', 'link_head':
        assert any(key.startswith(prefix) for key in changed)


def test_inferencer_with_bundled_weights_links_curved_text():
    (found,) = ContextualBlockInferencer('drformer_mobile.py')(DEMO / 'badge.jpg')['predictions']
    centers = np.array([np.reshape(polygon, (-1, 2)).mean(0) for polygon in found['polygons']])
    upper_arc = sorted(np.flatnonzero(centers[:, 1] < 250), key=lambda unit: centers[unit, 0])
    assert len(centers) == 8
    assert found['blocks'][0]['indices'][:3] == upper_arc


def test_inheriting_config_starts_from_the_bundled_weights(tmp_path):
    write_scenes(tmp_path / 'data', train=2, val=3)
    config = tmp_path / 'mine.py'
    base = str(DEMO.parent / 'configs' / 'drformer_mobile.py')
    config.write_text(f'_base_ = {base!r}\ntrain_cfg = dict(max_iters=1)\n')
    options = {'data_root': tmp_path / 'data', 'cfg_options': {'train_dataloader.batch_size': 1}}
    before = run_test(load_config(config, work_dir=tmp_path / 'test', **options))
    runner = run_training(load_config(config, work_dir=tmp_path / 'run', **options))
    assert before['block/unit_F1'] > 70
    bundled = load_bundled_model().state_dict()
    changes = [(w.cpu() - bundled[key]).abs().max() for key, w in runner.model.state_dict().items()]
    assert 0 < max(changes) < 1e-3
