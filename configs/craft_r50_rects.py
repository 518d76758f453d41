# The CRAFT baseline for ReCTS-Context. The paper uses it on characters only.
_base_ = 'link_r50_rects.py'

model = dict(detector=dict(type='CRAFTDetector'), link_head=dict(type='CRAFTHead'))
