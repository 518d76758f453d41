"""Maximum-weight bipartite matching of links: no two share a source or a target."""

import numpy as np

from ctbd_mm.geometry.components import label_connected_components

# SciPy's sparse solver is exact on integers; on floats, rounding can stall it.
COST_STEPS_PER_NAT = 1e6
# Its time is quadratic in the size of a connected component. Larger ones, as in a stack of
# identical boxes, are solved in chunks, which may slightly miss the optimum.
MAX_COMPONENT_SIZE = 2500


def solve_assignment(sources: np.ndarray, targets: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return the indices of the links with the highest total gain.

    Args:
        sources: (E,) source unit of each distinct link.
        targets: (E,) target unit.
        gains: (E,) positive gain in nats.
    """
    # Most links have no conflicting link, and leaving them out keeps the problem small.
    chosen = np.bincount(sources)[sources] + np.bincount(targets)[targets] == 2
    conflicting = (~chosen).nonzero()[0]
    if len(conflicting):
        chosen[conflicting] = _match_components(
            sources[conflicting], targets[conflicting], gains[conflicting]
        )
    return chosen.nonzero()[0]


def _match_components(sources: np.ndarray, targets: np.ndarray, gains: np.ndarray) -> np.ndarray:
    rows = np.unique(sources, return_inverse=True)[1]
    if rows.max() < MAX_COMPONENT_SIZE:
        return _match_bipartite(sources, targets, gains)
    columns = np.unique(targets, return_inverse=True)[1]
    height, size = rows.max() + 1, rows.max() + columns.max() + 2
    components = label_connected_components(int(size), rows, height + columns)[:height]
    ranked = components.argsort(kind='stable')
    first = components[ranked].searchsorted(components[ranked])
    chunk_ids = np.empty(height, int)
    chunk_ids[ranked] = (
        first // MAX_COMPONENT_SIZE + (np.arange(height) - first) // MAX_COMPONENT_SIZE
    )

    chosen, free, chunk_ids = np.zeros(len(rows), bool), np.ones(size, bool), chunk_ids[rows]
    for chunk in range(chunk_ids.max() + 1):
        if len(links := ((chunk_ids == chunk) & free[columns]).nonzero()[0]):
            links = links[_match_bipartite(rows[links], columns[links], gains[links])]
            chosen[links], free[columns[links]] = True, False
    return chosen


def _match_bipartite(sources: np.ndarray, targets: np.ndarray, gains: np.ndarray) -> np.ndarray:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    rows = np.unique(sources, return_inverse=True)[1]
    columns = np.unique(targets, return_inverse=True)[1]
    height, width = rows.max() + 1, columns.max() + 1
    # Each source gets a column of its own that stands for ending, so a full matching exists.
    steps = np.r_[np.ceil(gains * COST_STEPS_PER_NAT), np.zeros(height)]
    cells = np.r_[rows, np.arange(height)], np.r_[columns, width + np.arange(height)]
    costs = csr_array((steps.max() + 1 - steps, np.array(cells, dtype=np.int32)))
    return min_weight_full_bipartite_matching(costs)[1][rows] == columns
