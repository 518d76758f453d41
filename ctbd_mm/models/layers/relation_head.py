"""The relation prediction head (Zhong et al.): which unit follows which.

score(i, j) = FC_q(F_i) · FC_k(F_j) + MLP(r_ij), with a softmax over j. A block's last unit
points to itself. B is the batch size, N the number of units and C the width.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ctbd_mm.models.layers.embeddings import build_mlp
from ctbd_mm.models.layers.linear import Linear
from ctbd_mm.models.layers.pair_geometry import PairFeatures
from ctbd_mm.ops.devices import copy_to_device, get_chunk_size

# Hidden activations held at once. Chunks of rows keep memory free of any N² × width term.
CHUNK_FLOATS = 2**21
# Stands for "impossible" in a softmax, and is finite so that no row becomes NaN.
MASKED_LOGIT = -1e4


class _SideBySide(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([part(x) for part in self], -1)


class PairScorer(nn.Module):
    """MLP(r_ij) for every relation head, and a summary of each unit's surroundings.

    With `context_dims=0` each head has an MLP of its own, as in the paper, and there is no summary.

    Args:
        features: Computes r_ij.
        hidden_dims: The MLP's hidden width.
        num_heads: Relation heads to score for.
        context_dims: The width of a unit's max-pooled context.
    """

    def __init__(
        self, features: PairFeatures, hidden_dims: int, num_heads: int, context_dims: int
    ) -> None:
        super().__init__()
        self.features, self.hidden_dims, self.num_heads = features, hidden_dims, num_heads
        self.mlp = (
            build_mlp(features.dims, hidden_dims, context_dims, num_heads + context_dims)
            if context_dims
            else _SideBySide(build_mlp(features.dims, hidden_dims, 1) for _ in range(num_heads))
        )

    def forward(self, geometry: Tensor, counts: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Return (B, N, N, heads) scores and (B, N, context) summaries."""
        batch, count = geometry.shape[:2]
        # Images are padded to the largest unit count, so only the pairs that exist are listed.
        present = np.arange(count) < np.array(counts)[:, None]
        units = np.flatnonzero(present)
        step = max(1, get_chunk_size(geometry.device, CHUNK_FLOATS) // (count * self.hidden_dims))
        chunks = [units[first : first + step] for first in range(0, len(units), step)]
        if len(chunks) > 2 and torch.is_grad_enabled():
            rows = [
                checkpoint(self._score_rows, geometry, present, chunk, use_reentrant=False)
                for chunk in chunks
            ]
        else:
            rows = [self._score_rows(geometry, present, chunk) for chunk in chunks]
        indices = copy_to_device(units, geometry.device)
        scores, context = (
            part.new_zeros(batch * count, *part.shape[1:])
            .index_copy(0, indices, part)
            .unflatten(0, (batch, count))
            for part in map(torch.cat, zip(*rows, strict=True))
        )
        return scores, context

    def _score_rows(
        self, geometry: Tensor, present: np.ndarray, units: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """Score the successors of `units`, which are positions in the flattened batch."""
        count = present.shape[1]
        images = units // count
        rows, targets = present[images].nonzero()
        pairs = np.stack([units[rows], images[rows] * count + targets, rows * count + targets])
        first, second, cells = copy_to_device(pairs, geometry.device)
        flat = geometry.flatten(0, 1)
        outputs = self.mlp(self.features(flat[first], flat[second])).float()
        table = outputs.new_full((len(units) * count, outputs.shape[1]), MASKED_LOGIT)
        table = table.index_copy(0, cells, outputs).unflatten(0, (len(units), count))
        return table[..., : self.num_heads].clone(), table[..., self.num_heads :].max(1).values


class RelationHead(nn.Module):
    """Scores every successor of every unit.

    Args:
        dims: The node width C.
        relation_dims: The width of FC_q and FC_k.
        end_term: Add a learned score for a block's end.
    """

    def __init__(self, dims: int, relation_dims: int, end_term: bool) -> None:
        super().__init__()
        self.query = Linear(dims, relation_dims)
        self.key = Linear(dims, relation_dims)
        # An end term, since a dot product barely separates a unit from a similar one.
        self.end = Linear(dims, 1) if end_term else None

    def forward(self, nodes: Tensor, pair_scores: Tensor) -> Tensor:
        """Return (B, N, N) log-probabilities, given this head's slice of `PairScorer`."""
        products = self.query(nodes) @ self.key(nodes).transpose(1, 2)
        scores = products.float() * self.key.out_features**-0.5 + pair_scores
        if self.end is not None:
            scores = scores + self.end(nodes)[..., 0].float().diag_embed()
        return scores.log_softmax(-1)
