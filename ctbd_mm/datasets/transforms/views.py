"""Random perspective views of a labeled image, with camera-like degradations."""

from random import Random

import cv2
import numpy as np

from ctbd_mm.datasets.transforms.augmentation import RandomColour, crop_sample, ignore_units
from ctbd_mm.datasets.transforms.loading import UNIT_KEYS, Results, set_polygons

MIN_TEXT_HEIGHT = 5  # pixels; thinner units become ignored
QUARTER_TURN_RATE = 0.03


def sample_homography(random: Random, scale: float, center: np.ndarray | None = None) -> np.ndarray:
    """Return a (3, 3) matrix that stretches, shears, rotates and scales.

    Args:
        random: The random generator.
        scale: The scale factor.
        center: Add perspective, which keeps that factor at this (x, y) point.
    """
    degrees = random.gauss(0, random.choices([4, 15, 45], [0.58, 0.32, 0.1])[0])
    if random.random() < QUARTER_TURN_RATE:
        degrees += random.choice([-90, 90])
    stretch, rotation = (
        np.exp(random.gauss(0, 0.09)),
        cv2.getRotationMatrix2D((0, 0), degrees, scale),
    )
    matrix = np.eye(3)
    matrix[:2, :2] = rotation[:, :2] @ [[stretch, random.gauss(0, 0.08)], [0, 1 / stretch]]
    if center is not None:
        matrix[2, :2] = np.random.uniform(-4e-4, 4e-4, 2) * min(1, 600 / max(center.max(), 1))
        matrix[:, 2] -= matrix[:, :2] @ center
    return matrix


def project_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a homography to points of any shape, and return them as (N, 2)."""
    return cv2.perspectiveTransform(np.reshape(points, (1, -1, 2)).astype(float), matrix)[0]


def render_view(
    random: Random, source: Results, matrix: np.ndarray, corner: np.ndarray, size: np.ndarray
) -> Results:
    """Return a degraded window of a warped sample. Cut and tiny units become ignored.

    Args:
        random: The random generator.
        source: A sample with `img` and the `gt_*` fields. It is not modified.
        matrix: The (3, 3) homography.
        corner: The window's top-left (x, y), after the homography.
        size: The window's (width, height).
    """
    matrix = _build_translation(*-corner) @ matrix
    view = {key: source[key].copy() for key in UNIT_KEYS}
    view['has_blocks'] = source.get('has_blocks', True)
    # Labels count from a pixel's corner, OpenCV from its center.
    pixel_matrix = _build_translation(-0.5, -0.5) @ matrix @ _build_translation(0.5, 0.5)
    border = source['img'][0, 0].tolist()
    image = cv2.warpPerspective(source['img'], pixel_matrix, size.tolist(), borderValue=border)
    view['img'] = degrade_image(random, image)
    polygons = [project_points(matrix, p).astype(np.float32) for p in source['gt_polygons']]
    set_polygons(view, polygons)
    heights = np.array([min(cv2.minAreaRect(polygon)[1]) for polygon in polygons])
    ignore_units(view, heights < MIN_TEXT_HEIGHT)
    return crop_sample(view, np.zeros(2, int), size)


def degrade_image(random: Random, image: np.ndarray) -> np.ndarray:
    """Return the image with random color changes, blur and JPEG artifacts."""
    if random.random() < 0.25:
        image = cv2.transform(image, np.eye(3)[random.sample(range(3), 3)])
    if random.random() < 0.1:
        image = 255 - image
    if random.random() < 0.2:
        image = cv2.GaussianBlur(image, (5, 5), random.uniform(0.4, 1.1))
    if random.random() < 0.15:
        quality = [cv2.IMWRITE_JPEG_QUALITY, random.randint(25, 80)]
        image = np.asarray(cv2.imdecode(cv2.imencode('.jpg', image, quality)[1], 1))
    return RandomColour(0.15, 0.4, 0.7).transform({'img': image})['img']


def _build_translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])
