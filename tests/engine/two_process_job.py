"""What each process of `test_distributed.py` does: five trainings, then a test."""

import json
import sys
from pathlib import Path

import torch
from short_runs import SHORT, TINY

from ctbd_mm.engine import CPUBudgetHook
from ctbd_mm.engine.jobs import run_test, run_training
from ctbd_mm.engine.overrides import load_config

data_root, directory = map(Path, sys.argv[1:])
STAGES = {
    'detector': {'model.link_head': None},
    'frozen': {'model.detector_checkpoint': str(directory / 'detector' / 'iter_3.pth')},
    # As written for one device: two updates of four images each.
    'shared': {
        'auto_scale_lr': dict(enable=True, base_batch_size=4, share_batch=True),
        'optim_wrapper.accumulative_counts': 4,
        'train_cfg.max_iters': 8,
        'default_hooks.checkpoint.interval': 4,
    },
    'budget': {
        'param_scheduler': None,
        'custom_hooks': [dict(type='CPUBudgetHook', seconds=5.5)],
        'train_cfg.max_iters': 99,
    },
    # Long enough that some links are right, for the test of the metric.
    'joint': {
        'train_cfg.max_iters': 61,
        'default_hooks.checkpoint.interval': 60,
        'param_scheduler.0.end': 5,
        'model.true_unit_rate': 1,
    },
}


def config(stage, given_units=False):
    # Unshuffled, process 0 gets the even images and process 1 the odd ones.
    options = SHORT | {'train_cfg.max_iters': 3, 'train_dataloader.sampler.shuffle': False}
    cfg = load_config(
        TINY,
        data_root=data_root,
        work_dir=directory / stage,
        given_units=given_units,
        cfg_options=options | STAGES[stage],
    )
    cfg.launcher = 'pytorch'
    return cfg


# Process 1's clock runs twice as fast as that of process 0.
CPUBudgetHook._read_clock = lambda _, runner: runner.iter * (1 + runner.rank)
for stage in STAGES:
    runner = run_training(config(stage))
    weights = {name: weight.detach() for name, weight in runner.bare_model.named_parameters()}
    torch.save(weights, directory / f'{stage}_{runner.rank}.pt')
    torch.distributed.barrier()

metrics = run_test(config('joint', given_units=True), directory / 'joint' / 'iter_61.pth')
(directory / f'metrics_{runner.rank}.json').write_text(json.dumps(metrics))
