"""Device transfers, autocast and chunk sizes."""

from contextlib import AbstractContextManager
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel


def copy_to_device(values: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """Copy an array or a list to `device`. A blocking `.to` would synchronize with it."""
    return torch.as_tensor(values, dtype=dtype).to(device, non_blocking=True)


@cache
def supports_triton(device_type: str) -> bool:
    """Whether Triton can launch kernels on this kind of device. torch brings it on Linux only."""
    return device_type == 'cuda' and find_spec('triton') is not None


def disable_autocast(tensor: Tensor) -> torch.autocast:
    """Suspend autocast on the tensor's device: bfloat16 rounds a coordinate to 1 part in 256."""
    return torch.autocast(tensor.device.type, enabled=False)


def disable_cudnn_attention() -> AbstractContextManager[Any]:
    """cuDNN's attention builds a plan for each new shape, and unit counts change every step."""
    backends = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH
    return sdpa_kernel(list(backends))


def get_chunk_size(device: torch.device, on_cpu: int) -> int:
    """On a CPU a chunk should stay in the cache; elsewhere few, large launches are better."""
    return on_cpu if device.type == 'cpu' else 32 * on_cpu
