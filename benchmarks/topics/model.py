"""DQ-DETR + DRFormer R50 beside mmdet's DINO-R50, and the second stage with its cache.

Both models have random weights and the same backbone, encoder, decoder depth, queries and
denoising pairs, and both backbones run channels-last. Ours also links its detections: all of them,
or the best 20. On CUDA, DINO uses mmcv's kernel: see `benchmarks.gpu.patch_dino_operators`.
"""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.gpu import describe_throughput, patch_dino_operators
from benchmarks.harness import Options, Row, Work, measure_matmul_flops
from ctbd_mm.models.layers.linear import Linear

RUNS_ON_GPU = True
CONFIG = Path(__file__).parents[2] / 'configs' / 'drformer_r50_ctw.py'
Size = tuple[int, int]  # height and width


class Case(NamedTuple):
    train: bool
    size: Size
    queries: int
    linked: int  # detections that reach the linking head
    bf16: bool = False
    share_linear: bool = False  # the peer gets our linear layer
    batch_size: int = 1


CASES = [
    Case(False, (640, 640), 100, 100),
    Case(False, (640, 640), 100, 100, bf16=True),
    Case(False, (640, 640), 100, 100, share_linear=True),
    Case(False, (1200, 1600), 100, 100),
    Case(False, (416, 736), 100, 100),
    Case(False, (416, 736), 100, 20),
    Case(False, (640, 640), 300, 300),
    Case(False, (640, 640), 300, 20),
    Case(True, (640, 640), 100, 100),
    Case(True, (640, 640), 100, 100, bf16=True),
    Case(True, (1200, 1600), 100, 100),
    Case(True, (416, 736), 100, 100),
]
GPU_CASES = [
    Case(True, (1200, 1600), 100, 100, bf16=True, batch_size=8),
    Case(True, (1200, 1600), 100, 100, bf16=True, batch_size=4),
    Case(True, (640, 640), 100, 100, bf16=True, batch_size=8),
    Case(True, (1200, 1600), 100, 100, batch_size=4),
    Case(False, (1200, 1600), 100, 100, bf16=True, batch_size=8),
]


def _load_our_config(queries: int) -> Any:
    from mmengine import Config, init_default_scope

    model = Config.fromfile(CONFIG).model
    init_default_scope('mmocr')
    model.detector.backbone.init_cfg = None
    model.true_unit_rate = 0
    model.detector.head.update(num_queries=queries, num_denoising=50, score_threshold=0)
    return model


def _load_dino_config(queries: int) -> Any:
    from mmengine.hub import get_config

    ours = _load_our_config(queries).detector
    model = get_config('mmdet::dino/dino-4scale_r50_8xb2-12e_coco.py').model
    model['_scope_'] = 'mmdet'
    model.backbone.init_cfg = None
    model.num_queries = model.test_cfg.max_per_img = queries
    model.bbox_head.num_classes = 1
    model.dn_cfg.group_cfg.num_dn_queries = ours.head.num_denoising
    levels = model.neck.num_outs = model.num_feature_levels = ours.encoder.levels
    model.encoder.layer_cfg.self_attn_cfg.num_levels = levels
    model.decoder.layer_cfg.cross_attn_cfg.num_levels = levels
    for part in model.encoder, model.decoder:
        part.layer_cfg.ffn_cfg.feedforward_channels = ours.encoder.hidden_dims
    return model


def _generate_batch(
    size: Size, batch_size: int = 1, for_dino: bool = False
) -> dict[str, list[Any]]:
    from mmdet.structures import DetDataSample
    from mmengine.dataset import Compose

    from ctbd_mm.datasets.dataset import build_data_info
    from ctbd_mm.synthesis.scenes import generate_scene

    pipeline = [
        dict(type='LoadBlockAnnotations'),
        dict(type='ResizeBlocks', scale=size[::-1], keep_ratio=False),
        dict(type='PackBlockInputs'),
    ]
    scenes = [generate_scene(f'scene_0_{index}') for index in range(batch_size)]
    packed = [Compose(pipeline)({**build_data_info(page), 'img': image}) for image, page in scenes]
    samples = [item['data_samples'] for item in packed]
    if for_dino:
        samples = [DetDataSample(metainfo=s.metainfo, gt_instances=s.gt_instances) for s in samples]
    return {'inputs': [item['inputs'] for item in packed], 'data_samples': samples}


