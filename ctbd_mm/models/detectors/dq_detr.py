"""DQ-DETR (Ma et al., ICDAR 2023), the text detector of DRFormer."""

import torch
from mmdet.models.layers import SinePositionalEncoding
from mmocr.registry import MODELS
from torch import Tensor

from ctbd_mm.models.detectors.base import Samples, UnitSource
from ctbd_mm.models.heads.dq_detr_head import DQDETRHead
from ctbd_mm.models.layers.deformable_encoder import DeformableEncoder
from ctbd_mm.models.units import Units


@MODELS.register_module()
class DQDETR(UnitSource):
    """A backbone, a neck that equalizes the widths, a deformable encoder and a `DQDETRHead`.

    Args:
        backbone: The config of a module that returns feature maps, finest first.
        neck: The config of a module that maps each of them to `encoder['dims']` channels.
        encoder: The arguments of `DeformableEncoder`.
        head: The config of a `DQDETRHead`.
        init_cfg: mmengine's initialization config.
    """

    def __init__(
        self, backbone: dict, neck: dict, encoder: dict, head: dict, init_cfg: dict | None = None
    ) -> None:
        super().__init__(init_cfg)
        self.backbone = MODELS.build(backbone)
        self.neck = MODELS.build(neck)
        self.position = SinePositionalEncoding(encoder['dims'] // 2, temperature=20, normalize=True)
        self.encoder = DeformableEncoder(**encoder)
        self.head: DQDETRHead = MODELS.build(head)

    def extract_features(self, inputs: Tensor, samples: Samples) -> list[Tensor]:
        maps = self.neck(self.backbone(inputs.contiguous(memory_format=torch.channels_last)))
        positions = [self.position(inputs.new_zeros(1, *level.shape[2:])) for level in maps]
        return self.encoder(list(maps), positions)

    def detect(self, features: list[Tensor], samples: Samples) -> list[Units]:
        return self.head.detect(features, samples)

    def embed(self, features: list[Tensor], samples: Samples, units: list[Units]) -> list[Units]:
        return self.head.embed(features, samples, units)

    def loss(
        self, features: list[Tensor], samples: Samples
    ) -> tuple[dict[str, Tensor], list[Units]]:
        return self.head.loss(features, samples)
