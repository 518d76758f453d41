"""Writes the events of `ctbd`'s workers to standard output or to files."""

import hashlib
import os
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ctbd_mm import __version__
from ctbd_mm.cli.console import Progress, format_error, report
from ctbd_mm.cli.worker import SINGLE_PAGE_FORMATS, Event, InputEnd, OutputFile, Worker
from ctbd_mm.errors import InputError
from ctbd_mm.io.files import get_file_version
from ctbd_mm.io.images import is_image_file
from ctbd_mm.io.manifest import DRAWING, LABELME, PAGE_IMAGE, OutputFormat, OutputManifest
from ctbd_mm.io.spooling import SpooledList

_LINE_FORMATS = 'text', 'markdown'  # still valid if an input fails halfway


class OutputWriter:
    """The outputs of one run.

    Args:
        args: The parsed arguments of `ctbd`.
        worker: Names the outputs.

    Attributes:
        kept_count: The number of existing LabelMe files that were not replaced.
    """

    def __init__(self, args: Namespace, worker: Worker) -> None:
        self._args, self._worker, self.kept_count = args, worker, 0
        model_paths = [args.checkpoint, args.role_checkpoint, args.table_checkpoint, args.detector]
        inputs = [*worker.output_names, *args.image, *filter(None, model_paths)]
        self._manifest = OutputManifest(inputs if args.out or args.overlay else (), args.overwrite)
        # Everything but the input and its images that determines an input's outputs.
        settings = (
            __version__,
            args.format,
            args.lang,
            args.ocr,
            args.skip,
            args.pages and str(args.pages),
            args.overlay and os.path.realpath(args.overlay.path),
            [os.path.realpath(path) for path in args.image],
            [path and get_file_version(path) for path in model_paths],
        )
        self._job_ids = {
            path: hashlib.sha256(ascii((settings, get_file_version(path))).encode()).hexdigest()
            for path in (worker.output_names if args.out else ())
        }

    def select_pending_inputs(self) -> list[Path]:
        """Return the inputs to process, after validating each one's first output paths."""
        args, worker, manifest = self._args, self._worker, self._manifest
        paths, finished_count = [], 0
        for path in worker.output_names:
            if args.resume and manifest.is_finished(
                worker.get_output_directory(path), path, self._job_ids[path]
            ):
                finished_count += 1
                continue
            if args.format == 'labelme':
                # A result file's labels are named after an image that is not known yet.
                has_target = is_image_file(path) or args.out.is_file
                if has_target and self._keep_labels(worker.make_labels_path(path, path), path):
                    continue
            elif args.out:
                manifest.validate_target(worker.make_output_path(path), path, worker.output_format)
            if args.overlay:
                manifest.validate_target(worker.make_overlay_path(path), path, DRAWING)
            paths.append(path)
        if finished_count:
            report(f'{finished_count} of {len(worker.output_names)} inputs were finished earlier')
        return paths

    def write_events(self, events: Iterable[Event], progress: Progress) -> None:
        """Print lines as they arrive, and write each input's other output at its end."""
        is_streamed = not self._args.out and self._args.format in _LINE_FORMATS
        chunks, files = SpooledList[bytes](), SpooledList[OutputFile]()
        for event in events:
            if isinstance(event, OutputFile):
                files.append(event)
            elif isinstance(event, InputEnd):
                errors = list(event.errors)
                if event.has_output and not self._args.out:
                    for chunk in chunks:
                        progress.print(chunk.decode())
                try:
                    if event.has_output:
                        self._write_files(event, chunks, files)
                except (InputError, OSError) as error:
                    errors.append(format_error(error, event.path))
                progress.advance(*errors)
                chunks, files = SpooledList(), SpooledList()
            elif is_streamed:
                progress.print(event)
            else:
                chunks.append(event.encode())

    def _write_files(
        self, end: InputEnd, chunks: Sequence[bytes], files: Sequence[OutputFile]
    ) -> None:
        """Write an input's files, unless one of their paths is rejected."""
        path, worker, manifest = end.path, self._worker, self._manifest

        def stream_outputs() -> Iterator[tuple[Path, OutputFormat, str | bytes | Sequence[bytes]]]:
            if self._args.out and self._args.format not in SINGLE_PAGE_FORMATS:
                yield worker.make_output_path(path), worker.output_format, chunks
            formats = {'output': worker.output_format, 'overlay': DRAWING, 'image': PAGE_IMAGE}
            for target, content, kind in files:
                yield target, formats[kind], content

        targets = {
            manifest.validate_target(target, path, output_format): None
            for target, output_format, _ in stream_outputs()
            if not (output_format is LABELME and self._keep_labels(target, path))
        }
        for target, output_format, content in stream_outputs():
            if target in targets:
                manifest.write(target, path, output_format, content)
        if self._args.out and targets and not end.errors:
            directory = worker.get_output_directory(path)
            manifest.mark_finished(directory, path, self._job_ids[path], targets, end.dependencies)

    def _keep_labels(self, target: Path, path: Path) -> bool:
        """Return whether `target` holds labels that must be kept, and count it if so."""
        is_kept = self._manifest.validate_labels_target(target, path) is None
        self.kept_count += is_kept
        return is_kept
