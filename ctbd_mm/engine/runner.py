"""mmengine's runner, made strict about checkpoints and able to distribute over CPUs."""

import atexit
import os
import subprocess
import time
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from mmengine.dataset import InfiniteSampler
from mmengine.device import get_device
from mmengine.dist import is_distributed, master_only
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.optim import OptimWrapperDict
from mmengine.runner import BaseLoop, IterBasedTrainLoop, Runner
from mmocr.registry import RUNNERS
from torch import distributed, nn

from ctbd_mm.checkpoints import (
    load_state,
    read_checkpoint,
    require_loaded_weights,
    resize_to_checkpoint,
)
from ctbd_mm.engine.batch_sharing import shares_batch
from ctbd_mm.engine.param_groups import merge_groups_during_step
from ctbd_mm.engine.runs import compute_data_digests
from ctbd_mm.errors import InputError
from ctbd_mm.io.files import compute_file_digest, write_atomic
from ctbd_mm.migrations import CHECKPOINT_VERSION, CHECKPOINT_VERSION_KEY, get_checkpoint_version


@atexit.register
def _close_process_group() -> None:
    """mmengine leaves it open, and gloo's threads can then abort a finished job as Python exits."""
    if distributed.is_available() and distributed.is_initialized():
        distributed.destroy_process_group()
        # A wrapped model keeps the threads alive, and they need the GIL to free their last tensors.
        time.sleep(0.2)


def _join_cpu_group(launcher: str, port: int | None) -> None:
    """mmengine's launchers select a GPU even when there is none."""
    env = os.environ
    if launcher == 'slurm':
        env.update(
            RANK=env['SLURM_PROCID'],
            WORLD_SIZE=env['SLURM_NTASKS'],
            LOCAL_RANK=env.get('SLURM_LOCALID', '0'),
            MASTER_PORT=str(port or env.get('MASTER_PORT', 29500)),
        )
        if 'MASTER_ADDR' not in env:
            hosts = ['scontrol', 'show', 'hostname', env['SLURM_NODELIST']]
            env['MASTER_ADDR'] = subprocess.check_output(hosts, text=True).split()[0]
    distributed.init_process_group('gloo')


