# Relation-aware self-attention that masks by the edges before the layer's pruning.
_base_ = 'compare_drformer.py'

model = dict(link_head=dict(prune_first=False))
