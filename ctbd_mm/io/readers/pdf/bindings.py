"""PDFium's C functions, bound for calls in bulk.

pypdfium2's own prototypes check pointer types and release the GIL on each call, which takes
longer than a getter itself. Here, handles and output addresses are plain integers.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, repeat
from typing import Any

import numpy as np
from pypdfium2 import raw


def _erase_pointer_type(c_type: Any) -> Any:
    return ctypes.c_void_p if hasattr(c_type, 'contents') else c_type


@cache
def bind(name: str) -> Callable[..., Any]:
    """The PDFium function `name`, taking and returning pointers as integers (NULL is None)."""
    function = getattr(raw, name)
    prototype = ctypes.PYFUNCTYPE(*map(_erase_pointer_type, [function.restype, *function.argtypes]))
    return prototype(get_address(function))


def get_address(handle: Any) -> int:
    """A ctypes pointer as an integer."""
    return ctypes.cast(handle, ctypes.c_void_p).value or 0


def get_values(name: str, handles: Sequence[int], dtype: Any = np.int64) -> np.ndarray:
    """(N,) the return value of the function `name` for each handle."""
    return np.fromiter(map(bind(name), handles), dtype, len(handles))


def get_outputs(name: str, handles: Sequence[int], dtype: Any, *lengths: int) -> np.ndarray:
    """(N, sum(lengths)) what the function `name` writes for each handle; zeros where it fails.

    Args:
        name: A function of a handle and one pointer for each of `lengths`.
        handles: Its first arguments.
        dtype: The C type that the pointers address.
        lengths: The number of values behind each pointer.
    """
    outputs = np.zeros((len(handles), sum(lengths)), dtype)
    if not handles:
        return outputs
    list(map(bind(name), handles, *_list_addresses(outputs, lengths)))
    return _zero_non_finite(outputs)


def get_character_values(name: str, text_page: int, indices: np.ndarray) -> np.ndarray:
    """(N,) the return value of the function `name` for each character index of `text_page`."""
    values = map(_bind_unchecked(name), repeat(_make_reference(text_page)), indices.tolist())
    return np.fromiter(values, np.int64, len(indices))


def get_character_outputs(
    name: str, text_page: int, indices: np.ndarray, dtype: Any, *lengths: int
) -> np.ndarray:
    """`get_outputs` for a function of a text page and a character index."""
    outputs = np.zeros((len(indices), sum(lengths)), dtype)
    function, handles = _bind_unchecked(name), repeat(_make_reference(text_page))
    buffer, references = _allocate_output_buffer(dtype, lengths)
    for start in range(0, len(indices), len(buffer)):
        chunk = indices[start : start + len(buffer)].tolist()
        list(map(function, handles, chunk, *references))
        outputs[start : start + len(chunk)] = buffer[: len(chunk)]
    return _zero_non_finite(outputs)


@cache
def _bind_unchecked(name: str) -> Callable[..., Any]:
    """Like `bind`, in half the time a call, but pointers must be passed as ctypes references."""
    function = getattr(raw, name)
    result_type = ctypes.c_ssize_t if hasattr(function.restype, 'contents') else function.restype
    unchecked = ctypes.PYFUNCTYPE(result_type)(get_address(function))
    unchecked.argtypes = None  # type: ignore[assignment]
    return unchecked


def _zero_non_finite(outputs: np.ndarray) -> np.ndarray:
    if outputs.dtype.kind == 'f' and not (is_finite := np.isfinite(outputs)).all():
        outputs[~is_finite] = 0
    return outputs


def _make_reference(address: int) -> Any:
    return ctypes.byref(ctypes.c_char.from_address(address))


@cache
def _allocate_output_buffer(dtype: Any, lengths: tuple[int, ...]) -> tuple[np.ndarray, list[Any]]:
    """A buffer with references to its rows. The PDFium lock makes its reuse safe."""
    buffer = np.zeros((256, sum(lengths)), dtype)
    return buffer, [
        list(map(_make_reference, column)) for column in _list_addresses(buffer, lengths)
    ]


def _list_addresses(outputs: np.ndarray, lengths: Sequence[int]) -> list[range]:
    start, item_size = outputs.ctypes.data, outputs.itemsize
    return [
        range(start + offset * item_size, start + outputs.nbytes, sum(lengths) * item_size)
        for offset in accumulate(lengths[:-1], initial=0)
    ]


def get_string(name: str, *arguments: Any, encoding: str = 'utf-16-le') -> str:
    """The result of a function that fills a buffer and returns the size that it needs in bytes."""
    buffer = ctypes.create_string_buffer(256)
    size = bind(name)(*arguments, buffer, len(buffer))
    if size > len(buffer):
        buffer = ctypes.create_string_buffer(size)
        bind(name)(*arguments, buffer, size)
    return buffer.raw[:size].decode(encoding, 'replace').rstrip('\0')


def get_children(count_name: str, child_name: str, *parent: int) -> list[int]:
    """The handles that `child_name` returns for each index below the result of `count_name`."""
    return list(map(bind(child_name), *map(repeat, parent), range(bind(count_name)(*parent))))
