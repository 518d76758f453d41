"""Our models in other people's configs, registries and scopes."""

import json
import subprocess
import sys
from importlib import import_module

import pytest
from mmengine import DefaultScope

from ctbd_mm.engine.overrides import load_config

CONFIG = """
custom_imports = dict(imports=['ctbd_mm.datasets', 'ctbd_mm.evaluation', 'ctbd_mm.models'])
default_scope = 'mmocr'
model = dict(type='ContextualBlockDetector', link_head={head})
test_dataloader = dict(
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='ContextualBlockDataset',
        ann_file={ann_file!r},
        pipeline=[dict(type='LoadBlockAnnotations'), dict(type='PackBlockInputs')],
    ),
)
test_evaluator = dict(type='ContextualBlockMetric')
test_cfg = dict()
work_dir = 'work'
log_level = 'ERROR'
"""
HEADS = [
    dict(type='CUTEHead', embeddings=['index', 'spatial'], embed_dims=8, feedforward_dims=8),
    dict(type='DRFormerHead', in_channels=None, embed_dims=32, relation_dims=8, pair_dims=8),
    dict(type='LinkerHead'),
    dict(type='MeanShiftHead'),
]
# A new process, in which only the config can have registered anything of ours.
STOCK_RUNNER = """
import json, sys
from mmengine import Config
from mmengine.runner import Runner
runs = [Runner.from_cfg(Config.fromfile(path)) for path in sys.argv[1:]]
print(json.dumps({type(r.model.link_head).__name__: r.test()['block/unit_F1'] for r in runs}))
"""


def test_upstream_runner_tests_each_head(small_scenes, tmp_path):
    paths = [tmp_path / f'{head["type"]}.py' for head in HEADS]
    for path, head in zip(paths, HEADS, strict=True):
        path.write_text(CONFIG.format(head=head, ann_file=str(small_scenes / 'val.json')))
    command = [sys.executable, '-c', STOCK_RUNNER, *paths]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == {head['type']: 100 for head in HEADS}


@pytest.mark.parametrize(
    ('library', 'scope'),
    [('mmocr', None), ('mmocr', 'mmdet'), ('mmdet', 'mmdet'), ('mmengine', None)],
)
def test_models_and_heads_build_under_any_scope(monkeypatch, library, scope):
    names = 'drformer_tiny', 'drformer_mobile', 'cute_tiny', 'link_tiny', 'dbnet_linker'
    configs = [load_config(name).model for name in names]
    registry = import_module(f'{library}.registry').MODELS
    monkeypatch.setattr(DefaultScope, '_instance_dict', type(DefaultScope._instance_dict)())
    if scope:
        DefaultScope.get_instance('test', scope_name=scope)
    for config in *configs, configs[0].detector, configs[0].detector.head, *HEADS:
        assert type(registry.build(config)).__name__ == config['type']
    current = DefaultScope.get_current_instance()
    assert (current and current.scope_name) == scope
