import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHECK = runpy.run_path(str(ROOT / 'tools' / 'check_gpu.py'))


def test_steps_name_existing_files_and_benchmark_only_with_kernel(tmp_path):
    steps = CHECK['list_steps'](tmp_path, 8, has_kernel=True)
    files = [word for step in steps for word in step.arguments if word.endswith('.py')]
    assert 'tools/benchmark.py' in files and all((ROOT / name).is_file() for name in files)
    without_kernel = CHECK['list_steps'](tmp_path, 8, has_kernel=False)
    assert not any('tools/benchmark.py' in step.arguments for step in without_kernel)


def test_report_continues_after_failure_and_timeout(tmp_path):
    programs = {'a': 'exit("broken")', 'b': 'import time; time.sleep(99)', 'c': 'print(6 * 7)'}
    steps = [CHECK['Step'](n, 0.1 if n == 'b' else 99, ['-c', p]) for n, p in programs.items()]
    assert not CHECK['write_report'](tmp_path / 'all.md', 'No GPU.', steps)
    assert CHECK['write_report'](tmp_path / 'last.md', 'No GPU.', steps[2:])
    report = (tmp_path / 'all.md').read_text()
    assert all(part in report for part in ('a: FAILED', '\nbroken', 'b: TIMED OUT', '\n42\n'))
