"""A list whose memory use does not grow with its length."""

import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import IO, Any, overload

_MAX_RESIDENT_COUNT = 32


class SpooledList[T](Sequence[T]):
    """An append-only list that keeps all but its first items in an unnamed temporary file.

    Reading a spooled item returns a copy. The file disappears even if the process is killed.

    Args:
        items: The initial items, which must be picklable.
    """

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._resident: list[T] = []
        self._offsets: list[int] = []
        self._lock = threading.Lock()
        self._file: IO[bytes]
        for item in items:
            self.append(item)

    def append(self, item: T) -> None:
        """Add `item` at the end."""
        if len(self._resident) < _MAX_RESIDENT_COUNT:
            self._resident.append(item)
            return
        with self._lock:
            if not self._offsets:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._offsets.append(self._file.seek(0, os.SEEK_END))
            pickle.dump(item, self._file)

    def __len__(self) -> int:
        return len(self._resident) + len(self._offsets)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        index = range(len(self))[index]
        if index < len(self._resident):
            return self._resident[index]
        with self._lock:
            self._file.seek(self._offsets[index - len(self._resident)])
            return pickle.load(self._file)

    def __repr__(self) -> str:
        return f'<SpooledList of {len(self)} items>'

    def __reduce__(self) -> tuple[Any, ...]:
        return SpooledList, (), None, iter(self)
