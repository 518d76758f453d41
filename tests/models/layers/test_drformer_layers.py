import math

import pytest
import torch

from ctbd_mm.models.layers import drformer, relation_head
from ctbd_mm.models.layers.attention import Memory
from ctbd_mm.models.layers.drformer import (
    ADDITIONS,
    DRFormer,
    Edges,
    Graphs,
    UnitQueries,
    compute_subgraph_mask,
)
from ctbd_mm.models.layers.pair_geometry import (
    CENTERLINE_POINTS,
    compute_box_relations,
    compute_unit_geometry,
)
from ctbd_mm.models.layers.point_decoder import resample_boundaries

N = 8


def network(**changes):
    torch.manual_seed(0)
    sizes = dict(dims=16, num_layers=2, heads=2, hidden_dims=16, relation_dims=8, pair_dims=8)
    graph = dict(top_k=3, prune_below=0.1, dgsr=True, caf=True, rasa=True)
    graph.update(prune_first=True, additions=ADDITIONS)
    return DRFormer(**sizes, levels=1, points=2, memory_dims=4, **{**graph, **changes})


@pytest.fixture
def inputs():
    torch.manual_seed(1)
    corners = torch.rand(1, N, 2) * 80
    boxes = torch.cat([corners, corners + torch.tensor([20, 6])], -1)
    boundaries = resample_boundaries(
        boxes[..., [0, 1, 0, 3, 2, 1, 2, 3]].view(1, N, 2, 2, 2), CENTERLINE_POINTS
    )
    present = torch.ones(1, N, dtype=torch.bool)
    nodes = UnitQueries(
        torch.randn(1, N, 16), compute_unit_geometry(boundaries, boxes), boxes / 100, present, [N]
    )
    return nodes, Memory.from_maps([torch.randn(1, 4, 8, 8)])


def test_box_relations_match_hand_computed_values():
    a, b = torch.tensor([0.0, 0, 4, 2]), torch.tensor([6.0, 0, 8, 4])
    half = math.log(0.5)
    a_b = [-5 / 4, -1 / 2, -half, half, 5 / 2, 1 / 4]
    a_union = [-2 / 4, -1 / 2, half, half, 2 / 8, 1 / 4]
    b_union = [3 / 2, 0, 2 * half, 0, -3 / 8, 0]
    assert compute_box_relations(a, b).tolist() == pytest.approx(a_b + a_union + b_union)


@pytest.mark.parametrize('additions', [(), ADDITIONS])
def test_pair_scorer_in_chunks_keeps_values_and_gradients(inputs, monkeypatch, additions):
    scorer, results = network(additions=additions).pair_scorer, []
    for floats in 10**9, 1:
        monkeypatch.setattr(relation_head, 'CHUNK_FLOATS', floats)
        scores, context = scorer(inputs[0].geometry, [N])
        gradients = torch.autograd.grad(scores.square().sum() + context.sum(), scorer.parameters())
        results.append((scores, context, *gradients))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_initial_edges_are_top_k_successors(inputs):
    graphs = network()(*inputs)
    assert len(graphs.relations) == 3 and len(graphs.edges) == 2
    assert torch.equal(graphs.edges[0].targets, graphs.relations[0].topk(3).indices)


def test_pruning_removes_weak_edges_and_isolated_nodes_repropose(inputs):
    probabilities = network()(*inputs).edges[0].logits.sigmoid()
    threshold = probabilities.amax(2).quantile(0.5).item()
    graphs = network(prune_below=threshold)(*inputs)
    (first, second), strong = graphs.edges, probabilities >= threshold
    linked = strong.any(2)
    assert linked.sum() == N // 2
    assert torch.equal(second.targets[linked], first.targets[linked])
    assert torch.equal(second.alive[linked], strong[linked])
    assert torch.equal(second.targets[~linked], graphs.relations[1].topk(3).indices[~linked])
    assert second.alive[~linked].all()


