# The CRAFT baseline, small enough to train from scratch on one CPU core. Its data:
#   ctbd-data generate data/characters --units characters --train 4000 --val 200
_base_ = 'link_tiny.py'

model = dict(detector=dict(type='CRAFTDetector'), link_head=dict(type='CRAFTHead'))

data_root = 'data/characters'
train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = val_dataloader
