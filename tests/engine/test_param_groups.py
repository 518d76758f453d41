import torch

from ctbd_mm.engine.param_groups import merge_groups_during_step


def test_merged_groups_give_same_weights_and_state_dict():
    results, group_counts = [], []
    for merge in False, True:
        weights = [torch.nn.Parameter(torch.arange(3.0) + index) for index in range(4)]
        groups = [dict(params=[w], lr=0.1 * (1 + index % 2)) for index, w in enumerate(weights)]
        optimizer = torch.optim.AdamW(groups)
        if merge:
            merge_groups_during_step(optimizer)
        optimizer.register_step_pre_hook(lambda o, *_: group_counts.append(len(o.param_groups)))
        for _ in range(2):
            optimizer.zero_grad()
            torch.stack(weights).square().sum().backward()
            optimizer.step()
            optimizer.param_groups[0]['lr'] /= 2
        results.append((weights, optimizer.state_dict()))
    assert group_counts == [4, 4, 2, 3]
    torch.testing.assert_close(*results, rtol=0, atol=0)
