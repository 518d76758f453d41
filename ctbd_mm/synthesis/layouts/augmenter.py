"""Combine the variations of a page at configurable rates."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts import regrouping, variation
from ctbd_mm.synthesis.layouts.augmentation import augment_page
from ctbd_mm.synthesis.layouts.builder import simulate_appearance_features

MAX_WORDS_TO_SPLIT = 24  # splitting into characters multiplies the units


@dataclass
class LayoutAugmenter:
    """Simulates how OCR engines see a page. Each `*_rate` is a probability per page.

    Args:
        most_units: Crop a larger page to about this many units, which bounds the time of a step.
        tilts: Standard deviations of the page's rotation in radians, of which one is drawn.
        noise: The largest jitter of a polygon, as a ratio of its height.
        line_rate: Merge words into lines.
        character_rate: Split words into characters.
        box_rate: Replace polygons by axis-aligned boxes.
        padding_rate: Pad the polygons.
        missing_unit_rate: Drop some units.
        missing_block_rate: Drop some blocks.
        no_text_rate: Remove the texts.
        no_look_rate: Remove the appearance features.
        sideways_rate: Rotate the page by 90 degrees.
        upside_down_rate: Rotate it by 180 degrees, to train the orientation head.
        jitter_rate: Also jitter each vertex independently, as rounding to pixels does.
        fragment_rate: Split some lines in two. Only for quads that start where their text does.
        stray_rate: Add an outlier unit.
        regroup_rate: Split and merge blocks as a linker might, to train the order network.
        plain_look_rate: Give a page without an image the appearance features of plain print, so
            that their presence does not reveal the data set.
        disguise_rate: Drop blocks, warp the page and replace its names, against overfitting.
    """

    most_units: int = 2000
    tilts: tuple[float, ...] = (0, 0, 0.015, 0.1)
    noise: float = 0.03
    line_rate: float = 0.18
    character_rate: float = 0.03
    box_rate: float = 0.1
    padding_rate: float = 0.2
    missing_unit_rate: float = 0.1
    missing_block_rate: float = 0.0
    no_text_rate: float = 0.12
    no_look_rate: float = 0.3
    sideways_rate: float = 0.01
    upside_down_rate: float = 0.0
    jitter_rate: float = 0.4
    fragment_rate: float = 0.0
    stray_rate: float = 0.03
    regroup_rate: float = 0.0
    plain_look_rate: float = 0.0
    disguise_rate: float = 0.0

    def augment(self, page: Page, random: Generator) -> Page:
        """Return a random variant of `page`, which has at least one block."""

        def sample_bool(rate: float) -> bool:
            return random.random() < rate

        if len(page.texts) > self.most_units:
            page = variation.crop_page(page, random, self.most_units)
        if page.appearance is None and sample_bool(self.plain_look_rate):
            plain = np.tile([0.3, 0, 0, 0.9, 0, 0, -1.5], (len(page.texts), 1))
            page = replace(page, appearance=simulate_appearance_features(plain, random))
        elif page.appearance is not None:
            page = variation.perturb_appearance(page, random)
        if sample_bool(self.disguise_rate):
            page = augment_page(page, random)
        if sample_bool(self.missing_unit_rate):
            page = variation.drop_units(page, random, random.uniform(0, 0.1))
        if sample_bool(self.missing_block_rate):
            page = variation.drop_blocks(page, random, 0.7 * random.random() ** 3)
        if sample_bool(self.regroup_rate):
            page = regrouping.add_grouping_errors(page, random)
        if sample_bool(self.fragment_rate):
            page = variation.split_into_fragments(page, random, random.uniform(0.05, 0.5))
        if sample_bool(self.stray_rate):
            page = variation.add_outlier(page, random)
        padded = sample_bool(self.padding_rate)
        if sample_bool(self.line_rate):
            page, padded = variation.merge_into_lines(page, random), sample_bool(0.6)
        elif len(page.texts) <= MAX_WORDS_TO_SPLIT and sample_bool(self.character_rate):
            page, padded = variation.split_into_characters(page, random), False
        noise = self.noise * max(random.uniform(-0.15, 1), 0) ** 0.7
        padding = random.uniform(0.03, 0.22) * padded
        tilt = self.tilts[random.integers(len(self.tilts))]
        angle = int(random.choice([90, 270]) * sample_bool(self.sideways_rate))
        angle = 180 if sample_bool(self.upside_down_rate) else angle
        page = variation.distort_page(page, random, tilt, noise, padding, angle)
        if sample_bool(self.jitter_rate):
            page = variation.jitter_vertices(page, random, random.uniform(0.01, 0.07))
        if sample_bool(self.box_rate):
            page = variation.convert_to_boxes(page)
        page = variation.add_recognition_errors(page, random)
        if sample_bool(self.no_text_rate) and not variation.needs_texts(page):
            page = replace(page, texts=[''] * len(page.texts))
        if sample_bool(self.no_look_rate):
            page = replace(page, appearance=None)
        ordered = page.page_order and angle != 180
        return replace(page, angle=angle, page_order=ordered)
