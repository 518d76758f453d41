# Row 1, the paper's Baseline: a plain node decoder and the relation head.
_base_ = 'drformer_r50_ctw_dgsr.py'

model = dict(link_head=dict(dgsr=False))
