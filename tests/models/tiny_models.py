"""Small models and hand-made samples for the tests of the model frame and of DRFormer."""

from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import torch
from mmengine import Config, init_default_scope
from mmocr.registry import MODELS

import ctbd_mm.models  # noqa: F401
from ctbd_mm.datasets.dataset import build_data_info
from ctbd_mm.datasets.transforms import LoadBlockAnnotations, PackBlockInputs
from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.structures.blocks import build_chains
from ctbd_mm.structures.page import Page

CONFIGS = Path(__file__).parents[2] / 'configs'
NO_PIXELS = {
    'detector': None,
    'data_preprocessor': None,
    'link_head.in_channels': None,
    'link_head.unit_dims': None,
}


@cache
def _load_model_config(name):
    return Config.fromfile(CONFIGS / name).to_dict()['model']


def build_tiny_model(options=None, seed=0):
    return build_model('drformer_tiny.py', options, seed)


def build_model(name, options=None, seed=0):
    config = Config(deepcopy(_load_model_config(name)))
    config.merge_from_dict(options or {})
    init_default_scope('mmocr')
    torch.manual_seed(seed)
    np.random.seed(seed)
    return MODELS.build(config.to_dict())


def make_quad(*box):
    return convert_boxes_to_quads(np.array(box, dtype=float))


def pack_image(blocks, ignored=(), size=(64, 64)):
    """Pack blocks of polygons, drawn as white bars on black, into what a data set yields."""
    labels = Page.from_blocks('page.png', *size, blocks=blocks, ignored=list(ignored))
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    for polygon in labels.polygons:
        (left, top), (right, bottom) = polygon.min(0).astype(int), polygon.max(0).astype(int)
        pixels[top:bottom, left:right] = 255
    return PackBlockInputs()(LoadBlockAnnotations()({**build_data_info(labels), 'img': pixels}))


def make_two_lines(size=(64, 64)):
    first = [make_quad(2, 4, 26, 14), make_quad(32, 4, 60, 14)]
    return pack_image([first, [make_quad(6, 40, 50, 58)]], size=size)


def make_grid(rows, columns):
    """A block of small words on each row."""
    blocks = [
        [make_quad(x * 8, y * 4, x * 8 + 6, y * 4 + 3) for x in range(columns)] for y in range(rows)
    ]
    return pack_image(blocks, size=(columns * 8, rows * 4))


def collate_images(*images):
    return {
        'inputs': [image['inputs'] for image in images],
        'data_samples': [image['data_samples'].new() for image in images],
    }


def compute_losses(model, *images):
    return model.train()(**model.data_preprocessor(collate_images(*images), True), mode='loss')


def predict_instances(model, *images):
    with torch.no_grad():
        return [sample.pred_instances for sample in model.eval().test_step(collate_images(*images))]


def get_given_chains(instances):
    """The predicted blocks, as positions in `gt_instances`."""
    chains = build_chains(instances.block_ids, instances.orders)
    return [instances.gt_indices[chain].tolist() for chain in chains]


def fit_model(model, make_images, steps, lr=2e-3):
    optimizer = torch.optim.AdamW(model.parameters(), lr, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, lr, steps, pct_start=0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        sum(compute_losses(model, *make_images()).values()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5, foreach=True)
        optimizer.step()
        schedule.step()
