"""Use `Page.directions` for text that is rotated against its page, such as a margin note."""

import numpy as np

from ctbd_mm.linker.features.text import RIGHT_TO_LEFT
from ctbd_mm.linker.preprocessing.batch import PageBatch

DIRECTION_BIAS = 30.0  # nats
_MAX_SPACE = 0.7  # in text heights


def compute_direction_biases(
    batch: PageBatch, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray | float:
    """Return a bias for each link between nodes.

    It is positive to the next word of a rotated line, and negative against the reading direction.
    Right-to-left text is left to the network, since its lines mix both directions.
    """
    directions = batch.gather_directions() * (batch.nodes.text_features.scripts != RIGHT_TO_LEFT)
    if not np.count_nonzero(rotated := (directions != 0) & (directions.real < 0.7)):
        return 0.0
    centerlines = batch.nodes.centerlines
    widths, heights = centerlines.measure_extents(directions)
    steps = (centerlines.center[targets] - centerlines.center[sources]) * directions[sources].conj()
    height = np.maximum(heights[sources], heights[targets])
    gaps = steps.real - (widths[sources] + widths[targets]) / 2
    agreement = (directions[sources] * directions[targets].conj()).real
    inline = rotated[sources] & (agreement > 0.95) & (np.abs(steps.imag) < height / 2)
    favored = inline & (steps.real > 0) & (gaps < _MAX_SPACE * height)
    penalized = (inline & (steps.real < 0)) | (agreement < -0.9)
    return DIRECTION_BIAS * (favored.astype(np.float32) - penalized)
