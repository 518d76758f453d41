"""The `ctbd` command from start to exit, and its readers on a large page."""

import atexit
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Options, Row, Work, build_command_work
from ctbd_mm.io.readers import read_pages

CTBD = sys.executable, '-m', 'ctbd_mm.cli.ctbd'


def _write_results(file_count: int, word_count: int) -> Path:
    """Write a temporary directory of EasyOCR results, with ten words on each line."""
    positions = ((70 * (index % 10), 30 * (index // 10)) for index in range(word_count))
    units = [
        [[[x, y], [x + 60, y], [x + 60, y + 20], [x, y + 20]], 'word', 0.9] for x, y in positions
    ]
    directory = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, directory)
    for number in range(file_count):
        (directory / f'{number}.json').write_text(json.dumps(units))
    return directory


def _prepare_ctbd(
    file_count: int, word_count: int, checkout: Path = Path(__file__).parents[2]
) -> Work:
    """Run the `ctbd` that a checkout declares, as its installed script would."""
    scripts = (checkout / 'pyproject.toml').read_text()
    module = re.findall(r'^ctbd = "([\w.]+):main"', scripts, re.M)
    program = f'import sys; sys.path[0] = sys.argv.pop(1); import {module[0]} as m; exit(m.main())'
    return build_command_work(
        sys.executable, '-c', program, checkout, _write_results(file_count, word_count)
    )


def build_rows(options: Options) -> Iterator[Row]:
    """Start-up, and then the cost of each further file."""
    yield Row(
        'ctbd --help',
        lambda: build_command_work(*CTBD, '--help'),
        lambda: build_command_work(sys.executable, '-c', 'pass'),
        'python -c pass',
    )
    for file_count, word_count in (1, 30), (1, 500), (500, 30):
        name = f'ctbd on {file_count} result file(s) of {word_count} words'
        ours = partial(_prepare_ctbd, file_count, word_count)
        if options.baseline:
            yield Row(name, ours, partial(ours, options.baseline), 'the baseline')
        else:
            yield Row(
                name,
                ours,
                partial(build_command_work, sys.executable, '-c', 'import numpy'),
                'import numpy',
            )
    yield Row(
        'read a result file of 20,000 words',
        lambda: partial(read_pages, _write_results(1, 20_000) / '0.json'),
    )
