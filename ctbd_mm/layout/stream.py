"""The role network's inputs for a stream of pages, with a bounded window of nearby pages."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctbd_mm.layout.features import RoleInputs, build_role_inputs
from ctbd_mm.layout.lines import measure_lines
from ctbd_mm.layout.repetition import MarginTexts, collect_margin_texts, compute_repetition_features
from ctbd_mm.layout.segments import Segments, split_segments
from ctbd_mm.structures.page import Page

# In pages. Two reach the next page on the same side of a book.
LOOK_AHEAD, LOOK_BEHIND = 2, 3
# An image with less text than this is a sign or a label, and has no document structure.
MIN_CHARACTER_COUNT = 60


class PageGraph(NamedTuple):
    segments: Segments
    inputs: RoleInputs


def stream_page_graphs(pages: Iterable[Page]) -> Iterator[tuple[Page, PageGraph | None]]:
    """Yield each linked page with its graph, or with None if it has too little text for roles."""
    ahead: deque[tuple[Page, Segments | None, MarginTexts]] = deque()
    behind: deque[MarginTexts] = deque(maxlen=LOOK_BEHIND)

    def pop_page() -> tuple[Page, PageGraph | None]:
        page, segments, margin_texts = ahead.popleft()
        if segments is None:
            return page, None
        nearby = [*behind, *(texts for _, other, texts in ahead if other is not None)]
        behind.append(margin_texts)
        repetition = compute_repetition_features(len(segments), margin_texts, nearby)
        return page, PageGraph(segments, build_role_inputs(segments, repetition))

    for page in pages:
        character_count = sum(len(block.text) for block in page.blocks)
        if character_count >= (1 if page.styles else MIN_CHARACTER_COUNT):
            segments = split_segments(measure_lines(page))
            ahead.append((page, segments, collect_margin_texts(segments)))
        else:
            ahead.append((page, None, {}))
        if len(ahead) > LOOK_AHEAD:
            yield pop_page()
    while ahead:
        yield pop_page()
