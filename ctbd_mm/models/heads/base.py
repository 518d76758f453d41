"""The interface of a linking head."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from mmengine.model import BaseModule
from torch import Tensor

from ctbd_mm.geometry.packing import Chains
from ctbd_mm.linker.pipeline import arrange_page
from ctbd_mm.models.matching import LinkTargets
from ctbd_mm.models.units import UnitBatch, Units
from ctbd_mm.structures.decoder import LinkScores, decode
from ctbd_mm.structures.page import Page


@dataclass
class LinkPrediction:
    """What a head says about the N units of one image."""

    scores: LinkScores
    # (N,) bool. Detections marked False are dropped; given units never are.
    is_text: np.ndarray | None = None


class LinkHead(BaseModule, ABC):
    """Scores links among units. It never sees an image without units, or an empty batch."""

    needs_features: bool = False  # True: the head reads `UnitBatch.features`
    max_units: int | None = None  # more detections are cut to the best; more given ones fail a test

    def loss(self, batch: UnitBatch, targets: list[LinkTargets]) -> dict[str, Tensor]:
        """Return losses that reach every trainable parameter. A head with none keeps this."""
        return {}

    @abstractmethod
    def predict(self, batch: UnitBatch) -> list[LinkPrediction]:
        """Return one prediction per image."""

    def link(self, batch: UnitBatch, decoder: str, keep_all: bool) -> list[Chains]:
        """Return each image's blocks in page order, as lists of unit indices.

        Args:
            batch: The units to link.
            decoder: `assignment` or `argmax`.
            keep_all: Keep the units that the head classifies as not text.
        """
        blocks = []
        for units, prediction in zip(batch.units, self.predict(batch), strict=True):
            chains = decode(prediction.scores, decoder)
            if prediction.is_text is not None and not keep_all:
                chains = [[unit for unit in chain if prediction.is_text[unit]] for chain in chains]
            blocks.append(sort_in_page_order(units, [chain for chain in chains if chain]))
        return blocks


def sort_in_page_order(units: Units, chains: Chains) -> Chains:
    page = Page(units.polygons, units.texts or [], chains=chains)
    return [block.indices for block in arrange_page(page)]
