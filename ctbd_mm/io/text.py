"""Sanitizers for untrusted text that is written to a terminal, JSON or XML."""

import json
import re
from typing import Any

# Controls, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile('[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]')
_NOT_XML = re.compile('[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]')


def sanitize_line(text: str) -> str:
    """Replace line breaks and terminal control characters with U+FFFD."""
    return _UNPRINTABLE.sub('\ufffd', text)


def sanitize_xml_text(text: str) -> str:
    """Replace control characters, most of which XML cannot represent, with U+FFFD."""
    return _NOT_XML.sub('\ufffd', text)


def format_json_line(value: Any) -> str:
    """Serialize `value` losslessly as one printable line of JSON, with a final newline."""
    line = json.dumps(value, ensure_ascii=False, allow_nan=False, default=_convert_numpy_value)
    return _UNPRINTABLE.sub(lambda match: f'\\u{ord(match[0]):04x}', line) + '\n'


def _convert_numpy_value(value: Any) -> Any:
    return value.tolist()
