"""Count a prediction's correct n-grams, blocks and units, and turn summed counts into scores.

A count table has one row per entry of `ROWS` and the columns (correct, ground truth, predicted).
Tables add up over images; scores are taken from the sum.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

Chain = Sequence[int]

UNMATCHED = -1  # stands in a predicted chain for a unit that is not in the ground truth
ROWS = ('1-gram', '2-gram', '3-gram', '4-gram', '5-gram', 'block', 'unit')
_MAX_NGRAM = 5
_LINK, _BLOCK, _UNIT = map(ROWS.index, ('2-gram', 'block', 'unit'))


def count_matches(gt_chains: Sequence[Chain], pred_chains: Sequence[Chain]) -> np.ndarray:
    """Return the count table of one image. Both sides are chains of ground-truth units' indices."""
    gt_links = {link for chain in gt_chains for link in pairwise(chain)}
    gt_blocks = set(map(tuple, gt_chains))
    correct_blocks = [len(chain) for chain in pred_chains if tuple(chain) in gt_blocks]
    correct_runs = []  # lengths of the maximal runs of correct links
    for chain in pred_chains:
        run = 1
        for link in pairwise(chain):
            if link in gt_links:
                run += 1
            else:
                correct_runs.append(run)
                run = 1
        correct_runs.append(run)
    matched = sum(unit != UNMATCHED for chain in pred_chains for unit in chain)
    correct = [
        correct_blocks.count(1),
        *_count_ngrams(correct_runs),
        len(correct_blocks),
        matched,
    ]
    return np.array([correct, _count_totals(gt_chains), _count_totals(pred_chains)]).T


def _count_ngrams(lengths: Iterable[int]) -> list[int]:
    """Count the n-grams, for n from 2 up, in chains of these lengths."""
    length_counts = Counter(lengths).items()
    return [
        sum((length - n + 1) * times for length, times in length_counts if length >= n)
        for n in range(2, _MAX_NGRAM + 1)
    ]


def _count_totals(chains: Sequence[Chain]) -> list[int]:
    lengths = [len(chain) for chain in chains]
    return [lengths.count(1), *_count_ngrams(lengths), len(lengths), sum(lengths)]


def join_at_hard_links(
    gt_chains: Sequence[Chain], pred_chains: Sequence[Chain], hard: Sequence[bool]
) -> list[list[int]]:
    """Join each two predicted chains that meet at a hard link of the ground truth."""
    hard_links = {tail: head for chain in gt_chains for tail, head in pairwise(chain) if hard[tail]}
    by_first_unit = {chain[0]: index for index, chain in enumerate(pred_chains)}
    successors = {
        index: by_first_unit[hard_links[chain[-1]]]
        for index, chain in enumerate(pred_chains)
        if hard_links.get(chain[-1]) in by_first_unit
    }
    continuations = set(successors.values())
    unvisited = set(range(len(pred_chains)))
    joined = []
    # Continuations come last: those still unvisited by then lie on a cycle, which is cut there.
    for first in sorted(unvisited, key=continuations.__contains__):
        units: list[int] = []
        index = first
        while index in unvisited:
            unvisited.remove(index)
            units += pred_chains[index]
            index = successors.get(index, first)
        if units:
            joined.append(units)
    return joined


def compute_scores(table: np.ndarray) -> dict[str, float]:
    """Return every score of a count table, in percent."""
    correct, gt, predicted = table.T
    precision = 100 * correct / np.maximum(predicted, 1)
    recall = 100 * correct / np.maximum(gt, 1)
    f1 = 200 * correct / np.maximum(gt + predicted, 1)
    grams = precision[:_MAX_NGRAM][(gt + predicted)[:_MAX_NGRAM] > 0]
    values = {
        'LA': recall[_LINK],
        'LC': grams.prod() ** (1 / len(grams)) if len(grams) else 0,
        'GA': recall[_BLOCK],
        'link_F1': f1[_LINK],
        'block_F1': f1[_BLOCK],
        'unit_precision': precision[_UNIT],
        'unit_recall': recall[_UNIT],
        'unit_F1': f1[_UNIT],
    }
    return {name: float(value) for name, value in values.items()}


def score_chains(images: Iterable[tuple[Sequence[Chain], Sequence[Chain]]]) -> dict[str, float]:
    """Score (ground truth, prediction) pairs over the same units, one pair per image.

    >>> round(score_chains([([[0, 1, 2]], [[0, 1], [2]])])['link_F1'], 1)
    66.7
    """
    return compute_scores(sum((count_matches(*image) for image in images), count_matches([], [])))
