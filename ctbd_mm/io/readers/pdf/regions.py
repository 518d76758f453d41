"""The regions of a PDF page where images or paths may show text."""

import numpy as np

from ctbd_mm.io.readers.pdf.clipping import get_clipped_boxes
from ctbd_mm.io.readers.pdf.drawings import clip_to_page, cluster_boxes
from ctbd_mm.io.readers.pdf.objects import (
    IMAGE,
    PATH,
    TEXT,
    PageObjects,
    expand_boxes,
    find_overlaps,
)

# Lengths are in points.
_MIN_REGION_SIZE = 5, 20  # of the short and the long side
_MAX_TILE_GAP = 1.5
_MAX_GLYPH_SIZE, _MAX_GLYPH_GAP = 200, 4
_MIN_GLYPH_SEGMENTS, _MIN_WORD_SEGMENTS = 7, 45
_PATTERN_COLOR = 191  # the gray that PDFium reports for a colored tiling pattern


def list_candidate_regions(objects: PageObjects, size: tuple[float, float]) -> np.ndarray:
    """(R, 4) around touching images and around clusters of paths that may be glyphs."""
    extents = objects.boxes[:, 2:] - objects.boxes[:, :2]
    is_ruling = (objects.types == PATH) & (np.minimum(*extents.T) < 2)
    if ((objects.types == TEXT) | is_ruling).all():
        return np.zeros((0, 4))
    fill_colors = objects.paints.fill_colors
    is_path, is_image = objects.types == PATH, objects.types == IMAGE
    is_pattern = is_path & (fill_colors[:, :3] == _PATTERN_COLOR).all(1) & (extents.min(1) > 30)
    is_small = extents.max(1) < _MIN_REGION_SIZE[1]
    tiles = get_clipped_boxes(objects, np.flatnonzero((is_image & ~is_small) | is_pattern))
    regions = cluster_boxes(tiles, _MAX_TILE_GAP) + _cluster_glyph_shapes(objects, extents)
    if not regions:
        return np.zeros((0, 4))
    boxes = clip_to_page(np.array(regions), size)
    boxes = boxes[(np.sort(boxes[:, 2:] - boxes[:, :2]) >= _MIN_REGION_SIZE).all(1)]
    return np.reshape(cluster_boxes(boxes, _MAX_TILE_GAP), (-1, 4))


def _cluster_glyph_shapes(objects: PageObjects, extents: np.ndarray) -> list[np.ndarray]:
    """The box of each cluster of small paths or images that vary as glyphs do."""
    is_filled, is_stroked, _, _ = objects.paints
    is_path, is_image = objects.types == PATH, objects.types == IMAGE
    is_small = extents.max(1) < _MIN_REGION_SIZE[1]
    paths = np.flatnonzero(
        is_path & (is_filled | is_stroked) & (extents.min(1) > 0.3) & (extents.max(1) > 2)
    )
    counts = objects.get_values('FPDFPath_CountSegments', paths)
    is_glyph = (counts >= _MIN_GLYPH_SEGMENTS) & (extents[paths].max(1) < _MAX_GLYPH_SIZE)
    is_glyph |= (counts >= _MIN_WORD_SEGMENTS) & is_filled[paths]
    is_stem = is_filled[paths] & is_small[paths] & is_glyph.any()  # such as that of an "l"
    # A bitmap font may be drawn as one image for each glyph.
    small_images = np.flatnonzero(is_image & is_small & (extents.min(1) > 1))
    members = np.append(paths[is_glyph | is_stem], small_images)
    signatures = np.append(
        (counts * is_glyph)[is_glyph | is_stem], extents[small_images].sum(1).round(1)
    )
    if not len(members):
        return []
    margins = 0.3 * extents[members].min(1).clip(max=40)
    clusters = np.array(
        cluster_boxes(expand_boxes(objects.boxes[members], margins), _MAX_GLYPH_GAP)
    )
    cluster_ids, member_ids = find_overlaps(clusters, objects.boxes[members])
    groups = np.split(signatures[member_ids], np.flatnonzero(np.diff(cluster_ids)) + 1)
    return [
        expand_boxes(cluster, 1.5)
        for cluster, group in zip(clusters, groups, strict=True)
        # The markers of a chart are all alike.
        if len(set(group.tolist()) - {0}) >= 3 or group.max() >= _MIN_WORD_SEGMENTS
    ]
