"""The word detector with a line head on its backbone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmocr.registry import MODELS
from torch import Tensor

from ctbd_mm.models.contextual_block_detector import ContextualBlockDetector
from ctbd_mm.models.heads.line_head import LineHead


@MODELS.register_module()
class WordAndLineDetector(ContextualBlockDetector):
    """A `ContextualBlockDetector` on a `PPOCRBackbone`, with a `LineHead` for `ctbd`.

    The line head does not affect losses or predictions; an ONNX export outputs its map.
    tools/fit_line_head.py trains it.

    Args:
        line_head: The config of a `LineHead`.
        **kwargs: The arguments of `ContextualBlockDetector`.
    """

    def __init__(self, line_head: dict, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.line_head: LineHead = MODELS.build(line_head)

    @contextmanager
    def record_line_features(self) -> Iterator[list[Tensor]]:
        """Yield a list that the backbone's next pass fills with the line head's input maps."""
        maps: list[Tensor] = []
        backbone = self.get_submodule('detector.backbone')
        first_stage = backbone.get_submodule('trunk.stages.0')
        with (
            first_stage.register_forward_hook(lambda _, __, output: maps.append(output)),
            backbone.register_forward_hook(lambda _, __, outputs: maps.extend(outputs)),
        ):
            yield maps
