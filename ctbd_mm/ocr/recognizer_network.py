"""RapidOCR's CTC recognizer, quantized to int8 as it loads, with its hidden features as an output.

The network predicts one frame for every `FRAME_WIDTH` columns of a crop.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ctbd_mm.ocr.decoding import Hypotheses, decode_hypotheses
from ctbd_mm.ocr.engine import get_rapidocr_model_path, open_session
from ctbd_mm.ocr.rectification import CROP_HEIGHT

FRAME_WIDTH = 8
# Tensor names in PP-OCRv6_rec_small.onnx. The script classifier was trained on these features.
_MIDDLE_FEATURES, _BACKBONE_FEATURES = 'p2o.pd_op.add.51.0', 'p2o.pd_op.pool2d.1.0'
_CLASSIFIER_WEIGHT = 'linear_8.w_0'
# Two 1x1 convolutions with their biases, around a GELU.
_MLP_OPERATORS = ['Conv', 'Add', 'Div', 'Erf', 'Add', 'Mul', 'Mul', 'Conv', 'Add']
_CONTRIB_DOMAIN = 'com.microsoft'


class Frames(NamedTuple):
    """The recognizer's output for one crop.

    Args:
        characters: The greedily decoded characters, spaces included.
        positions: (C,) index of the frame at which each character was emitted.
        scores: (C,) probability of each character.
        features: (T, D) hidden features of the crop's frames.
        probabilities: (T, V) class probabilities of all frames.
    """

    characters: list[str]
    positions: np.ndarray
    scores: np.ndarray
    features: np.ndarray
    probabilities: np.ndarray

    def decode_hypotheses(self) -> Hypotheses:
        return decode_hypotheses(self.probabilities, _load_recognizer()[1])


def run_recognizer(crop: np.ndarray) -> Frames:
    """Recognize a (`CROP_HEIGHT`, W, 3) uint8 RGB crop."""
    session, alphabet = _load_recognizer()
    width = crop.shape[1]
    # RapidOCR pads to 320 columns, twice the width of a typical word.
    inputs = np.zeros((1, 3, CROP_HEIGHT, max(width, CROP_HEIGHT)), np.float32)
    inputs[0, ..., :width] = crop.transpose(2, 0, 1)[::-1] / np.float32(127.5) - 1
    probabilities, middle, backbone, encoded = (
        output[0] for output in session.run(None, {'x': inputs})
    )
    labels = probabilities.argmax(1)
    positions = np.flatnonzero((labels > 0) & (labels != np.r_[0, labels[:-1]]))
    planes = np.concatenate([middle.reshape(-1, len(labels)), backbone[:, 0]])
    features = np.hstack([planes.T, encoded])[: max(width // FRAME_WIDTH, 1)]
    return Frames(
        [alphabet[label] for label in labels[positions]],
        np.minimum(positions, len(features) - 1),
        probabilities[positions, labels[positions]],
        features,
        probabilities,
    )


@cache
def _load_recognizer() -> tuple[Any, list[str]]:
    """Return the session, and the character of each class. Class 0 is the CTC blank."""
    import onnx

    model = onnx.load(get_rapidocr_model_path('PP-OCRv6_rec_small.onnx'))
    characters = next(entry.value for entry in model.metadata_props if entry.key == 'character')
    graph = model.graph
    encoded = next(node.input[0] for node in graph.node if _CLASSIFIER_WEIGHT in node.input)
    pool = onnx.helper.make_node(
        'AveragePool', [_MIDDLE_FEATURES], ['pooled'], kernel_shape=[2, 2], strides=[2, 2]
    )
    graph.node.append(pool)
    for name in 'pooled', _BACKBONE_FEATURES, encoded:
        graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    _quantize_linear_layers(graph)
    model.opset_import.append(onnx.helper.make_opsetid(_CONTRIB_DOMAIN, 1))
    return open_session(model.SerializeToString())[0], ['', *characters.splitlines(), ' ']


def _quantize_linear_layers(graph: Any) -> None:
    """Replace the backbone's MLPs and the classifier with dynamically quantized products.

    ONNX Runtime's own quantizer would make them `ConvInteger`, which is slower than float32.
    """
    from onnx import numpy_helper
    from onnx.helper import make_node

    initializers = {tensor.name: tensor for tensor in graph.initializer}

    def make_linear(source: str, product: Any, addition: Any) -> Any:
        weight, bias = (
            numpy_helper.to_array(initializers.pop(node.input[1])) for node in (product, addition)
        )
        weight = weight[:, :, 0, 0].T if product.op_type == 'Conv' else weight
        # 7 bits, because AVX2 saturates the sum of two 8-bit products.
        scale = np.maximum(np.abs(weight).max(0), 1e-12) / 63
        names = [f'{product.output[0]}.{part}' for part in ('weight', 'scale', 'bias')]
        values = np.rint(weight / scale).astype(np.int8), scale, bias.ravel()
        for name, value in zip(names, values, strict=True):
            initializers[name] = numpy_helper.from_array(value, name)
        inputs = [source, names[0], names[1], '', names[2]]
        return make_node('DynamicQuantizeMatMul', inputs, addition.output, domain=_CONTRIB_DOMAIN)

    nodes, rewritten = _remove_identities(graph), []
    while nodes:
        if [node.op_type for node in nodes[:9]] == _MLP_OPERATORS:
            expand, expand_bias, *_, project, project_bias = nodes[:9]
            output = project_bias.output[0]
            project_bias.output[0] = f'{output}.nhwc'
            channels_last, activated = f'{output}.input', f'{output}.gelu'
            rewritten += [
                make_node('Transpose', expand.input[:1], [channels_last], perm=[0, 2, 3, 1]),
                make_linear(channels_last, expand, expand_bias),
                make_node('Gelu', expand_bias.output, [activated], domain=_CONTRIB_DOMAIN),
                make_linear(activated, project, project_bias),
                make_node('Transpose', project_bias.output, [output], perm=[0, 3, 1, 2]),
            ]
            del nodes[:9]
        elif _CLASSIFIER_WEIGHT in nodes[0].input:
            rewritten.append(make_linear(nodes[0].input[0], *nodes[:2]))
            del nodes[:2]
        else:
            rewritten.append(nodes.pop(0))
    used = {name for node in rewritten for name in node.input}
    graph.ClearField('node')
    graph.node.extend(rewritten)
    graph.ClearField('initializer')
    graph.initializer.extend(tensor for name, tensor in initializers.items() if name in used)


def _remove_identities(graph: Any) -> list[Any]:
    """Return the graph's nodes without `Identity`, renaming their inputs to bypass it."""
    outputs = {output.name for output in graph.output}
    aliases: dict[str, str] = {}
    nodes = []
    for node in graph.node:
        node.input[:] = [aliases.get(name, name) for name in node.input]
        if node.op_type == 'Identity' and node.output[0] not in outputs:
            aliases[node.output[0]] = node.input[0]
        else:
            nodes.append(node)
    return nodes
