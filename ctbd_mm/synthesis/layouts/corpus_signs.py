"""Lay out the signs of the model-written corpus as stacks of lines, arcs and badges."""

import math
import re
from dataclasses import dataclass

from ctbd_mm.synthesis.layouts.builder import LayoutBuilder, Style
from ctbd_mm.synthesis.sign_texts import LineShape, SignBlock, SignLine, load_signs

_PUNCTUATION = re.compile(r'[^\w]')
_CURVATURE_SIGNS = {'straight': 0, 'upper_arc': 1, 'lower_arc': -1}


@dataclass
class _Line:
    words: list[str]
    style: Style
    shape: LineShape
    block: int
    hard: bool  # the link from the previous line is a hard link
    width: float = 0
    x: float = 0  # of the center
    y: float = 0  # of the center, which is the apex of an arc
    curvature: float = 0


def add_corpus_sign(builder: LayoutBuilder) -> None:
    """Add one sign of the corpus, with random typefaces, spacing and line breaks."""
    lines = _style_lines(builder, _sample_blocks(builder))
    shapes = {line.shape for line in lines}
    badge_rate = 0.7 if {'upper_arc', 'lower_arc'} <= shapes else 0.2 * ('upper_arc' in shapes)
    if builder.sample_bool(badge_rate):
        _place_badge(builder, lines)
    else:
        _place_stack(builder, lines)
    angle = builder.random.gauss(0, 0.07 if builder.sample_bool(0.9) else 0.5)
    cos, sin = math.cos(angle), math.sin(angle)
    for index, line in enumerate(lines):
        position = line.x * cos - line.y * sin, line.x * sin + line.y * cos
        builder.pose = (*position, angle, line.curvature)
        join = index > 0 and lines[index - 1].block == line.block
        builder.write_block(
            line.words, 0, -line.style.size / 2, line.style, align='center', join=join
        )


def _sample_blocks(builder: LayoutBuilder) -> list[SignBlock]:
    """Sample a sign. Blocks are dropped and borrowed at random, against memorizing whole signs."""
    random, signs = builder.random, load_signs()
    blocks = list(random.choice(signs))
    if builder.sample_bool(0.35):
        blocks = [block for block in blocks if builder.sample_bool(0.65)] or blocks[:1]
    while builder.sample_bool(0.25):
        blocks.insert(random.randint(0, len(blocks)), random.choice(random.choice(signs)))
    return [_rewrap_block(builder, block) for block in blocks]


def _rewrap_block(builder: LayoutBuilder, block: SignBlock) -> SignBlock:
    """Break some lines in two, and merge some with the next line."""
    lines: list[SignLine] = []
    for line in block:
        if len(line.words) > 1 and builder.sample_bool(min(0.08 * len(line.words), 0.45)):
            cut = builder.random.randrange(1, len(line.words))
            size = min(max(line.size + builder.random.choice([-1, 0, 0, 0, 0, 1]), 1), 4)
            shape = line.shape if builder.sample_bool(0.5) else 'straight'
            lines.append(line._replace(words=line.words[:cut], hard=False))
            lines.append(SignLine(line.words[cut:], size, shape, line.hard))
        elif lines and not lines[-1].hard and builder.sample_bool(0.1):
            lines[-1] = lines[-1]._replace(words=lines[-1].words + line.words, hard=line.hard)
        else:
            lines.append(line)
    return tuple(lines)


def _style_lines(builder: LayoutBuilder, blocks: list[SignBlock]) -> list[_Line]:
    random, base = builder.random, builder.sample_display_style()
    size_ratio, change_rate = builder.sample_log_uniform(1.15, 1.7), random.uniform(0.1, 1)
    # Word-level annotations and detectors often omit punctuation.
    strip_punctuation = builder.sample_bool(0.6)
    lines = []
    for index, block in enumerate(blocks):
        style, previous = base, None
        for line in block:
            boundary_weight = 1 if previous is None else 0.8 if previous.hard else 0.12
            if previous is not None and previous.size != line.size:
                boundary_weight = max(boundary_weight, 0.45)
            if builder.sample_bool(change_rate * boundary_weight):
                style = builder.sample_related_style(base)
                if builder.sample_bool(0.3):
                    style = style.replace(background=builder.sample_color())
            words = list(line.words)
            if strip_punctuation:
                words = [_PUNCTUATION.sub('', word) for word in words]
                words = list(filter(None, words)) or list(line.words)
            scale = size_ratio ** (line.size - 2) * math.exp(random.gauss(0, 0.07))
            line_style = style.scale(scale).replace(capitals=False)
            if style.capitals and builder.sample_bool(0.6):
                words = [word.upper() for word in words]
            hard = previous is not None and previous.hard
            width = builder.measure_width(words, line_style)
            lines.append(_Line(words, line_style, line.shape, index, hard, width))
            previous = line
    if builder.sample_bool(0.15):  # lines scaled toward one width
        target = max(each.width for each in lines)
        for each in lines:
            _scale_line(each, min(target / each.width, 2))
    if builder.sample_bool(0.3):
        lines[0].shape = 'upper_arc'
        if len(lines) > 1 and builder.sample_bool(0.4):
            lines[-1].shape = 'lower_arc'
    return lines


