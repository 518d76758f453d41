"""OCR of photos beside RapidOCR alone, and the mobile DRFormer beside MMOCR's DBNet-R18."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.harness import Options, Row, Work, build_command_work
from ctbd_mm.io.images import load_image
from ctbd_mm.onnx_runtime import import_onnxruntime

BOARD = Path(__file__).parents[2] / 'demo' / 'board.jpg'
DBNET = 'textdet/dbnet/dbnet_resnet18_fpnc_1200e_icdar2015.py'
RAPIDOCR = """
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
from rapidocr import RapidOCR
threads = int(os.environ['OMP_NUM_THREADS'])
engine = RapidOCR(params={'EngineConfig.onnxruntime.intra_op_num_threads': threads})
for path in sys.argv[1:]:
    print(engine(path).txts)
"""


def _list_photos(options: Options, count: int) -> list[Path]:
    return sorted((options.data / 'scenes' / 'images').glob('*.jpg'))[:count] or [BOARD]


def _load_photos(paths: list[Path], long_side: int | None) -> list[np.ndarray]:
    images = [Image.fromarray(load_image(path)) for path in paths]
    scales = [(long_side or max(image.size)) / max(image.size) for image in images]
    return [
        np.array(image.resize((round(image.width * scale), round(image.height * scale))))
        for image, scale in zip(images, scales, strict=True)
    ]


def _prepare_ocr_and_linking(paths: list[Path], long_side: int | None) -> Work:
    from ctbd_mm import BlockLinker
    from ctbd_mm.io.ocr import recognise

    linker, images = BlockLinker(), _load_photos(paths, long_side)
    return lambda: [linker(recognise(image), image=image) for image in images]


def _prepare_rapidocr(paths: list[Path], long_side: int | None) -> Work:
    import_onnxruntime()
    from rapidocr import RapidOCR

    threads = {'EngineConfig.onnxruntime.intra_op_num_threads': int(os.environ['OMP_NUM_THREADS'])}
    engine = RapidOCR(params={'Global.log_level': 'error', **threads})
    images = [np.ascontiguousarray(rgb[..., ::-1]) for rgb in _load_photos(paths, long_side)]
    return lambda: [engine(image) for image in images]


def _prepare_prediction(cfg: Any, paths: list[Path]) -> Work:
    """Both sides load and resize by their own config, untimed, and run in float32."""
    import torch
    from mmengine.dataset import Compose, pseudo_collate
    from mmengine.registry import init_default_scope
    from mmocr.registry import MODELS

    init_default_scope('mmocr')
    steps = cfg.test_dataloader.dataset.pipeline
    pipeline = Compose([step for step in steps if 'Annotations' not in step['type']])
    batches = [pseudo_collate([pipeline({'img_path': str(path)})]) for path in paths]
    model = MODELS.build(cfg.model)
    if 'detector' in cfg.model:
        model.init_weights()
    else:  # random weights would find thousands of components; these find none, the fastest case
        torch.nn.init.constant_(model.det_head.binarize[-1].bias, -10)
    model.eval()
    return torch.no_grad()(lambda: [model.test_step(batch) for batch in batches])


def _prepare_mobile(paths: list[Path]) -> Work:
    from ctbd_mm.engine.overrides import load_config

    return _prepare_prediction(load_config('drformer_mobile.py'), paths)


def _prepare_dbnet(paths: list[Path]) -> Work:
    import mmocr
    from mmengine.config import Config

    return _prepare_prediction(
        Config.fromfile(Path(mmocr.__file__).parent / '.mim/configs' / DBNET), paths
    )


def build_rows(options: Options) -> Iterator[Row]:
    for count, side in (20, None), (3, 1600), (2, 4000):
        paths = _list_photos(options, count)
        yield Row(
            f'read and link {len(paths)} photos'
            + (f' enlarged to {side:,} pixels' if side else ''),
            partial(_prepare_ocr_and_linking, paths, side),
            partial(_prepare_rapidocr, paths, side),
            'RapidOCR alone',
            repeats=2,
        )
    for count in 1, 20:
        paths = _list_photos(options, count)
        yield Row(
            f'ctbd on {len(paths)} photo(s), start to exit',
            partial(build_command_work, sys.executable, '-m', 'ctbd_mm.cli.ctbd', *paths),
            partial(build_command_work, sys.executable, '-c', RAPIDOCR, *paths),
            'RapidOCR alone',
            warm_up=count == 1,
            repeats=5 if count == 1 else 1,
        )
    paths = _list_photos(options, 5)
    yield Row(
        f'mobile DRFormer predicts {len(paths)} photos',
        partial(_prepare_mobile, paths),
        partial(_prepare_dbnet, paths),
        "MMOCR's DBNet-R18",
    )
