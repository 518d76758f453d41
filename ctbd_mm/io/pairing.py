"""Matching the pages of a result or label file with their images."""

import os
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.io.files import find_files, make_relative_path
from ctbd_mm.io.images import IMAGE_SUFFIXES, ImageSource, load_frames
from ctbd_mm.io.rescaling import rescale_page_to_image
from ctbd_mm.structures.page import Page

PageWithImage = tuple[Page, np.ndarray | None]


def find_named_image(name: str | None, source: Path) -> Path | None:
    """Find the image `name`, as stored in the file `source`, or return None."""
    return next(filter(os.path.isfile, _list_candidate_paths(name, source)), None)


def _list_candidate_paths(name: str | None, source: Path) -> list[Path]:
    """Return `name` relative to `source`, beside it, and relative to its parent directory."""
    if not name or Path(name).suffix.lower() not in IMAGE_SUFFIXES:
        return []
    path = Path(name.replace('\\', '/'))
    return [source.parent / path, source.parent / path.name, source.parent / '..' / path]


class ImageDirectory:
    """An index of images by file name.

    Args:
        directory: Searched recursively on first use.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    @cached_property
    def _paths_by_stem(self) -> dict[str, list[Path]]:
        paths_by_stem: dict[str, list[Path]] = {}
        for path in find_files(self.directory, IMAGE_SUFFIXES):
            paths_by_stem.setdefault(path.stem, []).append(path)
        return paths_by_stem

    def find(self, name: str | None, source: Path, by_source: bool = True) -> Path:
        """Return the image of a page, raising `InputError` unless exactly one matches.

        Args:
            name: The image name that the page stores, if any.
            source: The file that holds the page.
            by_source: Whether to fall back on the name of `source`: `a.png` for `a.alto.xml`.
        """
        stems = [PureWindowsPath(name).stem] if name else []
        if name and os.path.isfile(exact_path := self.directory / name.replace('\\', '/')):
            return exact_path
        stems += [source.stem, Path(source.stem).stem] if by_source or not name else []
        for stem in stems:
            paths = self._paths_by_stem.get(stem, [])
            # Subdirectories may repeat names: prefer the one named like the source's directory.
            paths = [path for path in paths if path.parent.name == source.parent.name] or paths
            if len(paths) > 1:
                raise InputError(f'ambiguous image: both {paths[0]} and {paths[1]} match')
            if paths:
                return paths[0]
        raise InputError(f'no image named {stems[0]}.* in {self.directory}')


def attach_image(page: Page, image_path: Path | None, size: tuple[int, int]) -> Page:
    """Scale `page` to an image of `size` (width, height), and store `image_path` in it."""
    name = str(image_path) if image_path else None
    return replace(rescale_page_to_image(page, size, name or 'the image'), image_path=name)


def relativize_image_path(directory: Path, page: Page) -> Page:
    """Return `page` with its image path relative to `directory`."""
    if not page.image_path:
        return page
    return replace(page, image_path=make_relative_path(page.image_path, directory))


class _FrameReader:
    """The concatenated frames of several images, each decoded once, in ascending order."""

    def __init__(self, images: Sequence[ImageSource]) -> None:
        self.images, self._last_number = images, 0
        self._frames = self.stream_frames()

    def stream_frames(self) -> Iterator[tuple[Path | None, np.ndarray]]:
        for image in self.images:
            path = Path(image) if isinstance(image, str | os.PathLike) else None
            yield from ((path, frame) for frame in load_frames(image))

    def attach_frame(self, page: Page, number: int) -> PageWithImage:
        skipped_count, self._last_number = number - self._last_number - 1, number
        path, frame = next(islice(self._frames, skipped_count, None), (None, None))
        if frame is None:
            names = ', '.join(str(x) if isinstance(x, Path) else 'image' for x in self.images)
            raise InputError(f'{names} has no page {number}: pass an image for each page')
        return attach_image(page, path, (frame.shape[1], frame.shape[0])), frame


def pair_pages_with_images(
    pages: Sequence[Page],
    source: Path | None,
    images: ImageDirectory | Sequence[ImageSource] = (),
    page_numbers: Container[int] | None = None,
    record_dependency: Callable[[Path], object] = str,
) -> Iterator[PageWithImage]:
    """Yield each page of an OCR result, scaled to its image, with that image as an RGB array.

    If one of several pages does not match its image, it is yielded with an error and no image.

    Args:
        pages: All pages of the result.
        source: The result file, or None for a result in memory.
        images: The images in page order, or their directory. Without any, a page gets the image
            that it names, if that exists and matches.
        page_numbers: The pages to yield, or None for all.
        record_dependency: Called with each image path, existing or not, that affects the result.
    """
    has_one_name = len({page.image_path for page in pages}) == 1
    has_shared_images = has_one_name or (bool(images) and not isinstance(images, ImageDirectory))

    def find_images(page: Page) -> Sequence[ImageSource]:
        if isinstance(images, ImageDirectory):
            return [images.find(page.image_path, source or Path('page'), has_one_name)]
        if images or source is None:
            return images
        for path in _list_candidate_paths(page.image_path, source):
            record_dependency(path)
            if os.path.isfile(path):
                return [path]
        return []

    use_counts: Counter[Path | None] = Counter()
    reader, reader_key, has_all_frames = None, None, False
    for page in pages:
        is_requested = page_numbers is None or page.number in page_numbers
        result: PageWithImage = replace(page, image_path=None), None
        try:
            if page_images := find_images(page):
                key = None if page_images is images else Path(str(page_images[0]))
                use_counts[key] += 1  # pages that name one TIFF take its frames in turn
                if reader is None or key != reader_key:
                    reader, reader_key = _FrameReader(page_images), key
                    for image in page_images:
                        if isinstance(image, Path):
                            record_dependency(image)
                    # A result for only some pages may come with the whole document's frames.
                    has_all_frames = (
                        has_shared_images
                        and pages[-1].number > len(pages)
                        and any(islice(reader.stream_frames(), pages[-1].number - 1, None))
                    )
                if is_requested:
                    number = page.number if has_all_frames else use_counts[key]
                    result = reader.attach_frame(page, number)
        except InputError as error:
            # An image that the caller did not pass is optional.
            if images and is_requested:
                if len(pages) == 1:
                    raise
                result = replace(result[0], errors=(*page.errors, str(error))), None
        if is_requested:
            yield result
