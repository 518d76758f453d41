import pytest
import torch
from torchvision.ops import nms

from ctbd_mm.ops.nms import compute_nms_mask


@pytest.mark.parametrize(('batch_size', 'box_count'), [(1, 50), (5, 200), (2, 0)])
def test_nms_mask_matches_nms_of_each_image(batch_size, box_count):
    corners = torch.rand(batch_size, box_count, 2, generator=torch.manual_seed(0)) * 60 - 30
    boxes = torch.cat([corners, corners + 8 + 8 * torch.rand_like(corners)], 2)
    scores = torch.rand(batch_size, box_count).sort(descending=True).values
    keep = compute_nms_mask(boxes, scores, 0.3)
    assert keep.shape == scores.shape
    for image_boxes, image_scores, mask in zip(boxes, scores, keep, strict=True):
        assert mask.nonzero()[:, 0].tolist() == nms(image_boxes, image_scores, 0.3).tolist()
