# The LINK baseline, small enough to train from scratch on one CPU core. Its data:
#   ctbd-data generate data/generated --train 4000 --val 200
_base_ = ['_base_/models/bottom_up_r50.py', '_base_/cpu_run.py']

model = dict(
    detector=dict(
        type='LINKDetector',
        backbone=dict(
            _delete_=True, type='mmdet.ResNet', depth=18, base_channels=16, norm_eval=False
        ),
        neck=dict(in_channels=[16, 32, 64, 128], lateral_channels=24, out_channels=8),
        in_channels=32,
        embed_dims=24,
    ),
    link_head=dict(type='LINKHead', in_channels=32, embed_dims=16),
)
train_dataloader = dict(batch_size=4)
train_cfg = dict(max_iters=1000)
optim_wrapper = dict(optimizer=dict(lr=6e-3))
