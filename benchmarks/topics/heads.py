"""Each linking head at its paper's size, from units and feature maps to decoded blocks.

The heads without bundled weights run with random ones.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.harness import Options, Row, Work
from benchmarks.topics.metric import generate_word_quads
from ctbd_mm.structures.decoder import decode

HEADS: dict[str, dict[str, Any]] = {
    'clustering': dict(type='MeanShiftHead'),
    'CUTE': dict(type='CUTEHead', in_channels=256),
    'CRAFT': dict(type='CRAFTHead'),
    'LINK': dict(type='LINKHead'),
    'Baseline': dict(type='DRFormerHead', dgsr=False, caf=False, rasa=False, additions=()),
    'DRFormer': dict(type='DRFormerHead'),
    'bundled linker': dict(type='LinkerHead'),
}
CUTE_LIMIT = 200


def _prepare(config: dict[str, Any], count: int) -> Work:
    from mmengine.structures import InstanceData
    from mmocr.registry import MODELS
    from mmocr.structures import TextDetDataSample

    from ctbd_mm.models import UnitBatch, Units

    torch.manual_seed(0)
    head = MODELS.build(config).eval()
    polygons = generate_word_quads(count)
    width, height = polygons.max((0, 1)).astype(int) + 10
    sample = TextDetDataSample(metainfo={'batch_input_shape': (height, width)})
    sample.gt_instances = InstanceData()
    features = [torch.randn(1, 256, side, side) for side in (80, 40, 20)]
    units = Units(list(polygons), np.ones(count), gt_indices=np.arange(count))
    batch = UnitBatch([units], [sample], features)
    return torch.no_grad()(lambda: decode(head.predict(batch)[0].scores))


def build_rows(options: Options) -> Iterator[Row]:
    for name, config in HEADS.items():
        for count in (20, 200, 2000):
            if name != 'CUTE' or count <= CUTE_LIMIT:
                yield Row(
                    f'{name} head, {count:,} units',
                    partial(_prepare, config, count),
                    repeats=3 if count < 2000 else 1,
                    warm_up=count < 2000,
                )