@RUNNERS.register_module()
class BlockRunner(Runner):
    """The loops, hooks and logging are mmengine's own."""

    _data_digests: dict[str, list[str | None]] | None = None
    _checkpoint_version = CHECKPOINT_VERSION

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if self.distributed and get_device() == 'cpu' and not is_distributed():
            _join_cpu_group(self.launcher, env_cfg.get('dist_cfg', {}).get('port'))
        super().setup_env(env_cfg)

    def dump_config(self) -> None:
        """Left to :meth:`train` and :meth:`test`: mmengine would replace any file."""

    @master_only
    def _record_config(self, replace: bool) -> None:
        """A file of the config's name may be the config itself, or a dump that the user edited."""
        source, dump = self.cfg.filename, self.cfg.pretty_text
        # mmengine leaves this copy only for the first run in a process.
        write_atomic(Path(self.log_dir, 'vis_data', 'config.py'), dump)
        target = Path(self.work_dir, Path(source or f'{self.timestamp}.py').name)
        if target.exists():
            dumps = map(compute_file_digest, Path(self.work_dir).glob('*/vis_data/config.py'))
            is_input = source and os.path.realpath(source) == os.path.realpath(target)
            if not replace or is_input or compute_file_digest(target) not in dumps:
                self.logger.info(f'Kept {target}; the config of this run is in {self.log_dir}')
                return
        write_atomic(target, dump)

    def train(self) -> nn.Module:
        self._record_config(replace=True)
        self._data_digests = compute_data_digests(self.cfg)
        return super().train()

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        if fn_name == 'before_save_checkpoint':
            kwargs['checkpoint']['meta']['data_digests'] = self._data_digests
            kwargs['checkpoint']['meta'][CHECKPOINT_VERSION_KEY] = self._checkpoint_version
        super().call_hook(fn_name, **kwargs)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        built = super().build_optim_wrapper(optim_wrapper)
        if built is not optim_wrapper and type(built) is not OptimWrapperDict:
            merge_groups_during_step(built.optimizer)
        return built

    def scale_lr(self, optim_wrapper: Any, auto_scale_lr: dict[str, Any] | None = None) -> None:
        if auto_scale_lr and shares_batch(auto_scale_lr):
            # That batch is an update's. mmengine counts the images of one iteration.
            images = auto_scale_lr['base_batch_size'] / optim_wrapper._accumulative_counts
            auto_scale_lr = {**auto_scale_lr, 'base_batch_size': images}
        super().scale_lr(optim_wrapper, auto_scale_lr)

    def build_model(self, model: Any) -> nn.Module:
        """A part that takes its sizes from the checkpoint does so before an optimizer holds it."""
        built = super().build_model(model)
        if self._load_from and any(hasattr(part, 'fit_checkpoint') for part in built.modules()):
            checkpoint = read_checkpoint(self._load_from)
            if isinstance(state := checkpoint.get('state_dict', checkpoint), dict):
                resize_to_checkpoint(built, state, self._load_from)
        return built

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and not any(weight.requires_grad for weight in model.parameters()):
            return model.to(get_device())  # DistributedDataParallel rejects such a model.
        if self.distributed and get_device() == 'cpu' and model_wrapper_cfg is None:
            # mmengine would pass a GPU's number.
            return MMDistributedDataParallel(
                module=model,
                broadcast_buffers=False,
                find_unused_parameters=self.cfg.get('find_unused_parameters', False),
            )
        return super().wrap_model(model_wrapper_cfg, model)

    @property
    def bare_model(self) -> nn.Module:
        """The model without its distributed wrapper."""
        return self.model.module if is_model_wrapper(self.model) else self.model

    def load_checkpoint(self, filename: str, map_location: Any = 'cpu') -> dict[str, Any]:
        """Load a checkpoint that fits the model exactly."""
        checkpoint = read_checkpoint(filename)
        if 'state_dict' not in checkpoint:  # bare weights: hooks such as EMAHook expect this key
            checkpoint = {'state_dict': checkpoint}
        if self._resume and 'optimizer' not in checkpoint:
            raise InputError(
                f'{filename}: it holds no optimizer state to resume from; '
                f'start from its weights with --cfg-options load_from={filename}'
            )
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        load_state(self.bare_model, checkpoint, filename)
        if self._resume:
            self._fit_optimizer_state(checkpoint, filename)
            # The run keeps the settings of its version, so its later checkpoints need them too.
            self._checkpoint_version = get_checkpoint_version(checkpoint, filename)
        self._has_loaded = True
        self.logger.info(f'Loaded the checkpoint {filename}')
        return checkpoint

    def _fit_optimizer_state(self, checkpoint: dict[str, Any], filename: str) -> None:
        """Weights that an older format lacked, as a linker's page order, start without history."""
        optimizer = getattr(self.optim_wrapper, 'optimizer', None)
        if optimizer is None:
            return
        stored, groups = checkpoint['optimizer'], checkpoint['optimizer']['param_groups']
        old_sizes, sizes = (
            [len(group['params']) for group in each] for each in (groups, optimizer.param_groups)
        )
        if old_sizes == sizes:
            return
        indices = {
            name: index for index, (name, _) in enumerate(self.bare_model.named_parameters())
        }
        moved = [indices[name] for name in checkpoint['state_dict'] if name in indices]
        if (old_sizes, sizes) != ([len(moved)], [len(indices)]):
            raise InputError(
                f'{filename}: its optimizer grouped the weights otherwise; repeat the options of '
                f'that run, or start from its weights with --cfg-options load_from={filename}'
            )
        stored['state'] = {moved[index]: state for index, state in stored['state'].items()}
        groups[0]['params'] = list(range(len(indices)))

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        """mmengine would load every batch that was trained on, only to drop it. Skip indices."""
        super().resume(filename, *args, **kwargs)
        loop, loader = self.train_loop, self.train_dataloader
        if self.iter >= self.max_iters:
            self.logger.warning(f'Nothing is left to train: {filename} is at step {self.iter}')
        sampler = loader.sampler
        if (
            isinstance(loop, IterBasedTrainLoop)
            and isinstance(sampler, InfiniteSampler)
            and loader.batch_size
        ):
            sampler.indices = islice(
                sampler._indices_of_rank(), self.iter * loader.batch_size, None
            )
            loop.dataloader_iterator = chain(repeat(None, self.iter), loader)

    def test(self) -> dict[str, float]:
        """Without a checkpoint, every weight must come from a file that the config names."""
        self._record_config(replace=False)
        trained_here = isinstance(self._train_loop, BaseLoop)
        if self._load_from is None and not self._has_loaded and not trained_here:
            self._init_model_weights()
            require_loaded_weights(self.bare_model)
        return super().test()
