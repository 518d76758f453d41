"""Decode one block order per page from the proposed transitions."""

import numpy as np

from ctbd_mm.geometry.packing import compute_chain_ids
from ctbd_mm.linker.features.nodes import NodeBatch
from ctbd_mm.linker.model.layers import compute_final_log_probabilities
from ctbd_mm.linker.model.ops import Network
from ctbd_mm.linker.model.stages import combine_link_scores
from ctbd_mm.linker.reading_order.blocks import measure_blocks
from ctbd_mm.linker.reading_order.features import build_order_inputs
from ctbd_mm.linker.reading_order.network import score_steps
from ctbd_mm.linker.reading_order.xy_cut import GUTTERS, compute_xy_cut_orders
from ctbd_mm.structures.decoder import decode_packed

# In nats. A page is one sequence, so an improbable transition is better than none.
LINK_BIAS = 3.0


def order_pages(
    network: Network, units: NodeBatch, members: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Return the block indices in page order, still grouped by page.

    Args:
        network: The linker weights.
        units: The unit nodes of one or more pages.
        members: (N,) unit indices, block by block and page by page.
        starts: (B,) offset of each block in `members`.
    """
    if len(starts) == units.page[-1] + 1:
        return np.arange(len(starts))
    blocks = measure_blocks(units, members, starts)
    proposals = compute_xy_cut_orders(blocks)
    ranks = proposals.ranks
    # GUTTERS differs from the other variants on most pages, so it alone makes no page ambiguous.
    is_ambiguous = np.bincount(blocks.page, (ranks[1:GUTTERS] != ranks[0]).any(0)) > 0
    if not np.count_nonzero(is_ambiguous):
        return proposals.orders[0]

    inputs = build_order_inputs(blocks, proposals)
    probabilities = compute_final_log_probabilities(network, network.run(score_steps, *inputs))
    scores = combine_link_scores(inputs.graph.sources, inputs.graph.targets, probabilities)
    scores.links += LINK_BIAS
    order, firsts = decode_packed(scores)
    # Unconnected chains are sorted by the mean XY-cut rank of their first block.
    sort_keys = (ranks.sum(0) * len(starts) + ranks[0])[order[firsts]]
    order = order[sort_keys[compute_chain_ids(firsts, len(order))].argsort(kind='stable')]
    return np.where(is_ambiguous[blocks.page], order, proposals.orders[0])
