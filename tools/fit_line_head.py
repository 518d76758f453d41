"""Fit the mobile model's line head on a CPU, with the backbone frozen.

The backbone's maps and the output of RapidOCR's detector are computed once for each collage and
kept in memory, about 2 MB each. Convert the resulting checkpoint with tools/export_mobile.py.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import init_default_scope
from mmocr.registry import DATASETS
from safetensors.torch import save
from torch import Tensor
from torch.nn.functional import avg_pool2d

from ctbd_mm.apis.export import load_model
from ctbd_mm.engine.muon import MuonAdamW
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError
from ctbd_mm.io.files import write_atomic
from ctbd_mm.models import LineHead, WordAndLineDetector
from ctbd_mm.models.backbones.ppocr import load_rapidocr_detector

LEARNING_RATE, BATCH_SIZE, WARMUP_STEPS = 8e-3, 4, 30
# The collage settings for each factor by which the head's input is smaller than the teacher's. A
# factor of 2 teaches it to find text that is legible only at a higher resolution than it sees.
COLLAGES = {
    1: dict(size=384, long_sides=(400, 800), pasted=1, paragraph_rate=0.25, sign_rate=0.05),
    2: dict(size=768, long_sides=(600, 1200), pasted=2, paragraph_rate=0.1, sign_rate=0),
}


@torch.no_grad()
def cache_maps(
    model: WordAndLineDetector, cfg: Config, count: int, factor: int = 1
) -> list[list[Tensor]]:
    """Return, for `count` images reduced by `factor`, the line head's input maps and its target."""
    init_default_scope('mmocr')
    dataset, teacher = DATASETS.build(cfg.train_dataloader.dataset), load_rapidocr_detector()
    cached = []
    for index in np.resize(np.random.permutation(len(dataset)), count).tolist():
        inputs = dataset[index]['inputs'][None] / 127.5 - 1
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        with model.record_line_features() as maps:
            model.get_submodule('detector.backbone')(avg_pool2d(inputs, factor))
        target = avg_pool2d(teacher(inputs).sigmoid(), factor)
        cached.append([level.half() for level in (*maps, target)])
    return cached


def fit_line_head(head: LineHead, cached: list[list[Tensor]], step_count: int) -> None:
    """Train `head` in place for `step_count` updates on the result of `cache_maps`."""
    optimizer = MuonAdamW(head.train().parameters(), betas=(0.9, 0.98), weight_decay=0.02)
    for step in range(step_count):
        factor = min((step + 1) / WARMUP_STEPS, 1, (1 - step / step_count) / 0.7)
        optimizer.param_groups[0]['lr'] = LEARNING_RATE * factor
        batch = [cached[index] for index in np.random.randint(len(cached), size=BATCH_SIZE)]
        *maps, targets = (torch.cat(level).float() for level in zip(*batch, strict=True))
        torch.stack(list(head.loss(maps, targets).values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 5)
        optimizer.step()
        optimizer.zero_grad()
    head.eval()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data_root', help='a directory with train.json')
    parser.add_argument('output', type=Path, help='the .safetensors checkpoint to write')
    parser.add_argument('--checkpoint', help='the word detector, in place of the bundled one')
    parser.add_argument('--images', type=int, default=300, help='collages of each size')
    parser.add_argument('--steps', type=int, default=1500, help='the number of updates')
    args = parser.parse_args(argv)
    if args.output.exists():
        raise InputError(f'output path {args.output} exists')
    np.random.seed(0)
    options: dict[str, str | None] = {'model.line_head.init_cfg': None}
    if args.checkpoint:
        for part in 'detector', 'link_head':
            options[f'model.{part}.init_cfg.checkpoint'] = args.checkpoint
    cfg = load_config('mobile_lines.py', data_root=args.data_root, cfg_options=options)
    model = load_model(cfg, None)
    assert isinstance(model, WordAndLineDetector)
    cached = []
    for factor, collage in COLLAGES.items():
        cfg.train_dataloader.dataset.pipeline[2].update(collage)
        cached += cache_maps(model, cfg, args.images, factor)
    fit_line_head(model.line_head, cached, args.steps)
    weights = model.state_dict()
    write_atomic(args.output, save({key: value.contiguous() for key, value in weights.items()}))


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(f'error: {error}')
