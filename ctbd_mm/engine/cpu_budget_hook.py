"""Train for a fixed amount of CPU time, so that cheap and costly models compare fairly."""

from time import monotonic, process_time
from typing import Any

import torch
from mmengine.dist import all_reduce
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from mmocr.registry import HOOKS

from ctbd_mm.errors import InputError

_STATE_KEY = 'cpu_budget_seconds_spent'


@HOOKS.register_module()
class CPUBudgetHook(Hook):
    """Stop an iteration-based run after a CPU time budget, with the learning rate decayed to zero.

    It replaces `param_scheduler`. Filling the cache of a frozen detector's output is not counted.
    A resumed run continues with the time that its checkpoint had left. All processes of a
    distributed run follow the largest of their times.

    Args:
        seconds: The CPU time of one process.
        warm_up: The initial fraction of `seconds` over which the rate rises from zero.
        cool_down: The final fraction of `seconds` over which the rate falls to zero.
        clock: `cpu`, or `wall` to count elapsed time instead, as suits a GPU.
    """

    def __init__(
        self, seconds: float, warm_up: float = 0.05, cool_down: float = 0.6, clock: str = 'cpu'
    ) -> None:
        if clock not in ('cpu', 'wall'):
            raise InputError(f"CPUBudgetHook: clock must be 'cpu' or 'wall', got {clock!r}")
        self.seconds, self.warm_up, self.cool_down, self.clock = seconds, warm_up, cool_down, clock

    def before_train(self, runner: Runner) -> None:
        # A resumed optimizer's `lr` is decayed; `initial_lr` is stored with it.
        for group in runner.optim_wrapper.param_groups:
            group.setdefault('initial_lr', group['lr'])
        self.start_time = self._read_clock(runner) - runner.message_hub.get_info(_STATE_KEY, 0)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        elapsed = torch.tensor(self._read_clock(runner) - self.start_time)
        all_reduce(elapsed, 'max')
        runner.message_hub.update_info(_STATE_KEY, elapsed.item())
        progress = elapsed.item() / self.seconds
        rise = progress / self.warm_up if self.warm_up else 1
        fall = (1 - progress) / self.cool_down if self.cool_down else 1
        for group in runner.optim_wrapper.param_groups:
            group['lr'] = group['initial_lr'] * max(0, min(rise, 1, fall))
        if progress >= 1:
            # As the last iteration, this one is checkpointed and validated.
            runner.train_loop._max_iters = runner.iter + 1

    def _read_clock(self, runner: Runner) -> float:
        if self.clock == 'wall':
            return monotonic()
        model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        cache = getattr(model, 'cache', None)
        return process_time() - (cache.filling_seconds if cache else 0)
