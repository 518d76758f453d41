import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command_files import BOXES, LINES, list_visible_files, write_image, write_result
from lxml import etree
from PIL import Image, ImageDraw, ImageFont

from ctbd_mm.cli.ctbd import main
from ctbd_mm.io.files import read_json, write_atomic
from ctbd_mm.io.images import load_image
from ctbd_mm.io.readers import read_pages
from ctbd_mm.structures.page import Page

pytestmark = pytest.mark.usefixtures('linker')
UNSAFE_TEXTS = ['\x1b[2Jx\r\ny\u2028z', '<b>&amp;"</span>', '\x9b\u202e\x00\ud800', ']]><!--']


def test_main_prints_one_line_per_block(capsys):
    assert main([write_result()]) == 0
    assert capsys.readouterr() == (LINES, '')


def test_main_without_texts_prints_unit_indices(capsys):
    write_atomic('a.json', json.dumps({'det_polygons': BOXES}))
    main(['a.json'])
    assert capsys.readouterr().out == '#0 #2\n#1 #3\n'


def test_main_with_invalid_input_processes_the_others(capsys, linker):
    for number in range(1, 12):
        write_result(f'in/{number}.json')
    write_atomic('in/2.json', '{"cut')
    assert main(['in', 'missing.tsv', '--checkpoint', 'mine.safetensors']) == 1
    out, err = capsys.readouterr()
    assert out.splitlines()[::2] == [f'in/{n}.json\tno entry' for n in range(1, 12) if n != 2]
    assert '\nerror: in/2.json: not valid JSON' in err and '\nerror: missing.tsv: No such' in err
    assert '12/12' in err
    assert linker.checkpoints == [Path('mine.safetensors')]


def test_main_with_ocr_exception_processes_other_inputs(capsys, monkeypatch):
    def raise_error(image, lang, detector, lines_only):
        raise RuntimeError('out of\nmemory')

    monkeypatch.setattr('ctbd_mm.io.ocr.recognise', raise_error)
    assert main([write_image(), write_result()]) == 1
    out, err = capsys.readouterr()
    assert (out.count('\n'), err) == (2, "error: a.png: page 1: RuntimeError('out of\\nmemory')\n")


def test_main_without_units_loads_no_model(capsys, linker):
    write_atomic('a.json', '[]')
    assert main(['a.json']) == 0
    assert capsys.readouterr().out == '' and linker.checkpoints == []


def test_json_output_is_complete_and_readable(capsys):
    main([write_result(), '--json', '--image', write_image()])
    text = capsys.readouterr().out
    document = json.loads(text)
    assert (document['format'], document['version'], document['source']) == ('ctbd', 1, 'a.json')
    (page,) = document['pages']
    assert (page['image'], page['width'], page['height']) == ('a.png', 200, 100)
    quad = [[10, 10], [50, 10], [50, 30], [10, 30]]
    assert page['units'][0] == {'polygon': quad, 'text': 'no', 'score': 0.5}
    assert page['blocks'][0] == {
        'indices': [0, 2],
        'lines': [[0], [2]],
        'text': 'no entry',
        'polygon': quad,
        'score': 0.75,
        'confidence': 0.5,
        'role': 'text',
        'heading_level': None,
        'continues': None,
        'break_type': None,
    }
    write_atomic('again.json', text)
    main(['again.json'])
    assert capsys.readouterr().out == LINES


def test_main_sanitizes_control_characters(capsys):
    main([write_result('a\n\x1b.json', UNSAFE_TEXTS), 'b\n\x1b.json'])
    out, err = capsys.readouterr()
    assert (len(out.splitlines()), len(err.splitlines())) == (2, 1)
    assert (out + err).replace('\n', '').replace('\t', '').isprintable()
    main([write_result(texts=UNSAFE_TEXTS), '--json'])
    out = capsys.readouterr().out
    assert out[:-1].isprintable()
    assert [unit['text'] for unit in json.loads(out)['pages'][0]['units']] == UNSAFE_TEXTS


@pytest.mark.parametrize('output_format', ['hocr', 'page'])
def test_markup_output_keeps_order_geometry_and_text(output_format):
    assert (
        main(
            [
                write_result(texts=UNSAFE_TEXTS),
                '-f',
                output_format,
                '-o',
                'out.xml',
                '--image',
                write_image(),
            ]
        )
        == 0
    )
    (page,) = read_pages('out.xml')
    assert page.texts == ['\ufffd[2Jx y z', '\ufffd\u202e\ufffd\ufffd', *UNSAFE_TEXTS[1::2]]
    assert [polygon[::2].ravel().tolist() for polygon in page.polygons] == BOXES[::2] + BOXES[1::2]
    assert (page.scores, page.size, page.image_path) == ([0.5] * 4, (200, 100), 'a.png')


