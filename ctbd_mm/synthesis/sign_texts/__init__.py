"""A corpus of 13,400 invented signs, written by a language model, and its parser.

Names and contact details are invented. Each `*.txt` file holds one topic, with one sign a line:

    1:SINCE 1962 | 4:THE COPPER / 4:KETTLE ~ 2:TEA ROOMS & BAKERY

` | ` separates blocks, listed roughly from the top. ` / ` is a line break inside a block, and
` ~ ` a line break at a hard link. A line starts with its size, from 1 (small print) to 4, and its
shape: `:` straight, `^` arched over the top, `_` curved along the bottom. On a badge, the curved
lines follow the rim and the straight lines lie inside.
"""

import re
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

LineShape = Literal['straight', 'upper_arc', 'lower_arc']
_SHAPES: dict[str, LineShape] = {':': 'straight', '^': 'upper_arc', '_': 'lower_arc'}
_LINE = re.compile(r'([1-4])([:^_])(\S.*)')
# A separator counts only before a line's prefix, so that a text may contain ` / `.
_BLOCK_SEPARATOR = re.compile(r' \| (?=[1-4][:^_])')
_LINE_SEPARATOR = re.compile(r' ([/~]) (?=[1-4][:^_])')


class SignLine(NamedTuple):
    """One line of a sign.

    Args:
        words: The words in reading order.
        size: The letter height class, from 1 (small print) to 4.
        shape: The shape of the baseline.
        hard: The link from the last word to the block's next line is a hard link.
    """

    words: tuple[str, ...]
    size: int
    shape: LineShape
    hard: bool


SignBlock = tuple[SignLine, ...]
Sign = tuple[SignBlock, ...]


def parse_sign(text: str) -> Sign:
    """Parse one corpus entry into its blocks, each a tuple of lines in reading order.

    Raises:
        ValueError: A line lacks its size and shape prefix, or has no words.
    """
    return tuple(_parse_block(block) for block in _BLOCK_SEPARATOR.split(text.strip()))


@cache
def load_signs() -> tuple[Sign, ...]:
    """Return all signs of the corpus, in a fixed order."""
    paths = sorted(Path(__file__).parent.glob('*.txt'))
    return tuple(
        parse_sign(entry) for path in paths for entry in path.read_text('utf-8').splitlines()
    )


def _parse_block(text: str) -> SignBlock:
    parts = [*_LINE_SEPARATOR.split(text), '']
    lines = []
    for line, separator in zip(parts[::2], parts[1::2], strict=True):
        if not (match := _LINE.fullmatch(line)):
            raise ValueError(f'a sign line must match {_LINE.pattern}: got {line!r}')
        size, shape, words = match.groups()
        lines.append(SignLine(tuple(words.split()), int(size), _SHAPES[shape], separator == '~'))
    return tuple(lines)
