"""Which glyphs of a PDF page a reader sees.

Geometry and colors pick the text objects that may be hidden. Only those are tested, by rendering
their region with and without them, so an ordinary page is not rendered at all.
"""

from dataclasses import dataclass

import numpy as np

from ctbd_mm.io.readers.pdf.clipping import compute_clip_boxes
from ctbd_mm.io.readers.pdf.drawings import cluster_boxes
from ctbd_mm.io.readers.pdf.glyphs import Glyphs, TextPage
from ctbd_mm.io.readers.pdf.marks import list_mark_names
from ctbd_mm.io.readers.pdf.objects import (
    FORM,
    IMAGE,
    PATH,
    PageObjects,
    encloses,
    expand_boxes,
    find_overlaps,
    merge_boxes,
)
from ctbd_mm.io.readers.pdf.rendering import Renderer, sum_boxes
from ctbd_mm.io.readers.pdf.text_objects import TextObjects

_MIN_OVERLAP = 0.25  # in ems: a cover or clip that reaches less far into a text hides no glyph
_MIN_OPAQUE_ALPHA = 200
_MIN_VISIBLE_ALPHA = 20
_MAX_SUSPECT_COLOR_DISTANCE = 24
_MIN_VISIBLE_CONTRAST = 8
_MIN_INK_CONTRAST = 30  # on a scan, above the noise of its paper
_MAX_BLACK_LEVEL = 64
_MIN_ALIGNED_RATIO = 0.75  # of an OCR layer's glyphs that lie on ink
_MIN_SCAN_SIDE = 0.6  # of the page's shorter side
_PIXELS_PER_EM = 14
_MAX_RENDER_PIXELS = 6_000_000
_MAX_RENDER_PASSES = 6
_MAX_REGION_GAP = 50  # in points; texts farther apart are rendered separately
_BAND_COUNT, _MIN_VISIBLE_BANDS = 5, 3


