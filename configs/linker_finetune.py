"""Fine-tune the bundled linker on a data set, and write the best weights to linker.safetensors."""

_base_ = ['linker_train.py']

data_root = 'data/own'
load_from = None
model = dict(
    link_head=dict(checkpoint='shipped', dropout=0.1, steadiness=0, learns=('blocks', 'order'))
)

# The pages are already as the user's engine sees them, so their polygons vary less than usual.
vary = dict(
    type='VaryLayout',
    most_units=250,
    tilts=(0, 0, 0.02),
    noise=0.04,
    line_rate=0.05,
    character_rate=0,
    box_rate=0,
    padding_rate=0.1,
    missing_unit_rate=0.2,
    upside_down_rate=0.08,
    no_text_rate=0.05,
    no_look_rate=0.2,
    disguise_rate=0.5,
)
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        _delete_=True,
        type='ContextualBlockDataset',
        data_root=data_root,
        ann_file='train.json',
        pipeline=[_base_.load, vary, _base_.pack],
    ),
)
val_dataloader = test_dataloader = dict(
    dataset=dict(data_root=data_root, ann_file='val.json', indices=None)
)

optim_wrapper = dict(optimizer=dict(lr=4e-4, weight_decay=0.1))
train_cfg = dict(max_iters=400, val_interval=50)
default_hooks = dict(checkpoint=dict(interval=100))
custom_hooks = [dict(type='ExportLinkerHook', best_of=['block/block_F1', 'block/order_steps'])]
