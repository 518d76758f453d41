import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import compute_bounding_boxes, parse_polygons
from ctbd_mm.io.readers import pages_from_result
from ctbd_mm.io.rescaling import denormalize_page, rescale_page_to_image
from ctbd_mm.structures.page import Page

BOXES = [[10, 20, 50, 40], [60, 20, 150, 40]]
SIZED = [[10, 20, 40, 20], [60, 20, 90, 20]]


@pytest.mark.parametrize(
    ('row', 'cause'), [([300, 5, 40, 20], 'right edge'), ([5, 300, 40, 20], 'bottom')]
)
def test_parse_polygons_rejects_xywh_boxes(row, cause):
    with pytest.raises(InputError, match=f'unit 2: its {cause} .*width, height'):
        parse_polygons([*BOXES, row])
    assert parse_polygons([[row[:2], row[2:]]])[0].shape == (4, 2)  # two corners come in any order


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(2, 6), st.booleans(), st.integers(0, 99))
def test_parse_polygons_fast_path_matches_general_path(points, flat, seed):
    values = np.sort(np.random.default_rng(seed).random((3, points, 2)), axis=1)
    units = list(values.reshape(3, -1) if flat else values)
    np.testing.assert_array_equal(parse_polygons(units), parse_polygons([*units, np.ones(18)])[:3])


@pytest.mark.parametrize(
    'result',
    [
        {'polygons': BOXES, 'texts': ['a', 'b']},
        {'boxes': np.array(BOXES), 'texts': ['a', 'b']},
        pandas.DataFrame(BOXES).assign(text=['a', 'b']),
        pandas.DataFrame(BOXES, columns=['X_min', 'Y_min', 'X_max', 'Y_max']).assign(
            Text=['a', 'b']
        ),
        pandas.DataFrame(SIZED, [7, 3], list('xywh')).assign(text=['a', 'b']).iloc[:, ::-1],
        pandas.DataFrame({'text': ['a', 'b'], 'polygon': BOXES}),
    ],
)
def test_pages_from_result_reads_dicts_and_data_frames(result):
    (page,) = pages_from_result(result)
    assert (compute_bounding_boxes(page.polygons).tolist(), page.texts) == (BOXES, ['a', 'b'])


def test_data_frame_without_box_columns_is_rejected():
    with pytest.raises(InputError, match='no boxes in the columns a, b, c, d'):
        pages_from_result(pandas.DataFrame(BOXES, columns=list('abcd')))


def test_normalized_coordinates_scale_to_image_or_stated_size():
    normalized = parse_polygons(np.divide(BOXES, [200, 100, 200, 100]))
    for page in (
        rescale_page_to_image(Page(normalized), (200, 100)),
        denormalize_page(Page(normalized, size=(200, 100))),
    ):
        np.testing.assert_allclose(compute_bounding_boxes(page.polygons), BOXES)
    assert denormalize_page(Page(normalized)).size == (2000, 2000)


def test_rescale_page_rejects_units_outside_image():
    page = Page(parse_polygons(BOXES))
    assert rescale_page_to_image(page, (100, 30)).size == (100, 30)  # a unit may cross the edge
    with pytest.raises(InputError, match=r'1 of 2 units lie outside a\.png.*unit 1'):
        rescale_page_to_image(page, (55, 100), 'a.png')


@pytest.mark.parametrize(
    ('unwarping', 'angle', 'is_rejected'), [(True, 0, True), (False, 90, True), (False, 0, False)]
)
def test_rescale_page_rejects_unwarped_paddle_result(unwarping, angle, is_rejected):
    report = {'model_settings': {'use_doc_unwarping': unwarping}, 'angle': angle}
    result = {'rec_boxes': BOXES, 'rec_texts': ['a', 'b'], 'doc_preprocessor_res': report}
    (page,) = pages_from_result({**result, 'model_settings': {'use_doc_preprocessor': True}})
    assert page.unwarped == is_rejected
    if is_rejected:
        with pytest.raises(InputError, match='use_doc_unwarping'):
            rescale_page_to_image(page, (200, 100))
