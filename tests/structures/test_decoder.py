from itertools import pairwise, permutations
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from ctbd_mm.structures.assignment import solve_assignment
from ctbd_mm.structures.decoder import LinkScores, decode


def decode_table(probabilities, method='assignment'):
    with np.errstate(divide='ignore'):
        return sorted(decode(LinkScores.from_dense(np.log(np.array(probabilities))), method))


CONFLICTING = [[0.1, 0.0, 0.9], [0.4, 0.0, 0.6], [0.0, 0.0, 1.0]]


def test_assignment_with_conflict_takes_second_choice():
    assert decode_table(CONFLICTING) == [[1, 0, 2]]


def test_argmax_with_merging_links_puts_weaker_first():
    assert decode_table([[0.1, 0, 0.9], [0, 0.4, 0.6], [0, 0, 1]], 'argmax') == [[1, 0, 2]]
    assert decode_table([[0.1, 0, 0.9], [0, 0.4, 0.6], [0, 0, 1]]) == [[0, 2], [1]]


@pytest.mark.parametrize('method', ['assignment', 'argmax'])
def test_decode_cuts_cycle_at_weakest_link(method):
    assert decode_table([[0.1, 0.9, 0], [0, 0.4, 0.6], [0.8, 0, 0.2]], method) == [[2, 0, 1]]


@pytest.mark.parametrize('method', ['assignment', 'argmax'])
def test_decode_handles_zero_and_one_unit(method):
    assert decode_table(np.zeros((0, 0)), method) == []
    assert decode_table([[1.0]], method) == [[0]]


def test_decode_with_unknown_method_names_it():
    with pytest.raises(ValueError, match='greedy'):
        decode_table(CONFLICTING, 'greedy')


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 30), st.sampled_from(['assignment', 'argmax']))
def test_decode_puts_every_unit_in_one_block(seed, count, method):
    table = np.random.default_rng(seed).integers(-3, 1, (count, count)).astype(float)
    chains = decode(LinkScores.from_dense(table), method)
    assert sorted(unit for chain in chains for unit in chain) == list(range(count))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 10**6))
def test_assignment_without_cycles_equals_brute_force(seed):
    table = np.random.default_rng(seed).normal(size=(5, 5))
    table[np.tril_indices(5, -1)] = -np.inf
    gains = table - np.diagonal(table)[:, None]
    best = max(
        sum(max(gains[unit, target], 0) for unit, target in enumerate(targets))
        for targets in permutations(range(5))
    )
    chains = decode(LinkScores.from_dense(table))
    assert sum(gains[link] for chain in chains for link in pairwise(chain)) == pytest.approx(best)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 25))
def test_solve_assignment_reaches_optimal_total(seed, count):
    table = np.random.default_rng(seed).integers(-6, 6, (count, count)).clip(0) / 3
    sources, targets = table.nonzero()
    chosen = solve_assignment(sources, targets, table[sources, targets])
    assert len(set(sources[chosen])) == len(set(targets[chosen])) == len(chosen)
    best = table[linear_sum_assignment(table, maximize=True)].sum()
    assert table[sources[chosen], targets[chosen]].sum() == pytest.approx(best)


def test_solve_assignment_chunks_only_large_components():
    def compute_total_gain(table):
        sources, targets = table.nonzero()
        with patch('ctbd_mm.structures.assignment.MAX_COMPONENT_SIZE', 4):
            chosen = solve_assignment(sources, targets, table[sources, targets])
        assert len(set(sources[chosen])) == len(set(targets[chosen])) == len(chosen)
        return table[sources[chosen], targets[chosen]].sum()

    random = np.random.default_rng(0)
    component = random.random((21, 21))
    small_components = component * (np.arange(21)[:, None] % 7 == np.arange(21) % 7)
    for table, ratio in (small_components, 1 - 1e-6), (component, 0.85):
        assert (
            compute_total_gain(table)
            >= ratio * table[linear_sum_assignment(table, maximize=True)].sum()
        )
