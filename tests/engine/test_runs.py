"""A work directory and a checkpoint belong to one run."""

import shutil

import pytest
import torch
from short_runs import SHORT, TINY

from ctbd_mm.engine import jobs
from ctbd_mm.engine.jobs import run_test, run_training
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError
from ctbd_mm.synthesis.scenes import write_scenes

ONE_STEP = SHORT | {'train_cfg.max_iters': 1, 'train_cfg.val_begin': 9}


class Started(Exception):
    pass


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob('*') if path.is_file()}


@pytest.fixture(scope='module')
def trained(few_scenes, tmp_path_factory):
    directory = tmp_path_factory.mktemp('one_step')
    run_training(load_config(TINY, data_root=few_scenes, work_dir=directory, cfg_options=ONE_STEP))
    return directory


@pytest.fixture(scope='module')
def other_scenes(tmp_path_factory):
    directory = tmp_path_factory.mktemp('other_scenes')
    write_scenes(directory, train=1, val=1, seed=1)
    return directory


@pytest.fixture
def work_dir(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / 'run')


@pytest.fixture
def attempt(work_dir, few_scenes, monkeypatch):
    """Try to train in the used directory. Return the refusal, or None if the run would start."""

    def start(cfg):
        raise Started

    def attempt(options=(), data_root=few_scenes, **arguments):
        before, changes = read_files(work_dir), ONE_STEP | dict(options)
        cfg = load_config(TINY, data_root=data_root, work_dir=work_dir, cfg_options=changes)
        with pytest.raises((Started, InputError)) as outcome:
            run_training(cfg, **arguments)
        assert read_files(work_dir) == before
        return None if outcome.type is Started else str(outcome.value)

    monkeypatch.setattr(jobs, '_build_runner', start)
    return attempt


def test_work_dir_accepts_only_same_run(attempt, other_scenes, work_dir):
    assert attempt({'log_level': 'ERROR'}) is None
    error = attempt(data_root=other_scenes)
    assert error.startswith(f'{work_dir / "iter_1.pth"} belongs to another run (the data was ')
    assert str(other_scenes / 'train.json') in error and '\n' not in error
    assert 'lr was' in attempt({'optim_wrapper.optimizer.lr': 0.5})
    assert 'seed was 0, now 1' in attempt({'randomness.seed': 1})
    assert 'load_from was not set' in attempt({'load_from': str(work_dir / 'iter_1.pth')})
    assert attempt(data_root=other_scenes, overwrite=True) is None


@pytest.mark.parametrize('name', ['iter_1.pth', 'best_accuracy_epoch_3.pth'])
def test_checkpoint_of_unknown_origin_is_kept(attempt, work_dir, name):
    (work_dir / 'iter_1.pth').unlink()
    torch.save({'weight': torch.ones(1)}, work_dir / name)
    assert f'{name} belongs to another run' in attempt()


def test_resume_with_other_data_raises(attempt, other_scenes):
    assert 'cannot resume, as the data was' in attempt(data_root=other_scenes, resume='auto')
    assert 'cannot resume' in attempt({'resume': True}, data_root=other_scenes)
    assert 'cannot resume' in attempt(data_root=other_scenes, resume='auto', overwrite=True)


def test_resume_accepts_moved_but_not_changed_data(attempt, few_scenes, other_scenes, tmp_path):
    moved = shutil.copytree(few_scenes, tmp_path / 'moved')
    assert attempt(data_root=moved, resume='auto') is None
    shutil.copy(other_scenes / 'val.json', moved)
    assert 'val.json' in attempt(data_root=moved, resume='auto')


def test_resume_accepts_changed_schedule(attempt):
    changes = {'train_cfg.max_iters': 9, 'optim_wrapper.optimizer.lr': 0.5, 'param_scheduler': None}
    assert attempt(changes, resume='auto') is None


def test_resume_accepts_explicit_defaults_and_other_initial_weights(attempt):
    assert attempt({'model.decoder': 'assignment'}, resume='auto') is None
    assert 'decoder was assignment, now argmax' in attempt(
        {'model.decoder': 'argmax'}, resume='auto'
    )
    start = {'model.detector.backbone.init_cfg': dict(type='Kaiming')}
    assert attempt(start, resume='auto') is None
    assert 'init_cfg was not set, now Kaiming' in attempt(start)


def test_second_stage_resume_needs_frozen_detector(attempt, work_dir):
    checkpoint = torch.load(work_dir / 'iter_1.pth')
    first_stage, second_stage = 'detector_checkpoint=None', "detector_checkpoint='first.pth'"
    checkpoint['meta']['cfg'] = checkpoint['meta']['cfg'].replace(first_stage, second_stage)
    torch.save(checkpoint, work_dir / 'iter_1.pth')
    assert 'model.detector_checkpoint was first.pth, now not set' in attempt(resume='auto')
    assert attempt({'model.detector_checkpoint': './first.pth'}, resume='auto') is None


def test_checkpoint_without_digests_is_compared_by_its_files(attempt, work_dir, other_scenes):
    checkpoint = torch.load(work_dir / 'iter_1.pth')
    del checkpoint['meta']['data_digests']
    checkpoint['meta']['cfg'] += f'\nnote = open({str(work_dir / "ran")!r}, "w")'
    torch.save(checkpoint, work_dir / 'iter_1.pth')
    assert attempt(resume='auto') is None
    assert 'the data was' in attempt(data_root=other_scenes, resume='auto')


@pytest.mark.parametrize('job', ['train', 'test'])
def test_config_in_work_dir_is_not_replaced_by_dump(job, trained, few_scenes, tmp_path):
    mine = tmp_path / 'mine.py'
    mine.write_text(text := f'# my notes\n_base_ = {str(TINY)!r}\n')
    cfg = load_config(mine, data_root=few_scenes, work_dir=tmp_path, cfg_options=ONE_STEP)
    run_training(cfg) if job == 'train' else run_test(cfg, trained / 'iter_1.pth')
    assert mine.read_text() == text


@pytest.mark.parametrize('edited', [False, True])
def test_dump_is_updated_unless_edited(work_dir, few_scenes, edited):
    dump = work_dir / TINY.name
    dump.write_text(dump.read_text() + '# mine\n' * edited)
    options = ONE_STEP | {'train_cfg.max_iters': 2}
    cfg = load_config(TINY, data_root=few_scenes, work_dir=work_dir, cfg_options=options)
    assert run_training(cfg, 'auto').iter == 2
    assert ('max_iters=2' in dump.read_text()) != edited


def test_resume_accepts_equivalent_module_types(attempt):
    options = {'model.data_preprocessor.type': 'TextDetDataPreprocessor'}
    assert attempt(options, resume='auto') is None
