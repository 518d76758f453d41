"""Score the links of signs."""

from weakref import WeakKeyDictionary

import numpy as np

from ctbd_mm.linker.features.nodes import build_segment_nodes
from ctbd_mm.linker.model.ensemble import average_linkings
from ctbd_mm.linker.model.layers import compute_final_log_probabilities
from ctbd_mm.linker.model.networks import score_units
from ctbd_mm.linker.model.ops import Network
from ctbd_mm.linker.model.stages import (
    Linking,
    LinkPriors,
    Stage,
    build_unit_stage,
    merge_confident_links,
)
from ctbd_mm.linker.preprocessing.batch import PageBatch
from ctbd_mm.linker.signs.inputs import (
    SignUnits,
    build_segment_inputs,
    build_sign_units,
    build_unit_inputs,
)
from ctbd_mm.linker.signs.network import score_sign_segments
from ctbd_mm.linker.signs.subwords import Tokenizer

# Only the second stage reads the words, so the first one merges just the clearest links.
LINK_SCORE_THRESHOLD = 0.95
TRAINING_THRESHOLD_RANGE = (0.8, 0.995)
SIGN_WEIGHT = 0.5  # in its average with the general network, which is about as accurate

_tokenizers: WeakKeyDictionary[Network, Tokenizer] = WeakKeyDictionary()


def add_sign_scores(
    linking: Linking, network: Network, batch: PageBatch, priors: LinkPriors | None = None
) -> Linking:
    """Average the general network's `linking` of `batch` with that of the sign `network`."""
    sign_linking = score_sign_links(network, build_sign_units(batch), priors)
    return average_linkings(linking, sign_linking, SIGN_WEIGHT)


def score_sign_links(
    network: Network, units: SignUnits, priors: LinkPriors | None = None
) -> Linking:
    """Run both stages of the sign `network` on `units`, with the `priors` if given."""
    if network not in _tokenizers:
        _tokenizers[network] = Tokenizer(bytes(network.get_setting('vocabulary')))
    unit_search, segment_search = network.get_setting('search')
    edges, unit_inputs = build_unit_inputs(units, unit_search)
    probabilities, states, embeddings = network.run(score_units, *unit_inputs)
    unit_stage = build_unit_stage(network, units.nodes, edges, probabilities, priors)

    threshold = (
        np.random.uniform(*TRAINING_THRESHOLD_RANGE) if network.training else LINK_SCORE_THRESHOLD
    )
    members, starts, merged_edges = merge_confident_links(unit_stage, threshold)
    segments = build_segment_nodes(units.nodes, members, starts)
    edges, inputs = build_segment_inputs(
        units, segments, (members, starts), segment_search, _tokenizers[network]
    )
    probabilities = network.run(score_sign_segments, *inputs[:3], states, embeddings, *inputs[3:])
    final = compute_final_log_probabilities(network, probabilities)
    first, last = inputs.pooling.first, inputs.pooling.last
    segment_stage = Stage(segments, first, last, edges, probabilities, final)
    return Linking(unit_stage, segment_stage, merged_edges)
