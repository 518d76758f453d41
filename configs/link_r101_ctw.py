# link_r50_ctw.py on a ResNet-101.
_base_ = 'link_r50_ctw.py'

model = dict(
    detector=dict(backbone=dict(depth=101, init_cfg=dict(checkpoint='hf://timm/resnet101.tv_in1k')))
)
