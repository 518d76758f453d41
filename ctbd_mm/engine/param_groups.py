"""One optimizer launch for all parameter groups with equal settings."""

from typing import Any

from torch.optim import SGD, Adam, Optimizer


def merge_groups_during_step(optimizer: Optimizer) -> None:
    """Let `optimizer.step` see groups with equal settings as one group.

    mmengine's `paramwise_cfg` makes a group of each tensor, which defeats torch's fused and
    multi-tensor kernels. Schedulers and checkpoints still see mmengine's groups.
    """
    if not isinstance(optimizer, Adam | SGD):  # other optimizers may couple a group's tensors
        return
    original_groups: list[dict[str, Any]] = []

    def merge_groups(*_: Any) -> None:
        original_groups[:] = optimizer.param_groups
        merged: dict[str, dict[str, Any]] = {}
        for group in original_groups:
            settings = {name: value for name, value in group.items() if name != 'params'}
            merged_group = merged.setdefault(repr(settings), {**settings, 'params': []})
            merged_group['params'] += group['params']
        optimizer.param_groups = list(merged.values())

    def restore_groups(*_: Any) -> None:
        optimizer.param_groups = list(original_groups)

    optimizer.register_step_pre_hook(merge_groups)
    optimizer.register_step_post_hook(restore_groups)
