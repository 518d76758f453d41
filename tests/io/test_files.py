import os

import pytest

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import find_files, make_relative_path, read_json, write_atomic


def test_write_atomic_on_failure_keeps_original_and_no_temporary_file(tmp_path, monkeypatch):
    target = tmp_path / 'new' / 'a.txt'
    write_atomic(target, 'é')

    def raise_disk_full(_):
        raise OSError('disk raise_disk_full')

    monkeypatch.setattr(os, 'fsync', raise_disk_full)
    with pytest.raises(OSError, match='disk raise_disk_full'):
        write_atomic(target, 'other')
    assert [path.read_bytes() for path in target.parent.iterdir()] == [b'\xc3\xa9']


@pytest.mark.parametrize(
    ('content', 'cause'),
    [
        (b'{"a":\n', 'not valid JSON.*line 2'),
        (b'[' * 200_000, 'nested too deeply'),
        (b'[\n"\xe9"]', 'line 2 is not UTF-8'),
        (b' ' * 300_000, 'larger than the limit of 0.25 MiB'),
    ],
    ids=['cut', 'deep', 'latin-1', 'large'],
)
def test_read_json_error_names_file_and_cause(tmp_path, content, cause):
    (tmp_path / 'a.json').write_bytes(content)
    with pytest.raises(InputError, match=f'a.json: .*{cause}'):
        read_json(tmp_path / 'a.json', max_bytes=2**18)


def test_find_files_sorts_naturally_and_skips_hidden_files(tmp_path):
    for name in '10.png', '2.PNG', 'sub/1.png', '._2.png', '.git/3.png', 'notes.md':
        write_atomic(tmp_path / name, b'')
    paths = [make_relative_path(path, tmp_path) for path in find_files(tmp_path, {'.png'})]
    assert paths == ['2.PNG', '10.png', 'sub/1.png']
