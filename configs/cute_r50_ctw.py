# CUTE-R50 for SCUT-CTW-Context. By itself it trains the detector and the head together.
# For the paper's two stages, train detr_r50_ctw.py first, then add
#   --cfg-options model.detector_checkpoint=work_dirs/detr_r50_ctw
_base_ = ['_base_/models/cute_r50.py', '_base_/cute_schedule.py']

# The paper's second stage scales its images, and doesn't crop them.
train_pipeline = _base_.train_pipeline
train_pipeline[2].update(prob=0)
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
