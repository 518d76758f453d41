"""The role network: the linker's graph layers with segments as nodes, and its weights file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.layout.features import EDGE_FEATURE_COUNT, NODE_FEATURE_COUNT, RoleInputs
from ctbd_mm.layout.text_features import TOKEN_SLOT_COUNT, TOKEN_SLOT_SIZE
from ctbd_mm.linker.model.layers import (
    apply_mlp,
    count_layers,
    get_linear_shapes,
    get_mlp_shapes,
    get_norm_shapes,
    get_refiner_shapes,
    refine_graph,
)
from ctbd_mm.linker.model.ops import Graph, Network, Ops, Shapes, Tensor
from ctbd_mm.linker.model.weights import check_weights, read_weights
from ctbd_mm.structures.blocks import ROLES

BUNDLED_WEIGHTS = Path(__file__).parents[1] / 'weights' / 'roles.safetensors'
PREFIX = 'role_network.'
FORMAT_VERSION = 1  # Raise it whenever a feature changes.


def score_segments(
    ops: Ops, nodes: Tensor, tokens: Tensor, edges: Tensor, graph: Graph
) -> tuple[Tensor, Tensor]:
    """Return (S, len(ROLES)) logits, and for each edge the probability that it joins a paragraph.

    In training the probabilities have one column for each layer.
    """
    states = ops.dropout(apply_mlp(ops, 'embed_nodes', nodes) + ops.embed('tokens', tokens))
    links, states = refine_graph(ops, 'graph', states, edges, graph)
    hidden = ops.dropout(apply_mlp(ops, 'head', ops.norm('norm', states)))
    return ops.linear('classifier', hidden), links.successor


def run_role_network(
    network: Network, inputs: RoleInputs, page_ids: np.ndarray
) -> tuple[Tensor, Tensor]:
    """Run `score_segments` on a graph whose segments lie on the pages `page_ids`."""
    tokens = inputs.tokens + TOKEN_SLOT_SIZE * np.arange(TOKEN_SLOT_COUNT)
    graph = Graph.from_edges(inputs.sources, inputs.targets, page_ids)
    return network.run(score_segments, inputs.nodes, tokens, inputs.edges, graph)


def get_role_shapes(node_width: int, edge_width: int, layer_count: int) -> Shapes:
    return {
        'tokens': (TOKEN_SLOT_COUNT, TOKEN_SLOT_SIZE, node_width),
        **get_mlp_shapes('embed_nodes', NODE_FEATURE_COUNT, node_width),
        **get_refiner_shapes('graph', EDGE_FEATURE_COUNT, node_width, edge_width, layer_count),
        **get_norm_shapes('norm', node_width),
        **get_mlp_shapes('head', node_width, node_width),
        **get_linear_shapes('classifier', node_width, len(ROLES)),
    }


def get_role_sizes(weights: Mapping[str, np.ndarray]) -> tuple[int, int, int]:
    """Return the arguments of `get_role_shapes` that produce these weights."""
    edge_width, node_width = weights['graph.rounds.0.as_source.weight'].shape
    return node_width, edge_width, count_layers(weights, 'graph')


def load_role_weights(source: str | Path) -> dict[str, np.ndarray]:
    """Read and validate a `.safetensors` or `.pth` checkpoint of the role network."""
    weights = read_weights(source, PREFIX)
    try:
        version, sizes = int(weights['format_version']), get_role_sizes(weights)
    except (KeyError, TypeError, ValueError):
        raise InputError(f'{source}: not a role checkpoint: it lacks the keys {PREFIX}*') from None
    if version != FORMAT_VERSION:
        raise InputError(
            f'{source}: role format {version}; this release reads format {FORMAT_VERSION}'
        )
    check_weights(weights, get_role_shapes(*sizes) | {'format_version': ()}, source)
    return weights
