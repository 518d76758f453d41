"""From the visual order of a line with right-to-left text to its logical order.

Bidirectional libraries implement the opposite mapping, and on strings, where the glyph indices
are needed here.
"""

import re
import unicodedata
from collections.abc import Sequence

_BRACKETS = '()', '[]', '{}', '«»', '‹›'
_PAIRS = {bracket: pair for pair in _BRACKETS for bracket in pair}
# One letter for each bidirectional class: letters, European and Arabic digits, number
# separators, number terminators. Brackets are 'b', spaces ' ' and other neutrals 'n'.
_CLASSES = {'L': 'L', 'R': 'R', 'AL': 'R', 'EN': 'E', 'AN': 'A', 'ES': 's', 'CS': 's', 'ET': 't'}
_NUMBER = r'(?:t*E+(?:sE+)*t*|A+(?:sA+)*)'
_LEFT_TO_RIGHT_RUN = re.compile(rf'L(?:[^RA]*L)?(?:[^RAb ]*E+t*)?|(?:E+s?)+L(?:[^RA]*L)?|{_NUMBER}')
_RIGHT_TO_LEFT_RUN = re.compile('R(?:[^L]*R)?')


def count_direction_balance(texts: Sequence[str]) -> int:
    """The number of right-to-left glyphs less the number of left-to-right ones."""
    classes = _classify(texts)
    return classes.count('R') - classes.count('L')


def compute_logical_order(texts: Sequence[str], is_right_to_left: bool) -> list[int]:
    """The indices of a line's glyphs in logical order.

    Args:
        texts: The glyphs from left to right, with ' ' between words.
        is_right_to_left: The direction of the line's paragraph.
    """
    classes, order = _classify(texts), list(range(len(texts)))
    whole_line = [(0, len(texts))]
    for start, stop in (
        whole_line
        if is_right_to_left
        else [run.span() for run in _RIGHT_TO_LEFT_RUN.finditer(classes)]
    ):
        for run in _LEFT_TO_RIGHT_RUN.finditer(classes, start, stop):
            order[run.start() : run.end()] = reversed(order[run.start() : run.end()])
        order[start:stop] = reversed(order[start:stop])
    return order


def orient_brackets(texts: Sequence[str]) -> list[str]:
    """Open each bracket that starts a word and close each that ends one, in logical order.

    The producer, the font's Unicode map and PDFium may each have mirrored a bracket, so its
    code does not tell. A bracket inside a word or between spaces closes an open one.
    """
    oriented = list(texts)
    open_pairs: set[str] = set()
    classes = _classify(texts)
    for index, text in enumerate(texts):
        if pair := _PAIRS.get(text):
            before = classes[:index].rpartition(' ')[2].strip('bnst')
            after = classes[index + 1 :].partition(' ')[0].strip('bnst')
            is_opening = bool(after) if bool(before) != bool(after) else pair not in open_pairs
            oriented[index] = pair[not is_opening]
            (open_pairs.add if is_opening else open_pairs.discard)(pair)
    return oriented


def _classify(texts: Sequence[str]) -> str:
    return ''.join(
        ' '
        if text == ' '
        else 'b'
        if text in _PAIRS
        else _CLASSES.get(unicodedata.bidirectional(text[0]), 'n')
        for text in texts
    )
