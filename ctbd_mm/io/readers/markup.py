"""The XML and HTML parser that hOCR, ALTO and PAGE share."""

import codecs
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from lxml import etree

from ctbd_mm.errors import InputError

Element = Any  # lxml ships no types
# Where one document ends and the next begins, in files that were concatenated.
_DOCUMENT_BOUNDARY = re.compile(
    rb'</(?:html|alto|PcGts)>(?=[\s\xef\xbb\xbf]*<(?!!--))', re.IGNORECASE
)
_DECLARED_ENCODING = re.compile(
    rb'<(?:meta\s[^>]*charset|\?xml\s[^>]*encoding)\s*=\s*["\']?([\w.:-]+)', re.IGNORECASE
)


def parse_documents(content: bytes) -> Iterator[Element]:
    """Return the root of each document in a file."""
    cuts = [0, *(seam.end() for seam in _DOCUMENT_BOUNDARY.finditer(content)), len(content)]
    for start, stop in pairwise(cuts):
        yield parse_markup(content[start:stop])


def parse_markup(content: bytes) -> Element:
    """Return the root of an XML or HTML file. Nothing is fetched, and nesting is limited to 256."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    is_html = b'</html>' in content[-1000:].lower()
    try:
        root = etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        if not is_html:
            raise InputError(f'not valid XML: {error.msg}') from None
        return _parse_html(content)
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise InputError('XML that declares its own entities is not read')
    if is_html and next(root.iter(etree.Entity), None) is not None:  # such as &nbsp;
        return _parse_html(content)
    return root


def _parse_html(content: bytes) -> Element:
    # Without a declaration, libxml2 would assume Latin-1.
    declared = _DECLARED_ENCODING.search(content[:2048])
    has_bom = content.startswith(codecs.BOM_UTF8)
    encoding = declared[1].decode() if declared and not has_bom else 'utf-8'
    try:
        parser = etree.HTMLParser(encoding=encoding, remove_comments=True)
    except LookupError:
        raise InputError(f'unknown charset {encoding!r}') from None
    root = etree.fromstring(content, parser)
    # This parser forgives loose HTML, but must not drop or garble text in silence.
    for error in parser.error_log:
        if error.level == etree.ErrorLevels.FATAL or 'ENCODING' in error.type_name:
            raise InputError(f'not valid HTML: line {error.line}: {error.message.strip()}')
    if root is None:
        raise InputError('not valid HTML: it has no elements')
    return root


def get_local_name(element: Element) -> str:
    """Return the tag without its namespace, which changes with each version of a format."""
    return element.tag.rpartition('}')[2]
