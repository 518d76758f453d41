"""The interface against which each network is written once, for torch and for ONNX Runtime.

Shapes: N nodes, E edges, P pages.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

Tensor = Any  # (rows, columns), with elementwise +, * and /


Shapes = dict[str, tuple[int, ...]]


class Ops(Protocol):
    """The operators of a network. A `name` selects weights, as in a torch state dict."""

    weights: Mapping[str, Any]

    def linear(self, name: str, x: Tensor, plus: Tensor = None) -> Tensor: ...
    def norm(self, name: str, x: Tensor) -> Tensor: ...
    def embed(self, name: str, tokens: Tensor) -> Tensor:
        """Sum the table rows that each row of `tokens` indexes."""

    def convolve(self, name: str, x: Tensor, window: 'Window') -> Tensor:
        """Apply a convolution whose weight is stored as a matrix, so that Muon updates it."""

    def pool(self, x: Tensor) -> Tensor:
        """Average each channel of (N, channels, rows, columns) maps."""

    def gather(self, x: Tensor, rows: Tensor) -> Tensor: ...
    def scatter_add(self, base: Tensor, rows: Tensor, x: Tensor) -> Tensor:
        """Return `base` with each row of `x` added to the row that `rows` indexes."""

    def segment_sum(self, like: Tensor, rows: Tensor, x: Tensor) -> Tensor:
        """Apply `scatter_add` to as many rows of zeros as `like` has."""

    def repeat_columns(self, x: Tensor, like: Tensor) -> Tensor:
        """Repeat each column of `x` until it has the width of `like`, or broadcasts to it."""

    def concat(self, parts: Sequence[Tensor]) -> Tensor: ...
    def split(self, x: Tensor, widths: Sequence[int]) -> Sequence[Tensor]: ...
    def relu(self, x: Tensor) -> Tensor: ...
    def gelu(self, x: Tensor) -> Tensor: ...
    def attend(self, qkv: Tensor, sequence_ids: Tensor, head_count: int) -> Tensor:
        """Apply self-attention among the tokens of equal sequence id.

        `qkv` is (R * L, 3 * D) and `sequence_ids` is (R, L). ONNX Runtime needs R = 1.
        """

    def bounded_exp(self, x: Tensor, bound: float) -> Tensor:
        """exp(bound * tanh(x / bound))"""

    def dropout(self, x: Tensor) -> Tensor: ...
    def stack_layers(self, layers: Sequence['LinkProbabilities']) -> 'LinkProbabilities':
        """Concatenate the layers as columns, or keep only the last."""


class Network(Protocol):
    """Weights, and a backend that runs network functions on them."""

    training: bool

    def run(self, function: Callable[..., Any], *inputs: Any) -> Any:
        """Call `function(ops, *inputs)`. Inputs are arrays, earlier results or tuples of them."""

    def get_setting(self, name: str) -> Any:
        """Return the integers stored with the weights under `name`, as nested lists."""

    def get_subnetwork(self, name: str) -> 'Network | None':
        """Return the network whose weights have the prefix `name`, if there is one."""

    def to_numpy(self, result: Tensor) -> np.ndarray: ...


class Window(NamedTuple):
    rows: int
    columns: int
    stride: int = 1
    padding: int = 0


class Graph(NamedTuple):
    sources: Tensor  # (E,)
    targets: Tensor  # (E,)
    page: Tensor  # (N,)
    page_sizes: Tensor  # (P, 1) float32

    @classmethod
    def from_edges(cls, sources: np.ndarray, targets: np.ndarray, page: np.ndarray) -> 'Graph':
        return cls(sources, targets, page, np.bincount(page).astype(np.float32)[:, None])


class LinkProbabilities(NamedTuple):
    """Probabilities with one column per layer; ONNX Runtime returns the last layer only.

    A node's outgoing edges and its end sum to 1, as do its incoming edges and its start.
    """

    successor: Tensor  # E rows: the target follows the source
    predecessor: Tensor  # E rows: the same, normalized over the target's incoming edges
    end: Tensor  # N rows
    start: Tensor  # N rows


def select_weights(weights: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Return the entries whose names start with `prefix`, with that prefix removed."""
    return {
        name.removeprefix(prefix): value
        for name, value in weights.items()
        if name.startswith(prefix)
    }


def flatten_tensors(tree: tuple) -> list[Any]:
    """Return the tensors in nested tuples."""
    leaves = []
    for item in tree:
        leaves += flatten_tensors(item) if isinstance(item, tuple) else [item]
    return leaves


def unflatten_tensors(structure: Any, leaves: Iterator[Any]) -> Any:
    """Arrange `leaves` in the nested tuples of `structure`."""
    if not isinstance(structure, tuple):
        return next(leaves)
    return tuple.__new__(type(structure), [unflatten_tensors(item, leaves) for item in structure])
