"""Size-limited reads, atomic writes and directory traversal."""

import hashlib
import io
import json
import os
import re
import stat
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ctbd_mm.errors import InputError

MAX_FILE_BYTES = 2 * 1024**3
MANIFEST_NAME = '.ctbd-outputs'  # see `ctbd_mm.io.manifest`

FileVersion = str | None


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Prefix the message of any `InputError` raised inside with `source`: a file, page or row."""
    try:
        yield
    except InputError as error:
        raise InputError(f'{source}: {error}') from None


def read_bytes(path: str | Path, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """Read a file or pipe, raising `InputError` if it exceeds `max_bytes`."""
    try:
        with open(path, 'rb') as file:
            if os.fstat(file.fileno()).st_size <= max_bytes:
                # A pipe has no size, so the read is bounded too.
                content = file.read(max_bytes + 1)
                if len(content) <= max_bytes:
                    return content
    except OSError as error:
        raise InputError(f'{path}: {error.strerror}') from None
    raise InputError(f'{path}: larger than the limit of {max_bytes / 1024**2:g} MiB')


def decode_text(content: bytes) -> str:
    """Decode UTF-8, with or without a byte order mark."""
    try:
        return content.decode('utf-8-sig')
    except UnicodeDecodeError as error:
        line = content.count(b'\n', 0, error.start) + 1
        raise InputError(f'line {line} is not UTF-8 text; save the file as UTF-8') from None


def enumerate_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield numbered non-blank lines. `splitlines` would also split at U+2028 in a text."""
    lines = enumerate(io.StringIO(text, newline=None), 1)
    return ((number, line.rstrip('\n')) for number, line in lines if line.strip())


def parse_json(text: str) -> Any:
    """Parse JSON, raising one-line errors. The recursion limit bounds the nesting depth."""
    try:
        return json.loads(text)
    except RecursionError:
        raise InputError('JSON is nested too deeply') from None
    except ValueError as error:
        raise InputError(f'not valid JSON: {error}') from None


def read_json(path: str | Path, max_bytes: int = MAX_FILE_BYTES) -> Any:
    """Read a JSON file of at most `max_bytes`. Every failure is an `InputError` naming `path`."""
    content = read_bytes(path, max_bytes)
    with prefix_errors(path):
        return parse_json(decode_text(content))


def compute_file_digest(path: str | Path) -> str | None:
    """Return the hexadecimal SHA-256 of a file, or None if `path` is not a regular file."""
    if not os.path.isfile(path):
        return None
    with open(path, 'rb') as file:
        return hashlib.file_digest(file, 'sha256').hexdigest()


def get_file_version(path: str | Path) -> FileVersion:
    """Return a file's size and modification time as a string, or None if it does not exist."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f'{status.st_size}:{status.st_mtime_ns}'


def write_atomic(
    path: str | Path,
    content: str | bytes | Iterable[bytes],
    durable: bool = True,
    temporary_name: str | None = None,
) -> None:
    """Replace `path` atomically, keeping its permissions and following a symbolic link.

    `ctbd_mm.io.manifest` decides whether a file may be replaced.

    Args:
        path: The file to write. Missing parent directories are created.
        content: Bytes, chunks of bytes, or text that is encoded as UTF-8.
        durable: Whether to fsync the content before the rename.
        temporary_name: An unused name for the temporary file. The default is a random one.
    """
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    path = Path(os.path.realpath(path))
    temporary_path = path.with_name(temporary_name or f'.{os.urandom(8).hex()}.tmp')
    content = content.encode() if isinstance(content, str) else content
    try:
        with open(temporary_path, 'xb') as file:
            with suppress(FileNotFoundError):
                _copy_permissions(os.stat(path), temporary_path)
            file.writelines([content] if isinstance(content, bytes) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_permissions(original: os.stat_result, temporary_path: Path) -> None:
    for owner in -1, original.st_uid:  # any user may change the group, only root the owner
        with suppress(OSError, AttributeError):
            os.chown(temporary_path, owner, original.st_gid)
    os.chmod(temporary_path, stat.S_IMODE(original.st_mode))


def find_files(
    directory: Path, suffixes: Collection[str], skipped: Counter[str] | None = None
) -> list[Path]:
    """List files recursively, following symbolic links, in natural order (`2.png`, `10.png`).

    Args:
        directory: The root of the search.
        suffixes: The lowercase suffixes to include, each with its dot.
        skipped: Receives the number of other entries, keyed by the reason for skipping them.
    """
    skipped = Counter() if skipped is None else skipped
    paths, visited = [], set()
    root = Path(os.path.realpath(directory))
    queue = deque([directory])
    while queue:
        parent = queue.popleft()
        real_path = Path(os.path.realpath(parent))
        if real_path in visited or real_path in root.parents:
            skipped['linked back or twice'] += 1
            continue
        visited.add(real_path)
        try:
            entries = sorted(os.scandir(parent), key=lambda entry: entry.name)
        except OSError as error:
            raise InputError(f'{parent}: {error.strerror}') from None
        for entry in entries:
            path = parent / entry.name
            suffix = path.suffix.lower()
            if entry.name.startswith('.'):
                skipped.update(['hidden'] * (not entry.name.startswith(MANIFEST_NAME)))
            elif os.path.isdir(entry):
                # Visit symbolic links last, so that a directory is listed under its real_path name.
                (queue.append if entry.is_symlink() else queue.appendleft)(path)
            elif not os.path.isfile(entry):
                if suffix in suffixes and not os.path.exists(entry):
                    paths.append(path)  # a dangling link to an input: reading it reports the error
                else:
                    skipped['broken link or device'] += 1
            elif suffix in suffixes:
                paths.append(path)
            else:
                skipped[f'of type {suffix}' if suffix else 'without a suffix'] += 1
    return sorted(
        paths,
        key=lambda path: (re.sub(r'\d+', lambda digits: digits[0].zfill(20), str(path)), path),
    )


def make_relative_path(path: str | Path, directory: Path) -> str:
    """Return `path` relative to `directory`, with forward slashes."""
    # Links are resolved because the system follows them before it applies a `..`.
    real_path = Path(os.path.realpath(Path(path).parent), Path(path).name)
    return Path(os.path.relpath(real_path, os.path.realpath(directory))).as_posix()
