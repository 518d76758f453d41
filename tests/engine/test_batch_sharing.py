from types import SimpleNamespace

import pytest
import torch
from mmengine import Config
from short_runs import ROOT, load_short_config

from ctbd_mm.engine import jobs
from ctbd_mm.engine.batch_sharing import (
    count_launched_processes,
    limit_batch_to_memory,
    share_batch,
)
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError


@pytest.mark.parametrize(
    'name, devices, options, expected',
    [  # batch, accumulation, updates, warm-up updates
        ('drformer_r50_ctw', 1, {}, (8, 16, 5000, 200)),
        ('drformer_r50_ctw', 1, {'train_dataloader.batch_size': 1}, (1, 128, 5000, 200)),
        ('drformer_r50_ctw', 2, {'train_dataloader.batch_size': 3}, (2, 32, 5000, 200)),
        ('drformer_r50_ctw', 8, {}, (8, 2, 5000, 200)),
        ('drformer_r50_ctw', 16, {'train_dataloader.batch_size': 8}, (8, 1, 5000, 200)),
        ('drformer_r50_ctw', 3, {}, (1, 43, 4961, 198)),
        ('dq_detr_r50_rects', 1, {'train_dataloader.batch_size': 2}, (2, 4, 20000, 200)),
        ('dq_detr_r50_ctw', 8, {}, (1, 1, 20000, 200)),
        ('dq_detr_r50_ctw', 16, {}, (1, 1, 10000, 100)),
        ('cute_r50_ctw', 8, {}, (2, 1, 20000, 0)),
        ('cute_r50_ctw', 8, {'train_dataloader.batch_size': 2}, (2, 1, 20000, 0)),
        ('detr_r50_ctw', 8, {}, (1, 1, 20000, 0)),
        ('link_r50_ctw', 4, {}, (4, 1, 20000, 0)),
    ],
)
def test_share_batch_keeps_total_batch_and_schedule(name, devices, options, expected):
    cfg = load_config(ROOT / 'configs' / f'{name}.py', cfg_options=options)
    for _ in range(2):  # the second time is a run from the dumped config
        share_batch(cfg, devices)
        steps = cfg.optim_wrapper.get('accumulative_counts', 1)
        lengths = cfg.train_cfg.max_iters / steps, cfg.param_scheduler[0].get('end', 0) / steps
        assert (cfg.train_dataloader.batch_size, steps, *lengths) == expected
        assert cfg.default_hooks.checkpoint.interval % steps == 0


@pytest.mark.parametrize(('gigabytes', 'batch_size'), [(0, 1), (8, 1), (25, 2), (51, 4), (85, 8)])
def test_r50_batch_fits_the_device_and_keeps_a_short_run_short(monkeypatch, gigabytes, batch_size):
    properties = SimpleNamespace(total_memory=gigabytes * 1e9)
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: gigabytes > 0)
    monkeypatch.setattr(torch.cuda, 'get_device_properties', lambda _: properties)
    cfg = load_config('drformer_r50_ctw.py', cfg_options={'train_cfg.max_iters': 3})
    limit_batch_to_memory(cfg)
    share_batch(cfg, 1)
    assert (cfg.train_dataloader.batch_size, cfg.train_cfg.max_iters) == (batch_size, 3)
    assert cfg.optim_wrapper.accumulative_counts == 128 // batch_size


def test_count_launched_processes_follows_launcher(monkeypatch):
    monkeypatch.setenv('WORLD_SIZE', '8')
    monkeypatch.setenv('SLURM_NTASKS', '16')
    assert list(map(count_launched_processes, ['none', 'pytorch', 'slurm'])) == [1, 8, 16]


def test_rate_scales_with_accumulation_and_resume_needs_same_device_count(
    few_scenes, tmp_path, monkeypatch
):
    scaling = dict(enable=True, base_batch_size=4, share_batch=True)
    options = {'auto_scale_lr': scaling, 'optim_wrapper.accumulative_counts': 2}
    runner = jobs.run_training(load_short_config(few_scenes, tmp_path, options))
    assert runner.optim_wrapper.param_groups[0]['initial_lr'] == pytest.approx(2e-3 * 2 / 4)
    monkeypatch.setattr(jobs, 'count_launched_processes', lambda _: 2)
    with pytest.raises(InputError, match='the number of devices was 1, now 2'):
        jobs.run_training(load_short_config(few_scenes, tmp_path, options), 'auto')


def share_on_eight_devices(train_cfg, schedulers, checkpoint):
    cfg = Config(
        dict(
            auto_scale_lr=dict(enable=True, base_batch_size=16, share_batch=True),
            train_dataloader=dict(batch_size=1),
            optim_wrapper=dict(accumulative_counts=16),
            train_cfg=train_cfg,
            param_scheduler=schedulers,
            default_hooks=dict(checkpoint=checkpoint),
        )
    )
    share_batch(cfg, 8)
    return cfg.train_cfg, cfg.param_scheduler, cfg.default_hooks.checkpoint


def test_share_batch_keeps_epoch_counts():
    loop = dict(type='EpochBasedTrainLoop', max_epochs=100, val_begin=50, val_interval=5)
    warm_up = dict(type='LinearLR', end=800, by_epoch=False)
    decay = dict(type='MultiStepLR', milestones=[60, 90])
    shared = share_on_eight_devices(loop, [warm_up, decay], dict(interval=3))
    assert shared == (loop, [warm_up | dict(end=100), decay], dict(interval=3))


def test_share_batch_rescales_every_iteration_count():
    def build_settings(n, gamma):
        loop = dict(
            max_iters=9 * n, val_begin=4 * n, val_interval=n, dynamic_intervals=[(8 * n, n)]
        )
        schedulers = [
            dict(type='StepLR', step_size=3 * n, gamma=0.1, by_epoch=False),
            dict(type='CosineRestartLR', periods=[n, 2 * n], begin=0, by_epoch=False),
            dict(type='ExponentialLR', gamma=gamma, by_epoch=False),
        ]
        return loop, schedulers, dict(interval=n, save_begin=2 * n, by_epoch=False)

    assert share_on_eight_devices(*build_settings(160, 0.5)) == build_settings(20, 0.5**8)


def test_resume_with_keep_total_restores_batch_size(few_scenes, tmp_path):
    options = {
        'auto_scale_lr': dict(enable=True, base_batch_size=2, share_batch=True, keep_total=True),
        'train_cfg.type': 'SizeGroupedTrainLoop',
        'train_cfg.val_begin': 9,
    }
    for batch_size, updates in (1, 2), (2, 3):
        options |= {'train_dataloader.batch_size': batch_size, 'train_cfg.max_iters': updates}
        runner = jobs.run_training(load_short_config(few_scenes, tmp_path, options), 'auto')
        assert (runner.train_dataloader.batch_size, runner.iter) == (1, 2 * updates)
