"""Training goes on from a linker of other sizes, or of a format without a page order."""

import torch
from short_runs import ROOT

from ctbd_mm.engine.jobs import run_training
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.linker.model.weights import PREFIX
from ctbd_mm.linker.reading_order.network import ORDER_PREFIX
from ctbd_mm.models.linker.network import Linker


def load_finetune_config(data_root, work_dir, steps, **options):
    options |= {
        'train_cfg.max_iters': steps,
        'train_dataloader.batch_size': 2,
        'log_level': 'ERROR',
    }
    options |= dict.fromkeys(['val_cfg', 'val_dataloader', 'val_evaluator', 'custom_hooks'])
    config = ROOT / 'configs' / 'linker_finetune.py'
    return load_config(config, data_root=data_root, work_dir=work_dir, cfg_options=options)


def test_load_from_linker_of_other_sizes_trains_it(few_scenes, tmp_path):
    start = Linker(node_widths=(16, 16), edge_widths=(16, 16), rounds=(1, 1)).state_dict()
    torch.save({PREFIX + name: weight for name, weight in start.items()}, tmp_path / 'small.pth')
    runner = run_training(
        load_finetune_config(few_scenes, tmp_path, 1, load_from=f'{tmp_path}/small.pth')
    )
    learned = runner.model.link_head.network.state_dict()
    assert any(not torch.equal(learned[name], weight) for name, weight in start.items())


def test_resume_without_order_network_keeps_optimizer_state(few_scenes, tmp_path):
    # The run has no sign network either, unlike the weights that its config now starts from.
    torch.save(Linker().state_dict(prefix=PREFIX), path := tmp_path / 'start.pth')
    tmp_path = tmp_path / 'run'
    first = run_training(load_finetune_config(few_scenes, tmp_path, 1, load_from=str(path)))
    names = [name for name, _ in first.model.named_parameters()]
    kept = [index for index, name in enumerate(names) if not name.startswith(PREFIX + ORDER_PREFIX)]
    checkpoint = torch.load(tmp_path / 'iter_1.pth')
    for index in set(range(len(names))) - set(kept):
        del checkpoint['state_dict'][names[index]]
    stored = checkpoint['optimizer']
    history = {names[index]: stored['state'][index]['exp_avg'] for index in kept}
    stored['state'] = {new: stored['state'][index] for new, index in enumerate(kept)}
    stored['param_groups'][0]['params'] = list(range(len(kept)))
    torch.save(checkpoint, tmp_path / 'iter_1.pth')

    resumed = run_training(load_finetune_config(few_scenes, tmp_path, 1), 'auto')
    states = resumed.optim_wrapper.optimizer.state
    found = {n: states[w]['exp_avg'] for n, w in resumed.model.named_parameters() if w in states}
    assert len(kept) < len(names)
    torch.testing.assert_close(found, history)
