"""Average the link probabilities of two networks, whose line segments may differ."""

from typing import NamedTuple

import numpy as np

from ctbd_mm.linker.features.candidates import CandidateEdges
from ctbd_mm.linker.model.ops import LinkProbabilities
from ctbd_mm.linker.model.stages import Linking, Stage

# No network can veto a link by more than this, and a link that it never proposed gets this.
MIN_LOG_PROBABILITY = -7.0


class UnitLinks(NamedTuple):
    """Log-probabilities of E links among N units."""

    keys: np.ndarray  # (E,) source * N + target
    links: np.ndarray  # (E,)
    ends: np.ndarray  # (N,)
    starts: np.ndarray  # (N,)


def flatten_stages(linking: Linking) -> UnitLinks:
    """Express the links of both stages as links between units."""
    units, segments, merged = linking.units, linking.segments, linking.merged_edges
    sources = np.r_[units.edges.sources[merged], segments.last[segments.edges.sources]]
    targets = np.r_[units.edges.targets[merged], segments.first[segments.edges.targets]]
    links = np.r_[units.log_probabilities[merged], segments.log_probabilities]
    ends, starts = np.empty((2, len(units.first)))
    complements = np.log(1e-9 - np.expm1(links[: len(merged)], dtype=float))
    ends[sources[: len(merged)]] = starts[targets[: len(merged)]] = complements
    ends[segments.last], starts[segments.first] = segments.final.end, segments.final.start
    return UnitLinks(sources * len(ends) + targets, links, ends, starts)


def average_links(first: UnitLinks, second: UnitLinks, weight: float) -> UnitLinks:
    """Average the log-probabilities, with `weight` on `second`."""
    keys = np.union1d(first.keys, second.keys)
    tables = []
    for member in first, second:
        links = np.full(len(keys), MIN_LOG_PROBABILITY)
        links[keys.searchsorted(member.keys)] = member.links
        tables.append(
            [x.clip(min=MIN_LOG_PROBABILITY) for x in (links, member.ends, member.starts)]
        )
    return UnitLinks(keys, *(a + weight * (b - a) for a, b in zip(*tables, strict=True)))


def average_linkings(first: Linking, second: Linking, weight: float) -> Linking:
    """Return the weighted geometric mean of two results, with one segment per unit."""
    keys, links, ends, starts = average_links(flatten_stages(first), flatten_stages(second), weight)
    sources, targets = np.divmod(keys, len(ends))
    outgoing = np.log(np.exp(ends) + np.bincount(sources, np.exp(links), len(ends)))
    incoming = np.log(np.exp(starts) + np.bincount(targets, np.exp(links), len(ends)))
    final = LinkProbabilities(
        links - outgoing[sources], links - incoming[targets], ends - outgoing, starts - incoming
    )
    units, edges = first.units, CandidateEdges(sources, targets, np.zeros_like(sources))
    stage = Stage(units.nodes, units.first, units.last, edges, final, final)
    return Linking(stage, stage, np.zeros(0, int))
