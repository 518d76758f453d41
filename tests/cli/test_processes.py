"""`ctbd` as real processes: parallel jobs, concurrent runs, kills and closed streams."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from command_files import list_visible_files, snapshot, write_result

from ctbd_mm.io.files import MANIFEST_NAME, write_atomic

COMMAND = [sys.executable, '-m', 'ctbd_mm.cli.ctbd']
KILL_ON_INPUT = """
from ctbd_mm.io import sources
def read_pages(path, read=sources.read_pages):
    if path.stem in ('3', '20'):
        os.kill(os.getpid(), 9)
    return read(path)
sources.read_pages = read_pages
"""
KILL_BEFORE_RENAME = """
def replace(source, target, replace=os.replace):
    if target.name.startswith('2.'):
        os.kill(os.getpid(), 9)
    replace(source, target)
os.replace = replace
"""
# Both runs validate their targets before either writes, and each write is slow.
RENDEZVOUS = """
import glob, time
from ctbd_mm.cli.output_writer import OutputWriter
def write_events(*args, write=OutputWriter.write_events):
    open(f'ready.{os.getpid()}', 'w').close()
    deadline = time.monotonic() + 120
    while len(glob.glob('ready.*')) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    write(*args)
OutputWriter.write_events = write_events
os.replace = lambda *paths, replace=os.replace: time.sleep(0.02) or replace(*paths)
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_patched_command(patch):
    script = f'import os, sys\n{patch}\nfrom ctbd_mm.cli.ctbd import main\nsys.exit(main())'
    return [sys.executable, '-c', script]


def run_ctbd(*arguments, command=COMMAND):
    process = subprocess.run([*command, *arguments], capture_output=True, text=True)
    errors = [line for line in process.stderr.splitlines() if line.startswith('error')]
    return process.returncode, process.stdout, errors


def write_empty_results(directory, count):
    """Results without text need no model, which keeps these tests quick."""
    for number in range(count):
        write_atomic(f'{directory}/{number}.json', '[]')


def test_jobs_change_neither_output_nor_order():
    for number in range(30):
        boxes = [[x, y, x + 40 + number, y + 20] for y in (10, 40) for x in (10, 70 + 9 * number)]
        write_result(f'in/{number}.json', rec_boxes=boxes)
    write_atomic('in/7.json', '{')
    code, output, errors = run_ctbd('in', '--json')
    assert (code, output.count('\n'), len(errors)) == (1, 29, 1)
    assert run_ctbd('in', '--json', '--jobs', '3') == (code, output, errors)
    assert run_ctbd('in', '-o', 'one') == run_ctbd('in', '-o', 'two', '-j', '2')
    assert snapshot('one') == snapshot('two')


def test_killed_worker_loses_only_its_input():
    write_empty_results('in', 30)
    command = make_patched_command(KILL_ON_INPUT)
    code, output, errors = run_ctbd('in', '--json', '-j', '2', command=command)
    sources = [json.loads(line)['source'] for line in output.splitlines()]
    assert sources == [f'in/{number}.json' for number in range(30) if number not in (3, 20)]
    assert code == 1 and errors == [
        f'error: in/{number}.json: its worker process was killed by signal 9 (out of memory?)'
        for number in (3, 20)
    ]


def test_resume_after_kill_removes_temporary_file():
    write_empty_results('in', 4)
    arguments = 'in', '--json', '-o', 'out', '--resume'
    assert run_ctbd(*arguments, command=make_patched_command(KILL_BEFORE_RENAME))[0] == -9
    assert len(os.listdir('out')) == 4 and len(list_visible_files('out')) == 2
    assert run_ctbd(*arguments)[0] == 0
    assert set(os.listdir('out')) == {MANIFEST_NAME, *(f'{n}.json.blocks.json' for n in range(4))}


def test_concurrent_runs_do_not_overwrite_each_other():
    processes = {}
    for directory in 'a', 'b':
        write_empty_results(directory, 20)
        command = [*make_patched_command(RENDEZVOUS), directory, '--json', '-o', 'out']
        processes[directory] = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    logs = {directory: process.communicate()[1] for directory, process in processes.items()}
    for number in range(20):
        owner = json.loads(Path(f'out/{number}.json.blocks.json').read_text())['source']
        for directory, log in logs.items():
            source = f'{directory}/{number}.json'
            assert (f'error: {source}: ' in log) == (source != owner)
    assert all(
        ' is the output of ' in line
        for log in logs.values()
        for line in log.splitlines()
        if 'error' in line
    )


@pytest.mark.parametrize(
    ('arguments', 'expected_code', 'expected_error'),
    [
        ('>&-', 2, 'error: standard output is closed: redirect it, or pass --out\n'),
        ('--out out >&-', 0, ''),
        ('--out out <&- >&- 2>&-', 0, ''),
        ('missing.json --out out 2>&-', 1, ''),
        ('>/dev/full', 2, 'error: [Errno 28] No space left on device\n'),
    ],
)
def test_unusable_standard_stream_gives_no_traceback(arguments, expected_code, expected_error):
    write_empty_results('in', 1)
    command = ['sh', '-c', f'"$@" --json in {arguments}', 'sh', *COMMAND]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (expected_code, expected_error)
    assert process.stdout == ''
    assert Path('out/0.json.blocks.json').exists() == ('--out' in arguments)


def test_closed_pipe_exits_quietly():
    write_empty_results('in', 1)
    read_end, write_end = os.pipe()
    os.close(read_end)
    process = subprocess.run([*COMMAND, 'in', '--json'], stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (process.returncode, process.stderr) == (141, b'')


def test_dash_reads_standard_input():
    process = subprocess.run([*COMMAND, '-', '--json'], input=b'[null, null]', capture_output=True)
    assert [page['number'] for page in json.loads(process.stdout)['pages']] == [1, 2]
