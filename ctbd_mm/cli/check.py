"""`ctbd-data check`: validate a data set, print its statistics and draw samples."""

import os
from argparse import Namespace
from pathlib import Path

import numpy as np

from ctbd_mm.cli.console import format_error, process_files, report
from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import compute_bounding_boxes
from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.io.images import check_image, encode_image, image_size, load_image
from ctbd_mm.io.manifest import DRAWING, OUTPUT_MARKER, OutputManifest
from ctbd_mm.io.overlay import draw_page
from ctbd_mm.io.text import sanitize_line
from ctbd_mm.structures.page import Page

_SPLITS = ('train.json', 'val.json', 'test.json')


def run(args: Namespace) -> int:
    """Check each split. The exit code is 1 if anything is wrong."""
    files = [args.data]
    if args.data.is_dir():
        files = [args.data / name for name in _SPLITS if (args.data / name).exists()]
        if not files:
            raise InputError(f'{args.data}: none of {", ".join(_SPLITS)} is here')
    split_by_image: dict[str, Path] = {}
    errors = []

    def check_split(path: Path) -> str:
        images = read_annotations(path)
        has_image = [os.path.isfile(path.parent / str(image.image_path)) for image in images]
        for image in images:
            image_path = path.parent / str(image.image_path)
            other = split_by_image.setdefault(os.path.realpath(image_path), path)
            try:
                if other != path:
                    raise InputError(f'{image.image_path} is also in {other}')
                if any(has_image):  # a set may have no pixels at all, but not lose some
                    _check_image_size(image_path, image)
            except InputError as error:
                errors.append(format_error(error, path))
        if args.draw:
            _draw_samples(path, images, args.draw, args.samples)
        return f'{sanitize_line(str(path))}\n{_format_statistics(images, sum(has_image))}'

    failures = process_files(files, check_split)
    for fault in errors:
        report(f'error: {fault}')
    return int(bool(failures or errors))


def _check_image_size(image_path: Path, image: Page) -> None:
    check_image(image_path)
    width, height = image_size(image_path)
    if (width, height) != (image.width, image.height):
        raise InputError(
            f'{image_path} is {width} x {height} when upright, not {image.width} x {image.height}'
        )


def _format_statistics(images: list[Page], image_count: int) -> str:
    units = [len(image.polygons) for image in images]
    lengths = [len(chain) for image in images for chain in image.chains]
    rows = {
        'images': f'{len(images):,} ({image_count:,} with pixels, {units.count(0):,} empty)',
        'without block labels': f'{sum(not image.has_blocks for image in images):,}',
        'units': f'{sum(units):,} ({sum(units) - sum(lengths):,} ignored)',
        'units with text': f'{sum(bool(text) for image in images for text in image.texts):,}',
        'units off the image': f'{sum(map(_count_outside, images)):,}',
        'blocks': f'{len(lengths):,} ({lengths.count(1):,} of one unit)',
        'links': f'{sum(lengths) - len(lengths):,}',
        'hard units': f'{sum(len(image.hard) for image in images):,}',
        'units per image': _format_distribution(units),
        'units per block': _format_distribution(lengths),
    }
    return ''.join(f'  {name:<22}{value}\n' for name, value in rows.items())


def _format_distribution(counts: list[int]) -> str:
    return f'median {np.median(counts):g}, max {max(counts):,}' if counts else 'none'


def _count_outside(image: Page) -> int:
    boxes = compute_bounding_boxes(image.polygons)
    return int(((boxes[:, 2:] < 0) | (boxes[:, :2] > (image.width, image.height))).any(1).sum())


def _draw_samples(path: Path, images: list[Page], directory: Path, count: int) -> None:
    outputs = OutputManifest()
    for index in np.linspace(0, len(images) - 1, min(count, len(images))).round().astype(int):
        image = images[index]
        image_path = path.parent / str(image.image_path)
        pixels = load_image(image_path) if os.path.isfile(image_path) else None
        target = directory / f'{path.stem}-{index}-{image_path.stem}{OUTPUT_MARKER}.jpg'
        outputs.write(target, image_path, DRAWING, encode_image(draw_page(image, pixels), '.jpg'))
