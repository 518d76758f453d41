"""The networks of the linker's two stages, as pure tensor functions."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ctbd_mm.geometry.packing import compute_chain_ids, compute_chain_lengths
from ctbd_mm.linker.features.graph import NUM_EDGE_FEATURES, NUM_NODE_FEATURES
from ctbd_mm.linker.features.text import NUM_SLOTS, SLOT_SIZE
from ctbd_mm.linker.model.layers import (
    apply_mlp,
    get_linear_shapes,
    get_mlp_shapes,
    get_norm_shapes,
    get_refiner_shapes,
    refine_graph,
)
from ctbd_mm.linker.model.ops import Graph, LinkProbabilities, Ops, Shapes, Tensor


class Pooling(NamedTuple):
    """How N units form S line segments."""

    first: Tensor  # (S,) first unit of each segment
    last: Tensor  # (S,)
    segment_ids: Tensor  # (N,)
    sizes: Tensor  # (S, 1) float32 unit counts

    @classmethod
    def from_chains(cls, members: np.ndarray, starts: np.ndarray) -> Self:
        sizes = compute_chain_lengths(starts, len(members))
        segment_ids = np.empty_like(members)
        segment_ids[members] = compute_chain_ids(starts, len(members))
        first, last = members[starts], members[starts + sizes - 1]
        return cls(first, last, segment_ids, sizes.astype(np.float32)[:, None])


def score_units(
    ops: Ops, features: Tensor, tokens: Tensor, edges: Tensor, graph: Graph
) -> tuple[LinkProbabilities, Tensor, Tensor]:
    """Run the first stage. Return the link probabilities, and each unit's state and embedding."""
    text_embeddings = ops.embed('tokens', tokens)
    states = apply_mlp(ops, 'embed_units', features) + ops.dropout(text_embeddings)
    probabilities, states = refine_graph(ops, 'unit_graph', states, edges, graph)
    return probabilities, ops.norm('unit_norm', states), text_embeddings


def embed_segments(
    ops: Ops, features: Tensor, states: Tensor, text_embeddings: Tensor, pooling: Pooling
) -> Tensor:
    """Embed each segment from its `features`, its first and last unit, and its mean unit state."""
    ends = [
        ops.gather(values, unit)
        for unit in (pooling.first, pooling.last)
        for values in (states, text_embeddings)
    ]
    mean = ops.segment_sum(features, pooling.segment_ids, states) / pooling.sizes
    pooled = ops.dropout(ops.concat([*ends, mean]))
    return ops.linear('pool_units', pooled, plus=apply_mlp(ops, 'embed_runs', features))


def score_segments(
    ops: Ops,
    features: Tensor,
    edges: Tensor,
    graph: Graph,
    states: Tensor,
    text_embeddings: Tensor,
    pooling: Pooling,
) -> tuple[LinkProbabilities, Tensor]:
    """Run the second stage. Return the link probabilities, and each page's (P, 1) upright logit."""
    segments = embed_segments(ops, features, states, text_embeddings, pooling)
    probabilities, segments = refine_graph(ops, 'run_graph', segments, edges, graph)
    votes = ops.linear('upright.vote', ops.norm('upright.norm', segments))
    return probabilities, ops.segment_sum(graph.page_sizes, graph.page, votes) / graph.page_sizes


def get_stage_shapes(
    node_widths: Sequence[int],
    edge_widths: Sequence[int],
    rounds: Sequence[int],
    node_feature_count: int = NUM_NODE_FEATURES,
) -> Shapes:
    """Return the weight shapes of both stages. Each sequence holds one size per stage."""
    units, segments = node_widths
    return {
        'tokens': (NUM_SLOTS, SLOT_SIZE, units),
        **get_mlp_shapes('embed_units', node_feature_count, units),
        **get_refiner_shapes('unit_graph', NUM_EDGE_FEATURES, units, edge_widths[0], rounds[0]),
        **get_norm_shapes('unit_norm', units),
        **get_mlp_shapes('embed_runs', node_feature_count, segments),
        **get_linear_shapes('pool_units', 5 * units, segments),
        **get_refiner_shapes(
            'run_graph', NUM_EDGE_FEATURES + 1, segments, edge_widths[1], rounds[1]
        ),
    }


def get_linker_shapes(
    node_widths: Sequence[int], edge_widths: Sequence[int], rounds: Sequence[int]
) -> Shapes:
    """Return `get_stage_shapes` and the shapes of the orientation head."""
    return {
        **get_stage_shapes(node_widths, edge_widths, rounds),
        **get_norm_shapes('upright.norm', node_widths[1]),
        **get_linear_shapes('upright.vote', node_widths[1], 1),
    }
