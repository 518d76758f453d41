"""DRFormer as a linking head: its inputs, its two losses and its prediction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from mmocr.registry import MODELS
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.centerlines import fit_boundary_points
from ctbd_mm.models.heads.base import LinkHead, LinkPrediction
from ctbd_mm.models.layers.attention import Memory
from ctbd_mm.models.layers.drformer import ADDITIONS, DRFormer, Graphs, UnitQueries
from ctbd_mm.models.layers.embeddings import build_mlp
from ctbd_mm.models.layers.pair_geometry import (
    CENTERLINE_POINTS,
    UNIT_FEATURES,
    compute_unit_geometry,
)
from ctbd_mm.models.matching import LinkTargets
from ctbd_mm.models.units import UnitBatch
from ctbd_mm.ops.devices import copy_to_device
from ctbd_mm.structures.decoder import LinkScores


@MODELS.register_module()
class DRFormerHead(LinkHead):
    """Links units by refining a graph.

    With `additions=()` it is the paper's DRFormer, and with `dgsr`, `caf` and `rasa` off as well,
    the paper's Baseline.

    Args:
        in_channels: The width of each feature map. None reads no pixels: geometry alone.
        unit_dims: The width of the detector's unit embeddings. None is for a detector that has
            none: the feature maps are then sampled at each unit's center.
        embed_dims: The embedding width.
        num_layers: Layers of the node and edge decoders.
        num_heads: Attention heads.
        num_points: Sampling points per head and level.
        feedforward_dims: The hidden width of the feed-forward layers.
        relation_dims: The width of the relation heads' FC_q and FC_k.
        pair_dims: The hidden width of the relation heads' geometry MLP.
        top_k: Edge proposals per unit.
        prune_below: Edges less likely than this don't reach the next layer.
        visual_dropout: Fraction of training images whose visual features are zeroed, against
            overfitting a small dataset.
        dgsr: Dynamic graph structure refinement: the edge decoder, pruning and re-proposal.
        caf: Cross-attention first, then self-attention.
        rasa: Relation-aware self-attention: a node sees only its connected subgraph.
        prune_first: Draw those subgraphs after the same layer's pruning, not before it.
        additions: Which of our changes to the paper's network are on: 'all', or any of
            'centre_lines' (r_ij also describes the two centerlines), 'shape' (a node starts from
            its shape too), 'surroundings' (and from a pool over its pairs; the relation heads then
            share one MLP), 'end_term' (ending a block has a learned score), 'edge_geometry' (an
            edge query gets r_ij) and 'rivals' (and the probabilities of competing links).
        init_cfg: mmengine's weight initialization config.
    """

    def __init__(
        self,
        in_channels: Sequence[int] | None = (256, 256, 256),
        unit_dims: int | None = None,
        embed_dims: int = 256,
        num_layers: int = 3,
        num_heads: int = 8,
        num_points: int = 4,
        feedforward_dims: int = 1024,
        relation_dims: int = 2048,
        pair_dims: int = 1024,
        top_k: int = 3,
        prune_below: float = 0.1,
        visual_dropout: float = 0,
        dgsr: bool = True,
        caf: bool = True,
        rasa: bool = True,
        prune_first: bool = True,
        additions: Sequence[str] = 'all',
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if isinstance(additions, str):
            additions = ADDITIONS if additions == 'all' else (additions,)
        if not set(additions) <= set(ADDITIONS):
            raise InputError(
                f"model.link_head.additions is {additions}: say 'all', or choose from {ADDITIONS}"
            )
        self.in_channels = list(in_channels or ())
        self.needs_features = bool(self.in_channels)
        self.unit_dims = unit_dims
        self.visual_dropout = visual_dropout
        uneven = len(set(self.in_channels)) > 1
        memory_dims = embed_dims if uneven else max(self.in_channels, default=0)
        self.even_out = nn.ModuleList(
            nn.Conv2d(width, embed_dims, 1) if uneven else nn.Identity()
            for width in self.in_channels
        )
        visual_dims = unit_dims or memory_dims
        self.appearance = nn.Linear(visual_dims, embed_dims, bias=False) if visual_dims else None
        self.shape = (
            build_mlp(UNIT_FEATURES, embed_dims, embed_dims) if 'shape' in additions else None
        )
        self.network = DRFormer(
            dims=embed_dims,
            num_layers=num_layers,
            heads=num_heads,
            hidden_dims=feedforward_dims,
            relation_dims=relation_dims,
            pair_dims=pair_dims,
            levels=len(self.in_channels),
            points=num_points,
            memory_dims=memory_dims,
            top_k=top_k,
            prune_below=prune_below,
            dgsr=dgsr,
            caf=caf,
            rasa=rasa,
            prune_first=prune_first,
            additions=additions,
        )

    def forward(self, batch: UnitBatch) -> Graphs:
        device = next(self.parameters()).device
        units = batch.units
        counts = [len(image) for image in units]
        boundaries = fit_boundary_points(
            [polygon for image in units for polygon in image.polygons], CENTERLINE_POINTS
        )
        boxes = copy_to_device(np.concatenate([image.boxes for image in units]), device)
        geometry = compute_unit_geometry(copy_to_device(boundaries, device), boxes)
        # Padding repeats a real unit, so that no arithmetic on it gives NaN.
        slots = pad_sequence(list(torch.arange(sum(counts)).split(counts)), batch_first=True)
        slots = copy_to_device(slots, device)
        present = copy_to_device(np.arange(max(counts)) < np.array(counts)[:, None], device)
        geometry, boxes = geometry[slots], self._normalize_boxes(boxes[slots], present, batch)

        embeddings = None if self.shape is None else self.shape(geometry[..., :UNIT_FEATURES])
        visible = None
        if self.training and self.visual_dropout:
            visible = torch.rand(len(units), 1, 1, device=device) >= self.visual_dropout
        memory = self._build_memory(batch, visible)
        if self.appearance is not None:
            appearance = self.appearance(self._extract_appearance(batch, boxes, slots, memory))
            appearance = appearance if visible is None else appearance * visible
            embeddings = appearance if embeddings is None else embeddings + appearance
        return self.network(UnitQueries(embeddings, geometry, boxes, present, counts), memory)

    def loss(self, batch: UnitBatch, targets: list[LinkTargets]) -> dict[str, Tensor]:
        """Return the cross-entropy of every relation head and edge classifier, summed."""
        graphs = self(batch)
        successors = pad_sequence(
            [torch.from_numpy(image.successors) for image in targets], True, padding_value=-1
        )
        successors = copy_to_device(successors, graphs.relations[0].device)[..., None]
        known, gt = successors >= 0, successors.clamp(min=0)
        relation = [
            _compute_masked_mean(-scores.gather(2, gt), known) for scores in graphs.relations
        ]
        losses = {'loss_relation': torch.stack(relation).sum()}
        for edges in graphs.edges:
            edge_losses = F.binary_cross_entropy_with_logits(
                edges.logits, (edges.targets == gt).float(), reduction='none'
            )
            losses['loss_edge'] = losses.get('loss_edge', 0) + _compute_masked_mean(
                edge_losses, edges.alive & known
            )
        return losses

    def predict(self, batch: UnitBatch) -> list[LinkPrediction]:
        scores = self(batch).compute_link_scores().detach().cpu().numpy()
        return [
            LinkPrediction(LinkScores.from_dense(table[: len(image), : len(image)]))
            for table, image in zip(scores, batch.units, strict=True)
        ]

    def _normalize_boxes(self, boxes: Tensor, present: Tensor, batch: UnitBatch) -> Tensor:
        """Scale boxes to 0 to 1: over the feature maps, or without them over the units' span."""
        if self.needs_features:
            return boxes / copy_to_device(batch.input_size * 2, boxes.device)
        boxes = torch.where(present[..., None], boxes, boxes[:, :1])
        boxes = boxes - boxes[..., :2].amin(1, keepdim=True).repeat(1, 1, 2)
        return boxes / boxes.amax((1, 2), keepdim=True).clamp(min=1)

    def _build_memory(self, batch: UnitBatch, visible: Tensor | None) -> Memory | None:
        if not self.needs_features:
            return None
        features = batch.features or []
        widths = [level.shape[1] for level in features]
        if widths != self.in_channels:
            raise InputError(
                f'model.link_head.in_channels is {self.in_channels}: the detector gives {widths}'
            )
        memory = Memory.from_maps([f(x) for f, x in zip(self.even_out, features, strict=True)])
        return memory if visible is None else replace(memory, tokens=memory.tokens * visible)

    def _extract_appearance(
        self, batch: UnitBatch, boxes: Tensor, slots: Tensor, memory: Memory | None
    ) -> Tensor:
        if self.unit_dims is None:
            assert memory is not None
            return memory.sample((boxes[..., :2] + boxes[..., 2:]) / 2)
        embeddings = [image.embeddings for image in batch.units if image.embeddings is not None]
        if not embeddings:
            raise InputError('this detector embeds no units: set model.link_head.unit_dims=None')
        return torch.cat(embeddings)[slots]


def _compute_masked_mean(values: Tensor, valid: Tensor) -> Tensor:
    return values.where(valid, 0).sum() / valid.sum().clamp(min=1)