def _scale_line(line: _Line, factor: float) -> None:
    line.style, line.width = line.style.scale(factor), line.width * factor


def _place_stack(builder: LayoutBuilder, lines: list[_Line]) -> float:
    """Place lines from y = 0 downward, and return the bottom edge."""
    random = builder.random
    alignment = random.choices([0, 0.5, -0.5], [15, 4, 1])[0]
    stagger = random.choice([0.05, 0.05, 0.3, 1])
    leading = builder.sample_log_uniform(0.03, 0.6)
    separation = leading * builder.sample_log_uniform(0.9, 3) + builder.sample_log_uniform(
        0.02, 0.7
    )
    shared_curvature = random.gauss(0.02, 0.04) if builder.sample_bool(0.15) else 0
    bottom, previous = 0.0, None
    for line in lines:
        size = line.style.size
        line.x = alignment * line.width + random.gauss(0, stagger)
        sweep = _CURVATURE_SIGNS[line.shape] * builder.sample_log_uniform(0.4, 2.4)
        curvature = sweep / line.width or shared_curvature
        if previous and previous.curvature * curvature > 0 and builder.sample_bool(0.7):
            curvature = previous.curvature
        limit = min(0.4 / size, 3 / line.width)
        line.curvature = min(max(curvature, -limit), limit)
        if previous is not None:
            if _place_beside(builder, previous, line):
                bottom, previous = max(bottom, line.y + size / 2), line
                continue
            same_block = previous.block == line.block
            gap = separation if not same_block else (leading + separation * line.hard) / 1.5
            gap *= math.exp(random.gauss(0, 0.3))
            if builder.sample_bool(0.06 if same_block else 0.25):  # a logo or an illustration
                gap += builder.sample_log_uniform(0.8, 5)
            bottom += gap * math.sqrt(size * previous.style.size)
            # Keep the ends of an arc clear of the adjacent line.
            overlap = min(previous.width, line.width) / 2
            sags = [_compute_sag(each.curvature, overlap) for each in (previous, line)]
            bottom += max(sags[0] - sags[1], 0) * random.uniform(0.8, 1.3)
        line.y, previous = bottom + size / 2, line
        bottom += size
    return bottom


def _compute_sag(curvature: float, distance: float) -> float:
    """Return how far below its apex an arc lies at an arc length of `distance`."""
    return curvature and (1 - math.cos(curvature * distance)) / curvature


def _place_beside(builder: LayoutBuilder, previous: _Line, line: _Line) -> bool:
    """Occasionally place a short straight `line` to the right of `previous`."""
    if previous.curvature or line.curvature or len(previous.words) + len(line.words) > 6:
        return False
    same_block = previous.block == line.block
    if not builder.sample_bool(0.06 if same_block else 0.14):
        return False
    size = min(previous.style.size, line.style.size)
    gap = size * builder.sample_log_uniform(*((0.3, 2.5) if same_block else (0.8, 8)))
    previous.x -= (line.width + gap) / 2
    line.x = previous.x + (previous.width + line.width) / 2 + gap
    offset = (previous.style.size - line.style.size) / 2 * builder.random.choice([0, 1])
    line.y = previous.y + offset
    return True


def _place_badge(builder: LayoutBuilder, lines: list[_Line]) -> None:
    """Place the arcs on the rim of a circle, and stack the straight lines inside it."""
    random = builder.random
    arcs = [line for line in lines if line.shape != 'straight']
    if builder.sample_bool(0.5):
        for line in arcs:
            _scale_line(line, arcs[0].style.size / line.style.size)
    rim_height = max(line.style.size for line in arcs)
    radius = max(max(line.width for line in arcs) / random.uniform(1.2, 3), 2.5 * rim_height)
    for shape, side in ('upper_arc', 1), ('lower_arc', -1):
        rings = [line for line in arcs if line.shape == shape]
        # The reading order runs inward at the top and outward at the bottom.
        ring_radius = radius
        for line in rings[::-side]:
            line.y, line.curvature = -side * ring_radius, side / ring_radius
            ring_radius += rim_height * random.uniform(1.1, 1.5)
    if inner := [line for line in lines if line.shape == 'straight']:
        height = _place_stack(builder, inner)
        extent = max(2 * abs(line.x) + line.width for line in inner)
        diameter = 2 * radius - 1.5 * rim_height
        scale = min(diameter * random.uniform(0.75, 1.1) / math.hypot(extent, height), 1.5)
        shift = random.uniform(-0.4, 0.4) * max(diameter - height * scale, 0) * random.random()
        for line in inner:
            _scale_line(line, scale)
            line.x, line.y = line.x * scale, (line.y - height / 2) * scale + shift
            line.curvature /= scale
