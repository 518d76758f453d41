"""The ways in which OCR engines see the same page: as lines or characters, skewed, with gaps."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from ctbd_mm.geometry.packing import Chains, pack_chains
from ctbd_mm.geometry.polygons import (
    compute_bounding_boxes,
    convert_boxes_to_quads,
    pack_points,
    unpack_points,
)
from ctbd_mm.linker.features.centerlines import are_collinear
from ctbd_mm.linker.features.nodes import fit_page_centerlines
from ctbd_mm.linker.features.text import CHINESE_JAPANESE, RIGHT_TO_LEFT, extract_text_features
from ctbd_mm.structures.blocks import join_texts
from ctbd_mm.structures.page import Page, flatten_blocks


def _build_page(page: Page, blocks: list[list[tuple[np.ndarray, str, int]]]) -> Page:
    """Build a page from blocks of (polygon, text, the old unit whose appearance it takes)."""
    units, chains = flatten_blocks(blocks)
    polygons, texts, sources = map(list, zip(*units, strict=True))
    appearance = None if page.appearance is None else page.appearance[sources]
    return Page(polygons, texts, chains=chains, page_order=page.page_order, appearance=appearance)


def merge_into_lines(page: Page, random: Generator) -> Page:
    """Merge a block's words along each line into rotated boxes, breaking at wide gaps."""
    centerlines = fit_page_centerlines(page.polygons, page.texts)
    members = np.concatenate(page.chains)
    first, second = centerlines[members[:-1]], centerlines[members[1:]]
    height = np.maximum(first.height, second.height)
    gap = (np.abs(second.center - first.center) - (first.length + second.length) / 2) / height
    max_gap = random.uniform(0.3, 0.8) if random.random() < 0.25 else 2
    straight = np.abs((second.axis * first.axis.conj()).imag) < 0.45
    merges = np.zeros(len(page.texts), bool)
    merges[members[1:]] = are_collinear(first, second) & (gap < max_gap) & straight

    blocks = []
    for units in page.chains:
        cuts = [0, *(rank for rank in range(1, len(units)) if not merges[units[rank]]), len(units)]
        lines = [units[start:stop] for start, stop in pairwise(cuts)]
        blocks.append(
            [
                (
                    _fit_rotated_box([page.polygons[unit] for unit in line]),
                    join_texts(page.texts[unit] for unit in line),
                    line[len(line) // 2],
                )
                for line in lines
            ]
        )
    return _build_page(page, blocks)


def _fit_rotated_box(polygons: list[np.ndarray]) -> np.ndarray:
    return cv2.boxPoints(cv2.minAreaRect(np.concatenate(polygons, dtype=np.float32))).astype(float)


def split_into_characters(page: Page, random: Generator) -> Page:
    """Cut each word into even boxes along its center line."""
    centerlines, fill = fit_page_centerlines(page.polygons, page.texts), random.uniform(0.8, 1)
    corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
    blocks: list[list[tuple[np.ndarray, str, int]]] = []
    for units in page.chains:
        blocks.append([])
        # The labels know which way a word reads better than its polygon does.
        travel = (
            np.gradient(centerlines.center[units]) if len(units) > 1 else centerlines.axis[units]
        )
        upright = np.abs(centerlines.axis[units].real) > 0.5
        words = centerlines[np.array(units)].orient_toward(
            np.where(upright, centerlines.axis[units], travel)
        )
        for rank, unit in enumerate(units):
            text = page.texts[unit].replace(' ', '') or '?'
            positions = (np.arange(len(text)) + 0.5) / len(text) * 2 - 1
            centers, tangents = words[np.array([rank])].sample(positions[None])
            width, height = fill * words.length[rank] / len(text), words.height[rank]
            quads = centers.T + (corners.real * width + 1j * corners.imag * height) * tangents.T
            polygons = np.stack([quads.real, quads.imag], -1)
            blocks[-1] += [
                (quad, letter, unit) for quad, letter in zip(polygons, text, strict=True)
            ]
    return _build_page(page, blocks)


def drop_units(page: Page, random: Generator, rate: float) -> Page:
    """Drop each unit with probability `rate`, as a detector does, and link its neighbors."""
    kept = random.random(len(page.texts)) >= rate
    kept[page.chains[0][0]] = True
    return select_chains(page, [[unit for unit in units if kept[unit]] for units in page.chains])


def drop_blocks(page: Page, random: Generator, rate: float) -> Page:
    return select_chains(
        page, [units for units in page.chains if random.random() > rate] or page.chains
    )


def crop_page(page: Page, random: Generator, max_units: int) -> Page:
    """Keep the whole blocks around a random unit, until they hold `max_units`."""
    corners = compute_bounding_boxes(page.polygons)[:, :2]
    distances = np.abs(corners - random.choice(corners)).max(1)
    members, starts = pack_chains(page.chains)
    nearest = np.argsort(np.minimum.reduceat(distances[members], starts))
    count = np.searchsorted(np.cumsum(np.diff(starts, append=len(members))[nearest]), max_units) + 1
    return select_chains(page, [page.chains[block] for block in np.sort(nearest[:count])])


def select_chains(page: Page, chains: Chains) -> Page:
    blocks = [[(page.polygons[i], page.texts[i], i) for i in units] for units in chains]
    return _build_page(page, blocks)


def convert_to_boxes(page: Page) -> Page:
    return replace(
        page, polygons=list(convert_boxes_to_quads(compute_bounding_boxes(page.polygons)))
    )


def distort_page(
    page: Page, random: Generator, tilt: float, noise: float, padding: float, degrees: float
) -> Page:
    """Pad and jitter each polygon by ratios of its height, then apply a perspective warp.

    The page is rotated by `degrees`, with a deviation of `tilt` radians. `tilt` also scales the
    shear and the perspective.
    """
    points, starts = pack_points(page.polygons)
    counts = np.diff(starts, append=len(points))
    z = points[:, 0] + 1j * points[:, 1]
    center = np.add.reduceat(z, starts) / counts
    local = z - np.repeat(center, counts)
    # The vertices' own spread is a rough frame, and enough for noise.
    axis = np.exp(0.5j * np.angle(np.add.reduceat(local * local, starts) + 1e-9))
    local = local * np.repeat(axis.conj(), counts)
    half_length, half_height = (
        np.maximum.reduceat(np.abs(part), starts) + 1e-9 for part in (local.real, local.imag)
    )
    shift_u, shift_v, grow_u, grow_v = random.normal(0, noise, (4, len(starts))) * 2 * half_height
    pad = 2 * padding * half_height
    scale_u = np.maximum(1 + (1.3 * grow_u + pad) / half_length, 0.5)
    scale_v = np.maximum(1 + (grow_v + pad) / half_height, 0.5)
    local = local.real * np.repeat(scale_u, counts) + 1j * local.imag * np.repeat(scale_v, counts)
    z = np.repeat(center + (shift_u + 1.1j * shift_v) * axis, counts) + local * np.repeat(
        axis, counts
    )

    z = z - z.mean()
    rotation, shear, lean_x, lean_y = np.clip(random.normal(0, tilt, 4), -0.6, 0.6)
    z = z.real * np.exp(random.normal(0, 0.12)) + z.imag * (1j + shear / 2)
    depth = 1 + (lean_x * z.real + lean_y * z.imag) / (1.5 * np.abs(z).max() + 1e-9)
    z = z / depth * np.exp(1j * (rotation + np.radians(degrees)))
    return replace(page, polygons=unpack_points(np.stack([z.real, z.imag], 1), starts))


def jitter_vertices(page: Page, random: Generator, ratio: float) -> Page:
    """Move every vertex by itself, by about `ratio` of a small unit's shorter side."""
    points, starts = pack_points(page.polygons)
    boxes = compute_bounding_boxes(page.polygons)
    spread = ratio * np.percentile((boxes[:, 2:] - boxes[:, :2]).min(1), 30)
    return replace(page, polygons=unpack_points(random.normal(points, spread), starts))


def split_into_fragments(page: Page, random: Generator, rate: float) -> Page:
    """Cut some long quads in two, as a formula or a change of typeface cuts a PDF's line."""

    def split_unit(unit: int) -> list[tuple[np.ndarray, str, int]]:
        quad, text = page.polygons[unit], page.texts[unit]
        if len(text) < 12 or len(quad) != 4 or random.random() > rate:
            return [(quad, text, unit)]
        cut = int(random.integers(2, len(text) - 2))
        top, bottom = quad[[0, 3]] + (quad[[1, 2]] - quad[[0, 3]]) * cut / len(text)
        halves = np.array([[quad[0], top, bottom, quad[3]], [top, quad[1], quad[2], bottom]])
        return [(halves[0], text[:cut], unit), (halves[1], text[cut:], unit)]

    blocks = [[part for unit in chain for part in split_unit(unit)] for chain in page.chains]
    return _build_page(page, blocks)


def add_outlier(page: Page, random: Generator) -> Page:
    """Add a copy of one unit far from the others, as a stamp or a misread speck would be."""
    unit, points = int(random.integers(len(page.texts))), np.concatenate(page.polygons)
    angle = random.uniform(0, 2 * np.pi)
    away = random.uniform(1.8, 4) * np.ptp(points, axis=0).max()
    outlier = page.polygons[unit] + away * np.array([np.cos(angle), np.sin(angle)])
    blocks = [[(page.polygons[i], page.texts[i], i) for i in units] for units in page.chains]
    return replace(
        _build_page(page, [*blocks, [(outlier, page.texts[unit], unit)]]), page_order=False
    )


def add_recognition_errors(page: Page, random: Generator) -> Page:
    """Occasionally lose the page's letter case or punctuation, or garble some of its words."""
    texts, draw = page.texts, random.random(4)
    if draw[0] < 0.06:
        texts = [text.upper() for text in texts]
    elif draw[0] < 0.08:
        texts = [text.lower() for text in texts]
    if draw[1] < 0.06:
        texts = [text.strip('.,:;!?') or text for text in texts]
    if draw[2] < 0.3:
        garbled = random.random(len(texts)) < 0.3 * draw[3]
        texts = [
            text[:1] + text[-2:0:-1] + text[1:][-1:] if bad else text
            for text, bad in zip(texts, garbled, strict=True)
        ]
    return replace(page, texts=texts)


def perturb_appearance(page: Page, random: Generator) -> Page:
    """Change the image's contrast and saturation, and add a little measuring error."""
    assert page.appearance is not None
    contrast, saturation = np.exp(random.normal(0, 0.2, 2))
    color = [contrast, contrast * saturation, contrast * saturation]
    error = random.normal(size=page.appearance.shape) * [0.01, 0, 0, 0.01, 0, 0, 0.05, 0.015]
    return replace(page, appearance=page.appearance * [*color, *color, 1, 1] + error)


def needs_texts(page: Page) -> bool:
    """Return whether only texts tell the page from its mirror image or its 90° rotation."""
    text_features, boxes = extract_text_features(page.texts), compute_bounding_boxes(page.polygons)
    width, height = (boxes[:, 2:] - boxes[:, :2]).sum(0)
    return RIGHT_TO_LEFT in text_features.scripts or (
        CHINESE_JAPANESE in text_features.scripts and height > 2 * width
    )
