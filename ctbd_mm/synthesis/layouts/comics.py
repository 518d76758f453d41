"""Comic pages: balloons in panels, and panels in tiers.

A page is planned from the left. Manga is its mirror image, with the lines standing upright.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

from ctbd_mm.synthesis.layouts.builder import LayoutBuilder, Style

Box = tuple[float, float, float, float]  # left, top, right, bottom


def add_comic(builder: LayoutBuilder) -> None:
    style = builder.sample_print_style().replace(
        capitals=builder.sample_bool(0.7), pitch=builder.sample_log_uniform(1, 1.35)
    )
    for panel in _generate_panels(builder, builder.sample_log_uniform(45, 80)):
        speeches = [
            builder.phrases.generate_sentence(int(builder.sample_log_uniform(1, 16)), '..!!?')
            for _ in _sample_speakers(builder)
        ]
        spans = [builder.measure_width(words, style) for words in speeches]
        widths = [max(math.sqrt(span * builder.random.uniform(1.5, 3)), 5) for span in spans]
        sizes = [
            (width, (span / width + 1.2) * style.leading)
            for span, width in zip(spans, widths, strict=True)
        ]
        for index, x, y in _position_balloons(builder, panel, sizes):
            builder.write_block(
                speeches[index], x + widths[index] / 2, y, style, widths[index], 'center'
            )
    if not len(builder):
        add_comic(builder)


def add_manga(builder: LayoutBuilder) -> None:
    random, base = builder.random, builder.sample_print_style()
    builder.tight_boxes, builder.pose = False, (0, 0, math.pi / 2, 0)
    pitch, characters = (
        builder.sample_log_uniform(1.1, 1.7),
        not builder.whole_lines and builder.sample_bool(0.3),
    )
    padding_scale = (
        builder.sample_log_uniform(1, 1.7) if builder.sample_bool(0.7) else 1
    )  # detectors pad their lines
    for panel in _generate_panels(builder, builder.sample_log_uniform(28, 55)):
        speeches = [_generate_speech(builder) for _ in _sample_speakers(builder)]
        scales = [
            builder.sample_log_uniform(0.7, 2) if builder.sample_bool(0.25) else 1 for _ in speeches
        ]
        sizes = [
            (scale * pitch * len(lines), scale * max(map(len, lines)))
            for lines, scale in zip(speeches, scales, strict=True)
        ]
        for index, x, y in _position_balloons(builder, panel, sizes):
            style = base.scale(scales[index])
            builder.chains.append([])
            for number, line in enumerate(speeches[index]):
                across = x + number * pitch * style.size
                if characters:
                    for rank, character in enumerate(line):
                        top = y + rank * style.size
                        builder.add_unit(character, top, across, top + 0.93 * style.size, style)
                else:
                    pad = (padding_scale - 1) / 2 * random.uniform(0.5, 1.3)
                    _add_padded_line(builder, line, y, across, pad, style)
    if not len(builder):
        add_manga(builder)


def _add_padded_line(
    builder: LayoutBuilder, text: str, start: float, across: float, pad: float, style: Style
) -> None:
    margin = pad * style.size
    end = start + len(text) * style.size + margin / 2
    builder.add_unit(text, start - margin / 2, across - margin, end, style.scale(1 + 2 * pad))


def _generate_speech(builder: LayoutBuilder) -> list[str]:
    random, max_length = builder.random, builder.random.randint(3, 10)
    count = random.choices([1, 2, 3, 4, 5], [30, 33, 24, 10, 3])[0]
    lines = [
        builder.phrases.generate_han(random.randint(2, max_length), 0.65) for _ in range(count)
    ]
    lines[-1] += random.choice(['', '', '', '！', '？', '…', '!?', '。'])
    return lines


def _sample_speakers(builder: LayoutBuilder) -> range:
    return range(builder.random.choices([0, 1, 2, 3, 4], [15, 38, 33, 11, 3])[0])


def _split_interval(
    builder: LayoutBuilder, low: float, high: float, count: int
) -> list[tuple[float, float]]:
    ratios = [0.0]
    for _ in range(count):
        ratios.append(ratios[-1] + builder.sample_log_uniform(1, 2.3))
    return list(pairwise(low + (high - low) * ratio / ratios[-1] for ratio in ratios))


def _generate_panels(builder: LayoutBuilder, width: float) -> Iterator[Box]:
    random = builder.random
    tiers = random.choices([1, 2, 3, 4], [3, 30, 52, 15])[0]
    for top, bottom in _split_interval(builder, 0, width * random.uniform(1.2, 1.55), tiers):
        count = random.choices([1, 2, 3], [36, 50, 14])[0]
        for left, right in _split_interval(builder, 0, width, count):
            stacked = count > 1 and bottom - top > 0.5 * width and builder.sample_bool(0.25)
            for upper, lower in _split_interval(builder, top, bottom, 1 + stacked):
                yield left + 0.7, upper + 1.2, right - 0.7, lower - 1.2


def _position_balloons(
    builder: LayoutBuilder, panel: Box, sizes: list[tuple[float, float]]
) -> Iterator[tuple[int, float, float]]:
    """Yield the number and the corner of each balloon that fits, across the panel and down it."""
    random, (left, top, right, bottom) = builder.random, panel
    occupied: list[Box] = []
    # Balloons keep to the sides and the top, and leave the middle to the image.
    across = sorted(random.betavariate(0.45, 0.45) for _ in sizes)
    down = [random.betavariate(0.6, 1.2) for _ in sizes]
    if builder.sample_bool(0.6):
        down.sort()
    for index, (width, height) in enumerate(sizes):
        x = left + across[index] * max(right - left - width, 0)
        y = top + down[index] * max(bottom - top - height, 0)
        if occupied and builder.sample_bool(0.25):  # a second lobe of the same balloon
            x, y = (
                occupied[-1][2] + builder.sample_log_uniform(0.5, 2),
                occupied[-1][1] + random.uniform(0.8, 5),
            )
        clear = all(
            x > box[2] + 0.45 or y > box[3] + 0.8 or (y + height < box[1] - 0.8 and x > box[2] - 1)
            for box in occupied
        )
        if clear and x + width < right + 0.5 and y + height < bottom + 1:
            occupied.append((x, y, x + width, y + height))
            yield index, x, y
