"""`ctbd`: find the inputs, validate the options, and run the workers."""

import os
import stat
import sys
from argparse import Namespace
from collections import Counter
from contextlib import closing
from pathlib import Path

from ctbd_mm.cli.console import Progress, format_error, report, report_kept, report_skipped
from ctbd_mm.cli.output_writer import OutputWriter
from ctbd_mm.cli.worker import Worker
from ctbd_mm.errors import InputError
from ctbd_mm.io.files import find_files
from ctbd_mm.io.images import IMAGE_SUFFIXES, is_image_file
from ctbd_mm.io.manifest import LABELME, OUTPUT_MARKER
from ctbd_mm.io.readers import RESULT_SUFFIXES
from ctbd_mm.io.readers.dispatch import is_unrelated_file


def process_inputs(args: Namespace) -> int:
    """Process every input in `args`. Return the exit code: 1 if any failed, else 0."""
    output_names: dict[Path, Path] = {}
    failure_count = 0
    for argument in args.inputs:
        try:
            output_names |= _expand_argument(argument, args)
        except (InputError, OSError) as error:
            failure_count += 1
            report(f'error: {format_error(error, argument)}')
    if len(set(output_names.values())) < len(output_names):
        # Inputs such as a/1.png and b/1.png keep their directories.
        root = os.path.commonpath([os.path.abspath(path.parent) for path in output_names])
        output_names = {path: Path(os.path.relpath(path, root)) for path in output_names}
    _validate_options(args, len(output_names))
    worker = Worker(args, output_names)
    writer = OutputWriter(args, worker)
    paths = writer.select_pending_inputs()
    if args.jobs > 1 and len(paths) > 1:
        from ctbd_mm.cli.parallel import process_in_parallel

        events = process_in_parallel(worker, paths, args.jobs)
    else:
        events = worker.process_paths(paths)
    with closing(events), Progress(len(paths)) as progress:
        writer.write_events(events, progress)
    report_kept(writer.kept_count)
    return int(failure_count + progress.failure_count > 0)


def find_inputs(directory: Path, skipped: Counter[str]) -> list[Path]:
    """List the inputs under `directory`, and count all other files by reason in `skipped`."""
    paths = []
    for path in find_files(directory, IMAGE_SUFFIXES | RESULT_SUFFIXES, skipped):
        if path.stem.endswith(OUTPUT_MARKER):
            skipped['written by ctbd'] += 1
        elif is_unrelated_file(path):
            skipped[f'of type {path.suffix.lower()} without an OCR result'] += 1
        else:
            paths.append(path)
    return paths


def _expand_argument(argument: Path, args: Namespace) -> dict[Path, Path]:
    """Map each input file of one argument to the relative name that its outputs take."""
    if not os.path.isdir(argument):
        return {argument: Path(argument.name)}
    skipped: Counter[str] = Counter()
    output_names = {}
    for path in find_inputs(argument, skipped):
        if args.format == 'labelme' and _is_label_output(path, argument, args.out.path):
            skipped['with LabelMe labels'] += 1
        else:
            output_names[path] = path.relative_to(argument)
    report_skipped(argument, skipped)
    if not output_names:
        raise InputError('no images, PDFs or OCR results in this directory')
    return output_names


def _is_label_output(path: Path, input_directory: Path, output_directory: Path) -> bool:
    """Return whether `path` is a LabelMe file in an output directory inside the input one."""
    if path.suffix != '.json':
        return False
    file, inputs, outputs = (
        Path(os.path.realpath(item)) for item in (path, input_directory, output_directory)
    )
    return file.is_relative_to(outputs) and outputs.is_relative_to(inputs) and LABELME.matches(path)


def _validate_options(args: Namespace, input_count: int) -> None:
    if sys.stdout is None and not args.out:
        raise InputError('standard output is closed: redirect it, or pass --out')
    for image_path in args.image:
        if stat.S_ISDIR(os.stat(image_path).st_mode) and len(args.image) > 1:
            raise InputError(f'{image_path}: --image takes either one directory or image files')
    if args.out and args.out == args.overlay and args.out.is_file:
        raise InputError(f'--out and --overlay both name {args.out.path}')
    if args.overlay and args.overlay.is_file and not is_image_file(args.overlay.path):
        raise InputError(f'--overlay {args.overlay.path}: expected the suffix .png or .jpg')
    for destination in filter(None, (args.out, args.overlay)):
        if destination.is_file and input_count > 1:
            raise InputError(
                f'{destination.path} names one file, but {input_count} inputs need a directory'
            )
        directory = destination.get_directory(Path())
        existing = next(filter(os.path.lexists, (directory, *directory.parents)))
        if not os.path.isdir(existing):
            raise InputError(f'{existing} is not a directory')
    if input_count > 1 and not args.out and args.format in ('hocr', 'page'):
        raise InputError(f'--format {args.format} needs --out DIRECTORY for more than one input')
