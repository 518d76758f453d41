"""Finds the sources: one directory up in a clone, and beside this file in an sdist."""

import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

ROOT = Path('.' if Path('ctbd_mm').is_dir() else '..')


class SdistWithSources(sdist):
    def make_release_tree(self, base_dir, files):
        super().make_release_tree(base_dir, [name for name in files if not name.startswith('..')])
        ignored = shutil.ignore_patterns('__pycache__', '.mim')
        package = Path(base_dir, 'ctbd_mm')
        shutil.copytree(ROOT / 'ctbd_mm', package, ignore=ignored, dirs_exist_ok=True)
        shutil.copy(ROOT / 'LICENSE', base_dir)


class BuildWithLicence(build_py):
    """A wheel's metadata may name no file outside this directory."""

    def run(self):
        super().run()
        if not self.editable_mode:
            shutil.copy(ROOT / 'LICENSE', Path(self.build_lib, 'ctbd_mm'))


setup(
    packages=find_packages(ROOT, include=['ctbd_mm', 'ctbd_mm.*']),
    package_dir={'ctbd_mm': (ROOT / 'ctbd_mm').as_posix()},
    cmdclass={'sdist': SdistWithSources, 'build_py': BuildWithLicence},
)
