# The second stage without augmentation. The frozen detector then runs once per image. Its output,
# about 41 MB for an image of 1200 x 1600 pixels, goes into files that all processes share.
_base_ = 'drformer_r50_ctw.py'

model = dict(
    detector_checkpoint='work_dirs/dq_detr_r50_ctw',
    cache_gigabytes=100,
    cache_dir='work_dirs/dq_detr_r50_ctw/features',
    unit_jitter=0.03,
)
auto_scale_lr = dict(gigabytes_per_image=1)
# No step loads pixels: the model reads an image only until its features are in the cache.
train_pipeline = [
    dict(type='LoadBlockAnnotations'),
    dict(type='ResizeBlocks', scale=(1600, 1600)),
    dict(type='PackBlockInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
