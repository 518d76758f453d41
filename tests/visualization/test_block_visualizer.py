from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData
from mmocr.structures import TextDetDataSample

from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.io.drawing import draw_blocks, get_block_color
from ctbd_mm.io.images import load_image
from ctbd_mm.visualization import BlockVisualizationHook, BlockVisualizer

WHITE = np.full((60, 200, 3), 255, np.uint8)
UNITS = parse_polygons([[10, 10, 50, 50], [150, 10, 190, 50]])


def sample():
    linked = InstanceData(polygons=UNITS, block_ids=torch.zeros(2).long(), orders=torch.arange(2))
    apart = InstanceData(polygons=UNITS, block_ids=torch.arange(2), orders=torch.zeros(2).long())
    metainfo = dict(img_path='nowhere/a.png', ori_shape=(60, 200))
    return TextDetDataSample(metainfo=metainfo, gt_instances=linked, pred_instances=apart)


def test_draw_uses_one_color_per_block_and_keeps_input():
    together, apart = (draw_blocks(WHITE, UNITS, chains) for chains in ([[0, 1]], [[0], [1]]))
    tint = np.round(0.25 * np.array(get_block_color(0)) + 0.75 * 255).tolist()
    assert together[15, 15].tolist() == together[15, 155].tolist() == pytest.approx(tint, abs=1)
    assert apart[15, 155].tolist() != pytest.approx(tint, abs=1)
    assert (WHITE == 255).all()


def test_arrow_head_is_at_successor():
    forwards, backwards = (draw_blocks(WHITE, UNITS, [chain]) for chain in ([0, 1], [1, 0]))
    barb, plain = (34, 163), (15, 155)
    assert forwards[barb][0] < backwards[barb][0] == backwards[plain][0]


def test_ground_truth_is_left_of_prediction():
    image = BlockVisualizer().add_datasample('a', WHITE, sample())
    truth, prediction = np.split(image[-60:], 2, axis=1)
    assert (truth[30, 100] < 255).any() and (prediction[30, 100] == 255).all()


def test_hook_writes_distinct_files_for_equal_image_names(tmp_path):
    loader = SimpleNamespace(batch_size=2, dataset=range(2))
    runner = SimpleNamespace(test_dataloader=loader)
    blue = torch.tensor([255, 0, 0], dtype=torch.uint8).view(3, 1, 1).repeat(1, 30, 100)
    batch = dict(inputs=[torch.zeros(3, 0, 0), blue])
    BlockVisualizationHook(str(tmp_path)).after_test_iter(runner, 0, batch, [sample(), sample()])
    blank, generated = (load_image(path)[-10, 100] for path in sorted(tmp_path.glob('*.jpg')))
    assert blank.min() > 240 and generated[2] > 240 > 20 > generated[0]


def test_start_marker_of_curved_word_lies_on_word():
    cup = np.array([[10, 5], [100, 45], [190, 5], [190, 15], [100, 55], [10, 15]])
    dark = np.argwhere(draw_blocks(WHITE, [cup], [[0]]).max(2) < 60)
    assert dark[:, 0].mean() > 38  # the mean vertex is at y = 23, in the hollow
