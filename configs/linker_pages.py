"""The bundled linker's second and longest stage, which adds every real set but the photos."""

_base_ = ['linker_pretrain.py']

load_from = 'work_dirs/linker_pretrain/iter_2000.pth'

load, pack = dict(type='LoadLayout'), _base_.pack
real = {**_base_.printed, 'character_rate': 0, 'no_look_rate': 0, 'plain_look_rate': 0.3}
labelled = dict(type='ContextualBlockDataset', ann_file='train.json', pipeline=[load, real, pack])
books = {
    **labelled,
    'data_root': 'data/books',
    'pipeline': [load, {**real, 'most_units': 250, 'line_rate': 0.15, 'disguise_rate': 0.4}, pack],
}
newspapers = {
    **labelled,
    'data_root': 'data/newspapers',
    'pipeline': [load, dict(type='CutParagraphs'), real, pack],
}
reports = {**labelled, 'data_root': 'data/reports'}
woodblocks = {**labelled, 'data_root': 'data/woodblocks'}
manuscripts = {**labelled, 'data_root': 'data/manuscripts'}
pages = [*_base_.generated, *[books, newspapers] * 2, reports, woodblocks, manuscripts]

train_dataloader = dict(batch_size=22, dataset=dict(datasets=pages))
optim_wrapper = dict(optimizer=dict(lr=2e-3, weight_decay=0.07))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.05, by_epoch=False, end=30),
    dict(type='LinearLR', start_factor=1, end_factor=0.15, by_epoch=False),
]
train_cfg = dict(max_iters=32000)
default_hooks = dict(checkpoint=dict(interval=2000))
