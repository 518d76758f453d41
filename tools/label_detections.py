"""Run ctbd's OCR on a labelled set, and transfer the ground-truth blocks to the detected units.

A ground-truth unit is assigned to the detection that covers most of it, if that is at least half. A
detection takes the block of most of its units, and their mean rank. A detection with no unit is
ignored.
"""

import argparse
import os
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely
from tqdm import tqdm

from ctbd_mm.errors import InputError
from ctbd_mm.io.annotations import read_annotations, write_annotations
from ctbd_mm.io.ocr import recognise
from ctbd_mm.structures.page import Page, Unit


def label_units(gt_page: Page, page: Page, img_path: str) -> Page:
    units, lines = (
        shapely.make_valid(np.array([shapely.Polygon(polygon) for polygon in polygons], object))
        for polygons in (gt_page.polygons, page.polygons)
    )
    covered = shapely.area(shapely.intersection(lines[:, None], units))
    assigned = (
        (covered >= shapely.area(units) / 2)
        & (covered == covered.max(0, initial=0))
        & ~gt_page.ignored
    )
    ranked, ignored = defaultdict(list), []
    for unit_mask, polygon, text in zip(assigned, page.polygons, page.texts, strict=True):
        if not unit_mask.any():
            ignored.append(Unit(polygon, text))
            continue
        blocks, counts = np.unique(gt_page.block_ids[unit_mask], return_counts=True)
        block = blocks[counts.argmax()]
        ranked[block].append(
            (gt_page.orders[unit_mask & (gt_page.block_ids == block)].mean(), Unit(polygon, text))
        )
    ordered = [
        [unit for _, unit in sorted(block, key=lambda row: row[0])] for block in ranked.values()
    ]
    return Page.from_blocks(img_path, gt_page.width, gt_page.height, ordered, ignored)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('annotations', type=Path)
    parser.add_argument('output', type=Path, help='a new annotation file')
    args = parser.parse_args()
    if args.output.exists():
        raise InputError(f'{args.output}: the file exists already')
    labelled = []
    for gt_page in tqdm(read_annotations(args.annotations, require_images=True), disable=None):
        image_path = (args.annotations.parent / str(gt_page.image_path)).resolve()
        relative = os.path.relpath(image_path, args.output.resolve().parent)
        labelled.append(label_units(gt_page, recognise(image_path), relative))
    write_annotations(args.output, labelled)


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
