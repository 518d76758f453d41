"""The order network: the graph refiner with blocks as nodes and transitions as edges."""

from ctbd_mm.linker.features.text import NUM_SLOTS, SLOT_SIZE
from ctbd_mm.linker.model.layers import apply_mlp, get_mlp_shapes, get_refiner_shapes, refine_graph
from ctbd_mm.linker.model.ops import Graph, LinkProbabilities, Ops, Shapes, Tensor
from ctbd_mm.linker.reading_order.features import NUM_BLOCK_FEATURES, NUM_STEP_FEATURES

ORDER_PREFIX = 'order.'


def score_steps(
    ops: Ops, features: Tensor, tokens: Tensor, steps: Tensor, graph: Graph
) -> LinkProbabilities:
    """Score each transition from (B, F) block `features`, their `tokens` and (E, F) `steps`."""
    words = ops.dropout(ops.embed('order.tokens', tokens))
    nodes = apply_mlp(ops, 'order.embed_blocks', features) + words
    return refine_graph(ops, 'order.graph', nodes, steps, graph)[0]


def get_order_shapes(node_width: int, edge_width: int, rounds: int) -> Shapes:
    return {
        'order.tokens': (NUM_SLOTS, SLOT_SIZE, node_width),
        **get_mlp_shapes('order.embed_blocks', NUM_BLOCK_FEATURES, node_width),
        **get_refiner_shapes('order.graph', NUM_STEP_FEATURES, node_width, edge_width, rounds),
    }
