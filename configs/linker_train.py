"""The bundled linker's third stage: real photos among all the other pages.

The variable LINKER_FOLD, from 0 to 4, says which fifth of the photos is held out. Validation on
those estimates the accuracy on unseen photos.
"""

_base_ = ['linker_pages.py']

load_from = 'work_dirs/linker_pages/iter_32000.pth'
model = dict(link_head=dict(dropout=0.2, steadiness=4))
data_root = 'data/scenes'
fold = int('{{$LINKER_FOLD:0}}')
held_out = list(range(fold, 1051, 5))

vary = dict(
    type='VaryLayout',
    tilts=(0.03, 0.08, 0.15),
    noise=0.05,
    missing_unit_rate=0.3,
    no_look_rate=0.1,
    upside_down_rate=0.08,
    disguise_rate=0.95,
)
scenes = dict(
    type='ContextualBlockDataset',
    data_root=data_root,
    ann_file='train.json',
    indices=sorted(set(range(1051)) - set(held_out)),
    pipeline=[_base_.load, dict(type='MixLayouts'), vary, _base_.pack],
)
photos = dict(type='mmengine.RepeatDataset', dataset=scenes, times=24)
seals = {**_base_.signs_and_forms, 'kinds': dict(seal=500)}
lists = {**_base_.signs_and_forms, 'kinds': dict(flush_right=250), 'line_rate': 0.6}
train_dataloader = dict(batch_size=44, dataset=dict(datasets=[photos, seals, lists, *_base_.pages]))
val_dataloader = dict(
    batch_size=8,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='ContextualBlockDataset',
        data_root=data_root,
        ann_file='train.json',
        indices=held_out,
        test_mode=True,
        pipeline=[dict(type='LoadBlockAnnotations'), dict(type='PackBlockInputs')],
    ),
)
test_dataloader = val_dataloader
val_evaluator = test_evaluator = dict(type='ContextualBlockMetric')

optim_wrapper = dict(optimizer=dict(lr=1.2e-3, weight_decay=0.2))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.05, by_epoch=False, end=30),
    dict(type='LinearLR', start_factor=1, end_factor=0.01, by_epoch=False),
]
train_cfg = dict(max_iters=2800, val_interval=2800)
val_cfg, test_cfg = dict(), dict()
default_hooks = dict(checkpoint=dict(interval=500))
custom_hooks = [dict(type='ExportLinkerHook')]
randomness = dict(seed=fold)
