import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm import BlockLinker
from ctbd_mm.engine.sign_chunks import build_chunks, merge_chunks
from ctbd_mm.engine.sign_trainer import Schedule, SignTrainer, run_trainers
from ctbd_mm.evaluation import score_chains
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.linker.model.ensemble import MIN_LOG_PROBABILITY, UnitLinks, average_links
from ctbd_mm.linker.model.quantization import dequantize_weights, quantize_weights
from ctbd_mm.linker.model.runtime import Runtime
from ctbd_mm.linker.model.weights import convert_to_weights, load_linker
from ctbd_mm.linker.preprocessing.batch import build_unit_batch
from ctbd_mm.linker.preprocessing.page import PreprocessedPage
from ctbd_mm.linker.signs.inputs import build_sign_units, is_sign
from ctbd_mm.linker.signs.network import get_sign_shapes
from ctbd_mm.linker.signs.scoring import score_sign_links
from ctbd_mm.linker.signs.subwords import START_ID, UNKNOWN_ID, Tokenizer
from ctbd_mm.models.linker.network import SignNetwork, TorchNetwork
from ctbd_mm.structures.decoder import decode
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts import generate_layout

VOCABULARY = b'[UNK] [CLS] [MASK] cafe ##s no park ##ing ! pear peas'
TOKENIZER = Tokenizer(VOCABULARY)


def generate_stacks(random):
    """Yield two stacked words, which form a block unless the second is 'peas'."""
    polygons = parse_polygons([[0, 0, 50, 20], [0, 28, 50, 48]])
    while True:
        if random.random() < 0.5:
            yield Page(polygons, ['cafe', 'pear'], chains=[[0, 1]])
        else:
            yield Page(polygons, ['cafe', 'peas'], chains=[[0], [1]])


def link_signs(network, pages):
    batch = build_unit_batch(list(map(PreprocessedPage.from_page, pages)))
    return batch, score_sign_links(network, build_sign_units(batch)).compute_unit_scores()


def test_tokenizer_splits_words_into_longest_pieces():
    assert TOKENIZER.encode_text('CAFÉS no Parking!') == [3, 4, 5, 6, 7, 8]
    assert TOKENIZER.encode_text('parkx 駅前 no') == [UNKNOWN_ID, UNKNOWN_ID, 5]


def test_encode_segments_builds_one_sequence_per_page():
    subwords = TOKENIZER.encode_segments(
        ['parking', 'no', ''], np.array([0, 0, 1]), np.array([1, 0, 2])
    )
    assert subwords.ids[:, 0].tolist() == [START_ID, 5, 6, 7, START_ID, UNKNOWN_ID]
    assert subwords.positions[:, 0].tolist() == [0, 1, 2, 3, 0, 1]
    assert subwords.sequence_ids.tolist() == [[0, 0, 0, 0, 1, 1]]
    assert (subwords.first.tolist(), subwords.last.tolist()) == ([2, 1, 5], [3, 1, 5])


@pytest.mark.parametrize(
    ('texts', 'expected'),
    [
        (['NO', 'PARKING'], True),
        (['Café Müller', 'seit 1905', '入口'], True),
        (['PARKING'], False),
        (['', ''], False),
        (list('PARKING'), False),
        (['вход', 'воспрещён'], False),
        (['Entrance only', 'כניסה'], False),
        (['a long line of many words'] * 6, False),
    ],
)
def test_is_sign_accepts_few_latin_words(texts, expected):
    assert is_sign(texts) == expected


def test_sign_units_follow_recognized_directions():
    page = Page(parse_polygons([[0, 0, 80, 20], [90, 0, 170, 20]]), ['KRAP', 'RAC'])
    page.directions = np.array([[-1.0, 0], [0, 0]])
    units = build_sign_units(build_unit_batch([PreprocessedPage.from_page(page)]))
    assert units.nodes.centerlines.axis == pytest.approx([-1, 1])


