# DQ-DETR and DRFormer on the backbone of RapidOCR's detector, sized for a CPU.
link_head = dict(
    type='DRFormerHead',
    in_channels=[96, 96, 96],
    unit_dims=96,
    embed_dims=96,
    num_layers=3,
    num_heads=6,
    num_points=2,
    feedforward_dims=192,
    relation_dims=96,
    pair_dims=192,
    visual_dropout=0.25,
)
model = dict(
    type='ContextualBlockDetector',
    data_preprocessor=dict(
        type='BlockDataPreprocessor', mean=[127.5] * 3, std=[127.5] * 3, pad_size_divisor=32
    ),
    detector=dict(
        type='DQDETR',
        backbone=dict(type='PPOCRBackbone', frozen_stages=1),
        # No group norm: its statistics differ between a crop full of text and a whole photo.
        neck=dict(
            type='mmdet.ChannelMapper',
            in_channels=[96, 96, 96],
            out_channels=96,
            kernel_size=1,
            act_cfg=None,
        ),
        encoder=dict(dims=96, num_layers=1, heads=3, levels=3, points=2, hidden_dims=192),
        head=dict(
            type='DQDETRHead',
            embed_dims=96,
            num_layers=3,
            num_heads=6,
            num_points=3,
            feedforward_dims=384,
            num_queries=48,
            num_denoising=10,
            proposal_overlap=0.55,
            position_span=512,
            score_threshold=0.45,
            loss_weights=dict(focal=2, l1=4, giou=2),
        ),
    ),
    link_head=link_head,
)
