"""Two gloo processes on loopback. One launch serves all the tests, since starting is slow."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from short_runs import ROOT, SHORT, TINY

from ctbd_mm.checkpoints import find_last_complete_checkpoint, read_checkpoint
from ctbd_mm.engine import runner
from ctbd_mm.engine.jobs import run_test
from ctbd_mm.engine.overrides import load_config


@pytest.fixture(scope='module')
def results(few_scenes, tmp_path_factory):
    directory = tmp_path_factory.mktemp('two_processes')
    data_root = shutil.copytree(few_scenes, directory / 'data')
    labels = json.loads((data_root / 'train.json').read_text())
    labels['data_list'][1]['instances'] = []  # process 1 has no text in steps 1 and 3
    (data_root / 'train.json').write_text(json.dumps(labels))
    launcher = ['-m', 'torch.distributed.run', '--standalone', '--local-addr=127.0.0.1']
    job = [Path(__file__).with_name('two_process_job.py'), data_root, directory]
    subprocess.run(
        [sys.executable, *launcher, '--nproc-per-node=2', *job],
        env=os.environ | {'CUDA_VISIBLE_DEVICES': '', 'OMP_NUM_THREADS': '1'},
        check=True,
        timeout=600,
    )
    return directory


@pytest.mark.parametrize('stage', ['detector', 'frozen', 'joint'])
def test_weights_stay_equal_when_one_process_has_no_text(results, stage):
    first, second = (torch.load(results / f'{stage}_{rank}.pt') for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    earlier = torch.load(results / stage / f'iter_{60 if stage == "joint" else 2}.pth')[
        'state_dict'
    ]
    moved = {name.split('.')[0] for name in first if not torch.equal(first[name], earlier[name])}
    expected = {'detector': {'detector'}, 'frozen': {'link_head'}}
    assert moved == expected.get(stage, {'detector', 'link_head'})


def test_shared_batch_keeps_update_count_and_rate(results):
    first, second = (torch.load(results / f'shared_{rank}.pt') for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert {path.name for path in (results / 'shared').glob('*.pth')} == {
        'iter_2.pth',
        'iter_4.pth',
    }
    optimizer = read_checkpoint(results / 'shared' / 'iter_4.pth')['optimizer']
    assert max(state['step'] for state in optimizer['state'].values()) == 2
    assert (
        optimizer['param_groups'][0]['initial_lr'] == load_config(TINY).optim_wrapper.optimizer.lr
    )


def test_distributed_metric_equals_single_process(results, few_scenes, tmp_path):
    cfg = load_config(
        TINY, data_root=few_scenes, work_dir=tmp_path, given_units=True, cfg_options=SHORT
    )
    alone = run_test(cfg, results / 'joint' / 'iter_61.pth')
    assert 0 < alone['block/link_F1'] < 100  # or a repeated image would change nothing
    for rank in (0, 1):
        assert json.loads((results / f'metrics_{rank}.json').read_text()) == alone


@pytest.mark.parametrize(
    ('script', 'given'), [('train', ['my config.py']), ('test', ['my config.py', 'my.pth'])]
)
def test_launch_scripts_forward_arguments(tmp_path, script, given):
    python = tmp_path / 'python'
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    python.chmod(0o755)
    printed = subprocess.check_output(
        [ROOT / 'tools' / f'dist_{script}.sh', *given, '2', '--amp'],
        env=os.environ | {'PYTHON': str(python)},
        text=True,
    ).splitlines()
    tool = str(ROOT / 'tools' / f'{script}.py')
    assert printed[6:] == ['--nproc-per-node=2', tool, *given, '--amp', '--launcher', 'pytorch']


def test_slurm_tasks_without_gpu_join_at_first_node(tmp_path, monkeypatch):
    scontrol = tmp_path / 'scontrol'
    scontrol.write_text('#!/bin/sh\ntest "$*" = "show hostname n[1-2]" && printf "n1\\nn2\\n"\n')
    scontrol.chmod(0o755)
    slurm = dict(SLURM_PROCID='3', SLURM_NTASKS='4', SLURM_LOCALID='1', SLURM_NODELIST='n[1-2]')
    monkeypatch.setattr(os, 'environ', slurm | {'PATH': str(tmp_path)})
    backends = []
    monkeypatch.setattr(torch.distributed, 'init_process_group', backends.append)
    runner._join_cpu_group('slurm', 1234)
    names = 'RANK', 'WORLD_SIZE', 'LOCAL_RANK', 'MASTER_ADDR', 'MASTER_PORT'
    assert [os.environ[name] for name in names] == ['3', '4', '1', 'n1', '1234']
    assert backends == ['gloo']


def test_cpu_budget_follows_slowest_process(results):
    first, second = (torch.load(results / f'budget_{rank}.pt') for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert find_last_complete_checkpoint(results / 'budget').name == 'iter_4.pth'
