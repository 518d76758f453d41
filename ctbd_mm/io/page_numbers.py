"""A selection of pages."""

import re
import sys
from collections.abc import Iterable

from ctbd_mm.errors import InputError


class PageNumbers:
    """A non-empty set of page numbers, counted from 1.

    Args:
        selection: One or more numbers, or a string such as `1-3,7,10-`: pages 1 to 3, page 7, and
            all pages from 10.
    """

    def __init__(self, selection: int | str | Iterable[int]) -> None:
        if isinstance(selection, int):
            selection = [selection]
        elif isinstance(selection, range) and selection.step == 1:
            selection = f'{selection.start}-{selection.stop - 1}'
        self._text = selection if isinstance(selection, str) else ','.join(map(str, selection))
        self._ranges = [_parse_range(part) for part in self._text.split(',')]
        self.first = min(numbers.start for numbers in self._ranges)
        self.last = max(numbers.stop for numbers in self._ranges) - 1

    def __contains__(self, number: object) -> bool:
        return any(number in numbers for numbers in self._ranges)

    def __str__(self) -> str:
        return self._text


def _parse_range(text: str) -> range:
    if match := re.fullmatch(r'\s*(\d+)\s*(?:([-–])\s*(\d*)\s*)?', text):
        first = int(match[1])
        last = int(match[3] or sys.maxsize) if match[2] else first
        if 0 < first <= last:
            return range(first, last + 1)
    raise InputError(f'expected page numbers from 1, such as 1-3,7,10-, got {text!r}')
