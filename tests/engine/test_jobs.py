"""Training and testing through the command lines that mim calls."""

import shutil
import subprocess
import sys
import time

import pytest
import torch
from mmengine.hooks import Hook
from mmengine.logging import MessageHub
from mmengine.runner import Runner
from safetensors.torch import save_file
from short_runs import ROOT, TINY, build_arguments, load_short_config

from ctbd_mm.checkpoints import find_last_complete_checkpoint
from ctbd_mm.cli.mim import evaluate_main, train_main
from ctbd_mm.datasets import ContextualBlockDataset
from ctbd_mm.engine import checkpoint_hook
from ctbd_mm.engine.jobs import run_test, run_training
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError

KEEP_BEST = dict(
    default_hooks__checkpoint__save_best='block/LA', default_hooks__checkpoint__rule='greater'
)


def list_checkpoints(directory):
    return sorted(path.name for path in directory.glob('*.pth'))


@pytest.fixture(scope='module')
def trained(few_scenes, tmp_path_factory):
    work_dir = tmp_path_factory.mktemp('trained')
    train_main([str(TINY), *build_arguments(few_scenes, work_dir, **KEEP_BEST)])
    return work_dir


def test_checkpoints_load_with_weights_only(trained):
    assert list_checkpoints(trained) == ['best_block_LA_iter_2.pth', 'iter_1.pth', 'iter_2.pth']
    for name in list_checkpoints(trained):
        assert torch.load(trained / name, weights_only=True)['meta']['iter'] == int(name[-5])


def test_pth_and_safetensors_give_same_metrics_and_drawings(trained, few_scenes, tmp_path):
    save_file(torch.load(trained / 'iter_2.pth')['state_dict'], tmp_path / 'a.safetensors')
    dumped = load_config(trained / TINY.name, work_dir=tmp_path, given_units=True)
    metrics = run_test(dumped, trained / 'iter_2.pth')
    assert metrics['block/unit_F1'] == 100
    cfg = load_short_config(few_scenes, tmp_path, given_units=True)
    assert run_test(cfg, tmp_path / 'a.safetensors', tmp_path / 'shown') == metrics
    assert len(list((tmp_path / 'shown').glob('*.jpg'))) == 3


@pytest.mark.parametrize(
    ('checkpoint', 'message'),
    [
        ('iter_2.pth', r'iter_2.pth: the keys do not fit the model: \d+ missing .*\(link_head\.'),
        ('none', 'a checkpoint is needed: .* weights would be random'),
        ('absent.pth', 'absent.pth: cannot read the checkpoint: no such file'),
    ],
)
def test_evaluate_with_random_weights_exits(trained, few_scenes, tmp_path, checkpoint, message):
    source = checkpoint if checkpoint == 'none' else str(trained / checkpoint)
    options = build_arguments(few_scenes, tmp_path, model__link_head__num_layers=3)
    with pytest.raises(SystemExit, match=f'^error: .*{message}.*$'):
        evaluate_main([str(TINY), source, *options])


def test_config_with_all_weights_needs_no_checkpoint(trained, few_scenes, tmp_path):
    options = {'model.link_head': None, 'model.detector_checkpoint': str(trained / 'iter_2.pth')}
    data_root = shutil.copytree(few_scenes, tmp_path / 'data')
    (data_root / 'train.json').unlink()  # A test must not need it.
    metrics = run_test(load_short_config(data_root, tmp_path, options, given_units=True))
    assert (metrics['block/unit_F1'], metrics['block/LA']) == (100, 0)


def test_missing_data_exits_before_model_is_built(tmp_path):
    options = build_arguments(tmp_path / 'absent', tmp_path / 'work', model__type='NoSuchModel')
    with pytest.raises(SystemExit, match=r'^error: .*absent.*train\.json.*ctbd-data generate.*$'):
        train_main([str(TINY), *options])
    assert not (tmp_path / 'work').exists()


def test_resume_continues_with_next_images(trained, few_scenes, tmp_path, monkeypatch):
    loaded, read = [], ContextualBlockDataset.__getitem__
    monkeypatch.setattr(
        ContextualBlockDataset, '__getitem__', lambda *call: loaded.append(call[1]) or read(*call)
    )
    options = dict.fromkeys(['val_cfg', 'val_dataloader', 'val_evaluator'])
    # The run that kept its best held one of the four images out.
    options |= {'train_cfg.max_iters': 4, 'train_dataloader.dataset.indices': 3}
    whole = run_training(load_short_config(few_scenes, tmp_path / 'whole', options), 'auto')
    resumed = run_training(load_short_config(few_scenes, tmp_path, options), trained / 'iter_2.pth')
    assert loaded[4:] == loaded[2:4]
    assert resumed.message_hub is not whole.message_hub
    assert resumed.optim_wrapper.get_lr() == whole.optim_wrapper.get_lr()
    assert max(state['step'] for state in resumed.optim_wrapper.optimizer.state.values()) == 4


