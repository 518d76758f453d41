"""Everything that opens files stored by an earlier release. Importing it does not need torch."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError

CHECKPOINT_VERSION = 2
CHECKPOINT_VERSION_KEY = 'ctbd_mm_format_version'
LINKER_FORMAT_VERSION = 3
# For each stage: the candidate edges of a node, and the neighbor count of the search.
_LINKER_FORMAT_1_SEARCH = ((7, 14), (12, 40))


def get_checkpoint_version(checkpoint: Mapping[str, Any], source: str | Path) -> int:
    """Return the format version of a mim checkpoint.

    Args:
        checkpoint: The loaded file. Bare weights and other runners' files count as current.
        source: Its path or URL, for error messages.

    Raises:
        InputError: The stored version is not one that this release reads.
    """
    meta = checkpoint.get('meta')
    if not isinstance(meta, dict):
        return CHECKPOINT_VERSION
    if CHECKPOINT_VERSION_KEY not in meta:
        # Releases up to 0.2.0 stored no version, and 0.1.0 stored no data digests either.
        is_first = 'BlockRunner' in str(meta.get('cfg')) and 'data_digests' not in meta
        return 1 if is_first else 2
    if (version := meta[CHECKPOINT_VERSION_KEY]) not in range(1, CHECKPOINT_VERSION + 1):
        raise InputError(
            f'{source}: checkpoint format version is {version!r}; '
            f'this release reads versions 1 to {CHECKPOINT_VERSION}'
        )
    return version


def migrate_model_config(model_config: dict[str, Any], checkpoint_version: int) -> None:
    """Restore, in place, the settings that a checkpoint was trained with and no config names.

    Args:
        model_config: The `model` entry of a config.
        checkpoint_version: The result of `get_checkpoint_version`.
    """
    head = model_config.get('link_head') or {}
    if checkpoint_version == 1 and head.get('type') == 'DRFormerHead':
        head.update(additions='all', prune_first=False)


def migrate_linker_weights(
    weights: dict[str, np.ndarray],
    source: str | Path,
    read_bundled: Callable[[], dict[str, np.ndarray]],
) -> dict[str, np.ndarray]:
    """Return a linker's weights with the tensors that its format lacks.

    Format 1 gets its search sizes, the bundled order network, and an orientation head of zeros,
    which never rotates a page. `format_version` is kept, since it selects the preprocessing.
    Formats 1 and 2 get no sign network, so that they group as they always have.

    Args:
        weights: The arrays of a checkpoint, without the key prefix.
        source: Its path or URL, for error messages.
        read_bundled: Returns the bundled weights.

    Raises:
        InputError: The stored version is not one that this release reads.
    """
    version = int(weights['format_version'])
    if not 1 <= version <= LINKER_FORMAT_VERSION:
        raise InputError(
            f'{source}: linker format {version}; '
            f'this release reads formats 1 to {LINKER_FORMAT_VERSION}'
        )
    width = weights['run_graph.rounds.0.as_source.weight'].shape[-1]
    shapes = {'norm.weight': width, 'norm.bias': width, 'vote.weight': (1, width), 'vote.bias': 1}
    added = {f'upright.{name}': np.zeros(shape, np.float32) for name, shape in shapes.items()}
    if not any(name.startswith('order.') for name in weights):
        added |= {key: array for key, array in read_bundled().items() if key.startswith('order.')}
    migrated = added | weights
    if version == 1:
        migrated['search'] = np.array(_LINKER_FORMAT_1_SEARCH)
    return migrated


def register_removed_modules() -> None:
    """Register the module names that configs dumped beside version 1 checkpoints use."""
    from mmocr.registry import MODELS
    from torch import nn

    MODELS.register_module('WinogradConv2d', module=nn.Conv2d)
