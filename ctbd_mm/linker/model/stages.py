"""Score links with DRFormer's loop of refining, pruning and proposing, on any source of units.

The first stage refines a graph of nearby units and merges high-confidence links within a line into
line segments. The second stage scores edges between segments, which makes the start of the next
line a neighbor however long the lines are.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ctbd_mm.linker.features.candidates import CandidateEdges, propose_edges
from ctbd_mm.linker.features.centerlines import remove_jitter
from ctbd_mm.linker.features.graph import extract_edge_features, extract_node_features
from ctbd_mm.linker.features.nodes import NodeBatch, build_segment_nodes
from ctbd_mm.linker.model.layers import compute_final_log_probabilities
from ctbd_mm.linker.model.networks import Pooling, score_segments, score_units
from ctbd_mm.linker.model.ops import Graph, LinkProbabilities, Network, Tensor
from ctbd_mm.structures.decoder import LinkScores, decode_packed

# Above 0.5, no unit has two high-confidence successors or predecessors.
LINK_SCORE_THRESHOLD = 0.85
TRAINING_THRESHOLD_RANGE = (0.55, 0.97)

# Maps the source and target nodes of E links to their log-probability biases.
LinkPriors = Callable[[np.ndarray, np.ndarray], np.ndarray | float]


@dataclass
class Stage:
    """One stage's graph and probabilities. Node i spans the units `first[i]` to `last[i]`."""

    nodes: NodeBatch
    first: np.ndarray
    last: np.ndarray
    edges: CandidateEdges
    probabilities: LinkProbabilities  # backend tensors, one column per layer
    final: LinkProbabilities  # log-probabilities of the last layer, as flat arrays

    def __post_init__(self) -> None:
        # The log-probability of each edge, as the mean of both views.
        self.log_probabilities = (self.final.successor + self.final.predecessor) / 2


