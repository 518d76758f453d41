"""The message-passing layers that the networks share, and the shapes of their weights."""

from collections.abc import Container, Sequence

import numpy as np

from ctbd_mm.linker.model.ops import Graph, LinkProbabilities, Network, Ops, Shapes, Tensor

ATTENTION_HEADS = 4


LOGIT_BOUND = 20.0  # bounded logits need no running maximum in a softmax


def compute_final_log_probabilities(
    network: Network, probabilities: LinkProbabilities
) -> LinkProbabilities:
    """Return the logarithms of the last layer's probabilities, as flat arrays."""
    # The last bit of ONNX Runtime's logarithm depends on a value's position in the batch.
    return LinkProbabilities(*[np.log(network.to_numpy(values)[:, -1]) for values in probabilities])


def apply_mlp(ops: Ops, name: str, x: Tensor) -> Tensor:
    return ops.linear(f'{name}.2', ops.relu(ops.linear(f'{name}.0', x)))


def refine_graph(
    ops: Ops, name: str, nodes: Tensor, edges: Tensor, graph: Graph
) -> tuple[LinkProbabilities, Tensor]:
    """Alternate edge and node updates on a sparse graph.

    Args:
        ops: The backend.
        name: The prefix of the weights.
        nodes: (N, D) node states.
        edges: (E, F) edge features.
        graph: The edges and the page of each node.

    Returns:
        The link probabilities, and the (N, D) final node states.
    """
    edges = apply_mlp(ops, f'{name}.embed_edges', edges)
    layer_count, history = count_layers(ops.weights, name), []
    for index in range(layer_count):
        edges, probabilities, attention = _update_edges(
            ops, f'{name}.rounds.{index}', nodes, edges, graph
        )
        history.append(probabilities)
        if index + 1 < layer_count:
            nodes = _update_nodes(
                ops, f'{name}.updates.{index}', nodes, edges, graph, probabilities, attention
            )
    return ops.stack_layers(history), nodes


def _update_edges(
    ops: Ops, name: str, nodes: Tensor, edges: Tensor, graph: Graph
) -> tuple[Tensor, LinkProbabilities, Tensor]:
    """Return the updated edge states, their probabilities and their attention weights."""
    nodes = ops.norm(f'{name}.norm', nodes)
    hidden = ops.gather(ops.linear(f'{name}.as_source', nodes), graph.sources)
    hidden = hidden + ops.gather(ops.linear(f'{name}.as_target', nodes), graph.targets)
    hidden = ops.relu(ops.linear(f'{name}.edge_in', edges, plus=hidden))
    edges = ops.linear(f'{name}.edge_out', hidden, plus=edges)

    def compute_exp_logits(layer: str, x: Tensor, *widths: int) -> Sequence[Tensor]:
        return ops.split(ops.bounded_exp(ops.linear(f'{name}.{layer}', x), LOGIT_BOUND), widths)

    forward, backward, attention = compute_exp_logits('edge_logits', edges, 1, 1, ATTENTION_HEADS)
    end, start = compute_exp_logits('node_logits', nodes, 1, 1)
    outgoing_sum = ops.scatter_add(end, graph.sources, forward)
    incoming_sum = ops.scatter_add(start, graph.targets, backward)
    probabilities = LinkProbabilities(
        forward / ops.gather(outgoing_sum, graph.sources),
        backward / ops.gather(incoming_sum, graph.targets),
        end / outgoing_sum,
        start / incoming_sum,
    )
    return edges, probabilities, attention


def _update_nodes(
    ops: Ops,
    name: str,
    nodes: Tensor,
    edges: Tensor,
    graph: Graph,
    probabilities: LinkProbabilities,
    attention: Tensor,
) -> Tensor:
    """Aggregate the probable successor and predecessor, the neighbors and the page mean."""

    def aggregate(node_ids: Tensor, weights: Tensor) -> Tensor:
        return ops.segment_sum(graph.page, node_ids, edges * ops.repeat_columns(weights, edges))

    normed = ops.norm(f'{name}.norm', nodes)
    total_attention = ops.segment_sum(graph.page, graph.sources, attention) + 1
    messages = [
        normed,
        aggregate(graph.sources, probabilities.successor),
        aggregate(graph.targets, probabilities.predecessor),
        aggregate(graph.sources, attention) / ops.repeat_columns(total_attention, edges),
        probabilities.end,
        probabilities.start,
        # Incoming probability mass: a sum above 1 marks conflicting edges.
        ops.segment_sum(graph.page, graph.targets, probabilities.successor),
        ops.segment_sum(graph.page, graph.sources, probabilities.predecessor),
    ]
    pages = ops.segment_sum(graph.page_sizes, graph.page, normed) / graph.page_sizes
    from_page = ops.gather(ops.linear(f'{name}.from_page', pages), graph.page)
    hidden = ops.relu(ops.linear(f'{name}.listen', ops.concat(messages), plus=from_page))
    return ops.linear(f'{name}.out', hidden, plus=nodes)


def count_layers(names: Container[str], refiner: str) -> int:
    layer_count = 0
    while f'{refiner}.rounds.{layer_count}.as_source.weight' in names:
        layer_count += 1
    return layer_count


def get_linear_shapes(name: str, inputs: int, width: int, bias: bool = True) -> Shapes:
    return {f'{name}.weight': (width, inputs)} | ({f'{name}.bias': (width,)} if bias else {})


def get_norm_shapes(name: str, width: int) -> Shapes:
    return {f'{name}.weight': (width,), f'{name}.bias': (width,)}


def get_mlp_shapes(name: str, inputs: int, width: int) -> Shapes:
    return get_linear_shapes(f'{name}.0', inputs, width) | get_linear_shapes(
        f'{name}.2', width, width
    )


def get_refiner_shapes(
    name: str, features: int, nodes: int, edges: int, layer_count: int
) -> Shapes:
    """Return the weight shapes of `refine_graph`.

    Args:
        name: The prefix of the weights.
        features: Number of edge features.
        nodes: Node state width.
        edges: Edge state width, a multiple of `ATTENTION_HEADS`.
        layer_count: Number of message-passing layers.
    """
    shapes = get_mlp_shapes(f'{name}.embed_edges', features, edges)
    for layer in (f'{name}.rounds.{index}' for index in range(layer_count)):
        shapes |= get_norm_shapes(f'{layer}.norm', nodes)
        shapes |= get_linear_shapes(f'{layer}.as_source', nodes, edges)
        shapes |= get_linear_shapes(f'{layer}.as_target', nodes, edges, bias=False)
        shapes |= get_linear_shapes(f'{layer}.edge_in', edges, edges, bias=False)
        shapes |= get_linear_shapes(f'{layer}.edge_out', edges, edges, bias=False)
        shapes |= get_linear_shapes(f'{layer}.edge_logits', edges, 2 + ATTENTION_HEADS, bias=False)
        shapes |= get_linear_shapes(f'{layer}.node_logits', nodes, 2)
    for layer in (f'{name}.updates.{index}' for index in range(layer_count - 1)):
        shapes |= get_norm_shapes(f'{layer}.norm', nodes)
        shapes |= get_linear_shapes(f'{layer}.listen', nodes + 3 * edges + 4, 2 * nodes)
        shapes |= get_linear_shapes(f'{layer}.from_page', nodes, 2 * nodes, bias=False)
        shapes |= get_linear_shapes(f'{layer}.out', 2 * nodes, nodes)
    return shapes
