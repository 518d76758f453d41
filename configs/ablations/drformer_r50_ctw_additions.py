# A fifth row, not in the paper: what our additions to the network bring.
_base_ = 'drformer_r50_ctw_rasa.py'

model = dict(link_head=dict(additions='all'))
