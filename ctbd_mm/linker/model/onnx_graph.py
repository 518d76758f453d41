"""Export a network as an ONNX model by tracing it with symbolic tensors.

Tracing needs no torch, so weights of any size are exported when they are loaded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ctbd_mm.linker.model.ops import LinkProbabilities, Window

_IR_VERSION, _OPSET = 9, 20
# An initializer is copied three times on its way into a session, so a larger array is an input.
_MAX_INITIALIZER_SIZE = 100_000


@dataclass(frozen=True, eq=False)
class Symbol:
    """A symbolic tensor with a known width and any number of rows."""

    graph: 'OnnxGraph'
    name: str
    width: int

    def __add__(self, other: 'Symbol | float') -> 'Symbol':
        return self.graph.add_node('Add', self.width, self, other)

    def __mul__(self, other: 'Symbol | float') -> 'Symbol':
        return self.graph.add_node('Mul', self.width, self, other)

    def __truediv__(self, other: 'Symbol | float') -> 'Symbol':
        return self.graph.add_node('Div', self.width, self, other)


class OnnxGraph:
    """An implementation of `Ops` that records ONNX nodes.

    Args:
        weights: The arrays that become the model's initializers or, if they are large, its
            `constant_inputs`, which the caller must feed.
    """

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights
        self.constant_inputs: dict[str, np.ndarray] = {}
        self._model = onnx.ModelProto(
            ir_version=_IR_VERSION, opset_import=[helper.make_opsetid('', _OPSET)]
        )
        self._graph = self._model.graph
        self._graph.name = 'linker'

    def add_input(self, name: str, example: np.ndarray, transposed: bool) -> Symbol:
        """Declare an input like `example`, which is fed as its transpose if `transposed`."""
        element_type = helper.np_dtype_to_tensor_dtype(example.dtype)
        self._graph.input.append(helper.make_tensor_value_info(name, element_type, None))
        symbol = Symbol(self, name, example.shape[1] if example.ndim > 1 else 0)
        return self.add_node('Transpose', symbol.width, symbol) if transposed else symbol

    def serialize_model(self, outputs: Sequence[Symbol]) -> bytes:
        self._graph.output.extend(
            helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, None)
            for output in outputs
        )
        return self._model.SerializeToString()

    def add_node(self, kind: str, width: int, *inputs: Any, **attributes: Any) -> Symbol:
        return self._append_node(kind, [width], inputs, attributes)[0]

    def _append_node(
        self, kind: str, widths: Sequence[int], inputs: Sequence[Any], attributes: dict[str, Any]
    ) -> list[Symbol]:
        names = [f'v{len(self._graph.node)}_{index}' for index in range(len(widths))]
        input_names = list(map(self._resolve_name, inputs))
        self._graph.node.append(helper.make_node(kind, input_names, names, **attributes))
        return [Symbol(self, *output) for output in zip(names, widths, strict=True)]

    def _resolve_name(self, value: Any) -> str:
        """Return the name of a symbol or a new constant: int64 for a list, else float32."""
        if isinstance(value, Symbol):
            return value.name
        name = f'c{len(self._graph.initializer) + len(self.constant_inputs)}'
        array = np.asarray(value, np.int64 if isinstance(value, list) else np.float32)
        if array.size > _MAX_INITIALIZER_SIZE:
            self.constant_inputs[self.add_input(name, array, False).name] = array
        else:
            self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def linear(self, name: str, x: Symbol, plus: Symbol | None = None) -> Symbol:
        weight, bias = self.weights[f'{name}.weight'], self.weights.get(f'{name}.bias')
        terms = [term for term in (bias, plus) if term is not None]
        product = self.add_node('Gemm', len(weight), x, weight, *terms[:1], transB=1)
        return product + terms[1] if len(terms) > 1 else product

    def norm(self, name: str, x: Symbol) -> Symbol:
        scale, shift = self.weights[f'{name}.weight'], self.weights[f'{name}.bias']
        return self.add_node('LayerNormalization', x.width, x, scale, shift)

    def embed(self, name: str, tokens: Symbol) -> Symbol:
        width = self.weights[name].shape[-1]
        rows = self.add_node('Gather', width, self.weights[name].reshape(-1, width), tokens)
        return self.add_node('ReduceSum', width, rows, [1], keepdims=0)

    def convolve(self, name: str, x: Symbol, window: Window) -> Symbol:
        weight, bias = self.weights[f'{name}.weight'], self.weights[f'{name}.bias']
        kernels = weight.reshape(len(weight), -1, window.rows, window.columns)
        steps, pads = [window.stride] * 2, [window.padding] * 4
        return self.add_node('Conv', len(weight), x, kernels, bias, strides=steps, pads=pads)

    def pool(self, x: Symbol) -> Symbol:
        return self.add_node('ReduceMean', x.width, x, [2, 3], keepdims=0)

    def gather(self, x: Symbol, rows: Symbol) -> Symbol:
        return self.add_node('Gather', x.width, x, rows)

    def scatter_add(self, base: Symbol, rows: Symbol, x: Symbol) -> Symbol:
        column = self.add_node('Unsqueeze', 1, rows, [1])
        return self.add_node('ScatterND', x.width, base, column, x, reduction='add')

    def segment_sum(self, like: Symbol, rows: Symbol, x: Symbol) -> Symbol:
        shape = self.add_node(
            'Concat', 0, self.add_node('Shape', 0, like, end=1), [x.width], axis=0
        )
        return self.scatter_add(self.add_node('ConstantOfShape', x.width, shape), rows, x)

    def repeat_columns(self, x: Symbol, like: Symbol) -> Symbol:
        # A matrix product is faster than ONNX Runtime's broadcasting.
        copies = np.eye(x.width).repeat(like.width // x.width, 1)
        return self.add_node('Gemm', like.width, x, copies)

    def concat(self, parts: Sequence[Symbol]) -> Symbol:
        return self.add_node('Concat', sum(part.width for part in parts), *parts, axis=1)

    def split(self, x: Symbol, widths: Sequence[int]) -> list[Symbol]:
        return self._append_node('Split', widths, [x, list(widths)], {'axis': 1})

    def relu(self, x: Symbol) -> Symbol:
        return self.add_node('Relu', x.width, x)

    def gelu(self, x: Symbol) -> Symbol:
        return self.add_node('Gelu', x.width, x)

    def attend(self, qkv: Symbol, sequence_ids: Symbol, head_count: int) -> Symbol:
        add, width = self.add_node, qkv.width // 3
        head_width = width // head_count
        rows, is_token = self._pad_sequences(sequence_ids)
        factors = np.repeat([head_width**-0.5, 1, 1], width)
        # The order of a sum depends on the padded length. In float64, rounding hides that.
        qkv = add('Cast', 0, add('Mul', 0, qkv, factors), to=onnx.TensorProto.DOUBLE)
        queries, keys, values = (
            add(
                'Transpose',
                0,
                add('Reshape', 0, self.gather(x, rows), [0, 0, -1, head_width]),
                perm=axes,
            )
            for x, axes in zip(
                self.split(qkv, [width] * 3),
                ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]),
                strict=True,
            )
        )
        mask = add('Where', 0, add('Unsqueeze', 0, is_token, [1, 2]), 0.0, -1e4)
        mask = add('Cast', 0, mask, to=onnx.TensorProto.DOUBLE)
        weights = add('Softmax', 0, add('MatMul', 0, queries, keys) + mask)
        heads = add('Cast', 0, add('MatMul', 0, weights, values), to=onnx.TensorProto.FLOAT)
        padded = add('Reshape', 0, add('Transpose', 0, heads, perm=[0, 2, 1, 3]), [-1, width])
        return add('Compress', width, padded, add('Reshape', 0, is_token, [-1]), axis=0)

    def _pad_sequences(self, sequence_ids: Symbol) -> tuple[Symbol, Symbol]:
        """Return the (P, L) token indices of P consecutive sequences, and which are no padding."""
        add = self.add_node
        _, starts, _, lengths = self._append_node('Unique', [0] * 4, [sequence_ids], {})
        zero, one = (add('Squeeze', 0, [value]) for value in (0, 1))
        offsets = add('Range', 0, zero, add('ReduceMax', 0, lengths, keepdims=0), one)
        starts, lengths = (add('Unsqueeze', 0, x, [1]) for x in (starts, lengths))
        is_token = add('Less', 0, offsets, lengths)
        return add('Where', 0, is_token, starts + offsets, zero), is_token

    def bounded_exp(self, x: Symbol, bound: float) -> Symbol:
        return self.add_node('Exp', x.width, self.add_node('Tanh', x.width, x / bound) * bound)

    def dropout(self, x: Symbol) -> Symbol:
        return x

    def stack_layers(self, layers: Sequence[LinkProbabilities]) -> LinkProbabilities:
        return layers[-1]
