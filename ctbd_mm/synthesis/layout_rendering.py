"""Render a generated layout, which has only polygons and texts, as a labeled image."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import cv2
import numpy as np

from ctbd_mm.structures.blocks import UNSPACED
from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.rendering import Font, load_font, render_characters, render_text
from ctbd_mm.synthesis.warp import Warp, blend_layer, colorize_mask, convert_to_xy

FONT_SIZE = 44
MIN_CONTRAST = 45  # between the gray levels of text and background
MAX_STRETCH = 1.3  # of a word's natural width
_ALPHANUMERIC = re.compile('[0-9A-Za-z一-龥]')
# The most common Chinese characters. The layouts use only a few simple ones.
_HAN_CHARACTERS = ''.join(
    bytes([row, cell]).decode('gb2312') for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF)
)


@dataclass(frozen=True)
class _TextStyle:
    font: Font
    color: np.ndarray
    tracking: float  # in ems
    margin: float  # between the glyphs and the label polygon, in text heights
    shadow_color: np.ndarray | None
    shadow_offset: complex  # in text heights
    lowercase: bool = False  # lines leave space for descenders


class LayoutRenderer:
    """Draws each unit's text into its polygon. Style changes follow the blocks and text sizes.

    Args:
        random: The random generator.
        font_families: The font files of each family. Chinese layouts need fonts that cover GB 2312.
        decorated: Use the colors, letter spacing and shadows of signs, not those of print.
        stacked: Stand the letters of downward words upright. Chinese characters always are.
    """

    def __init__(
        self,
        random: Random,
        font_families: Sequence[Sequence[Path]],
        decorated: bool = True,
        stacked: bool = False,
    ) -> None:
        self.random, self.font_families = random, font_families
        self.decorated, self.stacked = decorated, stacked

    def render(self, page: Page, image: np.ndarray) -> Page:
        """Draw `page` onto `image`, in place, and return it with polygons that fit the glyphs.

        Punctuation and symbols are drawn but removed from `chains`, so they count as ignored.

        Args:
            page: A layout in the pixels of `image`. Polygons start at the text's top-left corner
                and run clockwise, with as many points on the top edge as on the bottom edge.
            image: The (H, W, 3) background.
        """
        polygons, style, previous_height = list(page.polygons), None, 0.0
        for chain in page.chains:
            lowercase = any(page.texts[index].upper() != page.texts[index] for index in chain)
            if self.random.random() < 0.1:
                self._draw_panel(image, np.concatenate([polygons[index] for index in chain]))
            for index in chain:
                text = page.texts[index]
                warp, center, width, height = _fit_warp(polygons[index], text)
                x, y = np.clip([center.real, center.imag], 0, np.subtract(image.shape[1::-1], 1))
                background = float(image[int(y), int(x)].mean())
                if style is None or abs(style.color.mean() - background) < MIN_CONTRAST / 2:
                    style = self._sample_style(background)
                elif index == chain[0] or abs(np.log(height / previous_height)) > 0.1:
                    style = self._vary_style(style, background, 0.6 if index == chain[0] else 0.35)
                style = replace(style, lowercase=lowercase)
                polygons[index] = self._draw_text(image, text, style, warp, center, width, height)
                previous_height = height
        chains = [
            [i for i in chain if _ALPHANUMERIC.search(page.texts[i])] for chain in page.chains
        ]
        chains = [chain for chain in chains if chain]
        return replace(page, polygons=polygons, chains=chains, size=image.shape[1::-1])

    def _sample_style(self, background: float) -> _TextStyle:
        random = self.random
        tracking = random.choice([0, 0, 0, 0.04, 0.12, 0.6 * random.random()])
        has_shadow = self.decorated and random.random() < 0.3
        return _TextStyle(
            font=load_font(random.choice(random.choice(self.font_families)), FONT_SIZE),
            color=self._sample_color(background),
            tracking=tracking * self.decorated,
            margin=random.uniform(0.06, 0.15),
            shadow_color=np.array(random.choices(range(256), k=3)) if has_shadow else None,
            shadow_offset=complex(random.gauss(0, 0.04), random.gauss(0, 0.04)),
        )

    def _vary_style(self, style: _TextStyle, background: float, rate: float) -> _TextStyle:
        """Resample the typeface and the color independently, each with probability `rate`."""
        if self.random.random() < rate:
            style = replace(self._sample_style(background), color=style.color)
        if self.random.random() < rate * 0.7:
            style = replace(style, color=self._sample_color(background))
        return style

    def _sample_color(self, background: float) -> np.ndarray:
        random = self.random
        while True:
            gray = random.choice([0, 255]) + random.gauss(0, 50)
            spread = 70 if random.random() < (0.6 if self.decorated else 0.1) else 5
            color = np.clip([random.gauss(gray, spread) for _ in range(3)], 0, 255)
            if abs(color.mean() - background) > MIN_CONTRAST:
                return color

    def _draw_panel(self, image: np.ndarray, points: np.ndarray) -> None:
        """Fill or frame a block's rectangle, unless that would cover other text."""
        left, top = (points.min(0) - self.random.uniform(2, 8)).clip(0).astype(int)
        right, bottom = (points.max(0) + self.random.uniform(2, 8)).clip(0).astype(int)
        region = image[top:bottom, left:right]
        if region.size and np.ptp(region[..., 1]) < MIN_CONTRAST / 2:
            color = self.random.choices(range(256), k=3)
            cv2.rectangle(
                image, (left, top), (right, bottom), color, self.random.choice([-1, 1, 2])
            )

    def _draw_text(
        self,
        image: np.ndarray,
        text: str,
        style: _TextStyle,
        warp: Warp,
        center: complex,
        width: float,
        height: float,
    ) -> np.ndarray:
        """Draw `text` centered in a warped rectangle, and return its label polygon."""
        is_chinese = bool(UNSPACED.search(text))
        if is_chinese:
            text = ''.join(
                self.random.choice(_HAN_CHARACTERS) if '一' <= c <= '龥' else c for c in text
            )
        stacked = (self.stacked or is_chinese) and warp.rotation.imag > 0.9
        tracking = style.tracking * FONT_SIZE
        mask = render_characters(text, style.font, tracking, stacked)
        coverage = np.rot90(mask.coverage) if stacked else mask.coverage
        # The rectangle's height is that of the font's capitals, with descenders if there are any.
        band = render_text('国' if is_chinese else 'Hg' if style.lowercase else 'H', style.font)
        band_height = len(band.coverage) * (1 + 1.3 * style.tracking)
        y_scale = 0.9 * height / max(band_height, len(coverage))
        x_scale = min(width / (coverage.shape[1] + 2 * tracking), MAX_STRETCH * y_scale)
        size = max(round(coverage.shape[1] * x_scale), 1), max(round(len(coverage) * y_scale), 1)
        coverage = cv2.resize(np.ascontiguousarray(coverage), size, interpolation=cv2.INTER_AREA)
        padding = 2 + round(0.06 * size[1])
        coverage = np.pad(coverage, padding)

        band_center = (band.top + len(band.coverage) / 2 - mask.top) * y_scale
        middle = complex(size[0] / 2, size[1] / 2 if stacked else band_center)
        warp = replace(warp, center=middle + padding * (1 + 1j))
        if style.shadow_color is not None and height > 12:
            shadow = cv2.dilate(coverage, np.ones((padding, padding), np.uint8))
            offset = center + style.shadow_offset * height
            blend_layer(image, colorize_mask(shadow, style.shadow_color), warp, offset)
        blend_layer(image, colorize_mask(coverage, style.color), warp, center)
        margin = style.margin * len(band.coverage) * y_scale + 0.5
        corner = padding - margin
        polygon = warp.transform_rectangle(
            corner, corner, size[0] + 2 * margin, size[1] + 2 * margin, 7
        )
        return convert_to_xy(polygon + center)


def _fit_warp(polygon: np.ndarray, text: str) -> tuple[Warp, complex, float, float]:
    """Return the warp, center, width and height of the rectangle that gives `polygon`."""
    points = polygon @ [1, 1j]
    is_column = len(text) > 1 and abs(points[-1] - points[0]) > 1.5 * abs(points[1] - points[0])
    if is_column and len(points) == 4 and UNSPACED.search(text):
        points = np.roll(points, -1)
    top, bottom = points[: len(points) // 2], points[len(points) // 2 :][::-1]
    centerline, normals = (top + bottom) / 2, bottom - top + 1e-6j
    sweep = np.angle(normals[1:] / normals[:-1]).sum()
    width, height = np.abs(np.diff(centerline)).sum(), abs(normals[0])
    radius = width / sweep if abs(sweep) > 0.02 else 0
    middle = slice((len(top) - 1) // 2, len(top) // 2 + 1)
    rotation = np.exp(1j * np.angle(normals[middle].sum() * -1j))
    return Warp(0, radius, rotation), centerline[middle].mean(), width, height
