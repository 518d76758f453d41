"""Script identification, frame by frame, from the recognizer's hidden features."""

from collections.abc import Collection
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from ctbd_mm.ocr.scripts import BUILT_IN, CLASSES, SCRIPTS, SPACE

WEIGHTS = Path(__file__).parents[1] / 'weights' / 'script_classifier.safetensors'
KERNEL_SIZE, DILATIONS = 3, (1, 2, 4, 6)
# Costs in nats: of a change of class, and of starting a span in a script that is not expected.
SWITCH_COST, SCRIPT_COST = 2.0, 6.0
# Added to the logits of an expected script.
EXPECTED_SCRIPT_BIAS = 1.0
# Scripts that are easily confused and rarely share a line. The first is the most common.
_SIMILAR_SCRIPTS = [
    ('Thai', 'Lao', 'Khmer', 'Armenian'),
    ('Devanagari', 'Bengali', 'Gurmukhi', 'Gujarati'),
    ('Telugu', 'Kannada', 'Sinhala'),
]
_SIMILAR_SCRIPT_BIAS = 1.0
_IS_SCRIPT = np.array([name in SCRIPTS for name in CLASSES])
_BUILT_IN_INDEX, _SPACE_INDEX = CLASSES.index(BUILT_IN), CLASSES.index(SPACE)


class Span(NamedTuple):
    """The frames from `start` to before `stop`, and their class.

    Args:
        label: A name in `CLASSES` other than `SPACE`.
        probability: The mean probability of `label` in the frames that are not spaces. For a
            script, the probability of any of `SCRIPTS`.
    """

    label: str
    start: int
    stop: int
    probability: float

    @property
    def is_short(self) -> bool:
        """Whether the span holds at most about three characters."""
        return self.stop - self.start < 14

    def contains(self, frame_indices: np.ndarray) -> np.ndarray:
        return (frame_indices >= self.start) & (frame_indices < self.stop)


def classify_frames(features: np.ndarray) -> np.ndarray:
    """Map (T, D) recognizer features to (T, len(CLASSES)) logits."""
    weights = _load_weights()
    hidden = np.maximum(features @ weights['input.weight'].T + weights['input.bias'], 0)
    for index, dilation in enumerate(DILATIONS):
        kernel, bias = (weights[f'convolutions.{index}.{name}'] for name in ('weight', 'bias'))
        padded = np.zeros((len(hidden) + (KERNEL_SIZE - 1) * dilation, hidden.shape[1]), np.float32)
        padded[KERNEL_SIZE // 2 * dilation :][: len(hidden)] = hidden
        windows = padded[np.arange(len(hidden))[:, None] + dilation * np.arange(KERNEL_SIZE)]
        convolved = (
            windows.swapaxes(1, 2).reshape(len(hidden), -1) @ kernel.reshape(len(bias), -1).T
        )
        hidden += np.maximum(convolved + bias, 0)
    return hidden @ weights['output.weight'].T + weights['output.bias']


def find_space_frames(logits: np.ndarray) -> np.ndarray:
    """Return a (T,) mask of the frames between words, given `classify_frames`' logits."""
    return logits.argmax(1) == _SPACE_INDEX


def segment_frames(logits: np.ndarray, requested_scripts: Collection[str] = ()) -> list[Span]:
    """Split a line into spans of one class.

    Args:
        logits: (T, len(CLASSES)), from `classify_frames`.
        requested_scripts: Names of the scripts that the user expects.
    """
    logits = _merge_similar_scripts(logits, requested_scripts)
    spans = _decode_spans(logits, requested_scripts)
    if scripts := [span for span in spans if span.label in SCRIPTS and not span.is_short]:
        # The script of a line's longest span is also likely for its short words.
        longest = max(scripts, key=lambda span: span.stop - span.start)
        spans = _decode_spans(logits, [*requested_scripts, longest.label])
    return spans


def _merge_similar_scripts(logits: np.ndarray, requested_scripts: Collection[str]) -> np.ndarray:
    """Give the probability of each group in `_SIMILAR_SCRIPTS` to one script for the whole line."""
    merged, labels = logits.copy(), logits.argmax(1)
    for names in _SIMILAR_SCRIPTS:
        indices = [CLASSES.index(name) for name in names]
        if (in_group := (labels[:, None] == indices).any(1)).any():
            priors = [2 * (name in requested_scripts) + (name == names[0]) for name in names]
            scores = logits[in_group][:, indices].mean(0) + np.multiply(
                priors, _SIMILAR_SCRIPT_BIAS
            )
            merged[:, indices] = -np.inf
            merged[:, indices[scores.argmax()]] = np.logaddexp.reduce(logits[:, indices], 1)
    return merged


def _decode_spans(logits: np.ndarray, expected_scripts: Collection[str]) -> list[Span]:
    is_expected = np.array([name in expected_scripts for name in CLASSES])
    logits = logits + EXPECTED_SCRIPT_BIAS * is_expected
    probabilities = np.exp(logits - logits.max(1, keepdims=True))
    probabilities /= probabilities.sum(1, keepdims=True)
    space = probabilities[:, _SPACE_INDEX]
    is_candidate = probabilities.max(0) > 0.3
    is_candidate[[_BUILT_IN_INDEX, _SPACE_INDEX]] = True, False
    states = np.flatnonzero(is_candidate)
    path = np.zeros(len(logits), int)
    if len(states) > 1:
        entry_costs = SCRIPT_COST * (_IS_SCRIPT & ~is_expected)[states]
        # A space belongs to any span, and is the cheapest frame for a change.
        emissions = np.log(probabilities[:, states] + space[:, None] + 1e-4)
        path = _decode_path(emissions, entry_costs, SWITCH_COST * (1.5 - space))
    spans = []
    for start, stop in pairwise([*np.flatnonzero(np.diff(path, prepend=-1)).tolist(), len(path)]):
        state = states[path[start]]
        classes = _IS_SCRIPT if _IS_SCRIPT[state] else state
        mean = probabilities[start:stop, classes].sum() / max((1 - space[start:stop]).sum(), 1e-6)
        spans.append(Span(CLASSES[state], start, stop, float(mean)))
    return spans


def _decode_path(
    emissions: np.ndarray, entry_costs: np.ndarray, switch_costs: np.ndarray
) -> np.ndarray:
    """Return the Viterbi path (T,) for (T, S) log probabilities, (S,) and (T,) costs."""
    scores, states = emissions[0] - entry_costs, np.arange(emissions.shape[1])
    predecessors = []
    for emission, switch_cost in zip(emissions[1:], switch_costs[1:], strict=True):
        switched = scores.max() - switch_cost - entry_costs
        predecessors.append(np.where(switched > scores, scores.argmax(), states))
        scores = np.maximum(scores, switched) + emission
    path = [scores.argmax()]
    for predecessor in reversed(predecessors):
        path.append(predecessor[path[-1]])
    return np.array(path[::-1])


@cache
def _load_weights() -> dict[str, np.ndarray]:
    return {name: tensor.astype(np.float32) for name, tensor in load_file(WEIGHTS).items()}
