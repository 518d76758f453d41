# Row 4 of the paper's ablation: its whole DRFormer, with none of our additions.
_base_ = '../drformer_r50_ctw.py'

model = dict(link_head=dict(additions=()))
# The paper only rescales its images.
train_pipeline = [step for step in _base_.train_pipeline if not step['type'].startswith('Random')]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
