import huggingface_hub
import pytest
import torch
from mmcv.cnn import ConvModule
from mmdet.models import ResNet
from mmengine.model import Sequential
from safetensors.torch import save_file
from torchvision.models import resnet18

import ctbd_mm.engine  # noqa: F401
from ctbd_mm.errors import InputError


def test_hub_backbone_loads_completely_or_raises(tmp_path, monkeypatch):
    published = resnet18().state_dict()
    save_file(published, tmp_path / 'model.safetensors')
    files = {('timm/resnet18.a1_in1k', 'model.safetensors'): tmp_path / 'model.safetensors'}
    monkeypatch.setattr(huggingface_hub, 'hf_hub_download', lambda *name: files[name])
    init_cfg = dict(type='CheckedPretrained', checkpoint='hf://timm/resnet18.a1_in1k')

    backbone = ResNet(18, init_cfg=dict(init_cfg, ignore=['fc.']))
    backbone.init_weights()
    assert all(torch.equal(value, published[key]) for key, value in backbone.state_dict().items())

    with pytest.raises(InputError, match=r'2 not in the model \(fc\.'):
        ResNet(18, init_cfg=init_cfg).init_weights()


def test_self_initializing_children_keep_loaded_weights(tmp_path):
    trained = Sequential(ConvModule(1, 2, 3))
    torch.save(trained.state_dict(), tmp_path / 'a.pth')
    init_cfg = dict(type='CheckedPretrained', checkpoint=str(tmp_path / 'a.pth'))
    fresh = Sequential(ConvModule(1, 2, 3), init_cfg=init_cfg)
    fresh.init_weights()
    assert torch.equal(fresh[0].conv.weight, trained[0].conv.weight)
