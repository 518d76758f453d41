import json

import numpy as np
import pytest

from ctbd_mm.errors import InputError
from ctbd_mm.io.annotations import LabelledImage, Unit, read_annotations, write_annotations


@pytest.fixture
def path(tmp_path):
    blocks = [
        [Unit([0, 0, 10, 5], 'NO', hard=True), Unit([12, 0, 30, 5], '入口')],
        [[(0, 10), (8, 10), (4, 15)]],
    ]
    image = LabelledImage.from_blocks('images/a.jpg', 40, 20, blocks, ignored=[[30, 10, 35, 15]])
    write_annotations(tmp_path / 'train.json', [image])
    return tmp_path / 'train.json'


def edit_second_unit(path, **changes):
    content = json.loads(path.read_text('utf-8'))
    content['data_list'][0]['instances'][1].update(changes)
    path.write_text(json.dumps(content))


def test_written_file_has_the_documented_keys(path):
    units = json.loads(path.read_text('utf-8'))['data_list'][0]['instances']
    assert units[0] == {
        'polygon': [0, 0, 10, 0, 10, 5, 0, 5],
        'bbox': [0, 0, 10, 5],
        'bbox_label': 0,
        'ignore': False,
        'text': 'NO',
        'block': 0,
        'order': 0,
        'hard': True,
    }
    assert units[3]['ignore'] and not {'block', 'order', 'hard'} & set(units[3])


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-8-sig'])
def test_round_trip(path, encoding):
    path.write_text(path.read_text('utf-8'), encoding)
    [image] = read_annotations(path)
    assert (image.image_path, image.width, image.height) == ('images/a.jpg', 40, 20)
    assert image.chains == [[0, 1], [2]]
    assert image.texts == ['NO', '入口', '', '']
    assert image.hard == {0}
    assert image.ignored.tolist() == [False, False, False, True]
    assert image.polygons[2].tolist() == [[0, 10], [8, 10], [4, 15]]


@pytest.mark.parametrize(
    ('changes', 'cause'),
    [
        ({'order': 0}, 'order 0 of block 0 is repeated from unit 0'),
        ({'polygon': [0, 0, 1, float('nan'), 2, 2]}, 'NaN'),
        ({'polygon': [0, 0, 1, 10**400, 2, 2]}, 'past'),
        ({'polygon': [0, 0, 1, 1]}, '3 or more points'),
        ({'polygon': [0, 0, 1, 1, 2, 2, 3]}, '3 or more points'),
        ({'polygon': [[0, 0], [1, 1], [2, 0]]}, 'flat list'),
        ({'block': None}, '"block" is missing'),
        ({'block': -1}, 'an integer'),
        ({'order': 1.5}, 'an integer'),
        ({'ignore': 'false'}, 'true or false'),
        ({'text': 7}, 'string'),
    ],
)
def test_malformed_unit_is_named_with_its_file_and_image(path, changes, cause):
    edit_second_unit(path, **changes)
    with pytest.raises(InputError, match=rf'train\.json: image images/a\.jpg: unit 1: .*{cause}'):
        read_annotations(path)


@pytest.mark.parametrize(
    'content', ['[]', '{"data_list": [3]}', '{"data_list": [{"img_path": "a"}]}']
)
def test_other_json_is_rejected(path, content):
    path.write_text(content)
    with pytest.raises(InputError, match=r'train\.json'):
        read_annotations(path)


def test_missing_image_is_an_error_only_on_request(path):
    assert len(read_annotations(path)) == 1
    with pytest.raises(InputError, match=r'train\.json: image images/a\.jpg: no such file'):
        read_annotations(path, require_images=True)


def test_writing_bad_labels_leaves_the_old_file(path):
    [image] = read_annotations(path)
    image.polygons[0][0] = np.nan
    with pytest.raises(InputError, match='NaN'):
        write_annotations(path, [image])
    assert read_annotations(path)[0].chains == [[0, 1], [2]]


@pytest.mark.parametrize('page_order', [False, True])
def test_page_order_is_stored_where_it_is_known(tmp_path, page_order):
    blocks = [[Unit([0, 9, 5, 12], 'second')], [Unit([0, 0, 5, 3], 'first')]]
    image = LabelledImage.from_blocks('a.png', 9, 20, blocks, page_order=page_order)
    image.chains.reverse()
    write_annotations(tmp_path / 'a.json', [image])
    [read] = read_annotations(tmp_path / 'a.json')
    assert (read.page_order, read.chains) == (page_order, [[1], [0]])
    assert ('page_order' in (tmp_path / 'a.json').read_text()) == page_order
