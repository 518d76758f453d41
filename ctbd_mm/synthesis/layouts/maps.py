"""Map labels: crowded place names, and names spread along rivers, streets and regions."""

import cmath
import math

from ctbd_mm.synthesis.layouts.builder import LayoutBuilder, Style

_STREET_SUFFIXES = 'St.', 'St.', 'St.', 'Ave.', 'Ave', 'Av.', 'Dr.', 'Rd.', 'Pl.', 'Road', 'Drive'


def add_map_tile(builder: LayoutBuilder) -> None:
    random, phrases = builder.random, builder.phrases
    builder.tight_boxes = False
    count = random.randint(25, 80)
    side = math.sqrt(count * builder.sample_log_uniform(14, 90))
    tilt = random.gauss(0, 0.25) if builder.sample_bool(0.3) else 0
    grid = random.uniform(-0.8, 0.8)
    base = builder.sample_print_style().replace(
        monospaced=False, advance=random.uniform(0.42, 0.72)
    )
    base = base.replace(space=random.uniform(-0.05, 0.35), pitch=random.uniform(0.8, 1.2))
    weights = {
        'town': builder.sample_log_uniform(2, 12),
        'number': builder.sample_log_uniform(0.1, 4),
        'water': builder.sample_log_uniform(0.5, 4),
        'area': builder.sample_log_uniform(0.5, 4),
        'region': builder.sample_log_uniform(0.1, 0.8),
        'street': builder.sample_log_uniform(3, 20) if builder.sample_bool(0.25) else 0,
    }
    styles = {
        kind: base.scale(builder.sample_log_uniform(0.8, 1.2)).replace(
            capitals=builder.sample_bool(0.2)
        )
        for kind in weights
    }
    scatter = builder.sample_log_uniform(0.005, 0.08) if builder.sample_bool(0.75) else 0.4
    occupied: set[tuple[int, int]] = set()
    suffixed = builder.sample_bool(0.5)
    for kind in random.choices(list(weights), list(weights.values()), k=count):
        style = styles[kind].scale(math.exp(random.gauss(0, 0.1)))
        angle, bend, width = tilt + random.gauss(0, scatter), 0.0, math.inf
        words = [phrases.fill_digits(random.choice(['9', '99', '99', '999', 'W']))]
        if kind != 'number':
            words = _abbreviate_words(builder, phrases.generate_phrase(kind))
        if kind == 'street' and suffixed:
            words = [*phrases.generate_phrase('town'), random.choice(_STREET_SUFFIXES)]
        if kind in ('town', 'area'):
            style = (
                style.scale(builder.sample_log_uniform(1.2, 1.8))
                if builder.sample_bool(0.12)
                else style
            )
            if builder.sample_bool(0.3 if kind == 'town' else 0.5):
                width = builder.measure_width(words, style) * random.uniform(0.4, 0.8)
            elif builder.sample_bool(0.15):
                angle, bend = random.gauss(tilt, 0.5), random.gauss(0, 0.04)
        elif kind != 'number':
            style, angle, bend = _sample_feature_style(builder, kind, style, grid)
        _add_name(
            builder, words, style, angle, bend, width, side, occupied if kind != 'region' else set()
        )


def _abbreviate_words(builder: LayoutBuilder, words: list[str]) -> list[str]:
    if len(words) > 1 and builder.sample_bool(0.15):
        index = builder.random.choice([0, -1, -1])
        words[index] = words[index][: builder.random.randint(1, 3)]
    return [
        word + '.' if len(word) < 3 and word.istitle() and builder.sample_bool(0.8) else word
        for word in words
    ]


def _sample_feature_style(
    builder: LayoutBuilder, kind: str, style: Style, grid: float
) -> tuple[Style, float, float]:
    """Return the style, angle and curvature of a name that follows a feature."""
    random = builder.random
    if kind == 'region':
        style = style.scale(builder.sample_log_uniform(1.2, 3.5))
        style = style.replace(
            capitals=True,
            advance=builder.sample_log_uniform(0.7, 2.2),
            space=builder.sample_log_uniform(0.6, 4),
        )
        return style, random.gauss(0, 0.6), random.gauss(0, 0.012)
    style = style.replace(
        space=builder.sample_log_uniform(0.1, 1)
        if builder.sample_bool(0.5)
        else builder.sample_log_uniform(0.7, 7)
    )
    if kind == 'street':
        angle = grid + random.choice([0, -math.copysign(math.pi / 2, grid)]) + random.gauss(0, 0.1)
        return style, angle, 0
    return style, random.uniform(-1.7, 1.6), random.gauss(0, 0.07) / (1 + style.space / 3)


def _add_name(
    builder: LayoutBuilder,
    words: list[str],
    style: Style,
    angle: float,
    bend: float,
    width: float,
    side: float,
    occupied: set[tuple[int, int]],
) -> None:
    """Set a name where it covers little of the others, or leave it out."""
    random, span = builder.random, builder.measure_width(words, style)
    lines = min(math.ceil(span / width), len(words)) if width < span else 1
    reach = min(span, max(width, span / len(words))) / 2
    sample_points = [
        complex(u, bend * u * u / 2 + (line + 0.5) * style.leading) * cmath.exp(1j * angle)
        for line in range(lines)
        for u in range(-int(reach + 0.5), int(reach + 0.5) + 1)
    ]
    for _ in range(6):
        origin = complex(random.uniform(0, side), random.uniform(0, side))
        cells = {
            (int((origin + p).real // 1.2), int((origin + p).imag // 1.2)) for p in sample_points
        }
        if len(cells & occupied) <= (style.space > 1) * 2:
            break
    else:
        return
    occupied |= cells
    builder.pose = (origin.real, origin.imag, angle, bend)
    if lines > 1:
        align = random.choice(['center', 'center', 'left', 'right'])
        x = reach * {'center': 0, 'left': -1, 'right': 1}[align]
        builder.write_block(
            words, x, 0, style, width, align, random.gauss(0, 1) * builder.sample_bool(0.4)
        )
        return
    # A river's name wanders, and its gaps are uneven.
    x, wander = -span / 2, 0.12 * style.space * bool(bend)
    for index, word in enumerate(words):
        x = builder.write_block([word], x, random.gauss(0, abs(wander)), style, join=index > 0)[0]
        x += style.space * style.size * random.uniform(0.6, 1.4)
