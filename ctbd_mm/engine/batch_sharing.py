"""Keep a config's total batch, and so its rate and schedule, on any number of devices."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import torch
from mmengine.config import Config

# The settings of mmengine's loops, checkpoint hook and schedulers that count iterations or epochs.
_DURATION_KEYS = (
    *('max_iters', 'val_begin', 'val_interval', 'dynamic_intervals', 'interval', 'save_begin'),
    *('begin', 'end', 'T_max', 'milestones', 'step_size', 'periods', 'total_steps'),
)


def count_launched_processes(launcher: str) -> int:
    """Return the number of processes of this job, before they have joined a group."""
    if launcher == 'none':
        return 1
    return int(os.environ.get('SLURM_NTASKS' if launcher == 'slurm' else 'WORLD_SIZE', 1))


def shares_batch(auto_scale_lr: dict[str, Any] | None) -> bool:
    return bool(auto_scale_lr and auto_scale_lr.get('enable') and auto_scale_lr.get('share_batch'))


def limit_batch_to_memory(cfg: Config) -> None:
    """Lower the batch to what `auto_scale_lr.gigabytes_per_image` allows, or to 1 on a CPU."""
    settings = cfg.get('auto_scale_lr') or {}
    if (
        not (shares_batch(settings) and settings.get('gigabytes_per_image'))
        or 'devices' in settings
    ):
        return
    memory = torch.cuda.get_device_properties(0).total_memory if torch.cuda.is_available() else 0
    limit = max(int(memory / 1e9 / settings['gigabytes_per_image']), 1)
    cfg.train_dataloader.batch_size = min(cfg.train_dataloader.batch_size, limit)


def share_batch(cfg: Config, devices: int) -> None:
    """Divide an update's `auto_scale_lr.base_batch_size` images among the devices, if `cfg` asks.

    A config is written for one device. With more, each first accumulates less, then takes smaller
    batches, and the schedule still shows the model as many images. Where the total can't be met
    exactly, `auto_scale_lr` scales the rate. It also does so for a batch below the total, unless
    `auto_scale_lr.keep_total` asks for more accumulation instead.

    Args:
        cfg: A training config. It is modified.
        devices: The number of processes.
    """
    # A dumped config has been through this before.
    if not shares_batch(cfg.get('auto_scale_lr')) or cfg.auto_scale_lr.get('devices') == devices:
        return
    cfg.auto_scale_lr.devices = devices
    total, max_batch_size = cfg.auto_scale_lr.base_batch_size, cfg.train_dataloader.batch_size
    old_steps = cfg.optim_wrapper.get('accumulative_counts', 1)
    if max_batch_size * old_steps * devices <= total and not cfg.auto_scale_lr.get('keep_total'):
        return
    device_images = max(round(total / devices), 1)
    batch_size = max(size for size in range(1, max_batch_size + 1) if device_images % size == 0)
    cfg.train_dataloader.batch_size = batch_size
    steps = cfg.optim_wrapper.accumulative_counts = device_images // batch_size
    updates_per_old_iteration = total / (old_steps * device_images * devices)

    def rescale(iterations: int) -> int:
        if iterations < max(old_steps, steps):  # less than one update, as in a smoke test
            return min(iterations, steps)
        return max(round(iterations * updates_per_old_iteration), 1) * steps

    for part in _find_iteration_based_settings(cfg):
        durations = {key: part[key] for key in _DURATION_KEYS if part.get(key)}
        part.update({key: _map_positive(rescale, value) for key, value in durations.items()})
        if str(part.get('type')).startswith('Exponential'):  # its gamma applies every iteration
            part['gamma'] **= 1 / (updates_per_old_iteration * steps)


def _find_iteration_based_settings(cfg: Config) -> Iterator[dict[str, Any]]:
    """An epoch has the same images on any number of devices, so epoch counts stay."""
    if 'max_iters' in cfg.train_cfg:
        yield cfg.train_cfg
    schedulers = cfg.get('param_scheduler') or []
    checkpoint_hook = cfg.get('default_hooks', {}).get('checkpoint') or {}
    for part in checkpoint_hook, *([schedulers] if isinstance(schedulers, dict) else schedulers):
        if not part.get('by_epoch', True):  # mmengine's default
            yield part


def _map_positive(function: Callable[[int], int], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_map_positive(function, item) for item in value)
    return function(value) if value > 0 else value