def _prepare_step(
    model: Any, batch: dict[str, list[Any]], train: bool, options: Options, bf16: bool = False
) -> Work:
    from mmengine.optim import OptimWrapper

    model.to(options.device).train(train)
    autocast = torch.autocast(options.device, torch.bfloat16, enabled=bf16)
    if not train:
        model.requires_grad_(False)  # or the FLOP counter expects gradients
        return autocast(torch.no_grad()(lambda: model.test_step(dict(batch))))
    fused = options.device == 'cuda' or None
    optimizer = OptimWrapper(torch.optim.AdamW(model.parameters(), lr=1e-6, fused=fused))
    model._run_forward = autocast(model._run_forward)
    return lambda: model.train_step(dict(batch), optimizer)


def _prepare_model_step(dino: bool, case: Case, options: Options) -> Work:
    from mmocr.registry import MODELS

    torch.manual_seed(0)
    model = MODELS.build((_load_dino_config if dino else _load_our_config)(case.queries))
    model.init_weights()
    if dino:
        patch_dino_operators(model, options.device)
        model.backbone.register_forward_pre_hook(
            lambda _, inputs: inputs[0].contiguous(memory_format=torch.channels_last)
        )
    else:
        model.link_head.max_units = case.linked
    if case.share_linear:
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.__class__ = Linear
    batch = _generate_batch(case.size, case.batch_size, dino)
    return _prepare_step(model, batch, case.train, options, case.bf16)


def _prepare_second_stage_step(cache_gigabytes: float, size: Size, options: Options) -> Work:
    from mmocr.registry import MODELS

    config = _load_our_config(100)
    with TemporaryDirectory() as directory:
        checkpoint = f'{directory}/detector.pth'
        config.update(detector_checkpoint=checkpoint, cache_gigabytes=cache_gigabytes)
        model = MODELS.build({**config, 'given_units': True})
        torch.save(model.state_dict(), checkpoint)
        model.init_weights()
    return _prepare_step(model, _generate_batch(size), True, options)


def _prepare_head_step(units: int, options: Options) -> Work:
    import numpy as np
    from mmocr.registry import MODELS

    from ctbd_mm.geometry.polygons import convert_boxes_to_quads
    from ctbd_mm.models import LinkTargets, UnitBatch, Units

    config = {**_load_our_config(100).link_head, 'in_channels': None, 'unit_dims': None}
    head = MODELS.build(config).to(options.device)
    corners = np.random.default_rng(0).uniform(0, 1600, (units, 2))
    polygons = list(convert_boxes_to_quads(np.hstack([corners, corners + np.array([60, 15])])))
    batch = UnitBatch([Units(polygons, np.ones(units))], [])
    targets = [LinkTargets(np.arange(units), np.ones(units))]
    return lambda: torch.autograd.backward(list(head.loss(batch, targets).values()))


def _describe_floor(ours: Any, options: Options) -> str:
    work = ours()
    with FlopCounterMode(display=False) as counter:
        work()
    flops, rate = counter.get_total_flops(), measure_matmul_flops(options)
    return f'floor {flops / rate:.2f} s: {flops / 1e9:.0f} GFLOP at {rate / 1e9:.0f} GFLOP/s'


def _build_model_row(case: Case, options: Options) -> Row:
    ours, dino = (partial(_prepare_model_step, is_dino, case, options) for is_dino in (False, True))
    name = (
        f'{"training step" if case.train else "predict"}, '
        f'{f"{case.batch_size} of " * (case.batch_size > 1)}{case.size[0]}×{case.size[1]}, '
        f'{case.queries} queries, {case.linked} linked{", bf16" * case.bf16}'
    )
    if options.device == 'cuda':
        # The note profiles the models that were timed.
        steps = cache(ours), cache(dino)
        note = partial(describe_throughput, *steps, case.batch_size)
        return Row(name, *steps, 'DINO-R50', repeats=7, note=note)
    small = case.size[0] * case.size[1] < 1e6
    return Row(
        name,
        ours,
        dino,
        'DINO-R50' + ' with our linear layer' * case.share_linear,
        repeats=3 if small else 1,
        warm_up=small,
        note=str if case.bf16 or case.share_linear else partial(_describe_floor, ours, options),
    )


def build_rows(options: Options) -> Iterator[Row]:
    on_gpu = options.device == 'cuda'
    yield from (_build_model_row(case, options) for case in (GPU_CASES if on_gpu else CASES))
    if on_gpu:
        return
    for size in (640, 640), (416, 736):
        yield Row(
            f'second-stage step from the cache, {size[0]}×{size[1]}',
            partial(_prepare_second_stage_step, 1, size, options),
            partial(_prepare_second_stage_step, 0, size, options),
            'recomputing the detector',
        )
    for units in 250, 1000:
        yield Row(
            f'DRFormer head alone, forward and backward, {units:,} units',
            partial(_prepare_head_step, units, options),
            repeats=1,
            warm_up=False,
        )
