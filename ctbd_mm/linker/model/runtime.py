"""Run the linker's networks without torch."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ctbd_mm.linker.model.ops import flatten_tensors, select_weights, unflatten_tensors
from ctbd_mm.onnx_runtime import import_onnxruntime

# ONNX Runtime keeps its memory arena between runs. A smaller run frees a large run's.
_LARGE_EDGE_COUNT = 100_000


class Runtime:
    """A `Network` on ONNX Runtime. Each function is exported when it is first run.

    Args:
        weights: The checked arrays, by name.
    """

    training = False

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights
        self._sessions: dict[Callable[..., Any], _Session] = {}
        self._subnetworks: dict[str, Runtime | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Runtime, (self.weights,)

    def run(self, function: Callable[..., Any], *inputs: Any) -> Any:
        if function not in self._sessions:
            self._sessions[function] = _Session(function, self.weights, inputs)
        return self._sessions[function](inputs)

    def get_setting(self, name: str) -> Any:
        return self.weights[name].tolist()

    def get_subnetwork(self, name: str) -> 'Runtime | None':
        if name not in self._subnetworks:
            weights = select_weights(self.weights, f'{name}.')
            self._subnetworks[name] = Runtime(weights) if weights else None
        return self._subnetworks[name]

    def to_numpy(self, result: np.ndarray) -> np.ndarray:
        return result


class _Session:
    def __init__(
        self, function: Callable[..., Any], weights: Mapping[str, np.ndarray], example: tuple
    ) -> None:
        from ctbd_mm.linker.model.onnx_graph import OnnxGraph

        graph = OnnxGraph(weights)
        self.inputs = [f'input{index}' for index in range(len(flatten_tensors(example)))]
        # Column-major tables are fed without a copy: ONNX Runtime transposes them faster.
        self.transposed = [
            a.ndim == 2 and a.strides[0] < a.strides[1] for a in flatten_tensors(example)
        ]
        symbols = map(graph.add_input, self.inputs, flatten_tensors(example), self.transposed)
        result = function(graph, *unflatten_tensors(example, symbols))
        outputs = flatten_tensors((result,))
        self.constant_inputs = graph.constant_inputs
        self.outputs = [output.name for output in outputs]
        self.structure = unflatten_tensors(result, iter(self.outputs))

        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        # ScatterND's threads would race for rows; and one thread survives a fork.
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.enable_mem_pattern = False  # it keeps a plan for every size of page
        self.session = onnxruntime.InferenceSession(
            graph.serialize_model(outputs), options, ['CPUExecutionProvider']
        )
        self.large = False
        self.shrink_options = onnxruntime.RunOptions()
        self.shrink_options.add_run_config_entry('memory.enable_memory_arena_shrinkage', 'cpu:0')

    def __call__(self, inputs: tuple) -> Any:
        arrays = flatten_tensors(inputs)
        named = zip(self.inputs, arrays, self.transposed, strict=True)
        feed = {name: array.T if transposed else array for name, array, transposed in named}
        feed |= self.constant_inputs
        was_large, self.large = self.large, max(map(len, arrays)) > _LARGE_EDGE_COUNT
        options = self.shrink_options if was_large and not self.large else None
        return unflatten_tensors(
            self.structure, iter(self.session.run(self.outputs, feed, options))
        )
