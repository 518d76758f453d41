"""Stored checkpoint versions, and a real checkpoint of version 1."""

import json
from pathlib import Path

import pytest
import torch
from short_runs import load_short_config

from ctbd_mm.checkpoints import read_checkpoint
from ctbd_mm.engine.jobs import run_test, run_training
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError
from ctbd_mm.migrations import CHECKPOINT_VERSION, CHECKPOINT_VERSION_KEY, get_checkpoint_version
from ctbd_mm.models.layers.drformer import DRFormer

VERSION_1 = Path(__file__).with_name('version_1')
CHECKPOINT = VERSION_1 / 'iter_2.pth'


def load_dumped_config(directory, **changes):
    path = directory / 'dumped.py'
    path.write_text(read_checkpoint(CHECKPOINT)['meta']['cfg'])
    return load_config(path, data_root=VERSION_1, work_dir=directory / 'run', **changes)


def compute_relation_scores(config, checkpoint):
    scores = []

    def record_scores(module, inputs, graphs):
        if isinstance(module, DRFormer):
            scores.append(graphs.relations[-1][0].cpu())

    with torch.nn.modules.module.register_module_forward_hook(record_scores):
        run_test(config, checkpoint)
    return scores[0]


def test_version_1_checkpoint_gives_the_scores_of_its_release(tmp_path):
    expected = torch.tensor(json.loads((VERSION_1 / 'expected.json').read_text()))
    scores = compute_relation_scores(load_dumped_config(tmp_path, given_units=True), CHECKPOINT)
    torch.testing.assert_close(scores, expected, atol=1e-3, rtol=0)
    # Bare weights have no version, so they are not migrated.
    torch.save(read_checkpoint(CHECKPOINT)['state_dict'], tmp_path / 'bare.pth')
    config = load_dumped_config(tmp_path, given_units=True)
    assert (compute_relation_scores(config, tmp_path / 'bare.pth') - expected).abs().max() > 1e-2


def test_version_1_run_resumes_twice_with_its_settings(tmp_path):
    for step, checkpoint in (3, CHECKPOINT), (4, 'auto'):
        config = load_dumped_config(tmp_path, cfg_options={'train_cfg.max_iters': step})
        runner = run_training(config, checkpoint)
        assert not runner.model.link_head.network.prune_first
        assert max(state['step'] for state in runner.optim_wrapper.optimizer.state.values()) == step
    config = load_dumped_config(tmp_path)
    run_test(config, tmp_path / 'run' / 'iter_4.pth')
    assert config.model.link_head.prune_first is False


def test_new_checkpoint_stores_current_version(few_scenes, tmp_path):
    run_training(load_short_config(few_scenes, tmp_path, {'train_cfg.val_begin': 9}))
    meta = torch.load(tmp_path / 'iter_2.pth')['meta']
    assert meta[CHECKPOINT_VERSION_KEY] == CHECKPOINT_VERSION


@pytest.mark.parametrize(
    ('checkpoint', 'expected'),
    [
        ({'weight': 1}, CHECKPOINT_VERSION),
        ({'meta': {'cfg': "runner_type = 'BlockRunner'"}}, 1),
        ({'meta': {'cfg': "runner_type = 'BlockRunner'", 'data_digests': {}}}, 2),
        ({'meta': {'cfg': 'model = dict()'}}, 2),
        ({'meta': {'data_digests': {}, CHECKPOINT_VERSION_KEY: 1}}, 1),
    ],
)
def test_get_checkpoint_version_prefers_stored_version(checkpoint, expected):
    assert get_checkpoint_version(checkpoint, 'a.pth') == expected


@pytest.mark.parametrize('version', [0, CHECKPOINT_VERSION + 1, '2'])
def test_read_checkpoint_with_unknown_version_raises(tmp_path, version):
    torch.save({'state_dict': {}, 'meta': {CHECKPOINT_VERSION_KEY: version}}, tmp_path / 'a.pth')
    with pytest.raises(InputError, match=r'a\.pth: checkpoint format version is'):
        read_checkpoint(tmp_path / 'a.pth')
