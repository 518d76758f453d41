"""The role network as a model that `mim train` and `mim test` run."""

from typing import Any

import numpy as np
import torch
from mmengine.model import BaseModel
from mmocr.registry import MODELS
from torch import Tensor
from torch.nn import functional

from ctbd_mm.layout.features import RoleInputs
from ctbd_mm.layout.network import (
    BUNDLED_WEIGHTS,
    FORMAT_VERSION,
    get_role_shapes,
    get_role_sizes,
    load_role_weights,
    run_role_network,
)
from ctbd_mm.layout.samples import UNKNOWN
from ctbd_mm.models.linker.network import TorchNetwork
from ctbd_mm.structures.blocks import ROLES

# Tables and figures have many short segments, and headings have few.
_ROLE_WEIGHTS = {'heading': 2.0, 'table': 0.3, 'figure': 0.3, 'formula': 0.4}


@MODELS.register_module()
class RoleClassifier(BaseModel):
    """Predicts each segment's role, and whether the next segment is in the same paragraph.

    Args:
        node_width: Width of a segment's state.
        edge_width: Width of an edge's state, a multiple of 4.
        layer_count: Number of message-passing layers.
        dropout: Dropout rate.
        checkpoint: Weights to start from, which also set the sizes: a file or 'bundled'.
    """

    def __init__(
        self,
        node_width: int = 80,
        edge_width: int = 32,
        layer_count: int = 4,
        dropout: float = 0.15,
        checkpoint: str | None = None,
    ) -> None:
        super().__init__()
        source = BUNDLED_WEIGHTS if checkpoint == 'bundled' else checkpoint
        weights = load_role_weights(source) if source else None
        sizes = get_role_sizes(weights) if weights else (node_width, edge_width, layer_count)
        self.role_network = TorchNetwork(get_role_shapes(*sizes), dropout)
        self.role_network.register_buffer('format_version', torch.tensor(FORMAT_VERSION))
        if source and weights:
            self.role_network.load(weights, source)

    def forward(self, mode: str = 'predict', **batch: Any) -> Any:
        """Return the losses, or for each page its (S,) `roles` and labelled `word_counts`.

        Args:
            mode: 'loss' or 'predict'.
            batch: For each key of a `RoleSample`, a list with one array a page.
        """
        node_counts = list(map(len, batch['nodes']))
        offsets = np.cumsum([0, *node_counts[:-1]]).repeat(list(map(len, batch['edges'])))
        inputs = RoleInputs(*(np.concatenate(batch[name]) for name in RoleInputs._fields))
        inputs = inputs._replace(sources=inputs.sources + offsets, targets=inputs.targets + offsets)
        page_ids = np.arange(len(node_counts)).repeat(node_counts)
        logits, links = run_role_network(self.role_network, inputs, page_ids)
        if mode == 'loss':
            word_counts, gt_links = (
                logits.new_tensor(np.concatenate(batch[name])) for name in ('word_counts', 'links')
            )
            return {
                'loss_role': compute_role_loss(logits, word_counts),
                'loss_link': compute_link_loss(
                    links[inputs.targets == inputs.sources + 1], gt_links
                ),
            }
        roles = logits.argmax(1).cpu().split(node_counts)
        return [
            {'roles': page_roles.numpy(), 'word_counts': word_counts}
            for page_roles, word_counts in zip(roles, batch['word_counts'], strict=True)
        ]


def compute_role_loss(logits: Tensor, word_counts: Tensor) -> Tensor:
    """Cross-entropy against each segment's labelled words. Longer segments count somewhat more."""
    totals = word_counts.sum(1, keepdim=True)
    role_weights = logits.new_tensor([_ROLE_WEIGHTS.get(role, 1.0) for role in ROLES])
    targets = word_counts / totals.clamp(min=1) * totals**0.25 * role_weights
    return -(targets * logits.log_softmax(1)).sum() / targets.sum().clamp(min=1)


def compute_link_loss(probabilities: Tensor, gt_links: Tensor) -> Tensor:
    """Binary cross-entropy of the last layer's (E, layers) `probabilities`, where it is known."""
    is_known = gt_links != UNKNOWN
    probabilities = probabilities[is_known, -1].clamp(1e-6, 1 - 1e-6)
    loss = functional.binary_cross_entropy(probabilities, gt_links[is_known], reduction='sum')
    return loss / is_known.sum().clamp(min=1)
