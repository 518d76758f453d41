"""Pipeline steps that know about blocks."""

from ctbd_mm.datasets.transforms.augmentation import (
    RandomColour,
    RandomCropBlocks,
    RandomRotateBlocks,
    ResizeBlocks,
)
from ctbd_mm.datasets.transforms.collage import RandomCollage
from ctbd_mm.datasets.transforms.loading import (
    LoadBlockAnnotations,
    LoadBlockImage,
    PackBlockInputs,
)

__all__ = [
    'LoadBlockAnnotations',
    'LoadBlockImage',
    'PackBlockInputs',
    'RandomCollage',
    'RandomColour',
    'RandomCropBlocks',
    'RandomRotateBlocks',
    'ResizeBlocks',
]
