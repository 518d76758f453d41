"""A light backbone pretrained on text, and the converter of RapidOCR's detector weights."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import torch
from mmengine.model import BaseModule
from mmocr.registry import MODELS
from torch import Tensor, nn

from ctbd_mm.checkpoints import load_state
from ctbd_mm.errors import InputError
from ctbd_mm.models.layers.ppocr import PPOCRDetector, PPOCRNetwork
from ctbd_mm.ocr.engine import get_rapidocr_model_path

RAPIDOCR_DETECTOR = 'PP-OCRv6_det_small.onnx'


@MODELS.register_module()
class PPOCRBackbone(BaseModule):
    """The backbone and feature pyramid of PP-OCRv6's small text detector.

    Args:
        out_indices: The 96-channel maps to return, of 0 to 3: strides 4, 8, 16 and 32.
        frozen_stages: Freeze the stem and this many stages. -1 trains everything.
        pretrained: Start from the detector that RapidOCR bundles. This needs the packages
            `rapidocr` and `onnx`.
    """

    def __init__(
        self,
        out_indices: Sequence[int] = (1, 2, 3),
        frozen_stages: int = -1,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.trunk = PPOCRNetwork(out_indices, frozen_stages)

    def init_weights(self) -> None:
        if self.pretrained and not self._is_init:
            weights = load_rapidocr_detector().trunk.state_dict()
            used_weights = {key: weights[key] for key in self.trunk.state_dict()}
            load_state(self.trunk, used_weights, RAPIDOCR_DETECTOR)
            self.is_init = True

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        return self.trunk(inputs)


def load_rapidocr_detector() -> PPOCRDetector:
    """Convert the ONNX detector that RapidOCR bundles to a torch module."""
    if not (find_spec('rapidocr') and find_spec('onnx')):
        raise InputError("loading RapidOCR's detector weights requires: pip install rapidocr onnx")
    path, detector = get_rapidocr_model_path(RAPIDOCR_DETECTOR), PPOCRDetector()
    names = [
        name
        for name, module in detector.named_modules()
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d)
    ]
    # The file runs the stages, the pyramid from its top down, each level's output, and the head.
    order = [name for name in names if name.startswith(('trunk.stem', 'trunk.stages'))]
    gate = 'gate.squeeze', 'gate.excite'
    for level in (3, 2, 1, 0):
        order += [f'trunk.pyramid.{level}.{name}' for name in ('lateral', *gate)]
    for level in (3, 2, 1, 0):
        order.append(f'trunk.pyramid.{level}.spread')
        order += [f'levels.{level}.{name}' for name in ('project', *gate)]
    order += [name for name in names if name.startswith('head')]
    weights = {
        f'{name}.{kind}': value
        for name, convolution in zip(order, _read_convolutions(path), strict=True)
        for kind, value in convolution.items()
    }
    load_state(detector, weights, path)
    return detector


def _read_convolutions(path: Path) -> list[dict[str, Tensor]]:
    """Return each convolution's weight, and the bias that the file adds in a separate node."""
    import onnx

    graph = onnx.load(path).graph
    constants = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in graph.initializer
    }
    convolutions: dict[str, dict[str, Tensor]] = {}
    aliases: dict[str, str] = {}
    for node in graph.node:
        inputs = [aliases.get(name, name) for name in node.input]
        if node.op_type == 'Identity':
            aliases[node.output[0]] = inputs[0]
        elif node.op_type in ('Conv', 'ConvTranspose'):
            convolutions[node.output[0]] = {'weight': constants[inputs[1]]}
        elif node.op_type == 'Add' and inputs[0] in convolutions and inputs[1] in constants:
            convolutions[inputs[0]]['bias'] = constants[inputs[1]].flatten()
    return list(convolutions.values())
