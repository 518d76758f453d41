"""Load torch's files, including its pre-zip format, with the ``weights_only`` check on.

OpenMMLab's ``publish_model.py`` writes the pre-zip format, which torch 2.16 loads only with the
check off. Such a file is rewritten in memory as a zip archive, without executing its pickle.
"""

import io
import pickle
import pickletools
import zipfile
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlparse

import torch

_PRE_ZIP_MAGIC = pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2)
_ELEMENT_COUNT_BYTES = 8


def is_pre_zip_file(path: str | Path) -> bool:
    """Return whether `path` was saved with ``_use_new_zipfile_serialization=False``."""
    with open(path, 'rb') as file:
        return file.read(len(_PRE_ZIP_MAGIC)) == _PRE_ZIP_MAGIC


def load_torch_file(path: str | Path, map_location: Any, weights_only: bool | None) -> Any:
    """``torch.load`` a file of either format. The arguments are ``torch.load``'s."""
    source = _convert_to_zip(Path(path).read_bytes()) if is_pre_zip_file(path) else path
    return torch.load(source, map_location=map_location, weights_only=weights_only)


def load_torch_url(
    url: str,
    model_dir: str | None = None,
    map_location: Any = None,
    progress: bool = True,
    weights_only: bool | None = None,
) -> Any:
    """``torch.hub.load_state_dict_from_url`` for either format, with the same arguments."""
    directory = Path(model_dir or Path(torch.hub.get_dir(), 'checkpoints'))
    path = directory / Path(urlparse(url).path).name
    if not path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(path), progress=progress)
    return load_torch_file(path, map_location, weights_only)


def _convert_to_zip(content: bytes) -> io.BytesIO:
    """The layout is three header pickles, the object, its storage keys, then each storage."""
    source, result = io.BytesIO(content), io.BytesIO()
    for _ in range(3):
        _read_strings(source)
    data, element_sizes = _convert_pickle(source, content)
    with zipfile.ZipFile(result, 'w') as archive:
        archive.writestr('archive/data.pkl', data)
        archive.writestr('archive/version', '3\n')
        archive.writestr('archive/byteorder', 'little')
        for key in _read_strings(source):
            header = _read_exactly(source, _ELEMENT_COUNT_BYTES)
            byte_count = int.from_bytes(header, 'little') * element_sizes[key]
            archive.writestr(f'archive/data/{key}', _read_exactly(source, byte_count))
    result.seek(0)
    return result


def _read_strings(source: IO[bytes]) -> list[str]:
    """Read one pickle, and return its string literals."""
    return [value for _, value, _ in pickletools.genops(source) if isinstance(value, str)]


def _read_exactly(source: IO[bytes], byte_count: int) -> bytes:
    if len(data := source.read(byte_count)) != byte_count:
        raise EOFError('the file is truncated')
    return data


def _convert_pickle(source: IO[bytes], content: bytes) -> tuple[bytes, dict[str, int]]:
    """Return the next pickle with the zip format's storage ids, and each storage's element size.

    A pre-zip id is ``('storage', type, key, device, length, None)``; a zip id has no ``None``.
    """
    start = source.tell()
    chunks, element_sizes = [], {}
    memo: dict[Any, Any] = {}
    operands: list[tuple[Any, Any]] = []  # value and byte offset
    for opcode, value, offset in pickletools.genops(source):
        if opcode.name.endswith('PUT'):
            memo[value] = operands[-1][0]
        elif opcode.name == 'BINPERSID':
            (storage_type, _), (key, _), _, _, (_, view_offset), _ = operands[-6:]
            if content[view_offset : view_offset + 2] != pickle.NONE + pickle.TUPLE:
                raise ValueError('storage views, as PyTorch 0.3 saved them, are not supported')
            name = storage_type.split()[-1]
            is_untyped = name == 'UntypedStorage'
            dtype = torch.uint8 if is_untyped else torch.serialization.StorageType(name).dtype
            element_sizes[key] = dtype.itemsize
            chunks.append(content[start:view_offset])
            start = view_offset + 1
        else:
            operands.append((memo.get(value) if opcode.name.endswith('GET') else value, offset))
    return b''.join([*chunks, content[start : source.tell()]]), element_sizes
