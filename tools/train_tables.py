"""Fine-tune or train the table network on labelled pages, labelled PDFs and generated pages."""

import argparse
import html
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import save_file
from torch.nn import functional

from ctbd_mm import BlockLinker
from ctbd_mm.engine.muon import MuonAdamW
from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.io.files import read_json
from ctbd_mm.io.images import load_image
from ctbd_mm.io.readers.pdf import stream_pdf_pages
from ctbd_mm.layout.tables import detect_rulings, network
from ctbd_mm.layout.tables.features import extract_features
from ctbd_mm.layout.tables.neighbors import DOWN, RIGHT
from ctbd_mm.layout.tables.segments import build_segments
from ctbd_mm.linker.model.weights import Weights
from ctbd_mm.linker.pipeline import build_blocks
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts import generate_layout
from ctbd_mm.synthesis.tables import generate_table_page
from ctbd_mm.synthesis.tables.degradation import degrade_page

NODES_PER_BATCH = 2000
LEARNING_RATE, FINE_TUNING_RATE = 4e-3, 1e-3
NO_TABLE, UNKNOWN = -1, -2
NEGATIVE_KINDS = (
    'sign',
    'panels',
    'signpost',
    'plates',
    'poster',
    'columns',
    'numbered_lines',
    'map',
    'comic',
    'book',
)
_HTML_CELL = re.compile(r'<t[dh]\b[^>]*>(.*?)</t[dh]>', re.DOTALL)
REAL_SOURCES = 'pdf', 'pdf', 'ocr_words', 'ocr_lines'  # one copy of each real page for each


class Sample(NamedTuple):
    features: np.ndarray  # (N, FEATURE_COUNT)
    neighbors: np.ndarray  # (N, 4)
    targets: np.ndarray  # (N, OUTPUT_COUNT)
    weights: np.ndarray  # (N, OUTPUT_COUNT); 0 where the target is unknown


def build_sample(page: Page, labels: np.ndarray, cell_texts: Sequence[str] = ()) -> Sample | None:
    """Build a sample from (units, 3) labels: table id, cell id and header flag, or `UNKNOWN`.

    Where cell ids are unknown, `cell_texts` may give the normalized texts of the page's cells.
    """
    if (
        sum(len(block.indices) for block in page.blocks) < 4
        or (segments := build_segments(page)) is None
    ):
        return None
    tables, cells, is_header = labels[segments.units[segments.starts]].T
    neighbors, in_table = segments.neighbors, tables >= 0
    same_table = tables[neighbors] == tables[:, None]
    has_edge = in_table[:, None] & (neighbors >= 0) & (tables[neighbors] != UNKNOWN)
    has_cell = in_table & (cells != UNKNOWN)
    targets = np.column_stack(
        [in_table, is_header > 0, same_table, cells[neighbors] == cells[:, None]]
    )
    # The rare edges that leave a table decide where it ends.
    edge_weights = has_edge * np.where(same_table, 0.4, 1)
    cell_weights = 0.6 * (has_edge & same_table & has_cell[:, None])
    weights = np.column_stack([tables != UNKNOWN, 0.3 * has_cell, edge_weights, cell_weights])
    if cell_texts:
        texts = list(map(_normalize_text, segments.texts))
        for index, direction in np.argwhere(has_edge & same_table):
            first, second = texts[index], texts[neighbors[index, direction]]
            if direction not in (RIGHT, DOWN):
                first, second = second, first
            if (is_same := _match_cells(first, second, cell_texts)) is not None:
                column = network.SAME_CELL.start + direction
                targets[index, column], weights[index, column] = is_same, 0.6
    features = extract_features(page, segments)
    return Sample(features.astype('f2'), neighbors.astype('i4'), targets, weights.astype('f2'))


def _normalize_text(text: str) -> str:
    return f' {" ".join(text.split())} '