@dataclass
class VisibilityTest:
    """Finds the visible glyphs of one page.

    Args:
        renderer: For the page.
        objects: All of its objects.
        text_objects: Its text objects.
        annotation_boxes: (A, 4) around the annotations that may paint over text.
        has_hidden_layers: Whether the document may hide optional content.
    """

    renderer: Renderer
    objects: PageObjects
    text_objects: TextObjects
    annotation_boxes: np.ndarray
    has_hidden_layers: bool

    def find_visible_glyphs(self, glyphs: Glyphs, text_page: TextPage) -> np.ndarray:
        """(N,) whether each glyph is visible, or transcribes visible ink as a scan's OCR layer.

        Text that lies under a scan and transcribes it is marked in `text_objects.is_unpainted`.
        """
        text_objects = self.text_objects
        boxes = self.objects.boxes[text_objects.indices]
        is_visible = np.ones(len(glyphs), bool)
        if (boxes[:, :2] < 0).any() or (boxes[:, 2:] > self.renderer.size).any():
            centers = self._compute_cells(glyphs).reshape(-1, 2, 2).mean(1)
            is_visible = ((centers >= 0) & (centers <= self.renderer.size)).all(1)

        is_covered, is_under_scan, is_camouflaged = self._compare_with_graphics()
        is_suspect = is_covered | is_camouflaged | self._find_clipped() | self._find_layered()
        is_tested = is_visible & (is_suspect & ~text_objects.is_unpainted)[glyphs.object_ids]
        if is_tested.any():
            is_visible[is_tested] = self._test_painted(glyphs.select(is_tested), text_page)
        if (is_buried := is_tested & ~is_visible & is_under_scan[glyphs.object_ids]).any():
            has_ink, _ = self._test_unpainted(glyphs.select(is_buried), on_paper_only=True)
            if has_ink.mean() >= _MIN_ALIGNED_RATIO:
                is_visible[is_buried] = has_ink
                text_objects.is_unpainted[glyphs.object_ids[is_buried]] = True
        if (
            is_unpainted := is_visible & ~is_tested & text_objects.is_unpainted[glyphs.object_ids]
        ).any():
            has_ink, is_dark = self._test_unpainted(glyphs.select(is_unpainted))
            if has_ink.mean() < _MIN_ALIGNED_RATIO and 2 * is_unpainted.sum() > len(glyphs):
                # An OCR layer may be misplaced on its scan, so only a cover proves it hidden.
                is_exposed = self._find_on_scan() & ~is_covered
                has_ink |= is_exposed[glyphs.object_ids[is_unpainted]] & ~is_dark
            is_visible[is_unpainted] = has_ink
        return is_visible

    def _compare_with_graphics(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Whether each text object may be covered, under a scan, or colored as its background."""
        objects, text_objects = self.objects, self.text_objects
        boxes, colors = objects.boxes[text_objects.indices], text_objects.colors
        is_covered, is_under_scan = np.zeros((2, len(boxes)), bool)
        is_covered[find_overlaps(boxes, self.annotation_boxes)[0]] = True
        min_overlaps = np.minimum(_MIN_OVERLAP * text_objects.sizes, 0.9 * _get_short_sides(boxes))

        is_filled, is_stroked, fill_colors, stroke_colors = objects.paints
        is_area = is_filled.copy()
        if is_stroked.any():
            strokes = np.flatnonzero(is_stroked & ~is_filled)
            widths = objects.get_outputs('FPDFPageObj_GetStrokeWidth', strokes, np.float32, 1)[:, 0]
            widths = widths * np.sqrt(np.abs(np.linalg.det(objects.get_matrices(strokes)[:, :2])))
            is_area[strokes] = (
                widths > 2 * _MIN_OVERLAP * np.sort(text_objects.sizes)[len(boxes) // 2]
            )
        areas = np.flatnonzero(is_area & (_get_short_sides(objects.boxes) > 2))
        texts, areas = _find_overlapping_pairs(boxes, objects.boxes, areas, min_overlaps)
        is_white = 255 - colors[:, :3].min(1) <= _MAX_SUSPECT_COLOR_DISTANCE
        is_faint = colors[:, 3] < _MIN_VISIBLE_ALPHA
        if not len(texts):
            return is_covered, is_under_scan, is_white | is_faint
        area_boxes = objects.boxes[areas]
        area_colors = np.where(is_filled[areas, None], fill_colors[areas], stroke_colors[areas])
        is_path, is_above = objects.types[areas] == PATH, areas > text_objects.indices[texts]
        is_opaque = ~is_path | (area_colors[:, 3] >= _MIN_OPAQUE_ALPHA)
        is_covered[texts[is_above & is_opaque]] = True
        is_wide = (area_boxes[:, 2:] - area_boxes[:, :2]).max(1) > _MIN_SCAN_SIDE * min(
            self.renderer.size
        )
        is_under_scan[texts[is_above & is_wide & (objects.types[areas] == IMAGE)]] = True

        # The background is the topmost area under all of a text, with those painted on that.
        inner_boxes = expand_boxes(boxes[texts], -min_overlaps[texts])
        is_enclosing = encloses(area_boxes, inner_boxes)
        is_enclosing &= ~is_above & is_opaque & is_filled[areas]
        backgrounds = np.full(len(boxes), -1)
        np.maximum.at(backgrounds, texts[is_enclosing], areas[is_enclosing])
        distances = np.abs(area_colors - colors[texts])[:, :3].max(1)
        is_similar = np.where(is_path, distances <= _MAX_SUSPECT_COLOR_DISTANCE, is_white[texts])
        is_camouflaged = (is_white & (backgrounds < 0)) | is_faint
        is_camouflaged[texts[is_similar & ~is_above & (areas >= backgrounds[texts])]] = True
        return is_covered, is_under_scan, is_camouflaged

    def _find_on_scan(self) -> np.ndarray:
        boxes = self.objects.boxes
        is_wide = (boxes[:, 2:] - boxes[:, :2]).max(1) > _MIN_SCAN_SIDE * min(self.renderer.size)
        scan_boxes = boxes[is_wide & (self.objects.types == IMAGE)]
        overlapping, _ = find_overlaps(boxes[self.text_objects.indices], scan_boxes)
        return np.bincount(overlapping, minlength=len(self.text_objects.indices)) > 0

    def _find_clipped(self) -> np.ndarray:
        indices = self.text_objects.indices
        clip_boxes, is_rectangle = compute_clip_boxes(self.objects, indices)
        boxes = self.objects.boxes[indices]
        margins = np.minimum(_MIN_OVERLAP * self.text_objects.sizes, 0.4 * _get_short_sides(boxes))
        return ~is_rectangle | ~encloses(clip_boxes, expand_boxes(boxes, -margins))

    def _find_layered(self) -> np.ndarray:
        """Whether each text object may be in a hidden layer or in a fully transparent form."""
        objects, indices = self.objects, self.text_objects.indices
        is_form = objects.types == FORM
        if not (self.has_hidden_layers or is_form.any()):
            return np.zeros(len(indices), bool)
        is_suspect = np.zeros(len(is_form), bool)
        if self.has_hidden_layers:
            is_suspect[is_form] = True  # PDFium does not expose a form's own /OC
            is_suspect[indices] = [
                'OC' in list_mark_names(handle) for handle in objects.handles[indices].tolist()
            ]
        else:
            is_suspect[is_form] = objects.get_colors('Fill', is_form)[:, 3] < _MIN_VISIBLE_ALPHA
        return is_suspect[objects.include_ancestors(indices)].any(0)

    def _test_painted(self, glyphs: Glyphs, text_page: TextPage) -> np.ndarray:
        """Whether at least about half of each glyph changes the rendered page."""
        ink_boxes = text_page.get_ink_boxes(glyphs.character_indices)
        object_ids, inverse = np.unique(glyphs.object_ids, return_inverse=True)
        indices = self.text_objects.indices[object_ids]
        handles = self.objects.handles[indices]
        passes = _assign_render_passes(self.objects.boxes[indices])
        is_visible = np.ones(len(glyphs), bool)
        for render_pass in range(passes.max() + 1):
            pending = np.flatnonzero(passes[inverse] == render_pass)
            omitted = handles[passes != render_pass].tolist()
            for region in cluster_boxes(
                self.objects.boxes[indices[passes == render_pass]], _MAX_REGION_GAP
            ):
                members = pending[
                    find_overlaps(expand_boxes(region[None], 1), ink_boxes[pending])[1]
                ]
                if len(members):
                    is_visible[members] = self._compare_renderings(
                        glyphs.object_ids[members], ink_boxes[members], handles.tolist(), omitted
                    )
        # A glyph without an outline, as when its font is not installed, shares its object's fate.
        is_blank = _get_short_sides(ink_boxes) < 0.01 * self.text_objects.sizes[glyphs.object_ids]
        is_shown = np.bincount(inverse, is_visible & ~is_blank) >= 0.5 * np.bincount(
            inverse, ~is_blank
        )
        return np.where(is_blank, is_shown[inverse], is_visible)

    def _compare_renderings(
        self,
        object_ids: np.ndarray,
        ink_boxes: np.ndarray,
        omitted_before: list[int],
        omitted_after: list[int],
    ) -> np.ndarray:
        """Whether most of each box differs between two renderings that omit different objects."""
        region = expand_boxes(merge_boxes(ink_boxes), 1)
        scale = self._choose_scale(object_ids, region)
        before, after = (
            self.renderer.render(region, scale, omitted)
            for omitted in (omitted_before, omitted_after)
        )
        differences = np.maximum(before.pixels, after.pixels) - np.minimum(
            before.pixels, after.pixels
        )
        if differences.max() < _MIN_VISIBLE_CONTRAST:
            return np.zeros(len(ink_boxes), bool)
        is_ink = _take_channel_maximum(differences) >= _MIN_VISIBLE_CONTRAST
        has_ink = sum_boxes(is_ink, _split_into_bands(after.convert_to_pixels(ink_boxes))) > 0
        return (has_ink.sum(2) >= _MIN_VISIBLE_BANDS).all(1)

    def _test_unpainted(
        self, glyphs: Glyphs, on_paper_only: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Whether each glyph lies on ink, and whether on black. An OCR layer is aligned by word."""
        cells = self._compute_cells(glyphs)
        region = merge_boxes(cells)
        text_handles = self.objects.handles[self.text_objects.indices][self.text_objects.modes < 4]
        scale = 0.7 * self._choose_scale(glyphs.object_ids, region)
        raster = self.renderer.render(region, scale, text_handles.tolist(), gray=True)
        pixels, boxes = raster.pixels.astype(np.int16), raster.convert_to_pixels(cells)
        paper_level = np.median(pixels[::4, ::4])
        if (
            on_paper_only
            and (np.abs(pixels[::4, ::4] - paper_level) < _MIN_INK_CONTRAST).mean() < 0.5
        ):
            return np.zeros(len(glyphs), bool), np.zeros(len(glyphs), bool)
        is_edge = np.zeros(pixels.shape, bool)
        is_edge[1:-1, 1:-1] = (
            np.abs(pixels[1:-1, 2:] - pixels[1:-1, :-2])
            + np.abs(pixels[2:, 1:-1] - pixels[:-2, 1:-1])
            > _MIN_INK_CONTRAST
        )
        edge_counts = sum_boxes(is_edge, boxes)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
        is_new_word = np.diff(glyphs.break_counts, prepend=-1) != 0
        word_ids = is_new_word.cumsum() - 1
        # The edges of a box over a word are not its ink.
        is_dark = 2 * sum_boxes(pixels < _MAX_BLACK_LEVEL, boxes) > areas
        min_counts = np.where(is_dark, 0.08, 0.02) * areas
        has_ink = np.bincount(word_ids, edge_counts - min_counts) > 0
        is_blacked_out = is_dark & (edge_counts < min_counts) & (paper_level > 128)
        is_blacked_out &= np.bincount(word_ids, is_blacked_out)[word_ids] > 1
        return has_ink[word_ids] & ~is_blacked_out, is_dark

    def _compute_cells(self, glyphs: Glyphs) -> np.ndarray:
        """(N, 4) the box around each glyph's advance, from the baseline to about the x-height."""
        directions = self.text_objects.directions[glyphs.object_ids]
        sizes = self.text_objects.sizes[glyphs.object_ids]
        corners = glyphs.origins + directions * np.array(
            [
                -0.02j * sizes,
                glyphs.widths - 0.02j * sizes,
                -0.55j * sizes,
                glyphs.widths - 0.55j * sizes,
            ]
        )
        x, y = corners.real, corners.imag
        return np.stack([x.min(0), y.min(0), x.max(0), y.max(0)], axis=1)

    def _choose_scale(self, object_ids: np.ndarray, region: np.ndarray) -> float:
        size = np.sort(self.text_objects.sizes[object_ids])[len(object_ids) // 10]
        area = np.minimum(region[2:] - region[:2], self.renderer.size).prod()
        return min(_PIXELS_PER_EM / size, np.sqrt(_MAX_RENDER_PIXELS / max(area, 1)), 50)


def _find_overlapping_pairs(
    boxes: np.ndarray, all_boxes: np.ndarray, candidates: np.ndarray, min_overlaps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Indices into `boxes` and `all_boxes` of the pairs that overlap by `min_overlaps`."""
    indices, others = find_overlaps(boxes, all_boxes[candidates])
    others = candidates[others]
    extents = (
        np.minimum(boxes[indices], all_boxes[others])[:, 2:]
        - np.maximum(boxes[indices], all_boxes[others])[:, :2]
    )
    is_deep = extents.min(1) >= min_overlaps[indices]
    return indices[is_deep], others[is_deep]


def _assign_render_passes(boxes: np.ndarray) -> np.ndarray:
    """A pass for each text object, so that one's ink is not mistaken for another's."""
    inner_boxes = expand_boxes(boxes, -0.25 * _get_short_sides(boxes))
    later, earlier = find_overlaps(inner_boxes, inner_boxes)
    passes = [0] * len(boxes)
    for index, other in zip(
        later[earlier < later].tolist(), earlier[earlier < later].tolist(), strict=True
    ):
        passes[index] = min(max(passes[index], passes[other] + 1), _MAX_RENDER_PASSES - 1)
    return np.array(passes)


def _split_into_bands(boxes: np.ndarray) -> np.ndarray:
    """(N, 2, `_BAND_COUNT`, 4) the columns and the rows of each pixel box."""
    bands = np.tile(boxes[:, None, None], (1, 2, _BAND_COUNT, 1))
    for axis in 0, 1:
        limits = np.linspace(boxes[:, axis], boxes[:, axis + 2], _BAND_COUNT + 1, axis=1)
        bands[:, axis, :, axis], bands[:, axis, :, axis + 2] = (
            np.floor(limits[:, :-1]),
            np.ceil(limits[:, 1:]),
        )
    return bands


def _take_channel_maximum(pixels: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])


def _get_short_sides(boxes: np.ndarray) -> np.ndarray:
    return np.minimum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
