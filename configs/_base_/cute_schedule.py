# The data and the schedule of CUTE and its baselines. The paper gives the rates and the batch size.
_base_ = ['datasets/blocks.py', 'default_runtime.py']

# Random scaling and cropping, at DETR's sizes.
train_pipeline = [
    dict(type='LoadBlockImage'),
    dict(type='LoadBlockAnnotations'),
    dict(type='RandomCropBlocks'),
    dict(type='ResizeBlocks', scale=(1333, 800), ratio_range=(0.6, 1)),
    dict(type='PackBlockInputs'),
]
test_pipeline = [
    dict(type='LoadBlockImage'),
    dict(type='ResizeBlocks', scale=(1333, 800)),
    dict(type='LoadBlockAnnotations'),
    dict(type='PackBlockInputs'),
]
# Several devices share the batch.
train_dataloader = dict(batch_size=16, dataset=dict(pipeline=train_pipeline))
auto_scale_lr = dict(enable=True, base_batch_size=16, share_batch=True)
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader

optim_wrapper = dict(
    optimizer=dict(type='AdamW', lr=1e-4, weight_decay=1e-4),
    clip_grad=dict(max_norm=0.1),
    paramwise_cfg=dict(custom_keys={'backbone': dict(lr_mult=0.1)}),
)
train_cfg = dict(type='IterBasedTrainLoop', max_iters=20000, val_interval=2000)
param_scheduler = [dict(type='CosineAnnealingLR', eta_min_ratio=0.01, by_epoch=False)]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=1000))
log_processor = dict(by_epoch=False)
