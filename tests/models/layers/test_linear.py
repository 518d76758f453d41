import pytest
import torch
from torch import nn

from ctbd_mm.models.layers import linear


@pytest.mark.parametrize('bias', [False, True])
@pytest.mark.parametrize('shape', [(5,), (1, 5), (2, 7, 3, 5)])
def test_linear_as_convolution_matches_values_and_gradients(monkeypatch, shape, bias):
    monkeypatch.setattr(linear, '_HAS_FAST_CONVOLUTION', True)
    monkeypatch.setattr(linear, 'MIN_MULTIPLICATIONS', 1)
    torch.manual_seed(0)
    layer, x = linear.Linear(5, 4, bias), torch.randn(shape[::-1], requires_grad=True)
    strided = x.permute(*reversed(range(x.ndim)))
    outputs = layer(strided).relu_(), nn.Linear.forward(layer, strided).relu_()
    results = [
        (y, torch.autograd.grad(y.square().sum(), [x, *layer.parameters()], retain_graph=True))
        for y in outputs
    ]
    torch.testing.assert_close(*results)
