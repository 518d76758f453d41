"""Finding the configs that come with the package."""

from pathlib import Path

from ctbd_mm.errors import InputError


def config_path(name: str) -> str:
    """Return the path of one of our configs, named by its file or by its path under `configs/`.

    A config of your own inherits it, whichever tool reads it, with::

        _base_ = __import__('ctbd_mm').config_path('drformer_tiny.py')
    """
    if path := find_config(name):
        return str(path)
    raise InputError(f'{name}: ctbd_mm has no such config; `mim search ctbd_mm` lists them')


def find_config(name: str) -> Path | None:
    """As `config_path`, but None for a name that is not ours. The `.py` may be left out."""
    package = Path(__file__).resolve().parent
    installed = package / '.mim' / 'configs'
    directory = installed if installed.is_dir() else package.parent / 'configs'
    file = Path(name.removesuffix('.py') + '.py').as_posix()
    paths = {path.relative_to(directory).as_posix(): path for path in directory.rglob('*.py')}
    # A base may share its file name with the config that is built on it.
    by_file_name = {path.name: path for key, path in paths.items() if not key.startswith('_base_/')}
    return paths.get(file) or by_file_name.get(file)