def test_page_xml_output_has_regions_lines_and_reading_order(capsys):
    boxes = [[-3.4, 10, 50, 30], [-3.4, 12, 90, 32], [-3.4, 40, 50, 60], [100, 40, 150, 60]]
    main([write_result(rec_boxes=boxes), '-f', 'page'])
    root = etree.fromstring(capsys.readouterr().out.encode())
    regions = {region.get('id'): region for region in root.iter('{*}TextRegion')}
    ordered = [regions[ref.get('regionRef')] for ref in root.iter('{*}RegionRefIndexed')]
    assert [r.findtext('{*}TextEquiv/{*}Unicode') for r in ordered] == ['no open\nentry', 'daily']
    assert ordered[0].find('{*}Coords').get('points') == '0,10 90,10 90,60 0,60'


def test_multi_page_input_writes_one_file_per_page(capsys):
    write_atomic('two.json', json.dumps([read_json(write_result())] * 2))
    assert main(['two.json', '-f', 'page']) == 1
    assert main(['two.json', '-f', 'page', '-o', 'out', '--overlay', 'out']) == 0
    expected = {
        f'two.json{page}.blocks.{output_format}'
        for page in ('', '-2')
        for output_format in ('xml', 'png')
    }
    assert list_visible_files('out') == expected


def test_image_is_found_by_option_or_name(linker):
    write_image('photos/a.jpg', 210), write_image('photos/b.png', 220)
    main([write_result(), '--image', 'photos/b.png'])
    main([write_result('a.paddle.json'), '--image', 'photos'])
    main([write_result(input_path='photos\\b.png')])
    main([write_result(input_path='gone.png')])
    assert [image.shape[1] for image in linker.images[:3]] == [220, 210, 220]
    assert linker.images[3] is None


def write_two_pages(*image_names):
    pages = [read_json(write_result(input_path=name)) for name in image_names or (None, None)]
    write_atomic('two.json', json.dumps(pages))
    return 'two.json'


@pytest.mark.parametrize(
    'options', [[], ['--image', '.'], ['--image', 'wide.png', '--image', 'wider.png']]
)
def test_pages_are_paired_with_their_images(linker, options):
    source = write_two_pages(write_image('wide.png', 210), write_image('wider.png', 220))
    assert main([source, *options]) == 0
    assert main([source, *options, '--pages', '2']) == 0
    assert [image.shape[1] for image in linker.images] == [210, 220, 220]


def test_pages_naming_one_tiff_get_its_frames(linker, capsys):
    first, second = (Image.new('RGB', (width, 100)) for width in (210, 220))
    first.save('a.tif', save_all=True, append_images=[second])
    assert main([write_two_pages('a.tif', 'a.tif')]) == main(['two.json', '--pages', '2-']) == 0
    assert [image.shape[1] for image in linker.images] == [210, 220, 220]
    assert main([write_two_pages(), '--image', write_image()]) == 1
    assert 'a.png has no page 2' in capsys.readouterr().err


def test_image_smaller_than_units_is_rejected(capsys):
    assert main([write_result(), '--image', write_image(width=60, height=35)]) == 1
    assert 'outside' in capsys.readouterr().err


def test_text_output_separates_pages_with_form_feed(capsys):
    main([write_two_pages()])
    assert capsys.readouterr().out == f'{LINES}\f\n{LINES}'
    main(['two.json', 'a.json'])
    assert capsys.readouterr().out.split('\n')[2:4] == ['two.json\t\f', 'two.json\tno entry']


def test_pages_option_keeps_page_numbers(capsys):
    assert main([write_two_pages(), '--pages', '2,5-7', '-f', 'page', '-o', 'out']) == 0
    assert main(['two.json', '--pages', '2', '-f', 'page', '-o', 'out/one.xml']) == 0
    assert list_visible_files('out') == {'two.json-2.blocks.xml', 'one.xml'}
    assert main(['two.json', '--pages', '3-']) == 1
    assert capsys.readouterr().err == 'error: two.json: no page matches the selection 3-\n'


@pytest.mark.parametrize('pages', ['0', '3-2', '', '1,,2', 'two', '-3'])
def test_pages_option_rejects_invalid_selection(pages, capsys):
    with pytest.raises(SystemExit):
        main(['a.pdf', f'--pages={pages}'])
    assert 'such as 1-3,7,10-' in capsys.readouterr().err


def test_lang_option_reaches_ocr_for_images_and_pdfs(monkeypatch, capsys):
    def recognize_image(image, lang, detector, lines_only):
        corners = np.array([[1.0, 1], [9, 1], [9, 5], [1, 5]])
        return Page([corners], [lang], size=(image.shape[1], image.shape[0]))

    monkeypatch.setattr('ctbd_mm.io.ocr.recognise', recognize_image)
    monkeypatch.setattr('ctbd_mm.io.ocr.check_language', str)
    scan = Image.effect_noise((200, 100), 50)
    scan.save('a.pdf', save_all=True, append_images=[scan, scan])
    assert main([write_image(), '--lang', 'ru']) == 0
    assert main(['a.pdf', '--lang', 'ko', '--pages', '2-', '--overlay', 'seen']) == 0
    assert capsys.readouterr().out == 'ru\nko\n\f\nko\n'
    assert list_visible_files('seen') == {'a.pdf-2.blocks.png', 'a.pdf-3.blocks.png'}


