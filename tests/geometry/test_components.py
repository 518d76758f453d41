import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ctbd_mm.geometry.components import label_connected_components


@pytest.mark.parametrize('edge_count', [0, 5, 30, 60, 300])
def test_label_connected_components_equals_scipy(edge_count):
    sources, targets = np.random.default_rng(edge_count).integers(60, size=(2, edge_count))
    graph = coo_array((np.ones(edge_count), (sources, targets)), (60, 60))
    expected = connected_components(graph, directed=False)[1]
    np.testing.assert_array_equal(label_connected_components(60, sources, targets), expected)


def test_label_connected_components_numbers_by_lowest_node():
    labels = label_connected_components(5, np.array([4, 3]), np.array([1, 4]))
    assert labels.tolist() == [0, 1, 2, 1, 1]
