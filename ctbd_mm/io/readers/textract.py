"""AWS Textract: the blocks of `DetectDocumentText`, `AnalyzeDocument` and their `Get` calls."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ctbd_mm.errors import InputError
from ctbd_mm.io.readers.records import is_list
from ctbd_mm.io.readers.units import infer_page_angle, make_box, make_page
from ctbd_mm.io.rescaling import denormalize_page
from ctbd_mm.structures.page import Page, Unit

Block = Mapping[str, Any]


def is_response(value: Any) -> bool:
    """Return whether `value` is a response, a job's list of responses, or their blocks."""
    first = value[0] if is_list(value) and value else value
    return isinstance(first, dict) and not first.keys().isdisjoint(
        ('Blocks', 'BlockType', 'JobStatus', 'ExpenseDocuments')
    )


def parse_responses(value: Any) -> list[Page]:
    """Return pages of words. Their size is estimated, because Textract does not state it."""
    parts = value if is_list(value) else [value]
    pages: list[tuple[int, list[Block]]] = []
    by_number: dict[int, list[Block]] = {}
    for block in (block for part in parts for block in _get_blocks(part)):
        number = block.get('Page') or (pages[-1][0] if pages else 1)
        # The responses for separate images each have a page 1.
        is_another = block['BlockType'] == 'PAGE' and any(
            other['BlockType'] == 'PAGE' for other in by_number.get(number, ())
        )
        if is_another or number not in by_number:
            by_number[number] = []
            pages.append((number, by_number[number]))
        by_number[number].append(block)
    if not _is_complete([blocks for _, blocks in pages], parts):
        raise InputError(
            'incomplete Textract job: follow NextToken, and pass the list of all responses'
        )
    return [replace(_parse_page(blocks), number=int(number)) for number, blocks in pages] or [
        make_page([])
    ]


def _get_blocks(part: Any) -> list[Block]:
    if 'BlockType' in part:
        return [part]
    if part.get('JobStatus') not in (None, 'SUCCEEDED'):
        reason = part.get('StatusMessage') or 'it has no whole result'
        raise InputError(f'the Textract job is {part["JobStatus"]}: {reason}')
    return [
        block
        for container in part.get('ExpenseDocuments') or [part]
        for block in container['Blocks']
    ]


def _get_child_ids(block: Block) -> list[str]:
    relations = block.get('Relationships') or ()
    return [
        name for relation in relations if relation['Type'] == 'CHILD' for name in relation['Ids']
    ]


def _is_complete(pages: list[list[Block]], parts: Sequence[Any]) -> bool:
    """Return whether no response of an asynchronous job is missing, at any position."""
    page_count = max((part.get('DocumentMetadata') or {}).get('Pages', 0) for part in parts)
    if page_count < 2 and not any('JobStatus' in part or part.get('NextToken') for part in parts):
        return True
    blocks = [block for page in pages for block in page]
    block_types = Counter(block['BlockType'] for block in blocks)
    if not block_types['WORD'] and not parts[-1].get('NextToken'):  # the caller kept only lines
        return not block_types['PAGE'] or len(pages) >= page_count
    ids = {block['Id'] for block in blocks}
    has_children = all(ids.issuperset(_get_child_ids(block)) for block in blocks)
    # AnalyzeExpense lists no page without an expense.
    is_expense = any('ExpenseDocuments' in part for part in parts)
    return has_children and (is_expense or block_types['PAGE'] >= max(page_count, len(pages)))


def _parse_page(blocks: list[Block]) -> Page:
    words = {block['Id']: block for block in blocks if block['BlockType'] == 'WORD'}
    units: list[Unit] = []
    for number, line in enumerate(block for block in blocks if block['BlockType'] == 'LINE'):
        members = [words.pop(name) for name in _get_child_ids(line) if name in words]
        is_complete = (
            0 < len(members) == len(_get_child_ids(line))
        )  # a caller may have kept only lines
        units += (_parse_unit(word, number) for word in (members if is_complete else [line]))
    units += (_parse_unit(word, None) for word in words.values())
    # The first angle only says which way the text runs; the second is in true proportions.
    return infer_page_angle(denormalize_page(infer_page_angle(make_page(units))))


def _parse_unit(block: Block, line: int | None) -> Unit:
    geometry, percent = block['Geometry'], block.get('Confidence')
    polygon = [(point['X'], point['Y']) for point in geometry.get('Polygon') or ()]
    if not polygon:
        polygon = make_box(*map(geometry['BoundingBox'].get, ('Left', 'Top', 'Width', 'Height')))
    return Unit(polygon, block['Text'], False, percent and float(percent) / 100, line)
