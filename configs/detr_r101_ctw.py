# The first stage of cute_r101_ctw.py: its detector alone, starting from the COCO weights.
_base_ = 'cute_r101_ctw.py'

model = dict(link_head=None)
train_pipeline = _base_.train_pipeline
train_pipeline[2].update(prob=0.5)  # this stage crops
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))
auto_scale_lr = dict(base_batch_size=8)
