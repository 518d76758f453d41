"""Runs on many files: batching, and `--resume`."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from command_files import LINES, list_visible_files, snapshot, write_image, write_result

from ctbd_mm.cli.ctbd import main
from ctbd_mm.io import manifest
from ctbd_mm.io.files import MANIFEST_NAME, read_json, write_atomic

pytestmark = pytest.mark.usefixtures('linker')


def write_archive(count):
    for number in range(count):
        boxes = [[x, y, x + 40 + number, y + 20] for y in (10, 40) for x in (10, 70 + 9 * number)]
        write_result(
            f'in/{number}.json', [f'{number}{letter}' for letter in 'abcd'], rec_boxes=boxes
        )


def pop_linked_numbers(linker):
    """Return the numbers of the files that were linked since the last call."""
    numbers = [int(page.texts[0][:-1]) for batch in linker.batches for page in batch]
    linker.batches.clear()
    return numbers


def test_small_files_share_a_batch(linker):
    write_archive(5)
    assert main(['in']) == 0
    assert [len(batch) for batch in linker.batches] == [5]


def test_linker_error_affects_only_its_page(linker, monkeypatch, capsys):
    def batch(pages, images, link=linker.batch):
        if any(page.texts[0] == '1a' for page in pages):
            raise MemoryError
        return link(pages, images)

    monkeypatch.setattr(linker, 'batch', batch)
    write_archive(3)
    assert main(['in', '-o', 'out']) == 1
    assert capsys.readouterr().err == 'error: in/1.json: page 1: MemoryError()\n'
    assert list_visible_files('out') == {'0.json.blocks.txt', '2.json.blocks.txt'}


def test_resume_after_interrupt_skips_finished_inputs(linker, monkeypatch, capsys):
    def write(path, *args, **options):
        if path.name == '2.json.blocks.png':
            raise KeyboardInterrupt
        write_atomic(path, *args, **options)

    write_archive(4)
    command = ['in', '-o', 'out', '--overlay', 'seen', '--resume']
    with monkeypatch.context() as patch:
        patch.setattr(manifest, 'write_atomic', write)
        assert main(command) == 130
    with open(f'out/{MANIFEST_NAME}', 'a') as file:
        file.write('{"source": "trunc')
    pop_linked_numbers(linker)
    assert main(command) == 0
    assert (
        pop_linked_numbers(linker) == [2, 3]
        and len(list_visible_files('out')) == len(list_visible_files('seen')) == 4
    )
    assert capsys.readouterr().err == '2 of 4 inputs were finished earlier\n'
    assert main(command) == 0 and pop_linked_numbers(linker) == []


def test_resume_repeats_changed_input_output_or_option(linker):
    write_archive(3)
    command = ['in', '-o', 'out', '--resume']
    main(command)
    pop_linked_numbers(linker)
    os.remove('out/1.json.blocks.txt')
    write_result('in/2.json')
    assert main(command) == 0
    assert [len(batch) for batch in linker.batches] == [2]
    assert Path('out/2.json.blocks.txt').read_text() == LINES
    assert main([*command, '--checkpoint', write_result('weights')]) == 0
    assert len(linker.batches[-1]) == 3


def test_dask_demo_writes_same_files_as_ctbd(capsys):
    distributed = pytest.importorskip('distributed')
    from demo import dask_demo

    write_archive(3)
    write_result('in/1932/0.json')
    write_atomic('in/bad.json', '{')
    subprocess.run(
        [sys.executable, '-m', 'ctbd_mm.cli.ctbd', 'in', '-o', 'sequential', '-f', 'hocr']
    )
    loopback = dict(host='127.0.0.1', dashboard_address='127.0.0.1:0', protocol='tcp')
    with distributed.LocalCluster(n_workers=2, processes=False, **loopback) as cluster:
        options = [
            '--files-per-task',
            '2',
            cluster.scheduler_address,
            'in',
            'distributed_files',
            '-f',
            'hocr',
        ]
        assert dask_demo.main(options) == 1
    assert 'bad.json: not valid JSON' in capsys.readouterr().err
    sequential, distributed_files = (
        {path: content for path, content in snapshot(name).items() if path.name != MANIFEST_NAME}
        for name in ('sequential', 'distributed_files')
    )
    assert distributed_files == sequential and len(distributed_files) == 4


@pytest.mark.parametrize('options', [[], ['--image', 'in/a.png'], ['--image', 'in']])
def test_resume_repeats_input_whose_image_changed(linker, options):
    command = [write_result('in/a.json', input_path='a.png'), '-o', 'out', '--resume', *options]
    write_image('in/a.png')
    assert main(command) == main(command) == 0
    write_image('in/a.png', width=210)
    assert main(command) == main(command) == 0
    assert [image.shape[1] for image in linker.images] == [200, 210]


def test_resume_repeats_input_whose_named_image_appeared(linker):
    command = [write_result(input_path='scans/a.png'), '-o', 'out', '--resume']
    assert main(command) == main(command) == 0
    write_image('a.png')
    assert main(command) == main(command) == 0
    assert [image is None for image in linker.images] == [True, False]


def test_page_error_outputs_other_pages_and_is_never_finished(linker, capsys):
    pages = [read_json(write_result(input_path=name)) for name in ('a.png', 'b.png', 'c.png')]
    write_atomic('three.json', json.dumps(pages))
    write_image('scans/a.png'), write_image('scans/c.png')
    for _ in range(2):
        assert main(['three.json', '--image', 'scans', '-o', 'out', '--resume']) == 1
        assert capsys.readouterr().err == 'error: three.json: page 2: no image named b.* in scans\n'
    assert Path('out/three.json.blocks.txt').read_text() == '\f\n'.join([LINES] * 3)


def test_manifest_of_earlier_release_identifies_its_outputs():
    digest = hashlib.sha256(b'old\n').hexdigest()
    name, source = 'a.json.blocks.txt', '../a.json'
    entries = [
        {'file': name, 'sha256': digest, 'source': source, 'kind': 'a .txt file', 'pages': ''},
        {'source': source, 'job': '0123456789abcdef', 'files': {name: digest}},
    ]
    write_atomic(f'out/{MANIFEST_NAME}', ''.join(f'{json.dumps(entry)}\n' for entry in entries))
    write_atomic(f'out/{name}', 'old\n')
    assert main([write_result(), '-o', 'out', '--resume']) == 0
    assert Path('out', name).read_text() == LINES
