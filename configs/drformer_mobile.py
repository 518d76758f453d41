# DQ-DETR and DRFormer for a CPU, with the weights that come with the package:
#   mim test ctbd_mm configs/drformer_mobile.py --checkpoint none --data-root DIR
# `mim train` fine-tunes them. The configs in mobile/ made them.
_base_ = ['_base_/models/mobile_model.py', '_base_/cpu_run.py']

shipped = dict(type='CheckedPretrained', checkpoint='shipped://drformer_mobile')
model = dict(
    detector=dict(
        init_cfg=dict(shipped, prefix='detector.'), head=dict(num_queries=100, proposal_weight=0.5)
    ),
    link_head=dict(init_cfg=dict(shipped, prefix='link_head.')),
    unit_jitter=0.02,
    block_threshold=0.55,
)

data_root = 'data/scenes'
train_pipeline = [
    dict(type='LoadBlockImage'),
    dict(type='LoadBlockAnnotations'),
    dict(type='RandomCollage', size=512, long_sides=(500, 950)),
    dict(type='PackBlockInputs'),
]
test_pipeline = [
    dict(type='LoadBlockImage'),
    dict(type='ResizeBlocks', scale=(768, 768)),
    dict(type='LoadBlockAnnotations'),
    dict(type='PackBlockInputs'),
]
train_dataloader = dict(batch_size=4, dataset=dict(data_root=data_root, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))
test_dataloader = val_dataloader

train_cfg = dict(max_iters=1000, val_interval=250)
optim_wrapper = dict(
    optimizer=dict(lr=2e-4), paramwise_cfg=dict(custom_keys={'backbone': dict(lr_mult=0.4)})
)
