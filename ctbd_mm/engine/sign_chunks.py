"""The sign network's inputs and labels as chunks of fixed shape, which CUDA graphs need.

A chunk holds about 17 pages. The rest of each array is padding, whose indices point at padding.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from ctbd_mm.linker.features.nodes import build_segment_nodes
from ctbd_mm.linker.model.networks import Pooling
from ctbd_mm.linker.model.ops import Graph, Network, flatten_tensors, unflatten_tensors
from ctbd_mm.linker.model.stages import score_unit_stage
from ctbd_mm.linker.preprocessing.batch import build_unit_batch
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.linker.signs.inputs import (
    SegmentInputs,
    UnitInputs,
    build_segment_inputs,
    build_sign_units,
    build_unit_inputs,
    is_sign,
)
from ctbd_mm.linker.signs.scoring import TRAINING_THRESHOLD_RANGE
from ctbd_mm.linker.signs.subwords import Subwords, Tokenizer
from ctbd_mm.models.linker.loss import LinkLabels, build_link_labels, select_inline_links
from ctbd_mm.models.linker.network import SIGN_SEARCH
from ctbd_mm.structures.blocks import compute_successors
from ctbd_mm.structures.decoder import LinkScores, decode_packed
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts.sign_pages import simulate_directions

CAPACITIES = dict(page=32, unit=168, unit_edge=1152, segment=128, segment_edge=896, token=288)
DIRECTION_RATE = 0.4  # of the pages
RANDOM_CUT_RATE = 0.05  # of the links within a line


class Chunk(NamedTuple):
    units: UnitInputs
    unit_labels: LinkLabels
    segments: SegmentInputs
    segment_labels: LinkLabels


def _describe_graph(node: str) -> Graph:
    return Graph(f'{node}_edge>{node}', f'{node}_edge>{node}', f'{node}>page', 'page')


# For each array of a chunk: what its rows are and, after `>`, what its values index.
_AXES: Any = (
    UnitInputs._make(['unit', 'unit', 'unit_edge', _describe_graph('unit')]),
    LinkLabels('unit_edge', 'unit', 'unit'),
    SegmentInputs._make(
        [
            'segment',
            'segment_edge',
            _describe_graph('segment'),
            Pooling('segment>unit', 'segment>unit', 'unit>segment', 'segment'),
            Subwords._make([*['token'] * 3, 'token>segment', 'token>page', *['segment>token'] * 2]),
        ]
    ),
    LinkLabels('segment_edge', 'segment', 'segment'),
)
_FLAT_AXES = [axes.partition('>')[::2] for axes in flatten_tensors(_AXES)]


def build_chunks(
    pages: Iterator[Page], count: int, segmenter: Network, tokenizer: Tokenizer, random: Generator
) -> list[np.ndarray]:
    """Return the flattened arrays of `count` chunks, each stacked along a new first axis.

    Args:
        pages: An endless stream of labelled pages. Those that are not signs are skipped.
        count: The number of chunks.
        segmenter: A linker. Its uncertainty decides where ground-truth lines are cut into
            segments, so that training sees the cuts that a first stage makes.
        tokenizer: That of the network to train.
        random: The source of every random choice.
    """
    chunks: list[list[np.ndarray]] = []
    while len(chunks) < count:
        group = _take_pages(pages, tokenizer, random)
        while (chunk := _pad_chunk(_build_chunk(group, segmenter, tokenizer, random))) is None:
            group = group[: len(group) * 7 // 8]
        chunks.append(chunk)
    return [np.stack(arrays) for arrays in zip(*chunks, strict=True)]


def merge_chunks(arrays: Sequence[torch.Tensor]) -> Chunk:
    """Merge stacked chunks, as tensors in the layout of `build_chunks`, into one batch."""
    count, merged = len(arrays[0]), []
    chunk_ids = torch.arange(count, device=arrays[0].device)[:, None]
    for array, (_, target) in zip(arrays, _FLAT_AXES, strict=True):
        array = array.long() if array.dtype == torch.int16 else array.float()
        merged.append((array + chunk_ids * CAPACITIES[target] if target else array).flatten(0, 1))
    batch = Chunk(*unflatten_tensors(_AXES, iter(merged)))
    subwords = batch.segments.subwords
    subwords = subwords._replace(sequence_ids=subwords.sequence_ids.view(count, -1))
    return batch._replace(segments=batch.segments._replace(subwords=subwords))


def _take_pages(pages: Iterator[Page], tokenizer: Tokenizer, random: Generator) -> list[Page]:
    """Take signs until about nine tenths of a chunk are full."""
    group: list[Page] = []
    unit_count = token_count = 0
    while (
        len(group) < 0.9 * CAPACITIES['page']
        and unit_count < 0.86 * CAPACITIES['unit']
        and token_count < 0.88 * CAPACITIES['token']
    ):
        if is_sign((page := next(pages)).texts):
            has_directions = random.random() < DIRECTION_RATE
            group.append(simulate_directions(page, random) if has_directions else page)
            unit_count += len(page.texts)
            token_count += 1 + sum(len(tokenizer.encode_text(text)) for text in page.texts)
    return group


def _build_chunk(
    pages: list[Page], segmenter: Network, tokenizer: Tokenizer, random: Generator
) -> Chunk:
    batch = build_unit_batch(list(map(PreprocessedPage.from_page, pages)))
    successors = batch.index_successors(
        [compute_successors(page.block_ids, page.orders) for page in pages]
    )
    units, indices = build_sign_units(batch), np.arange(len(successors))
    inline_successors = select_inline_links(batch.nodes, successors)
    unit_edges, unit_inputs = build_unit_inputs(units, SIGN_SEARCH[0])

    stage = score_unit_stage(segmenter, batch.nodes)[0]
    sources, targets = stage.edges.sources, stage.edges.targets
    thresholds = np.log(random.uniform(*TRAINING_THRESHOLD_RANGE, len(pages)))
    merged = stage.log_probabilities > thresholds[batch.nodes.page[sources]]
    merged &= (successors[sources] == targets) & (random.random(len(merged)) > RANDOM_CUT_RATE)
    chains = decode_packed(
        LinkScores(sources[merged], targets[merged], np.ones(merged.sum()), np.zeros(len(indices)))
    )
    segments = build_segment_nodes(units.nodes, *chains)
    edges, inputs = build_segment_inputs(units, segments, chains, SIGN_SEARCH[1], tokenizer)
    subwords = inputs.subwords._replace(sequence_ids=inputs.subwords.sequence_ids[0])
    return Chunk(
        unit_inputs,
        build_link_labels(unit_edges, indices, indices, inline_successors),
        inputs._replace(subwords=subwords),
        build_link_labels(edges, inputs.pooling.first, inputs.pooling.last, successors),
    )


def _pad_chunk(chunk: Chunk) -> list[np.ndarray] | None:
    """Return the padded arrays in 16 bits, or None if `chunk` leaves no room for padding."""
    arrays = flatten_tensors(chunk)
    sizes = {rows: len(array) for array, (rows, _) in zip(arrays, _FLAT_AXES, strict=True)}
    if any(sizes[axis] >= capacity for axis, capacity in CAPACITIES.items()):
        return None
    padded = []
    for array, (rows, target) in zip(arrays, _FLAT_AXES, strict=True):
        dtype = {'b': np.bool_, 'i': np.int16, 'f': np.float16}[array.dtype.kind]
        # Float padding is 1, since some arrays are divisors.
        result = np.full((CAPACITIES[rows], *array.shape[1:]), array.dtype.kind == 'f', dtype)
        result[: len(array)] = array
        if target:
            spare = np.arange(sizes[target], CAPACITIES[target])
            result[len(array) :] = np.resize(spare, len(result) - len(array))
        padded.append(result)
    return padded
