"""Typst source code in which the color of the text identifies its paragraph."""

import json
from random import Random

from ctbd_mm.synthesis.documents.text import LANGUAGE_WEIGHTS, TextSampler


def quote_text(text: str) -> str:
    """Return Typst markup that shows `text` literally."""
    return f'#{json.dumps(text, ensure_ascii=False)};'


def decode_paragraph_id(red: int, green: int, blue: int) -> int | None:
    """Return the id that `Markup.label` encoded as a color, or None for any other color."""
    return 256 * green + blue if red == 1 else None


class Markup:
    """The random state and the labels that the parts of one document share.

    Attributes:
        roles: The role of each paragraph id.
    """

    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.language = self.choose_weighted(LANGUAGE_WEIGHTS)
        self.text = TextSampler(self.random, self.language)
        self.roles: list[str] = []

    def label(self, role: str, body: str) -> str:
        """Return `body` as a new paragraph with this role."""
        green, blue = divmod(len(self.roles), 256)
        self.roles.append(role)
        return f'#text(fill: rgb(1, {green}, {blue}))[{body}]'

    def flip(self, probability: float) -> bool:
        """Return True with this probability."""
        return self.random.random() < probability

    def choose[T](self, *options: T) -> T:
        return self.random.choice(options)

    def choose_weighted(self, weights: dict[str, float]) -> str:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def sample_em(self, low: float, high: float) -> str:
        """Return a Typst length between `low` and `high` font sizes."""
        return f'{self.random.uniform(low, high):.2f}em'
