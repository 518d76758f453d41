# Row 2: the Baseline with dynamic graph structure refinement.
_base_ = 'drformer_r50_ctw_caf.py'

model = dict(link_head=dict(caf=False))
