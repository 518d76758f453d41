"""EasyOCR's and docTR's grouping rules, called on boxes. Needs `easyocr` and `python-doctr`."""

from collections.abc import Callable

import numpy as np

from ctbd_mm.geometry.packing import Chains

# (N, 4) boxes from the top of the page down, the page's width and height, and two thresholds.
Peer = Callable[..., Chains]


def group_with_easyocr(
    boxes: np.ndarray, size: tuple[int, int], across: float = 1, down: float = 0.5
) -> Chains:
    from easyocr.utils import get_paragraph

    # It returns joined texts only, so each unit's text is its position.
    rows = [(box.reshape(2, 2), str(position)) for position, box in enumerate(boxes)]
    return [[int(word) for word in row[1].split()] for row in get_paragraph(rows, across, down)]


def group_with_doctr(
    boxes: np.ndarray, size: tuple[int, int], across: float = 0.035, down: float = 0.8
) -> Chains:
    from doctr.models.builder import DocumentBuilder
    from doctr.models.reading_order import resolve_reading_segments

    relative, shape = boxes / (*size, *size), size[::-1]
    lines = DocumentBuilder(paragraph_break=across)._resolve_lines(relative, shape)
    extents = np.array(
        [np.r_[relative[line].min(0)[:2], relative[line].max(0)[2:]] for line in lines]
    )
    paragraphs = resolve_reading_segments(extents, paragraph_gap=down, page_shape=shape)
    return [
        np.concatenate([lines[line] for line in paragraph]).tolist() for paragraph in paragraphs
    ]


# Each peer, with the values of its two thresholds that tuning tries.
PEERS: dict[str, tuple[Peer, list[float], list[float]]] = {
    'EasyOCR': (group_with_easyocr, [0.25, 0.5, 1, 2], [0, 0.1, 0.25, 0.5, 1]),
    'docTR': (group_with_doctr, [0.015, 0.035, 0.1], [-0.2, 0, 0.2, 0.4, 0.8]),
}