def test_average_links_floors_links_that_one_network_lacks():
    ends = np.array([-1.0, -20.0])
    first = UnitLinks(np.array([1]), np.array([-1.0]), ends, ends)
    second = UnitLinks(np.array([1, 2]), np.array([-3.0, -1.0]), ends / 2, ends)
    mean = average_links(first, second, 0.25)
    assert mean.links == pytest.approx([-1.5, 0.75 * MIN_LOG_PROBABILITY - 0.25])
    assert mean.ends == pytest.approx([-0.875, MIN_LOG_PROBABILITY])


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 10**6))
def test_quantization_error_is_within_half_a_step(seed):
    random = np.random.default_rng(seed)
    matrix = (random.normal(size=(64, 64)) * random.uniform(0, 9, (64, 1))).astype('f4')
    matrix[0] = 0
    quantized = quantize_weights({'matrix': matrix, 'bias': matrix[1]})
    restored = dequantize_weights(quantized)
    assert quantized['matrix'].dtype == np.int8 and list(restored) == ['matrix', 'bias']
    assert (np.abs(restored['matrix'] - matrix) <= np.abs(matrix).max(1)[:, None] / 253).all()


@pytest.mark.parametrize('seed', range(3))
def test_quantize_to_4_bits_has_small_error_and_is_idempotent(seed):
    random = np.random.default_rng(seed)
    matrix = (random.normal(size=(64, 128)) * random.uniform(0.1, 9, (64, 1))).astype('f4')
    quantized = quantize_weights({'table': matrix, 'other': matrix}, ('table',))
    assert (quantized['table'].nbytes, quantized['other'].nbytes) == (64 * 64, 64 * 128)
    restored = dequantize_weights(quantized)['table']
    assert ((restored - matrix).std(1) < 0.2 * matrix.std(1)).all()
    again = dequantize_weights(quantize_weights({'table': restored}, ('table',)))['table']
    np.testing.assert_allclose(again, restored, rtol=1e-5)


def test_dequantize_unpacks_low_bits_first():
    stored = {'x': np.array([[0xF0, 0x78]], np.uint8), 'x.row_scales': np.array([[2]], 'f4')}
    assert dequantize_weights(stored)['x'].tolist() == [[-15, 15, 1, -1]]


def test_sign_network_learns_blocks_that_only_words_separate():
    torch.manual_seed(0)
    np.random.seed(0)
    random, sizes = np.random.default_rng(0), ((16, 16), (8, 16), (1, 1))
    initial = TorchNetwork(get_sign_shapes(*sizes, (len(TOKENIZER.ids), 8, 32, 1))).state_dict()
    encoder = convert_to_weights(initial, '') | {'vocabulary': np.frombuffer(VOCABULARY, 'u1')}
    encoder['encoder.words'] *= 20
    arrays = build_chunks(generate_stacks(random), 2, Runtime(load_linker()), TOKENIZER, random)
    chunks = list(map(torch.from_numpy, arrays))
    graph = merge_chunks(chunks).units.graph
    assert torch.equal(graph.page[graph.sources] // 32, graph.page[graph.targets] // 32)

    network = SignNetwork(encoder, *sizes)
    schedule = Schedule(90, 3e-2, 3e-3, token_mask_rate=0, page_mask_rate=0, dropout=0)
    run_trainers([SignTrainer(network, chunks, [np.arange(2)], schedule)])
    runtime = Runtime(convert_to_weights(network.state_dict(), ''))
    pages = [page for page, _ in zip(generate_stacks(random), range(8), strict=False)]
    pairs = [(page.chains, decode(link_signs(runtime, [page])[1])) for page in pages]
    assert score_chains(pairs)['block_F1'] == 100
    expected = link_signs(network.eval(), pages)[1].links
    assert link_signs(runtime, pages)[1].links == pytest.approx(expected, abs=1e-3)


def test_corpus_signs_have_several_blocks_and_curved_words():
    pages = [generate_layout('corpus_sign', seed) for seed in range(60)]
    assert 2 < np.mean([len(page.chains) for page in pages]) < 4
    assert 0.3 < np.mean([any(len(polygon) > 4 for polygon in p.polygons) for p in pages]) < 0.95


def test_bundled_linker_groups_signs_better_with_their_own_words():
    pages, linker = [generate_layout('corpus_sign', seed) for seed in range(150)], BlockLinker()
    random = np.random.default_rng(0)

    def scramble(text):
        """Keep the case, digits and punctuation, which need no language model."""
        letters = (random.choice(list('bcdfghklmnpqrstvwz')) for _ in text)
        return ''.join(
            (new.upper() if old.isupper() else new) if old.isalpha() else old
            for old, new in zip(text, letters, strict=True)
        )

    def score(change):
        results = linker.batch([(page.polygons, list(map(change, page.texts))) for page in pages])
        chains = ([block.indices for block in blocks] for blocks in results)
        return score_chains(zip((page.chains for page in pages), chains, strict=True))['block_F1']

    assert score(str) > score(scramble) + 8
