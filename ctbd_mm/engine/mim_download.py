"""Lets `mim download` deliver the weights that are bundled with this package.

mim fetches weights only over HTTP, and runs no code of ours until it reads the config, whose
`custom_imports` import this module. So `model-index.yml` gives `PATH/.` as bundled weights, which
mim skips as already present, and the file is copied when mim reports the config as dumped.
"""

import re
from pathlib import Path
from typing import Any

from ctbd_mm.io.files import write_atomic

_PACKAGE_PARENT = Path(__file__).resolve().parents[2]


def patch_mim_download(mim_utils: Any) -> None:
    """Patch `mim.utils.utils` of openmim 0.3.9. Its command modules are re-executed on each use."""
    echo = mim_utils.color_echo

    def echo_and_copy_weights(msg: str, color: str) -> None:
        echo(msg, color)
        if dumped := re.fullmatch(r'Successfully dumped (\w+)\.py to (.*)', str(msg), re.S):
            _copy_bundled_weights(*dumped.groups())

    mim_utils.color_echo = echo_and_copy_weights


def _copy_bundled_weights(config_name: str, output_directory: str) -> None:
    from mim import get_model_info

    models = get_model_info('ctbd_mm', shown_fields=['weight'], to_dict=True)
    if not isinstance(weights := models.get(config_name, {}).get('weight'), str):
        return
    source = _PACKAGE_PARENT / weights
    target = Path(output_directory, source.name)
    if target.exists():
        print(f'{target.name} exists in {output_directory}')
    else:
        write_atomic(target, source.read_bytes())
        print(f'Successfully copied {target.name} to {output_directory}')
