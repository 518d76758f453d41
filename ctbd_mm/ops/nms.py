"""Non-maximum suppression of a whole batch in one call."""

import torch
from torch import Tensor
from torchvision.ops import nms

from ctbd_mm.ops.devices import supports_triton


def compute_nms_mask(boxes: Tensor, scores: Tensor, max_iou: float) -> Tensor:
    """Return the (B, N) mask of the boxes that greedy NMS keeps in each image.

    Args:
        boxes: (B, N, 4) `[x0, y0, x1, y1]`, each image's sorted by descending score.
        scores: (B, N).
        max_iou: A box is suppressed if its IoU with a kept, earlier box exceeds this.
    """
    if supports_triton(boxes.device.type) and not torch.onnx.is_in_onnx_export():
        from ctbd_mm.ops.triton_backend import suppress_with_triton

        return suppress_with_triton(boxes, max_iou)
    if len(boxes) > 1 and boxes.numel():
        # torchvision's `batched_nms` would loop over the images, or round the shifted boxes.
        boxes, scores = boxes.double(), scores.double()
        stride = 2 * boxes.nan_to_num(0, 0, 0).abs().max() + 1
        boxes = boxes + stride * torch.arange(len(boxes), device=boxes.device)[:, None, None]
    keep = torch.zeros_like(scores).flatten()
    keep[nms(boxes.flatten(0, 1), scores.flatten(), max_iou)] = 1
    return keep.view_as(scores) > 0
