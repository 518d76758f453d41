"""`ctbd --jobs N`: worker processes take inputs, and their events are yielded in input order.

`ProcessPoolExecutor` is of no use here: one killed process breaks the whole pool, and a result
must fit in memory.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from ctbd_mm.cli.worker import Event, InputEnd, Worker
from ctbd_mm.io.images import is_image_file
from ctbd_mm.io.spooling import SpooledList

_MAX_TASK_FILES = 64
_MAX_TASK_BYTES = 512 * 1024
_MAX_BUFFERED_INPUTS = 512  # finished inputs that wait for a slower one; each may hold a file open


class _WorkerProcess:
    """A child process and the indices of the inputs that it has yet to finish."""

    def __init__(self, worker: Worker, job_count: int) -> None:
        # A fork starts at once, but the threads of these libraries do not survive it.
        can_fork = sys.platform == 'linux' and not {'torch', 'rapidocr'} & sys.modules.keys()
        context: Any = multiprocessing.get_context('fork' if can_fork else 'spawn')
        self.connection, child_connection = context.Pipe()
        self.process = context.Process(
            target=_serve_tasks, args=(worker, child_connection, job_count)
        )
        self.process.start()
        child_connection.close()
        self.pending: deque[int] = deque()

    def submit_task(self, task: list[int], paths: Sequence[Path]) -> None:
        self.pending.extend(task)
        with suppress(OSError):  # if the process has died, the next receive reports it
            self.connection.send([paths[index] for index in task])

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


def process_in_parallel(
    worker: Worker, paths: Sequence[Path], job_count: int
) -> Generator[Event, None, None]:
    """Yield the events of `worker.process_paths(paths)`, using up to `job_count` processes.

    A process that dies is replaced, and only the input that it was processing alone fails.
    """
    job_count = min(job_count, len(paths))
    tasks = deque(_split_tasks(paths, job_count))
    processes: list[_WorkerProcess] = []
    buffers: dict[int, SpooledList[Event]] = defaultdict(SpooledList)
    finished: set[int] = set()

    def assign_tasks(next_index: int) -> None:
        while tasks and tasks[0][0] < next_index + _MAX_BUFFERED_INPUTS:
            process = next((process for process in processes if not process.pending), None)
            if process is None:
                if len(processes) == job_count:
                    return
                processes.append(process := _WorkerProcess(worker, job_count))
            if not process.process.is_alive():  # killed while idle, through no input's fault
                processes.remove(process)
                process.close()
                continue
            process.submit_task(tasks.popleft(), paths)

    def receive_event(process: _WorkerProcess) -> None:
        index = process.pending[0]
        try:
            event = process.connection.recv()
        except (EOFError, OSError):
            processes.remove(process)
            process.close()
            buffers.pop(index, None)
            if len(process.pending) > 1:  # any input of the batch may be the cause
                tasks.extendleft([index] for index in reversed(process.pending))
                return
            event = InputEnd(paths[index], (_describe_exit(paths[index], process),))
        buffers[index].append(event)
        if isinstance(event, InputEnd):
            finished.add(process.pending.popleft())

    try:
        for index in range(len(paths)):
            while index not in finished:
                assign_tasks(index)
                busy = {process.connection: process for process in processes if process.pending}
                ready = wait(busy)
                for connection, process in busy.items():
                    if connection in ready:
                        receive_event(process)
            assign_tasks(index)
            finished.remove(index)
            yield from buffers.pop(index)
    finally:
        for process in processes:
            process.close()


def _describe_exit(path: Path, process: _WorkerProcess) -> str:
    code = process.process.exitcode or 0
    cause = f'was killed by signal {-code}' if code < 0 else f'exited with code {code}'
    return f'{path}: its worker process {cause}' + ' (out of memory?)' * (code == -9)


def _split_tasks(paths: Sequence[Path], job_count: int) -> Iterator[list[int]]:
    """Yield lists of indices: small result files in batches, images and PDFs alone."""
    task: list[int] = []
    byte_count = 0
    for index, path in enumerate(paths):
        task.append(index)
        with suppress(OSError):
            byte_count += os.path.getsize(path)
        # Tasks shrink toward the end, so that the processes finish together.
        remaining_count = min(len(paths) - index, _MAX_BUFFERED_INPUTS)
        max_count = min(_MAX_TASK_FILES, remaining_count // (2 * job_count))
        is_slow = is_image_file(path) or path.suffix.lower() == '.pdf'
        if is_slow or byte_count >= _MAX_TASK_BYTES or len(task) >= max_count:
            yield task
            task, byte_count = [], 0


def _serve_tasks(worker: Worker, connection: Connection, job_count: int) -> None:
    core_count = len(os.sched_getaffinity(0)) if sys.platform == 'linux' else os.cpu_count() or 1
    os.environ.setdefault('OMP_NUM_THREADS', str(max(core_count // job_count, 1)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):  # the parent has exited
        while True:
            for event in worker.process_paths(connection.recv()):
                connection.send(event)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
