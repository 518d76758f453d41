"""Fine-tune the bundled role network. The best weights are written to roles.safetensors."""

_base_ = ['roles_train.py']

data_root = 'data/own'
model = dict(checkpoint='bundled')

pages = dict(_delete_=True, type='RoleDataset', data_root=data_root)
train_dataloader = dict(
    batch_size=8, dataset={**pages, 'ann_file': 'train.json', 'pipeline': [_base_.drop_evidence]}
)
val_dataloader = test_dataloader = dict(
    dataset={**pages, 'ann_file': 'val.json', 'test_mode': True}
)

optim_wrapper = dict(optimizer=dict(lr=1e-3))
train_cfg = dict(max_iters=300, val_interval=50)
default_hooks = dict(logger=dict(interval=50), checkpoint=dict(interval=100))
custom_hooks = [{**_base_.custom_hooks[0], 'best_of': 'role/macro_F1'}]
