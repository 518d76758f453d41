# Row 3: the Baseline with graph refinement and cross-attention first.
_base_ = 'drformer_r50_ctw_rasa.py'

model = dict(link_head=dict(rasa=False))
