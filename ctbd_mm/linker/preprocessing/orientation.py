"""Page orientation. The evidence is used in this order, and the first that decides counts.

1. The word order of the OCR engine's lines: `estimate_rotation_from_lines`.
2. The angle that the source states, in `Page.angle`.
3. The glyphs in the image: `estimate_image_angle`.
4. The texts: `rotate_sideways_pages`, then `rotate_upside_down_pages`.

Single blocks that are rotated against their page are handled in `directions`.
"""

from collections.abc import Sequence

import numpy as np

from ctbd_mm.linker.features.centerlines import Centerlines
from ctbd_mm.linker.features.glyph_crops import extract_glyph_crops, sample_crop_positions
from ctbd_mm.linker.features.nodes import NodeBatch
from ctbd_mm.linker.features.text import CHINESE_JAPANESE, RIGHT_TO_LEFT
from ctbd_mm.linker.model.glyphs import load_glyph_network, score_glyphs
from ctbd_mm.linker.model.ops import Network
from ctbd_mm.linker.model.stages import score_links
from ctbd_mm.linker.preprocessing.batch import PageBatch, Replacements, build_unit_batch
from ctbd_mm.linker.preprocessing.page import Orientation, PreprocessedPage

# Glyph logits, summed over the crops. Each crop's is clipped, so that none decides alone.
_MIN_UPRIGHT_MARGIN, _MIN_ROTATED_MARGIN, _MAX_CROP_LOGIT = 4.0, 6.0, 6.0
# A rotation also needs this ratio of the crops and this mean margin per crop: on a blank image or
# an unknown script, the network has a small but consistent bias.
_MIN_CROP_AGREEMENT, _MIN_MARGIN_PER_CROP = 0.7, 1.2
# A page is sideways if this ratio of its characters, and this many, are in vertical words.
_MIN_SIDEWAYS_RATIO, _MIN_SIDEWAYS_CHARACTERS = 0.7, 40
# A rotation by 180 degrees must raise the linker's upright logit by the first number plus the
# second divided by the character count: a few words can score better backward by chance.
_MIN_GAIN, _SHORT_TEXT_GAIN = 3.0, 200.0
# Weight of a single-character unit in that count: it shows little of its reading direction.
_SINGLE_CHARACTER_WEIGHT = 0.2
# The upright logit rarely exceeds the first number, or the second on an upside-down page.
_MAX_UPRIGHT_LOGIT, _MAX_UPSIDE_DOWN_LOGIT = 5.5, 1.5


def estimate_rotation_from_lines(
    script: int, displacements: np.ndarray, stated: int | None
) -> tuple[int | None, bool]:
    """Estimate a page's rotation from the direction in which its OCR lines list their words.

    Args:
        script: The page's majority script class, from `features.text`.
        displacements: (L,) complex vectors from each line's first word to its last.
        stated: The clockwise quarter turns that the source states, if any.

    Returns:
        The clockwise quarter turns or None, and whether the lines are in reading order.
    """
    heading = displacements.sum() * (-1 if script == RIGHT_TO_LEFT else 1)
    if abs(heading) <= 0.6 * np.abs(displacements).sum():
        return stated, True
    quarters = round(np.angle(heading) / (np.pi / 2)) % 4
    if script == CHINESE_JAPANESE:
        return quarters - quarters % 2, True
    if script == RIGHT_TO_LEFT and quarters == 2 and (stated or 0) % 4 != 2:
        return stated, False  # upside down, or listed from the left: the texts decide
    return quarters, True


