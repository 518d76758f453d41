"""Collating a batch so that it leaves a dataloader's worker cheaply."""

from collections.abc import Sequence
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from mmengine.dataset import pseudo_collate
from mmengine.registry import FUNCTIONS
from torch.utils.data import default_collate, get_worker_info

_MAX_BYTES_BY_VALUE = 2**16


@FUNCTIONS.register_module()
def collate_blocks(items: Sequence[Any]) -> Any:
    """mmengine's `pseudo_collate`, with fewer transfers from a worker to the main process.

    torch sends each tensor as a file descriptor over a connection of its own. So a worker sends
    small tensors, such as labels, by value, and stacks `inputs` that have one shape.
    """
    batch = pseudo_collate(items)
    if get_worker_info():
        ForkingPickler.register(torch.Tensor, _reduce_tensor)
        if len({image.shape for image in batch['inputs']}) == 1:
            batch['inputs'] = default_collate(batch['inputs'])
    return batch


def _reduce_tensor(tensor: torch.Tensor) -> tuple[Any, ...]:
    if tensor.nbytes > _MAX_BYTES_BY_VALUE or tensor.dtype == torch.bfloat16:
        return torch.multiprocessing.reductions.reduce_tensor(tensor)
    return torch.from_numpy, (tensor.numpy(),)
