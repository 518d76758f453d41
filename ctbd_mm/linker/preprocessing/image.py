"""What the linker reads from a page's image: appearance features and the rotation of the text."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctbd_mm.geometry.polygons import rotate_polygons_with_image
from ctbd_mm.linker.features.appearance import sample_appearance_features
from ctbd_mm.linker.features.nodes import fit_page_centerlines
from ctbd_mm.linker.model.glyphs import is_supported_script
from ctbd_mm.linker.preprocessing.orientation import estimate_image_angle
from ctbd_mm.structures.page import Page


def extract_appearance_features(
    image: np.ndarray, polygons: Sequence[np.ndarray], texts: Sequence[str]
) -> np.ndarray:
    """Return (N, APPEARANCE_SIZE) features of the units of an upright RGB `image`."""
    return sample_appearance_features(image, fit_page_centerlines(polygons, texts))


def add_image_features(image: np.ndarray, page: Page) -> Page:
    """Return `page` with its `appearance` and, unless it states one, its `angle`.

    Args:
        image: An RGB array.
        page: At least one unit, in the pixels of `image`.
    """
    centerlines = fit_page_centerlines(page.polygons, page.texts)
    angle = page.angle
    if angle is None and is_supported_script(page.texts):
        angle = estimate_image_angle(image, centerlines)
    if quarters := round((angle or 0) / 90) % 4:
        # Compact units are sampled horizontally, so the features need the upright image.
        upright = rotate_polygons_with_image(page.polygons, image.shape[1::-1], -quarters)
        image, centerlines = np.rot90(image, quarters), fit_page_centerlines(upright, page.texts)
    return replace(page, appearance=sample_appearance_features(image, centerlines), angle=angle)
