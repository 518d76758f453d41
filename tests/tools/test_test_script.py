import re
import subprocess
import sys
from pathlib import Path

from ctbd_mm.synthesis.scenes import write_scenes

ROOT = Path(__file__).parents[2]


def test_script_scores_a_model_without_weights(tmp_path):
    write_scenes(tmp_path / 'data', train=1, val=2)
    command = [sys.executable, ROOT / 'tools' / 'test.py', 'mean_shift.py', 'none']
    result = subprocess.run(
        [*command, '--data-root', 'data'], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert re.search(r'block/unit_F1: 100\.0', result.stdout)