@dataclass
class Linking:
    """The results of both stages. `merged_edges` indexes the unit edges inside segments."""

    units: Stage
    segments: Stage
    merged_edges: np.ndarray
    upright_logits: Tensor = None  # (P, 1) backend tensor; negative for an upside-down page

    def compute_unit_scores(self) -> LinkScores:
        """Return scores between units, in which the merged edges have no conflicting edge."""
        segments, edges = self.segments, self.units.edges
        between = combine_link_scores(
            segments.edges.sources, segments.edges.targets, segments.final
        )
        ends = np.full(len(self.units.first), -np.inf, np.float32)
        ends[segments.last] = between.ends
        return LinkScores(
            np.concatenate([edges.sources[self.merged_edges], segments.last[between.sources]]),
            np.concatenate([edges.targets[self.merged_edges], segments.first[between.targets]]),
            np.concatenate([self.units.log_probabilities[self.merged_edges], between.links]),
            ends,
        )

    def compute_block_scores(self, members: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Multiply the probabilities of each packed chain's start, links and end."""
        successors = _compute_successors(members, starts)
        outgoing, incoming = np.zeros((2, len(members)))
        outgoing[self.segments.last] = self.segments.final.end
        for stage in (self.units, self.segments):
            sources = stage.last[stage.edges.sources]
            taken = (successors[sources] == stage.first[stage.edges.targets]).nonzero()[0]
            outgoing[sources[taken]] = stage.log_probabilities[taken]
        incoming[self.segments.first] = self.segments.final.start
        product = np.exp(
            np.minimum(np.add.reduceat(outgoing[members], starts) + incoming[members[starts]], 0)
        )
        # On real pages the logit is about twice its calibrated value.
        return np.sqrt(product) / (np.sqrt(product) + np.sqrt(1 - product))


def combine_link_scores(
    sources: np.ndarray, targets: np.ndarray, final: LinkProbabilities
) -> LinkScores:
    """Average the source's and the target's view of each link."""
    successor, predecessor, end, start = final
    links = (successor + predecessor + end[sources] - start[targets]) / 2
    return LinkScores(sources, targets, links, end)


def score_unit_stage(
    network: Network, units: NodeBatch, priors: LinkPriors | None = None
) -> tuple[Stage, Tensor, Tensor]:
    """Run the first stage. Also return each unit's state and text embedding."""
    is_format_1 = network.get_setting('format_version') == 1
    if not is_format_1:
        units = replace(units, centerlines=remove_jitter(units.centerlines, units.page))
    edge_count, neighbor_count = network.get_setting('search')[0]
    edges = propose_edges(units, edge_count, neighbor_count, from_center=is_format_1)
    probabilities, states, embeddings = network.run(
        score_units,
        extract_node_features(units),
        units.text_features.tokens,
        extract_edge_features(units, edges),
        Graph.from_edges(edges.sources, edges.targets, units.page),
    )
    return build_unit_stage(network, units, edges, probabilities, priors), states, embeddings


def score_links(network: Network, units: NodeBatch, priors: LinkPriors | None = None) -> Linking:
    """Run both stages of `network` on `units`, with the `priors` if given."""
    unit_stage, states, embeddings = score_unit_stage(network, units, priors)
    threshold = (
        np.random.uniform(*TRAINING_THRESHOLD_RANGE) if network.training else LINK_SCORE_THRESHOLD
    )
    members, starts, merged_edges = merge_confident_links(unit_stage, threshold)
    segments, pooling = (
        build_segment_nodes(unit_stage.nodes, members, starts),
        Pooling.from_chains(members, starts),
    )
    edge_count, neighbor_count = network.get_setting('search')[1]
    is_format_1 = network.get_setting('format_version') == 1
    edges = propose_edges(segments, edge_count, neighbor_count, from_center=is_format_1)
    first, last = pooling.first, pooling.last
    hints = _look_up_probabilities(unit_stage, last[edges.sources], first[edges.targets])
    probabilities, upright_logits = network.run(
        score_segments,
        extract_node_features(segments),
        extract_edge_features(segments, edges, hints),
        Graph.from_edges(edges.sources, edges.targets, segments.page),
        states,
        embeddings,
        pooling,
    )
    final = compute_final_log_probabilities(network, probabilities)
    segment_stage = Stage(segments, first, last, edges, probabilities, final)
    return Linking(unit_stage, segment_stage, merged_edges, upright_logits)


def build_unit_stage(
    network: Network,
    units: NodeBatch,
    edges: CandidateEdges,
    probabilities: LinkProbabilities,
    priors: LinkPriors | None,
) -> Stage:
    """Wrap the first stage's `probabilities`, with the biases of the `priors` added."""
    indices = np.arange(len(units))
    final = compute_final_log_probabilities(network, probabilities)
    stage = Stage(units, indices, indices, edges, probabilities, final)
    if priors is not None:
        biases = priors(edges.sources, edges.targets)
        stage.log_probabilities = np.minimum(stage.log_probabilities + biases, 0)
    return stage


def merge_confident_links(
    stage: Stage, threshold: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge the links whose probability exceeds `threshold` into line segments.

    Returns:
        The units segment by segment, the offset of each segment, and the merged edges.
    """
    confident = (stage.log_probabilities > math.log(threshold)).nonzero()[0]
    sources, targets = stage.edges.sources[confident], stage.edges.targets[confident]
    ends = np.full(len(stage.first), math.log(threshold))
    scores = LinkScores(sources, targets, stage.log_probabilities[confident], ends)
    members, starts = decode_packed(scores)
    return members, starts, confident[_compute_successors(members, starts)[sources] == targets]


def _compute_successors(members: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return each unit's successor, or -1, given the units chain by chain."""
    successors = np.empty_like(members)
    successors[members[:-1]] = members[1:]
    successors[members[starts - 1]] = -1
    return successors


def _look_up_probabilities(stage: Stage, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the stage's probability of each link, or 0 where it has no such edge."""
    if not len(stage.edges.sources):
        return np.zeros(len(sources))
    edge_keys = stage.edges.sources * len(stage.first) + stage.edges.targets
    requested = sources * len(stage.first) + targets
    ranked = edge_keys.argsort()
    found = ranked.take(edge_keys[ranked].searchsorted(requested), mode='clip')
    return np.exp(stage.log_probabilities[found]) * (edge_keys[found] == requested)
