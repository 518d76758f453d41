"""Training and testing from a config: what ``mim train`` and ``mim test`` do, as functions."""

from itertools import count
from pathlib import Path

from mmengine.config import Config
from mmengine.logging import print_log
from mmengine.runner import Runner
from mmocr.registry import RUNNERS

from ctbd_mm.checkpoints import find_last_complete_checkpoint, read_checkpoint
from ctbd_mm.engine.batch_sharing import (
    count_launched_processes,
    limit_batch_to_memory,
    share_batch,
)
from ctbd_mm.engine.held_out import hold_out_validation
from ctbd_mm.engine.overrides import find_file_datasets, get_annotation_path
from ctbd_mm.engine.runs import Run, check_run_resumable, check_work_dir_available
from ctbd_mm.errors import InputError
from ctbd_mm.io.annotations import require_annotation_file
from ctbd_mm.migrations import get_checkpoint_version, migrate_model_config

_RUN_NUMBERS = count()


def _require_data(cfg: Config, *dataloaders: str) -> None:
    """Missing data stops the job here, before the model is built."""
    if not cfg.get(dataloaders[0]):
        raise InputError(f'{cfg.filename}: the config has no {dataloaders[0]}')
    for dataset in find_file_datasets([cfg.get(name) for name in dataloaders]):
        require_annotation_file(get_annotation_path(dataset))


def _build_runner(cfg: Config) -> Runner:
    # mmengine keeps one log and one best score per name, and tells runs apart only by the second.
    cfg.experiment_name = f'{Path(cfg.work_dir).name}_{next(_RUN_NUMBERS)}'
    cfg.setdefault('runner_type', 'BlockRunner')
    return RUNNERS.build(cfg)


def _restore_batch_size(cfg: Config, checkpoint: str | Path) -> None:
    """With `keep_total`, the batch size decides what the checkpoint's iteration count means."""
    if not (cfg.get('auto_scale_lr') or {}).get('keep_total'):
        return
    earlier = Run.from_checkpoint(checkpoint)
    stored = earlier and (earlier.settings.get('train_dataloader') or {}).get('batch_size')
    if stored and stored != cfg.train_dataloader.batch_size:
        print_log(f'Resuming with the train_dataloader.batch_size of {checkpoint}: {stored}')
        cfg.train_dataloader.batch_size = stored


def run_training(cfg: Config, resume: str | Path | None = None, overwrite: bool = False) -> Runner:
    """Train, and return the runner.

    Args:
        cfg: From `load_config`. It is modified.
        resume: A checkpoint to continue from. `'auto'` selects the work directory's last complete
            one, or starts a new run if there is none.
        overwrite: Train even if the work directory holds the checkpoints of another run.
    """
    _require_data(cfg, 'train_dataloader', 'val_dataloader')
    if resume is None and cfg.get('resume'):
        resume = cfg.get('load_from') or 'auto'
    if resume == 'auto':
        resume = find_last_complete_checkpoint(cfg.work_dir)
    cfg.resume = resume is not None
    limit_batch_to_memory(cfg)
    if resume is not None:
        migrate_model_config(cfg.model, get_checkpoint_version(read_checkpoint(resume), resume))
        _restore_batch_size(cfg, resume)
    share_batch(cfg, count_launched_processes(cfg.get('launcher', 'none')))
    hold_out_validation(cfg)
    run = Run.from_config(cfg)
    if resume is not None:
        check_run_resumable(resume, run)
        cfg.load_from = str(resume)
    check_work_dir_available(cfg.work_dir, run, cfg.resume, overwrite)
    runner = _build_runner(cfg)
    runner.train()
    return runner


def run_test(
    cfg: Config, checkpoint: str | Path | None = None, show_dir: str | Path | None = None
) -> dict[str, float]:
    """Test, and return the metrics.

    Args:
        cfg: From `load_config`. It is modified.
        checkpoint: Leave it out if the model has no weights, or its config names them all.
        show_dir: A directory for images of the ground truth beside the prediction.
    """
    _require_data(cfg, 'test_dataloader')
    cfg.resume, cfg.load_from = False, checkpoint and str(checkpoint)
    if checkpoint:
        migrate_model_config(
            cfg.model, get_checkpoint_version(read_checkpoint(checkpoint), checkpoint)
        )
    if show_dir is not None:
        cfg.default_hooks.visualization = dict(
            type='BlockVisualizationHook', show_dir=str(show_dir)
        )
    return _build_runner(cfg).test()