def _match_cells(first: str, second: str, cell_texts: Sequence[str]) -> bool | None:
    """Return whether two normalized texts are parts of one cell, or None if that is ambiguous."""
    if first in cell_texts or second in cell_texts:
        return False
    if any(first + second[1:] in text for text in cell_texts):
        return True
    first_cells, second_cells = (
        {text for text in cell_texts if part in text} for part in (first, second)
    )
    return False if first_cells and second_cells and first_cells.isdisjoint(second_cells) else None


def label_from_tables(page: Page) -> np.ndarray:
    labels = np.full((len(page.polygons), 3), NO_TABLE)
    for table_id, table in enumerate(page.tables):
        for cell_id, cell in enumerate(table.cells):
            labels[cell.indices] = table_id, cell_id, cell.row < table.header_row_count
    return labels


def label_from_regions(page: Page, regions: Sequence[dict]) -> np.ndarray:
    """Label each unit by the region that contains its center."""
    boxes = compute_bounding_boxes(page.polygons)
    centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    labels = np.full((len(boxes), 3), UNKNOWN)
    for index, region in sorted(enumerate(regions), key=lambda item: item[1]['role'] == 'table'):
        is_inside = ((centers >= region['box'][:2]) & (centers <= region['box'][2:])).all(1)
        labels[is_inside, 0] = index if region['role'] == 'table' else NO_TABLE
    return labels


def build_real_samples(
    page: Page, regions: Sequence[dict], markdown: str, random: Random
) -> Iterator[Sample | None]:
    """Yield copies of a linked PDF page as several sources would report it."""
    labels = label_from_regions(page, regions)
    has_table = (labels[:, 0] >= 0).any()
    cell_texts = [_normalize_text(html.unescape(cell)) for cell in _HTML_CELL.findall(markdown)]
    sources = REAL_SOURCES * (1 + bool(cell_texts)) if has_table else random.sample(REAL_SOURCES, 2)
    for source in sources:
        yield build_sample(degrade_page(page, source, random), labels, cell_texts)


def build_labelled_sample(page: Page) -> Sample | None:
    """Build a sample from a page's `chains` and `tables`, with the rulings of its image, if any."""
    if page.image_path and Path(page.image_path).is_file():
        page = replace(page, rulings=detect_rulings(load_image(page.image_path), page))
    return build_sample(
        replace(page, blocks=build_blocks(page, page.chains)), label_from_tables(page)
    )


