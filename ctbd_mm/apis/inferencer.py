"""Detection, linking and recognition in one call, in the style of MMOCR's inferencers."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import mmengine
import numpy as np
import torch
from mmengine.dataset import Compose
from mmocr.apis import TextDetInferencer, TextRecInferencer
from mmocr.registry import MODELS
from mmocr.structures import TextDetDataSample
from mmocr.utils import bbox2poly, crop_img, poly2bbox

from ctbd_mm.checkpoints import load_weights, read_checkpoint, require_loaded_weights
from ctbd_mm.config_files import find_config
from ctbd_mm.errors import InputError
from ctbd_mm.evaluation.metric import get_instance_chains
from ctbd_mm.geometry.centerlines import fit_boundary_points
from ctbd_mm.io.images import is_image_file, load_image
from ctbd_mm.io.manifest import PREDICTIONS, OutputManifest
from ctbd_mm.linker.api import BlockLinker
from ctbd_mm.linker.pipeline import arrange_page
from ctbd_mm.migrations import get_checkpoint_version, migrate_model_config
from ctbd_mm.models.heads.linker_head import LinkerHead
from ctbd_mm.ocr.rectification import WORD_MARGINS, rectify_crop
from ctbd_mm.structures.blocks import build_chain_labels
from ctbd_mm.structures.page import Page
from ctbd_mm.visualization import BlockVisualizer


class _CheckedWeights:
    """Replaces mmengine's loading, which only warns of random weights and may run stored code."""

    def _init_model(self, cfg: Any, weights: str | None, device: str) -> torch.nn.Module:
        if not cfg:
            raise InputError('a config is needed: the one stored in a checkpoint is never run')
        if weights is not None:
            migrate_model_config(
                cfg.model, get_checkpoint_version(read_checkpoint(weights), weights)
            )
        model = MODELS.build(cfg.model)
        if weights is None:
            model.init_weights()
            require_loaded_weights(model)
        else:
            load_weights(model, weights)
        return model.to(device).eval()


class _Recognizer(_CheckedWeights, TextRecInferencer):
    pass


