"""Locate, read and validate the linker's weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from ctbd_mm.errors import InputError
from ctbd_mm.linker.model.layers import ATTENTION_HEADS, count_layers
from ctbd_mm.linker.model.networks import get_linker_shapes
from ctbd_mm.linker.model.ops import Shapes, select_weights
from ctbd_mm.linker.model.quantization import dequantize_weights
from ctbd_mm.linker.reading_order.network import ORDER_PREFIX, get_order_shapes
from ctbd_mm.linker.signs.network import SIGN_NETWORK, get_encoder_sizes, get_sign_shapes
from ctbd_mm.migrations import migrate_linker_weights

BUNDLED_WEIGHTS = Path(__file__).parents[2] / 'weights' / 'linker.safetensors'
# Exported files keep the keys of the whole model, so that `mim test` reads them too.
PREFIX = 'link_head.network.'
# For each stage, how many candidates a node keeps, and from a pool of how many points.
MAX_NEIGHBOR_COUNT = 80
_STAGES = ('unit_graph', 'run_graph')

Weights = dict[str, np.ndarray]


def _find_safetensors_path(source: str | Path) -> Path | None:
    """Return the local `.safetensors` file that `source` names, or None for other sources."""
    path = BUNDLED_WEIGHTS if source == 'shipped://linker' else Path(source).expanduser()
    is_url = path is not BUNDLED_WEIGHTS and '://' in str(source)
    return path if path.suffix.lower() == '.safetensors' and not is_url else None


def read_enforce_ocr_lines(source: str | Path) -> bool:
    """Return whether the weights declare an OCR engine's lines a hard constraint.

    Fine-tuned files lack this metadata: they may have learned to split such a line.
    """
    if (path := _find_safetensors_path(source)) is None:
        return False
    with safe_open(path, 'numpy') as file:
        return (file.metadata() or {}).get('enforce_ocr_lines') == 'true'


def read_weights(source: str | Path, prefix: str = '') -> Weights:
    """Read the arrays under `prefix`, which is removed from their names.

    Args:
        source: A path or URL. Anything but a local `.safetensors` file needs torch.
        prefix: The start of the keys to read.
    """
    if (path := _find_safetensors_path(source)) is None:
        return convert_to_weights(_read_with_torch(source), prefix)
    if not path.is_file():
        raise InputError(f'{source}: cannot read the checkpoint: no such file')
    try:
        return convert_to_weights(load_file(path), prefix)
    except (SafetensorError, OSError, TypeError) as error:
        raise InputError(f'{source}: cannot read the checkpoint: {error}') from None


def convert_to_weights(state: Mapping[str, Any], prefix: str) -> Weights:
    """Convert the arrays or tensors under `prefix` to arrays, with all floats as float32."""
    weights = {}
    for key, value in state.items():
        if hasattr(value, 'detach'):
            value = (value.float() if value.is_floating_point() else value).detach().cpu().numpy()
        if str(key).startswith(prefix) and isinstance(value, np.ndarray):
            floats = value.dtype.kind == 'f'
            weights[key.removeprefix(prefix)] = value.astype(np.float32) if floats else value
    return dequantize_weights(weights)


def _read_with_torch(source: str | Path) -> Mapping[str, Any]:
    try:
        from ctbd_mm.checkpoints import read_checkpoint
    except ModuleNotFoundError:
        raise InputError(
            f'{source}: ctbd_mm-lite reads only .safetensors files; this needs the full ctbd_mm'
        ) from None
    checkpoint = read_checkpoint(source)
    state = checkpoint.get('state_dict', checkpoint)
    return state if isinstance(state, Mapping) else {}


def check_weights(weights: Weights, shapes: Shapes, source: str | Path) -> None:
    """Raise `InputError` unless `weights` are finite and have exactly the given `shapes`."""
    for name in sorted(weights.keys() | shapes.keys()):
        actual = weights[name].shape if name in weights else 'missing'
        if actual != (expected := shapes.get(name, 'absent')):
            raise InputError(
                f'{source}: the keys do not fit the model: {name} is {actual}, not {expected}'
            )
        if not np.isfinite(weights[name]).all():
            raise InputError(f'{source}: some weights are NaN or infinite')


def get_linker_sizes(weights: Weights) -> dict[str, Any]:
    """Return the arguments of `get_linker_shapes` that match `weights`."""
    shapes = [weights[f'{stage}.rounds.0.as_source.weight'].shape for stage in _STAGES]
    edge_widths, node_widths = zip(*shapes, strict=True)
    rounds = [count_layers(weights, stage) for stage in _STAGES]
    return {'node_widths': node_widths, 'edge_widths': edge_widths, 'rounds': rounds}


def get_order_sizes(weights: Weights) -> tuple[int, int, int]:
    """Return the arguments of `get_order_shapes` that match `weights`."""
    edge_width, node_width = weights[f'{ORDER_PREFIX}graph.rounds.0.as_source.weight'].shape
    return node_width, edge_width, count_layers(weights, f'{ORDER_PREFIX}graph')


def load_linker(source: str | Path = BUNDLED_WEIGHTS) -> Weights:
    """Read, migrate and validate the weights of a linker of any size and format."""
    return prepare_linker_weights(read_weights(source, PREFIX), source)


def prepare_linker_weights(weights: Weights, source: str | Path) -> Weights:
    """Migrate and validate a linker's `weights`. `source` names them in error messages."""
    try:
        weights = migrate_linker_weights(
            weights, source, lambda: read_weights(BUNDLED_WEIGHTS, PREFIX)
        )
        sizes, order_sizes = get_linker_sizes(weights), get_order_sizes(weights)
        shapes = get_linker_shapes(**sizes) | get_order_shapes(*order_sizes)
        shapes |= {'format_version': (), 'search': (2, 2)}
        if weights['format_version'] >= 3:
            shapes |= _get_sign_shapes(select_weights(weights, f'{SIGN_NETWORK}.'))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f'{source}: not a checkpoint of the linker: it lacks the keys {PREFIX}*'
        ) from None
    check_weights(weights, shapes, source)
    for name in weights.keys() & {'search', f'{SIGN_NETWORK}.search'}:
        search = weights[name] = weights[name].astype(np.int64)
        if search.min() < 2 or search.max() > MAX_NEIGHBOR_COUNT:
            raise InputError(
                f'{source}: candidates and pools must be from 2 to {MAX_NEIGHBOR_COUNT}'
            )
    edge_widths = [shape[0] for name, shape in shapes.items() if name.endswith('edge_in.weight')]
    if any(width % ATTENTION_HEADS or not width for width in edge_widths):
        raise InputError(f'{source}: edge widths must be multiples of {ATTENTION_HEADS}')
    return weights


def _get_sign_shapes(weights: Weights) -> Shapes:
    shapes = get_sign_shapes(**get_linker_sizes(weights), encoder_sizes=get_encoder_sizes(weights))
    shapes |= {'search': (2, 2), 'vocabulary': (weights['vocabulary'].size,)}
    return {f'{SIGN_NETWORK}.{name}': shape for name, shape in shapes.items()}
