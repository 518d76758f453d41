"""Our heads on MMOCR's real detectors, and the inferencer with its real recognizer."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config, init_default_scope
from mmengine.dataset import pseudo_collate
from mmocr.apis import MMOCRInferencer, TextDetInferencer
from mmocr.registry import DATASETS, MODELS

from ctbd_mm import BlockLinker
from ctbd_mm.apis.inferencer import ContextualBlockInferencer
from ctbd_mm.engine.jobs import run_test, run_training
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError
from ctbd_mm.io.annotations import write_annotations
from ctbd_mm.io.images import save_image
from ctbd_mm.models.detectors.mmocr_source import load_mmocr_config
from ctbd_mm.structures.page import Page

ROOT = Path(__file__).parents[2]
DBNET = 'mmocr::textdet/dbnet/_base_dbnet_resnet18_fpnc.py'
FCENET = 'mmocr::textdet/fcenet/_base_fcenet_resnet50_fpn.py'
CRNN = 'mmocr::textrecog/crnn/_base_crnn_mini-vgg.py'
BARS = [[16, 16, 64, 32], [80, 16, 128, 32], [208, 144, 256, 160]]


@pytest.fixture(autouse=True)
def mmocr_scope():
    init_default_scope('mmocr')


def load_pipeline_config(name, directory, checkpoint, size):
    options = {'model.detector_checkpoint': str(checkpoint), 'log_level': 'ERROR'}
    options['train_dataloader.dataset.pipeline.2.scale'] = (size, size)
    options['test_dataloader.dataset.pipeline.1.scale'] = (size, size)
    path = ROOT / 'configs' / 'pipelines' / name
    return load_config(path, data_root=directory, work_dir=checkpoint.parent, cfg_options=options)


def load_upstream_config(name, pipeline=None):
    base = load_mmocr_config(name)
    return Config(
        dict(
            model=base.model,
            test_dataloader=dict(dataset=dict(pipeline=pipeline or base.test_pipeline)),
            visualizer=dict(type='TextRecogLocalVisualizer', name='stock'),
        )
    )


@pytest.fixture(scope='module')
def bars(tmp_path_factory):
    """A page of white bars; DBNet weights set by hand to find white; a CRNN that reads 'a'."""
    directory = tmp_path_factory.mktemp('bars')
    pixels = np.zeros((192, 288, 3), np.uint8)
    for left, top, right, bottom in BARS:
        pixels[top:bottom, left:right] = 255
    save_image(directory / 'bars.png', pixels)
    grown = np.add(BARS, [-6, -6, 6, 6])  # DBNet widens what it finds
    labels = Page.from_blocks('bars.png', 288, 192, [grown[:2], grown[2:]])
    write_annotations(directory / 'val.json', [labels])

    with MODELS.switch_scope_and_registry('mmocr'):
        dbnet, crnn = (MODELS.build(load_mmocr_config(name).model) for name in (DBNET, CRNN))
    for module in dbnet.modules():
        if isinstance(module, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            for weight in module.parameters():
                weight.data.zero_()
    binarize = dbnet.det_head.binarize
    neck = dbnet.neck.lateral_convs[0].conv, dbnet.neck.smooth_convs[0].conv
    for conv in (dbnet.backbone.conv1, *neck, binarize[0]):
        conv.weight.data[0, 0, conv.padding[0], conv.padding[1]] = 1
    binarize[3].weight.data[0, 0], binarize[6].weight.data[0, 0] = 1, 10
    binarize[6].bias.data[0] = -10
    reader = crnn.decoder.decoder[1].embedding
    reader.weight.data.zero_()
    reader.bias.data[crnn.decoder.dictionary.char2idx('a')] = 10
    for name, model in (('dbnet', dbnet), ('crnn', crnn)):
        torch.save({'state_dict': model.state_dict()}, directory / f'{name}.pth')
    return directory


@pytest.fixture(scope='module')
def upstream_dbnet():
    pipeline = [
        dict(type='LoadImageFromFile'),
        dict(type='Resize', scale=(288, 192), keep_ratio=True),
        dict(type='LoadOCRAnnotations', with_polygon=True),
        dict(
            type='PackTextDetInputs',
            meta_keys=('img_path', 'ori_shape', 'img_shape', 'scale_factor'),
        ),
    ]
    return load_upstream_config(DBNET, pipeline)


@pytest.mark.parametrize(
    ('name', 'stock'), [('dbnet_cute.py', DBNET), ('fcenet_drformer.py', FCENET)], ids=['DB', 'FCE']
)
def test_head_trains_on_frozen_detector_and_is_scored(name, stock, small_scenes, tmp_path):
    torch.manual_seed(0)
    detector = MODELS.build(load_mmocr_config(stock).model)
    torch.save({'state_dict': detector.state_dict()}, tmp_path / 'stock.pth')
    cfg = load_pipeline_config(name, small_scenes, tmp_path / 'stock.pth', size=64)
    cfg.merge_from_dict({'train_cfg.max_iters': 8, 'train_dataloader.batch_size': 2})
    cfg.merge_from_dict({'model.true_unit_rate': 0.9, 'param_scheduler': None})
    cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = cfg.default_hooks.checkpoint = None
    runner = run_training(cfg)
    torch.testing.assert_close(runner.model.detector.model.state_dict(), detector.state_dict())
    history = runner.message_hub.get_scalar('train/loss').data[0]
    assert history[-3:].mean() < history[:3].mean()
    runner.model.given_units = True
    assert runner.test()['block/unit_F1'] == 100


def test_bundled_linker_runs_without_training(bars):
    scores = run_test(load_pipeline_config('dbnet_linker.py', bars, bars / 'dbnet.pth', size=576))
    assert scores['block/unit_F1'] == scores['block/LA'] == 100


def test_mmocr_detector_without_checkpoint_is_trained(bars):
    cfg = load_pipeline_config('dbnet_cute.py', bars, bars / 'unused', size=150)
    cfg.train_dataloader.dataset.ann_file = 'val.json'
    cfg.model.detector_checkpoint = None
    model, image = MODELS.build(cfg.model), DATASETS.build(cfg.train_dataloader.dataset)[0]
    polygons = [polygon.copy() for polygon in image['data_samples'].gt_instances.polygons]
    batch = model.data_preprocessor(pseudo_collate([image]), True)
    model(**batch, mode='loss')['loss_prob'].backward()
    assert model.detector.model.backbone.conv1.weight.grad.any()
    np.testing.assert_equal(batch['data_samples'][0].gt_instances.polygons, polygons)
    with pytest.raises(InputError, match='normalizes its input'):
        model(batch['inputs'] - 128, batch['data_samples'], mode='loss')


def test_inferencer_accepts_files_directories_and_arrays(bars, upstream_dbnet, tmp_path):
    inferencer = ContextualBlockInferencer(
        upstream_dbnet, bars / 'dbnet.pth', load_upstream_config(CRNN), bars / 'crnn.pth'
    )
    inputs = [bars / 'bars.png', str(bars), np.zeros((192, 288, 3), np.uint8)]
    result = inferencer(inputs, out_dir=str(tmp_path), save_vis=True, save_pred=True)
    from_file, from_folder, blank = result['predictions']
    linked = BlockLinker()(from_file['polygons'], ['a'] * 3, bars / 'bars.png')
    assert from_file['blocks'] == [dict(indices=b.indices, text=b.text) for b in linked]
    assert from_file['blocks'][0]['text'].startswith('a a')
    centers = np.reshape(from_file['polygons'], (3, 4, 2)).mean(1)
    assert centers == pytest.approx(np.reshape(BARS, (3, 2, 2)).mean(1), abs=3)
    assert from_folder == from_file == json.loads((tmp_path / 'preds' / 'bars.json').read_text())
    assert blank['blocks'] == [] and (tmp_path / 'vis' / 'bars.jpg').is_file()
    namesake = tmp_path / 'bars.png'
    namesake.write_bytes((bars / 'bars.png').read_bytes())
    for saved in 'save_vis', 'save_pred':
        with pytest.raises(InputError, match=r'is already the output of .*bars\.png'):
            inferencer(namesake, out_dir=str(tmp_path), **{saved: True})


def test_inferencer_demo_runs_bundled_config(bars, tmp_path, capsys):
    load_pipeline_config('dbnet_linker.py', bars, bars / 'dbnet.pth', 288).dump(
        tmp_path / 'ours.py'
    )
    main = runpy.run_path(str(ROOT / 'demo' / 'inferencer_demo.py'))['main']
    main([str(bars / 'bars.png'), '--model', str(tmp_path / 'ours.py'), '--out-dir', str(tmp_path)])
    assert 'units [0, 1' in capsys.readouterr().out


@pytest.mark.parametrize('name', ['link_tiny.py', 'link_tiny'])
def test_inferencer_accepts_config_name(bars, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    torch.save(MODELS.build(load_config('link_tiny.py').model).state_dict(), 'link.pth')
    inferencer = ContextualBlockInferencer(name, 'link.pth')
    assert type(inferencer.model.detector).__name__ == 'LINKDetector'
    assert 'blocks' in inferencer(bars / 'bars.png')['predictions'][0]


def test_inferencer_with_mismatched_weights_raises(bars, upstream_dbnet):
    with pytest.raises(InputError, match=r'crnn\.pth.*missing from the file \(backbone\.conv1'):
        ContextualBlockInferencer(upstream_dbnet, bars / 'crnn.pth')
    with pytest.raises(InputError, match='weights would be random'):
        ContextualBlockInferencer(load_upstream_config(CRNN))


def test_block_linker_accepts_mmocr_results(bars, upstream_dbnet):
    weights, image = str(bars / 'dbnet.pth'), str(bars / 'bars.png')
    detector = TextDetInferencer(upstream_dbnet, weights)
    both = MMOCRInferencer(
        upstream_dbnet, weights, load_upstream_config(CRNN), str(bars / 'crnn.pth')
    )
    for result in (detector(image), detector(image, return_datasamples=True)):
        assert BlockLinker()(result)[0].indices[:2] == [2, 1]  # DBNet lists from the bottom up
    assert ' '.join(block.text for block in BlockLinker()(both(image))) == 'a a a'


def test_textsnake_works_from_config_name(small_scenes):
    cfg = load_pipeline_config('dbnet_linker.py', small_scenes, small_scenes / 'unused', size=32)
    cfg.model.detector.model = 'mmocr::textdet/textsnake/_base_textsnake_resnet50_fpn-unet.py'
    torch.manual_seed(0)
    model, image = MODELS.build(cfg.model).eval(), DATASETS.build(cfg.test_dataloader.dataset)[0]
    with torch.no_grad():
        [sample] = model.test_step(pseudo_collate([image]))
    assert set(sample.pred_instances.keys()) == {'polygons', 'scores', 'block_ids', 'orders'}