class ContextualBlockInferencer(_CheckedWeights, TextDetInferencer):
    """Finds the blocks in images, directories of images or BGR arrays.

    It is called as MMOCR's `TextDetInferencer` is. A prediction lists its `polygons` and `scores`
    in reading order, and adds `texts` and `blocks`: `[{'indices': [...], 'text': '...'}, ...]`.

    Args:
        model: A config of ours, by path or by name. Or a plain MMOCR detector, likewise:
            `BlockLinker` then links its units, with the recognized texts.
        weights: The checkpoint of `model`. Leave it out if the config names all weights.
        rec: An MMOCR recognizer, by config or by name. Without one, texts are empty.
        rec_weights: The checkpoint of `rec`.
        linker_weights: A fine-tuned linker, for use with a plain detector.
        device: A torch device. The default is a GPU if there is one.
    """

    def __init__(
        self,
        model: Any,
        weights: str | Path | None = None,
        rec: Any = None,
        rec_weights: str | Path | None = None,
        linker_weights: str | Path | None = None,
        device: str | None = None,
    ) -> None:
        self._outputs = OutputManifest()
        if isinstance(model, str) and not Path(model).is_file():
            model = find_config(model) or model
        super().__init__(_stringify_path(model), _stringify_path(weights), device)
        self.recognizer = None
        if rec is not None:
            self.recognizer = _Recognizer(
                _stringify_path(rec), _stringify_path(rec_weights), device
            )
        self.linker_weights = linker_weights

    @cached_property
    def linker(self) -> BlockLinker:
        return BlockLinker(self.linker_weights)

    def forward(self, inputs: Any, **kwargs: Any) -> list[TextDetDataSample]:
        samples = super().forward(inputs, **kwargs)
        for sample in samples:
            bgr = sample.pop('original')
            units = sample.pred_instances
            units.texts = self._recognize_texts(bgr, units.polygons)
            if 'block_ids' in units:
                # Only now are there texts, which say in which direction the page is read.
                head = self.model.link_head
                polygons = [np.reshape(polygon, (-1, 2)) for polygon in units.polygons]
                page = Page(polygons, units.texts, chains=get_instance_chains(units))
                blocks = arrange_page(page, head.network if isinstance(head, LinkerHead) else None)
            else:
                blocks = self.linker(units.polygons, units.texts, bgr[..., ::-1])
            chains = [block.indices for block in blocks]
            labels = build_chain_labels(chains, len(units))
            units.block_ids, units.orders = map(torch.from_numpy, labels)
            if chains:
                sample.pred_instances = units[np.concatenate(chains)]
            sample.block_texts = [block.text for block in blocks]
        return samples

    def pred2dict(self, data_sample: TextDetDataSample) -> dict[str, Any]:
        units = data_sample.pred_instances
        blocks = [
            {'indices': chain, 'text': text}
            for chain, text in zip(get_instance_chains(units), data_sample.block_texts, strict=True)
        ]
        return {**super().pred2dict(data_sample), 'texts': units.texts, 'blocks': blocks}

    def postprocess(
        self,
        preds: list[TextDetDataSample],
        visualization: Any = None,
        return_datasample: bool = False,
        print_result: bool = False,
        save_pred: bool = False,
        pred_out_dir: str = '',
    ) -> dict[str, Any]:
        """MMOCR would let `a.png` replace the saved prediction of `a.jpg`."""
        results = super().postprocess(preds, visualization, return_datasample, print_result)
        if save_pred and pred_out_dir and not return_datasample:
            for sample, prediction in zip(preds, results['predictions'], strict=True):
                source = Path(sample.img_path)
                content = mmengine.dump(prediction, file_format='json')
                target = Path(pred_out_dir, f'{source.stem}.json')
                self._outputs.write(target, source, PREDICTIONS, content)
        return results

    def _recognize_texts(self, bgr: np.ndarray, polygons: list[np.ndarray]) -> list[str]:
        if self.recognizer is None or not len(polygons):
            return [''] * len(polygons)
        crops = [_crop_unit(bgr, polygon) for polygon in polygons]
        results = self.recognizer([crop for crop in crops if crop.size], progress_bar=False)
        texts = (prediction['text'] for prediction in results['predictions'])
        return [next(texts) if crop.size else '' for crop in crops]

    def _inputs_to_list(self, inputs: Any) -> list[str | np.ndarray]:
        sources: list[str | np.ndarray] = []
        for source in map(
            _stringify_path, inputs if isinstance(inputs, list | tuple) else [inputs]
        ):
            if isinstance(source, str) and Path(source).is_dir():
                files = sorted(Path(source).iterdir())
                image_paths = [str(file) for file in files if is_image_file(file)]
                if skipped := len(files) - len(image_paths):
                    message = (
                        f'{source}: skipped {skipped} subdirectories and file(s) of other types'
                    )
                    mmengine.print_log(message, 'current')
                sources += image_paths
            else:
                sources.append(source)
        return sources

    def _init_pipeline(self, cfg: Any) -> Callable[[Any], dict[str, Any]]:
        if cfg.model.get('given_units') or cfg.model.get('detector', True) is None:
            raise InputError('this config links given units and detects none: use BlockLinker')
        steps = cfg.test_dataloader.dataset.pipeline
        after_loading = Compose([step for step in steps if not step['type'].startswith('Load')])

        def prepare(source: Any) -> dict[str, Any]:
            bgr = load_image(source)
            if not isinstance(source, np.ndarray):
                bgr = cv2.cvtColor(bgr, cv2.COLOR_RGB2BGR)
            path, shape = source if isinstance(source, str) else None, bgr.shape[:2]
            packed = after_loading(
                dict(img=bgr, img_path=path, img_shape=shape, ori_shape=shape, instances=[])
            )
            packed['data_samples'].original = bgr
            return packed

        return prepare

    def _init_visualizer(self, cfg: Any) -> BlockVisualizer:
        visualizer = BlockVisualizer()
        visualizer.outputs = self._outputs
        return visualizer


def _crop_unit(bgr: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    """A quad is cut out as MMOCR does it. A longer polygon may curve, and is rectified."""
    if np.size(polygon) <= 8:
        return crop_img(bgr, bbox2poly(poly2bbox(polygon)).tolist())
    (boundary,) = fit_boundary_points([np.asarray(polygon)], 7)
    return rectify_crop(bgr, np.concatenate([boundary[:, 0], boundary[::-1, 1]]), WORD_MARGINS)


def _stringify_path(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value
