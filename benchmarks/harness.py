"""Timing our code beside a peer, turn by turn, with peak memory.

A topic is a module with ``build_rows(options) -> Iterable[Row]``.
"""

import ctypes
import gc
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

import torch

from ctbd_mm.models.layers.linear import Linear

Work = Callable[[], object]


@dataclass(frozen=True)
class Options:
    """What the command line chose."""

    device: str = 'cpu'
    clock: str = 'wall'
    data: Path = Path('data')  # holds the labelled sets, such as scenes/
    baseline: Path | None = None  # a checkout of another version, to time beside this one


@dataclass(frozen=True)
class Row:
    """One measurement. ``ours`` and ``peer`` set up, untimed, and return the work to time."""

    name: str
    ours: Callable[[], Work]
    peer: Callable[[], Work] | None = None
    peer_name: str = ''
    repeats: int = 3
    warm_up: bool = True
    note: Callable[[], str] = str  # called after the timing


@dataclass(frozen=True)
class Measurement:
    seconds: float  # the median of the repeats
    peak_bytes: int  # above what was in use before the work


class ProcessPeak(int):
    """What work done in another process returns: that process's peak memory, in bytes."""


def build_command_work(*arguments: str | Path) -> Work:
    """Work that runs a program and discards what it prints."""
    # A child inherits its parent's peak, so a small process in between takes the reading.
    report_peak = (
        'import resource, subprocess, sys;'
        'subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);'
        'print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)'
    )

    def run() -> ProcessPeak:
        done = subprocess.run(
            [sys.executable, '-IS', '-c', report_peak, *map(str, arguments)],
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f'{arguments[0]} failed:\n{done.stderr[-2000:]}')
        return ProcessPeak(int(done.stdout) * 1024)

    return run


def _read_clock(options: Options) -> float:
    if options.device == 'cuda':
        torch.cuda.synchronize()
    if options.clock == 'wall':
        return time.perf_counter()
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _get_peak_bytes(options: Options) -> int:
    if options.device == 'cuda':
        return torch.cuda.max_memory_allocated()
    return int(re.findall(r'VmHWM:\s+(\d+)', Path('/proc/self/status').read_text())[0]) * 1024


def _reset_peak(options: Options) -> None:
    gc.collect()
    if options.device == 'cuda':
        torch.cuda.reset_peak_memory_stats()
    else:
        ctypes.CDLL(None).malloc_trim(0)  # or freed pages would be reused unseen
        Path('/proc/self/clear_refs').write_text('5')


def _run_once(work: Work, options: Options, fresh_memory: bool) -> Measurement:
    if fresh_memory:
        _reset_peak(options)
    before, start = _get_peak_bytes(options), _read_clock(options)
    result = work()
    seconds = _read_clock(options) - start
    peak = result if isinstance(result, ProcessPeak) else _get_peak_bytes(options) - before
    return Measurement(seconds, peak)


def measure(row: Row, options: Options) -> list[Measurement]:
    """Ours, then the peer's if there is one. They take turns, so both meet the same noise."""
    works = [prepare() for prepare in (row.ours, row.peer) if prepare]
    for work in works if row.warm_up else ():
        work()
    turns = [[_run_once(work, options, turn == 0) for work in works] for turn in range(row.repeats)]
    return [
        Measurement(median(run.seconds for run in runs), runs[0].peak_bytes)
        for runs in zip(*turns, strict=True)
    ]


@cache
def measure_matmul_flops(options: Options) -> float:
    """The device's fp32 rate on a large matrix product: FLOPs over this is a model's floor."""
    size = 8192 if options.device == 'cuda' else 1024
    matrix = torch.randn(size, size, device=options.device)
    layer = Linear(size, size, device=options.device).requires_grad_(False)
    runs = [_run_once(lambda: layer(matrix), options, False) for _ in range(8)]
    return 2 * size**3 / min(run.seconds for run in runs)
