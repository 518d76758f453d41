"""Entries of a PDF that PDFium has no function for, found in the file's bytes."""

import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pypdfium2

_CHUNK_BYTES, _OVERLAP_BYTES = 1 << 22, 256
_MAX_OBJECT_STREAM_BYTES = 1 << 24
_USER_UNIT = re.compile(rb'/UserUnit\s*(?:(\d+)\s+0\s+R|\+?(\d*\.?\d+))')
_HIDDEN_LAYER = re.compile(rb'/(?:OFF(?!\s*\[\s*\])|A(?:ll|ny)Off|Not\b)')
_NEEDS_APPEARANCES = re.compile(rb'/NeedAppearances\s*(?:true|\d)')
_STREAM_START = re.compile(rb'stream\r?\n')


class Features(NamedTuple):
    """Whether a document may have each rare feature. A false positive only costs time."""

    has_user_units: bool
    has_hidden_layers: bool
    needs_appearances: bool


def detect_features(source: Path | bytes) -> Features:
    """Search the file and its object streams, in constant memory."""
    has_user_units = has_layers = needs_appearances = False
    for content in _read_dictionary_bytes(source):
        has_user_units |= content is None or b'/UserUnit' in content
        has_layers |= content is None or b'/OCProperties' in content
        needs_appearances |= content is not None and b'/NeedAppearances' in content
    return Features(
        has_user_units,
        has_hidden_layers=has_layers and _search(source, _HIDDEN_LAYER, if_encrypted=True),
        needs_appearances=needs_appearances
        and _search(source, _NEEDS_APPEARANCES, if_encrypted=False),
    )


def _search(source: Path | bytes, pattern: re.Pattern[bytes], if_encrypted: bool) -> bool:
    return any(
        if_encrypted if content is None else pattern.search(content)
        for content in _read_dictionary_bytes(source)
    )


def read_user_unit(document: Any, page_index: int) -> float:
    """A page's `/UserUnit`, from a copy of that page, which PDFium saves uncompressed."""
    buffer = io.BytesIO()
    with pypdfium2.PdfDocument.new() as copy:
        copy.import_pages(document, [page_index])
        copy.save(buffer)
    content = buffer.getvalue()
    if not (entry := _USER_UNIT.search(content)):
        return 1.0
    indirect = entry[1] and re.search(rb'\s%b 0 obj\s*(\d*\.?\d+)' % entry[1], content)
    value = float(indirect[1] if indirect else entry[2] or 1)
    return value if 0 < value <= 75_000 else 1.0  # Acrobat's limit


def _read_dictionary_bytes(source: Path | bytes) -> Iterator[bytes | None]:
    """Overlapping chunks of the file, and its object streams; None for one that is encrypted."""
    with io.BytesIO(source) if isinstance(source, bytes) else open(source, 'rb') as file:
        offset = 0
        while file.seek(offset) >= 0 and (chunk := file.read(_CHUNK_BYTES + _OVERLAP_BYTES)):
            yield chunk
            index = -1
            while 0 <= (index := chunk.find(b'/ObjStm', index + 1)) < _CHUNK_BYTES:
                file.seek(offset + index)
                yield _inflate_stream(file)
            offset += _CHUNK_BYTES


def _inflate_stream(file: Any) -> bytes | None:
    content = file.read(1 << 13)
    if not (start := _STREAM_START.search(content)):
        return None
    decompressor, parts, size = zlib.decompressobj(), [], 0
    content = content[start.end() :]
    try:
        while content and not decompressor.eof:
            parts.append(decompressor.decompress(content, _MAX_OBJECT_STREAM_BYTES))
            if (size := size + len(parts[-1])) >= _MAX_OBJECT_STREAM_BYTES:
                return None
            content = file.read(1 << 13)
    except zlib.error:
        return None
    return b''.join(parts)
