"""The nodes of the linker's graphs: units in the first stage, line segments in the second."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctbd_mm.geometry.packing import compute_chain_lengths
from ctbd_mm.geometry.polygons import pack_points
from ctbd_mm.linker.features.appearance import APPEARANCE_SIZE
from ctbd_mm.linker.features.centerlines import Centerlines, fit_centerlines, normalize_vectors
from ctbd_mm.linker.features.text import NEUTRAL, RIGHT_TO_LEFT, TextFeatures, extract_text_features

# Coordinates snap to this many steps across a page, so that an offset or a scale leaves no trace.
_GRID = 2.0**26
_MIN_THICKNESS = 2 / _GRID


@dataclass
class NodeBatch:
    """Nodes of one or more pages, grouped by page. Each is scaled into the unit square."""

    centerlines: Centerlines
    page: np.ndarray
    text_features: TextFeatures
    appearance: np.ndarray  # (N, APPEARANCE_SIZE), NaN where unknown
    unit_counts: np.ndarray  # how many units each node holds

    def __len__(self) -> int:
        return len(self.page)


def compute_direction_signs(text_features: TextFeatures, page: np.ndarray) -> np.ndarray:
    """Return -1 for right-to-left units, else 1. Neutral units follow their page's majority."""
    leftward = text_features.scripts == RIGHT_TO_LEFT
    if not np.count_nonzero(leftward):
        return np.ones(len(page))
    votes = np.where(leftward, -1.0, text_features.scripts != NEUTRAL)
    majority = np.where(np.bincount(page, votes * text_features.widths) < 0, -1.0, 1.0)
    return np.where(votes == 0, majority[page], votes)


def fit_page_centerlines(polygons: Sequence[np.ndarray], texts: Sequence[str]) -> Centerlines:
    """Fit the centerlines of one page's `polygons`, in their own coordinates."""
    text_features = extract_text_features(texts)
    points, starts = pack_points(polygons)
    extent = max(np.ptp(points, axis=0).max(), 1.0)
    direction_signs = compute_direction_signs(text_features, np.zeros(len(texts), int))
    return fit_centerlines(
        points.view(complex)[:, 0], starts, text_features, direction_signs, _MIN_THICKNESS * extent
    )


def build_unit_nodes(
    points: np.ndarray,
    starts: np.ndarray,
    texts: Sequence[str],
    appearance: np.ndarray | None,
    page: np.ndarray,
) -> tuple[NodeBatch, np.ndarray]:
    """Build the nodes of the units of pages 0, 1, ...

    Args:
        points: (V, 2) vertices, from `pack_points`.
        starts: (N,) offset of each polygon in `points`.
        texts: The text of each unit.
        appearance: (N, APPEARANCE_SIZE) features, NaN where unknown, or None.
        page: (N,) sorted page index of each unit.

    Returns:
        The nodes, in a canonical order that does not depend on the input order, and the input index
            of each node.
    """
    page_starts = starts[compute_page_offsets(page)]
    origin = np.minimum.reduceat(points, page_starts)
    extent = np.maximum.reduce(np.maximum.reduceat(points, page_starts) - origin, 1)
    counts = compute_chain_lengths(page_starts, len(points))
    scale = (_GRID / (extent + (extent < 1e-200))).repeat(counts)
    steps = np.rint((points - origin.repeat(counts, 0)) * scale[:, None])

    order = _sort_canonically(steps, starts, texts, page)
    text_features = extract_text_features(texts)
    scaled = (steps / _GRID).view(complex)[:, 0]
    centerlines = fit_centerlines(
        scaled, starts, text_features, compute_direction_signs(text_features, page), _MIN_THICKNESS
    )[order]
    _thicken_flat_units(centerlines, page)
    appearance = (
        np.full((len(page), APPEARANCE_SIZE), np.nan) if appearance is None else appearance[order]
    )
    return NodeBatch(centerlines, page, text_features[order], appearance, np.ones(len(page))), order


def compute_page_offsets(page: np.ndarray) -> np.ndarray:
    """Return the offset of each page in the sorted page indices `page`."""
    return page.searchsorted(np.arange(page[-1] + 1))


def _sort_canonically(
    steps: np.ndarray, starts: np.ndarray, texts: Sequence[str], page: np.ndarray
) -> np.ndarray:
    """Sort each page's units by their boxes' corners, and then by their texts."""
    low, high = (side.reduceat(steps, starts) @ (1, 2 * _GRID) for side in (np.minimum, np.maximum))
    order = np.lexsort((high, low, page))
    corners = (low + 1j * high)[order]
    if np.count_nonzero(corners[1:] == corners[:-1]):
        text_rank = np.unique(np.array(texts, dtype=object), return_inverse=True)[1]
        return np.lexsort((text_rank, high, low, page))
    return order


