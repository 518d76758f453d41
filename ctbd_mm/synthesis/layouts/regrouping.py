"""Other ways to cut the same text into blocks. The units keep their order."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from ctbd_mm.geometry.packing import Chains, pack_chains
from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.structures.page import Page

_CLOSING_MARKS = tuple('.!?:)“”"')


def _split_into_chains(members: np.ndarray, opens: np.ndarray) -> Chains:
    units = members.tolist()
    return [units[a:b] for a, b in pairwise([*np.flatnonzero(opens).tolist(), len(units)])]


def split_paragraphs(page: Page) -> Page:
    """Start a block at each line that follows a finished sentence and is set off by the layout."""
    if not page.chains:
        return page
    members, starts = pack_chains(page.chains)
    boxes = compute_bounding_boxes(page.polygons)[members]
    height = np.median(boxes[:, 3] - boxes[:, 1])
    left, right = boxes[:, 0] / height, boxes[:, 2] / height
    shifted = np.abs(left - np.roll(left, 1)) > 0.45
    after_short = np.roll(right, 1) < np.maximum(right, np.roll(right, 2)) - 1.5
    closed = np.array([page.texts[unit].rstrip().endswith(_CLOSING_MARKS) for unit in members])
    opens = np.roll(closed, 1) & (shifted | after_short)
    opens[starts] = True
    return replace(page, chains=_split_into_chains(members, opens))


def add_grouping_errors(page: Page, random: Generator) -> Page:
    """Make a linker's usual mistakes: cut blocks at lines or bullets, and join neighbors."""
    members, starts = pack_chains(page.chains)
    boxes = compute_bounding_boxes(page.polygons)[members]
    before = np.roll(boxes, 1, axis=0)
    size = (boxes[:, 2:] - boxes[:, :2]).min(1)
    gaps = np.maximum(boxes[:, :2] - before[:, 2:], before[:, :2] - boxes[:, 2:])
    new_line = gaps[:, 1] > -0.4 * size
    opens = np.zeros(len(members), bool)
    opens[starts] = True
    cutting, joining, parting = random.random(3) ** 2 * [0.25, 0.4, 0.8]
    short = np.array([len(page.texts[unit]) < 4 for unit in members])
    after_mark = np.roll(opens & short, 1) & (gaps[:, 0] > 0.4 * size)
    draws = random.random(len(members))
    joined = opens & (gaps[:, 0] < 0) & (np.abs(gaps[:, 1]) < size) & (draws < joining)
    opens = (
        (opens & ~joined)
        | (~opens & new_line & (draws < cutting))
        | (after_mark & (draws < parting))
    )
    opens[0] = True
    return replace(page, chains=_split_into_chains(members, opens))
