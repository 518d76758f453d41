"""Units in the cells of a score map, as CRAFT and LINK see them. Points are complex numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from mmocr.structures import TextDetDataSample
from torch import Tensor

from ctbd_mm.geometry.centerlines import fit_boundary_points
from ctbd_mm.models.layers.score_maps import draw_blob
from ctbd_mm.models.units import get_ignored_boxes

# A unit's first and last keypoint lie this fraction of its length inside its ends.
INSET = 1 / 8


@dataclass
class Keypoints:
    """At the first, the middle and the last keypoint of N units, the (N, 3) boundary points."""

    upper: np.ndarray
    lower: np.ndarray

    @classmethod
    def from_polygons(cls, polygons: Sequence[np.ndarray], stride: float) -> 'Keypoints':
        point_count = round(1 / INSET) + 1
        edges = (
            fit_boundary_points(polygons, point_count)[:, [1, point_count // 2, -2]]
            @ [1, 1j]
            / stride
        )
        return cls(edges[..., 0], edges[..., 1])

    @property
    def points(self) -> np.ndarray:
        return (self.upper + self.lower) / 2

    @property
    def heights(self) -> np.ndarray:
        """(N,), at least one cell."""
        return np.abs(self.lower - self.upper).mean(1).clip(min=1)

    def draw_regions(self, shape: Sequence[int]) -> np.ndarray:
        """Return a map with a Gaussian stretched over each unit."""
        canvas, points = np.zeros(shape, np.float32), self.points
        half_lengths = (points[:, 2] - points[:, 0]) / (2 - 4 * INSET)
        half_heights = (self.lower - self.upper)[:, 1] / 2
        for blob in zip(points[:, 1], half_lengths, half_heights, strict=True):
            draw_blob(canvas, *blob)
        return canvas

    def to_polygons(self, stride: float) -> np.ndarray:
        """Return (N, 6, 2) polygons in pixels, carried on to the units' ends."""
        edges = np.stack([self.upper, self.lower[:, ::-1]], 1)
        middles = edges[..., 1:2]
        return (
            convert_to_xy(middles + (edges - middles) / (1 - 2 * INSET)).reshape(-1, 6, 2) * stride
        )


def convert_to_xy(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], -1)


def locate_cells(points: np.ndarray, shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns that hold these points, or the nearest on the map."""
    rows, columns = points.imag.astype(int), points.real.astype(int)
    return rows.clip(0, shape[0] - 1), columns.clip(0, shape[1] - 1)


def compute_stride(maps: Tensor, samples: Sequence[TextDetDataSample]) -> float:
    return samples[0].batch_input_shape[1] / maps.shape[-1]


def compute_valid_mask(maps: Tensor, samples: Sequence[TextDetDataSample]) -> np.ndarray:
    """Return (B, H, W): False on ignored text."""
    valid = np.ones((len(samples), *maps.shape[-2:]), bool)
    for cells, sample in zip(valid, samples, strict=True):
        boxes = (get_ignored_boxes(sample) / compute_stride(maps, samples)).clip(min=0).astype(int)
        for left, top, right, bottom in boxes:
            cells[top : bottom + 1, left : right + 1] = False
    return valid
