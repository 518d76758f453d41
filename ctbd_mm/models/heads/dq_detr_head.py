"""DQ-DETR's head: proposals, growing point queries, denoising and losses."""

from dataclasses import replace

import numpy as np
import torch
from mmdet.models.layers import CdnQueryGenerator
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from mmengine.dist import all_reduce
from mmengine.model import BaseModule
from mmocr.registry import MODELS
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ctbd_mm.models.detectors.base import Samples
from ctbd_mm.models.heads.dq_detr_loss import BACKGROUND, SKIP, DQDETRLoss
from ctbd_mm.models.heads.dq_detr_targets import BatchTargets, assign_tokens, build_batch_targets
from ctbd_mm.models.layers.attention import Memory
from ctbd_mm.models.layers.dense_proposals import DenseProposals
from ctbd_mm.models.layers.point_decoder import (
    Instances,
    PointDecoder,
    compute_boundary_boxes,
    convert_boundaries_to_polygons,
)
from ctbd_mm.models.units import Units
from ctbd_mm.ops.devices import copy_to_device
from ctbd_mm.ops.nms import compute_nms_mask

# The decoder learned among spare queries, and loses confidence without them.
QUERIES_PER_LIKELY_UNIT = 2
DUPLICATE_IOU = 0.75
_SUPPRESSED_LOGIT = -1e4