def test_unknown_language_is_reported_once(capsys):
    assert main([write_image(), write_image('b.png'), '--lang', 'klingon']) == 2
    assert capsys.readouterr().err.count('\n') == 1


def test_image_is_accepted_if_scaled_and_rejected_if_rotated(capsys):
    shape = {'label': 'a', 'points': [[10, 10], [50, 30]]}
    write_atomic('a.json', json.dumps({'shapes': [shape], 'imageWidth': 200, 'imageHeight': 100}))
    main(['a.json', '--json', '--image', write_image(width=400, height=200)])
    assert json.loads(capsys.readouterr().out)['pages'][0]['units'][0]['polygon'][2] == [100, 60]
    assert main(['a.json', '--image', write_image(width=100, height=200)]) == 1
    assert 'page size is 200 x 100, but a.png is 100 x 200' in capsys.readouterr().err


def test_overlay_tints_only_units():
    main([write_result(), '--image', write_image(), '--overlay', 'seen.png'])
    overlay = load_image('seen.png')
    assert overlay[90, 180].tolist() == [200] * 3
    assert len({tuple(overlay[y, x]) for y, x in [(90, 180), (14, 14), (14, 104)]}) == 3


def test_outputs_replace_neither_inputs_nor_each_other(capsys):
    write_result(input_path=write_image())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(['a.json', '--json', '-o', 'a.json']) == 2
    assert main(['a.json', '--overlay', 'a.png', '--overwrite']) == 2
    assert main(['a.json', '-f', 'labelme', '-o', '.', '--overwrite']) == 1
    assert capsys.readouterr().err.count('would replace an input') == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert (
        main([write_result('x/1.json'), write_result('y/1.json', list('abcd')), '-o', 'out']) == 0
    )
    assert Path('out/x/1.json.blocks.txt').read_text() == LINES
    assert Path('out/y/1.json.blocks.txt').read_text() == 'a c\nb d\n'
    assert main(['x', 'y', '-o', 'one.txt']) == 2
    assert main(['x', '-o', 'one.png', '--overlay', 'one.png']) == 2


def test_second_run_skips_earlier_outputs():
    write_result('in/a.json')
    for _ in range(2):
        assert main(['in', '-o', 'in', '--overlay', 'in']) == 0
    assert len(list_visible_files('in')) == 3


def test_labelme_output_keeps_existing_files_without_overwrite(capsys):
    command = [
        write_result(),
        '--image',
        write_image('photos/p.png'),
        '-f',
        'labelme',
        '-o',
        'labels',
    ]
    assert main(command) == 0
    written = read_json('labels/p.json')
    assert written['imagePath'] == '../photos/p.png'
    labels = [(shape['label'], shape['group_id']) for shape in written['shapes']]
    assert labels == [('no', 0), ('entry', 0), ('open', 1), ('daily', 1)]
    write_atomic('labels/p.json', '{"shapes": []}')
    assert main(command) == 0
    assert main(['photos', '-f', 'labelme', '-o', 'labels']) == 0
    assert read_json('labels/p.json') == {'shapes': []}
    assert capsys.readouterr().err.count('kept 1 existing') == 2
    main([*command, '--overwrite'])
    assert read_json('labels/p.json') == written


def test_photo_with_exif_rotation_is_read_upright(capfd):
    pytest.importorskip('rapidocr')
    upright = Image.new('RGB', (300, 260), 'white')
    ImageDraw.Draw(upright).text((20, 20), 'GARDEN', 'black', ImageFont.load_default(48))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save('a.jpg', exif=exif)
    assert main(['a.jpg', '--json']) == 0
    out, err = capfd.readouterr()
    (unit,) = json.loads(out)['pages'][0]['units']
    assert (unit['text'], err) == ('GARDEN', '')
    np.testing.assert_allclose(np.mean(unit['polygon'], 0), [115, 50], atol=15)


@pytest.mark.parametrize(
    ('arguments', 'unneeded'),
    [
        (['--help'], {'numpy', 'PIL', 'torch'}),
        (['empty.txt'], {'torch', 'cv2', 'lxml', 'rapidocr', 'mmengine', 'shapely'}),
    ],
)
def test_main_imports_only_required_modules(arguments, unneeded):
    write_atomic('empty.txt', '')
    command = [sys.executable, '-X', 'importtime', '-m', 'ctbd_mm.cli.ctbd', *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition('|')[2].strip() for line in log.splitlines()}
    assert 'argparse' in imported and not imported & unneeded
