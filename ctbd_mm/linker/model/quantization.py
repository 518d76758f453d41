"""Store matrices as integers, with one float32 scale per row.

An int8 array holds one value per element. A uint8 array holds two 4-bit values, low bits first,
each offset by 7.5.
"""

from collections.abc import Mapping

import numpy as np

SCALE_SUFFIX = '.row_scales'
_MIN_SIZE = 4096  # smaller arrays would save too little
_OFFSET = 7.5


def quantize_weights(
    weights: Mapping[str, np.ndarray], four_bit_prefixes: tuple[str, ...] = ()
) -> dict[str, np.ndarray]:
    """Return `weights` with each large float matrix replaced by its integer values and scales.

    Args:
        weights: The arrays, by name.
        four_bit_prefixes: Matrices whose names start with one of these get 4 bits, not 8. Their
            widths must be even.
    """
    quantized = dict(weights)
    for name, array in weights.items():
        if array.dtype.kind == 'f' and array.ndim > 1 and array.size >= _MIN_SIZE:
            quantize = (
                _quantize_to_4_bits if name.startswith(four_bit_prefixes) else _quantize_to_8_bits
            )
            quantized[name], quantized[name + SCALE_SUFFIX] = quantize(np.ascontiguousarray(array))
    return quantized


def dequantize_weights(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Undo `quantize_weights`. Arrays without scales are returned as they are."""
    return {
        name: _dequantize(array, weights[name + SCALE_SUFFIX])
        if name + SCALE_SUFFIX in weights
        else array
        for name, array in weights.items()
        if not name.endswith(SCALE_SUFFIX)
    }


def _quantize_to_8_bits(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.abs(matrix).max(-1, keepdims=True) / 127 + np.float32(1e-30)
    return np.rint(matrix / scales).astype(np.int8), scales


def _quantize_to_4_bits(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row is clipped where that gives the least squared error."""
    max_scales = np.abs(matrix).max(-1, keepdims=True) / _OFFSET + np.float32(1e-30)
    candidates = max_scales * np.linspace(0.5, 1, 11, dtype=np.float32)

    def compute_levels(scales: np.ndarray) -> np.ndarray:
        return np.rint(matrix / scales + _OFFSET).clip(0, 15)

    errors = [
        np.square((compute_levels(scales) - _OFFSET) * scales - matrix).sum(-1)
        for scales in np.split(candidates, candidates.shape[-1], -1)
    ]
    scales = np.take_along_axis(candidates, np.argmin(errors, 0)[..., None], -1)
    levels = compute_levels(scales).astype(np.uint8)
    return levels[..., ::2] | levels[..., 1::2] << 4, scales


def _dequantize(values: np.ndarray, scales: np.ndarray) -> np.ndarray:
    if values.dtype != np.uint8:
        return values * scales
    levels = np.stack([values & 15, values >> 4], -1).reshape(*values.shape[:-1], -1)
    matrix = np.subtract(levels, _OFFSET, dtype=np.float32)
    return np.multiply(matrix, scales, out=matrix)
