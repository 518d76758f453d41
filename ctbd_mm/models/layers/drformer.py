"""The Dynamic Relation Transformer (Wang et al., 2024): a node decoder and an edge decoder.

B is the batch size, N the number of units, K the edge proposals per unit and C the width.
A node's edges sit in K slots. An edge from a node to itself means that its block ends.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ctbd_mm.geometry.components import label_connected_components
from ctbd_mm.models.layers.attention import DeformableAttention, FeedForward, Memory, SelfAttention
from ctbd_mm.models.layers.embeddings import BoxEmbedding, build_mlp
from ctbd_mm.models.layers.pair_geometry import PairFeatures, compute_union_boxes
from ctbd_mm.models.layers.relation_head import PairScorer, RelationHead

# The edge classifier's assumed log-probability of a pair that was never proposed.
UNPROPOSED = math.log(0.01)
# What we add to the paper's network. `DRFormerHead` describes each.
ADDITIONS = ('centre_lines', 'shape', 'surroundings', 'end_term', 'edge_geometry', 'rivals')
_CONFLICT_FEATURES = 5
# Past this many nodes, a CPU finds connected subgraphs sooner by search than by matrix products.
_DENSE_NODES = 128


@dataclass
class UnitQueries:
    embeddings: Tensor | None  # (B, N, C). Without any, a node starts from its position.
    geometry: Tensor  # (B, N, ...) from `compute_unit_geometry`
    boxes: Tensor  # (B, N, 4) `[x0, y0, x1, y1]`, the feature maps being 0 to 1
    present: Tensor  # (B, N) False for padding
    counts: Sequence[int]  # units per image, on the host


@dataclass
class Edges:
    targets: Tensor  # (B, N, K)
    alive: Tensor  # (B, N, K) False once pruned
    logits: Tensor | None = None  # (B, N, K), once classified


@dataclass
class Graphs:
    """What every stage predicted."""

    relations: list[Tensor]  # (B, N, N) log-probabilities: the first proposal, then each layer
    edges: list[Edges]  # each layer's classified edges; empty without DGSR

    def compute_link_scores(self) -> Tensor:
        """Return (B, N, N) log-probabilities: the last relation head times the edge classifier."""
        edge_scores = torch.full_like(self.relations[-1], UNPROPOSED)
        for edges in self.edges:
            assert edges.logits is not None
            earlier = edge_scores.gather(2, edges.targets)
            latest = torch.where(edges.alive, F.logsigmoid(edges.logits), earlier)
            edge_scores = edge_scores.scatter(2, edges.targets, latest)
        return (self.relations[-1] + edge_scores).log_softmax(-1)


class DecoderLayer(nn.Module):
    """One layer of either decoder. Without feature maps it has no cross-attention.

    Args:
        dims: The embedding width C.
        heads: Attention heads.
        hidden_dims: The hidden width of the feed-forward layers.
        cross_attention: Attention to the feature maps, or None.
        cross_attention_first: Run it before self-attention.
    """

    def __init__(
        self,
        dims: int,
        heads: int,
        hidden_dims: int,
        cross_attention: DeformableAttention | None,
        cross_attention_first: bool,
    ) -> None:
        super().__init__()
        self.cross_attention_first = cross_attention_first
        self.cross_attention = cross_attention
        self.self_attention = SelfAttention(dims, heads)
        self.feed_forward = FeedForward(dims, hidden_dims)

    def forward(
        self, x: Tensor, position: Tensor, boxes: Tensor, memory: Memory | None, allowed: Tensor
    ) -> Tensor:
        if not self.cross_attention_first:
            x = self.self_attention(x, position, allowed)
        if self.cross_attention is not None and memory is not None:
            x = self.cross_attention.attend_within_boxes(x, position, memory, boxes)
        if self.cross_attention_first:
            x = self.self_attention(x, position, allowed)
        return self.feed_forward(x)


class EdgeQueries(nn.Module):
    """The paper's FC([q_i, q_j]), with optional features of the pair.

    Args:
        dims: The embedding width C.
        features: Adds the pair's geometry r_ij, unless None.
        rivals: Adds the probabilities of the edges that conflict with this one.
    """

    def __init__(self, dims: int, features: PairFeatures | None, rivals: bool) -> None:
        super().__init__()
        self.features, self.rivals = features, rivals
        self.merge = nn.Linear(2 * dims, dims)
        described_dims = (features.dims if features else 0) + _CONFLICT_FEATURES * rivals
        self.describe = build_mlp(described_dims, 2 * dims, dims) if described_dims else None
        self.norm = nn.LayerNorm(dims)

    def forward(self, x: Tensor, nodes: UnitQueries, targets: Tensor, relation: Tensor) -> Tensor:
        queries = self.merge(
            torch.cat(torch.broadcast_tensors(x[:, :, None], _gather_nodes(x, targets)), -1)
        )
        if self.describe is None:
            return self.norm(queries)
        parts = []
        if self.features:
            parts.append(
                self.features(nodes.geometry[:, :, None], _gather_nodes(nodes.geometry, targets))
            )
        if self.rivals:
            parts.append(
                3
                * _compute_conflict_features(
                    relation.detach().exp() * nodes.present[..., None], targets
                )
            )
        return self.norm(queries + self.describe(torch.cat(parts, -1)))


def _compute_conflict_features(probabilities: Tensor, targets: Tensor) -> Tensor:
    """Return (B, N, K, 5) features of each edge.

    They are its probability, its reverse's, the summed probability of the target's other incoming
    edges, the probability that the target ends its block, and whether the edge is a self-loop.
    """
    ends = probabilities.diagonal(dim1=1, dim2=2)
    forward, reverse = (
        probabilities.gather(2, targets),
        probabilities.transpose(1, 2).gather(2, targets),
    )
    is_end = targets == torch.arange(targets.shape[1], device=targets.device)[:, None]
    incoming, target_ends = _gather_nodes(
        torch.stack([probabilities.sum(1) - ends, ends], -1), targets
    ).unbind(-1)
    return torch.stack([forward, reverse, incoming - forward * ~is_end, target_ends, is_end], -1)


class DRFormer(nn.Module):
    """The network of `DRFormerHead`, which documents the arguments that are not listed here.

    Args:
        dims: The node and edge width C.
        heads: Attention heads.
        hidden_dims: The hidden width of the feed-forward layers.
        levels: Feature levels. 0 leaves out cross-attention.
        points: Sampling points per head and level.
        memory_dims: The width of the feature tokens.
    """

    def __init__(
        self,
        dims: int,
        num_layers: int,
        heads: int,
        hidden_dims: int,
        relation_dims: int,
        pair_dims: int,
        levels: int,
        points: int,
        memory_dims: int,
        top_k: int,
        prune_below: float,
        dgsr: bool,
        caf: bool,
        rasa: bool,
        prune_first: bool,
        additions: Collection[str],
    ) -> None:
        super().__init__()
        self.top_k, self.prune_below, self.dgsr, self.rasa = top_k, prune_below, dgsr, rasa
        self.prune_first = prune_first

        def build_layer() -> DecoderLayer:
            cross = (
                DeformableAttention(dims, heads, levels, points, memory_dims) if levels else None
            )
            return DecoderLayer(dims, heads, hidden_dims, cross, caf)

        features = PairFeatures('centre_lines' in additions)
        context_dims = min(dims, 64) if 'surroundings' in additions else 0
        self.pair_scorer = PairScorer(features, pair_dims, num_layers + 1, context_dims)
        self.surroundings = nn.Linear(context_dims, dims) if context_dims else None
        self.norm = nn.LayerNorm(dims)
        self.position = BoxEmbedding(dims)
        self.relation_heads = nn.ModuleList(
            RelationHead(dims, relation_dims, 'end_term' in additions)
            for _ in range(num_layers + 1)
        )
        self.node_layers = nn.ModuleList(build_layer() for _ in range(num_layers))
        if dgsr:
            self.edge_queries = EdgeQueries(
                dims, features if 'edge_geometry' in additions else None, 'rivals' in additions
            )
            self.edge_layers = nn.ModuleList(build_layer() for _ in range(num_layers))
            self.edge_classifiers = nn.ModuleList(
                build_mlp(dims, dims, 1) for _ in range(num_layers)
            )

    def forward(self, nodes: UnitQueries, memory: Memory | None) -> Graphs:
        pair_scores, surroundings = self.pair_scorer(nodes.geometry, nodes.counts)
        boxes = _convert_to_cxcywh(nodes.boxes)
        position = self.position(boxes)
        x = position if nodes.embeddings is None else nodes.embeddings
        x = self.norm(x if self.surroundings is None else x + self.surroundings(surroundings))
        graphs = Graphs([self.relation_heads[0](x, pair_scores[..., 0])], [])
        queries = None
        for index, node_layer in enumerate(self.node_layers):
            edges = self._propose_edges(graphs.relations[-1], nodes.present)
            if self.dgsr:
                new_queries = self.edge_queries(x, nodes, edges.targets, graphs.relations[-1])
                if queries is None:
                    queries = new_queries
                else:
                    edges, queries = _repropose_isolated(
                        self._prune_edges(graphs.edges[-1]), queries, edges, new_queries
                    )
                edges, queries = self._classify_edges(index, edges, queries, nodes, memory)
                graphs.edges.append(edges)
                if self.prune_first:
                    edges = self._prune_edges(edges)
            allowed = compute_subgraph_mask(edges) if self.rasa else nodes.present[:, None]
            x = node_layer(x, position, boxes, memory, allowed[:, None])
            graphs.relations.append(self.relation_heads[index + 1](x, pair_scores[..., index + 1]))
        return graphs

    def _propose_edges(self, relation: Tensor, present: Tensor) -> Edges:
        targets = relation.topk(min(self.top_k, relation.shape[2])).indices
        return Edges(targets, present[..., None] & _gather_nodes(present, targets))

    def _prune_edges(self, edges: Edges) -> Edges:
        assert edges.logits is not None
        return Edges(edges.targets, edges.alive & (edges.logits.sigmoid() >= self.prune_below))

    def _classify_edges(
        self, index: int, edges: Edges, queries: Tensor, nodes: UnitQueries, memory: Memory | None
    ) -> tuple[Edges, Tensor]:
        boxes = compute_union_boxes(
            nodes.boxes[:, :, None], _gather_nodes(nodes.boxes, edges.targets)
        )
        boxes = _convert_to_cxcywh(boxes.flatten(1, 2))
        allowed = edges.alive.flatten(1)[:, None, None]
        queries = self.edge_layers[index](
            queries.flatten(1, 2), self.position(boxes), boxes, memory, allowed
        ).view(queries.shape)
        return replace(edges, logits=self.edge_classifiers[index](queries)[..., 0].float()), queries


def _repropose_isolated(
    kept: Edges, queries: Tensor, proposed: Edges, new_queries: Tensor
) -> tuple[Edges, Tensor]:
    """Nodes that pruning left with no edge take the proposed edges and `new_queries`."""
    linked = kept.alive.any(2, keepdim=True)
    edges = Edges(
        torch.where(linked, kept.targets, proposed.targets),
        torch.where(linked, kept.alive, proposed.alive),
    )
    return edges, torch.where(linked[..., None], queries, new_queries)


def compute_subgraph_mask(edges: Edges) -> Tensor:
    """Return (B, N, N): whether two nodes are connected by live edges, in either direction."""
    batch, count, _ = edges.alive.shape
    if edges.alive.is_cpu and count > _DENSE_NODES:
        return _compute_subgraph_mask_by_search(edges)
    # Each squaring doubles the length of the paths, and nothing has to leave the device.
    reach = torch.eye(count, device=edges.alive.device).repeat(batch, 1, 1)
    reach = reach.scatter_add(2, edges.targets, edges.alive.float())
    reach = reach + reach.mT
    for _ in range((count - 1).bit_length()):
        reach = (reach @ reach).clamp(max=1)
    return reach > 0


def _compute_subgraph_mask_by_search(edges: Edges) -> Tensor:
    alive, targets = edges.alive.numpy(), edges.targets.numpy()
    batch, count, _ = alive.shape
    images, sources, _ = alive.nonzero()
    ends = images * count + sources, images * count + targets[alive]
    labels = label_connected_components(batch * count, *ends).reshape(batch, count)
    return torch.from_numpy(labels[:, :, None] == labels[:, None])


def _gather_nodes(values: Tensor, targets: Tensor) -> Tensor:
    """Look (B, N, ...) values up at (B, N, K) positions."""
    return values[torch.arange(len(values), device=values.device)[:, None, None], targets]


def _convert_to_cxcywh(boxes: Tensor) -> Tensor:
    return torch.cat([(boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]], -1)
