"""Muon for weight matrices and AdamW for the rest, as one optimizer."""

from collections import defaultdict
from inspect import unwrap
from typing import Any

import torch
from mmocr.registry import OPTIMIZERS
from torch import Tensor

MIN_MATRIX_SIZE = 16


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Push the singular values of (B, rows, columns) matrices toward 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize_matrices(matrices.mT).mT
    dtype = matrices.dtype
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    matrices = matrices.bfloat16() if matrices.is_cuda else matrices
    for _ in range(5):
        gram = matrices @ matrices.mT
        mix = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, mix, matrices, beta=3.4445)
    return matrices.to(dtype)


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Muon (Jordan et al., 2024), scaled so that it shares AdamW's arguments.

    Linear layers and 1 x 1 convolutions count as matrices. `torch.optim.Muon` takes 2-D tensors
    only and works in bfloat16, which is slow on most CPUs. `lr` may be a tensor on the device, so
    that a CUDA graph can capture the step.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            self._step_matrices(group)
        # torch wraps each optimizer class's `step` with the step hooks, which must run only once.
        return unwrap(torch.optim.AdamW.step)(self, closure)

    def _step_matrices(self, group: dict[str, Any]) -> None:
        """Update the matrices and clear their gradients, so that AdamW skips them."""
        by_shape = defaultdict(list)
        for weight in group['params']:
            is_matrix = weight.ndim >= 2 and weight.shape[2:].numel() == 1
            if weight.grad is not None and is_matrix and min(weight.shape[:2]) >= MIN_MATRIX_SIZE:
                by_shape[weight.shape].append(weight)
        momentum, rate = group['betas'][0], group['lr']
        for shape, weights in by_shape.items():
            gradients = [weight.grad for weight in weights]
            for weight in weights:
                weight.grad = None
                if not self.state[weight]:
                    average = torch.zeros_like(weight)
                    self.state[weight].update(step=torch.tensor(0.0), exp_avg=average)
            averages = [self.state[weight]['exp_avg'] for weight in weights]
            torch._foreach_lerp_(averages, gradients, 1 - momentum)
            directions = torch.stack(torch._foreach_lerp(gradients, averages, momentum))
            updates = orthogonalize_matrices(directions.flatten(2)).contiguous()
            updates *= rate * (0.2 * max(shape) ** 0.5)
            torch._foreach_mul_(weights, 1 - rate * group['weight_decay'])
            torch._foreach_sub_(weights, updates.view(-1, *shape).unbind())