def test_resume_without_optimizer_state_raises(trained, few_scenes, tmp_path):
    options = {name.replace('__', '.'): value for name, value in KEEP_BEST.items()}
    with pytest.raises(InputError, match='no optimizer state'):
        run_training(
            load_short_config(few_scenes, tmp_path, options), trained / 'best_block_LA_iter_2.pth'
        )


@pytest.mark.parametrize('failing', ['iter_2.pth', 'best_block_LA_iter_2.pth'])
def test_failed_save_keeps_older_checkpoint(few_scenes, tmp_path, monkeypatch, failing):
    class EverBetter(Hook):
        def after_val_epoch(self, runner, metrics):
            metrics['block/LA'] = runner.iter

    def write(path, content, write_atomic=checkpoint_hook.write_atomic):
        if path == str(tmp_path / failing):
            raise OSError('disk full')
        write_atomic(path, content)

    monkeypatch.setattr(checkpoint_hook, 'write_atomic', write)
    cfg = load_short_config(few_scenes, tmp_path, {'train_cfg.val_interval': 1})
    cfg.default_hooks.checkpoint.update(max_keep_ckpts=1, save_best='block/LA', rule='greater')
    cfg.experiment_name = failing
    runner = Runner.from_cfg(cfg)  # The upstream runner is as safe.
    runner.register_hook(EverBetter())
    with pytest.raises(OSError, match='disk full'):
        runner.train()
    last = 'iter_1.pth' if failing == 'iter_2.pth' else 'iter_2.pth'
    assert list_checkpoints(tmp_path) == ['best_block_LA_iter_1.pth', last]


def test_truncated_checkpoint_is_skipped(trained, tmp_path):
    copy = shutil.copytree(trained, tmp_path / 'moved')
    assert find_last_complete_checkpoint(copy) == copy / 'iter_2.pth'
    (copy / 'iter_2.pth').write_bytes((copy / 'iter_2.pth').read_bytes()[:-100])
    (copy / 'last_checkpoint').write_text('')
    assert find_last_complete_checkpoint(copy) == copy / 'iter_1.pth'


def test_killed_run_resumes(few_scenes, tmp_path):
    def command(steps):
        options = dict(train_cfg__max_iters=steps, default_hooks__checkpoint__max_keep_ckpts=1)
        return [str(TINY), '--resume', *build_arguments(few_scenes, tmp_path, **options)]

    with subprocess.Popen([sys.executable, ROOT / 'tools' / 'train.py', *command(500)]) as run:
        while run.poll() is None and list_checkpoints(tmp_path) in ([], ['iter_1.pth']):
            time.sleep(0.01)
        run.kill()
    saved = torch.load(find_last_complete_checkpoint(tmp_path))
    steps = saved['meta']['iter'] + 1
    train_main(command(steps))
    final = torch.load(tmp_path / f'iter_{steps}.pth')
    assert final['meta']['iter'] == steps < 500
    # A run that began anew would have left a log of its own name in the checkpoint.
    runs = [end['message_hub']['runtime_info']['experiment_name'] for end in (saved, final)]
    assert runs[0] == runs[1]


@pytest.mark.parametrize('precision', ['bf16', 'fp16'])
def test_mixed_precision_trains_and_validates(few_scenes, tmp_path, precision):
    """It runs on the GPU if there is one. The batch is one that mmcv's step of 64 can't divide."""
    on_gpu = torch.cuda.is_available()
    if precision == 'fp16' and not on_gpu:
        pytest.skip('needs a GPU')
    produced = set()

    def record_dtype(module, inputs, output):
        if isinstance(module, torch.nn.Conv2d):
            produced.add(output.dtype)

    options = build_arguments(
        few_scenes, tmp_path, train_dataloader__batch_size=65 if on_gpu else 2
    )
    with torch.nn.modules.module.register_module_forward_hook(record_dtype):
        train_main([str(TINY), '--amp', precision, *options])
    assert produced == {torch.bfloat16 if precision == 'bf16' else torch.float16}
    assert 0 < MessageHub.get_current_instance().get_scalar('train/loss').current() < float('inf')
    weights = torch.load(tmp_path / 'iter_2.pth')['state_dict'].values()
    assert all(weight.isfinite().all() for weight in weights)


def test_load_from_safetensors_initializes_ema_model(trained, few_scenes, tmp_path):
    weights = torch.load(trained / 'iter_2.pth')['state_dict']
    save_file(weights, tmp_path / 'start.safetensors')
    options = {
        'load_from': str(tmp_path / 'start.safetensors'),
        'custom_hooks': [dict(type='EMAHook')],
        'optim_wrapper.optimizer.lr': 0,
    }
    run_training(load_short_config(few_scenes, tmp_path, options))
    averaged = torch.load(tmp_path / 'iter_2.pth')['state_dict']
    key = 'detector.backbone.conv1.weight'
    torch.testing.assert_close(averaged[key], weights[key])
