"""`ctbd` replaces only what it may, and reports every file that it skips."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from command_files import LINES, list_visible_files, snapshot, write_image, write_result
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.cli.ctbd import main
from ctbd_mm.errors import InputError
from ctbd_mm.io.files import read_json, write_atomic
from ctbd_mm.io.manifest import TEXT, OutputManifest

pytestmark = pytest.mark.usefixtures('linker')


@pytest.fixture
def assert_rejected(capsys):
    """Run a command that must fail without changing any file, and return its error line."""

    def assert_rejected(*arguments, code=2):
        capsys.readouterr()
        before = snapshot()
        assert main(arguments) == code
        assert snapshot() == before
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return assert_rejected


@pytest.mark.parametrize('options', [[], ['--overwrite']])
def test_overlay_does_not_replace_image(assert_rejected, linker, options):
    assert 'a.png exists' in assert_rejected(write_result(), '--overlay', write_image(), *options)
    assert 'a.png exists' in assert_rejected('--overlay', 'a.png', write_image('b.png'), *options)
    assert not linker.batches


@pytest.mark.parametrize('options', [[], ['--overwrite']])
@pytest.mark.parametrize('output_format', ['text', 'json', 'hocr', 'page'])
def test_other_formats_do_not_replace_labels(assert_rejected, output_format, options):
    write_atomic('sign.json', '{"shapes": []}')
    line = assert_rejected(write_result(), '-f', output_format, '-o', 'sign.json', *options)
    assert 'sign.json exists and is not' in line and '--overwrite' not in line


@pytest.mark.parametrize('options', [[], ['--overwrite']])
@pytest.mark.parametrize('source', ['a.png', '.'])
def test_labels_do_not_replace_ocr_result(assert_rejected, source, options):
    write_image(), write_result()
    line = assert_rejected(source, '-f', 'labelme', '-o', '.', *options)
    assert 'a.json' in line and '--overwrite' not in line


def test_conflict_on_later_page_writes_no_page(assert_rejected):
    write_atomic('two.json', json.dumps([read_json(write_result())] * 2))
    write_atomic('letter-2.xml', '<letter/>')
    assert 'letter-2.xml exists' in assert_rejected(
        'two.json', '-f', 'page', '-o', 'letter.xml', code=1
    )


@pytest.mark.parametrize('output_format', ['text', 'json', 'hocr', 'page'])
def test_output_of_other_input_needs_overwrite(assert_rejected, output_format):
    write_result('1932/p1.json'), write_result('1933/p0.json'), write_result('1933/p1.json')
    options = ['-f', output_format, '-o', 'out', '--overlay', 'out']
    assert main(['1932', *options]) == 0
    write_result('1932/p1.json', list('abcd'))
    assert main(['1932/p1.json', *options]) == 0
    assert 'is the output of 1932/p1.json' in assert_rejected('1933', *options)
    assert main(['1933', *options, '--overwrite']) == 0


@pytest.mark.parametrize('output_format', ['text', 'json', 'hocr', 'page'])
def test_edited_output_needs_overwrite(assert_rejected, output_format):
    command = [write_result(), '-f', output_format, '-o', 'out']
    main(command)
    (output,) = Path('out').glob('a.*')
    output.write_text(output.read_text().replace('entry', 'exit'))
    assert '--overwrite replaces it' in assert_rejected(*command)
    assert '--overwrite replaces it' in assert_rejected(*command, '--resume')
    assert main([*command, '--overwrite']) == 0 and 'entry' in output.read_text()


def test_page_selection_does_not_replace_other_selection(assert_rejected):
    write_atomic('two.json', json.dumps([read_json(write_result())] * 2))
    first = ['two.json', '-o', 'out', '--pages', '1']
    assert main(first) == main(first) == 0
    assert 'is the output of two.json, pages 1' in assert_rejected(*first[:-1], '2')
    assert main(first[:-2]) == 0
    assert 'is the output of two.json;' in assert_rejected(*first)


def test_symlinked_manifest_is_not_written():
    write_atomic('out/mine.txt', 'mine')
    os.symlink('mine.txt', 'out/.ctbd-outputs')
    assert main([write_result(), '-o', 'out']) == 0
    assert Path('out/mine.txt').read_text() == 'mine'


def test_inputs_and_outputs_can_move_together():
    assert main([write_result('old/in/a.json'), '-o', 'old/out']) == 0
    shutil.move('old', 'new')
    assert main(['new/in', '-o', 'new/out']) == 0


def test_replacement_keeps_permissions_and_symlink():
    Path('private.txt').touch(0o600)
    os.symlink('private.txt', 'link.txt')
    assert main([write_result(), '-o', 'link.txt']) == main(['a.json', '-o', 'link.txt']) == 0
    assert Path('private.txt').read_text() == LINES and os.path.islink('link.txt')
    assert os.stat('private.txt').st_mode & 0o777 == 0o600


@pytest.mark.parametrize('name', ['2027.01.04/', '2027.01.04', 'run.old/'])
def test_output_directory_name_may_contain_dots(name):
    assert main([write_result(), '-o', name]) == 0
    assert list_visible_files(name) == {'a.json.blocks.txt'}


def test_symlink_loop_gives_one_error_line(assert_rejected):
    os.symlink('loop', 'loop')
    assert 'symbolic links' in assert_rejected('loop', code=1)
    for option in '--out', '--overlay', '--image':
        assert 'loop' in assert_rejected(write_result(), option, 'loop')
    assert 'loop' in assert_rejected(
        'a.json', '--image', write_image(), '-f', 'labelme', '-o', 'loop'
    )


def test_directory_search_follows_symlinks_and_counts_skipped_files(capsys):
    write_result('in/a.CSV'), write_result('in/b.jsonl'), write_result('elsewhere/c.json')
    for name in 'notes.docx', 'more.docx', '.hidden.json', 'a.blocks.txt':
        write_atomic(f'in/{name}', 'x')
    for name, target in {'linked': '../elsewhere', 'self': '.', 'up': '..', 'x': 'x'}.items():
        os.symlink(target, f'in/{name}')
    assert main(['in']) == 0
    out, err = capsys.readouterr()
    read = [line.partition('\t')[0] for line in out.splitlines()[::2]]
    assert read == ['in/a.CSV', 'in/b.jsonl', 'in/linked/c.json']
    assert err == (
        'in: skipped 7 file(s): 2 of type .docx, 2 linked back or twice, 1 hidden, '
        '1 broken link or device, 1 written by ctbd\n'
    )


@pytest.mark.parametrize('name', ['a.pdf', 'a.HEIC'])
def test_directory_search_includes_pdf_and_heic(name, capsys):
    write_atomic(f'in/{name}', 'broken')
    assert main(['in']) == 1
    assert capsys.readouterr().err.startswith(f'error: in/{name}: ')


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(['user', 'a', 'b']), st.sampled_from('xy')), max_size=8))
def test_manifest_lets_only_last_writer_replace_file(steps):
    with tempfile.TemporaryDirectory() as directory:
        owners = {}
        for number, (writer, name) in enumerate(steps):
            target = Path(directory, f'{name}.txt')
            try:
                if writer == 'user':
                    target.write_text(str(number))
                else:
                    OutputManifest().write(target, Path(writer), TEXT, str(number))
            except InputError:
                assert owners[name][0] != writer
            else:
                assert writer == 'user' or owners.get(name, (writer,))[0] == writer
                owners[name] = writer, str(number)
            assert target.read_text() == owners[name][1]


def test_manifest_with_reworded_label_accepts_own_output(tmp_path):
    target, source = tmp_path / 'a.txt', tmp_path / 'a.tsv'
    OutputManifest().write(target, source, TEXT, 'first')
    assert json.loads((tmp_path / '.ctbd-outputs').read_text())['kind'] == 'a .txt file'
    OutputManifest().write(target, source, TEXT._replace(label='plain text'), 'second')
    assert target.read_text() == 'second'


@pytest.mark.parametrize(
    ('name', 'content'),
    [
        ('index.csv', b'file,title\na.json,Gate\n'),
        ('index.csv', 'fichier;titre\na.json;Entrée\n'.encode('cp1252')),
        ('index.csv', '[id],[title]\n'.encode('utf-16')),
        ('index.csv', b''),
        ('README.txt', b'(c) The archive\n'),
        ('index.html', b'<html><body>Scans</body></html>'),
    ],
)
def test_directory_search_skips_unrelated_file(name, content, capsys):
    write_result('in/a.json')
    write_atomic(f'in/{name}', content)
    assert main(['in', '-o', 'out']) == 0
    assert 'skipped 1 file(s): 1 of type' in capsys.readouterr().err
    assert list_visible_files('out') == {'a.json.blocks.txt'}
    assert main([f'in/{name}']) == 1


def test_failed_input_keeps_earlier_output(monkeypatch, linker):
    assert main([write_result(), '-o', 'out']) == 0
    monkeypatch.setattr(linker, 'batch', None)
    assert main(['a.json', '-o', 'out']) == 1
    assert Path('out/a.json.blocks.txt').read_text() == LINES
