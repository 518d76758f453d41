"""Contextual text block detection: group text units into blocks, in reading order.

Importing this package is cheap: torch and OpenMMLab load only when a name needs them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctbd_mm.compat import install_compat_patches

if TYPE_CHECKING:
    from ctbd_mm.config_files import config_path
    from ctbd_mm.io.document import Document
    from ctbd_mm.layout.block_linker import BlockLinker
    from ctbd_mm.pipeline import IncompleteDocumentWarning, extract_document, stream_document
    from ctbd_mm.structures.blocks import Block

__version__ = '0.3.0.dev0'
__all__ = [
    'Block',
    'BlockLinker',
    'Document',
    'IncompleteDocumentWarning',
    '__version__',
    'config_path',
    'extract_document',
    'stream_document',
]

_LAZY_NAMES = {
    'Block': 'ctbd_mm.structures.blocks',
    'BlockLinker': 'ctbd_mm.layout.block_linker',
    'Document': 'ctbd_mm.io.document',
    'IncompleteDocumentWarning': 'ctbd_mm.pipeline',
    'config_path': 'ctbd_mm.config_files',
    'extract_document': 'ctbd_mm.pipeline',
    'stream_document': 'ctbd_mm.pipeline',
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_NAMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(_LAZY_NAMES[name]), name)


install_compat_patches()
