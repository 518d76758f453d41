"""Variable-length index lists, packed as one index array and an array of offsets."""

from itertools import pairwise

import numpy as np

Chains = list[list[int]]  # each block as its units' indices, in reading order


def pack_chains(chains: Chains) -> tuple[np.ndarray, np.ndarray]:
    """Return all units chain by chain, and the position at which each chain starts."""
    return np.concatenate(chains), np.cumsum([0, *map(len, chains[:-1])])


def unpack_chains(members: np.ndarray, starts: np.ndarray) -> Chains:
    """Undo `pack_chains`."""
    units = members.tolist()
    return [units[start:stop] for start, stop in pairwise([*starts.tolist(), len(units)])]


def compute_chain_lengths(starts: np.ndarray, total: int) -> np.ndarray:
    """Return the length of each packed chain, of `total` members in all."""
    lengths = total - starts
    lengths[:-1] -= lengths[1:]
    return lengths


def compute_chain_ids(starts: np.ndarray, total: int) -> np.ndarray:
    """Return the chain of each packed member."""
    return np.arange(len(starts)).repeat(compute_chain_lengths(starts, total))


def reorder_chains(
    members: np.ndarray, starts: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pack the chains that `order` picks."""
    lengths = compute_chain_lengths(starts, len(members))[order]
    packed = lengths.cumsum() - lengths
    shifts = (starts[order] - packed).repeat(lengths)
    return members[np.arange(len(shifts)) + shifts], packed
