import pytest
import torch

from ctbd_mm.models.layers import attention
from ctbd_mm.models.layers.attention import DeformableAttention, FeedForward, Memory
from ctbd_mm.models.layers.dense_proposals import DenseProposals
from ctbd_mm.models.layers.point_decoder import (
    PointDecoder,
    compute_boundary_boxes,
    convert_boundaries_to_polygons,
)


@pytest.fixture
def memory():
    torch.manual_seed(0)
    return Memory.from_maps([torch.randn(2, 16, 8, 12), torch.randn(2, 16, 4, 6)])


def test_sample_at_cell_center_returns_its_token():
    memory = Memory.from_maps([torch.arange(6.0).view(1, 1, 2, 3)])
    torch.testing.assert_close(memory.sample(memory.compute_cells()[None, :, :2]), memory.tokens)
    assert memory.split_into_maps()[0].tolist() == [[[[0, 1, 2], [3, 4, 5]]]]


def test_attention_projection_commutes_with_sampling(memory, monkeypatch):
    layer = DeformableAttention(8, heads=2, levels=2, points=3, memory_dims=16)
    x, position, boxes, results = (
        torch.randn(2, 5, 8),
        torch.randn(2, 5, 8),
        torch.rand(2, 5, 4),
        [],
    )
    for tokens_per_query in 0, 1000:
        monkeypatch.setattr(attention, 'SPARSE_QUERIES', tokens_per_query)
        output = layer.attend_within_boxes(x, position, memory, boxes)
        results.append((output, *torch.autograd.grad((output * x).sum(), layer.parameters())))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_feed_forward_in_chunks_matches_unchunked():
    layer, x = FeedForward(4, 8), torch.randn(2, attention.CPU_CHUNK + 5, 4)
    with torch.no_grad():
        chunked = layer(x)
    torch.testing.assert_close(chunked, layer(x))


def test_decoder_layer_adds_a_point_at_both_ends(memory):
    decoder, counts = PointDecoder(16, 3, heads=2, levels=2, points=2, hidden_dims=16), []
    for layer in decoder.layers:
        layer.register_forward_hook(lambda _, __, output: counts.append(output[0].shape[2]))
    boxes = torch.tensor([10.0, 20, 50, 30]).expand(2, 1, 4)
    outputs = decoder(torch.randn(16), boxes, memory, torch.tensor([96.0, 64]))
    assert counts == [1, 3, 5]
    assert [output.boundaries.shape[2] for output in outputs] == [3, 5, 7]
    # An untrained decoder leaves its reference boxes as they are.
    torch.testing.assert_close(compute_boundary_boxes(outputs[-1].boundaries), boxes)
    polygon = convert_boundaries_to_polygons(outputs[0].boundaries)[0, 0].tolist()
    assert polygon == [[10, 20], [30, 20], [50, 20], [50, 30], [30, 30], [10, 30]]


def test_select_ranks_suppressed_boxes_last():
    memory = Memory.from_maps([torch.zeros(1, 4, 1, 6)])
    cells, logits = (
        memory.compute_cells() * torch.tensor([6, 1, 6, 1]),
        torch.tensor([[9.0, 8, 1, 2, 3, 7]]),
    )
    boxes, _ = DenseProposals(4).select(memory, cells, logits, count=4, max_overlap=0.4)
    assert (boxes[0, :, 0] + 1).round().tolist() == [0, 5, 3, 1]
