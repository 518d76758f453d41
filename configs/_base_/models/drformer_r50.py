_base_ = 'imagenet_input.py'

model = dict(
    data_preprocessor=dict(type='BlockDataPreprocessor'),
    detector=dict(
        type='DQDETR',
        backbone=dict(
            type='mmdet.ResNet',
            depth=50,
            out_indices=(1, 2, 3),
            frozen_stages=1,
            norm_cfg=dict(type='BN', requires_grad=False),
            norm_eval=True,
            init_cfg=dict(
                type='CheckedPretrained', checkpoint='hf://timm/resnet50.tv_in1k', ignore=['fc.']
            ),
        ),
        neck=dict(
            type='mmdet.ChannelMapper',
            in_channels=[512, 1024, 2048],
            out_channels=256,
            kernel_size=1,
            act_cfg=None,
            norm_cfg=dict(type='GN', num_groups=32),
        ),
        encoder=dict(dims=256, num_layers=6, heads=8, levels=3, points=4, hidden_dims=1024),
        head=dict(
            type='DQDETRHead',
            embed_dims=256,
            num_layers=6,
            num_heads=8,
            feedforward_dims=1024,
            num_queries=100,
            score_threshold=0.4,
        ),
    ),
    link_head=dict(
        type='DRFormerHead',
        in_channels=[256, 256, 256],
        unit_dims=256,
        embed_dims=256,
        num_layers=3,
        num_heads=8,
        feedforward_dims=1024,
        top_k=3,
        dgsr=True,
        caf=True,
        rasa=True,
    ),
    # The first stage's checkpoint. With it the detector is frozen; without it, trained too.
    detector_checkpoint=None,
    decoder='assignment',
)
