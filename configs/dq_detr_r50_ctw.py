# The first stage of drformer_r50_ctw.py: the text detector alone.
_base_ = 'drformer_r50_ctw.py'

model = dict(link_head=None)
# The paper gives no schedule for this stage. Ours is 20,000 updates of 8 images.
auto_scale_lr = dict(base_batch_size=8)
optim_wrapper = dict(accumulative_counts=1)
train_cfg = dict(max_iters=20000, val_interval=2000)
param_scheduler = _base_.param_scheduler
param_scheduler[0].update(end=200)
default_hooks = dict(checkpoint=dict(interval=250))
