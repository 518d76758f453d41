"""Decode link scores into blocks. Every unit belongs to exactly one block."""

from dataclasses import dataclass

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.packing import Chains, unpack_chains
from ctbd_mm.structures.assignment import solve_assignment

DECODERS = 'assignment', 'argmax'
# Scores are floored here so that a log-probability of -inf still compares and adds.
MIN_SCORE = -1e4


@dataclass
class LinkScores:
    """Log-probabilities of E distinct candidate links among N units, and of ending a block."""

    sources: np.ndarray  # (E,)
    targets: np.ndarray  # (E,) never equal to the source
    links: np.ndarray  # (E,) the target follows the source
    ends: np.ndarray  # (N,) nothing follows the unit

    @classmethod
    def from_dense(cls, scores: np.ndarray) -> 'LinkScores':
        """Read an (N, N) table whose diagonal scores ends, keeping links that beat ending."""
        ends = np.diagonal(scores).copy()
        sources, targets = np.nonzero(scores > ends[:, None])
        return cls(sources, targets, scores[sources, targets], ends)

    @property
    def gains(self) -> np.ndarray:
        """How much better each link scores than ending at its source."""
        ends = np.maximum(self.ends[self.sources], MIN_SCORE)
        return np.maximum(self.links, MIN_SCORE).astype(np.float64) - ends


def validate_decoder(method: str) -> str:
    if method not in DECODERS:
        raise InputError(f'unknown decoder {method!r}: choose from {", ".join(DECODERS)}')
    return method


def decode(scores: LinkScores, method: str = 'assignment') -> Chains:
    """Return blocks as lists of unit indices, in reading order.

    Both methods cut each cycle at its weakest link.

    Args:
        scores: The candidate links.
        method: `assignment` maximizes the total score with at most one successor and one
            predecessor per unit. `argmax` gives each unit its best successor, as the papers do, so
            chains may merge: such a block lists its units by falling distance from its end, the
            weaker link first on a tie.
    """
    return unpack_chains(*decode_packed(scores, method)) if len(scores.ends) else []


def decode_packed(scores: LinkScores, method: str = 'assignment') -> tuple[np.ndarray, np.ndarray]:
    """Apply `decode`, and return the chains packed and sorted by their last unit."""
    gains = scores.gains
    useful = (gains > 0).nonzero()[0]
    sources, targets, gains = scores.sources[useful], scores.targets[useful], gains[useful]
    if validate_decoder(method) == 'argmax':
        ranked = np.lexsort((-gains, sources))
        chosen = ranked[np.unique(sources[ranked], return_index=True)[1]]
    else:
        chosen = solve_assignment(sources, targets, gains)

    successors = np.arange(len(scores.ends))
    strengths = np.zeros(len(successors))
    successors[sources[chosen]] = targets[chosen]
    strengths[sources[chosen]] = gains[chosen]
    ends, distances = _find_chain_ends(successors)
    if len(on_cycles := ends[successors[ends] != ends]):
        _cut_cycles(successors, strengths, set(on_cycles.tolist()))
        ends, distances = _find_chain_ends(successors)
    sort_keys = ends * len(ends) - distances
    members = np.lexsort((strengths, sort_keys)) if method == 'argmax' else sort_keys.argsort()
    stops = (distances[members] == 0).nonzero()[0] + 1
    return members, np.concatenate([[0], stops[:-1]])


def _find_chain_ends(successors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each unit's chain end, or a unit of the cycle that it reaches, and the distance."""
    ends = successors
    distances = (successors != np.arange(len(successors))).astype(np.int64)
    for _ in range(len(successors).bit_length()):
        farther = distances[ends]
        if not np.count_nonzero(farther):
            break
        distances, ends = distances + farther, ends[ends]
    return ends, distances


def _cut_cycles(successors: np.ndarray, strengths: np.ndarray, on_cycles: set[int]) -> None:
    while on_cycles:
        cycle = [on_cycles.pop()]
        while (successor := int(successors[cycle[-1]])) != cycle[0]:
            cycle.append(successor)
        on_cycles.difference_update(cycle)
        weakest = min(sorted(cycle), key=strengths.__getitem__)
        successors[weakest] = weakest