def build_generated_samples(count: int) -> Iterator[Sample | None]:
    for seed in range(count):
        page = generate_table_page(seed)
        yield build_sample(page, label_from_tables(page))
        if seed % 12 == 0:
            page = generate_layout(NEGATIVE_KINDS[seed // 12 % len(NEGATIVE_KINDS)], seed)
            yield build_labelled_sample(page)


def read_pdf_samples(directories: list[Path]) -> Iterator[Sample | None]:
    linker, random = BlockLinker(), Random(0)
    for directory in directories:
        if not (paths := sorted(directory.glob('*.pdf'))):
            raise InputError(f'{directory}: no *.pdf files')
        for path in paths:
            records = read_json(path.with_suffix('.json'))['pages']
            regions = {record['number']: record['regions'] for record in records}
            markdown_path = path.with_suffix('.md')
            markdown = markdown_path.read_text('utf-8') if markdown_path.exists() else ''
            for page in stream_pdf_pages(path, regions, None, 'never'):
                if page.polygons:
                    page = page.with_blocks(linker.batch([page])[0])
                    yield from build_real_samples(page, regions[page.number], markdown, random)


def read_labelled_samples(paths: list[Path]) -> Iterator[Sample | None]:
    for path in paths:
        yield from map(build_labelled_sample, read_annotations(path))


def iterate_batches(samples: list[Sample], random: Random) -> Iterator[list[Sample]]:
    while True:
        batch, node_count = [], 0
        for sample in random.sample(samples, len(samples)):
            batch.append(sample)
            if (node_count := node_count + len(sample.features)) >= NODES_PER_BATCH:
                yield batch
                batch, node_count = [], 0
        if batch:
            yield batch


def compute_loss(weights: dict[str, torch.Tensor], batch: list[Sample]) -> torch.Tensor:
    features, neighbors, targets, loss_weights = map(np.concatenate, zip(*batch, strict=True))
    counts = np.array([len(sample.features) for sample in batch])
    offsets = (counts.cumsum() - counts).repeat(counts)[:, None]
    indices = network.build_gather_indices(np.where(neighbors < 0, -1, neighbors + offsets))
    inputs = functional.pad(torch.from_numpy(features).float(), (0, 0, 0, 1))
    logits = network.compute_logits(
        weights, inputs, {key: torch.from_numpy(value) for key, value in indices.items()}
    )
    return functional.binary_cross_entropy_with_logits(
        logits,
        torch.from_numpy(targets).float(),
        torch.from_numpy(loss_weights).float(),
        reduction='sum',
    ) / len(features)


def initialize_weights() -> Weights:
    generator, weights = np.random.default_rng(0), {}
    for name, shape in network.get_weight_shapes().items():
        gain = 0 if len(shape) == 1 else 0.3 if name.startswith(('update', 'output')) else 1.2
        weights[name] = generator.standard_normal(shape, np.float32) * gain / shape[0] ** 0.5
    return weights


def train_network(
    initial: Weights, samples: list[Sample], step_count: int, learning_rate: float
) -> dict[str, torch.Tensor]:
    """Return the trained weights in half precision."""
    weights = {name: torch.tensor(array, requires_grad=True) for name, array in initial.items()}
    optimizer = MuonAdamW(weights.values(), learning_rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 30, 1, 1.6 * (1 - step / step_count))
    )
    losses = []
    for step, batch in zip(
        range(1, step_count + 1), iterate_batches(samples, Random(0)), strict=False
    ):
        loss = compute_loss(weights, batch)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % 250 == 0:
            print(f'step {step}: loss {np.mean(losses[-250:]):.4f}', flush=True)
    return {name: tensor.detach().half() for name, tensor in weights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('output', type=Path, help='a new .safetensors file')
    parser.add_argument(
        '--labels',
        type=Path,
        nargs='*',
        default=[],
        metavar='FILE',
        help='annotation files; a page without table labels counts as having no table',
    )
    parser.add_argument(
        '--pdfs',
        type=Path,
        nargs='*',
        default=[],
        metavar='DIR',
        help='NAME.pdf with regions in NAME.json, and HTML tables in an optional NAME.md',
    )
    parser.add_argument('--pages', type=int, default=1000, help='number of generated pages')
    parser.add_argument('--steps', type=int, default=300)
    parser.add_argument(
        '--from-scratch', action='store_true', help='do not start from the bundled weights'
    )
    arguments = parser.parse_args()
    if arguments.output.exists():
        parser.error(f'output path {arguments.output} exists')
    if not arguments.output.parent.is_dir() or arguments.output.suffix != '.safetensors':
        parser.error(
            f'output path {arguments.output} must end in .safetensors, in an existing directory'
        )
    if arguments.steps < 1:
        parser.error(f'--steps must be positive: got {arguments.steps}')
    try:
        real = [*read_pdf_samples(arguments.pdfs), *read_labelled_samples(arguments.labels)]
    except (InputError, OSError) as error:
        sys.exit(str(error))
    if real and not arguments.from_scratch:  # as many labelled pages as generated ones
        real *= max(arguments.pages // len(real), 1)
    if not (samples := list(filter(None, [*real, *build_generated_samples(arguments.pages)]))):
        parser.error('no training pages: give --labels, --pdfs or a positive --pages')
    if arguments.from_scratch:
        initial, learning_rate = initialize_weights(), LEARNING_RATE
    else:
        initial, learning_rate = network.load_table_weights(), FINE_TUNING_RATE
    save_file(train_network(initial, samples, arguments.steps, learning_rate), arguments.output)


if __name__ == '__main__':
    main()
