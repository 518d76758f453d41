"""Training crops that are full of text: a view of a photo, with more blocks pasted on it."""

from collections import deque
from collections.abc import Sequence
from random import Random

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmocr.registry import TRANSFORMS

from ctbd_mm.datasets.transforms.loading import (
    UNIT_ARRAYS,
    UNIT_KEYS,
    UNIT_LISTS,
    LoadBlockAnnotations,
    Results,
    set_polygons,
)
from ctbd_mm.datasets.transforms.views import project_points, render_view, sample_homography
from ctbd_mm.errors import InputError
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.rendered_pages import PageGenerator

MAX_CACHED_PHOTOS = 256
PLACEMENT_ATTEMPTS = 24
# Rendering is the costliest step, so a sign is pasted about twice, in different views.
MAX_CACHED_SIGNS, NEW_SIGN_RATE = 8, 0.5


@TRANSFORMS.register_module()
class RandomCollage(BaseTransform):
    """Crop the photo at a random scale, angle and shear, and paste text where it has none.

    Args:
        size: The side of the square result, in pixels.
        long_sides: The range of the whole photo's long side after scaling, in pixels.
        pasted: The number of patches of recent photos to paste, if they fit.
        generated: The number of generated signs to paste, if they fit.
        paragraph_rate: The probability that a generated document, receipt or screen replaces the
            photo. Labeled photos hold little dense text, so a detector would learn to skip it.
        fonts: Font files, or directories that each hold one family, for generated text.
        chinese_fonts: The same for generated Chinese pages, whose units are all ignored.
        sign_rate: The probability that a generated sign replaces the photo.
    """

    def __init__(
        self,
        size: int = 448,
        long_sides: tuple[int, int] = (450, 1150),
        pasted: int = 0,
        generated: int = 0,
        paragraph_rate: float = 0,
        fonts: Sequence[str] = (),
        chinese_fonts: Sequence[str] = (),
        sign_rate: float = 0,
    ) -> None:
        self.size, self.long_sides = size, long_sides
        self.pasted, self.generated = pasted, generated
        self.paragraph_rate, self.sign_rate = paragraph_rate, sign_rate
        needs_fonts = generated or paragraph_rate or sign_rate
        if needs_fonts and not fonts:
            raise InputError('RandomCollage: generated text needs `fonts`, which is empty')
        self.generator = PageGenerator(fonts, chinese_fonts) if needs_fonts else PageGenerator(())
        self.photos: deque[Results] = deque(maxlen=MAX_CACHED_PHOTOS)
        self.signs: deque[Results] = deque(maxlen=MAX_CACHED_SIGNS)

    def transform(self, results: Results) -> Results:
        random = Random(np.random.randint(2**31))
        photo = {key: results[key] for key in ('img', *UNIT_KEYS)}
        photo['has_blocks'] = results.get('has_blocks', True)
        if not photo['gt_ignored'].all():
            self.photos.append(photo)
        choice = random.random()
        if choice < self.paragraph_rate:
            return {**results, **self._render_print(random)}
        if choice < self.paragraph_rate + self.sign_rate:
            sign = self._generate_sign(random, self.size * random.uniform(0.55, 0.95))
            collage = self._crop_base(random, sign, 1)
        else:
            collage = self._crop_base(random, photo, self._sample_scale(random, photo))
        builders = [self._build_photo_patch] * self.pasted * bool(self.photos)
        builders += [self._build_sign_patch] * self.generated
        for build_patch in random.sample(builders, len(builders)):
            _paste_patch(collage, build_patch(random))
        return {**results, **collage}

    def _crop_base(self, random: Random, source: Results, scale: float) -> Results:
        matrix = sample_homography(random, scale)
        height, width = source['img'].shape[:2]
        frame = project_points(matrix, np.array([[0, 0], [width, 0], [width, height], [0, height]]))
        boxes = source['gt_bboxes'][~source['gt_ignored']]
        focus = random.choice(boxes).reshape(2, 2) if len(boxes) else [[width / 2, height / 2]]
        corner = project_points(matrix, np.mean(focus, 0))[0]
        corner -= self.size * np.random.uniform(0.2, 0.8, 2)
        # Show as little as possible of what lies outside the source.
        corner = corner.clip(*np.sort([frame.min(0), frame.max(0) - self.size], axis=0))
        return render_view(random, source, matrix, corner, np.array([self.size] * 2))

    def _render_print(self, random: Random) -> Results:
        """Most pages are axis-aligned, as scans and screenshots are."""
        source = _convert_to_sample(*self.generator.generate_print(random, self.size))
        if random.random() < 0.3:
            return self._crop_base(random, source, 1)
        return render_view(random, source, np.eye(3), np.zeros(2), np.array([self.size] * 2))

    def _build_photo_patch(self, random: Random) -> Results:
        """Take one block or several adjacent ones, whose boundaries are the hard links to learn."""
        photo = random.choice(self.photos)
        labeled = np.flatnonzero(~photo['gt_ignored'])
        centers = photo['gt_bboxes'][labeled].reshape(-1, 2, 2).mean(1)
        nearest = labeled[np.linalg.norm(centers - random.choice(centers), axis=1).argsort()]
        block_ids = list(dict.fromkeys(photo['gt_block_ids'][nearest]))[: random.randint(1, 3)]
        selected = np.isin(photo['gt_block_ids'], block_ids)
        return self._crop_patch(random, photo, selected, self._sample_scale(random, photo))

    def _build_sign_patch(self, random: Random) -> Results:
        if len(self.signs) < MAX_CACHED_SIGNS or random.random() < NEW_SIGN_RATE:
            self.signs.append(self._generate_sign(random, self.size * random.uniform(0.25, 0.6)))
        sign = random.choice(self.signs)
        return self._crop_patch(random, sign, np.ones_like(sign['gt_ignored']), 1)

    def _generate_sign(self, random: Random, long_side: float) -> Results:
        texture = _crop_texture(random, random.choice(self.photos)) if self.photos else None
        image, page = self.generator.generate_sign(random, long_side, texture)
        image = cv2.GaussianBlur(image, (3, 3), random.uniform(0.3, 0.8))
        return _convert_to_sample(image, page)

    def _crop_patch(
        self, random: Random, source: Results, selected: np.ndarray, scale: float
    ) -> Results:
        """Return a view that holds the `selected` units, scaled down if it would not fit."""
        points = np.concatenate([source['gt_polygons'][i] for i in np.flatnonzero(selected)])
        matrix = sample_homography(random, scale, points.reshape(-1, 2).mean(0))
        extent = np.ptp(project_points(matrix, points), axis=0).max()
        matrix[:2] *= min(1, self.size * random.uniform(0.35, 0.75) / max(extent, 1))
        points = project_points(matrix, points)
        before, after = np.random.uniform(0.01, 0.05, (2, 2)) * self.size
        size = (np.ptp(points, axis=0) + before + after).astype(int) + 1
        return render_view(random, source, matrix, points.min(0) - before, size.clip(1, self.size))

    def _sample_scale(self, random: Random, photo: Results) -> float:
        return np.exp(random.uniform(*np.log(self.long_sides))) / max(photo['img'].shape[:2])


