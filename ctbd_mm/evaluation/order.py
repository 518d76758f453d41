"""Score the order of a page's units, whatever their grouping.

Order counts are: correct steps, ground-truth steps, the sequence score, exact pages and pages.
They add up over pages.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from ctbd_mm.evaluation.counting import Chain

ORDER_COUNT_SIZE = 5


def count_order(gt_chains: Sequence[Chain], pred_chains: Sequence[Chain]) -> np.ndarray:
    """Count one page. Both sides are chains of ground-truth units' indices, in page order."""
    from rapidfuzz.distance import Levenshtein  # which only the page order needs

    expected, predicted = (
        [int(unit) for chain in side for unit in chain] for side in (gt_chains, pred_chains)
    )
    if not expected:
        return np.zeros(ORDER_COUNT_SIZE)
    successors = dict(pairwise(predicted))
    correct = sum(successors.get(block[-1]) == after[0] for block, after in pairwise(gt_chains))
    sequence = Levenshtein.normalized_similarity(expected, predicted)
    return np.array([correct, len(gt_chains) - 1, sequence, expected == predicted, 1], float)


def compute_order_scores(counts: np.ndarray) -> dict[str, float]:
    """Return the scores of order counts in percent, or none if they cover no page."""
    correct, steps, sequence, exact, pages = counts.tolist()
    if not pages:
        return {}
    return {
        'order_steps': 100 * correct / steps if steps else 100.0,
        'order_sequence': 100 * sequence / pages,
        'order_pages': 100 * exact / pages,
    }


def score_order(pages: Iterable[tuple[Sequence[Chain], Sequence[Chain]]]) -> dict[str, float]:
    """Score (ground truth, prediction) pairs over the same units, with the blocks in page order.

    >>> score_order([([[0, 1], [2], [3]], [[3], [0, 1, 2]])])
    {'order_steps': 50.0, 'order_sequence': 50.0, 'order_pages': 0.0}
    """
    return compute_order_scores(
        sum((count_order(*page) for page in pages), np.zeros(ORDER_COUNT_SIZE))
    )
