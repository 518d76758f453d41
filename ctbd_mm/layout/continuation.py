"""Paragraphs that continue in the next column, on the next page or after a figure."""

import re
from collections import deque
from itertools import pairwise
from typing import Literal

from ctbd_mm.io.writers.passages import MAX_CONTINUATION_DISTANCE
from ctbd_mm.layout.fragments import FLOWS, Fragment, overlaps_horizontally
from ctbd_mm.layout.roles import update_block
from ctbd_mm.layout.text_features import LEADER, MARKER, ends_sentence
from ctbd_mm.linker.text_assembly.dehyphenation import HYPHENS, PageVocabulary
from ctbd_mm.structures.blocks import Block, join_texts
from ctbd_mm.structures.page import Page

_ITEM_MARKERS = {'bullet', 'number', 'parenthesized', 'letter', 'label'}
_URL = re.compile(r'https?:|www\.')
_FULL_STOP = re.compile(r'\.[\s\d"”)]|[。।]')
_MAX_HISTORY = 100  # in blocks
_MIN_RUNNING_TEXT_LENGTH, _MIN_PROSE_LENGTH = 25, 120  # in characters
# In font sizes.
_MIN_INDENT = 0.6
_FLUSH_TOLERANCE = 0.2
_MAX_PARAGRAPH_GAP = 4
_MAX_RAGGEDNESS = 8


class ContinuationTracker:
    """Finds the block that each block continues, page after page of one document."""

    def __init__(self) -> None:
        self._history: deque[Fragment] = deque(maxlen=_MAX_HISTORY)
        self._indent_votes: deque[bool] = deque(maxlen=20)
        self._page_number = 0

    def link_blocks(self, page: Page, fragments: dict[tuple[int, int], Fragment]) -> list[Block]:
        """Return the blocks of the next page, with `continues` and `break_type` set.

        Args:
            page: The page, after its tables have been recognized.
            fragments: The result of `measure_fragments`, from before that.
        """
        if page.number != self._page_number + 1:
            self._history.clear()
        self._page_number = page.number
        blocks, own_fragments = list(page.blocks), []
        for index, block in enumerate(blocks):
            fragment = fragments.get((block.indices[0], block.indices[-1]))
            if fragment is not None and fragment.role == block.role and fragment.text:
                fragment.address = page.number, index
                own_fragments.append(fragment)
        for previous, fragment in pairwise(own_fragments):
            is_pair = previous.role == fragment.role == 'text' and fragment.line_count > 1
            if is_pair and not fragment.is_linked and _is_directly_below(previous, fragment):
                self._indent_votes.append(fragment.indent > _MIN_INDENT)
        for fragment in own_fragments:
            if continued := self._find_continued(fragment):
                continued.is_closed, fragment.role = True, continued.role
                index = fragment.address[1]
                blocks[index] = update_block(
                    blocks[index],
                    role=continued.role,
                    continues=continued.address,
                    break_type=_get_break_type(continued.text, fragment.text, page),
                )
            elif self._history and _is_next_paragraph(self._history[-1], fragment):
                self._history[-1].is_closed = True
            self._history.append(fragment)
        return blocks

    def _find_continued(self, fragment: Fragment) -> Fragment | None:
        if not self._history or fragment.role == 'formula':
            return None
        last = self._history[-1]
        if _is_adjacent(last, fragment) and (fragment.is_linked or _shares_line(last, fragment)):
            return last
        if fragment.role not in FLOWS or _starts_item(fragment):
            return None
        # Once something else of the same flow lies between, only a broken sentence is evidence.
        is_next_in_flow, has_passed_inset = True, False
        for previous in reversed(self._history):
            if fragment.address[0] - previous.address[0] > MAX_CONTINUATION_DISTANCE:
                break
            if not is_next_in_flow and not fragment.text[0].islower():
                break
            if previous.role == 'formula' and previous is last:
                break  # Joining around a formula would move it out of its sentence.
            if previous.role in ('heading', 'formula') and FLOWS[fragment.role] == 'body':
                is_next_in_flow &= has_passed_inset  # The heading of an inset ends no section.
            if FLOWS.get(previous.role) != FLOWS[fragment.role]:
                continue
            is_same_size, is_same_setting = _compare_settings(previous, fragment)
            if is_same_size and _is_cut_off(previous, fragment):
                if _breaks_sentence(previous, fragment) and (is_next_in_flow or is_same_setting):
                    return previous
                if is_next_in_flow and is_same_setting and self._fits_break(previous, fragment):
                    return previous
            is_next_in_flow &= not is_same_setting
            has_passed_inset = True
        return None

    def _fits_break(self, previous: Fragment, fragment: Fragment) -> bool:
        """Decide where `previous` fills its last line and `fragment` has no lowercase start."""
        if _is_directly_below(previous, fragment) or fragment.role == 'caption':
            return False
        is_same_page = previous.address[0] == fragment.address[0]
        if fragment.role == 'footnote':
            return not is_same_page and not MARKER.match(fragment.text)
        is_same_column = is_same_page and fragment.box[1] > previous.box[3]
        if is_same_page and previous.tag_id is not None and fragment.tag_id is not None:
            if previous.tag_id != fragment.tag_id:
                return False
            if not is_same_column:  # One element may also hold a whole column of notes.
                return True
        if fragment.line_count > 1 and abs(fragment.indent) > _MIN_INDENT:
            return False
        if fragment.indent > _MIN_INDENT and previous.role != 'list_item':
            return False
        if previous.raggedness > _MAX_RAGGEDNESS or LEADER.search(previous.text[-40:]):
            return False  # an address or a table of contents
        if not ends_sentence(previous.text):
            return _is_prose(previous, fragment)
        # The break falls between two sentences, so only the typesetting can tell.
        is_justified = previous.raggedness < _FLUSH_TOLERANCE
        if is_justified and previous.line_count > 2 and previous.slack > 3 * _FLUSH_TOLERANCE:
            return False
        uses_indents = 3 * sum(self._indent_votes) > 2 * len(self._indent_votes)
        if uses_indents and previous.role == 'text' and not is_same_column:
            return previous.slack < fragment.first_word_width + _MIN_INDENT
        return is_justified and previous.slack < _FLUSH_TOLERANCE


