import subprocess
import sys

from short_runs import ROOT

from ctbd_mm.engine.overrides import load_config

# A new process, as with the `mim` command: nothing of ours is imported before the config is read.
DOWNLOAD = """
import sys, mim
for name in 'mim.utils', 'mim.commands.search':
    sys.modules[name].get_installed_path = lambda package: sys.argv[1]
from mim.cli import cli
cli(['download', 'ctbd_mm', '--config', 'drformer_mobile', '--dest', sys.argv[2]])
"""


def test_mim_download_delivers_config_and_bundled_weights(tmp_path):
    command = [sys.executable, '-c', DOWNLOAD, ROOT, tmp_path / 'my models']
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    config, weights = sorted((tmp_path / 'my models').iterdir())
    assert load_config(config).model.link_head.type == 'DRFormerHead'
    assert weights.name == 'drformer_mobile.safetensors'
    assert weights.read_bytes() == (ROOT / 'ctbd_mm' / 'weights' / weights.name).read_bytes()
