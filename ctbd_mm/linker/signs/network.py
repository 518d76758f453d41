"""The sign network's second stage, and its weight shapes. The first stage is `score_units`."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from ctbd_mm.linker.features.graph import NUM_NODE_FEATURES
from ctbd_mm.linker.model.layers import get_linear_shapes, get_norm_shapes, refine_graph
from ctbd_mm.linker.model.networks import Pooling, embed_segments, get_stage_shapes
from ctbd_mm.linker.model.ops import Graph, LinkProbabilities, Ops, Shapes, Tensor
from ctbd_mm.linker.signs.subwords import BOUNDARY_CLASSES, MAX_POSITIONS, Subwords

SIGN_NETWORK = 'sign'  # the prefix of its weights
HEAD_WIDTH = 32


def score_sign_segments(
    ops: Ops,
    features: Tensor,
    edges: Tensor,
    graph: Graph,
    states: Tensor,
    text_embeddings: Tensor,
    pooling: Pooling,
    subwords: Subwords,
) -> LinkProbabilities:
    """Run the second stage, with each segment's first and last token state added to its node."""
    segments = embed_segments(ops, features, states, text_embeddings, pooling)
    layout = ops.linear('layout_in', ops.norm('layout_norm', segments))
    tokens = _encode_tokens(ops, subwords, ops.gather(layout, subwords.segment_ids))
    ends = ops.concat([ops.gather(tokens, subwords.first), ops.gather(tokens, subwords.last)])
    segments = ops.linear('words_out', ops.dropout(ends), plus=segments)
    return refine_graph(ops, 'run_graph', segments, edges, graph)[0]


def _encode_tokens(ops: Ops, subwords: Subwords, layout: Tensor) -> Tensor:
    """Apply a BERT encoder whose embeddings are offset by the (T, D) `layout` of the tokens."""
    x = ops.embed('encoder.positions', subwords.positions)
    x = ops.linear('encoder.project', ops.embed('encoder.words', subwords.ids), plus=x)
    x = ops.norm('encoder.norm', x) + ops.embed('boundaries', subwords.boundaries)
    x = ops.dropout(x + layout * 0.1)
    head_count = len(ops.weights['encoder.norm.bias']) // HEAD_WIDTH
    for layer in (f'encoder.layers.{index}' for index in range(_count_layers(ops.weights))):
        attended = ops.attend(ops.linear(f'{layer}.qkv', x), subwords.sequence_ids, head_count)
        x = ops.norm(f'{layer}.norm1', x + ops.dropout(ops.linear(f'{layer}.mix', attended)))
        hidden = ops.gelu(ops.linear(f'{layer}.expand', x))
        x = ops.norm(f'{layer}.norm2', x + ops.dropout(ops.linear(f'{layer}.reduce', hidden)))
    return x


def _count_layers(weights: Mapping[str, Any]) -> int:
    return next(index for index in count() if f'encoder.layers.{index}.qkv.weight' not in weights)


def get_encoder_sizes(weights: Mapping[str, Any]) -> tuple[int, int, int, int]:
    """Return the vocabulary size, embedding width, hidden width and layer count of `weights`."""
    vocabulary_size, embedding_width = weights['encoder.words'].shape
    width = len(weights['encoder.norm.bias'])
    return vocabulary_size, embedding_width, width, _count_layers(weights)


def get_sign_shapes(
    node_widths: Sequence[int],
    edge_widths: Sequence[int],
    rounds: Sequence[int],
    encoder_sizes: Sequence[int],
) -> Shapes:
    """Return the weight shapes, for the sizes of `get_stage_shapes` and `get_encoder_sizes`."""
    vocabulary_size, embedding_width, width, layer_count = encoder_sizes
    shapes = {
        **get_stage_shapes(node_widths, edge_widths, rounds, NUM_NODE_FEATURES + 1),
        **get_norm_shapes('layout_norm', node_widths[1]),
        **get_linear_shapes('layout_in', node_widths[1], width),
        **get_linear_shapes('words_out', 2 * width, node_widths[1]),
        'boundaries': (BOUNDARY_CLASSES, width),
        'encoder.words': (vocabulary_size, embedding_width),
        'encoder.positions': (MAX_POSITIONS, width),
        **get_linear_shapes('encoder.project', embedding_width, width),
        **get_norm_shapes('encoder.norm', width),
    }
    for layer in (f'encoder.layers.{index}' for index in range(layer_count)):
        shapes |= get_linear_shapes(f'{layer}.qkv', width, 3 * width)
        shapes |= get_linear_shapes(f'{layer}.mix', width, width)
        shapes |= get_linear_shapes(f'{layer}.expand', width, 4 * width)
        shapes |= get_linear_shapes(f'{layer}.reduce', 4 * width, width)
        shapes |= get_norm_shapes(f'{layer}.norm1', width) | get_norm_shapes(
            f'{layer}.norm2', width
        )
    return shapes
