"""Needs only torch and pytest. The reference is our PyTorch path on the CPU, equal to mmcv's."""

import pytest
import torch
from attention_cases import compute_output_and_gradients, generate_inputs
from torch.testing import assert_close

from ctbd_mm.ops import ms_deform_attn
from ctbd_mm.ops.cuda_backend import attend_with_cuda, find_cuda_kernel
from ctbd_mm.ops.torch_backend import attend_with_torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')


@pytest.mark.parametrize('attend', [attend_with_cuda, attend_with_torch])
@pytest.mark.parametrize(('dtype', 'tolerance'), [(torch.float64, 1e-9), (torch.float32, 1e-3)])
@pytest.mark.parametrize(('batch', 'channels'), [(1, 32), (3, 12), (65, 8)])
def test_cuda_values_and_gradients_match_cpu(attend, dtype, tolerance, batch, channels):
    if attend is attend_with_cuda and find_cuda_kernel() is None:
        pytest.skip('needs `python -m ctbd_mm.ops.build_cuda`')
    inputs = generate_inputs(batch=batch, channels=channels)
    assert_close(
        compute_output_and_gradients(attend, inputs, 'cuda', dtype),
        compute_output_and_gradients(attend_with_torch, inputs),
        rtol=tolerance,
        atol=tolerance,
    )


@pytest.mark.parametrize('dtype', [torch.float16, torch.bfloat16])
def test_half_precision_under_autocast_matches_cpu(dtype):
    value, shapes, locations, weights = generate_inputs(batch=3)
    inputs = value.to(dtype), shapes, locations.to(dtype), weights.to(dtype)
    with torch.autocast('cuda', dtype):
        ours = compute_output_and_gradients(ms_deform_attn, inputs, 'cuda', dtype)
    # Rounded locations can lie on a cell's border, where their own gradient is ambiguous.
    expected = compute_output_and_gradients(attend_with_torch, inputs)
    assert_close(ours[:2], expected[:2], rtol=3e-2, atol=3e-2)
