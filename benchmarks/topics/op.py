"""``ms_deform_attn`` beside mmcv's CUDA kernel or PyTorch path, at the sizes of a DINO-R50."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import ceil

import torch
from torch import Tensor

from benchmarks.gpu import require_mmcv_kernel
from benchmarks.harness import Options, Row, Work
from ctbd_mm.ops import ms_deform_attn
from ctbd_mm.ops.cuda_backend import MmcvAttention
from ctbd_mm.ops.torch_backend import attend_with_torch, build_level_table

RUNS_ON_GPU = True
HEADS, CHANNELS, POINTS = 8, 32, 4
# Name, image height and width, images, and queries (None: the encoder's, one a cell).
CASES = [
    ('encoder 640×640', 640, 640, 1, None),
    ('encoder 1200×1600', 1200, 1600, 1, None),
    ('encoder 3 of 333×517', 333, 517, 3, None),
    ('decoder 900 queries 800×1333', 800, 1333, 1, 900),
]
GPU_CASES = [
    ('encoder 1200×1600', 1200, 1600, 1, None),
    ('encoder 8 of 640×640', 640, 640, 8, None),
    ('encoder 4 of 1200×1600', 1200, 1600, 4, None),
    ('decoder 900 queries, 8 of 800×1333', 800, 1333, 8, 900),
]
GPU_DTYPES = torch.float32, torch.bfloat16


def generate_inputs(height: int, width: int, batch: int, queries: int | None) -> list[Tensor]:
    torch.manual_seed(0)
    shapes = [(ceil(height / stride), ceil(width / stride)) for stride in (8, 16, 32, 64)]
    sizes = torch.tensor(shapes)
    cells = [
        (torch.cartesian_prod(*map(torch.arange, size)) + 0.5) / torch.tensor(size)
        for size in shapes
    ]
    centers = torch.cat(cells).flip(-1)
    value = torch.randn(batch, len(centers), HEADS, CHANNELS)
    if queries:
        centers = torch.rand(queries, 2)
    offsets = 3 * torch.randn(batch, len(centers), HEADS, len(shapes), POINTS, 2)  # in cells
    locations = centers[:, None, None, None] + offsets / sizes.flip(-1)[:, None]
    weights = torch.randn(offsets.shape[:-1]).flatten(3).softmax(-1).view(offsets.shape[:-1])
    return [value, sizes, locations, weights]


def _attend_with_mmcv_fallback(*inputs: Tensor) -> Tensor:
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

    return multi_scale_deformable_attn_pytorch(*inputs)


def _prepare(backend: str, size: list, backward: bool, dtype: torch.dtype, device: str) -> Work:
    with torch.device(device):
        value, sizes, locations, weights = generate_inputs(*size)
    value, shapes = value.to(dtype), sizes.tolist()
    starts = torch.tensor(build_level_table(shapes)[:, 2], device=device)
    attend = {
        'op': lambda: ms_deform_attn(value, shapes, locations, weights),
        'PyTorch path': lambda: attend_with_torch(value, shapes, locations, weights),
        "mmcv's PyTorch path": lambda: _attend_with_mmcv_fallback(value, sizes, locations, weights),
        "mmcv's CUDA kernel": lambda: MmcvAttention.apply(value, sizes, starts, locations, weights),
    }[backend]
    if not backward:
        return attend
    leaves = [tensor.requires_grad_() for tensor in (value, locations, weights)]
    upstream = torch.randn(*weights.shape[:2], HEADS * CHANNELS, device=device, dtype=dtype)
    return lambda: torch.autograd.grad(attend(), leaves, upstream)


def build_rows(options: Options) -> Iterator[Row]:
    on_gpu = options.device == 'cuda'
    if on_gpu:
        require_mmcv_kernel()
        variants = [('op', dtype, case) for case in GPU_CASES for dtype in GPU_DTYPES]
    else:
        variants = [('op', torch.float32, case) for case in CASES]
        variants.append(('PyTorch path', torch.float32, CASES[0]))
    peer = "mmcv's CUDA kernel" if on_gpu else "mmcv's PyTorch path"
    for (backend, dtype, (case, *size)), backward in product(variants, (False, True)):
        yield Row(
            f'{backend}, {"forward and backward" if backward else "forward"}, {case}'
            + ', bf16' * (dtype == torch.bfloat16),
            ours=partial(_prepare, backend, size, backward, dtype, options.device),
            # mmcv's kernel has no bfloat16, and is not charged for a conversion.
            peer=partial(_prepare, peer, size, backward, torch.float32, options.device),
            peer_name=peer,
            repeats=21 if on_gpu else 3,
        )
