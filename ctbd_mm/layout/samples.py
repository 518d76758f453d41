"""Labelled pages as training samples of the role network."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.packing import compute_chain_ids, pack_chains
from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.files import read_json
from ctbd_mm.layout.stream import stream_page_graphs
from ctbd_mm.structures.blocks import ROLES
from ctbd_mm.structures.page import Page

UNKNOWN = -1
# A region with one of these roles may hold any number of paragraphs.
_CONTAINER_ROLES = ('list_item', 'table', 'figure', 'formula', 'page_header', 'page_footer')

# The fields of `RoleInputs`, and:
#   word_counts: (S, len(ROLES)) labelled words of each segment.
#   links: (S - 1,) 1 where the next segment is in the same paragraph, 0 where not, or `UNKNOWN`.
RoleSample = dict[str, np.ndarray]


class Region(NamedTuple):
    """A labelled box [x0, y0, x1, y1]. `paragraph` is `UNKNOWN` if it may hold several."""

    box: list[float]
    role: str
    paragraph: int


class LabelledPage(NamedTuple):
    """A linked page, and (N, 2) labels: each unit's index in `ROLES` and its paragraph id."""

    page: Page
    labels: np.ndarray


def read_regions(path: Path) -> dict[int, list[Region]]:
    """Read a label file, and return the regions by page number."""
    pages: dict[int, list[Region]] = {}
    try:
        for record in read_json(path)['pages']:
            regions = pages[record['number']] = []
            for index, region in enumerate(record['regions']):
                if (role := region['role']) not in ROLES:
                    raise InputError(f'{path}: role {role!r} is not one of {", ".join(ROLES)}')
                x0, y0, x1, y1 = map(float, region['box'])
                paragraph = region.get('paragraph', UNKNOWN if role in _CONTAINER_ROLES else index)
                regions.append(Region([x0, y0, x1, y1], role, int(paragraph)))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f'{path}: expected "pages" with a "number" and "regions", each with a "box" and a '
            f'"role": {error!r}'
        ) from None
    return pages


def label_units(page: Page, regions: Sequence[Region]) -> np.ndarray:
    """Give each unit the labels of the smallest region that contains its center."""
    labels = np.full((len(page.polygons), 2), UNKNOWN)
    centers = compute_bounding_boxes(page.polygons).reshape(-1, 2, 2).mean(1)
    for box, role, paragraph in sorted(regions, key=_compute_area, reverse=True):
        labels[((centers >= box[:2]) & (centers <= box[2:])).all(1)] = ROLES.index(role), paragraph
    return labels


def build_samples(document: Sequence[LabelledPage]) -> Iterator[RoleSample]:
    """Yield a sample for each page of `document` that has enough text and some labels."""
    graphs = stream_page_graphs(page for page, _ in document)
    for (page, graph), (_, labels) in zip(graphs, document, strict=True):
        if graph is None or (labels[:, 0] == UNKNOWN).all():
            continue
        segments = graph.segments
        units, line_starts = pack_chains([line for block in page.blocks for line in block.lines])
        starts = line_starts[segments.starts]
        roles, paragraphs = labels[units].T
        words = np.array([len(page.texts[unit].split()) for unit in units]) * (roles != UNKNOWN)
        word_counts = np.zeros((len(segments), len(ROLES)), np.float32)
        np.add.at(word_counts, (compute_chain_ids(starts, len(units)), roles), words)

        before, after = starts[1:] - 1, starts[1:]
        is_same_role = roles[before] == roles[after]
        links = (is_same_role & (paragraphs[before] == paragraphs[after])).astype(np.float32)
        is_grid = np.isin(roles[after], [ROLES.index(role) for role in _CONTAINER_ROLES[1:]])
        links[is_same_role & ((paragraphs[after] == UNKNOWN) | is_grid)] = UNKNOWN
        links[(np.minimum(roles[before], roles[after]) < 0) | segments.find_column_breaks()] = (
            UNKNOWN
        )
        yield {**graph.inputs._asdict(), 'word_counts': word_counts, 'links': links}


def _compute_area(region: Region) -> float:
    x0, y0, x1, y1 = region.box
    return (x1 - x0) * (y1 - y0)
