_base_ = '../_base_/comparison.py'

model = dict(link_head=dict(_delete_=True, type='LINKHead', in_channels=96, embed_dims=32))