@MODELS.register_module()
class DQDETRHead(BaseModule):
    """Turns encoded feature maps into text polygons of 4 * `num_layers` + 2 vertices.

    Args:
        embed_dims: The embedding width.
        num_layers: Decoder layers.
        num_heads: Attention heads.
        num_levels: Feature levels.
        num_points: Sampling points per head and level.
        feedforward_dims: The hidden width of the feed-forward layers.
        num_queries: Queries per image. `detect` uses more where an image is crowded.
        num_denoising: Pairs of a positive and a negative denoising query per image. A page with
            more units than this denoises a random subset.
        proposal_overlap: The IoU threshold of the proposals' NMS.
        score_threshold: The minimum score of a detection.
        loss_weights: Weights of the `focal`, `l1` and `giou` losses.
        position_span: Embed positions in units of this many pixels instead of the input's size, so
            that a model trained on crops works on whole images.
        ignored_overlap: Which queries on ignored text the loss leaves out: `iof`, all inside it, or
            `iou`, only those that match a whole ignored unit, as the metric does.
        proposal_weight: The weight of its proposal's logit in a detection's, from 0 to 1.
    """

    def __init__(
        self,
        embed_dims: int = 256,
        num_layers: int = 6,
        num_heads: int = 8,
        num_levels: int = 3,
        num_points: int = 4,
        feedforward_dims: int = 1024,
        num_queries: int = 100,
        num_denoising: int = 50,
        proposal_overlap: float = 0.7,
        score_threshold: float = 0.4,
        loss_weights: dict | None = None,
        position_span: float | None = None,
        ignored_overlap: str = 'iof',
        proposal_weight: float = 0,
    ) -> None:
        super().__init__()
        self.num_queries = num_queries
        self.proposal_overlap = proposal_overlap
        self.score_threshold = score_threshold
        self.proposal_weight = proposal_weight
        self.proposals = DenseProposals(embed_dims)
        self.decoder = PointDecoder(
            embed_dims,
            num_layers,
            num_heads,
            num_levels,
            num_points,
            feedforward_dims,
            position_span,
        )
        self.denoiser = CdnQueryGenerator(
            1, embed_dims, num_queries, group_cfg=dict(dynamic=True, num_dn_queries=num_denoising)
        )
        self.losses = DQDETRLoss(**(loss_weights or {}), ignored_overlap=ignored_overlap)

    def forward(self, memory: Memory, size: Tensor, query_count: int | None = None) -> Instances:
        """Return the last layer's instances.

        Args:
            memory: The encoded feature maps.
            size: (2,), the input's width and height in pixels.
            query_count: Replaces `num_queries`. An exported graph takes it as an input.
        """
        cells, logits = memory.compute_cells() * size.repeat(2), self.proposals(memory)
        count = self.num_queries if query_count is None else query_count
        if not torch.onnx.is_in_onnx_export():
            likely = self.proposals.count_likely_boxes(memory, cells, logits, self.proposal_overlap)
            count = max(count, QUERIES_PER_LIKELY_UNIT * likely)
        boxes, priors = self.proposals.select(memory, cells, logits, count, self.proposal_overlap)
        instances = self._decode(boxes, memory, size)[-1]
        if self.proposal_weight:
            instances.logits = torch.lerp(instances.logits, priors, self.proposal_weight)
        return replace(instances, logits=_suppress_duplicates(instances))

    def detect(self, features: list[Tensor], samples: Samples) -> list[Units]:
        memory, size = Memory.from_maps(features), _get_input_size(features, samples)
        return self._extract_units(self(memory, size), samples)

    def embed(self, features: list[Tensor], samples: Samples, units: list[Units]) -> list[Units]:
        """Run the decoder with the given units' boxes as its references."""
        if not any(map(len, units)):
            return units
        memory, size = Memory.from_maps(features), _get_input_size(features, samples)
        boxes = pad_sequence([torch.from_numpy(image.boxes) for image in units], batch_first=True)
        counts = torch.tensor([max(len(image), 1) for image in units])
        allowed = (torch.arange(boxes.shape[1]) < counts[:, None])[:, None, None]
        outputs = self._decode(
            copy_to_device(boxes, size.device), memory, size, copy_to_device(allowed, size.device)
        )
        return [
            replace(image, embeddings=embeddings[: len(image)])
            for image, embeddings in zip(units, outputs[-1].embeddings, strict=True)
        ]

    def loss(
        self, features: list[Tensor], samples: Samples
    ) -> tuple[dict[str, Tensor], list[Units]]:
        """Return the losses, summed over the decoder's layers, and the detections."""
        memory, size = Memory.from_maps(features), _get_input_size(features, samples)
        cells, logits = memory.compute_cells() * size.repeat(2), self.proposals(memory)
        gt = build_batch_targets(samples, 2 * len(self.decoder.layers) + 1, size.device)
        shape = samples[0].batch_input_shape
        noisy, noisy_targets, allowed = self._generate_denoising_queries(gt, shape)
        proposed, _ = self.proposals.select(
            memory, cells, logits, self.num_queries, self.proposal_overlap
        )
        boxes = torch.cat([noisy * size.repeat(2), proposed], 1)
        outputs = self._decode(boxes, memory, size, allowed[: boxes.shape[1], : boxes.shape[1]])
        proposal_losses, positive_token_count = self._compute_proposal_losses(
            memory, cells, logits, gt
        )

        denoising, matching = slice(noisy.shape[1]), slice(noisy.shape[1], None)
        pred_logits = torch.stack([output.logits for output in outputs])
        pred_boxes = torch.stack([compute_boundary_boxes(output.boundaries) for output in outputs])
        matched = self.losses.match(
            pred_logits[:, :, matching], pred_boxes[:, :, matching], gt, shape
        )
        last = Instances(*(value[:, matching] for value in vars(outputs[-1]).values()))
        units = self._extract_units(last, samples)
        # Each group's number of positives, the same in every layer, as a mean over the devices.
        counts = [positive_token_count, (matched[0] >= 0).sum(), (noisy_targets >= 0).sum()]
        all_reduce(mean_counts := torch.stack(counts).float(), 'mean')
        per_token, per_match, per_noisy = 1 / mean_counts.clamp(min=1)

        losses = {f'proposal_{name}': value * per_token for name, value in proposal_losses.items()}
        query_losses = self.losses.compute_query_losses(
            pred_logits,
            pred_boxes,
            [output.boundaries for output in outputs],
            torch.cat([noisy_targets.expand(len(outputs), -1, -1), matched], 2),
            gt,
        )
        for prefix, queries, scale in ('', matching, per_match), ('dn_', denoising, per_noisy):
            for name, values in query_losses.items():
                losses[prefix + name] = values[:, :, queries].sum() * scale
        return losses, units

    def _decode(
        self, boxes: Tensor, memory: Memory, size: Tensor, allowed: Tensor | None = None
    ) -> list[Instances]:
        # With a single class, the denoiser's label embedding serves every query.
        return self.decoder(self.denoiser.label_embedding.weight[0], boxes, memory, size, allowed)

    def _extract_units(self, instances: Instances, samples: Samples) -> list[Units]:
        units = []
        polygons = convert_boundaries_to_polygons(instances.boundaries).flatten(2)
        table = (
            torch.cat([instances.logits.sigmoid()[..., None], polygons], 2).detach().cpu().numpy()
        )
        for rows, embeddings, sample in zip(table, instances.embeddings, samples, strict=True):
            (kept,) = (rows[:, 0] >= self.score_threshold).nonzero()
            inside = rows[:, 1:].reshape(len(rows), -1, 2)[kept].clip(0, sample.img_shape[::-1])
            indices = copy_to_device(kept, embeddings.device)
            units.append(Units(list(inside), rows[kept, 0], embeddings.index_select(0, indices)))
        return units

    def _compute_proposal_losses(
        self, memory: Memory, cells: Tensor, logits: Tensor, gt: BatchTargets
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Return the first stage's summed losses, and its number of positives."""
        tokens, positive = assign_tokens(cells, gt)
        boxes = self.proposals.predict_boxes(
            memory.tokens.flatten(0, 1)[tokens], cells[tokens % len(cells)]
        )
        valid = ~gt.mask_ignored(bbox_cxcywh_to_xyxy(cells).expand(len(logits), -1, -1))
        losses = self.losses.compute_proposal_losses(
            logits, valid, tokens, positive, boxes, gt.boxes[:, None]
        )
        return losses, positive.sum()

    @torch.no_grad()
    def _generate_denoising_queries(
        self, gt: BatchTargets, shape: tuple[int, int]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return DINO's noised (B, D, 4) boxes in 0 to 1, their targets and the attention mask."""
        slot_count = min(max(gt.counts), self.denoiser.num_dn_queries)
        gt_indices = np.full((len(gt.counts), slot_count), SKIP)
        for row, count, end in zip(gt_indices, gt.counts, np.cumsum(gt.counts), strict=True):
            row[:count] = end - count + np.random.permutation(count)[:slot_count]
        device, groups = gt.boxes.device, self.denoiser.get_num_groups(slot_count)
        positives = copy_to_device(gt_indices, device)
        boxes = gt.boxes[positives.clamp(min=0)] / copy_to_device(shape[::-1] * 2, device)
        # The generator's own call would synchronize with the device several times per image.
        noisy = self.denoiser.generate_dn_bbox_query(boxes.flatten(0, 1), groups)
        noisy = noisy.view(2 * groups, *boxes.shape).transpose(0, 1).flatten(1, 2)
        group = torch.cat([positives, torch.where(positives == SKIP, SKIP, BACKGROUND)], 1)
        targets = group.repeat(1, groups)
        noisy = noisy.masked_fill(targets[..., None] == SKIP, 0)
        blocked = self.denoiser.generate_dn_mask(slot_count, groups, device)
        return bbox_cxcywh_to_xyxy(noisy.sigmoid()), targets, ~blocked


def _suppress_duplicates(instances: Instances) -> Tensor:
    """Return logits after NMS. Spare queries start at suppressed proposals, and may score high."""
    scores, order = instances.logits.sort(descending=True)
    boxes = compute_boundary_boxes(instances.boundaries)
    boxes = boxes.gather(1, order[..., None].expand(-1, -1, 4))
    keep = compute_nms_mask(boxes.detach(), scores.detach(), DUPLICATE_IOU)
    return instances.logits.scatter(1, order, scores.masked_fill(~keep, _SUPPRESSED_LOGIT))


def _get_input_size(features: list[Tensor], samples: Samples) -> Tensor:
    height, width = samples[0].batch_input_shape
    return copy_to_device([width, height], features[0].device, torch.float32)
