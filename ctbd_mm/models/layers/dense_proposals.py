"""The detector's first stage: a score and a box at every feature token."""

from typing import Any

import torch
from torch import Tensor, nn

from ctbd_mm.models.layers.attention import Memory
from ctbd_mm.models.layers.embeddings import build_mlp
from ctbd_mm.models.layers.linear import Linear
from ctbd_mm.models.layers.point_decoder import TEXT_PRIOR_LOGIT
from ctbd_mm.ops.nms import compute_nms_mask

# A token's box starts this many cells across.
ANCHOR_CELLS = 3
CANDIDATES_PER_PROPOSAL = 6
MAX_LOG_SCALE = 5
LIKELY_LOGIT = -1.4  # a score of 0.2


class DenseProposals(nn.Module):
    """Scores each token, regresses its box, and selects the best distinct boxes.

    Args:
        dims: The width of the feature tokens.
    """

    def __init__(self, dims: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(Linear(dims, dims), nn.ReLU())
        self.classifier = Linear(dims, 1)
        self.regressor = build_mlp(dims, dims, 4)
        nn.init.constant_(self.classifier.bias, TEXT_PRIOR_LOGIT)
        for weight in self.regressor[-1].parameters():
            nn.init.zeros_(weight)

    def forward(self, memory: Memory) -> Tensor:
        """Return the (B, S) logit that each token proposes a good box."""
        return self.classifier(self.hidden(memory.tokens))[..., 0].float()

    def predict_boxes(self, tokens: Tensor, cells: Tensor) -> Tensor:
        """Return `[x0, y0, x1, y1]` for (..., C) tokens whose cells are `[cx, cy, w, h]`."""
        shift, scale = self.regressor(tokens).float().chunk(2, -1)
        anchors = ANCHOR_CELLS * cells[..., 2:]
        centers = cells[..., :2] + shift * anchors / 2
        halves = scale.clamp(max=MAX_LOG_SCALE).exp() * anchors / 2
        return torch.cat([centers - halves, centers + halves], -1)

    @torch.no_grad()
    def count_likely_boxes(
        self, memory: Memory, cells: Tensor, logits: Tensor, max_overlap: float
    ) -> int:
        """Return the largest number of distinct boxes that may be text in any one image."""
        count = int((logits > LIKELY_LOGIT).sum(1).max())
        _, scores, keep = self._suppress_candidates(memory, cells, logits, count, max_overlap)
        return int((keep & (scores > LIKELY_LOGIT)).sum(1).max())

    @torch.no_grad()
    def select(
        self, memory: Memory, cells: Tensor, logits: Tensor, count: int, max_overlap: float
    ) -> tuple[Tensor, Tensor]:
        """Return the (B, Q, 4) best distinct boxes and their logits. Q is `count`, or S if less.

        Args:
            memory: The encoded feature maps.
            cells: (S, 4) `[cx, cy, w, h]` of the tokens, in pixels.
            logits: (B, S), from `forward`.
            count: The requested number of proposals.
            max_overlap: The IoU threshold of NMS.
        """
        candidate_count: Any = torch.sym_min(CANDIDATES_PER_PROPOSAL * count, logits.shape[1])
        boxes, scores, keep = self._suppress_candidates(
            memory, cells, logits, candidate_count, max_overlap
        )
        # Suppressed boxes rank last, and only fill the slots that are left over.
        ranks = (~keep).float() * scores.shape[1] + torch.ones_like(scores).cumsum(1)
        selected = ranks.argsort()[:, :count]
        return _gather_rows(boxes, selected), scores.gather(1, selected)

    def _suppress_candidates(
        self, memory: Memory, cells: Tensor, logits: Tensor, count: int, max_overlap: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the boxes and logits of each image's `count` best tokens, and which NMS keeps."""
        scores, indices = logits.topk(count)
        boxes = self.predict_boxes(_gather_rows(memory.tokens, indices), cells[indices])
        return boxes, scores, compute_nms_mask(boxes, scores, max_overlap)


def _gather_rows(table: Tensor, indices: Tensor) -> Tensor:
    # Not `take_along_dim`: its ONNX export wraps indices around at the traced example's size.
    return table.gather(1, indices[..., None].expand(-1, -1, table.shape[2]))
