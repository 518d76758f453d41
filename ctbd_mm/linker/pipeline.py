"""The path from pages to blocks: preprocess, score, decode, order, and assemble the text.

Every step processes a batch of pages, and no page's result depends on the other pages.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain, pairwise

import numpy as np

from ctbd_mm.geometry.hulls import LazyHulls
from ctbd_mm.geometry.packing import Chains, pack_chains, reorder_chains, unpack_chains
from ctbd_mm.linker.model.ops import Network
from ctbd_mm.linker.model.runtime import Runtime
from ctbd_mm.linker.model.stages import LinkPriors, score_links
from ctbd_mm.linker.model.weights import load_linker
from ctbd_mm.linker.preprocessing.batch import PageBatch, Replacements, build_unit_batch
from ctbd_mm.linker.preprocessing.character_columns import (
    compute_column_biases,
    merge_character_columns,
)
from ctbd_mm.linker.preprocessing.deskewing import deskew_pages
from ctbd_mm.linker.preprocessing.directions import (
    compute_direction_biases,
)
from ctbd_mm.linker.preprocessing.ocr_lines import apply_ocr_evidence, compute_line_biases
from ctbd_mm.linker.preprocessing.orientation import (
    rotate_sideways_pages,
    rotate_upside_down_pages,
)
from ctbd_mm.linker.preprocessing.outliers import split_outliers, split_overlapping_units
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.linker.reading_order import order_pages
from ctbd_mm.linker.signs.inputs import is_sign
from ctbd_mm.linker.signs.network import SIGN_NETWORK
from ctbd_mm.linker.signs.scoring import add_sign_scores
from ctbd_mm.linker.text_assembly.assembly import assemble_block_texts
from ctbd_mm.structures.blocks import Block
from ctbd_mm.structures.decoder import decode_packed
from ctbd_mm.structures.page import Page

Pass = Callable[[PageBatch], Replacements]

PASSES: list[Pass] = [split_overlapping_units, rotate_sideways_pages, split_outliers, deskew_pages]
# Weights of format 1 have no orientation head, and were trained on skewed pages as they are.
FORMAT_1_PASSES: list[Pass] = [split_overlapping_units, split_outliers]
SIGNS_PER_BATCH = 24  # attention pads each page to the longest of its batch


def link_pages(
    network: Network, pages: Sequence[PreprocessedPage], decoder: str = 'assignment'
) -> list[list[Block]]:
    """Group the units of each page, and return its blocks in page order.

    Args:
        network: The linker weights.
        pages: Pages with at least one unit each.
        decoder: A method of `structures.decoder.decode`.
    """
    batch, page_ids = build_unit_batch(list(map(_prepare_page, pages))), np.arange(len(pages))
    for run_pass in FORMAT_1_PASSES if network.get_setting('format_version') == 1 else PASSES:
        if replacements := run_pass(batch):
            part_counts = [len(replacements.get(index, [0])) for index in range(len(page_ids))]
            batch, page_ids = _replace_pages(batch, replacements), page_ids.repeat(part_counts)

    parts: dict[int, list[Block]] = {}
    for indices, sign_network in _route_pages(network, batch.pages):
        group = batch
        if len(indices) < len(batch.pages):
            group = build_unit_batch([batch.pages[index] for index in indices])
        parts |= zip(indices, _link_batch(network, sign_network, group, decoder), strict=True)
    blocks: list[list[Block]] = [[] for _ in pages]
    for index, page_id in enumerate(page_ids.tolist()):
        blocks[page_id] += parts[index]
    return blocks


def _prepare_page(page: PreprocessedPage) -> PreprocessedPage:
    # Like hard OCR lines, typesetting rules would override what fine-tuned weights have learned.
    return apply_ocr_evidence(merge_character_columns(page) if page.enforce_ocr_lines else page)


def _route_pages(
    network: Network, pages: Sequence[PreprocessedPage]
) -> Iterator[tuple[Sequence[int], Network | None]]:
    """Yield groups of page indices, each with the sign network if that applies to it."""
    sign_network = network.get_subnetwork(SIGN_NETWORK)
    signs = [index for index, page in enumerate(pages) if sign_network and is_sign(page.page.texts)]
    if others := sorted(set(range(len(pages))).difference(signs)):
        yield others, None
    for start in range(0, len(signs), SIGNS_PER_BATCH):
        yield signs[start : start + SIGNS_PER_BATCH], sign_network


def _link_batch(
    network: Network, sign_network: Network | None, batch: PageBatch, decoder: str
) -> list[list[Block]]:
    # The last pass needs the network, whose scores stand unless a page is rotated.
    linking = score_links(network, batch.nodes, _build_priors(batch))
    upright_logits = network.to_numpy(linking.upright_logits)[:, 0]
    if rotated := rotate_upside_down_pages(network, batch, upright_logits):
        batch = _replace_pages(batch, rotated)
        linking = score_links(network, batch.nodes, _build_priors(batch))
    if sign_network is not None:
        linking = add_sign_scores(linking, sign_network, batch, _build_priors(batch))
    scores = linking.compute_unit_scores()
    for compute_biases in compute_column_biases, compute_direction_biases:
        scores.links += compute_biases(batch, scores.sources, scores.targets)
    members, starts = decode_packed(scores, decoder)
    block_scores = linking.compute_block_scores(members, starts)
    return _order_blocks(network, batch, members, starts, block_scores)


def _build_priors(batch: PageBatch) -> LinkPriors:
    return lambda *links: (
        compute_line_biases(batch, *links) + compute_direction_biases(batch, *links)
    )


def arrange_page(page: Page, network: Network | None = None) -> list[Block]:
    """Return blocks in page order, with scores of 1, for chains that are already known.

    Args:
        page: A page whose `chains` come from labels or from another model.
        network: The weights that order the blocks, by default the bundled ones.
    """
    if not page.chains:
        return []
    selected = PreprocessedPage.from_page(page).select(sorted(chain.from_iterable(page.chains)))
    batch = build_unit_batch([selected])
    units, starts = pack_chains(selected.page.chains)
    members = batch.units.argsort()[units]
    # Sort as the decoder does, so that the order of `page.chains` breaks no tie.
    by_last_unit = members[np.roll(starts, -1) - 1].argsort()
    members, starts = reorder_chains(members, starts, by_last_unit)
    network = network or _load_bundled_network()
    return _order_blocks(network, batch, members, starts, np.ones(len(starts)))[0]


def build_blocks(page: Page, chains: Chains) -> list[Block]:
    """Return a block, with its lines, text and polygon, for each chain and in the same order.

    Args:
        page: The page that holds the units.
        chains: Non-empty lists of unit indices, each in reading order. They may omit units.
    """
    if not chains:
        return []
    batch = build_unit_batch([PreprocessedPage.from_page(page)])
    units, starts = pack_chains(chains)
    return _assemble_blocks(batch, batch.units.argsort()[units], starts, np.ones(len(starts)))[0]


@cache
def _load_bundled_network() -> Network:
    return Runtime(load_linker())


def _replace_pages(batch: PageBatch, replacements: Replacements) -> PageBatch:
    parts = (replacements.get(index, [page]) for index, page in enumerate(batch.pages))
    return build_unit_batch(list(chain.from_iterable(parts)))


def _order_blocks(
    network: Network, batch: PageBatch, members: np.ndarray, starts: np.ndarray, scores: np.ndarray
) -> list[list[Block]]:
    order = order_pages(network, batch.nodes, members, starts)
    return _assemble_blocks(batch, *reorder_chains(members, starts, order), scores[order])


def _assemble_blocks(
    batch: PageBatch, members: np.ndarray, starts: np.ndarray, scores: np.ndarray
) -> list[list[Block]]:
    """Return each page's blocks, from packed chains of nodes that are grouped by page."""
    units, page_units = batch.units[members], batch.page_units[members]
    texts = list(map(batch.texts.__getitem__, units.tolist()))
    whole_words = np.array([any(page.page.styles or ()) for page in batch.pages])
    split_at_spaces = whole_words | [page.ocr_successors is not None for page in batch.pages]
    assembled = assemble_block_texts(
        batch.nodes, members, starts, texts, split_at_spaces, whole_words
    )
    lines = unpack_chains(page_units, assembled.line_starts)
    line_bounds = [*assembled.line_starts.searchsorted(starts).tolist(), len(lines)]
    line_slices = list(map(slice, line_bounds, line_bounds[1:]))
    blocks = list(
        map(
            Block,
            unpack_chains(page_units, starts),
            assembled.texts,
            LazyHulls(batch.source_polygons, units, starts).build_getters(),
            scores.tolist(),
            map(lines.__getitem__, line_slices),
            map(assembled.line_texts.__getitem__, line_slices),
        )
    )
    bounds = pairwise([0, *np.bincount(batch.nodes.page[members[starts]]).cumsum().tolist()])
    return [
        page.restore_indices(blocks[start:stop])
        for page, (start, stop) in zip(batch.pages, bounds, strict=True)
    ]
