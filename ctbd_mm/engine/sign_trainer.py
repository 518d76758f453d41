"""Train sign networks on precomputed chunks.

A step launches some 2,000 small kernels, so on a GPU it is captured as a CUDA graph, and several
networks train concurrently, each on its own stream.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ctbd_mm.engine.muon import MuonAdamW
from ctbd_mm.engine.sign_chunks import CAPACITIES, merge_chunks
from ctbd_mm.linker.model.networks import score_units
from ctbd_mm.linker.signs.network import score_sign_segments
from ctbd_mm.linker.signs.subwords import MASK_ID, START_ID
from ctbd_mm.models.linker.loss import compute_cross_entropy
from ctbd_mm.models.linker.network import SignNetwork

WARMUP_STEPS = 60
UNIT_LOSS_WEIGHT = 0.5


@dataclass(frozen=True)
class Schedule:
    """One stage of training, with a linear warm-up and a linear decay.

    Args:
        steps: The number of optimizer steps.
        learning_rate: The peak rate of the graph networks, for Muon.
        encoder_learning_rate: The peak rate of the pretrained encoder, for AdamW. 0 freezes it.
        weight_decay: That of the graph networks.
        dropout: The dropout rate.
        token_mask_rate: The probability that a token is masked.
        page_mask_rate: The probability that all tokens of a page are masked.
    """

    steps: int
    learning_rate: float = 3e-3
    encoder_learning_rate: float = 1e-4
    weight_decay: float = 0.1
    dropout: float = 0.1
    token_mask_rate: float = 0.1
    page_mask_rate: float = 0.08


class SignTrainer:
    """Trains one network.

    Args:
        network: The network, on the device of `chunks`.
        chunks: All training data, as tensors in the layout of `build_chunks`.
        sources: For each chunk of a batch, the chunk indices that it is drawn from.
        schedule: The hyperparameters.
    """

    def __init__(
        self,
        network: SignNetwork,
        chunks: Sequence[Tensor],
        sources: Sequence[np.ndarray],
        schedule: Schedule,
    ) -> None:
        self.network, self.chunks, self.schedule = network.train(), chunks, schedule
        network.dropout = schedule.dropout
        device = chunks[0].device
        draws = [np.random.choice(source, schedule.steps) for source in sources]
        self.batches = torch.tensor(np.column_stack(draws), device=device)
        steps = np.arange(schedule.steps)
        factors = np.minimum((steps + 1) / WARMUP_STEPS, 1) * (1 - 0.99 * steps / schedule.steps)
        self.rate_factors = torch.tensor(factors, dtype=torch.float32, device=device)
        self.step_index = torch.zeros(1, dtype=torch.long, device=device)
        self.mean_loss = torch.zeros((), device=device)

        groups: dict[bool, list[Tensor]] = {False: [], True: []}
        for name, weight in network.named_parameters():
            is_encoder = name.startswith('encoder.')
            if is_encoder and not schedule.encoder_learning_rate:
                weight.requires_grad_(False)
            if weight.requires_grad:
                groups[is_encoder].append(weight)
        self.weights = groups[False] + groups[True]
        self.rates = [torch.zeros((), device=device) for _ in groups]
        on_gpu = device.type == 'cuda'
        self.optimizers = [
            optimizer(weights, rate, (0.9, 0.98), weight_decay=decay, fused=True, capturable=on_gpu)
            for optimizer, weights, rate, decay in (
                (MuonAdamW, groups[False], self.rates[0], schedule.weight_decay),
                (torch.optim.AdamW, groups[True], self.rates[1], 0.01),
            )
            if weights
        ]

    def run_step(self) -> None:
        """Take one optimizer step, with no host-device synchronization."""
        schedule = self.schedule
        factor = self.rate_factors.index_select(0, self.step_index)[0]
        self.rates[0].copy_(factor * schedule.learning_rate)
        self.rates[1].copy_(factor * schedule.encoder_learning_rate)
        chunk_ids = self.batches.index_select(0, self.step_index)[0]
        self.step_index += 1

        batch = merge_chunks([array.index_select(0, chunk_ids) for array in self.chunks])
        inputs, subwords = batch.segments, batch.segments.subwords
        page_draws = torch.rand(len(chunk_ids) * CAPACITIES['page'], 1, device=factor.device)
        masked = (
            page_draws.index_select(0, subwords.sequence_ids.flatten()) < schedule.page_mask_rate
        )
        masked |= torch.rand(masked.shape, device=factor.device) < schedule.token_mask_rate
        ids = subwords.ids.masked_fill(masked & (subwords.ids != START_ID), MASK_ID)

        self.network.zero_grad()
        unit_probabilities, *unit_states = self.network.run(score_units, *batch.units)
        probabilities = self.network.run(
            score_sign_segments,
            *inputs[:3],
            *unit_states,
            inputs.pooling,
            subwords._replace(ids=ids),
        )
        loss = compute_cross_entropy(probabilities, batch.segment_labels)
        unit_loss = compute_cross_entropy(unit_probabilities, batch.unit_labels)
        (loss + UNIT_LOSS_WEIGHT * unit_loss).backward()
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
        for optimizer in self.optimizers:
            optimizer.step()
        self.mean_loss.lerp_(loss.detach(), 0.02)


def run_trainers(trainers: Sequence[SignTrainer]) -> None:
    """Run the whole schedule of each trainer."""
    if not trainers[0].step_index.is_cuda:
        for trainer in trainers:
            for _ in range(trainer.schedule.steps):
                trainer.run_step()
        return
    eager_steps = 2  # they create the optimizer state and the library workspaces
    streams, graphs = [torch.cuda.Stream() for _ in trainers], []
    for trainer, stream in zip(trainers, streams, strict=True):
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(eager_steps):
                trainer.run_step()
        trainer.network.zero_grad()
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1], stream=stream):
            trainer.run_step()
    for step in range(eager_steps, max(trainer.schedule.steps for trainer in trainers)):
        for trainer, stream, graph in zip(trainers, streams, graphs, strict=True):
            if step < trainer.schedule.steps:
                with torch.cuda.stream(stream):
                    graph.replay()
    torch.cuda.synchronize()
