"""Inputs and comparisons for the operator's tests. They need only torch."""

import torch

SHAPES = [(7, 5), (3, 4), (1, 1)]


def generate_inputs(batch=2, queries=9, heads=3, channels=8, points=2, shapes=SHAPES, seed=0):
    """In float64, with about half of the points off the maps."""
    torch.manual_seed(seed)
    keys = sum(height * width for height, width in shapes)
    weights = torch.rand(batch, queries, heads, len(shapes), points, dtype=torch.float64)
    value = torch.randn(batch, keys, heads, channels, dtype=torch.float64)
    return value, shapes, 1.4 * torch.rand(*weights.shape, 2, dtype=torch.float64) - 0.2, weights


def compute_output_and_gradients(attend, inputs, device='cpu', dtype=torch.float64):
    value, shapes, locations, weights = inputs
    leaves = [x.detach().to(device, dtype).requires_grad_() for x in (value, locations, weights)]
    output = attend(leaves[0], shapes, *leaves[1:])
    upstream = torch.arange(output.numel()).sin().view(output.shape).to(output)
    results = output, *torch.autograd.grad(output, leaves, upstream)
    return [result.detach().cpu().double() for result in results]
