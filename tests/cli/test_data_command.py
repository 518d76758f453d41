import base64
import json
from pathlib import Path

import numpy as np
import pytest
from command_files import snapshot

from ctbd_mm.cli.ctbd_data import main
from ctbd_mm.io.annotations import LabelledImage, Unit, read_annotations, write_annotations
from ctbd_mm.io.files import read_json, write_atomic
from ctbd_mm.io.images import load_image, save_image

pytestmark = pytest.mark.usefixtures('linker')


def build_quad(x, y):
    return [[x, y], [x + 20, y], [x + 20, y + 10], [x, y + 10]]


def write_image(name):
    save_image(name, np.full((100, 200, 3), 200, np.uint8))


def get_block_texts(image):
    """The texts of each block, and those of the ignored units."""
    ignored = [text for text, ignore in zip(image.texts, image.ignored, strict=True) if ignore]
    return [[image.texts[index] for index in chain] for chain in image.chains], ignored


def convert_labels(kind, content, name='in/a.json', *options):
    write_atomic(name, content if isinstance(content, str) else json.dumps(content))
    assert main(['convert', kind, name, '-o', 'set', '--split', 'train', *options]) == 0
    (image,) = read_annotations('set/train.json')
    return image


def build_shape(label, points, group=None, kind='polygon', **flags):
    return {'label': label, 'points': points, 'group_id': group, 'shape_type': kind, 'flags': flags}


def build_labelme_record(*shapes, name='a.png', **more):
    return {'shapes': shapes, 'imagePath': name, 'imageWidth': 200, 'imageHeight': 100, **more}


def test_labelme_round_trip_loses_nothing():
    write_image('first/images/a.png')
    curve = [[0.1, 1 / 3], [9, -2], [20, 1], [20, 9.75], [9, 7]]
    blocks = [
        [Unit(build_quad(50, 50), '后', hard=True), Unit(curve, ' a\n"b')],
        [Unit(build_quad(9, 70))],
    ]
    image = LabelledImage.from_blocks(
        'images/a.png', 200, 100, blocks, [Unit(build_quad(0, 30), '###')]
    )
    write_annotations('first/train.json', [image])
    assert main(['convert', 'ctbd', 'first', '--to', 'labelme', '-o', 'labels']) == 0
    assert main(['convert', 'labelme', 'labels', '-o', 'first', '--split', 'test']) == 0
    assert read_json('first/test.json') == read_json('first/train.json')


def test_labelme_order_is_list_order_within_a_group():
    image = convert_labels(
        'labelme',
        build_labelme_record(
            build_shape('c', build_quad(0, 0), 7),
            build_shape('alone', [[90, 30], [60, 10]], kind='rectangle'),
            build_shape('b', build_quad(50, 50), 0, hard=True),
            build_shape('blur', build_quad(70, 50), 0, ignore=True),
            build_shape('note', [[5, 5]], kind='point'),
            build_shape('a', [[50, 80], [53, 84]], 0, kind='circle'),
        ),
    )
    assert get_block_texts(image) == ([['b', 'a'], ['c'], ['alone']], ['blur'])
    assert image.hard == {2}
    assert image.polygons[4][::2].tolist() == [[45, 75], [55, 85]]