def _convert_to_sample(image: np.ndarray, page: Page) -> Results:
    return LoadBlockAnnotations().transform({'img': image, 'labels': page})


def _find_free_corner(sample: Results, size: np.ndarray) -> np.ndarray | None:
    """Return the top-left (x, y) of a random window of `size` that covers no unit, or None."""
    limits = sample['img'].shape[1::-1] - size + 1
    corners, boxes = np.random.randint(0, limits, (PLACEMENT_ATTEMPTS, 1, 2)), sample['gt_bboxes']
    covers = ((corners < boxes[:, 2:]) & (corners + size > boxes[:, :2])).all(2).any(1)
    return None if covers.all() else corners[covers.argmin(), 0]


def _crop_texture(random: Random, photo: Results) -> np.ndarray | None:
    size = np.ceil(np.multiply(photo['img'].shape[1::-1], random.uniform(0.1, 0.35))).astype(int)
    if (corner := _find_free_corner(photo, size)) is None:
        return None
    return photo['img'][corner[1] : corner[1] + size[1], corner[0] : corner[0] + size[0]]


def _paste_patch(collage: Results, patch: Results) -> None:
    """Paste `patch` where it covers no unit, if such a window is found."""
    size = np.array(patch['img_shape'][::-1])
    if (corner := _find_free_corner(collage, size)) is None:
        return
    collage['has_blocks'] &= patch['has_blocks']
    collage['img'][corner[1] : corner[1] + size[1], corner[0] : corner[0] + size[0]] = patch['img']
    set_polygons(patch, [polygon.reshape(-1, 2) + corner for polygon in patch['gt_polygons']])
    patch['gt_block_ids'][~patch['gt_ignored']] += collage['gt_block_ids'].max(initial=-1) + 1
    for name in UNIT_LISTS:
        collage[f'gt_{name}'] += patch[f'gt_{name}']
    for name in UNIT_ARRAYS:
        collage[f'gt_{name}'] = np.concatenate([collage[f'gt_{name}'], patch[f'gt_{name}']])
