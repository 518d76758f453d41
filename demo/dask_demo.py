"""Run `ctbd` on an archive with Dask. Every machine needs the same paths to both directories.

python demo/dask_demo.py tcp://head:8786 archive/ pages/ --format page
"""

import argparse
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

from distributed import Client, as_completed

from ctbd_mm.cli.console import report_skipped
from ctbd_mm.cli.link import find_inputs


def run_ctbd(files: list[Path], out: Path, options: list[str]) -> tuple[int, list[str]]:
    """Return the exit code and the errors. `--resume` makes a retried task idempotent."""
    command = [sys.executable, '-m', 'ctbd_mm.cli.ctbd', *map(str, files), '--out', f'{out}/']
    process = subprocess.run([*command, '--resume', *options], capture_output=True, text=True)
    return process.returncode, [line for line in process.stderr.splitlines() if 'error:' in line]


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument('scheduler', help="the address of a Dask cluster's scheduler")
    parser.add_argument('archive', type=Path)
    parser.add_argument('out', type=Path)
    parser.add_argument('options', nargs=argparse.REMAINDER, help="ctbd's own options")
    parser.add_argument('--files-per-task', type=int, default=200)
    args = parser.parse_args(argv)

    archive, out, task_size = args.archive.absolute(), args.out.absolute(), args.files_per_task
    files_by_directory: dict[Path, list[Path]] = defaultdict(list)
    skipped: Counter[str] = Counter()
    for path in find_inputs(archive, skipped):
        files_by_directory[out / path.parent.relative_to(archive)].append(path)
    report_skipped(archive, skipped)

    with Client(args.scheduler) as client:
        tasks = [
            client.submit(run_ctbd, files[start : start + task_size], directory, args.options)
            for directory, files in files_by_directory.items()
            for start in range(0, len(files), task_size)
        ]
        failed = False
        for _, (code, errors) in as_completed(tasks, with_results=True):
            failed |= code != 0
            sys.stderr.writelines(f'{line}\n' for line in errors)
    return int(failed)


if __name__ == '__main__':
    sys.exit(main())
