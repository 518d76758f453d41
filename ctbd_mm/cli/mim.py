"""The command lines of ``tools/train.py`` and ``tools/test.py``.

mim runs ``train.py -h`` before every training, so nothing heavy is imported until the
arguments are parsed.
"""

import argparse
import ctypes
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ctbd_mm.errors import InputError

if TYPE_CHECKING:
    from mmengine.config import Config


def _build_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add('config', help='a config file')
    add(
        '--data-root', metavar='DIR', help='a directory with train.json and val.json (or test.json)'
    )
    add('--work-dir', metavar='DIR', help='for logs and checkpoints (default: work_dirs/CONFIG)')
    add(
        '--given-units',
        action='store_true',
        help='link the ground-truth units instead of detections',
    )
    add(
        '--amp',
        nargs='?',
        const='auto',
        choices=['auto', 'bf16', 'fp16'],
        help='mixed precision; auto is bf16, or fp16 on a GPU without it',
    )
    add(
        '--cfg-options',
        nargs='+',
        action='extend',
        default=[],
        metavar='KEY=VALUE',
        help='change config entries, such as train_dataloader.batch_size=2',
    )
    add('--launcher', choices=['none', 'pytorch', 'slurm'], default='none')
    add('--local_rank', '--local-rank', type=int, default=0, help=argparse.SUPPRESS)
    return parser


def _load_config(parser: argparse.ArgumentParser, args: argparse.Namespace) -> 'Config':
    from mmengine.config import DictAction

    from ctbd_mm.engine.amp import enable_amp
    from ctbd_mm.engine.overrides import load_config

    for option in args.cfg_options:
        if '=' not in option:
            raise InputError(f'--cfg-options takes KEY=VALUE, not {option!r}')
    parsed = argparse.Namespace()
    DictAction([], 'options')(parser, parsed, args.cfg_options)
    cfg = load_config(
        args.config,
        data_root=args.data_root,
        work_dir=args.work_dir,
        given_units=args.given_units,
        cfg_options=parsed.options,
    )
    cfg.launcher = args.launcher
    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    if args.amp:
        enable_amp(cfg, args.amp)
    return cfg


def _reuse_freed_memory() -> None:
    """glibc returns a step's memory to the system, and a tenth of the next goes on page faults."""
    if platform.libc_ver()[0] == 'glibc':
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 1024**3)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 1024**2)


@contextmanager
def _exit_on_bad_input() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        # An error from a dataloader's worker comes with its traceback in front.
        cause = str(error).strip().rpartition(f'{InputError.__module__}.InputError: ')[2]
        sys.exit(f'error: {cause}')


def train_main(argv: Sequence[str] | None = None) -> None:
    parser = _build_parser('Train a model of ctbd_mm.')
    parser.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        metavar='FILE',
        help="continue from FILE, or from the work directory's last complete checkpoint",
    )
    parser.add_argument(
        '--overwrite', action='store_true', help="replace another run's checkpoints"
    )
    args = parser.parse_args(argv)
    from ctbd_mm.engine.jobs import run_training

    _reuse_freed_memory()
    with _exit_on_bad_input():
        run_training(_load_config(parser, args), args.resume, args.overwrite)


def evaluate_main(argv: Sequence[str] | None = None) -> None:
    parser = _build_parser('Test a model of ctbd_mm.')
    parser.add_argument(
        'checkpoint',
        help='a .pth or .safetensors file, or "none" if the model has no weights or its config '
        'names them all',
    )
    parser.add_argument(
        '--show-dir', metavar='DIR', help='draw the ground truth beside the prediction'
    )
    args = parser.parse_args(argv)
    from ctbd_mm.engine.jobs import run_test

    checkpoint = None if args.checkpoint.lower() == 'none' else args.checkpoint
    with _exit_on_bad_input():
        run_test(_load_config(parser, args), checkpoint, args.show_dir)
