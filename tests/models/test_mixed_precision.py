"""Every detector and every head under autocast: on the GPU if there is one."""

import numpy as np
import pytest
import torch
from tiny_models import build_model, compute_losses, make_grid, make_two_lines, predict_instances

DEVICE = 'cuda' if torch.cuda.is_available() else 'cpu'
TYPES = [torch.bfloat16, torch.float16] if DEVICE == 'cuda' else [torch.bfloat16]
STOCK = {'detector.model': 'mmocr::textdet/textsnake/_base_textsnake_resnet50_fpn-unet.py'}
MODELS = {
    'DQ-DETR, DRFormer': ('drformer_tiny.py', {}),
    "DQ-DETR, the paper's DRFormer": ('drformer_tiny.py', {'link_head.additions': ()}),
    'DETR, CUTE': ('cute_tiny.py', {}),
    'CRAFT': ('craft_tiny.py', {}),
    'LINK': ('link_tiny.py', {}),
    'DBNet, CUTE': ('pipelines/dbnet_cute.py', {}),
    'FCENet, DRFormer': ('pipelines/fcenet_drformer.py', {}),
    'TextSnake, the linker': ('pipelines/dbnet_linker.py', STOCK),
    'DETR, clustering': ('cute_tiny.py', {'link_head': dict(_delete_=True, type='MeanShiftHead')}),
}


@pytest.mark.parametrize('dtype', TYPES, ids=str)
@pytest.mark.parametrize('name', MODELS)
def test_autocast_keeps_losses_close_and_predictions_finite(name, dtype):
    config, options = MODELS[name]
    model, totals = build_model(config, {**options, 'true_unit_rate': 1}).to(DEVICE), []
    for half in False, True:
        torch.manual_seed(0)
        np.random.seed(0)
        with torch.autocast(DEVICE, dtype, enabled=half):
            totals.append(sum(compute_losses(model, make_two_lines(), make_grid(3, 4)).values()))
    totals[1].backward()
    assert totals[1].dtype == torch.float32
    assert totals[1].item() == pytest.approx(totals[0].item(), rel=0.1)
    with torch.autocast(DEVICE, dtype):
        assert all(
            np.isfinite(p).all() for p in predict_instances(model, make_two_lines())[0].polygons
        )
        model.given_units = True
        assert len(predict_instances(model, make_two_lines())[0]) == 3


@pytest.mark.parametrize('dtype', TYPES, ids=str)
def test_autocast_does_not_round_detr_boxes(dtype):
    model = build_model('cute_tiny.py', {'link_head': None, 'detector.score_thr': 0}).to(DEVICE)
    regressor, box = model.detector.model.bbox_head.fc_reg, [0.8013, 0.9021, 0.031, 0.0052]
    regressor.weight.data.zero_()
    regressor.bias.data[:] = torch.tensor(box).logit()
    image = make_two_lines()
    image['data_samples'].set_metainfo({'scale_factor': (0.064, 0.064)})  # a page of 1,000 pixels
    with torch.autocast(DEVICE, dtype):
        corners = predict_instances(model, image)[0].polygons[0][[0, 1, 4, 5]]
    assert corners == pytest.approx([785.8, 899.5, 816.8, 904.7], abs=0.01)
