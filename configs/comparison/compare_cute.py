_base_ = '../_base_/comparison.py'

model = dict(
    link_head=dict(
        _delete_=True,
        type='CUTEHead',
        in_channels=96,
        embed_dims=32,
        num_heads=4,
        feedforward_dims=128,
    )
)
train_dataloader = dict(batch_size=16)  # as in its paper
