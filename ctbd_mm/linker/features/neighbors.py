"""Nearest-neighbor search within each page of a batch."""

import numpy as np

# Pages lie in the unit square, and this far apart along a third axis.
_PAGE_SPACING = 100.0


def find_neighbors(
    points: np.ndarray, query_count: int, page: np.ndarray, neighbor_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pair each node with the nodes that own the points nearest to its query points.

    Args:
        points: (K, N) complex points, K per node, without ties in distance.
        query_count: How many of each node's first points are query points.
        page: (N,) sorted page index of each node.
        neighbor_count: Number of points retrieved for each query point.

    Returns:
        Sources and targets of distinct pairs, sorted by source and then by target.
    """
    from scipy.spatial import cKDTree

    points_per_node, node_count = points.shape
    coordinates = points.T.ravel().view(np.float64).reshape(-1, 2)
    if page[-1]:
        coordinates = np.column_stack([coordinates, _PAGE_SPACING * page.repeat(points_per_node)])
    tree = cKDTree(coordinates, balanced_tree=False, compact_nodes=False)
    queries = coordinates.reshape(node_count, points_per_node, -1)[:, :query_count]
    targets = tree.query(queries, neighbor_count, distance_upper_bound=_PAGE_SPACING / 2)[1]
    targets = targets.astype(np.int32).reshape(node_count, -1) // points_per_node
    targets.sort()
    valid = (targets < node_count) & (targets != np.arange(node_count, dtype=np.int32)[:, None])
    valid[:, 1:] &= targets[:, 1:] != targets[:, :-1]
    indices = valid.ravel().nonzero()[0]
    return indices // targets.shape[1], targets.ravel()[indices].astype(np.int64)
