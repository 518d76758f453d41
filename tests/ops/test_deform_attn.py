from types import SimpleNamespace

import pytest
import torch
from attention_cases import SHAPES, compute_output_and_gradients, generate_inputs
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from ctbd_mm.ops import cuda_backend, deform_attn, ms_deform_attn
from ctbd_mm.ops.torch_backend import attend_with_torch

BACKENDS = pytest.mark.parametrize('attend', [ms_deform_attn, attend_with_torch])


def reference(*inputs):
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

    return multi_scale_deformable_attn_pytorch(*inputs)


@BACKENDS
def test_attention_matches_hand_computed_samples(attend):
    value = torch.tensor([1.0, 2, 3, 4]).view(1, 4, 1, 1)
    # A cell's center, the map's center, its left edge beside the first cell, and outside.
    locations = torch.tensor([[0.75, 0.25], [0.5, 0.5], [0, 0.25], [2, 2]]).view(1, 4, 1, 1, 1, 2)
    output = attend(value, [(2, 2)], locations, torch.full((1, 4, 1, 1, 1), 2.0))
    assert output.flatten().tolist() == [4, 5, 1, 0]


@BACKENDS
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    sizes=st.tuples(*(st.integers(1, most) for most in (3, 12, 4, 40, 3))),
    shapes=st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=4),
)
def test_values_and_gradients_match_mmcv(attend, sizes, shapes):
    inputs = generate_inputs(*sizes, shapes=shapes)
    assert_close(
        compute_output_and_gradients(attend, inputs),
        compute_output_and_gradients(reference, inputs),
    )


@BACKENDS
def test_float32_in_several_chunks_matches_mmcv(attend):
    inputs = generate_inputs(queries=1100, channels=32)
    ours, theirs = (
        compute_output_and_gradients(f, inputs, dtype=torch.float32) for f in (attend, reference)
    )
    assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


@BACKENDS
def test_points_on_cell_centers_and_borders_match_mmcv(attend):
    value, shapes, locations, weights = generate_inputs(queries=200, shapes=[(4, 2)])
    inputs = value, shapes, ((2 * locations - 0.5) * 8).round() / 8, weights
    assert_close(
        compute_output_and_gradients(attend, inputs),
        compute_output_and_gradients(reference, inputs),
    )


def test_thread_count_does_not_change_result(monkeypatch):
    inputs = generate_inputs(queries=2001, heads=4)
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, 'get_num_threads', lambda threads=threads: threads)
        results.append(compute_output_and_gradients(ms_deform_attn, inputs))
    assert_close(*results, rtol=0, atol=0)


def test_attention_accepts_strided_input_and_tensor_shapes():
    value, shapes, locations, weights = generate_inputs()
    strided = value.transpose(1, 3).contiguous().transpose(1, 3)
    output = ms_deform_attn(strided, torch.tensor(shapes), locations, weights)
    assert_close(output, reference(value, shapes, locations, weights))


def test_bfloat16_values_use_float32_locations():
    value, shapes, locations, weights = generate_inputs(shapes=[(2, 900)])
    with torch.autocast('cpu', torch.bfloat16):
        output = ms_deform_attn(value.bfloat16(), shapes, locations.float(), weights.float())
    assert output.dtype == torch.bfloat16
    expected = reference(value.bfloat16().double(), shapes, locations, weights)
    assert_close(output.double(), expected, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize('empty', [dict(queries=0), dict(batch=0)])
def test_empty_input_gives_zero_gradients(empty):
    inputs = generate_inputs(**empty)
    output, grad_value, *_ = compute_output_and_gradients(ms_deform_attn, inputs)
    assert output.shape == (*inputs[3].shape[:2], 24)
    assert_close(grad_value, torch.zeros_like(inputs[0]))


@BACKENDS
@pytest.mark.parametrize('wild', [float('nan'), float('inf'), -1e30])
def test_nonfinite_locations_count_as_off_map(attend, wild):
    value, shapes, locations, weights = generate_inputs()
    assert not attend(value, shapes, torch.full_like(locations, wild), weights).any()


@pytest.mark.parametrize(
    'shapes', [SHAPES[:2], [(7, 5), (3, 4), (2, 1)], [(7, 5), (-3, -4), (1, 1)]]
)
def test_inconsistent_shapes_raise(shapes):
    value, _, locations, weights = generate_inputs()
    with pytest.raises(ValueError, match='K cells in all'):
        ms_deform_attn(value, shapes, locations, weights)


def test_backend_is_logged_once(monkeypatch):
    messages = []
    monkeypatch.setattr(deform_attn, '_log_info', messages.append)
    deform_attn.select_backend.cache_clear()
    for _ in range(2):
        ms_deform_attn(*generate_inputs())
    assert messages == ['Deformable attention on cpu uses the Numba kernels']


@pytest.mark.parametrize(
    ('has_kernel', 'has_triton', 'double_precision', 'expected'),
    [
        (True, True, False, 'attend_with_cuda'),
        (True, False, False, 'attend_with_cuda'),
        (True, True, True, 'attend_with_cuda'),
        (False, True, False, 'attend_with_triton'),
        (False, True, True, 'attend_with_torch'),
        (False, False, False, 'attend_with_torch'),
    ],
)
def test_select_backend_on_cuda_follows_what_is_installed(
    monkeypatch, has_kernel, has_triton, double_precision, expected
):
    if has_triton:
        pytest.importorskip('triton')
    kernel = SimpleNamespace(__file__='k.so') if has_kernel else None
    monkeypatch.setattr(deform_attn, 'find_cuda_kernel', lambda: kernel)
    monkeypatch.setattr(deform_attn, 'supports_triton', lambda _: has_triton)
    backend, _ = deform_attn.select_backend.__wrapped__('cuda', double_precision)
    assert backend.__name__ == expected


@pytest.mark.parametrize(('batch', 'step'), [(3, 3), (65, 13), (67, 1), (128, 64)])
def test_cuda_wrapper_passes_kernel_arguments(monkeypatch, batch, step):
    """A stand-in with the kernel's signature checks the wrapper where there is no GPU."""

    def forward(value, shapes, starts, locations, weights, im2col_step):
        assert (starts.tolist(), im2col_step) == ([0, 35, 47], step)
        return reference(value, shapes.tolist(), locations, weights)

    def backward(value, shapes, starts, locations, weights, upstream, *grads_and_step):
        leaves = [x.detach().requires_grad_() for x in (value, locations, weights)]
        with torch.enable_grad():
            output = forward(leaves[0], shapes, starts, *leaves[1:], grads_and_step[3])
        for index, grad in enumerate(torch.autograd.grad(output, leaves, upstream)):
            grads_and_step[index].add_(grad)

    kernel = SimpleNamespace(ms_deform_attn_forward=forward, ms_deform_attn_backward=backward)
    monkeypatch.setattr(cuda_backend, 'find_cuda_kernel', lambda: kernel)
    inputs = generate_inputs(batch=batch)
    ours = compute_output_and_gradients(cuda_backend.attend_with_cuda, inputs)
    assert_close(ours, compute_output_and_gradients(reference, inputs))
