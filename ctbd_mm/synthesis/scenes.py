"""Seeded, labelled scenes with pixels: lines, columns, curves, rotation and mixed sizes."""

from __future__ import annotations

import cmath
import math
from functools import lru_cache
from itertools import chain
from pathlib import Path
from random import Random

import cv2
import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.annotations import write_annotations
from ctbd_mm.io.images import save_image
from ctbd_mm.io.manifest import ANY_FILE, OutputManifest
from ctbd_mm.structures.page import Page, Unit
from ctbd_mm.synthesis.scene_typesetting import TypesetBlock, Word, measure_extent, typeset_group
from ctbd_mm.synthesis.warp import Warp, blend_layer, convert_to_xy

MIN_SIZE, MAX_SIZE = 64, 4096
_GRID = 32  # occupancy is tracked on a grid of this many cells a side
_PLACEMENT_ATTEMPTS = 7


def generate_scene(
    seed: int | str, size: int = 256, img_path: str = 'scene.jpg', characters: bool = False
) -> tuple[np.ndarray, Page]:
    """Return a square RGB image and its labels. Units are at least `size` / 20 pixels high.

    Args:
        seed: The same seed gives the same scene.
        size: The side of the image, in pixels.
        img_path: The image path to store in the labels.
        characters: Label characters in place of words.
    """
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise InputError(f'size must be from {MIN_SIZE} to {MAX_SIZE} pixels: got {size}')
    random = Random(seed)
    dark = random.random() < 0.5
    image = _render_background(random, size, dark)
    occupancy = np.zeros((_GRID, _GRID), np.float32)
    blocks: list[list[Unit]] = []
    attempts = 0
    while attempts < _PLACEMENT_ATTEMPTS or not blocks:
        # Later groups are smaller, to fit the remaining space.
        shrink = 1 / (1 + 0.25 * attempts)
        height = math.ceil(size * 0.05 * (1 + shrink * random.random() ** 2))
        group = typeset_group(random, height, round(size * (0.4 + 0.5 * shrink)), characters)
        attempts += 1
        layer_size = measure_extent([word for block in group for word in block])
        warp = _sample_warp(random, *layer_size)
        offset = _allocate_region(random, occupancy, warp, layer_size, height, size)
        if offset is not None:
            blend_layer(image, _render_layer(random, group, layer_size, dark), warp, offset)
            blocks += [[_build_unit(word, warp, offset) for word in block] for block in group]
    top, left = random.randrange(64), random.randrange(64)
    image = cv2.add(image, _generate_noise(size)[top : top + size, left : left + size])
    return image, Page.from_blocks(img_path, size, size, blocks)


def write_scenes(
    output_directory: str | Path,
    train: int = 1000,
    val: int = 100,
    size: int = 256,
    seed: int = 0,
    characters: bool = False,
) -> None:
    """Write `train.json`, `val.json` and their images. No scene is in both splits.

    Args:
        output_directory: It must not hold any of these files yet.
        train: The number of training scenes.
        val: The number of validation scenes.
        size: The side of each image, in pixels.
        seed: The same seed gives the same scenes.
        characters: Label characters in place of words.
    """
    output_directory = Path(output_directory)
    splits = {'train': train, 'val': val}
    for split, count in splits.items():
        if count < 1:
            raise InputError(f'the {split} scene count must be at least 1: got {count}')
    names = {
        split: [f'images/{split}_{index:06d}.jpg' for index in range(count)]
        for split, count in splits.items()
    }
    # A val.json would hide a test.json from `--data-root`.
    for name in chain(['train.json', 'val.json', 'test.json'], *names.values()):
        OutputManifest().validate_target(output_directory / name, output_directory, ANY_FILE)
    labels: dict[str, list[Page]] = {split: [] for split in splits}
    for split in splits:
        for index, img_path in enumerate(names[split]):
            rgb, page = generate_scene(f'{seed} {split} {index}', size, img_path, characters)
            save_image(output_directory / img_path, rgb)
            labels[split].append(page)
    for split, pages in labels.items():
        write_annotations(output_directory / f'{split}.json', pages)


def _sample_warp(random: Random, width: int, height: int) -> Warp:
    angle = random.uniform(-45, 45) if random.random() < 0.3 else random.gauss(0, 2)
    curved = random.random() < 0.35 and width > 2.5 * height
    radius = random.choice([-1, 1]) * width * random.uniform(0.6, 1.3) if curved else 0
    return Warp(complex(width, height) / 2, radius, cmath.rect(1, math.radians(angle)))


def _allocate_region(
    random: Random,
    occupancy: np.ndarray,
    warp: Warp,
    layer_size: tuple[int, int],
    text_height: int,
    size: int,
) -> complex | None:
    """Mark free cells for the layer in `occupancy` and return its offset, or None if none fit."""
    cell, margin = size / _GRID, 0.3 * text_height
    polygon = warp.transform_rectangle(
        -margin, -margin, layer_size[0] + 2 * margin, layer_size[1] + 2 * margin
    )
    corner = complex(polygon.real.min(), polygon.imag.min())
    cells = convert_to_xy(polygon - corner) / cell
    columns, rows = np.ceil(cells.max(0)).astype(int) + 1
    if max(columns, rows) > _GRID:
        return None
    footprint = np.zeros((rows, columns), np.float32)
    cv2.fillPoly(footprint, [np.round(cells).astype(np.int32)], (1,))
    free = np.argwhere(cv2.matchTemplate(occupancy, footprint, cv2.TM_CCORR) < 0.5)
    if not len(free):
        return None
    row, column = free[random.randrange(len(free))]
    occupancy[row : row + rows, column : column + columns] += footprint
    return complex(column + random.random(), row + random.random()) * cell - corner


def _render_layer(
    random: Random, group: list[TypesetBlock], layer_size: tuple[int, int], dark: bool
) -> np.ndarray:
    """Return the group as RGBA, with one text color per block."""
    layer = np.zeros((*layer_size[::-1], 4), np.uint8)
    for block in group:
        color = _sample_color(random, not dark)
        for word in block:
            region = layer[word.y : word.y + word.height, word.x : word.x + word.width]
            region[..., :3] = color
            region[..., 3] = cv2.resize(
                word.mask, (word.width, word.height), interpolation=cv2.INTER_AREA
            )
    return layer


def _build_unit(word: Word, warp: Warp, offset: complex) -> Unit:
    polygon = warp.transform_rectangle(word.x, word.y, word.width, word.height) + offset
    return Unit(convert_to_xy(polygon).round(1), word.text)


def _render_background(random: Random, size: int, dark: bool) -> np.ndarray:
    """Return a smooth color gradient with a few shapes that are not text."""
    corners = np.array([_sample_color(random, dark) for _ in range(9)], np.uint8).reshape(3, 3, 3)
    image = cv2.resize(corners, (size, size))
    for _ in range(random.randint(0, 4)):
        draw = random.choice([cv2.line, cv2.rectangle])
        start, end = ((random.randrange(size), random.randrange(size)) for _ in range(2))
        draw(image, start, end, _sample_color(random, dark), random.randint(1, size // 32))
    return image


def _sample_color(random: Random, dark: bool) -> list[int]:
    return [random.randint(0, 100) if dark else random.randint(150, 255) for _ in range(3)]


@lru_cache(maxsize=2)
def _generate_noise(size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 12, (size + 64, size + 64, 3), dtype=np.uint8)
