"""Score `BlockLinker` on labelled units, with and without texts and pixels, beside the peers."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.grouping_peers import PEERS, Peer
from ctbd_mm import BlockLinker
from ctbd_mm.errors import InputError
from ctbd_mm.evaluation import score_chains, score_order
from ctbd_mm.geometry.polygons import (
    compute_bounding_boxes,
    convert_boxes_to_quads,
    rotate_polygons_with_image,
)
from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.io.images import load_image
from ctbd_mm.structures.blocks import Block
from ctbd_mm.structures.page import Page

COLUMNS = 'block_F1', 'link_F1', 'LA', 'LC', 'GA', 'order_steps', 'order_sequence'
NOISE_DRAWS = 8
ROBUSTNESS_COLUMNS = (
    'blocks changed by an outlier',
    'by a pixel of noise',
    'pages read the same at 90°',
    '180°',
    '270°',
)


def read_pages(path: Path) -> Iterator[Page]:
    """Yield the pages without ignored units, sorted from the top as the peers expect."""
    for page in read_annotations(path):
        downward = np.lexsort(compute_bounding_boxes(page.polygons).T[:2])
        kept, image = downward[~page.ignored[downward]], path.parent / str(page.image_path)
        if len(kept) and page.has_blocks:
            yield replace(page.select(kept), image_path=str(image) if image.is_file() else None)


def score_blocks(pages: list[Page], predictions: list[list[Block]]) -> dict[str, float]:
    pairs = [
        (page.chains, [block.indices for block in blocks])
        for page, blocks in zip(pages, predictions, strict=True)
    ]
    ordered = (pair for pair, page in zip(pairs, pages, strict=True) if page.page_order)
    return score_chains(pairs) | score_order(ordered)


def evaluate_skew(
    linker: BlockLinker, pages: list[Page], degrees: float
) -> Iterator[tuple[str, dict[str, float]]]:
    """Yield table rows for the pages rotated by `degrees`, with alternating sign."""
    rotated = []
    for index, page in enumerate(pages):
        angle = np.radians(degrees) * (-1) ** index
        rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        rotated.append([polygon @ rotation for polygon in page.polygons])
    boxes = [list(convert_boxes_to_quads(compute_bounding_boxes(polygons))) for polygons in rotated]
    for name, polygon_lists in ('polygons', rotated), ('axis-aligned boxes', boxes):
        predictions = linker.batch(
            list(zip(polygon_lists, (page.texts for page in pages), strict=True))
        )
        yield f'{name}, texts, skewed by {degrees:g}°', score_blocks(pages, predictions)


def evaluate_linker(
    linker: BlockLinker, pages: list[Page]
) -> Iterator[tuple[str, dict[str, float]]]:
    pixel_choices = [True, False] if any(page.image_path for page in pages) else [False]
    for with_texts, with_pixels in product([True, False], pixel_choices):
        predictions = [
            linker(
                page.polygons,
                page.texts if with_texts else None,
                page.image_path if with_pixels else None,
            )
            for page in pages
        ]
        name = 'polygons' + ', texts' * with_texts + ', pixels' * with_pixels
        yield name, score_blocks(pages, predictions)


def score_peer(peer: Peer, pages: list[Page], *thresholds: float) -> dict[str, float]:
    return score_chains(
        (page.chains, peer(compute_bounding_boxes(page.polygons), page.extent, *thresholds))
        for page in pages
    )


def evaluate_peers(pages: list[Page], tuning: list[Page]) -> Iterator[tuple[str, dict[str, float]]]:
    for name, (peer, *grid) in PEERS.items():
        yield name, score_peer(peer, pages)
        if tuning:
            best = max(
                product(*grid), key=lambda values: score_peer(peer, tuning, *values)['block_F1']
            )
            yield f'{name}, tuned {best}', score_peer(peer, pages, *best)


def rotate_page(page: Page, image: np.ndarray | None, quarters: int) -> tuple[Any, ...]:
    image = None if image is None else np.rot90(image, -quarters)
    polygons = rotate_polygons_with_image(page.polygons, (page.width, page.height), quarters)
    return polygons, page.texts, image


def measure_robustness(linker: BlockLinker, pages: list[Page], with_pixels: bool) -> list[str]:
    """Return the `ROBUSTNESS_COLUMNS` percentages. The outlier lies three page widths away."""
    random = np.random.default_rng(0)
    changed, same, total = np.zeros(2), np.zeros(3), 0

    def link_chains(*arguments: Any) -> list[tuple[int, ...]]:
        return [tuple(block.indices) for block in linker(*arguments)]

    for page in pages:
        units, texts = page.polygons, page.texts
        image = load_image(str(page.image_path)) if with_pixels else None
        baseline = link_chains(units, texts, image)
        for _ in range(NOISE_DRAWS):
            jittered = [unit + random.uniform(-1, 1, unit.shape) for unit in units]
            changed[1] += (
                len(set(baseline) - set(link_chains(jittered, texts, image))) / NOISE_DRAWS
            )
        if not with_pixels:
            far = units[0] + (4 * page.width, 0)
            changed[0] += len(set(baseline) - set(link_chains([*units, far], [*texts, texts[0]])))
        same += [
            link_chains(*rotate_page(page, image, quarters)) == baseline for quarters in (1, 2, 3)
        ]
        total += len(baseline)
    cells = [f'{value:.1f}' for value in (*100 * changed / total, *100 * same / len(pages))]
    return ['–', *cells[1:]] if with_pixels else cells  # the outlier lies outside the image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('annotations', nargs='+', type=Path, help='such as data/scenes/val.json')
    parser.add_argument('--checkpoint', help='weights to use in place of the bundled ones')
    parser.add_argument('--peers', action='store_true', help='score EasyOCR and docTR too')
    parser.add_argument(
        '--tune-on', metavar='NAME', help="also tune the peers on this file in each set's directory"
    )
    parser.add_argument(
        '--skew', type=float, metavar='DEGREES', help='also score the pages skewed by this much'
    )
    parser.add_argument(
        '--steadiness',
        action='store_true',
        help='measure robustness to outliers, noise and rotation',
    )
    args = parser.parse_args()
    linker = BlockLinker(args.checkpoint)
    if args.steadiness:
        print(
            '| Set |',
            ' | '.join(ROBUSTNESS_COLUMNS),
            '|\n' + '| --- ' * (1 + len(ROBUSTNESS_COLUMNS)) + '|',
        )
        for path in args.annotations:
            pages = list(read_pages(path))
            for with_pixels in sorted({False, all(page.image_path for page in pages)}):
                cells = measure_robustness(linker, pages, with_pixels)
                print(f'| {path}{", with pixels" * with_pixels} |', ' | '.join(cells), '|')
        return
    print('| Set | Method |', ' | '.join(COLUMNS), '|\n' + '| --- ' * (2 + len(COLUMNS)) + '|')
    for path in args.annotations:
        pages = list(read_pages(path))
        rows = list(evaluate_linker(linker, pages))
        if args.skew:
            rows += evaluate_skew(linker, pages, args.skew)
        if args.peers:
            rows += evaluate_peers(
                pages, list(read_pages(path.parent / args.tune_on)) if args.tune_on else []
            )
        for name, scores in rows:
            cells = [f'{scores[column]:.1f}' if column in scores else '–' for column in COLUMNS]
            print(f'| {path} | {name} |', ' | '.join(cells), '|')


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
