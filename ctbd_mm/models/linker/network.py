"""The torch backend of the linker's networks, for training."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ctbd_mm.linker.model.networks import get_linker_shapes
from ctbd_mm.linker.model.ops import LinkProbabilities, Shapes, Window, select_weights
from ctbd_mm.linker.model.weights import (
    Weights,
    get_linker_sizes,
    get_order_sizes,
    load_linker,
)
from ctbd_mm.linker.reading_order.network import get_order_shapes
from ctbd_mm.linker.signs.network import SIGN_NETWORK, get_encoder_sizes, get_sign_shapes

# For each stage: the candidate edges of a node, and the neighbor count of the search.
SIGN_SEARCH = ((8, 18), (12, 40))


class TorchNetwork(nn.Module):
    """A `Network` whose weights are initialized as torch's own layers initialize theirs.

    Args:
        shapes: The shape of each weight, by name.
        dropout: The rate of `Ops.dropout` in training.
    """

    def __init__(self, shapes: Shapes, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        for name in shapes:
            *path, leaf = name.split('.')
            owner: nn.Module = self
            for part in path:
                if not hasattr(owner, part):
                    owner.add_module(part, nn.Module())
                owner = getattr(owner, part)
            owner.register_parameter(leaf, nn.Parameter(_initialize_weight(name, shapes)))

    def load(self, weights: Weights, source: str | Path) -> None:
        """Load validated `weights`, and record their `source` as `checkpoints.load_state` does."""
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        for part in self.modules():
            vars(part)['weights_source'] = str(source)

    def run(self, function: Callable[..., Any], *inputs: Any) -> Any:
        device = next(self.parameters()).device

        def to_tensor(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple.__new__(type(value), map(to_tensor, value))
            return torch.as_tensor(value, device=device).contiguous()

        ops = _TorchOps(dict(self.named_parameters()), self.dropout * self.training)
        with torch.autocast(device.type, enabled=False):
            return function(ops, *map(to_tensor, inputs))

    def get_setting(self, name: str) -> Any:
        return self.get_buffer(name).tolist()

    def get_subnetwork(self, name: str) -> 'TorchNetwork | None':
        return getattr(self, name, None)

    def to_numpy(self, result: Tensor) -> np.ndarray:
        return result.detach().cpu().numpy()


class SignNetwork(TorchNetwork):
    """The sign network. Its table of word embeddings is frozen.

    Args:
        encoder: The `encoder.*` weights and the `vocabulary`, which are loaded.
        node_widths: Node state widths, one per stage, as are the following.
        edge_widths: Edge state widths.
        rounds: Numbers of message-passing layers.
        dropout: The rate in training.
    """

    def __init__(
        self,
        encoder: Weights,
        node_widths: Sequence[int] = (96, 160),
        edge_widths: Sequence[int] = (64, 96),
        rounds: Sequence[int] = (3, 4),
        dropout: float = 0.0,
    ) -> None:
        shapes = get_sign_shapes(node_widths, edge_widths, rounds, get_encoder_sizes(encoder))
        super().__init__(shapes, dropout)
        self.register_buffer('search', torch.tensor(SIGN_SEARCH))
        self.register_buffer('vocabulary', torch.tensor(encoder['vocabulary']))
        tensors = {name: torch.tensor(array) for name, array in encoder.items()}
        self.load_state_dict(tensors, strict=False)
        self.get_parameter('encoder.words').requires_grad_(False)


class Linker(TorchNetwork):
    """The linker's two stages and its order network. Each pair holds one size per stage.

    Args:
        node_widths: Node state widths.
        edge_widths: Edge state widths.
        rounds: Numbers of message-passing layers.
        candidates: Numbers of candidate successors of a node.
        pools: Neighbor counts of the search around each end of a node.
        order: Node width, edge width and layer count of the order network.
        dropout: The rate in training.
    """

    def __init__(
        self,
        node_widths: Sequence[int] = (64, 96),
        edge_widths: Sequence[int] = (48, 64),
        rounds: Sequence[int] = (2, 4),
        candidates: Sequence[int] = (6, 10),
        pools: Sequence[int] = (10, 24),
        order: Sequence[int] = (64, 32, 3),
        dropout: float = 0.0,
    ) -> None:
        shapes = get_linker_shapes(node_widths, edge_widths, rounds) | get_order_shapes(*order)
        super().__init__(shapes, dropout)
        self.register_buffer('format_version', torch.tensor(2))  # 3 adds the sign network
        self.register_buffer('search', torch.tensor(np.column_stack([candidates, pools])))

    @classmethod
    def from_checkpoint(cls, source: str | Path, dropout: float = 0.0) -> 'Linker':
        return cls.from_weights(load_linker(source), source, dropout)

    @classmethod
    def from_weights(cls, weights: Weights, source: str | Path, dropout: float) -> 'Linker':
        network = cls(**get_linker_sizes(weights), order=get_order_sizes(weights), dropout=dropout)
        if sign := select_weights(weights, f'{SIGN_NETWORK}.'):
            sign_network = SignNetwork(sign, **get_linker_sizes(sign), dropout=dropout)
            network.add_module(SIGN_NETWORK, sign_network)
        network.load(weights, source)
        return network


def _initialize_weight(name: str, shapes: Shapes) -> Tensor:
    layer, _, leaf = name.rpartition('.')
    if leaf not in ('weight', 'bias'):  # a table of tokens
        return 0.05 * torch.randn(shapes[name])
    _, *inputs = shapes[f'{layer}.weight']
    if not inputs:  # a layer norm
        return torch.full(shapes[name], float(leaf == 'weight'))
    return torch.empty(shapes[name]).uniform_(-1, 1) / inputs[0] ** 0.5


class _TorchOps:
    def __init__(self, weights: dict[str, nn.Parameter], dropout: float) -> None:
        self.weights, self.rate = weights, dropout

    def linear(self, name: str, x: Tensor, plus: Tensor | None = None) -> Tensor:
        y = functional.linear(x, self.weights[f'{name}.weight'], self.weights.get(f'{name}.bias'))
        return y if plus is None else y.add_(plus)

    def norm(self, name: str, x: Tensor) -> Tensor:
        scale, shift = self.weights[f'{name}.weight'], self.weights[f'{name}.bias']
        return functional.layer_norm(x, scale.shape, scale, shift)

    def embed(self, name: str, tokens: Tensor) -> Tensor:
        rows = self.weights[name].flatten(0, -2).index_select(0, tokens.flatten())
        return rows.view(*tokens.shape, -1).sum(1)

    def convolve(self, name: str, x: Tensor, window: Window) -> Tensor:
        weight, bias = self.weights[f'{name}.weight'], self.weights[f'{name}.bias']
        kernels = weight.view(len(weight), -1, window.rows, window.columns)
        return functional.conv2d(x, kernels, bias, window.stride, window.padding)

    def pool(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))

    def gather(self, x: Tensor, rows: Tensor) -> Tensor:
        return x.index_select(0, rows)

    def scatter_add(self, base: Tensor, rows: Tensor, x: Tensor) -> Tensor:
        return base.index_add(0, rows, x)

    def segment_sum(self, like: Tensor, rows: Tensor, x: Tensor) -> Tensor:
        return x.new_zeros(len(like), x.shape[1]).index_add_(0, rows, x)

    def repeat_columns(self, x: Tensor, like: Tensor) -> Tensor:
        if x.shape[1] == 1:
            return x
        return x[..., None].expand(-1, -1, like.shape[1] // x.shape[1]).flatten(1)

    def concat(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(parts), 1)

    def split(self, x: Tensor, widths: Sequence[int]) -> Sequence[Tensor]:
        return x.split(list(widths), 1)

    def relu(self, x: Tensor) -> Tensor:
        return x.relu_()

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def attend(self, qkv: Tensor, sequence_ids: Tensor, head_count: int) -> Tensor:
        # CUDA's fused kernels are several times faster in bfloat16.
        heads = qkv.bfloat16() if qkv.is_cuda else qkv
        heads = heads.view(*sequence_ids.shape, 3, head_count, -1).permute(2, 0, 3, 1, 4)
        visible = sequence_ids[:, None, :, None] == sequence_ids[:, None, None]
        queries, keys, values = heads.unbind()
        result = functional.scaled_dot_product_attention(queries, keys, values, visible)
        return result.transpose(1, 2).reshape(len(qkv), -1).to(qkv.dtype)

    def bounded_exp(self, x: Tensor, bound: float) -> Tensor:
        return (bound * torch.tanh(x / bound)).exp()

    def dropout(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self.rate) if self.rate else x

    def stack_layers(self, layers: Sequence[LinkProbabilities]) -> LinkProbabilities:
        return LinkProbabilities(
            *(torch.cat(probabilities, 1) for probabilities in zip(*layers, strict=True))
        )
