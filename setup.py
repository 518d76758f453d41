"""Puts the files that mim looks for under ``ctbd_mm/.mim``. The metadata is in pyproject.toml."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.editable_wheel import editable_wheel

ROOT = Path(__file__).resolve().parent
MIM_DIRECTORIES = ('configs', 'tools', 'benchmarks')
MODEL_INDEX = 'model-index.yml'


class BuildWithMimFiles(build_py):
    """A wheel gets copies."""

    def run(self):
        super().run()
        if self.editable_mode:
            return
        mim = Path(self.build_lib, 'ctbd_mm', '.mim')
        shutil.rmtree(mim, ignore_errors=True)
        for name in MIM_DIRECTORIES:
            shutil.copytree(ROOT / name, mim / name, ignore=shutil.ignore_patterns('__pycache__'))
        shutil.copy(ROOT / MODEL_INDEX, mim)


class EditableWithMimLinks(editable_wheel):
    """An editable install gets links, and metadata that leads mim to them."""

    def _ensure_dist_info(self):
        super()._ensure_dist_info()
        mim = ROOT / 'ctbd_mm' / '.mim'
        shutil.rmtree(mim, ignore_errors=True)
        mim.mkdir()
        for name in (*MIM_DIRECTORIES, MODEL_INDEX):
            (mim / name).symlink_to(
                Path('..', '..', name), target_is_directory=name in MIM_DIRECTORIES
            )
        # mim joins site-packages with this line, and an editable package is not in site-packages.
        Path(self.dist_info_dir, 'top_level.txt').write_text(f'{mim.parent}\n', encoding='utf-8')


setup(cmdclass={'build_py': BuildWithMimFiles, 'editable_wheel': EditableWithMimLinks})
