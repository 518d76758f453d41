"""Where units lie relative to each other, in terms that ignore the image's scale.

Points are complex numbers here: dividing by a direction rotates them into its frame.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

CENTERLINE_POINTS = 5
MIN_SIZE = 0.25  # pixels; keeps ratios finite for a unit with no area
UNIT_FEATURES = 6
BOX_RELATIONS = 18
_BOX = slice(UNIT_FEATURES + 1, UNIT_FEATURES + 5)  # in a row of `compute_unit_geometry`


def compute_unit_geometry(boundaries: Tensor, boxes: Tensor) -> Tensor:
    """Return one row of shape and position features per unit.

    Args:
        boundaries: (..., CENTERLINE_POINTS, 2, 2) in pixels.
        boxes: (..., 4) `[x0, y0, x1, y1]` in pixels.
    """
    edges = torch.view_as_complex(boundaries.contiguous())
    line, across = edges.mean(-1), edges[..., 1] - edges[..., 0]
    heights = across.abs().mean(-1).clamp(min=MIN_SIZE)
    lengths = line.diff().abs().sum(-1).clamp(min=MIN_SIZE)
    # At the start, the middle and the end.
    positions, directions = line[..., ::2], torch.sgn(across[..., ::2] * -1j + 1e-3)
    bend = directions[..., 2] * directions[..., 0].conj()
    sizes = (boxes[..., 2:] - boxes[..., :2]).clamp(min=MIN_SIZE)
    shape_features = [
        (lengths / heights).log(),
        (sizes[..., 0] / sizes[..., 1]).log(),
        directions[..., 1].real,
        directions[..., 1].imag,
        bend.imag,
        1 - bend.real,
    ]
    points = torch.view_as_real(torch.cat([positions, directions], -1)).flatten(-2)
    low, high = boxes[..., :2], boxes[..., :2] + sizes
    return torch.cat([torch.stack(shape_features, -1), heights[..., None], low, high, points], -1)


@dataclass(frozen=True)
class PairFeatures:
    """r_ij: the paper's box deltas or, with `centerlines`, our longer description."""

    centerlines: bool

    @property
    def dims(self) -> int:
        return BOX_RELATIONS + (24 + 2 * UNIT_FEATURES) * self.centerlines

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        """Return r_ij for b after a, from `compute_unit_geometry` rows that broadcast."""
        if self.centerlines:
            return _compute_centerline_features(a, b)
        return compute_box_relations(a[..., _BOX], b[..., _BOX])


def _compute_centerline_features(a: Tensor, b: Tensor) -> Tensor:
    (shape_a, height_a, box_a, points_a), (shape_b, height_b, box_b, points_b) = (
        unit.split([UNIT_FEATURES, 1, 4, 12], -1) for unit in (a, b)
    )
    start_a, middle_a, end_a, _, axis_a, closing_a = _split_complex(points_a)
    start_b, middle_b, end_b, opening_b, axis_b, _ = _split_complex(points_b)
    gap, between = start_b - end_a, middle_b - middle_a
    offsets = torch.stack(
        [
            gap * closing_a.conj(),
            gap * opening_b.conj(),
            (start_b - start_a) * axis_a.conj(),
            (end_b - end_a) * axis_a.conj(),
            (end_b - start_a) * axis_a.conj(),
            between * axis_a.conj(),
            between * axis_b.conj(),
            between,
        ],
        -1,
    )
    rotations = torch.stack([opening_b * closing_a.conj(), axis_b * axis_a.conj()], -1)
    distances = torch.stack([gap.abs(), between.abs()], -1)
    lengths = torch.cat([torch.view_as_real(offsets).flatten(-2), distances], -1)
    ratio = (height_b / height_a).log()
    return torch.cat(
        [
            _compress_logarithmically(compute_box_relations(box_a, box_b)),
            _compress_logarithmically(lengths * 4 / (height_a + height_b)),
            torch.view_as_real(rotations).flatten(-2),
            2 * ratio,
            2 * ratio.abs(),
            *torch.broadcast_tensors(shape_a, shape_b),
        ],
        -1,
    )


def compute_box_relations(a: Tensor, b: Tensor) -> Tensor:
    """Zhong et al.'s 18 numbers: the deltas among boxes a, b and their union."""
    a, b = torch.broadcast_tensors(a, b)
    union = compute_union_boxes(a, b)
    first, second = torch.stack([a, a, b], -2), torch.stack([b, union, union], -2)
    shift = (first[..., :2] + first[..., 2:] - second[..., :2] - second[..., 2:]) / 2
    size, other = first[..., 2:] - first[..., :2], second[..., 2:] - second[..., :2]
    return torch.cat([shift / size, (size / other).log(), -shift / other], -1).flatten(-2)


def compute_union_boxes(a: Tensor, b: Tensor) -> Tensor:
    """Return the boxes `[x0, y0, x1, y1]` around both."""
    low, high = torch.minimum(a[..., :2], b[..., :2]), torch.maximum(a[..., 2:], b[..., 2:])
    return torch.cat([low, high], -1)


def _split_complex(points: Tensor) -> tuple[Tensor, ...]:
    return torch.complex(points[..., ::2], points[..., 1::2]).unbind(-1)


def _compress_logarithmically(values: Tensor) -> Tensor:
    return values.sign() * (1 + values.abs()).log()
