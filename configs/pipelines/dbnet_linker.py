# The bundled linker on MMOCR's DBNet-R18, with nothing to train:
#   mim test ctbd_mm configs/pipelines/dbnet_linker.py --checkpoint none \
#       --cfg-options model.detector_checkpoint=DBNET.pth
_base_ = '../_base_/pipelines.py'

model = dict(
    detector=dict(model='mmocr::textdet/dbnet/_base_dbnet_resnet18_fpnc.py'),
    link_head=dict(type='LinkerHead', checkpoint='shipped'),
)
