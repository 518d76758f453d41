from itertools import count
from types import SimpleNamespace

import numpy as np
from mmengine.runner import IterBasedTrainLoop

from ctbd_mm.engine import SizeGroupedTrainLoop


def test_size_grouping_uses_every_image_once_and_cuts_padding(monkeypatch):
    random, ids, batches = np.random.default_rng(0), count(), []

    def load_batch():
        shapes = random.uniform(0.25, 1, (8, 1)) * random.choice([(1920, 2560), (2560, 1920)], 8)
        samples = [SimpleNamespace(img_shape=shape) for shape in shapes]
        return {'inputs': [next(ids) for _ in samples], 'data_samples': samples}

    def compute_filled_ratio(data_batches):
        shapes = np.array([[s.img_shape for s in batch['data_samples']] for batch in data_batches])
        return shapes.prod(2).sum() / (8 * shapes.max(1).prod(1).sum())

    monkeypatch.setattr(IterBasedTrainLoop, '__init__', lambda _: None)
    monkeypatch.setattr(IterBasedTrainLoop, 'run_iter', lambda _, batch: batches.append(batch))
    loop = SizeGroupedTrainLoop()
    loop.dataloader_iterator = iter(load_batch, None)
    for _ in range(100):
        loop.run_iter(load_batch())
    trained = [image for batch in batches for image in batch['inputs']]
    assert len(set(trained)) == 800 and set(range(500)) <= set(trained)
    assert compute_filled_ratio([load_batch() for _ in range(100)]) < 0.45
    assert compute_filled_ratio(batches) > 0.7
