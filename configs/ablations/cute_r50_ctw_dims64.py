# A row of CUTE's Table 7.
_base_ = 'cute_r50_ctw_dims128.py'

model = dict(link_head=dict(embed_dims=64))
