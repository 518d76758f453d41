"""Candidate edges: a few possible successors for each node, found in N log N time."""

from dataclasses import dataclass

import numpy as np

from ctbd_mm.linker.features.centerlines import Centerlines
from ctbd_mm.linker.features.neighbors import find_neighbors
from ctbd_mm.linker.features.nodes import NodeBatch

_PAIRS_PER_CHUNK = 8192
_SLOT_BITS = 8  # a node has fewer than 2^8 neighbors


@dataclass
class CandidateEdges:
    """E directed edges, sorted by source and then by rising cost. Each field is (E,)."""

    sources: np.ndarray
    targets: np.ndarray
    ranks: np.ndarray


def propose_edges(
    nodes: NodeBatch, count: int, neighbor_count: int, from_center: bool = True
) -> CandidateEdges:
    """Return the cheapest edges from each node to its neighbors.

    Args:
        nodes: The nodes of one or more pages.
        count: Maximum number of edges from a node.
        neighbor_count: Number of centerline points retrieved around each query point.
        from_center: Query at the center of a node as well as at both ends.
    """
    centerlines = nodes.centerlines
    # A fixed perturbation breaks the ties among gridded and duplicate units, which slow the k-d
    # tree.
    index = np.arange(len(nodes)) - nodes.page.searchsorted(nodes.page)
    perturbation = 1e-3 * (index[:, None] * (0.7548776662, 0.5698402910) % 1).view(complex)[:, 0]
    points = (
        np.array([centerlines.start, centerlines.end, centerlines.center])
        + perturbation * centerlines.height
    )
    sources, targets = find_neighbors(points, 2 + from_center, nodes.page, neighbor_count)
    costs = np.abs(perturbation)[targets]
    for start in range(0, len(costs), _PAIRS_PER_CHUNK):
        rows = slice(start, start + _PAIRS_PER_CHUNK)
        costs[rows] += _compute_edge_costs(centerlines, sources[rows], targets[rows])
    return select_cheapest_edges(sources, targets, costs, count)


def select_cheapest_edges(
    sources: np.ndarray, targets: np.ndarray, costs: np.ndarray, count: int
) -> CandidateEdges:
    """Keep each source's `count` cheapest edges. Sources are sorted, and no cost is negative."""
    degrees = np.bincount(sources)
    first = (degrees.cumsum() - degrees)[sources]
    slots = np.arange(len(sources)) - first
    # Positive floats sort as their bits do, so one integer sort ranks the edges of every source.
    keys = (sources << 31 | costs.astype(np.float32).view(np.int32)) << _SLOT_BITS | slots
    keys.sort()
    kept = (slots < count).nonzero()[0]
    chosen = first[kept] + (keys[kept] & (1 << _SLOT_BITS) - 1)
    return CandidateEdges(sources[kept], targets[chosen], slots[kept])


def _compute_edge_costs(
    centerlines: Centerlines, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Return low costs for adjacent nodes, and for nodes of equal height on the same line."""
    height, other_height = centerlines.height[sources], centerlines.height[targets]
    frame, other_length = centerlines.axis[sources].conj(), centerlines.length[targets]
    step = (centerlines.center[targets] - centerlines.center[sources]) * frame
    rotation = centerlines.axis[targets] * frame
    cos, sin, lateral = np.abs(rotation.real), np.abs(rotation.imag), np.abs(step.imag)
    along = (
        np.abs(step.real)
        - (centerlines.length[sources] + cos * other_length + sin * other_height) / 2
    )
    across = lateral - (height + sin * other_length + cos * other_height) / 2
    along, across = np.maximum(along, 0), np.maximum(across, 0)
    gap = np.sqrt(along * along + 2 * across * across) / height
    mismatch = np.abs(np.log(other_height / height))
    off_line = (lateral + np.abs((step * rotation.conj()).imag)) / (np.abs(step) + 1e-12)
    proximity_cost = gap + np.minimum(lateral / height, 1) + 0.5 * mismatch
    return np.minimum(proximity_cost, 1 + 0.15 * gap + 3 * (off_line + mismatch))