def _thicken_flat_units(centerlines: Centerlines, page: np.ndarray) -> None:
    """Give units without area their page's mean height, so that they link like the others."""
    flat = np.minimum(centerlines.height, centerlines.length) < 4 * _MIN_THICKNESS
    if np.count_nonzero(flat):
        mean_height = (np.bincount(page, centerlines.height * ~flat) + 1e-4) / (
            np.bincount(page, ~flat) + 1e-2
        )
        centerlines.height = np.where(flat, mean_height[page], centerlines.height)
        centerlines.length = np.maximum(centerlines.length, 0.2 * centerlines.height * flat)


def build_segment_nodes(units: NodeBatch, members: np.ndarray, starts: np.ndarray) -> NodeBatch:
    """Merge units into line segments.

    Args:
        units: The unit nodes.
        members: (N,) unit indices, segment by segment.
        starts: (S,) offset of each segment in `members`.
    """
    counts = compute_chain_lengths(starts, len(members))
    last = starts + counts - 1
    before, after = np.arange(-1, len(members) - 1), np.arange(1, len(members) + 1)
    before[starts], after[last] = starts, last
    centerlines = units.centerlines[members]
    direction = centerlines.center[after] - centerlines.center[before]
    centerlines = _align_with_direction(
        centerlines, np.where(direction == 0, centerlines.axis, normalize_vectors(direction))
    )

    gaps = np.abs(centerlines.start - centerlines.end[before])
    gaps[starts] = 0
    text_features = units.text_features[members]
    by_length = np.array(
        [
            centerlines.center.real,
            centerlines.center.imag,
            centerlines.direction_sign,
            centerlines.height,
        ]
    )
    by_width = np.array([text_features.capitals, text_features.digits])
    widths = text_features.widths + 1e-6
    terms = [centerlines.length, widths, gaps, text_features.widths + (text_features.widths > 0)]
    sums = np.add.reduceat(
        np.concatenate([terms, by_length * centerlines.length, by_width * widths]), starts, 1
    )
    text_length, widths, gaps, spaced_widths = sums[:4]
    (x, y, direction_sign, height), (capitals, digits) = sums[4:8] / text_length, sums[8:] / widths

    start, end, several = centerlines.start[starts], centerlines.end[last], counts > 1
    axis = np.where(several, normalize_vectors(end - start), centerlines.axis[starts])
    # A parabola's apex lies 1.5 times as far from its chord as its centroid.
    midpoint = (start + end) / 2
    sag = ((x + 1j * y - midpoint) * axis.conj()).imag
    merged = Centerlines(
        start,
        np.where(several, midpoint + 1.5j * sag * axis, centerlines.center[starts]),
        end,
        centerlines.start_direction[starts],
        centerlines.end_direction[last],
        axis,
        height,
        text_length + gaps,
        np.where(direction_sign < 0, -1.0, 1.0),
    )
    widths = spaced_widths - (text_features.widths[starts] > 0)
    merged_cues = TextFeatures(
        text_features.tokens[starts], widths, capitals, digits, text_features.scripts[starts]
    )
    appearance = units.appearance.take(members, 0) * centerlines.length[:, None]
    appearance = np.add.reduceat(appearance, starts) / text_length[:, None]
    return NodeBatch(merged, units.page[members[starts]], merged_cues, appearance, counts)


def _align_with_direction(centerlines: Centerlines, direction: np.ndarray) -> Centerlines:
    """Orient each centerline along `direction`, rotating compact ones that lie across it."""
    centerlines = centerlines.orient_toward(direction)
    local = direction * centerlines.axis.conj()
    across = (local.real < 0.64) & (centerlines.length < 2 * centerlines.height)
    if not np.count_nonzero(across):
        return centerlines
    rotated_axis = centerlines.axis * 1j * np.sign(local.imag)
    half_extent = rotated_axis * centerlines.height / 2
    return Centerlines(
        np.where(across, centerlines.center - half_extent, centerlines.start),
        centerlines.center,
        np.where(across, centerlines.center + half_extent, centerlines.end),
        np.where(across, rotated_axis, centerlines.start_direction),
        np.where(across, rotated_axis, centerlines.end_direction),
        np.where(across, rotated_axis, centerlines.axis),
        np.where(across, centerlines.length, centerlines.height),
        np.where(across, centerlines.height, centerlines.length),
        centerlines.direction_sign,
    )
