import pytest
import torch
from torch import nn

from ctbd_mm.engine.muon import MuonAdamW


@pytest.mark.parametrize('shape', [(48, 16), (16, 48), (48, 16, 1, 1)])
@pytest.mark.parametrize('rate', [0.01, torch.tensor(0.01)])
def test_muon_step_on_matrix_is_near_orthogonal_with_adamw_scale(shape, rate):
    torch.manual_seed(0)
    weight = nn.Parameter(torch.zeros(shape))
    weight.grad = gradient = torch.randn(shape) * torch.logspace(0, 1, shape[1]).view(
        -1, *shape[2:]
    )
    MuonAdamW([weight], lr=rate).step()
    singular_values = torch.linalg.svdvals(weight.detach().flatten(1)) / (0.01 * 0.2 * 48**0.5)
    assert 0.6 < singular_values.min() <= singular_values.max() < 1.25
    assert (weight * gradient).sum() < 0


def test_muon_step_on_other_tensors_equals_adamw_and_runs_hooks_once():
    weights = [nn.Parameter(torch.ones(16, 16, 3, 3)) for _ in range(2)]
    adamw, muon, calls = torch.optim.AdamW(weights[:1]), MuonAdamW(weights[1:]), []
    muon.register_step_pre_hook(lambda *_: calls.append('step'))
    weights[0].grad = weights[1].grad = torch.randn(16, 16, 3, 3)
    adamw.step()
    muon.step()
    assert torch.equal(*weights)
    assert calls == ['step']
