"""Parsers for the values of command-line options."""

import os
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ctbd_mm.errors import InputError
from ctbd_mm.io.manifest import OUTPUT_MARKER
from ctbd_mm.io.page_numbers import PageNumbers


def make_range_parser(number_type: type, minimum: float, maximum: float) -> Callable[[str], float]:
    """Return an argparse type that accepts a `number_type` from `minimum` to `maximum`."""

    def parse_number(text: str) -> float:
        value = number_type(text)
        if not minimum <= value <= maximum:
            raise ArgumentTypeError(f'must be from {minimum:,} to {maximum:,}')
        return value

    parse_number.__name__ = number_type.__name__  # argparse shows it in its errors
    return parse_number


def parse_page_numbers(text: str) -> PageNumbers:
    """Parse the value of `--pages`."""
    try:
        return PageNumbers(text)
    except InputError as error:
        raise ArgumentTypeError(str(error)) from None


class Destination(NamedTuple):
    """The value of `--out` or `--overlay`.

    Args:
        path: An output directory, or the output file of a single input.
        is_file: Which of the two it is.
    """

    path: Path
    is_file: bool

    @classmethod
    def parse(cls, text: str) -> 'Destination':
        """Parse a path. It names a file if it has a suffix: `a.json`, not `a.json/` or `1.04`."""
        path = Path(text)
        has_suffix = path.suffix[1:2].isalpha() and not text.endswith(('/', os.sep))
        return cls(path, has_suffix and not os.path.isdir(path))

    def get_directory(self, name: Path) -> Path:
        """Return the directory for the outputs of the input with the output name `name`."""
        return self.path.parent if self.is_file else self.path / name.parent

    def make_path(self, name: Path, suffix: str, page_number: int, first_page_number: int) -> Path:
        """Return an output path.

        Args:
            name: The input's output name.
            suffix: The format's suffix.
            page_number: The page in the file. Later pages get their number in the name.
            first_page_number: The first page that was requested.
        """
        if self.is_file:
            is_later = page_number > first_page_number
            return self.path.with_stem(self.path.stem + f'-{page_number}' * is_later)
        return self.path / f'{name}{f"-{page_number}" * (page_number > 1)}{OUTPUT_MARKER}{suffix}'
