"""The `ctbd` command's arguments. Slow imports are deferred until they are parsed."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ctbd_mm import __version__
from ctbd_mm.cli.console import format_error, needs_full_install, report
from ctbd_mm.cli.options import Destination, make_range_parser, parse_page_numbers
from ctbd_mm.errors import InputError

_EXAMPLES = """\
examples:
  ctbd photo.jpg                             one line for each block
  ctbd page.hocr --image page.png --json     units, polygons and scores
  ctbd book.pdf --pages 1-3,7
  ctbd book.pdf --format markdown --skip page_header,page_footer
  ctbd scans/ --format page --out pages/     a PAGE XML file for each scan
  ctbd archive/ --out texts/ --jobs 8 --resume
  ctbd photos/ --format labelme --out labels/

exit code: 0 success; 1 some inputs or pages failed, the rest were output; 2 nothing was started"""


def build_parser() -> argparse.ArgumentParser:
    """Build the argument parser of `ctbd`."""
    parser = argparse.ArgumentParser(
        prog='ctbd',
        description='Turn images, PDFs and OCR results into blocks of text in reading order.',
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        'inputs',
        nargs='+',
        type=lambda text: Path('/dev/stdin' if text == '-' else text),
        metavar='INPUT',
        help='an image, a PDF, a directory, or a result of Tesseract (TSV, hOCR, ALTO), RapidOCR, '
        'EasyOCR, PaddleOCR, docTR, MMOCR, AWS Textract, Google Vision or Azure, a LabelMe file '
        'or PAGE XML; - is standard input',
    )
    add(
        '-f',
        '--format',
        choices=['text', 'markdown', 'json', 'hocr', 'page', 'labelme'],
        default='text',
        help='the output format (default: text)',
    )
    add('--json', dest='format', action='store_const', const='json', help='short for --format json')
    add(
        '--skip',
        action='append',
        default=[],
        metavar='ROLES',
        help='omit these roles from text or Markdown, such as page_header,page_footer',
    )
    add(
        '-o',
        '--out',
        type=Destination.parse,
        metavar='PATH',
        help='write to this directory, or to this file if it has a suffix, instead of printing',
    )
    add(
        '--overlay',
        type=Destination.parse,
        metavar='PATH',
        help='also draw the blocks, into this directory or this .png or .jpg file',
    )
    add(
        '--image',
        type=Path,
        action='append',
        default=[],
        metavar='PATH',
        help='the image of a result file (repeat it for each page), or a directory of images '
        'with matching names',
    )
    add('--lang', metavar='CODE', help='the language of the text in images, such as ru or ko')
    add(
        '--ocr',
        choices=['auto', 'always', 'never'],
        default='auto',
        help='when to recognize a PDF: where its text layer is incomplete (default), always, '
        'or never',
    )
    add(
        '--pages',
        type=parse_page_numbers,
        metavar='LIST',
        help='only these pages of each input, such as 1-3,7,10-',
    )
    add(
        '--checkpoint',
        type=Path,
        metavar='FILE',
        help='linker weights to use instead of the bundled ones',
    )
    add(
        '--role-checkpoint',
        type=Path,
        metavar='FILE',
        help='role classifier weights to use instead of the bundled ones',
    )
    add(
        '--table-checkpoint',
        type=Path,
        metavar='FILE',
        help='table recognizer weights to use instead of the bundled ones',
    )
    add(
        '--detector',
        type=Path,
        metavar='FILE',
        help='an exported word detector to use instead of the bundled one',
    )
    add(
        '-j',
        '--jobs',
        type=make_range_parser(int, 1, 1024),
        default=1,
        metavar='N',
        help='process N files at a time, with the same output (default: 1)',
    )
    add('--resume', action='store_true', help='skip the inputs that an earlier run finished')
    add('--overwrite', action='store_true', help='replace files of the format that is written')
    add('--version', action='version', version=f'%(prog)s {__version__}')
    return parser


def run_command(command: Callable[[], int]) -> int:
    """Call `command` and return its exit code. User errors give one line, not a traceback."""
    _reserve_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding='utf-8', errors='replace')  # JSON and XML require UTF-8
    try:
        return command()
    except BrokenPipeError:  # as under `| head`
        _discard_output()
        return 141
    except (InputError, OSError, ModuleNotFoundError) as error:
        if isinstance(error, ModuleNotFoundError) and not needs_full_install(error):
            raise
        report(f'error: {format_error(error)}')
        try:
            print(end='', flush=True)
        except OSError:  # standard output caused the error, as on a full disk
            _discard_output()
        return 2
    except KeyboardInterrupt:
        return 130


def _reserve_closed_streams() -> None:
    """Open the null device on closed standard descriptors, so that no output file gets one."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stderr is None:  # `print(file=None)` would write to standard output
        sys.stderr = open(os.devnull, 'w')  # noqa: SIM115


def _discard_output() -> None:
    """Keep the final flush of standard output from failing again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `ctbd` and return its exit code."""
    parser = build_parser()
    args = parser.parse_intermixed_args(argv)
    if args.format == 'labelme' and not args.out:
        parser.error('--format labelme needs --out DIRECTORY')
    if args.skip and args.format not in ('text', 'markdown'):
        parser.error(f'--skip applies to text and markdown, not to --format {args.format}')
    if args.resume and not args.out:
        parser.error('--resume needs --out')
    if 'numpy' not in sys.modules:
        # Our matrices are small: more threads would only cost time to start, and spin.
        os.environ.setdefault('OPENBLAS_NUM_THREADS', '1')
    if argv is None:
        atexit.register(gc.freeze)  # skips the final collection, a seventh of a short run
    from ctbd_mm.cli.link import process_inputs

    return run_command(lambda: process_inputs(args))


if __name__ == '__main__':
    sys.exit(main())
