"""A small convolutional network that classifies the rotation of the glyphs in a crop."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from ctbd_mm.linker.model.layers import get_linear_shapes
from ctbd_mm.linker.model.ops import Ops, Shapes, Tensor, Window
from ctbd_mm.linker.model.runtime import Runtime
from ctbd_mm.linker.model.weights import BUNDLED_WEIGHTS, read_weights

GLYPH_WEIGHTS = BUNDLED_WEIGHTS.with_name('glyphs.safetensors')
# The scripts of the training data, by the first word of their letters' Unicode names.
_TRAINED_SCRIPTS = re.compile(
    'LATIN|FULLWIDTH|CJK|HIRAGANA|KATAKANA|HANGUL|CYRILLIC|GREEK|ARABIC|HEBREW|DEVANAGARI|THAI|'
    'ETHIOPIC|BENGALI|TIBETAN|CHEROKEE|THAANA|GUJARATI|ARMENIAN|CANADIAN|GEORGIAN|KHMER|KANNADA|'
    'LAO|MALAYALAM|MYANMAR|ORIYA|GURMUKHI|SINHALA|SYRIAC|TAMIL|TELUGU'
)
_LAYERS = (
    (16, Window(4, 4, stride=2, padding=1)),
    (24, Window(4, 4, stride=2, padding=1)),
    (32, Window(3, 3, padding=1)),
    (64, Window(6, 3)),
    (64, Window(1, 3)),
)


def score_glyphs(ops: Ops, crops: Tensor) -> Tensor:
    """Map (N, 1, rows, columns) crops to (N, 4) logits of 0 to 3 clockwise quarter turns."""
    for index, (_, window) in enumerate(_LAYERS):
        crops = ops.relu(ops.convolve(f'layers.{index}', crops, window))
    return ops.linear('quarters', ops.pool(crops))


def get_glyph_shapes() -> Shapes:
    shapes: Shapes = {}
    inputs = 1
    for index, (width, window) in enumerate(_LAYERS):
        shapes |= get_linear_shapes(f'layers.{index}', inputs * window.rows * window.columns, width)
        inputs = width
    return shapes | get_linear_shapes('quarters', inputs, 4)


def is_supported_script(texts: Sequence[str]) -> bool:
    """Return whether most `texts` are in a trained script. On others the network is unreliable."""
    letters = [text[0] for text in texts if text[:1].isalpha()]
    unsupported = {c for c in set(letters) if not _TRAINED_SCRIPTS.match(unicodedata.name(c, ''))}
    return 2 * sum(map(unsupported.__contains__, letters)) <= len(letters)


@cache
def load_glyph_network() -> Runtime:
    return Runtime(read_weights(GLYPH_WEIGHTS))
