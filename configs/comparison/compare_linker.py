# The bundled weights, with no further training.
_base_ = '../mean_shift.py'

model = dict(link_head=dict(_delete_=True, type='LinkerHead', checkpoint='shipped'))
