# Any directory in the project's format, at the sizes of the DRFormer paper.
data_root = 'data/ctw_context'

train_pipeline = [
    dict(type='LoadBlockImage'),
    dict(type='LoadBlockAnnotations'),
    dict(type='RandomColour'),
    dict(type='RandomRotateBlocks', max_angle=15),
    dict(type='RandomCropBlocks'),
    dict(type='ResizeBlocks', scale=(2560, 2560), ratio_range=(0.25, 1)),  # 640 to 2,560 pixels
    dict(type='PackBlockInputs'),
]
test_pipeline = [
    dict(type='LoadBlockImage'),
    dict(type='ResizeBlocks', scale=(1600, 1600)),
    dict(type='LoadBlockAnnotations'),
    dict(type='PackBlockInputs'),
]

train_dataloader = dict(
    batch_size=8,
    num_workers=4,
    sampler=dict(type='InfiniteSampler', shuffle=True),
    collate_fn=dict(type='collate_blocks'),
    dataset=dict(
        type='ContextualBlockDataset',
        data_root=data_root,
        ann_file='train.json',
        pipeline=train_pipeline,
    ),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='ContextualBlockDataset',
        data_root=data_root,
        ann_file='val.json',
        pipeline=test_pipeline,
        test_mode=True,
    ),
)
test_dataloader = val_dataloader
val_evaluator = dict(type='ContextualBlockMetric')
test_evaluator = val_evaluator
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
