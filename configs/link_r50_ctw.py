# The LINK baseline for SCUT-CTW-Context.
_base_ = ['_base_/models/bottom_up_r50.py', '_base_/cute_schedule.py']

model = dict(detector=dict(type='LINKDetector'), link_head=dict(type='LINKHead'))
optim_wrapper = dict(optimizer=dict(lr=1e-3), clip_grad=dict(max_norm=5))
