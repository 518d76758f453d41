"""The interface between a text detector and the linking heads."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from mmengine.model import BaseModule
from mmocr.structures import TextDetDataSample
from torch import Tensor

from ctbd_mm.models.units import Units

Samples = Sequence[TextDetDataSample]


class UnitSource(BaseModule, ABC):
    """A detector that yields feature maps and text units, all in network-input pixels."""

    @abstractmethod
    def extract_features(self, inputs: Tensor, samples: Samples) -> list[Tensor]:
        """Return (B, C, H, W) maps of the padded images. The other methods take these."""

    @abstractmethod
    def detect(self, features: list[Tensor], samples: Samples) -> list[Units]:
        """Return each image's units that pass the configured score threshold."""

    @abstractmethod
    def loss(
        self, features: list[Tensor], samples: Samples
    ) -> tuple[dict[str, Tensor], list[Units]]:
        """Return the detector's losses, and its detections from the same pass."""

    def embed(self, features: list[Tensor], samples: Samples, units: list[Units]) -> list[Units]:
        """Add embeddings to given units. A detector without queries leaves them as they are."""
        return units

    def select_link_features(self, features: list[Tensor]) -> list[Tensor]:
        """Pick the maps that a linking head reads, finest first."""
        return features

    def extract_weights(self, state_dict: dict[str, Tensor]) -> dict[str, Tensor]:
        """Pick this module's weights out of a `detector_checkpoint`, under its own key names."""
        prefix = 'detector.'
        return {k.removeprefix(prefix): v for k, v in state_dict.items() if k.startswith(prefix)}
