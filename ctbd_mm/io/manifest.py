"""The replacement policy that every command's outputs follow.

A file is replaced only if it is our own earlier output for the same input, or if the user asked
to overwrite files of its format. A hidden manifest in each output directory records our outputs,
and is the lock that serializes concurrent runs.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import (
    MANIFEST_NAME,
    FileVersion,
    compute_file_digest,
    get_file_version,
    read_bytes,
    read_json,
    write_atomic,
)

OUTPUT_MARKER = '.blocks'  # ends the stem of each output, so that it is not read as an input
_TEMPORARY_NAME = f'{MANIFEST_NAME}.tmp'  # used only by the holder of the lock


class OutputFormat(NamedTuple):
    """A file format that we write.

    Args:
        stored_id: Its key in the manifest. Users' manifests hold it, so it never changes.
        label: Its name in messages.
        predicate: Returns a true value if a file has this format.
        pages: The selection of the input's pages that the file holds, or '' for all.
    """

    stored_id: str
    label: str
    predicate: Callable[[Path], object]
    pages: str = ''

    def matches(self, path: Path) -> bool:
        """Return whether the file at `path` has this format."""
        try:
            return bool(self.predicate(path))
        except InputError:
            return False


def _match_json_key(key: str) -> Callable[[Path], bool]:
    return lambda path: isinstance(value := read_json(path), dict) and key in value


def _match_content(pattern: bytes) -> Callable[[Path], object]:
    return lambda path: re.search(pattern, read_bytes(path))


def _match_suffix(suffix: str) -> Callable[[Path], bool]:
    return lambda path: path.suffix.lower() == suffix


ANY_FILE = OutputFormat('a file', 'a file', Path.is_file)
TEXT = OutputFormat('a .txt file', 'a .txt file', _match_suffix('.txt'))
MARKDOWN = OutputFormat('markdown', 'a .md file', _match_suffix('.md'))
BLOCKS_JSON = OutputFormat(
    "ctbd's JSON",
    "ctbd's JSON",
    _match_content(rb'(?s)\A\s*\{(?=.*"source"\s*:)(?=.*"blocks"\s*:)'),
)
HOCR = OutputFormat('an hOCR file', 'an hOCR file', _match_content(rb'ocr_page'))
PAGE_XML = OutputFormat('a PAGE XML file', 'a PAGE XML file', _match_content(rb'<(\w+:)?PcGts\b'))
LABELME = OutputFormat('a LabelMe file', 'a LabelMe file', _match_json_key('shapes'))
ANNOTATIONS = OutputFormat('an annotation file', 'an annotation file', _match_json_key('data_list'))
PREDICTIONS = OutputFormat(
    "an inferencer's JSON", "an inferencer's JSON", _match_json_key('polygons')
)
# Only its name distinguishes an overlay from a scan.
DRAWING = OutputFormat(
    'a drawing of blocks', 'an overlay', lambda path: path.stem.endswith(OUTPUT_MARKER)
)
PAGE_IMAGE = OutputFormat('page image', 'a page image written by ctbd', lambda path: False)
CHECKPOINT = OutputFormat('a checkpoint', 'a checkpoint', _match_suffix('.pth'))


def require_replaceable(
    target: Path,
    output_format: OutputFormat,
    reason: str,
    overwrite: bool | None,
    alternative: str = 'another output path',
) -> None:
    """Raise `InputError` unless the user asked to replace `target`, which is not our output.

    Args:
        target: An existing file.
        output_format: The format that would be written to it.
        reason: Why it is not our output, as a phrase that follows its path.
        overwrite: Whether `--overwrite` was given, or None if the command has no such option.
        alternative: What the message suggests choosing instead.
    """
    if not output_format.matches(target):
        raise InputError(f'{target} exists and is not {output_format.label}; choose {alternative}')
    if not overwrite:
        hint = '' if overwrite is None else ', or --overwrite replaces it'
        raise InputError(f'{target} {reason}; choose {alternative}{hint}')


class _Origin(NamedTuple):
    """The stored keys that say how an output was made."""

    source: str
    kind: str
    pages: str


class _DirectoryManifest:
    """The append-only JSON Lines record of the outputs in one directory.

    If it cannot be opened, as when another user owns it, our outputs count as foreign files.
    """

    def __init__(self, directory: str) -> None:
        self.directory, self.path = directory, Path(directory, MANIFEST_NAME)
        self.origins: dict[tuple[str, str], _Origin] = {}  # by file name and digest
        self.finished_jobs: dict[str, dict[str, Any]] = {}  # by source
        self._relative_directories: dict[str, str] = {}
        self._offset = 0
        self.refresh()
        if os.path.lexists(self.path.with_name(_TEMPORARY_NAME)):
            with self.lock():  # removes it
                pass

    def refresh(self) -> None:
        """Load the entries that were appended since the last call, by any process."""
        if os.path.isfile(self.path):
            with suppress(OSError), open(self.path, 'rb') as file:
                self._read_entries(file)

    @contextmanager
    def lock(self) -> Iterator[IO[bytes] | None]:
        """Exclude other writers, and yield the open manifest, or None if it is not writable."""
        import portalocker

        os.makedirs(self.directory, exist_ok=True)
        with ExitStack() as stack:
            file = None
            if not os.path.islink(self.path):
                with suppress(PermissionError):
                    file = stack.enter_context(open(self.path, 'a+b'))
            if file:
                try:
                    portalocker.lock(file, portalocker.LOCK_EX)  # released on close
                except portalocker.LockException as error:
                    raise InputError(f'cannot lock {self.path}: {error}') from None
                self._read_entries(file)
                self.path.with_name(_TEMPORARY_NAME).unlink(missing_ok=True)  # of a killed run
            yield file

    def append_entry(self, file: IO[bytes] | None, entry: dict[str, Any]) -> None:
        """Record `entry`, and write it to `file`, the locked manifest, if it is new."""
        if self._load_entry(entry) and file:
            is_truncated = file.seek(0, os.SEEK_END) > self._offset
            file.write(b'\n' * is_truncated + json.dumps(entry).encode() + b'\n')
            file.flush()
            self._offset = file.tell()

    def make_name(self, real_path: str) -> str:
        """Return a relative path, so that inputs and outputs can be moved together."""
        directory, name = os.path.split(real_path)
        if directory == self.directory:
            return name
        if directory not in self._relative_directories:
            self._relative_directories[directory] = os.path.relpath(directory, self.directory)
        return os.path.join(self._relative_directories[directory], name)

    def _read_entries(self, file: IO[bytes]) -> None:
        if file.seek(0, os.SEEK_END) < self._offset:  # it was deleted and created again
            self._offset = 0
        file.seek(self._offset)
        for line in file:
            self._offset += len(line) * line.endswith(b'\n')
            with suppress(ValueError, KeyError, TypeError):  # a killed run truncates a line
                self._load_entry(json.loads(line))

    def _load_entry(self, entry: dict[str, Any]) -> bool:
        """Return whether `entry` changed the recorded state."""
        if 'file' in entry:
            key = entry['file'], entry['sha256']
            origin = _Origin(entry['source'], entry['kind'], entry.get('pages', ''))
            is_new = self.origins.get(key) != origin
            self.origins[key] = origin
        else:
            job = {key: entry[key] for key in ('job', 'files')}
            job['dependencies'] = entry.get('dependencies', {})
            is_new = self.finished_jobs.get(entry['source']) != job
            self.finished_jobs[entry['source']] = job
        return is_new


class OutputManifest:
    """Validates, writes and records the outputs of one run.

    Args:
        inputs: The files that the run reads, which it never replaces.
        overwrite: Whether `--overwrite` was given, or None if the command has no such option.
    """

    def __init__(self, inputs: Iterable[Path] = (), overwrite: bool | None = None) -> None:
        self.overwrite = overwrite
        self._resolve_directory = cache(os.path.realpath)  # many files share few directories
        self._inputs = {self._make_identity(path) for path in inputs}
        self._reservations: dict[str, tuple[Path, OutputFormat]] = {}
        self._manifests: dict[str, _DirectoryManifest] = {}

    def validate_target(self, target: Path, source: Path, output_format: OutputFormat) -> Path:
        """Return `target`, or raise `InputError` if the output of `source` may not go there."""
        self._reserve_target(target, source, output_format)
        if not os.path.exists(target):
            return target
        if not os.path.isfile(target):
            raise InputError(f'output path {target} exists and is not a regular file')
        if not os.access(target, os.W_OK):
            raise InputError(f'{target} is read-only')
        if not os.path.getsize(target):
            return target
        # An entry precedes its file, so in this order a concurrent run's entry is not missed.
        digest = compute_file_digest(target) or ''
        manifest = self._get_manifest(target.parent)
        manifest.refresh()
        origin = manifest.origins.get((target.name, digest))
        if origin is None:
            require_replaceable(target, output_format, 'exists', self.overwrite)
        elif (
            origin.source != manifest.make_name(self._resolve_path(source))
            or origin.kind != output_format.stored_id
            or output_format.pages not in ('', origin.pages)
        ):
            pages = f', pages {origin.pages}' if origin.pages else ''
            other_source = os.path.relpath(Path(manifest.directory, origin.source))
            is_same_format = origin.kind == output_format.stored_id
            require_replaceable(
                target,
                output_format._replace(predicate=lambda _: is_same_format),
                f'is the output of {other_source}{pages}',
                self.overwrite,
            )
        return target

    def validate_labels_target(self, target: Path, source: Path) -> Path | None:
        """As `validate_target`, but return None if `target` holds LabelMe labels to keep."""
        self._reserve_target(target, source, LABELME)
        if not self.overwrite and os.path.isfile(target) and LABELME.matches(target):
            return None
        return self.validate_target(target, source, LABELME)

    def write(
        self,
        target: Path,
        source: Path,
        output_format: OutputFormat,
        content: str | bytes | Sequence[bytes],
    ) -> None:
        """Validate, record and atomically write one output, holding its directory's lock.

        Args:
            target: The output path.
            source: The input that it was made from.
            output_format: Its format.
            content: Text, bytes, or consecutive chunks of bytes.
        """
        content = content.encode() if isinstance(content, str) else content
        chunks = [content] if isinstance(content, bytes) else content
        hasher = hashlib.sha256()
        for chunk in chunks:
            hasher.update(chunk)
        digest = hasher.hexdigest()
        manifest = self._get_manifest(target.parent)
        source_name = manifest.make_name(self._resolve_path(source))
        origin = _Origin(source_name, output_format.stored_id, output_format.pages)
        self._reserve_target(target, source, output_format)
        with manifest.lock() as file:
            self.validate_target(target, source, output_format)
            # The entry comes first, so that a killed run leaves no unrecorded output.
            manifest.append_entry(file, {'file': target.name, 'sha256': digest, **origin._asdict()})
            write_atomic(
                target,
                chunks,
                # After a power failure this content can be made again, but replaced content not.
                durable=compute_file_digest(target) not in (None, digest),
                temporary_name=_TEMPORARY_NAME if file and not target.is_symlink() else None,
            )

    def mark_finished(
        self,
        directory: Path,
        source: Path,
        job_id: str,
        targets: Iterable[Path],
        dependencies: Mapping[Path, FileVersion],
    ) -> None:
        """Record that an input was processed completely.

        Args:
            directory: The output directory whose manifest gets the entry.
            source: The input.
            job_id: A digest of the input's version and of the options.
            targets: All its outputs.
            dependencies: The versions of the other files that affect them.
        """
        manifest = self._get_manifest(directory)

        def make_name(path: Path) -> str:
            return manifest.make_name(self._resolve_path(path))

        entry = {
            'source': make_name(source),
            'job': job_id,
            'files': {make_name(target): compute_file_digest(target) for target in targets},
            # Symbolic links stay unresolved here, so that retargeting one counts as a change.
            'dependencies': {
                make_name(path.parent) + os.sep + path.name: version
                for path, version in dependencies.items()
            },
        }
        with manifest.lock() as file:
            manifest.append_entry(file, entry)

    def is_finished(self, directory: Path, source: Path, job_id: str) -> bool:
        """Return whether `mark_finished` recorded this job, and none of its files has changed."""
        manifest = self._get_manifest(directory)
        job = manifest.finished_jobs.get(manifest.make_name(self._resolve_path(source)))
        if job is None or job['job'] != job_id:
            return False
        return all(
            inspect_file(Path(manifest.directory, name)) == recorded
            for key, inspect_file in (
                ('dependencies', get_file_version),
                ('files', compute_file_digest),
            )
            for name, recorded in job[key].items()
        )

    def _reserve_target(self, target: Path, source: Path, output_format: OutputFormat) -> None:
        identity = self._make_identity(target)
        if identity in self._inputs:
            raise InputError(f'writing {target} would replace an input')
        reservation = self._reservations.setdefault(identity, (source, output_format))
        if reservation != (source, output_format):
            raise InputError(f'{target} is already the output of {reservation[0]}')

    def _get_manifest(self, directory: Path) -> _DirectoryManifest:
        real_path = self._resolve_directory(str(directory))
        if real_path not in self._manifests:
            self._manifests[real_path] = _DirectoryManifest(real_path)
        return self._manifests[real_path]

    def _resolve_path(self, path: Path) -> str:
        if os.path.islink(path):
            return os.path.realpath(path)
        directory, name = os.path.split(path)
        return os.path.join(self._resolve_directory(directory), name)

    def _make_identity(self, path: Path) -> str:
        return self._resolve_path(path).casefold()  # macOS and Windows ignore letter case
