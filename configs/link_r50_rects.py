# The LINK baseline for ReCTS-Context.
_base_ = 'link_r50_ctw.py'

data_root = 'data/rects_context'
train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = val_dataloader
train_cfg = dict(max_iters=100000, val_interval=10000)
