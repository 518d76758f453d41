"""Export a DQ-DETR detector to ONNX, so that `ctbd` and `extract_document` run it without torch."""

import copy
import json
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmocr.registry import MODELS
from torch import Tensor, nn
from torchvision.ops import nms

from ctbd_mm.checkpoints import load_state, read_checkpoint, require_loaded_weights
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError
from ctbd_mm.io.files import write_atomic
from ctbd_mm.migrations import get_checkpoint_version, migrate_model_config
from ctbd_mm.models import DQDETR, ContextualBlockDetector, WordAndLineDetector
from ctbd_mm.models.heads.dq_detr_head import QUERIES_PER_LIKELY_UNIT
from ctbd_mm.models.layers.attention import Memory
from ctbd_mm.models.layers.dense_proposals import LIKELY_LOGIT
from ctbd_mm.models.layers.point_decoder import convert_boundaries_to_polygons
from ctbd_mm.ocr.word_detection import MIN_SIDE, SETTINGS_KEY, SIZE_DIVISOR, DetectorSettings


def export_detector(
    config: str | Path | Config,
    checkpoint: str | Path | None,
    output_path: str | Path,
    long_side: int | None = None,
) -> None:
    """Write a config's DQ-DETR detector as one ONNX file, with its weights and settings.

    Args:
        config: A config, its path, or the file name of one of this package's.
        checkpoint: The trained weights. None if the config names them all.
        output_path: The file to write. It must not exist.
        long_side: The long side, in pixels, to which images are scaled. The default is the size
            in the config's test pipeline.

    Raises:
        InputError: The config has no DQ-DETR, the checkpoint does not fit, or the output exists.
    """
    if Path(output_path).exists():
        raise InputError(f'output path {output_path} exists')
    cfg = config if isinstance(config, Config) else load_config(config)
    sides = (long_side, long_side) if long_side is not None else _get_test_size(cfg)
    if min(sides) < SIZE_DIVISOR:
        raise InputError(f'the image size must be at least {SIZE_DIVISOR} pixels: got {min(sides)}')
    graph = build_onnx_model(load_model(cfg, checkpoint), sides)
    write_atomic(output_path, graph.SerializeToString())


def load_model(cfg: Config, checkpoint: str | Path | None) -> ContextualBlockDetector:
    """Build a config's model in evaluation mode, from `checkpoint` or the weights that it names."""
    model_cfg = copy.deepcopy(cfg.get('model') or {})
    if (model_cfg.get('detector') or {}).get('type') != 'DQDETR':
        raise InputError(f'{cfg.filename}: only a model.detector of type DQDETR can be exported')
    if checkpoint:
        state = read_checkpoint(checkpoint)
        migrate_model_config(model_cfg, get_checkpoint_version(state, checkpoint))
    with DefaultScope.overwrite_default_scope('mmocr'):
        model = MODELS.build(model_cfg)
        if checkpoint:
            load_state(model, state, checkpoint)
        else:
            model.init_weights()
            require_loaded_weights(model.detector)
    return model.eval()


