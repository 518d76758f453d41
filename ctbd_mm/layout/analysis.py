"""The passes of layout analysis, over the pages of one document."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from ctbd_mm.layout.continuation import ContinuationTracker
from ctbd_mm.layout.fragments import measure_fragments
from ctbd_mm.layout.headings import HeadingRanker
from ctbd_mm.layout.network import BUNDLED_WEIGHTS, load_role_weights
from ctbd_mm.layout.roles import apply_roles, predict_roles
from ctbd_mm.layout.stream import stream_page_graphs
from ctbd_mm.layout.tables import load_table_weights, recognize_tables
from ctbd_mm.linker.model.runtime import Runtime
from ctbd_mm.structures.page import Page


def analyze_pages(
    pages: Iterable[Page],
    checkpoint: str | Path | None = None,
    table_checkpoint: str | Path | None = None,
) -> Iterator[Page]:
    """Yield each page with its blocks' roles, heading levels and continuations, and its tables.

    A block is split where it holds several elements, such as a heading and its paragraph.

    Args:
        pages: The linked pages of one document, in order. At most two are read ahead.
        checkpoint: Fine-tuned weights of the role network, or None for the bundled ones.
        table_checkpoint: The same for the table network.
    """
    network, table_weights = load_role_network(checkpoint), load_table_weights(table_checkpoint)
    ranker, tracker = HeadingRanker(), ContinuationTracker()
    for page, graph in stream_page_graphs(pages):
        fragments = {}
        if graph is not None:
            prediction = predict_roles(network, graph)
            page = ranker.assign_levels(apply_roles(page, prediction), prediction)
            fragments = measure_fragments(page, prediction)
        page = recognize_tables(page, table_weights)
        yield page.with_blocks(tracker.link_blocks(page, fragments))


def load_role_network(checkpoint: str | Path | None = None) -> Runtime:
    """Return the role network, which is loaded again only if its file has changed."""
    path = Path(checkpoint or BUNDLED_WEIGHTS).expanduser()
    return _load_network(checkpoint or path, path.stat().st_mtime_ns if path.is_file() else None)


@lru_cache(maxsize=4)
def _load_network(source: str | Path, modification_time: int | None) -> Runtime:
    return Runtime(load_role_weights(source))
