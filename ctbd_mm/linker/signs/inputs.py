"""Which pages the sign network takes, and its inputs for them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ctbd_mm.geometry.packing import unpack_chains
from ctbd_mm.linker.features.candidates import CandidateEdges, propose_edges
from ctbd_mm.linker.features.centerlines import remove_jitter
from ctbd_mm.linker.features.graph import extract_edge_features, extract_node_features
from ctbd_mm.linker.features.nodes import NodeBatch
from ctbd_mm.linker.features.text import RIGHT_TO_LEFT, extract_text_features
from ctbd_mm.linker.model.networks import Pooling
from ctbd_mm.linker.model.ops import Graph
from ctbd_mm.linker.preprocessing.batch import PageBatch
from ctbd_mm.linker.signs.subwords import Subwords, Tokenizer

MAX_WORDS, MAX_CHARACTERS = 32, 320
_LATIN_LETTER = re.compile('[A-Za-z\u00c0-\u024f\u1e00-\u1eff]')
# The token sequence lists segments by y plus this multiple of x, so that a row reads rightward.
_SEQUENCE_SLOPE = 0.08


@dataclass
class SignUnits:
    """N unit nodes, each oriented toward its recognized reading direction where that is known."""

    nodes: NodeBatch
    texts: list[str]  # by node
    directions: np.ndarray  # (N,) complex; 0 where unknown


class UnitInputs(NamedTuple):
    features: np.ndarray
    tokens: np.ndarray
    edges: np.ndarray
    graph: Graph


class SegmentInputs(NamedTuple):
    features: np.ndarray
    edges: np.ndarray
    graph: Graph
    pooling: Pooling
    subwords: Subwords


def is_sign(texts: Sequence[str]) -> bool:
    """Return whether a page's `texts` are a few words, mostly in Latin letters."""
    if not 1 < len(texts) <= MAX_WORDS:
        return False
    text = ' '.join(texts)
    word_count = len(text.split())
    if word_count > MAX_WORDS or not 3 * word_count <= len(text) <= MAX_CHARACTERS:
        return False
    is_latin = 3 * len(_LATIN_LETTER.findall(text)) > 2 * sum(map(str.isalpha, text))
    return is_latin and RIGHT_TO_LEFT not in extract_text_features(texts).scripts


def build_sign_units(batch: PageBatch) -> SignUnits:
    """Orient the nodes of `batch` by the `directions` of its pages."""
    directions = batch.gather_directions()
    centerlines = remove_jitter(batch.nodes.centerlines, batch.nodes.page).orient_toward(directions)
    texts = [batch.texts[unit] for unit in batch.units.tolist()]
    return SignUnits(replace(batch.nodes, centerlines=centerlines), texts, directions)


def build_unit_inputs(units: SignUnits, search: Sequence[int]) -> tuple[CandidateEdges, UnitInputs]:
    """Return the first stage's graph. `search` holds the edge count and the neighbor count."""
    nodes = units.nodes
    edges = propose_edges(nodes, search[0], search[1])
    return edges, UnitInputs(
        _extract_features(nodes, units.directions),
        nodes.text_features.tokens,
        extract_edge_features(nodes, edges),
        Graph.from_edges(edges.sources, edges.targets, nodes.page),
    )


def build_segment_inputs(
    units: SignUnits,
    segments: NodeBatch,
    chains: tuple[np.ndarray, np.ndarray],
    search: Sequence[int],
    tokenizer: Tokenizer,
) -> tuple[CandidateEdges, SegmentInputs]:
    """Return the second stage's graph.

    Args:
        units: The unit nodes.
        segments: The segment nodes.
        chains: The packed unit indices of each segment.
        search: The edge count and the neighbor count of the candidate search.
        tokenizer: That of the network's vocabulary.
    """
    centers = segments.centerlines.center
    order = np.lexsort((centers.imag + _SEQUENCE_SLOPE * centers.real, segments.page))
    texts = [' '.join(units.texts[unit] for unit in chain) for chain in unpack_chains(*chains)]
    edges, ranks = propose_edges(segments, search[0], search[1]), order.argsort()
    is_next_in_sequence = ranks[edges.targets] == ranks[edges.sources] + 1
    directions = np.add.reduceat(units.directions[chains[0]], chains[1]) / segments.unit_counts
    return edges, SegmentInputs(
        _extract_features(segments, directions),
        extract_edge_features(segments, edges, is_next_in_sequence),
        Graph.from_edges(edges.sources, edges.targets, segments.page),
        Pooling.from_chains(*chains),
        tokenizer.encode_segments(texts, segments.page, order),
    )


def _extract_features(nodes: NodeBatch, directions: np.ndarray) -> np.ndarray:
    """Append to the node features the agreement of each axis with the recognized direction."""
    agreement = (directions * nodes.centerlines.axis.conj()).real
    return np.column_stack([extract_node_features(nodes), agreement.astype(np.float32)])
