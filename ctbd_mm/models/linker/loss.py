"""The linker's losses, each applied at every message-passing layer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ctbd_mm.linker.features.candidates import CandidateEdges
from ctbd_mm.linker.features.centerlines import are_collinear
from ctbd_mm.linker.features.nodes import NodeBatch
from ctbd_mm.linker.model.ops import LinkProbabilities, Network
from ctbd_mm.linker.model.stages import Linking
from ctbd_mm.linker.reading_order.blocks import measure_blocks
from ctbd_mm.linker.reading_order.features import build_order_inputs
from ctbd_mm.linker.reading_order.network import score_steps
from ctbd_mm.linker.reading_order.xy_cut import compute_xy_cut_orders

UPRIGHT_WEIGHT = 0.15


class LinkLabels(NamedTuple):
    """Boolean arrays or tensors that flag the ground truth of a graph."""

    edges: Any  # (E,) the target follows the source
    ends: Any  # (N,) the node ends a chain
    starts: Any  # (N,) the node starts a chain


def compute_linking_losses(
    linking: Linking, units: NodeBatch, successors: np.ndarray
) -> dict[str, Tensor]:
    """Return the cross-entropy of both stages.

    Args:
        linking: The result of `score_links`.
        units: The nodes that it was given.
        successors: (N,) ground-truth successor of each: itself at a block's end, -1 if unknown.
    """
    stages = {
        'loss_units': (linking.units, select_inline_links(units, successors)),
        'loss_runs': (linking.segments, successors),
    }
    return {
        name: compute_cross_entropy(
            stage.probabilities, build_link_labels(stage.edges, stage.first, stage.last, targets)
        )
        for name, (stage, targets) in stages.items()
    }


def select_inline_links(units: NodeBatch, successors: np.ndarray) -> np.ndarray:
    """Return `successors` with each link to another line replaced by the end of a chain."""
    indices, known = np.arange(len(units)), successors >= 0
    centerlines = units.centerlines
    inline = are_collinear(centerlines, centerlines[np.where(known, successors, indices)])
    return np.where(inline | ~known, successors, indices)


def build_link_labels(
    edges: CandidateEdges, first: np.ndarray, last: np.ndarray, successors: np.ndarray
) -> LinkLabels:
    """Label a graph whose node i spans the units `first[i]` to `last[i]`.

    A node whose ground-truth link is not among the `edges` gets no label.
    """
    indices = np.arange(len(successors))
    has_predecessor = np.zeros(len(successors), bool)
    has_predecessor[successors[(successors >= 0) & (successors != indices)]] = True
    return LinkLabels(
        successors[last[edges.sources]] == first[edges.targets],
        successors[last] == last,
        (~has_predecessor & (successors >= 0))[first],
    )


def compute_orientation_loss(linking: Linking, angles: list[float | None]) -> dict[str, Tensor]:
    """Return the cross-entropy of the upright logit, on pages with texts at 0 or 180 degrees."""
    units = linking.units.nodes
    has_text = np.bincount(units.page, units.text_features.widths) > 0
    counted = has_text & [angle in (0, 180) for angle in angles]
    upright = [angle == 0 for angle in angles]
    labels, weights = linking.upright_logits.new_tensor(np.array([upright, counted]))
    loss = functional.binary_cross_entropy_with_logits(
        linking.upright_logits[:, 0], labels, weights
    )
    return {'loss_upright': UPRIGHT_WEIGHT * loss}


def compute_consistency_loss(linkings: Sequence[Linking], orders: Sequence[np.ndarray]) -> Tensor:
    """Return the squared difference in start and end probabilities between two views.

    Args:
        linkings: The results for two views of the same pages.
        orders: For each view, the unit index of each node.
    """
    views = []
    for linking, order in zip(linkings, orders, strict=True):
        segments = linking.segments
        positions = np.concatenate([order[segments.first], len(order) + order[segments.last]])
        values = torch.cat([segments.probabilities.start[:, -1], segments.probabilities.end[:, -1]])
        index = torch.from_numpy(positions).to(values.device)
        views.append(values.new_zeros(2 * len(order)).index_copy(0, index, values))
    return (views[0] - views[1]).square().sum() / len(segments.first)


def compute_order_loss(
    network: Network, units: NodeBatch, members: np.ndarray, starts: np.ndarray
) -> Tensor:
    """Return the cross-entropy of the transitions between packed blocks in ground-truth order.

    A block whose true transition is not proposed is labelled as the end of a chain.
    """
    blocks = measure_blocks(units, members, starts)
    inputs = build_order_inputs(blocks, compute_xy_cut_orders(blocks))
    sources, targets = inputs.graph.sources, inputs.graph.targets
    gt_edges = targets == sources + 1
    ends, chain_starts = np.ones((2, len(blocks)), bool)
    ends[sources[gt_edges]] = chain_starts[targets[gt_edges]] = False
    labels = LinkLabels(gt_edges, ends, chain_starts)
    return compute_cross_entropy(network.run(score_steps, *inputs), labels)


def compute_cross_entropy(probabilities: LinkProbabilities, labels: LinkLabels) -> Tensor:
    """Return the negative log-likelihood of `labels` per node, as a weighted mean of the layers."""
    device = probabilities.end.device
    edges, ends, starts = (torch.as_tensor(mask, device=device).float() for mask in labels)
    successor, predecessor, end, start = (values.log().T for values in probabilities)
    per_layer = (successor + predecessor) @ edges + end @ ends + start @ starts
    # Each layer has twice the weight of the previous one.
    weights = torch.arange(len(per_layer), device=device, dtype=per_layer.dtype).exp2()
    return -(per_layer @ weights) / (weights.sum() * len(ends))
