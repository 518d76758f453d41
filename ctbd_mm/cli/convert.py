"""`ctbd-data convert`: label files in, a data set or LabelMe files out."""

import base64
import hashlib
import os
from argparse import Namespace
from collections import Counter
from dataclasses import replace
from pathlib import Path

import ctbd_mm
from ctbd_mm.cli.console import process_files, report, report_kept, report_skipped
from ctbd_mm.errors import InputError
from ctbd_mm.io.annotations import write_annotations
from ctbd_mm.io.files import find_files, read_json, write_atomic
from ctbd_mm.io.images import IMAGE_SUFFIXES, image_size, is_image_file
from ctbd_mm.io.manifest import ANNOTATIONS, OutputManifest
from ctbd_mm.io.pairing import ImageDirectory, attach_image, find_named_image, relativize_image_path
from ctbd_mm.io.readers.labels import read_labels
from ctbd_mm.io.readers.units import report_malformed_input
from ctbd_mm.io.writers.labelme import to_labelme
from ctbd_mm.structures.page import Page

_SUFFIXES = {
    'page': {'.xml'},
    'hiertext': {'.json', '.jsonl'},
    'icdar2015': {'.txt'},
    'totaltext': {'.txt'},
    'ctw1500': {'.txt', '.xml'},
}
_SPLIT_NAMES = ('train.json', 'val.json', 'test.json')


def run(args: Namespace) -> int:
    """Convert every file, or none: a data set with pages missing would go unnoticed."""
    sources = list(
        dict.fromkeys(path for given in args.inputs for path in _find_label_files(given, args))
    )
    image_directory = ImageDirectory(args.images) if args.images else None
    pages: list[Page] = []
    embedded: dict[Path, bytes] = {}

    def read_source(source: Path) -> None:
        for page in read_labels(args.format, source):
            located = _locate_image(page, source, image_directory)
            if args.format == 'labelme' and not _has_image(located):
                located = _extract_embedded_image(located, source, args.out, embedded)
            pages.append(located)

    if failures := process_files(sources, read_source):
        report(f'error: {failures} of {len(sources)} files failed, so nothing was written')
        return 1
    names = Counter(os.path.realpath(str(page.image_path)) for page in pages)
    for name, count in names.most_common(1):
        if count > 1:
            raise InputError(f'{name} is labelled {count} times; keep one set of labels for it')
    outputs = OutputManifest(sources, args.overwrite)
    targets = (_plan_labelme_files if args.to == 'labelme' else _plan_split_files)(
        pages, outputs, args
    )
    for path, content in embedded.items():
        if not path.exists():
            write_atomic(path, content)
    if missing := sum(not _has_image(page) for page in pages):
        report(f'{missing} of {len(pages)} images were not found; --images names their directory')
    if args.link:
        linker = ctbd_mm.BlockLinker(args.checkpoint)
        pages = [_link_page(page, linker) for page in pages]
    elif not all(page.has_blocks for page in pages):
        report(
            'these labels have no blocks, so they train only a detector; see --to labelme --link'
        )
    for target, members in targets.items():
        if args.to == 'labelme':
            write_atomic(target, to_labelme(pages[members[0]], target.parent))
        else:
            write_annotations(
                target, [relativize_image_path(args.out, pages[index]) for index in members]
            )
            print(f'{target}: {len(members)} images')
    if args.to == 'labelme':
        print(f'{args.out}: {len(targets)} LabelMe files')
        report_kept(len(pages) - len(targets))
    return 0


def _find_label_files(given: Path, args: Namespace) -> list[Path]:
    if not given.is_dir():
        return [given]
    suffixes = _SUFFIXES.get(args.format, {'.json'})
    skipped: Counter[str] = Counter()
    paths = []
    for path in find_files(given, suffixes | IMAGE_SUFFIXES, skipped):
        if path.name == 'mets.xml':
            skipped['METS index'] += 1
        elif args.format != 'ctbd' and path.name in _SPLIT_NAMES and ANNOTATIONS.matches(path):
            skipped['converted earlier'] += 1
        elif not is_image_file(path):
            paths.append(path)
    report_skipped(given, skipped)
    if not paths:
        raise InputError(f'{given}: no {" or ".join(sorted(suffixes))} files in this directory')
    return paths


def _locate_image(page: Page, source: Path, image_directory: ImageDirectory | None) -> Page:
    """Set `image_path` relative to the working directory, even if the image is missing."""
    name = page.image_path or f'images/{source.stem}.png'  # FUNSD's layout; it names no image
    image_path = (
        image_directory.find(page.image_path, source)
        if image_directory
        else find_named_image(name, source)
    )
    if image_path:
        return attach_image(page, image_path, image_size(image_path))
    expected = source.parent / name.replace('\\', '/')
    return replace(page, image_path=str(expected))


def _has_image(page: Page) -> bool:
    return os.path.isfile(str(page.image_path))


def _extract_embedded_image(
    page: Page, source: Path, out: Path, embedded: dict[Path, bytes]
) -> Page:
    encoded = read_json(source).get('imageData')
    if not encoded:
        return page
    with report_malformed_input('imageData'):
        content = base64.b64decode(encoded)
    # Named by its content too, so that it replaces no other image.
    suffix = '.png' if content.startswith(b'\x89PNG') else '.jpg'
    image_path = out / 'images' / f'{source.stem}-{hashlib.sha256(content).hexdigest()[:8]}{suffix}'
    embedded[image_path] = content
    return replace(page, image_path=str(image_path))


def _link_page(page: Page, linker: 'ctbd_mm.BlockLinker') -> Page:
    units = [index for chain in page.chains for index in chain]
    blocks = linker(
        [page.polygons[index] for index in units],
        [page.texts[index] for index in units],
        page.image_path if _has_image(page) else None,
    )
    chains = [[units[index] for index in block.indices] for block in blocks]
    return replace(
        page,
        chains=chains,
        hard=frozenset(),
        page_order=False,
        has_blocks=True,
        roles=None,
        tables=(),
    )


def _plan_split_files(
    pages: list[Page], outputs: OutputManifest, args: Namespace
) -> dict[Path, list[int]]:
    """Each file to write, with the positions of its pages."""
    all_indices = list(range(len(pages)))
    splits = {args.split: all_indices} if args.split else _split_pages(pages, args.val_fraction)
    return {
        outputs.validate_target(args.out / f'{split}.json', args.out, ANNOTATIONS): members
        for split, members in splits.items()
    }


def _split_pages(pages: list[Page], val_fraction: float) -> dict[str, list[int]]:
    """By a hash of each image's name, so that adding images moves few across the split."""

    def hash_name(index: int) -> bytes:
        return hashlib.sha256(os.fsencode(Path(str(pages[index].image_path)).name)).digest()

    count = min(max(round(val_fraction * len(pages)), 1), len(pages) - 1) if val_fraction else 0
    val = set(sorted(range(len(pages)), key=hash_name)[:count])
    return {'train': sorted(set(range(len(pages))) - val), 'val': sorted(val)}


def _plan_labelme_files(
    pages: list[Page], outputs: OutputManifest, args: Namespace
) -> dict[Path, list[int]]:
    image_directory = [Path(os.path.abspath(str(page.image_path))) for page in pages]
    root = os.path.commonpath([image_path.parent for image_path in image_directory] or [Path()])
    targets = [
        outputs.validate_labels_target(
            args.out / image_path.relative_to(root).with_suffix('.json'), image_path
        )
        for image_path in image_directory
    ]
    return {target: [index] for index, target in enumerate(targets) if target}
