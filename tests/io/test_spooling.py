import pickle
import tracemalloc

import pytest

from ctbd_mm.io.spooling import SpooledList


def test_spooled_list_behaves_like_list():
    spooled = SpooledList(range(99))
    assert spooled[50] == 50
    spooled.append(99)
    assert list(spooled) == list(pickle.loads(pickle.dumps(spooled))) == list(range(100))
    assert (spooled[-1], spooled[30:35], len(spooled)) == (99, [30, 31, 32, 33, 34], 100)
    with pytest.raises(IndexError):
        spooled[100]


def test_spooled_list_memory_is_bounded():
    tracemalloc.start()
    spooled = SpooledList(bytes(10_000) for _ in range(1000))
    total_size = sum(map(len, spooled))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total_size == 10_000_000 and peak < 1_000_000
