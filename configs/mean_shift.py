# The clustering baseline on the ground-truth units. It has no weights and reads no pixels:
#   mim test ctbd_mm configs/mean_shift.py --checkpoint none --data-root DIR
_base_ = ['_base_/datasets/blocks.py', '_base_/default_runtime.py']

model = dict(type='ContextualBlockDetector', link_head=dict(type='MeanShiftHead', bandwidth=3))

data_root = 'data/scenes'
test_dataloader = dict(
    num_workers=0,
    dataset=dict(
        data_root=data_root,
        pipeline=[dict(type='LoadBlockAnnotations'), dict(type='PackBlockInputs')],
    ),
)
train_dataloader = val_dataloader = val_evaluator = val_cfg = None
