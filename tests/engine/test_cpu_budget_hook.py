from types import SimpleNamespace

import pytest
from mmengine.logging import MessageHub
from short_runs import load_short_config

from ctbd_mm.engine import CPUBudgetHook, cpu_budget_hook
from ctbd_mm.engine.jobs import run_training


@pytest.mark.parametrize(('clock', 'times'), [('cpu', [0, 57, 60]), ('wall', [100, 107, 110])])
def test_budget_decays_rate_and_excludes_cache_filling(monkeypatch, tmp_path, clock, times):
    cache, group = SimpleNamespace(filling_seconds=0), {'lr': 1}
    runner = SimpleNamespace(
        model=SimpleNamespace(cache=cache),
        iter=7,
        train_loop=SimpleNamespace(),
        optim_wrapper=SimpleNamespace(param_groups=[group]),
        message_hub=MessageHub(str(tmp_path)),
    )
    function_name = 'process_time' if clock == 'cpu' else 'monotonic'
    monkeypatch.setattr(cpu_budget_hook, function_name, iter(times).__next__)
    hook = CPUBudgetHook(seconds=10, clock=clock)
    hook.before_train(runner)
    cache.filling_seconds = 50
    hook.before_train_iter(runner, 0)
    assert group['lr'] == pytest.approx(0.5) and not vars(runner.train_loop)
    hook.before_train_iter(runner, 0)
    assert group['lr'] == 0 and runner.train_loop._max_iters == 8


def test_resumed_run_keeps_peak_rate_and_remaining_budget(few_scenes, tmp_path, monkeypatch):
    clock, rates, update_rate = [0], [], CPUBudgetHook.before_train_iter

    def advance_one_second(hook, runner, *args, **kwargs):
        clock[0] += 1
        update_rate(hook, runner, *args, **kwargs)
        rates.append(runner.optim_wrapper.param_groups[0]['lr'])

    monkeypatch.setattr(cpu_budget_hook, 'process_time', lambda: clock[0])
    monkeypatch.setattr(CPUBudgetHook, 'before_train_iter', advance_one_second)
    options = dict.fromkeys(['val_cfg', 'val_dataloader', 'val_evaluator', 'param_scheduler'])
    options['custom_hooks'] = [dict(type='CPUBudgetHook', seconds=4, cool_down=1)]
    for max_iters in 2, 99:
        config = load_short_config(
            few_scenes, tmp_path, options | {'train_cfg.max_iters': max_iters}
        )
        run_training(config, 'auto')
    assert rates == pytest.approx([1.5e-3, 1e-3, 0.5e-3, 0])
