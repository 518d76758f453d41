import numpy as np
import pytest

from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.synthesis.tables import KINDS, generate_table_page


def test_generate_table_page_with_same_seed_is_deterministic():
    first, second, other = map(generate_table_page, (3, 3, 4))
    assert first.texts == second.texts != other.texts
    assert np.array_equal(first.polygons, second.polygons)


@pytest.mark.parametrize('kind', KINDS)
def test_generate_table_page_puts_rows_from_top_to_bottom(kind):
    tables_seen = 0
    for seed in range(25):
        page = generate_table_page(seed, kind, 'pdf')
        boxes = compute_bounding_boxes(page.polygons)
        centers = boxes[:, 1::2].mean(1)
        units = [unit for table in page.tables for cell in table.cells for unit in cell.indices]
        assert len(set(units)) == len(units)
        for table in page.tables:
            tables_seen += 1
            for upper in table.cells:
                below = [
                    i for c in table.cells if c.row >= upper.row + upper.row_span for i in c.indices
                ]
                assert centers[upper.indices].max() < centers[below].min(initial=np.inf)
    assert tables_seen
