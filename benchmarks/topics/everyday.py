"""Start-up, the generator, data loading, inference, drawing."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from benchmarks.harness import Options, Row, Work, build_command_work
from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.synthesis.scenes import generate_scene, write_scenes

ROOT = Path(__file__).parents[2]
PHOTO_COUNT = 20


def _load_config(name: str, data_root: Path | None = None) -> Any:
    from mmengine import init_default_scope

    from ctbd_mm.engine.overrides import load_config

    cfg = load_config(ROOT / 'configs' / name, data_root=data_root)
    init_default_scope('mmocr')
    return cfg


def _prepare_python(code: str) -> Work:
    return build_command_work(sys.executable, '-c', code)


def _prepare_training_step(work_dir: Path) -> Work:
    write_scenes(work_dir / 'scenes', train=4, val=1)
    return build_command_work(
        *(sys.executable, ROOT / 'tools' / 'train.py', ROOT / 'configs' / 'drformer_tiny.py'),
        *('--data-root', work_dir / 'scenes', '--work-dir', work_dir / 'run'),
        *('--cfg-options', 'train_cfg.max_iters=1'),
    )


def _prepare_generation(count: int, size: int) -> Work:
    return lambda: sum(len(generate_scene(seed, size)[0]) for seed in range(count))


def _prepare_reading(labels: Path) -> Work:
    return lambda: read_annotations(labels)


def _prepare_sample_loading(config: str, data_root: Path) -> Work:
    from mmocr.registry import DATASETS

    dataset = DATASETS.build(_load_config(config, data_root).train_dataloader.dataset)

    def work() -> None:
        np.random.seed(0)
        for index in range(PHOTO_COUNT):
            dataset[index]

    return work


def _prepare_inference(data_root: Path, work_dir: Path) -> Work:
    from mmocr.registry import MODELS

    from ctbd_mm.apis.inferencer import ContextualBlockInferencer

    cfg = _load_config('drformer_tiny.py')
    cfg.model.detector.head.score_threshold = 0  # The weights are random: link every query.
    torch.save(MODELS.build(cfg.model).state_dict(), work_dir / 'tiny.pth')
    inferencer = ContextualBlockInferencer(cfg, work_dir / 'tiny.pth', device='cpu')
    photos = sorted((data_root / 'images').iterdir())[:PHOTO_COUNT]
    return lambda: inferencer(photos, progress_bar=False)


def _prepare_drawing(data_root: Path, count: int, work_dir: Path) -> Work:
    """What --show-dir does, on the set's images with most units."""
    from ctbd_mm.datasets import ContextualBlockDataset
    from ctbd_mm.datasets.transforms import LoadBlockAnnotations, PackBlockInputs
    from ctbd_mm.visualization import BlockVisualizer

    pipeline = [LoadBlockAnnotations(), PackBlockInputs()]
    dataset = ContextualBlockDataset('val.json', data_root=str(data_root), pipeline=pipeline)
    samples = [dataset[index]['data_samples'] for index in range(len(dataset))]
    samples = sorted(samples, key=lambda sample: -len(sample.gt_instances))[:count]
    visualizer = BlockVisualizer()

    def work() -> None:
        for sample in samples:
            sample.pred_instances = sample.gt_instances
            page = np.full((*sample.ori_shape, 3), 255, np.uint8)
            visualizer.add_datasample('page', page, sample, out_file=work_dir / 'page.jpg')

    return work


def _make_dataset_rows(data: Path, work_dir: Path) -> Iterator[Row]:
    scenes, books = data / 'scenes', data / 'books'
    for directory in scenes, books:
        labels = directory / 'train.json'
        yield Row(f'read and validate {labels}', partial(_prepare_reading, labels))
    for config in 'drformer_tiny.py', 'drformer_r50_ctw.py':
        name = f'load and augment {PHOTO_COUNT} photos, {config}'
        yield Row(name, partial(_prepare_sample_loading, config, scenes))
    yield Row(
        f'inferencer, drformer_tiny.py, {PHOTO_COUNT} photos',
        partial(_prepare_inference, scenes, work_dir),
    )
    yield Row(
        f'visualizer, {PHOTO_COUNT} photos',
        partial(_prepare_drawing, scenes, PHOTO_COUNT, work_dir),
    )
    yield Row('visualizer, the densest book page', partial(_prepare_drawing, books, 1, work_dir))
    check = sys.executable, '-m', 'ctbd_mm.cli.ctbd_data', 'check', scenes
    yield Row(f'ctbd-data check {scenes}', partial(build_command_work, *check))


def build_rows(options: Options) -> Iterator[Row]:
    with TemporaryDirectory() as directory:
        work_dir = Path(directory)
        yield Row('import ctbd_mm', partial(_prepare_python, 'import ctbd_mm'))
        yield Row(
            'tools/train.py, from start to one step and a validation',
            partial(_prepare_training_step, work_dir),
            partial(_prepare_python, 'import ctbd_mm, mmocr.models, mmocr.datasets'),
            'importing MMOCR',
            repeats=1,
        )
        yield Row('generate 100 scenes of 256×256', partial(_prepare_generation, 100, 256))
        yield Row('generate 10 scenes of 1024×1024', partial(_prepare_generation, 10, 1024))
        if all((options.data / name).is_dir() for name in ('scenes', 'books')):
            yield from _make_dataset_rows(options.data, work_dir)
