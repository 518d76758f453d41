"""mmdet's DETR as a source of units, starting from COCO weights."""

import copy
import re
from collections.abc import Mapping

import torch
from mmdet.models import DETRHead
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from mmocr.registry import MODELS
from torch import Tensor

from ctbd_mm.checkpoints import load_state, read_checkpoint
from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.models.detectors.base import Samples, UnitSource
from ctbd_mm.models.matching import overlaps_ignored_text
from ctbd_mm.models.registry import build_module
from ctbd_mm.models.units import Units, get_gt_units, get_ignored_boxes
from ctbd_mm.ops.devices import copy_to_device, disable_autocast

# From the key names of Hugging Face's DETR to mmdet's, applied in this order.
_RENAMES = {
    r'^model\.': '',
    r'^backbone\.conv_encoder\.model': 'backbone',
    r'^input_projection': 'neck.convs.0.conv',
    r'^query_position_embeddings': 'query_embedding',
    r'^decoder\.layernorm': 'decoder.post_norm',
    r'^class_labels_classifier': 'bbox_head.fc_cls',
    r'^bbox_predictor\.layers\.0': 'bbox_head.reg_ffn.layers.0.0',
    r'^bbox_predictor\.layers\.1': 'bbox_head.reg_ffn.layers.1',
    r'^bbox_predictor\.layers\.2': 'bbox_head.fc_reg',
    r'self_attn_layer_norm': 'norms.0',
    r'encoder_attn_layer_norm': 'norms.1',
    r'^(encoder.*)final_layer_norm': r'\1norms.1',
    r'^(decoder.*)final_layer_norm': r'\1norms.2',
    r'\.self_attn\.': '.self_attn.attn.',
    r'\.encoder_attn\.': '.cross_attn.attn.',
    r'\.fc1\.': '.ffn.layers.0.0.',
    r'\.fc2\.': '.ffn.layers.1.',
}


def convert_hub_weights(hub_weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Rename the weights of Hugging Face's DETR, and join each attention's three projections."""
    weights = {}
    for key, value in hub_weights.items():
        for pattern, replacement in _RENAMES.items():
            key = re.sub(pattern, replacement, key)
        weights[key] = value
    for key in [key for key in weights if '.q_proj.' in key]:
        projections = [weights.pop(key.replace('q_proj', f'{part}_proj')) for part in 'qkv']
        weights[key.replace('q_proj.', 'in_proj_')] = torch.cat(projections)
    return weights


class _TextDETRHead(DETRHead):
    """mmdet's head, except that an unmatched query on ignored text is left out of the loss."""

    def _get_targets_single(
        self, cls_score: Tensor, bbox_pred: Tensor, gt_instances: InstanceData, img_meta: dict
    ) -> tuple:
        labels, weights, *rest = super()._get_targets_single(
            cls_score, bbox_pred, gt_instances, img_meta
        )
        size = copy_to_device(tuple(img_meta['img_shape'][::-1]) * 2, bbox_pred.device)
        on_ignored = overlaps_ignored_text(
            bbox_cxcywh_to_xyxy(bbox_pred.detach()) * size, img_meta['ignored']
        )
        return labels, weights.masked_fill(on_ignored & (labels == self.num_classes), 0), *rest


@MODELS.register_module()
class DETRUnitSource(UnitSource):
    """Yields boxes from DETR, and its backbone's last map for the linking head.

    Args:
        model: The config of an `mmdet.DETR` with one class.
        coco_weights: A DETR in Hugging Face's format to start from, such as
            'hf://facebook/detr-resnet-50'.
        score_thr: The minimum score of a detection.
    """

    def __init__(
        self, model: dict, coco_weights: str | None = None, score_thr: float = 0.5
    ) -> None:
        super().__init__()
        self.model = build_module(ConfigDict(copy.deepcopy(model)))  # mmdet edits its config
        if type(self.model.bbox_head) is DETRHead:
            # Built as a subclass, mmdet's head would skip its weight for the background.
            self.model.bbox_head.__class__ = _TextDETRHead
        self.coco_weights, self.score_thr = coco_weights, score_thr

    def init_weights(self) -> None:
        super().init_weights()
        if self.coco_weights is None:
            return
        weights = convert_hub_weights(read_checkpoint(self.coco_weights))
        # COCO's classes are of no use, so the classifier keeps its random start.
        weights.update(self.model.bbox_head.fc_cls.state_dict(prefix='bbox_head.fc_cls.'))
        # With another number of queries, COCO's are cut short or repeated, each copy a little off.
        if (queries := weights.get('query_embedding.weight')) is not None:
            indices = torch.arange(self.model.num_queries)
            copies = queries[indices % len(queries)]
            noise = torch.randn_like(copies) * queries.std() / 4
            weights['query_embedding.weight'] = copies + noise * (indices >= len(queries))[:, None]
        load_state(self.model, weights, self.coco_weights)

    def extract_features(self, inputs: Tensor, samples: Samples) -> list[Tensor]:
        return [self.model.backbone(inputs)[-1]]

    def detect(self, features: list[Tensor], samples: Samples) -> list[Units]:
        return self._extract_units(self._decode(features, samples), samples)

    def loss(
        self, features: list[Tensor], samples: Samples
    ) -> tuple[dict[str, Tensor], list[Units]]:
        hidden_states = self._decode(features, samples)
        gt = []
        for sample in samples:
            boxes = copy_to_device(get_gt_units(sample).boxes, hidden_states.device)
            metainfo = {
                **sample.metainfo,
                'ignored': copy_to_device(get_ignored_boxes(sample), boxes.device),
            }
            instances = InstanceData(bboxes=boxes, labels=boxes.new_zeros(len(boxes)).long())
            gt.append(DetDataSample(gt_instances=instances, metainfo=metainfo))
        with disable_autocast(hidden_states):
            losses = self.model.bbox_head.loss(hidden_states, gt)
        return losses, self._extract_units(hidden_states, samples)

    def _decode(self, features: list[Tensor], samples: Samples) -> Tensor:
        # In float32 from the neck on, the sums along the residual path keep their precision.
        maps = [level.float() for level in self.model.neck(features)]
        return self.model.forward_transformer(maps, samples)['hidden_states'].float()

    @torch.no_grad()
    def _extract_units(self, hidden_states: Tensor, samples: Samples) -> list[Units]:
        units = []
        with disable_autocast(hidden_states):
            results = self.model.bbox_head.predict(hidden_states, samples, rescale=False)
        for result in results:
            kept = result.scores >= self.score_thr
            corners = convert_boxes_to_quads(result.bboxes[kept].double().cpu().numpy())
            units.append(Units(list(corners), result.scores[kept].float().cpu().numpy()))
        return units