def _is_adjacent(previous: Fragment, fragment: Fragment) -> bool:
    page_number, index = fragment.address
    return previous.address == (page_number, index - 1)


def _is_directly_below(previous: Fragment, fragment: Fragment) -> bool:
    return (
        _is_adjacent(previous, fragment)
        and overlaps_horizontally(previous.box, fragment.box)
        and -1 < fragment.box[1] - previous.box[3] < _MAX_PARAGRAPH_GAP
    )


def _is_next_paragraph(previous: Fragment, fragment: Fragment) -> bool:
    return (
        FLOWS.get(previous.role) == FLOWS.get(fragment.role)
        and _is_directly_below(previous, fragment)
        and _compare_settings(previous, fragment)[0]
    )


def _shares_line(previous: Fragment, fragment: Fragment) -> bool:
    """Return whether `fragment` starts one space after `previous` ends, inside a paragraph."""
    (_, _, right, bottom), (left, _, _, next_bottom) = previous.last_line, fragment.first_line
    return (
        previous.role == fragment.role
        and previous.line_count + fragment.line_count > 2
        and abs(next_bottom - bottom) < 0.3
        and -_FLUSH_TOLERANCE < left - right < 1
        and overlaps_horizontally(previous.box, fragment.box)
    )


def _starts_item(fragment: Fragment) -> bool:
    marker = MARKER.match(fragment.text)
    return bool(marker and (marker.lastgroup in _ITEM_MARKERS or fragment.role == 'list_item'))


def _compare_settings(previous: Fragment, fragment: Fragment) -> tuple[bool, bool]:
    """Return whether the font sizes match, and whether the fonts and column widths do too."""
    has_styles = previous.font_family is not None and fragment.font_family is not None
    max_ratio = 1.04 if has_styles else 1.3
    is_same_size = 1 / max_ratio < previous.size / fragment.size < max_ratio
    is_same_font = not has_styles or previous.font_family == fragment.font_family
    narrower, wider = sorted([previous, fragment], key=lambda each: each.column_width)
    is_same_width = narrower.line_count == 1 or narrower.column_width > 0.6 * wider.column_width
    return is_same_size, is_same_size and is_same_font and is_same_width


def _is_cut_off(previous: Fragment, fragment: Fragment) -> bool:
    """Return whether `previous` is running text with no room for the first word of `fragment`."""
    return (
        not previous.is_closed
        and len(previous.text) >= _MIN_RUNNING_TEXT_LENGTH
        and previous.slack < fragment.first_word_width + 2
    )


def _is_prose(previous: Fragment, fragment: Fragment) -> bool:
    """Tell a paragraph from two notices, which also lack a final period."""
    text = f'{previous.text} {fragment.text} '
    is_flush_left = previous.last_line[0] - previous.box[0] < _MIN_INDENT
    return (
        len(text) >= _MIN_PROSE_LENGTH
        and _FULL_STOP.search(text) is not None
        and (
            is_flush_left or previous.raggedness < _FLUSH_TOLERANCE or previous.role == 'list_item'
        )
    )


def _breaks_sentence(previous: Fragment, fragment: Fragment) -> bool:
    is_open = not ends_sentence(previous.text) or previous.text[-1] == ':'
    # On an image, short unpunctuated blocks are more often labels or notices than one sentence.
    is_plausible = previous.font_family is not None or _is_prose(previous, fragment)
    return is_open and is_plausible and fragment.text[0].islower() and not _URL.match(fragment.text)


def _get_break_type(before: str, after: str, page: Page) -> Literal['space', 'none', 'hyphen']:
    if len(before) > 1 and before[-1] in HYPHENS:
        is_unspaced, drops_hyphen = PageVocabulary(page.texts).resolve_line_break(before, after)
        return 'hyphen' if drops_hyphen else 'none' if is_unspaced else 'space'
    return 'space' if ' ' in join_texts([before[-1:], after[:1]]) else 'none'
