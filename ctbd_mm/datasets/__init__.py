"""Data sets and transforms. Importing this package registers them with MMOCR."""

from ctbd_mm.datasets import transforms
from ctbd_mm.datasets.dataset import ContextualBlockDataset
from ctbd_mm.datasets.layouts import GeneratedLayoutDataset
from ctbd_mm.datasets.roles import PdfRoleDataset, RoleDataset

__all__ = [
    'ContextualBlockDataset',
    'GeneratedLayoutDataset',
    'PdfRoleDataset',
    'RoleDataset',
    'transforms',
]
