"""Run every GPU check and benchmark, with no network and no data, and write a report.

The model benchmark reports images per second and the device's busy ratio. Each step has a timeout.
Run it in a clone.
"""

import argparse
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SHOWN_LINES = 60


class Step(NamedTuple):
    name: str
    timeout_seconds: float
    arguments: list[str]  # Python's


def list_steps(directory: Path, processes: int, has_kernel: bool) -> list[Step]:
    """Return the checks, and with mmcv's kernel as their peer, the benchmarks."""
    pytest = ['-m', 'pytest', '-q', '--tb=short', '--disable-warnings', '-p', 'no:cacheprovider']
    operators = 'tests/ops/test_deform_attn_gpu.py', 'tests/ops/test_triton_backend.py'
    precision = 'tests/models/test_mixed_precision.py', 'tests/engine/test_jobs.py'
    training = [
        *('-m', 'torch.distributed.run', '--standalone', '--local-addr=127.0.0.1'),
        f'--nproc-per-node={processes}',
        *('tools/train.py', 'configs/drformer_tiny.py', '--launcher=pytorch', '--amp'),
        *(f'--data-root={directory / "scenes"}', f'--work-dir={directory / "training"}'),
        *('--cfg-options', 'train_cfg.max_iters=10'),
    ]
    checks = [
        Step('Operators', 120, [*pytest, *operators, '-k', 'not compiles']),
        Step('Synchronizations', 120, [*pytest, 'tests/models/test_synchronization.py']),
        Step('Mixed precision', 240, [*pytest, *precision, '-k', 'mixed_precision']),
        Step(f'Training and validation in {processes} process(es)', 120, training),
    ]
    benchmark = ['tools/benchmark.py', '--device=cuda']
    benchmarks = [
        Step('Benchmark: the operator', 120, [*benchmark, 'op']),
        Step('Benchmark: the R50 model, images per second', 300, [*benchmark, 'model']),
    ]
    return checks + benchmarks if has_kernel else checks


def run_step(step: Step) -> tuple[str, str]:
    """Return the step's status, and the end of what it printed."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get('PYTHONPATH')]))
    env = {**os.environ, 'HF_HUB_OFFLINE': '1', 'PYTHONPATH': paths, 'PYTHONUNBUFFERED': '1'}
    start = time.monotonic()
    with tempfile.TemporaryFile('w+', errors='replace') as log:
        # In a group of its own, so that a step that times out is stopped with its children.
        process = subprocess.Popen(
            [sys.executable, *step.arguments],
            cwd=ROOT,
            env=env,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            status = 'FAILED' if process.wait(step.timeout_seconds) else 'passed'
        except subprocess.TimeoutExpired:
            status = 'TIMED OUT'
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)
        log.seek(0)
        return f'{status} in {time.monotonic() - start:.0f} s', ''.join(list(log)[-SHOWN_LINES:])


def write_report(path: Path, heading: str, steps: list[Step]) -> bool:
    """Run the steps, adding each to the report as it ends. Return whether all passed."""
    statuses = []
    with path.open('x', encoding='utf-8') as report:
        print(f'# GPU check\n\n{heading}', file=report, flush=True)
        for step in steps:
            status, output = run_step(step)
            statuses.append(status)
            print(f'{step.name}: {status}', flush=True)
            command = f'python {" ".join(step.arguments)}'
            section = f'\n## {step.name}: {status}\n\n```\n$ {command}\n{output}```'
            print(section, file=report, flush=True)
    return all(status.startswith('passed') for status in statuses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        '--out', type=Path, default=Path('work_dirs'), help="the report's directory"
    )
    args = parser.parse_args()
    sys.path.insert(0, str(ROOT))
    import torch

    from ctbd_mm.ops.cuda_backend import find_cuda_kernel
    from ctbd_mm.synthesis.scenes import write_scenes

    count = torch.cuda.device_count()
    if not count:
        sys.exit('error: torch sees no GPU, so there is nothing to check')
    if not (ROOT / 'tests').is_dir():
        sys.exit('error: the checks are in tests/, so run this in a clone')
    heading = (
        f'{count} × {torch.cuda.get_device_name()}, CUDA {torch.version.cuda}, '
        f'torch {torch.__version__}, Python {platform.python_version()}.'
    )
    args.out.mkdir(parents=True, exist_ok=True)
    report = args.out / f'gpu_check_{time.strftime("%Y%m%d_%H%M%S")}.md'
    with tempfile.TemporaryDirectory() as directory:
        write_scenes(Path(directory, 'scenes'), train=64, val=9)
        can_build = bool(shutil.which('nvcc') or os.environ.get('CUDA_HOME'))
        has_kernel = find_cuda_kernel() is not None
        steps = list_steps(Path(directory), count, has_kernel or can_build)
        if can_build and not has_kernel:
            steps.insert(0, Step("Build mmcv's kernel", 180, ['-m', 'ctbd_mm.ops.build_cuda']))
        elif not has_kernel:
            heading += ' Without nvcc there is no mmcv kernel to benchmark against.'
        passed = write_report(report, heading, steps)
    print(f'The report is {report}')
    sys.exit(0 if passed else 1)


if __name__ == '__main__':
    main()
