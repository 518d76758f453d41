"""Records: dicts, or objects with the same names as attributes.

So one reader serves an engine's result in memory and its saved JSON, and no engine is imported.
A name such as `pageNumber` also finds `page_number`, as the services' Python clients spell it.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

_MISSING = object()


def is_list(value: Any) -> bool:
    """Engines mix lists and tuples freely."""
    return isinstance(value, list | tuple)


def has_field(record: Any, name: str) -> bool:
    """Return whether a dict has this key, or an object this attribute."""
    return _look_up(record, name) is not _MISSING


def get_field(record: Any, name: str) -> Any:
    """Return the value of a key or attribute that must be there."""
    value = _look_up(record, name)
    if value is _MISSING:
        raise KeyError(name)
    return value


def get_optional(record: Any, *names: str) -> Any:
    """Return the value of the first of `names` that the record has, or None."""
    for name in names:
        if (value := _look_up(record, name)) is not _MISSING:
            return value
    return None


def _look_up(record: Any, name: str) -> Any:
    if type(record) is dict and name in record:  # nearly every call on a large file
        return record[name]
    is_mapping = isinstance(record, Mapping)
    for spelling in _get_name_variants(name):
        value = (
            record.get(spelling, _MISSING) if is_mapping else getattr(record, spelling, _MISSING)
        )
        if value is not _MISSING:
            break
    return value


@cache
def _get_name_variants(name: str) -> tuple[str, ...]:
    snake_case = re.sub('(?<=[a-z])[A-Z]', lambda capital: '_' + capital[0].lower(), name)
    return (name,) if snake_case == name else (name, snake_case)
