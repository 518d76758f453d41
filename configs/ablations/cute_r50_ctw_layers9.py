# A row of CUTE's Table 8.
_base_ = 'cute_r50_ctw_dims128.py'

model = dict(link_head=dict(num_layers=9))
