"""`ctbd` on a directory of result files: two processes beside one, and a resumed run."""

import atexit
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from benchmarks.harness import Options, Row, Work, build_command_work

FILE_COUNT, WORD_COUNT = 1000, 200


@cache
def _write_archive() -> Path:
    """EasyOCR results of two columns, each page with its own word lengths."""
    directory = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, directory)
    (directory / 'in').mkdir()
    for number in range(FILE_COUNT):
        units = []
        for index in range(WORD_COUNT):
            letters = 5 + (index * 7 + number) % 3
            x, y = 75 * (index % 10) + 60 * (index % 10 > 4), 30 * (index // 10)
            right = x + 9 * letters
            units.append([[[x, y], [right, y], [right, y + 20], [x, y + 20]], 'a' * letters, 0.9])
        (directory / 'in' / f'{number}.json').write_text(json.dumps(units))
    return directory


def _prepare_ctbd(*options: str) -> Work:
    ctbd = sys.executable, '-m', 'ctbd_mm.cli.ctbd'
    return build_command_work(
        *ctbd, _write_archive() / 'in', '--out', _write_archive() / 'out', *options
    )


def build_rows(options: Options) -> Iterator[Row]:
    """Run it on two free cores, by the wall clock."""
    name = f'{FILE_COUNT:,} result files of {WORD_COUNT} words'
    jobs = partial(_prepare_ctbd, '--jobs')
    yield Row(f'{name}, --jobs 2', partial(jobs, '2'), partial(jobs, '1'), '--jobs 1', 2, False)
    yield Row(f'{name}, all finished, --resume', partial(_prepare_ctbd, '--resume'))
