"""What the CUDA rows share: mmcv's kernel for the peers, and the device's busy ratio."""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.profiler import ProfilerActivity, profile
from torch.utils._pytree import tree_map_only

from benchmarks.harness import Work
from ctbd_mm.compat import has_compiled_mmcv
from ctbd_mm.ops.cuda_backend import MmcvAttention, find_cuda_kernel

_TIMED_STEPS = 5


def require_mmcv_kernel() -> None:
    if find_cuda_kernel() is None:
        raise SystemExit("error: the peer is mmcv's CUDA kernel: python -m ctbd_mm.ops.build_cuda")


def patch_dino_operators(model: Any, device: str) -> None:
    """Let mmdet's DINO train under bfloat16 autocast, and on CUDA with mmcv-lite.

    Its loss and mmcv's deformable attention kernel have no bfloat16, so they run in float32.
    Without full mmcv, the focal loss is mmdet's PyTorch version.
    """
    from mmcv.ops import multi_scale_deform_attn
    from mmdet.models.losses import focal_loss

    compute_losses = model.bbox_head.loss_by_feat

    def compute_float32_losses(*args: Any) -> Any:
        with torch.autocast(device, enabled=False):
            return compute_losses(*tree_map_only(Tensor, Tensor.float, args))

    def attend(value: Tensor, shapes: Tensor, starts: Tensor, *samples: Any) -> Tensor:
        return MmcvAttention.apply(value.float(), shapes, starts, *(x.float() for x in samples[:2]))

    def compute_focal_loss(logits: Tensor, labels: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        targets = F.one_hot(labels, logits.shape[1] + 1)[:, :-1]
        return focal_loss.py_sigmoid_focal_loss(logits, targets, *args, **kwargs)

    model.bbox_head.loss_by_feat = compute_float32_losses
    if device == 'cuda':
        require_mmcv_kernel()
        multi_scale_deform_attn.MultiScaleDeformableAttnFunction = SimpleNamespace(apply=attend)
        if not has_compiled_mmcv():
            focal_loss.sigmoid_focal_loss = compute_focal_loss


def measure_throughput(step: Work, batch_size: int) -> tuple[float, float]:
    """Return images per second, and the fraction of that time in which a kernel or copy runs.

    The profiler slows the host, so it supplies only the device time.
    """
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(_TIMED_STEPS):
        step()
    torch.cuda.synchronize()
    seconds = (time.perf_counter() - start) / _TIMED_STEPS
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        step()
        torch.cuda.synchronize()
    device_microseconds = sum(
        event.device_time
        for event in profiler.events()
        if event.device_type == torch.autograd.DeviceType.CUDA
    )
    return batch_size / seconds, device_microseconds / 1e6 / seconds


def describe_throughput(ours: Callable[[], Work], peer: Callable[[], Work], batch_size: int) -> str:
    results = (measure_throughput(prepare(), batch_size) for prepare in (ours, peer))
    return '; peer '.join(f'{rate:.1f} images/s, device busy {busy:.0%}' for rate, busy in results)
