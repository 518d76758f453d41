# What every trained row of the comparison shares: the ground-truth units, the frozen features of
# the mobile model's detector, the optimizer and the CPU time.
_base_ = ['models/mobile_model.py', 'datasets/blocks.py', 'default_runtime.py']

model = dict(
    given_units=True,
    unit_jitter=0.05,
    detector_checkpoint='shipped://drformer_mobile',
    cache_gigabytes=4,
    cache_dir='work_dirs/comparison/features',
)

# No step loads pixels: the model reads an image only until its features are in the cache.
data_root = 'data/scenes'
resize = dict(type='ResizeBlocks', scale=(512, 512))
train_pipeline = [dict(type='LoadBlockAnnotations'), resize, dict(type='PackBlockInputs')]
test_pipeline = [resize, dict(type='LoadBlockAnnotations'), dict(type='PackBlockInputs')]
train_dataloader = dict(
    batch_size=8, num_workers=0, dataset=dict(data_root=data_root, pipeline=train_pipeline)
)
val_dataloader = dict(num_workers=0, dataset=dict(data_root=data_root, pipeline=test_pipeline))
test_dataloader = val_dataloader

custom_hooks = [dict(type='CPUBudgetHook', seconds=180)]
train_cfg = dict(type='IterBasedTrainLoop', max_iters=10**6, val_interval=10**6)
optim_wrapper = dict(
    optimizer=dict(type='AdamW', lr=2e-3, betas=(0.9, 0.98), weight_decay=0.05, fused=True),
    clip_grad=dict(max_norm=1, foreach=True),
)
default_hooks = dict(
    checkpoint=dict(by_epoch=False, interval=10**6, save_param_scheduler=False),
    logger=dict(interval=200),
)
log_processor = dict(by_epoch=False)
