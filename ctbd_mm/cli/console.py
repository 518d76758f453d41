"""Console output for commands that process many files: progress and one-line errors."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from ctbd_mm.errors import InputError
from ctbd_mm.io.text import sanitize_line

_MIN_LOGGED_FILE_COUNT = 10  # for a progress bar when standard error is not a terminal
_MAX_REASON_COUNT = 8
_FULL_INSTALL_MODULES = {'cv2', 'huggingface_hub', 'mmcv', 'mmdet', 'mmengine', 'mmocr', 'torch'}


def report(message: object) -> None:
    """Print `message` on standard error as one sanitized line."""
    print(sanitize_line(' '.join(str(message).splitlines())), file=sys.stderr)


def report_skipped(directory: Path, skipped: Counter[str]) -> None:
    """Report the number of skipped files in `directory`, keyed by reason in `skipped`."""
    reasons = [f'{count} {reason}' for reason, count in skipped.most_common()]
    if reasons:
        shown = ', '.join(
            reasons[:_MAX_REASON_COUNT] + ['...'] * (len(reasons) > _MAX_REASON_COUNT)
        )
        report(f'{directory}: skipped {skipped.total()} file(s): {shown}')


def report_kept(count: int) -> None:
    """Report the number of existing LabelMe files that were not replaced."""
    if count:
        report(f'kept {count} existing LabelMe file(s); --overwrite replaces them')


def needs_full_install(error: BaseException) -> bool:
    """Return whether `error` is a failed import of a package that ctbd_mm-lite omits."""
    return isinstance(error, ModuleNotFoundError) and error.name in _FULL_INSTALL_MODULES


def format_error(error: BaseException, path: Path | None = None) -> str:
    """Return the message of `error`, prefixed with `path`, the file being processed."""
    message = str(error) if isinstance(error, InputError | OSError) else repr(error)
    if isinstance(error, OSError) and error.filename:
        message = f'{error.filename2 or error.filename}: {error.strerror}'
    if needs_full_install(error):
        message = f'this needs the full install, ctbd_mm in place of ctbd_mm-lite ({error})'
    return message if path is None or message.startswith(f'{path}: ') else f'{path}: {message}'


class Progress:
    """A progress bar on standard error that output and error messages do not corrupt.

    Args:
        total: The number of files. No bar is shown for only a few.
    """

    def __init__(self, total: int) -> None:
        self.failure_count = 0
        self._is_terminal = sys.stderr.isatty()
        self._bar: Any = None
        if total >= (2 if self._is_terminal else _MIN_LOGGED_FILE_COUNT):
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # its thread would make a fork unsafe
            self._bar = tqdm(total=total, unit='file', mininterval=0.1 if self._is_terminal else 10)

    def __enter__(self) -> 'Progress':
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def _suspend_bar(self, erase: bool) -> AbstractContextManager[Any]:
        return self._bar.external_write_mode() if erase and self._bar is not None else nullcontext()

    def print(self, text: str) -> None:
        """Write `text` to standard output at once."""
        with self._suspend_bar(bool(sys.stdout and sys.stdout.isatty())):
            print(text, end='', flush=True)

    def advance(self, *errors: str) -> None:
        """Count one processed file, and report its error messages."""
        if errors:
            self.failure_count += 1
            if self._bar is not None and not self._is_terminal:
                print(file=sys.stderr)  # a log can't erase the bar, so end its line
            with self._suspend_bar(self._is_terminal):
                for message in errors:
                    report(f'error: {message}')
        if self._bar is not None:
            self._bar.update()


def process_files(paths: Sequence[Path], process: Callable[[Path], str | None]) -> int:
    """Call `process` on each path and print its result. Return the number of failures."""
    with Progress(len(paths)) as progress:
        for path in paths:
            try:
                text = process(path)
            except Exception as error:  # one file's failure must not stop the rest
                progress.advance(format_error(error, path))
                continue
            progress.print(text or '')
            progress.advance()
    return progress.failure_count
