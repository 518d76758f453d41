"""The tiny model, cut down to a few steps on a few small scenes."""

from pathlib import Path

from ctbd_mm.engine.overrides import load_config

ROOT = Path(__file__).resolve().parents[2]
TINY = ROOT / 'configs' / 'drformer_tiny.py'
SHORT = {
    'train_cfg.max_iters': 2,
    'train_dataloader.batch_size': 1,
    'default_hooks.checkpoint.interval': 1,
    'param_scheduler.1.end': 100,
    'log_level': 'WARNING',
}


def load_short_config(data_root, work_dir, options=(), **changes):
    options = SHORT | dict(options)
    return load_config(TINY, data_root=data_root, work_dir=work_dir, cfg_options=options, **changes)


def build_arguments(data_root, work_dir, **options):
    """The command line's form of a short run. In an option's name, `__` stands for a dot."""
    changes = SHORT | {name.replace('__', '.'): value for name, value in options.items()}
    pairs = [f'{name}={value}' for name, value in changes.items()]
    return ['--data-root', str(data_root), '--work-dir', str(work_dir), '--cfg-options', *pairs]