def test_subgraph_mask_ignores_direction_and_pruned_edges():
    edges = Edges(torch.tensor([[[1], [1], [1], [2]]]), torch.tensor([[[1], [1], [1], [0]]]) > 0)
    assert compute_subgraph_mask(edges)[0].int().tolist() == [[1, 1, 1, 0]] * 3 + [[0, 0, 0, 1]]


@pytest.mark.parametrize('rasa', [False, True])
def test_relation_aware_attention_stays_inside_subgraph(inputs, rasa):
    model, masks = network(rasa=rasa, top_k=1), []
    attention = model.node_layers[0].self_attention
    attention.register_forward_hook(lambda _, arguments, __: masks.append(arguments[2]))
    subgraphs = compute_subgraph_mask(model(*inputs).edges[0])
    assert not subgraphs.all()
    assert torch.equal(masks[0][:, 0], subgraphs) if rasa else masks[0].all()


@pytest.mark.parametrize('prune_first', [False, True])
def test_prune_first_masks_first_layer(inputs, prune_first):
    model, masks = network(prune_first=prune_first, prune_below=1, top_k=N), []
    attention = model.node_layers[0].self_attention
    attention.register_forward_hook(lambda _, arguments, __: masks.append(arguments[2]))
    model(*inputs)
    assert masks[0].sum() == (N if prune_first else N * N)


@pytest.mark.parametrize('count', [1, 2, 3, 17, 64])
def test_subgraph_mask_by_matrix_products_matches_search(monkeypatch, count):
    torch.manual_seed(count)
    targets, alive = torch.randint(count, (4, count, 2)), torch.rand(4, count, 2) < 0.4
    # The first image is one long chain.
    targets[0], alive[0] = torch.arange(1, count + 1).clamp(max=count - 1)[:, None], True
    by_products = compute_subgraph_mask(Edges(targets, alive))
    monkeypatch.setattr(drformer, '_DENSE_NODES', 0)
    assert by_products[0].all() and torch.equal(
        by_products, compute_subgraph_mask(Edges(targets, alive))
    )


def test_paper_relation_head_is_product_plus_box_delta_mlp(inputs):
    model, (nodes, _) = network(additions=()), inputs
    head, x, boxes = model.relation_heads[0], model.norm(nodes.embeddings[0]), 100 * nodes.boxes[0]
    deltas = model.pair_scorer.mlp[0](compute_box_relations(boxes[:, None], boxes))[..., 0]
    expected = (head.query(x) @ head.key(x).T / 8**0.5 + deltas).log_softmax(1)
    torch.testing.assert_close(model(*inputs).relations[0][0], expected, atol=1e-4, rtol=1e-4)


def test_dgsr_adds_only_edge_decoder():
    plain, refining = (network(additions=(), dgsr=on).state_dict().keys() for on in (False, True))
    added = {key.removeprefix('edge_queries.').split('.')[0] for key in refining - plain}
    assert plain < refining and added == {'merge', 'norm', 'edge_layers', 'edge_classifiers'}


@pytest.mark.parametrize('caf, expected', [(True, 'cscs'), (False, 'scsc')])
def test_caf_sets_attention_order_in_both_decoders(inputs, caf, expected):
    model, calls = network(caf=caf), []
    for layer in model.edge_layers[0], model.node_layers[0]:
        layer.cross_attention.register_forward_hook(lambda *_: calls.append('c'))
        layer.self_attention.register_forward_hook(lambda *_: calls.append('s'))
    model(*inputs)
    assert ''.join(calls) == expected


def test_link_scores_include_last_edge_classification():
    targets = torch.tensor([0, 1]).expand(1, 3, 2)

    def edges(alive, probabilities):
        parts = torch.tensor(alive), torch.tensor(probabilities).logit()
        return Edges(targets, *(part.expand(1, 3, 2) for part in parts))

    layers = [edges([True, True], [0.09, 0.5]), edges([False, True], [0.7, 0.9])]
    scores = Graphs([torch.full((1, 3, 3), 1 / 3).log()], layers).compute_link_scores()
    assert scores[0, 0].exp().tolist() == pytest.approx([0.09, 0.9, 0.01])
