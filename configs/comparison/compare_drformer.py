# The paper's DRFormer.
_base_ = '../_base_/comparison.py'

model = dict(link_head=dict(additions=()))