def test_path_drawn_through_units_makes_them_a_block(capsys):
    units = [build_shape(text, build_quad(30 * i, 0), i // 2) for i, text in enumerate('abcd')]
    path = build_shape('order', [[100, 5], [101, 5], [35, 5]], kind='linestrip')
    assert get_block_texts(convert_labels('labelme', build_labelme_record(*units, path)))[0] == [
        ['a'],
        ['c'],
        ['d', 'b'],
    ]
    stray = build_shape('order', [[5, 5], [5, 90]], kind='line')
    for paths, cause in ([stray], 'at (5, 90): the point is on no unit'), ([path] * 2, 'already'):
        write_atomic('bad.json', json.dumps(build_labelme_record(*units, *paths)))
        assert main(['convert', 'labelme', 'in', 'bad.json', '-o', 'other']) == 1
        assert cause in capsys.readouterr().err and not Path('other').exists()


def test_image_embedded_in_a_labelme_file_is_saved():
    write_image('elsewhere/b.png')
    encoded = base64.b64encode(Path('elsewhere/b.png').read_bytes()).decode()
    image = convert_labels('labelme', build_labelme_record(imageData=encoded))
    assert load_image(Path('set', image.image_path)).shape == (100, 200, 3)


def test_split_is_disjoint_repeatable_and_never_replaced_without_overwrite(capsys):
    for number in range(10):
        write_atomic(f'in/{number}.json', json.dumps(build_labelme_record(name=f'{number}.png')))
    command = ['convert', 'labelme', 'in', '-o', 'in']
    assert main(command) == 0
    train, val = (
        {i.image_path for i in read_annotations(f'in/{s}.json')} for s in ('train', 'val')
    )
    assert (len(train), len(val), len(train | val)) == (8, 2, 10)
    assert main(command) == 2 and 'train.json exists' in capsys.readouterr().err
    assert main([*command, '--overwrite']) == 0
    assert {image.image_path for image in read_annotations('in/val.json')} == val


def test_page_xml_takes_the_finest_units_in_their_stated_order():
    def part(tag, text, inner='', more=''):
        reading = f'<TextEquiv><Unicode>{text}</Unicode></TextEquiv>'
        return f'<{tag} {more}><Coords points="1,2 30,2 30,9"/>{inner}{reading}</{tag}>'

    readings = ''.join(
        f'<TextEquiv index="{i}"><Unicode>{t}</Unicode></TextEquiv>'
        for i, t in [(2, 'x'), (1, 'b')]
    )
    points = '<Point x="0" y="0"/><Point x="5" y="0"/><Point x="5" y="5"/>'
    old_word = f'<Word><Coords>{points}</Coords>{readings}</Word>'
    lines = part('TextLine', 'c d', more='index="1"')
    lines += part(
        'TextLine', 'a b', part('Word', 'a') + old_word, 'custom="readingOrder {index:0;}"'
    )
    regions = part('TextRegion', 'all', lines) + part('TableRegion', '', part('TextRegion', 'cell'))
    write_image('scans/p.tif')
    image = convert_labels(
        'page',
        (
            '<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2013-07-15">'
            f'<Page imageFilename="scans/p.tif" imageWidth="200" imageHeight="100">'
            f'{regions}</Page></PcGts>'
        ),
        'page/p.xml',
    )
    assert get_block_texts(image) == ([['a', 'b', 'c d'], ['cell']], [])
    assert image.polygons[1].tolist() == [[0, 0], [5, 0], [5, 5]]
    assert image.image_path == '../scans/p.tif'


def build_word(text, x, y, **more):
    return {'text': text, 'vertices': build_quad(x, y), **more}


def test_maptext_ignores_illegible_and_truncated_words():
    groups = [
        [
            build_word('Lake', 50, 0),
            build_word('', 9, 9, illegible=True),
            build_word('Erie', 0, 30),
        ],
        [build_word('Oh', 0, 60, truncated=True)],
    ]
    image = convert_labels('maptext', [{'image': 'tiles/1.png', 'groups': groups}])
    assert get_block_texts(image) == ([['Lake', 'Erie']], ['', 'Oh'])
    assert (image.width, image.height) == (70, 70)


@pytest.mark.parametrize(
    'places',
    [
        [(0, 0), (30, 0), (0, 20), (30, 20)],
        [(30, 20), (0, 20), (30, 0), (0, 0)],
        [(30, 0), (30, 20), (0, 0), (0, 20)],
    ],
    ids=['upright', 'upside down', 'columns'],
)
def test_hiertext_lines_are_put_in_reading_order(places):
    a, b, c, d = (build_word(text, *place) for text, place in zip('abcd', places, strict=True))
    paragraphs = [
        {'lines': [{'words': [c, d]}, {'words': [a, b]}]},
        {'legible': False, 'lines': [{'words': [build_word('blur', 0, 80)]}]},
    ]
    write_image('jpgs/0a.jpg')
    content = {'annotations': [{'image_id': '0a', 'paragraphs': paragraphs}]}
    image = convert_labels('hiertext', content, 'gt.jsonl', '--images', 'jpgs')
    assert get_block_texts(image) == ([list('abcd')], ['blur'])
    assert (image.image_path, image.width) == ('../jpgs/0a.jpg', 200)


def test_funsd_entities_are_blocks_and_its_images_are_found():
    write_image('funsd/images/7.png')
    entities = [['Date', 'sent:'], [''], ['May']]
    form = [{'words': [{'text': t, 'box': [1, 2, 30, 9]} for t in texts]} for texts in entities]
    image = convert_labels('funsd', {'form': form}, 'funsd/annotations/7.json')
    assert get_block_texts(image) == ([['Date', 'sent:'], ['May']], [''])
    assert (image.image_path, image.width, image.height) == ('../funsd/images/7.png', 200, 100)


@pytest.mark.parametrize(('options', 'blocks'), [([], [['b'], ['a']]), (['--link'], [['a', 'b']])])
def test_upstream_mmocr_units_are_alone_until_linked(options, blocks):
    instances = [
        {'polygon': np.ravel(build_quad(0, y)).tolist(), 'text': text, 'ignore': text == '#'}
        for text, y in [('b', 50), ('#', 30), ('a', 0)]
    ]
    record = {'img_path': 'a.png', 'width': 200, 'height': 100, 'instances': instances}
    assert get_block_texts(
        convert_labels('mmocr', {'data_list': [record]}, 'a.json', *options)
    ) == (blocks, ['#'])


@pytest.mark.parametrize(
    'kind', ['labelme', 'page', 'maptext', 'hiertext', 'funsd', 'mmocr', 'ctbd']
)
def test_file_of_another_format_is_named(kind, capsys):
    write_atomic('a.json', '{"other": [1]}')
    assert main(['convert', kind, 'a.json', '-o', 'set']) == 1
    assert capsys.readouterr().err.startswith('error: a.json: ')


def test_check_counts_draws_and_reports_errors(capsys):
    blocks = [
        [Unit(build_quad(0, 0), 'a', hard=True), build_quad(30, 0), build_quad(60, 0)],
        [build_quad(300, 0)],
    ]
    a, b = (
        LabelledImage.from_blocks(n, 200, 100, blocks, [build_quad(0, 50)])
        for n in ('a.png', 'b.png')
    )
    write_image('set/a.png')
    write_annotations('set/train.json', [a])
    assert main(['check', 'set', '--draw', 'seen']) == 0
    out = ' '.join(capsys.readouterr().out.split())
    assert 'units 5 (1 ignored) units with text 1 units off the image 1' in out
    assert 'blocks 2 (1 of one unit) links 2 hard units 1' in out
    assert load_image('seen/train-0-a.blocks.jpg').shape == (100, 200, 3)
    write_annotations('set/val.json', [a, b])
    save_image('set/a.png', np.zeros((200, 100, 3), np.uint8))
    assert main(['check', 'set']) == 1
    err = capsys.readouterr().err
    assert 'is 100 x 200 when upright' in err and 'a.png is also in set/train.json' in err
    assert 'b.png: No such file' in err


def test_generated_data_passes_the_check():
    assert main(['generate', 'set', '--train', '3', '--val', '2']) == 0
    assert [len(read_annotations(f'set/{split}.json')) for split in ('train', 'val')] == [3, 2]
    assert main(['check', 'set']) == 0
    assert main(['generate', 'set']) == 2


def test_labels_named_like_a_split_are_neither_skipped_nor_replaced(capsys):
    for name in ('a', 'test'):
        write_atomic(f'photos/{name}.json', json.dumps(build_labelme_record(name=f'{name}.png')))
    command = ['convert', 'labelme', 'photos', '-o', 'photos', '--split', 'train', '--overwrite']
    assert main(command) == main(command) == 0
    assert [page.image_path for page in read_annotations('photos/train.json')] == [
        'a.png',
        'test.png',
    ]
    assert 'skipped 1 file(s): 1 converted earlier' in capsys.readouterr().err
    write_atomic('photos/train.json', json.dumps(build_labelme_record(name='train.png')))
    before = snapshot()
    assert main(command) == 2
    assert main(['convert', 'labelme', 'photos/a.json', *command[3:]]) == 2
    assert 'train.json exists and is not an annotation file' in capsys.readouterr().err
    assert snapshot() == before


def test_labelme_files_replace_no_other_json():
    write_annotations(
        'set/train.json', [LabelledImage.from_blocks('a.png', 9, 9, [[build_quad(0, 0)]])]
    )
    write_atomic('labels/a.json', '{"pages": []}')
    assert main(['convert', 'ctbd', 'set', '--to', 'labelme', '-o', 'labels', '--overwrite']) == 2
    assert read_json('labels/a.json') == {'pages': []}


def test_samples_of_one_set_do_not_replace_those_of_another(capsys):
    for name in ('first', 'second'):
        image = LabelledImage.from_blocks('a.png', 200, 100, [[build_quad(0, 0)]])
        write_annotations(f'{name}/train.json', [image])
    assert [main(['check', name, '--draw', 'seen']) for name in ('first', 'first')] == [0, 0]
    assert main(['check', 'second', '--draw', 'seen']) == 1
    assert 'is the output of first/a.png' in capsys.readouterr().err


@pytest.mark.parametrize('name', ['test.json', 'images/val_000001.jpg'])
def test_generate_leaves_another_set_alone(name, capsys):
    write_atomic(f'set/{name}', 'mine')
    before = snapshot()
    assert main(['generate', 'set', '--train', '1', '--val', '2']) == 2
    assert f'{name} exists' in capsys.readouterr().err and snapshot() == before


@pytest.mark.parametrize('columns', [(60, 30), (30, 60)])
def test_hiertext_right_to_left_lines_are_ordered_from_the_top(columns):
    texts = [['שלום', 'לכל'], ['בני', 'העיר']]
    lines = [
        {'words': [build_word(text, x, 20 * row) for text, x in zip(line, columns, strict=True)]}
        for row, line in enumerate(texts)
    ]
    content = {'annotations': [{'image_id': 'a', 'paragraphs': [{'lines': lines[::-1]}]}]}
    assert get_block_texts(convert_labels('hiertext', content))[0] == [texts[0] + texts[1]]


CURVE = [[10 * x, 20 + x] for x in range(1, 8)] + [[10 * x, 40 + x] for x in range(7, 0, -1)]
CURVE_FIELDS = ','.join(map(str, np.ravel(CURVE)))
DETECTION_FILES = {
    'icdar2015': (
        'gt_img_1.txt',
        'img_1.jpg',
        [[1, 2], [30, 2], [30, 9], [1, 9]],
        "\ufeff1,2,30,2,30,9,1,9,1,000's\r\n5,5,9,5,9,9,5,9,###\r\n\r\n",
    ),
    'totaltext': (
        'poly_gt_img11.txt',
        'img11.JPG',
        [[-1, 2], [130, 2], [30, 9]],
        "x: [[ -1 130\n   30]], y: [[2 2 9]], ornt: [u'c'], transcriptions: [u\"1,000's\"]\n"
        "x: [[153]], y: [[37]], ornt: [u'#'], transcriptions: [u'#']\n",
    ),
    'ctw1500': (
        '0001001.txt',
        '1001.jpg',
        CURVE,
        f"{CURVE_FIELDS},####1,000's\n{CURVE_FIELDS},#######\n",
    ),
    'ctw1500 xml': (
        '0200.xml',
        '0200.jpg',
        CURVE,
        '<Annotations><image file="0200.jpg">'
        + ''.join(
            f'<box><label>{text}</label><segs>{CURVE_FIELDS}</segs><pts x="1" y="2"/></box>'
            for text in ["1,000's", '###']
        )
        + '</image></Annotations>',
    ),
}


@pytest.mark.parametrize('name', DETECTION_FILES)
def test_convert_detection_set_gives_pages_without_blocks(name):
    label_name, image_name, polygon, content = DETECTION_FILES[name]
    write_image(f'images/{image_name}')
    image = convert_labels(name.split()[0], content, f'gt/{label_name}', '--images', 'images')
    assert (image.image_path, image.size) == (f'../images/{image_name}', (200, 100))
    assert (image.texts[0], image.polygons[0].tolist()) == ("1,000's", polygon)
    assert (image.has_blocks, image.ignored.tolist()) == (False, [False, True])


def test_convert_ctw1500_first_release_adds_the_offsets_to_the_box_corner():
    image = convert_labels('ctw1500', f'100,200,170,247,{CURVE_FIELDS}\n', '0001.txt')
    assert (image.polygons[0] - [100, 200]).tolist() == CURVE


@pytest.mark.parametrize('kind', ['icdar2015', 'totaltext', 'ctw1500'])
def test_convert_detection_set_names_the_malformed_line(kind, capsys):
    write_atomic('a.txt', '\n1,2,3,4\n')
    assert main(['convert', kind, 'a.txt', '-o', 'set']) == 1
    assert capsys.readouterr().err.startswith('error: a.txt: line 2: expected ')
