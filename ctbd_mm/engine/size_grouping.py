"""Batches of similar image sizes, so that little computation is spent on padding."""

from typing import Any

import numpy as np
from mmengine.runner import IterBasedTrainLoop
from mmocr.registry import LOOPS


@LOOPS.register_module()
class SizeGroupedTrainLoop(IterBasedTrainLoop):
    """mmengine's iteration-based loop, with the loaded images regrouped by size.

    A sampler cannot do this, since random crops and scales decide an image's size. Each batch is
    the oldest image of a pool and those closest to it in height and width, so every image is used.

    Args:
        pool_batches: The pool's size, in batches.
        **kwargs: The arguments of `IterBasedTrainLoop`.
    """

    def __init__(self, pool_batches: int = 8, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pool_batches = pool_batches
        self.pool: list[tuple[Any, Any]] = []

    def run_iter(self, data_batch: dict[str, list[Any]]) -> None:
        batch_size = len(data_batch['inputs'])
        self._add_to_pool(data_batch)
        while batch_size > 1 and len(self.pool) < self.pool_batches * batch_size:
            self._add_to_pool(next(self.dataloader_iterator))
        log_sizes = np.log1p([sample.img_shape for _, sample in self.pool])
        order = np.abs(log_sizes - log_sizes[0]).sum(1).argsort(kind='stable')
        images, samples = zip(*(self.pool[index] for index in order[:batch_size]), strict=True)
        self.pool = [self.pool[index] for index in np.sort(order[batch_size:])]
        super().run_iter({'inputs': list(images), 'data_samples': list(samples)})

    def _add_to_pool(self, data_batch: dict[str, list[Any]]) -> None:
        self.pool += zip(data_batch['inputs'], data_batch['data_samples'], strict=True)
