"""The table network: dilated convolutions on the graph of each segment's four neighbors.

The forward pass uses only operations that NumPy and torch share, so training runs the same code.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ctbd_mm.layout.tables.features import FEATURE_COUNT
from ctbd_mm.linker.model.weights import Weights, check_weights, read_weights

WEIGHTS_PATH = Path(__file__).parents[2] / 'weights' / 'tables.safetensors'
HIDDEN_SIZE = 56
DILATIONS = 1, 2, 4, 1, 2, 1  # number of steps to the neighbors that each layer reads
# Columns of the output. The edge outputs have one column for each direction.
IN_TABLE, IN_HEADER, SAME_TABLE, SAME_CELL = 0, 1, slice(2, 6), slice(6, 10)
OUTPUT_COUNT = 10


class Predictions(NamedTuple):
    """Probabilities for N segments and for the edges to their four neighbors."""

    in_table: np.ndarray  # (N,)
    in_header: np.ndarray  # (N,)
    same_table: np.ndarray  # (N, 4)
    same_cell: np.ndarray  # (N, 4)


def get_weight_shapes() -> dict[str, tuple[int, ...]]:
    """Return the shape of each tensor. A layer's `weight` is (inputs, outputs)."""
    layers = {'input': (FEATURE_COUNT, HIDDEN_SIZE), 'output': (HIDDEN_SIZE, OUTPUT_COUNT)}
    for layer in range(len(DILATIONS)):
        layers[f'gather{layer}'] = 5 * HIDDEN_SIZE, HIDDEN_SIZE
        layers[f'update{layer}'] = HIDDEN_SIZE, HIDDEN_SIZE
    weights = {f'{name}.weight': shape for name, shape in layers.items()}
    return {**weights, **{f'{name}.bias': shape[1:] for name, shape in layers.items()}}


def build_gather_indices(neighbors: np.ndarray) -> dict[int, np.ndarray]:
    """Return for each dilation (N + 1, 5) indices of a node and its neighbors. Node N pads."""
    count = len(neighbors)
    steps = np.vstack([np.where(neighbors < 0, count, neighbors), [count] * 4])
    indices = {}
    for dilation in sorted(set(DILATIONS)):
        indices[dilation] = np.column_stack([np.arange(count + 1), steps])
        steps = steps[steps, np.arange(4)]
    return indices


def compute_logits(weights: Mapping[str, Any], features: Any, indices: Mapping[int, Any]) -> Any:
    """Return (N, `OUTPUT_COUNT`) logits.

    Args:
        weights: Arrays or tensors, as `get_weight_shapes` lists them.
        features: (N + 1, `FEATURE_COUNT`) with a last row of zeros for the padding node.
        indices: As `build_gather_indices` returns them.
    """

    def apply_linear(name: str, inputs: Any) -> Any:
        return inputs @ weights[f'{name}.weight'] + weights[f'{name}.bias']

    state = apply_linear('input', features).clip(0)
    for layer, dilation in enumerate(DILATIONS):
        gathered = state[indices[dilation]].reshape(len(state), -1)
        hidden = apply_linear(f'gather{layer}', gathered).clip(0)
        state = state + apply_linear(f'update{layer}', hidden)
    return apply_linear('output', state)[:-1]


def load_table_weights(checkpoint: str | Path | None = None) -> Weights:
    """Read and validate a checkpoint of `tools/train_tables.py`; None gives the bundled weights."""
    if checkpoint is None:
        return _load_bundled_weights()
    weights = read_weights(checkpoint)
    check_weights(weights, get_weight_shapes(), checkpoint)
    return {name: array.astype(np.float32) for name, array in weights.items()}


@cache
def _load_bundled_weights() -> Weights:
    return load_table_weights(WEIGHTS_PATH)


def predict_segments(weights: Weights, features: np.ndarray, neighbors: np.ndarray) -> Predictions:
    """Run the network on (N, `FEATURE_COUNT`) features and (N, 4) neighbor indices."""
    padded = np.vstack([features, np.zeros_like(features[:1])])
    logits = compute_logits(weights, padded, build_gather_indices(neighbors))
    scores = 0.5 + 0.5 * np.tanh(logits / 2)
    return Predictions(*(scores[:, key] for key in (IN_TABLE, IN_HEADER, SAME_TABLE, SAME_CELL)))
