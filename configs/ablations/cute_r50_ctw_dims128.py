# The row that CUTE's Tables 7 and 8 share: embeddings of 128, and six attention layers. With crops
# of this shape, every row has the number of weights that the paper gives.
_base_ = '../cute_r50_ctw.py'

model = dict(link_head=dict(crop_channels=256, roi_size=4))
