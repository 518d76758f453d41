# What CRAFT and LINK share: a ResNet-50, and a neck that joins its four maps at stride 4.
_base_ = 'imagenet_input.py'

model = dict(
    detector=dict(
        backbone=dict(
            type='mmdet.ResNet',
            depth=50,
            frozen_stages=1,
            norm_cfg=dict(type='BN', requires_grad=False),
            norm_eval=True,
            init_cfg=dict(
                type='CheckedPretrained', checkpoint='hf://timm/resnet50.tv_in1k', ignore=['fc.']
            ),
        ),
        neck=dict(type='FPNC', in_channels=[256, 512, 1024, 2048], lateral_channels=256),
    ),
    true_unit_rate=1,
)
