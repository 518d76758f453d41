# DRFormer-R50 for SCUT-CTW-Context. By itself it trains the detector and the head together.
# For the paper's two stages, train dq_detr_r50_ctw.py first, then add
#   --cfg-options model.detector_checkpoint=work_dirs/dq_detr_r50_ctw
_base_ = [
    '_base_/models/drformer_r50.py',
    '_base_/datasets/blocks.py',
    '_base_/default_runtime.py',
]

# The paper's schedule: 5,000 updates of 128 images, the first 200 as warm-up. The counts below are
# for one 80 GB card: several share each update, and take that many times fewer iterations.
# A smaller card takes a smaller batch, and a CPU one image: accumulation rises to keep the total.
images_per_update = 128
batch_size = 8
iters_per_update = images_per_update // batch_size
auto_scale_lr = dict(
    enable=True,
    base_batch_size=images_per_update,
    share_batch=True,
    keep_total=True,
    gigabytes_per_image=9,
)
train_dataloader = dict(batch_size=batch_size)
train_cfg = dict(
    type='SizeGroupedTrainLoop',
    max_iters=5000 * iters_per_update,
    val_interval=500 * iters_per_update,
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, end=200 * iters_per_update, by_epoch=False),
    dict(type='CosineAnnealingLR', eta_min_ratio=0.01, by_epoch=False),
]
# The paper's rate is the head's. A detector that learns takes DINO's 1e-4, its backbone 1e-5.
optim_wrapper = dict(
    type='GPUBf16OptimWrapper',
    accumulative_counts=iters_per_update,
    optimizer=dict(type='AdamW', lr=5e-4, weight_decay=1e-2, fused=True),
    clip_grad=dict(max_norm=0.1),
    paramwise_cfg=dict(
        custom_keys={'detector': dict(lr_mult=0.2), 'detector.backbone': dict(lr_mult=0.02)}
    ),
)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=100 * iters_per_update))
log_processor = dict(by_epoch=False)
