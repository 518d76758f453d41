"""Images of blocks: the ground truth beside the prediction."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmengine.dist import get_dist_info
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmengine.visualization import Visualizer
from mmocr.registry import HOOKS, VISUALIZERS
from mmocr.structures import TextDetDataSample

from ctbd_mm.evaluation.metric import get_instance_chains
from ctbd_mm.io.drawing import draw_blocks
from ctbd_mm.io.images import encode_image, load_image, save_image
from ctbd_mm.io.manifest import DRAWING, OutputManifest

_CAPTION_HEIGHT = 24


@VISUALIZERS.register_module()
class BlockVisualizer(Visualizer):
    """Draw a color per block and arrows in reading order. Ignored units are gray."""

    # Set where the caller does not choose the file names.
    outputs: OutputManifest | None = None

    def add_datasample(
        self,
        name: str,
        image: np.ndarray,
        data_sample: TextDetDataSample,
        draw_gt: bool = True,
        draw_pred: bool = True,
        show: bool = False,
        wait_time: float = 0,
        pred_score_thr: float = 0,
        out_file: str | Path | None = None,
        step: int = 0,
    ) -> np.ndarray:
        """Draw on an RGB image. The result goes to `out_file`, or else to the back ends.

        `pred_score_thr` is accepted for MMOCR's hook and inferencers and has no effect: the model
        has chosen its units already, and hiding one would misdraw its block.
        """
        sides = [('truth', 'gt_instances', draw_gt), ('prediction', 'pred_instances', draw_pred)]
        panels = {
            caption: _draw_instances(
                image, data_sample.get(key), data_sample.get('gt_missed_scale')
            )
            for caption, key, requested in sides
            if requested and key in data_sample
        }
        if len(panels) > 1:
            image = np.hstack([_add_caption(panel, caption) for caption, panel in panels.items()])
        else:
            image = next(iter(panels.values()), image)
        if show:
            self.show(image, win_name=name, wait_time=wait_time)
        if out_file is None:
            self.add_image(name, image, step)
        elif self.outputs is None:
            save_image(out_file, image)
        else:
            content = encode_image(image, Path(out_file).suffix)
            self.outputs.write(Path(out_file), Path(data_sample.img_path), DRAWING, content)
        return image


@HOOKS.register_module()
class BlockVisualizationHook(Hook):
    """Write a drawing of every test image into `show_dir`.

    Args:
        show_dir: The output directory.
    """

    def __init__(self, show_dir: str) -> None:
        self.show_dir = show_dir
        self.visualizer = BlockVisualizer()
        self.visualizer.outputs = OutputManifest()

    def after_test_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Sequence[TextDetDataSample] | None = None,
    ) -> None:
        rank, world_size = get_dist_info()
        loader = runner.test_dataloader
        for offset, sample in enumerate(outputs or []):
            # The number keeps apart images that share a name but not a directory.
            number = (batch_idx * loader.batch_size + offset) * world_size + rank
            if number < len(loader.dataset):  # the rest is padding, to even out the processes
                name = f'{number:05d}_{Path(sample.img_path).stem}'
                image = _load_original_image(sample, data_batch['inputs'][offset])
                out_file = Path(self.show_dir, f'{name}.jpg')
                self.visualizer.add_datasample(name, image, sample, out_file=out_file)


def _load_original_image(sample: TextDetDataSample, inputs: Any) -> np.ndarray:
    """Return the sample's file, its own pixels, or a blank page for a set without any."""
    if Path(sample.img_path).is_file():
        return load_image(sample.img_path)
    if inputs.numel():
        return cv2.resize(inputs.flip(0).permute(1, 2, 0).numpy(), sample.ori_shape[::-1])
    return np.full((*sample.ori_shape, 3), 255, np.uint8)


def _draw_instances(image: np.ndarray, instances: Any, scale: Any) -> np.ndarray:
    """Only the samples of MMOCR's browse_dataset.py have a `scale`."""
    if 'polygons' not in instances:
        return image
    polygons = [np.reshape(polygon, (-1, 2)) * (scale or 1) for polygon in instances.polygons]
    ignored = [index for index, flag in enumerate(instances.get('ignored', [])) if flag]
    return draw_blocks(image, polygons, get_instance_chains(instances), ignored)


def _add_caption(panel: np.ndarray, caption: str) -> np.ndarray:
    framed = cv2.copyMakeBorder(panel, _CAPTION_HEIGHT, 0, 2, 2, cv2.BORDER_CONSTANT)
    return cv2.putText(framed, caption, (6, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255))
