"""Runs the chosen rows of the chosen topics, and prints them as a Markdown table."""

import argparse
import os
import pkgutil
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchmarks.harness import Measurement, Row

TOPICS_DIRECTORY = Path(__file__).parent / 'topics'
_COLUMNS = ('Work', 'Ours', 'Peak', 'Peer', 'Time', 'Peak', 'Ratio', 'Note')


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    topics = [module.name for module in pkgutil.iter_modules([str(TOPICS_DIRECTORY)])]
    parser = argparse.ArgumentParser(description='Time ctbd_mm beside its peers (Linux only).')
    add = parser.add_argument
    add('topics', nargs='*', metavar='TOPIC', help=f'any of {", ".join(topics)} (default: all)')
    add('--rows', default='', metavar='REGEX', help='only the rows whose name matches')
    add('--list', action='store_true', help='name the rows without running them')
    add('--threads', type=int, default=1, help='CPU threads (default: 1)')
    add('--clock', choices=['wall', 'cpu'], default='wall', help='cpu suits a busy machine')
    add('--device', choices=['cpu', 'cuda'], default='cpu')
    add('--repeats', type=int, help="timed repetitions, instead of each row's own number")
    add('--data', type=Path, default=Path('data'), help='directory of data sets (default: data)')
    add('--baseline', type=Path, help='a checkout of another version, to time beside this one')
    args = parser.parse_args(argv)
    if unknown := set(args.topics) - set(topics):
        parser.error(f'unknown topic {min(unknown)}: choose from {", ".join(topics)}')
    if args.threads < 1 or (args.repeats is not None and args.repeats < 1):
        parser.error('--threads and --repeats must be at least 1')
    args.topics = args.topics or topics
    return args


def _format_cells(result: 'Measurement') -> list[str]:
    seconds = result.seconds
    duration = f'{seconds:.2f} s' if seconds >= 0.9995 else f'{seconds * 1000:.3g} ms'
    return [duration, f'{result.peak_bytes / 1e6:.0f} MB']


def _print_line(cells: Sequence[str]) -> None:
    print(f'| {" | ".join(cells)} |', flush=True)


def _print_row(row: 'Row', results: Sequence['Measurement']) -> None:
    peer = [''] * 4
    if row.peer:
        ratio = results[1].seconds / results[0].seconds
        peer = [row.peer_name, *_format_cells(results[1]), f'{ratio:.2f}×']
    _print_line([row.name, *_format_cells(results[0]), *peer, row.note()])


def main(argv: Sequence[str] | None = None) -> None:
    args = _parse_arguments(argv)
    # Set before the libraries load, and inherited by the programs that are timed.
    for library in ('OMP', 'MKL', 'OPENBLAS'):
        os.environ[f'{library}_NUM_THREADS'] = str(args.threads)
    import cv2
    import torch
    from mmengine.logging import MMLogger

    from benchmarks.harness import Options, measure

    if args.device == 'cuda' and not torch.cuda.is_available():
        print('Skipped: there is no GPU.')
        return
    cv2.setNumThreads(args.threads)
    MMLogger.get_instance('mmengine', log_level='ERROR')
    options = Options(args.device, args.clock, args.data, args.baseline and args.baseline.resolve())
    print(
        f'{args.device}, {args.threads} thread(s), {args.clock} time, torch {torch.__version__}\n'
    )
    _print_line(_COLUMNS)
    _print_line(['---'] * len(_COLUMNS))
    for topic in args.topics:
        module = import_module(f'benchmarks.topics.{topic}')
        if args.device == 'cuda' and not getattr(module, 'RUNS_ON_GPU', False):
            continue
        for row in module.build_rows(options):
            if not re.search(args.rows, row.name):
                continue
            if args.list:
                _print_line([row.name])
            else:
                _print_row(row, measure(replace(row, repeats=args.repeats or row.repeats), options))
