"""The Triton kernels: on the GPU if there is one, else in Triton's interpreter."""

import os
import subprocess
import sys

import pytest
import torch
from attention_cases import compute_output_and_gradients, generate_inputs
from torch.testing import assert_close
from torchvision.ops import nms

from ctbd_mm.ops.torch_backend import attend_with_torch

pytest.importorskip('triton')
from ctbd_mm.ops import triton_backend, triton_kernels

DEVICE = 'cuda' if torch.cuda.is_available() else 'cpu'
INTERPRETED = os.environ.get('TRITON_INTERPRET') == '1'
runs_kernels = pytest.mark.skipif(
    DEVICE == 'cpu' and not INTERPRETED, reason='runs in test_kernels_pass_in_interpreter'
)


@pytest.mark.skipif(DEVICE == 'cuda' or INTERPRETED, reason='the kernels run in this process')
def test_kernels_pass_in_interpreter():
    # Triton reads the variable when it is imported.
    result = subprocess.run(
        [sys.executable, '-m', 'pytest', '-q', '-p', 'no:cacheprovider', __file__],
        env=os.environ | {'TRITON_INTERPRET': '1'},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0 and ' passed' in result.stdout, result.stdout


@pytest.fixture(params=['gather', 'scatter'])
def attend(request, monkeypatch):
    density = 0 if request.param == 'gather' else float('inf')
    monkeypatch.setattr(triton_backend, 'MIN_GATHER_DENSITY', density)

    def attend_in_float32(value, shapes, locations, weights):
        return triton_backend.attend_with_triton(value, shapes, locations.float(), weights.float())

    return attend_in_float32


def assert_matches_reference(attend, inputs, dtype=torch.float32, tolerance=1e-4):
    assert_close(
        compute_output_and_gradients(attend, inputs, DEVICE, dtype),
        compute_output_and_gradients(attend_with_torch, inputs),
        rtol=tolerance,
        atol=tolerance,
    )


@runs_kernels
@pytest.mark.parametrize(
    'sizes',
    [
        dict(queries=37, heads=2, channels=32, points=4),
        dict(heads=3, channels=13, points=3),
        dict(queries=0),
        dict(batch=1, queries=1, heads=1, channels=96, points=1, shapes=[(1, 5)]),
    ],
)
def test_attend_with_odd_sizes_matches_reference(attend, sizes):
    assert_matches_reference(attend, generate_inputs(**sizes))


@runs_kernels
def test_attend_on_cell_centers_and_borders_matches_reference(attend):
    value, shapes, locations, weights = generate_inputs(1, 60, 1, shapes=[(4, 2)])
    locations = ((2 * locations - 0.5) * 8).round() / 8
    assert_matches_reference(attend, (value, shapes, locations, weights))


@runs_kernels
def test_attend_with_nonfinite_locations_treats_them_as_off_map(attend):
    value, shapes, locations, weights = generate_inputs(batch=1, heads=1)
    for index, invalid in enumerate([float('nan'), float('inf'), -1e30]):
        locations[:, index, ..., index % 2] = invalid
    results = compute_output_and_gradients(
        attend, (value, shapes, locations, weights), DEVICE, torch.float32
    )
    locations[:, :3] = 5
    expected = compute_output_and_gradients(attend_with_torch, (value, shapes, locations, weights))
    assert_close(results, expected, rtol=1e-4, atol=1e-4)


@runs_kernels
@pytest.mark.parametrize('dtype', [torch.float16, torch.bfloat16], ids=str)
def test_attend_with_half_values_keeps_their_dtype(attend, dtype):
    value, shapes, locations, weights = generate_inputs(batch=1, heads=2)
    value = value.to(DEVICE, dtype).requires_grad_()
    output = attend(value, shapes, locations.to(DEVICE), weights.to(DEVICE))
    output.sum().backward()
    reference_value = value.detach().cpu().double().requires_grad_()
    expected = attend_with_torch(reference_value, shapes, locations, weights)
    expected.sum().backward()
    assert output.dtype == value.grad.dtype == dtype
    assert_close(output.cpu().double(), expected, rtol=1e-2, atol=1e-3)
    assert_close(value.grad.cpu().double(), reference_value.grad, rtol=1e-2, atol=1e-3)


@runs_kernels
@pytest.mark.parametrize('box_count', [0, 1, 2500 if DEVICE == 'cuda' else 40])
def test_suppress_matches_torchvision(box_count):
    corners = torch.rand(3, box_count, 2, generator=torch.manual_seed(0)) * box_count**0.5 * 4
    boxes = torch.cat([corners, corners + 8 + 8 * torch.rand_like(corners)], 2)
    keep = triton_backend.suppress_with_triton(boxes.to(DEVICE), 0.3).cpu()
    for image, mask in zip(boxes, keep, strict=True):
        expected = nms(image, -torch.arange(box_count).float(), 0.3)
        assert mask.nonzero()[:, 0].tolist() == expected.tolist()


@pytest.mark.skipif(INTERPRETED, reason='needs the compiler')
@pytest.mark.parametrize(('capability', 'dtype'), [(80, 'fp16'), (90, 'bf16'), (90, 'fp32')])
@pytest.mark.parametrize(
    'name', ['forward', 'backward', 'link_samples', 'gather_value_grad', 'nms']
)
def test_kernel_compiles_without_a_gpu(name, capability, dtype):
    from triton import compile as compile_kernel
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    kernel = getattr(triton_kernels, f'{name}_kernel')
    sizes = dict(H=8, C=32, L=3, P=4, BLOCK_Q=8, BLOCK_P=4, BLOCK_C=32, BLOCK_K=8, BLOCK=512)
    constants = {k: v for k, v in (sizes | dict(SCATTER=True)).items() if k in kernel.arg_names}
    types = (
        dict.fromkeys(['value', 'output', 'grad_output'], f'*{dtype}')
        | dict.fromkeys(['levels', 'list_heads', 'keep'], '*i32')
        | dict.fromkeys(['key_count', 'query_count', 'box_count'], 'i32')
        | dict.fromkeys(constants, 'constexpr')
        | dict(max_iou='fp32')
    )
    signature = {argument: types.get(argument, '*fp32') for argument in kernel.arg_names}
    source = ASTSource(kernel, signature, constants)
    options = triton_backend._get_launch_options(4)
    compiled = compile_kernel(source, GPUTarget('cuda', capability, 32), options)
    assert f'.target sm_{capability}' in compiled.asm['ptx'] and compiled.asm['cubin']
