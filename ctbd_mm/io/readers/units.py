"""The checks that every reader's units pass on their way into a Page."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import MAX_COORDINATE, MAX_UNITS, parse_polygons
from ctbd_mm.structures.page import Page, Unit, flatten_blocks


@contextmanager
def report_malformed_input(format_name: str) -> Iterator[None]:
    """Report a missing or mistyped field as a fault of the input."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f'malformed {format_name}: {error} is missing') from None
    except RecursionError:
        raise InputError(f'malformed {format_name}: nested too deeply') from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise InputError(f'malformed {format_name}: {error!s:.200}') from None


def check_count(count: int) -> None:
    """Reject a page as soon as it is known to be too large, before the rest is read."""
    if count > MAX_UNITS:
        raise InputError(f'too many units on one page: the limit is {MAX_UNITS:,}')


def get_flag(record: Mapping[str, Any], name: str, default: bool = False) -> bool:
    """Return a boolean field. The string "false" would otherwise count as true."""
    value = record.get(name, default)
    if value not in (True, False):
        raise InputError(f'{name} is {value!r:.40}, not true or false')
    return bool(value)


def make_page(
    units: Iterable[Unit], image_path: Any = None, size: Any = None, angle: Any = None
) -> Page:
    """Return a validated page. It has scores if every unit has one.

    Args:
        units: At most `MAX_UNITS`; units with an equal `line` form one of the engine's lines.
        image_path: The image that the result names, if any.
        size: The page's width and height, as numbers or strings, if stated.
        angle: Degrees by which the text is rotated clockwise, if stated.
    """
    units = list(islice(units, MAX_UNITS + 1))
    check_count(len(units))
    polygons = parse_polygons([unit.polygon for unit in units])
    lines: dict[Hashable, list[int]] = {}
    for index, unit in enumerate(units):
        if unit.line is not None:
            lines.setdefault(unit.line, []).append(index)
        if not isinstance(unit.text, str | None):
            raise InputError(f'unit {index}: the text is {type(unit.text).__name__}, not a string')
    has_scores = all(unit.score is not None for unit in units)
    return Page(
        polygons,
        texts=[unit.text or '' for unit in units],
        scores=[_parse_score(*item) for item in enumerate(units)] if has_scores else None,
        image_path=image_path if image_path and isinstance(image_path, str) else None,
        size=_parse_size(size),
        # Lines of one unit each say nothing.
        lines=list(lines.values()) if any(len(line) > 1 for line in lines.values()) else None,
        angle=_parse_angle(angle),
    )


def zip_units(
    polygons: Sequence[Any], texts: Sequence[Any] | None, scores: Sequence[Any] | None
) -> list[Unit]:
    """Units from parallel lists, which must be equally long."""
    columns = []
    for name, column in ('texts', texts), ('scores', scores):
        if isinstance(column, str):
            raise InputError(f'the {name} are one string, not a list')
        if column is not None and len(column) != len(polygons):
            raise InputError(f'{len(polygons)} polygons but {len(column)} {name}')
        columns.append([None] * len(polygons) if column is None else column)
    return [
        Unit(polygon, text, score=score)
        for polygon, text, score in zip(polygons, *columns, strict=True)
    ]


def build_grouped_page(
    blocks: Iterable[Iterable[Unit]],
    ignored: Iterable[Unit] = (),
    image_path: Any = None,
    size: Any = None,
    angle: Any = None,
) -> Page:
    """Return a validated page from blocks of units in reading order. Empty blocks are dropped."""
    units, chains = flatten_blocks(blocks)
    return replace(make_page([*units, *ignored], image_path, size, angle), chains=chains)


def find_most_common_angle(angles: Iterable[float | None]) -> float | None:
    """Return the page's angle, from one for each unit."""
    return next((angle for angle, _ in Counter(angles).most_common(1)), None)


def infer_page_angle(page: Page) -> Page:
    """For engines whose quads start at a word's own top left: the angle that most words share."""
    edges = np.array([quad[1] - quad[0] for quad in page.polygons if len(quad) == 4]).reshape(-1, 2)
    directions = edges @ np.array([1, 1j])
    if abs(directions.sum()) <= 0.7 * np.abs(directions).sum():
        return page
    return replace(page, angle=round(float(np.angle(directions.sum(), deg=True)), 1) % 360)


def make_box(left: Any, top: Any, width: Any, height: Any) -> list[tuple[float, float]]:
    """Two opposite corners from one and a size, given as numbers or strings."""
    x, y = float(left), float(top)
    return [(x, y), (x + float(width), y + float(height))]


def _parse_score(index: int, unit: Unit) -> float:
    score = float(unit.score)
    if math.isfinite(score):
        return score
    if unit.text == '':  # MMOCR takes the mean over no characters
        return 0.0
    raise InputError(f'unit {index}: the score is NaN or infinite')


def _parse_angle(angle: Any) -> float | None:
    if angle is None:
        return None
    if not math.isfinite(float(angle)):
        raise InputError('the angle of the page is NaN or infinite')
    return float(angle) % 360


def _parse_size(size: Any) -> tuple[int, int] | None:
    if size is None or any(side is None for side in size):
        return None
    width, height = map(float, size)
    if not (0 <= width <= MAX_COORDINATE and 0 <= height <= MAX_COORDINATE):
        raise InputError(f'a page cannot be {width:g} x {height:g} pixels')
    return (math.ceil(width), math.ceil(height)) if width and height else None
