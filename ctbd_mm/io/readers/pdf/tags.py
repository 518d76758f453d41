"""The structure elements of a tagged PDF."""

from typing import Any

import numpy as np

from ctbd_mm.io.readers.pdf.bindings import bind, get_address, get_children, get_string
from ctbd_mm.io.readers.pdf.marks import list_mark_names
from ctbd_mm.io.readers.pdf.objects import PageObjects

Tags = tuple[tuple[str, ...], int | None]  # `TextStyle.tags` and `TextStyle.tag_id`

# These mark a part of a paragraph, which keeps the paragraph's id.
_INLINE_TYPES = frozenset(
    {
        'Span',
        'Link',
        'NonStruct',
        'Em',
        'Strong',
        'Quote',
        'Reference',
        'Code',
        'Sub',
        'Annot',
        'Lbl',
        'LBody',
    }
)
_CELL_TYPES = frozenset({'TD', 'TH'})  # all content of a cell keeps the cell's id


def read_tags(pdf_page: Any, objects: PageObjects, indices: np.ndarray) -> list[Tags]:
    """The tags of the objects at `indices`. A form's content takes the tags around the form."""
    if not (content_tags := _read_structure_tree(pdf_page)):
        return [((), None)] * len(indices)
    handles, parents = objects.handles.tolist(), objects.parents.tolist()
    get_content_id = bind('FPDFPageObj_GetMarkedContentID')

    def find_tags(index: int) -> Tags:
        if tags := content_tags.get(get_content_id(handles[index])):
            return tags
        if 'Artifact' in list_mark_names(handles[index]):
            return ('Artifact',), None
        return find_tags(parents[index]) if parents[index] >= 0 else ((), None)

    return list(map(find_tags, indices.tolist()))


def _read_structure_tree(pdf_page: Any) -> dict[int, Tags]:
    """The tags of each marked-content id of a page."""
    tree = bind('FPDF_StructTree_GetForPage')(get_address(pdf_page.raw))
    if not tree:
        return {}
    get_child = bind('FPDF_StructElement_GetChildAtIndex')
    get_content_id = bind('FPDF_StructElement_GetChildMarkedContentID')
    roots = get_children('FPDF_StructTree_CountChildren', 'FPDF_StructTree_GetChildAtIndex', tree)
    pending: list[tuple[int, Tags]] = [(root, ((), None)) for root in reversed(roots) if root]
    visited = set()
    content_tags: dict[int, Tags] = {}
    while pending:
        element, (types, tag_id) = pending.pop()
        if element in visited:
            continue
        visited.add(element)
        element_type = get_string('FPDF_StructElement_GetType', element)
        is_in_cell = not _CELL_TYPES.isdisjoint(types) and element_type not in _CELL_TYPES
        if tag_id is None or not (is_in_cell or element_type in _INLINE_TYPES):
            tag_id = len(visited)
        tags = (*types, element_type), tag_id
        for index in reversed(range(bind('FPDF_StructElement_CountChildren')(element))):
            if child := get_child(element, index):
                pending.append((child, tags))
            elif (content_id := get_content_id(element, index)) >= 0:
                content_tags[content_id] = tags
    bind('FPDF_StructTree_Close')(tree)
    return content_tags
