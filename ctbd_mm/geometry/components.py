"""Connected components in NumPy: importing scipy.sparse would take longer than most documents."""

import numpy as np


def label_connected_components(
    node_count: int, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Label the connected components of an undirected graph, by hooking and pointer jumping.

    Args:
        node_count: Number of nodes.
        sources: (E,) index of one end of each edge.
        targets: (E,) index of the other end.

    Returns:
        (node_count,) labels from 0, in the order of each component's lowest node index.
    """
    roots = np.arange(node_count)
    while np.any((first := roots[sources]) != (second := roots[targets])):
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while np.any((parents := roots[roots]) != roots):
            roots = parents
    return (np.cumsum(roots == np.arange(node_count)) - 1)[roots]
