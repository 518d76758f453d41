import sys

import numpy as np
import pytest

from benchmarks import harness
from benchmarks.harness import Options, Row, build_command_work, measure

pytestmark = pytest.mark.skipif(sys.platform != 'linux', reason='peak memory is read from /proc')


def test_contenders_take_turns_and_the_median_leaves_out_the_warm_up(monkeypatch):
    calls = []
    costs = iter([100, 100, 1, 10, 9, 30, 2, 20])
    monkeypatch.setattr(harness, '_read_clock', lambda options: sum(cost for _, cost in calls))

    def contender(name):
        return lambda: lambda: calls.append((name, next(costs)))

    ours, peer = measure(Row('row', contender('ours'), contender('peer')), Options())
    assert [name for name, _ in calls] == ['ours', 'peer'] * 4
    assert (ours.seconds, peer.seconds) == (2, 20)


def test_peak_memory_belongs_to_each_contender():
    in_process = Row(
        'row', lambda: lambda: np.ones(80_000_000, np.uint8).size, lambda: int, repeats=1
    )
    large, small = measure(in_process, Options())
    assert 70e6 < large.peak_bytes < 100e6
    assert small.peak_bytes < 5e6

    program = Row(
        'row', lambda: build_command_work(sys.executable, '-c', 'b"x" * 80_000_000'), repeats=1
    )
    assert 80e6 < measure(program, Options())[0].peak_bytes < 120e6


def test_a_failing_program_is_not_timed():
    with pytest.raises(RuntimeError, match='no good'):
        build_command_work(sys.executable, '-c', 'raise SystemExit("no good")')()
