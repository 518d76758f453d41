"""The bundled role network, from scratch. docs/structure.md describes the data."""

_base_ = ['_base_/default_runtime.py']

model = dict(type='RoleClassifier', node_width=80, edge_width=32, layer_count=4, dropout=0.15)

drop_evidence = dict(type='DropLayoutEvidence')
pdfs = dict(
    type='PdfRoleDataset',
    variants=('pdf', 'degraded', 'pdf', 'ocr_lines', 'pdf', 'ocr_words'),
    variants_per_document=2,
    cache_dir='work_dirs/role_samples',
    pipeline=[drop_evidence],
)
generated = {**pdfs, 'pdf_dir': 'data/pdfs/generated/train'}
papers = {**pdfs, 'pdf_dir': 'data/pdfs/roles/train'}
reports = dict(
    type='RepeatDataset',
    times=3,
    dataset={
        **pdfs,
        'pdf_dir': 'data/pdfs/markdown/train',
        'variants_per_document': 6,
        'ocr': 'auto',
    },
)
signs = dict(
    type='RoleDataset',
    data_root='data/scenes',
    ann_file='train.json',
    default_role='text',
    pipeline=[drop_evidence],
)
train_dataloader = dict(
    batch_size=24,
    num_workers=0,
    sampler=dict(type='InfiniteSampler', shuffle=True),
    dataset=dict(type='ConcatDataset', datasets=[generated, papers, reports, signs]),
)
val_dataloader = test_dataloader = dict(
    batch_size=16,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='PdfRoleDataset', pdf_dir='data/pdfs/generated/val', test_mode=True),
)
val_evaluator = test_evaluator = dict(type='RoleMetric')

optim_wrapper = dict(
    optimizer=dict(type='MuonAdamW', lr=4e-3, weight_decay=0.1), clip_grad=dict(max_norm=1)
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.05, by_epoch=False, end=30),
    dict(type='LinearLR', start_factor=1, end_factor=0.01, by_epoch=False),
]
train_cfg = dict(type='IterBasedTrainLoop', max_iters=2000, val_interval=2000)
val_cfg, test_cfg = dict(), dict()

default_hooks = dict(logger=dict(interval=200), checkpoint=dict(by_epoch=False, interval=1000))
log_processor = dict(by_epoch=False)
custom_hooks = [
    dict(type='ExportLinkerHook', file_name='roles.safetensors', prefix='role_network.')
]