def estimate_image_angle(image: np.ndarray, centerlines: Centerlines) -> float | None:
    """Return the glyphs' clockwise rotation, 0, 90, 180 or 270, or None if it is ambiguous.

    Args:
        image: An RGB array.
        centerlines: The page's units, in its pixels.
    """
    units, positions = sample_crop_positions(centerlines)
    crops, directions = extract_glyph_crops(image, centerlines[units], positions)
    # Scoring each crop at 0 and 180 degrees cancels any bias between the two.
    both = load_glyph_network().run(score_glyphs, np.concatenate([crops, crops[..., ::-1, ::-1]]))
    logits = (both[: len(crops)] + np.roll(both[len(crops) :], 2, 1)) / 2
    crop_quarters = np.angle(directions) / (np.pi / 2)
    to_image_frame = (np.arange(4) - np.rint(crop_quarters).astype(int)[:, None]) % 4
    logits = np.take_along_axis(logits - logits.max(1, keepdims=True), to_image_frame, 1)
    axis_aligned = np.abs(crop_quarters - np.rint(crop_quarters)) < 0.35
    scores = axis_aligned @ np.maximum(logits, -_MAX_CROP_LOGIT)
    runner_up, best = scores.argsort()[-2:]
    margin = scores[best] - scores[runner_up]
    if best == 0:
        return 0.0 if margin > _MIN_UPRIGHT_MARGIN else None
    agreed = np.mean(logits[:, best] > logits[:, 0]) >= _MIN_CROP_AGREEMENT
    min_margin = max(_MIN_ROTATED_MARGIN, _MIN_MARGIN_PER_CROP * np.count_nonzero(axis_aligned))
    return 90.0 * best if agreed and margin > min_margin else None


def rotate_sideways_pages(batch: PageBatch) -> Replacements:
    """Rotate by 90 degrees each page whose words are vertical, unless it is Chinese or Japanese."""
    text_features, page = batch.nodes.text_features, batch.nodes.page
    vertical = np.abs(batch.nodes.centerlines.axis.imag) > 0.85
    if not np.count_nonzero(vertical):
        return {}
    widths = text_features.widths * (text_features.widths > 3)
    sideways = np.bincount(page, widths * (vertical & (text_features.scripts != CHINESE_JAPANESE)))
    required = np.maximum(_MIN_SIDEWAYS_RATIO * np.bincount(page, widths), _MIN_SIDEWAYS_CHARACTERS)
    return {
        index: [batch.pages[index].unrotate(1, Orientation.HORIZONTAL)]
        for index in (sideways >= required).nonzero()[0].tolist()
        if batch.pages[index].orientation is Orientation.UNKNOWN
    }


def rotate_upside_down_pages(
    network: Network, batch: PageBatch, logits: np.ndarray
) -> Replacements:
    """Rotate by 180 degrees each page that `network` then scores clearly better.

    Args:
        network: The linker weights.
        batch: The pages.
        logits: (P,) upright logits of the pages in their current orientation.
    """
    thresholds = compute_rotation_thresholds(batch.pages, batch.nodes, logits)
    if not thresholds:
        return {}
    rotated = [batch.pages[index].unrotate(2, Orientation.KNOWN) for index in thresholds]
    linking = score_links(network, build_unit_batch(rotated).nodes)
    rotated_logits = network.to_numpy(linking.upright_logits)[:, 0]
    return {
        index: [page]
        for index, page, logit in zip(thresholds, rotated, rotated_logits, strict=True)
        if logit > thresholds[index]
    }


def compute_rotation_thresholds(
    pages: Sequence[PreprocessedPage], nodes: NodeBatch, logits: np.ndarray
) -> dict[int, float]:
    """Map each page that may be upside down to the logit that it must exceed when rotated."""
    widths = nodes.text_features.widths
    weighted_widths = widths * np.where(widths > 2, 1, _SINGLE_CHARACTER_WEIGHT)
    character_counts = np.bincount(nodes.page, weighted_widths).tolist()
    thresholds = {}
    for index, (page, logit) in enumerate(zip(pages, logits.tolist(), strict=True)):
        # Weights without a trained orientation head give exactly 0.
        if page.orientation is Orientation.KNOWN or not (character_counts[index] and logit):
            continue
        if page.orientation is Orientation.UNKNOWN:
            if logit >= _MAX_UPSIDE_DOWN_LOGIT:
                continue
            logit += _MIN_GAIN + _SHORT_TEXT_GAIN / character_counts[index]
        if logit < _MAX_UPRIGHT_LOGIT:
            thresholds[index] = logit
    return thresholds
