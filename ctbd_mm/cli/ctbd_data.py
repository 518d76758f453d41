"""The `ctbd-data` command's arguments: generate, check and convert data sets."""

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from ctbd_mm.cli.ctbd import run_command
from ctbd_mm.cli.options import make_range_parser


def build_parser() -> argparse.ArgumentParser:
    """Return the arguments of `ctbd-data`."""
    parser = argparse.ArgumentParser(
        prog='ctbd-data', description='Make and check data sets with block labels.'
    )
    commands = parser.add_subparsers(dest='command', required=True)
    count = make_range_parser(int, 0, 10**6)

    def add_command(name: str, summary: str) -> Callable[..., argparse.Action]:
        return commands.add_parser(name, help=summary, description=summary).add_argument

    add = add_command('generate', 'draw a data set of small labelled scenes')
    add('out', type=Path, metavar='DIRECTORY')
    add('--train', type=count, default=1000, metavar='N', help='training images (default: 1000)')
    add('--val', type=count, default=100, metavar='N', help='validation images (default: 100)')
    add(
        '--size',
        type=make_range_parser(int, 128, 4096),
        default=256,
        metavar='PIXELS',
        help='side of each image (default: 256)',
    )
    add('--seed', type=count, default=0, metavar='N', help='the same seed draws the same scenes')
    add(
        '--units',
        choices=['words', 'characters'],
        default='words',
        help='what a unit is (default: words)',
    )

    add = add_command('check', 'validate a data set, print its statistics and draw samples')
    add(
        'data',
        type=Path,
        metavar='DATA',
        help='a directory with train.json and val.json, or one file',
    )
    add('--draw', type=Path, metavar='DIRECTORY', help='draw samples into this directory')
    add('--samples', type=count, default=8, metavar='N', help='samples of each split (default: 8)')

    add = add_command('convert', 'turn label files into a data set, or into LabelMe files')
    add(
        'format',
        choices=[
            'labelme',
            'page',
            'maptext',
            'hiertext',
            'funsd',
            'mmocr',
            'icdar2015',
            'totaltext',
            'ctw1500',
            'ctbd',
        ],
        help='the format of the inputs; ctbd is our own',
    )
    add('inputs', nargs='+', type=Path, metavar='INPUT', help='a label file or a directory of them')
    add('-o', '--out', type=Path, required=True, metavar='DIRECTORY', help='where to write')
    add('--to', choices=['ctbd', 'labelme'], default='ctbd', help='what to write (default: ctbd)')
    add(
        '--images',
        type=Path,
        metavar='DIRECTORY',
        help='where the images are, if not where the labels say',
    )
    add(
        '--val-fraction',
        type=make_range_parser(float, 0, 1),
        default=0.2,
        metavar='RATIO',
        help='ratio of the images that goes to val.json (default: 0.2)',
    )
    add('--split', choices=['train', 'val', 'test'], help='write all images to this one file')
    add('--link', action='store_true', help="replace the blocks with the linker's proposal")
    add('--checkpoint', type=Path, metavar='FILE', help='weights for --link')
    add('--overwrite', action='store_true', help='replace files of the format that is written')
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run `ctbd-data` and return its exit code."""
    args = build_parser().parse_args(argv)
    return run_command(lambda: import_module(f'ctbd_mm.cli.{args.command}').run(args))


if __name__ == '__main__':
    sys.exit(main())
