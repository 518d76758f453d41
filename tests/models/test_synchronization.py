"""Calls that synchronize the host with a GPU, counted on any device."""

import warnings
from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
from tiny_models import build_model, collate_images, make_grid, make_quad, pack_image
from torch.overrides import TorchFunctionMode

from ctbd_mm.models.heads import dq_detr_head
from ctbd_mm.ops import deform_attn

DEVICE = 'cuda' if torch.cuda.is_available() else 'cpu'
READS = {'cpu', 'item', 'tolist', '__bool__', '__int__', '__float__', '__index__'}
SIZED_BY_VALUES = {'nonzero', 'nms', 'unique', 'masked_select', 'bincount'}


class SyncCounter(TorchFunctionMode):
    """Counts reads from a device, results whose size depends on values, and blocking copies."""

    def __init__(self):
        super().__init__()
        self.calls = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name in READS | SIZED_BY_VALUES or self._copies(name, args, kwargs):
            self.calls[name] += 1
        return function(*args, **kwargs)

    def _copies(self, name, args, kwargs):
        if name in ('__getitem__', '__setitem__'):
            parts = args[1] if isinstance(args[1], tuple) else [args[1]]
            return any(
                isinstance(part, list | np.ndarray) or getattr(part, 'dtype', None) is torch.bool
                for part in parts
            )
        if name == 'to':
            return isinstance(args[1], torch.device) and not kwargs.get('non_blocking')
        return name == 'new_tensor' or (name in ('tensor', 'as_tensor') and 'device' in kwargs)


@pytest.fixture(scope='module')
def r50():
    return build_model('drformer_r50_ctw.py', {'detector.head.score_threshold': 0}).to(DEVICE)


def test_sync_counter_counts_each_kind_of_call():
    x = torch.ones(3)
    with SyncCounter() as syncs:
        x[x > 0].sum().item(), x[[0, 1]].to(x.device), x.new_tensor([1]), x[1:] + 1
    assert syncs.calls == {'__getitem__': 2, 'item': 1, 'to': 1, 'new_tensor': 1}


@pytest.mark.parametrize('given', [False, True])
@pytest.mark.parametrize('mode', ['loss', 'predict'])
def test_forward_sync_count_is_small_and_independent_of_batch_size(r50, monkeypatch, mode, given):
    if DEVICE == 'cpu':  # the Numba kernel never runs on a GPU
        backend = deform_attn.attend_with_torch, False
        monkeypatch.setattr(deform_attn, 'select_backend', lambda *_: backend)
    reductions, counts = [], []
    monkeypatch.setattr(dq_detr_head, 'all_reduce', lambda *a: reductions.append(a))
    r50.given_units, r50.true_unit_rate = given, 0
    for batch_size in 1, 8:
        images = collate_images(*[make_grid(8, 4)] * batch_size)
        with SyncCounter() as syncs, torch.no_grad():
            r50.train(mode == 'loss')(**r50.data_preprocessor(images, True), mode=mode)
        counts.append(syncs.calls)
    assert counts[0] == counts[1] and 0 < counts[0].total() < 10
    assert len(reductions) == 2 * (mode == 'loss')


def record_cuda_syncs(function):
    """Return the source lines at which CUDA reports a synchronization in a second call."""
    function()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        torch.cuda.set_sync_debug_mode('warn')
        try:
            function()
        finally:
            torch.cuda.set_sync_debug_mode('default')
    return [
        f'{w.filename}:{w.lineno}' for w in caught if 'called a synchronizing' in str(w.message)
    ]


@pytest.mark.skipif(DEVICE == 'cpu', reason='needs a GPU')
@pytest.mark.parametrize('mode', ['loss', 'predict'])
def test_cuda_sync_count_is_small_and_independent_of_batch_size(r50, mode):
    image = pack_image(
        [[make_quad(2, 4, 26, 14), make_quad(32, 4, 60, 14)]], ignored=[make_quad(6, 40, 50, 58)]
    )
    r50.given_units, r50.true_unit_rate = False, 0

    def run_step(batch_size):
        data = r50.data_preprocessor(collate_images(*[image] * batch_size), True)
        outputs = r50.train(mode == 'loss')(**data, mode=mode)
        if mode == 'loss':
            sum(outputs.values()).backward()

    single, eight = (record_cuda_syncs(partial(run_step, size)) for size in (1, 8))
    assert single == eight and 0 < len(single) < 6, (single, eight)
