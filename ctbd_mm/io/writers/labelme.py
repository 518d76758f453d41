"""Labels or predictions as a LabelMe file. docs/formats.md gives the convention."""

from pathlib import Path

from ctbd_mm.io.files import make_relative_path
from ctbd_mm.io.readers.labelme import NO_TEXT
from ctbd_mm.io.structure_labels import export_structure_labels
from ctbd_mm.io.text import format_json_line
from ctbd_mm.structures.page import Page

_LABELME_VERSION = '6.3.1'  # whose file format this follows


def to_labelme(page: Page, directory: Path) -> str:
    """Return the file to save in `directory`: the blocks in order, then the ignored units."""
    descriptions = {
        index: ' '.join(f'{key}={value}' for key, value in label.items()).lower()
        for index, label in export_structure_labels(page).items()
    }
    groups: dict[int, int | None] = {
        index: group for group, chain in enumerate(page.chains) for index in chain
    }
    groups |= {index: None for index in range(len(page.polygons)) if index not in groups}
    shapes = [
        {
            'label': page.texts[index] or NO_TEXT,
            'points': page.polygons[index].tolist(),
            'group_id': group,
            'description': descriptions.get(index, ''),
            'shape_type': 'polygon',
            'flags': {'hard': index in page.hard, 'ignore': group is None},
            'mask': None,
        }
        for index, group in groups.items()
    ]
    width, height = page.extent
    return format_json_line(
        {
            'version': _LABELME_VERSION,
            # A predicted order becomes a label only when the user sets this flag.
            'flags': {'page_order': page.page_order and not page.blocks},
            'shapes': shapes,
            'imagePath': make_relative_path(str(page.image_path), directory),
            'imageData': None,
            'imageHeight': height,
            'imageWidth': width,
        }
    )