def build_onnx_model(
    model: ContextualBlockDetector,
    sides: tuple[int, int],
    *,
    fixed_queries: bool = False,
    external_weights: bool = False,
) -> Any:
    """Return the detector as an `onnx.ModelProto` for images of any size.

    Args:
        model: A model whose detector is a `DQDETR`.
        sides: The maximum long and short side, in pixels, to which images are scaled.
        fixed_queries: Keep to `num_queries`, where the torch model adds more on a dense page.
        external_weights: Store no weights, only their `state_dict` keys.
    """
    import onnx

    module = _ExportModule(model, fixed_queries).eval()
    rows, columns = (
        torch.export.Dim(name, min=MIN_SIDE // SIZE_DIVISOR) for name in ('rows', 'columns')
    )
    program = torch.onnx.export(
        module,
        (torch.zeros(12 * SIZE_DIVISOR, 17 * SIZE_DIVISOR, 3, dtype=torch.uint8),),
        input_names=['pixels'],
        output_names=['polygons', 'scores', 'line_map'][: 2 + module.has_line_head],
        dynamic_shapes=({0: SIZE_DIVISOR * rows, 1: SIZE_DIVISOR * columns},),
        dynamo=True,
        optimize=False,
        verbose=False,
    )
    assert program is not None
    weights = module.state_dict() if external_weights else {}
    exported = _optimize_with_external_weights(program, weights)
    settings = DetectorSettings(*sides, module.pad_color, module.head.score_threshold)
    onnx.helper.set_model_props(exported, {SETTINGS_KEY: json.dumps(settings._asdict())})
    # These hold stack traces, with the paths of the machine that exported.
    graph = exported.graph
    for element in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        element.ClearField('metadata_props')
    graph.ClearField('value_info')
    return exported


class _ExportModule(nn.Module):
    """(H, W, 3) BGR bytes to (Q, K, 2) polygons, (Q,) scores and an optional (H, W) line map."""

    def __init__(self, model: ContextualBlockDetector, fixed_queries: bool) -> None:
        super().__init__()
        assert isinstance(model.detector, DQDETR)
        # The submodules have the names that they have in a checkpoint.
        self.detector = model.detector
        self.record_line_features: Any = nullcontext
        self.has_line_head = isinstance(model, WordAndLineDetector)
        if isinstance(model, WordAndLineDetector):
            self.line_head, self.record_line_features = model.line_head, model.record_line_features
        self.fixed_queries = fixed_queries
        preprocessor = model.data_preprocessor
        self.swap_channels = preprocessor._channel_conversion
        mean, std = (
            getattr(preprocessor, key, torch.tensor(value))
            for key, value in [('mean', 0.0), ('std', 1.0)]
        )
        self.mean, self.std = (value.flatten().expand(3).tolist() for value in (mean, std))
        pad_color = (mean + preprocessor.pad_value * std).flatten().expand(3).tolist()
        self.pad_color = pad_color[::-1] if self.swap_channels else pad_color

    @property
    def head(self) -> Any:
        return self.detector.head

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        mean, std = (torch.tensor(values)[:, None, None] for values in (self.mean, self.std))
        planes = pixels.permute(2, 0, 1)
        inputs = ((planes.flip(0) if self.swap_channels else planes)[None].float() - mean) / std
        size = torch.stack([torch.ones(()) * side for side in inputs.shape[:1:-1]])
        with self.record_line_features() as line_features:
            memory = Memory.from_maps(self.detector.extract_features(inputs, ()))
        count = None if self.fixed_queries else self._count_queries(memory, size)
        instances = self.head(memory, size, count)
        outputs = (
            convert_boundaries_to_polygons(instances.boundaries)[0],
            instances.logits[0].sigmoid(),
        )
        if self.has_line_head:
            return *outputs, self.line_head(line_features)[0, 0].sigmoid()
        return outputs

    def _count_queries(self, memory: Memory, size: Tensor) -> int:
        """Compute the head's query count as a symbolic size."""
        logits, cells = self.head.proposals(memory)[0], memory.compute_cells() * size.repeat(2)
        (likely,) = (logits > LIKELY_LOGIT).nonzero(as_tuple=True)
        boxes = self.head.proposals.predict_boxes(memory.tokens[0, likely], cells[likely])
        distinct = nms(boxes, logits[likely], self.head.proposal_overlap)
        return torch.sym_max(self.head.num_queries, QUERIES_PER_LIKELY_UNIT * distinct.shape[0])


def _optimize_with_external_weights(program: Any, weights: dict[str, Tensor]) -> Any:
    """Optimize the graph without folding `weights`, and leave their values out of the result."""
    import onnx

    graph = program.model.graph
    names = [name for name in graph.initializers if name in weights]
    for name in names:
        graph.inputs.append(graph.initializers.pop(name))
        graph.inputs[-1].const_value = None
    program.optimize()
    exported = program.model_proto
    del exported.graph.input[1:]
    for name in names:
        tensor = onnx.numpy_helper.from_array(weights[name].numpy(), name)
        onnx.external_data_helper.set_external_data(tensor, 'weights')
        tensor.ClearField('raw_data')
        exported.graph.initializer.append(tensor)
    return exported


def _get_test_size(cfg: Config) -> tuple[int, int]:
    """Return the maximum long and short side of the test pipeline's resize step."""
    pipeline = (cfg.get('test_dataloader') or {}).get('dataset', {}).get('pipeline', ())
    for step in pipeline:
        if step['type'] == 'ResizeBlocks' and step.get('keep_ratio', True):
            return max(step['scale']), min(step['scale'])
    raise InputError(
        f'{cfg.filename}: the test pipeline has no ResizeBlocks with keep_ratio; set long_side'
    )
