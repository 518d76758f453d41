"""An upstream MMOCR text detector as a source of units."""

import copy
from pathlib import Path

import mmocr
import numpy as np
import torch
import torch.nn.functional as F
from mmengine.config import Config
from mmocr.models.textdet import SingleStageTextDetector, TextSnake
from mmocr.registry import MODELS
from mmocr.structures import TextDetDataSample
from torch import Tensor

from ctbd_mm.errors import InputError
from ctbd_mm.models.detectors.base import Samples, UnitSource
from ctbd_mm.models.registry import build_module
from ctbd_mm.models.units import Units
from ctbd_mm.ops.devices import disable_autocast

_MMOCR_PREFIX = 'mmocr::'


def load_mmocr_config(name: str) -> Config:
    """Read a config file, or one that comes with MMOCR: 'mmocr::textdet/dbnet/....py'."""
    path = Path(name)
    if name.startswith(_MMOCR_PREFIX):
        path = Path(mmocr.__file__).parent / '.mim' / 'configs' / name.removeprefix(_MMOCR_PREFIX)
    if not path.is_file():
        raise InputError(f'{name}: no such config file')
    return Config.fromfile(path)


@MODELS.register_module()
class MMOCRUnitSource(UnitSource):
    """Yields an MMOCR detector's polygons, and its neck's maps for the linking head.

    The detector normalizes its images itself, so the outer `data_preprocessor` only pads.
    `detector_checkpoint` may be the detector's own MMOCR checkpoint.

    Args:
        model: The detector's unchanged `model` dict, or its config's name for `load_mmocr_config`.
        score_thr: Applied after the thresholds of the detector's own postprocessor.
    """

    def __init__(self, model: dict | str, score_thr: float = 0) -> None:
        super().__init__()
        self.model = build_module(
            load_mmocr_config(model).model if isinstance(model, str) else model
        )
        if not isinstance(self.model, SingleStageTextDetector):
            raise InputError(
                f'{type(self.model).__name__} is no single-stage MMOCR detector: link its results '
                'with BlockLinker'
            )
        self.score_thr = score_thr
        self.has_one_map = True

    def extract_weights(self, state_dict: dict[str, Tensor]) -> dict[str, Tensor]:
        return super().extract_weights(state_dict) or {
            f'model.{k}': v for k, v in state_dict.items()
        }

    def extract_features(self, inputs: Tensor, samples: Samples) -> list[Tensor]:
        if inputs.min() < 0:
            raise InputError(
                'model.data_preprocessor must have no mean: an MMOCR detector normalizes its input'
            )
        shapes = [sample.img_shape for sample in samples]
        images = [image[:, :h, :w] for image, (h, w) in zip(inputs, shapes, strict=True)]
        normalized = self.model.data_preprocessor({'inputs': images})['inputs']
        bottom, right = np.subtract(inputs.shape[2:], normalized.shape[2:]).tolist()
        maps = self.model.extract_feat(F.pad(normalized, (0, right, 0, bottom)))
        self.has_one_map = isinstance(maps, Tensor)
        return [maps] if self.has_one_map else list(maps)

    @torch.no_grad()
    def detect(self, features: list[Tensor], samples: Samples) -> list[Units]:
        # With a scale factor of 1, the postprocessor leaves its polygons in input pixels.
        blanks = [
            TextDetDataSample(metainfo={**sample.metainfo, 'scale_factor': (1.0, 1.0)})
            for sample in samples
        ]
        training = self.model.det_head.training
        with disable_autocast(features[0]):
            results = self.model.det_head.eval().predict(self._prepare_head_input(features), blanks)
        self.model.det_head.train(training)
        units = []
        for instances in (result.pred_instances for result in results):
            polygons = [
                np.reshape(polygon, (-1, 2)).astype(float) for polygon in instances.polygons
            ]
            scores = torch.as_tensor(instances.scores).float().cpu().numpy()
            units.append(Units(polygons, scores).select(np.flatnonzero(scores >= self.score_thr)))
        return units

    def loss(
        self, features: list[Tensor], samples: Samples
    ) -> tuple[dict[str, Tensor], list[Units]]:
        # MMOCR's losses edit the ground truth in place, and draw their targets at `img_shape`.
        copies = copy.deepcopy(samples)
        for sample in copies:
            sample.set_metainfo({'img_shape': sample.batch_input_shape})
            if isinstance(self.model, TextSnake):
                # It draws with values from these, and OpenCV 5 takes no float32 as a color.
                gt = sample.gt_instances
                gt.polygons = [polygon.astype(float) for polygon in gt.polygons]
        with disable_autocast(features[0]):
            losses = self.model.det_head.loss(self._prepare_head_input(features), copies)
        return losses, self.detect(features, samples)

    def _prepare_head_input(self, features: list[Tensor]) -> Tensor | tuple[Tensor, ...]:
        """MMOCR's heads, losses and postprocessors all need float32."""
        maps = tuple(level.float() for level in features)
        return maps[0] if self.has_one_map else maps
