import shapely

from ctbd_mm.geometry.overlaps import (
    build_shapes,
    compute_coverage_ratios,
)


def test_compute_coverage_ratios_sums_intersections():
    shapes = shapely.box([0, 50], 0, [10, 60], 10)
    others = build_shapes([[(0, 0), (2, 0), (2, 10), (0, 10)], [(10, 0), (10, 10), (6, 5)]])
    assert compute_coverage_ratios(shapes, others).tolist() == [0.4, 0]
    assert compute_coverage_ratios(shapes, build_shapes([])).tolist() == [0, 0]
