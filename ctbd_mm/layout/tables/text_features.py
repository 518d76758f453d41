"""What a segment's text says about its being a cell: character classes and a few patterns."""

import re
import unicodedata

import numpy as np

(
    UPPER,
    LOWER,
    DIGIT,
    SPACE,
    PERIOD,
    COMMA,
    COLON,
    DASH,
    OPENING,
    CLOSING,
    CURRENCY,
    PERCENT,
    BULLET,
    OTHER,
    CASELESS,
    RIGHT_TO_LEFT,
    IDEOGRAPH,
) = range(17)
CLASS_COUNT = 17
_PUNCTUATION = {
    PERIOD: '.!?。…',
    COMMA: ',;，、；',
    COLON: ':：',
    PERCENT: '%',
    BULLET: '•·▪●○■□◦➢►*',
}
_CATEGORIES = {
    'Lu': UPPER,
    'Ll': LOWER,
    'Nd': DIGIT,
    'Zs': SPACE,
    'Pd': DASH,
    'Ps': OPENING,
    'Pe': CLOSING,
    'Sc': CURRENCY,
    'Co': BULLET,  # symbol fonts map their bullets to the private use area
}
_PATTERN = re.compile(
    r'(?P<integer>\d{1,4}$)'
    r'|(?P<price>[^\w\s]{0,2} ?\d[\d,. ]{0,9}(?:[.,]\d\d|(?= ?[€£$円元]))(?: ?[^\d\s%]{1,3})?$)'
    r'|(?P<enumerator>[(\[]?(?:\d{1,2}(?:\.\d{1,2})*|[a-zA-Z]|[ivxIVX]{2,4})[.)\]](?: |$))'
    r'|(?P<caption>(?i:tab(?:le|la|elle|leau|\.)|fig(?:ure|ura|\.)|[表图]) ?[\dIVXAS]'
    r'|(?i:sources?|notes?) ?:)'
)
_FUNCTION_WORDS = 'the of and to in a for with by or on per from de la und &'
_FUNCTION_WORD_SUFFIXES = tuple(f' {word}' for word in _FUNCTION_WORDS.split())
TEXT_FEATURE_COUNT = 2 * (CASELESS + 1) + 12


class _CharacterClasses(dict[int, int]):
    """A `str.translate` table from code points to classes, filled on demand."""

    def __missing__(self, code: int) -> int:
        character = chr(code)
        category = unicodedata.category(character)
        value = _CATEGORIES.get(category, CASELESS if category[0] in 'LM' else OTHER)
        if value == CASELESS and unicodedata.bidirectional(character) in ('R', 'AL'):
            value = RIGHT_TO_LEFT
        elif value == CASELESS and unicodedata.east_asian_width(character) == 'W':
            value = IDEOGRAPH
        self[code] = value
        return value


_CLASSES = _CharacterClasses(
    {ord(character): value for value, group in _PUNCTUATION.items() for character in group}
)


def classify_characters(text: str) -> np.ndarray:
    """Return the class of each character."""
    return np.frombuffer(text.translate(_CLASSES).encode('ascii'), np.uint8)


def extract_text_features(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, `TEXT_FEATURE_COUNT`) features, and each text's integer value or NaN."""
    texts = [text or ' ' for text in texts]
    count = len(texts)
    lengths = np.fromiter(map(len, texts), np.int64, count)
    classes = np.minimum(classify_characters(''.join(texts)), CASELESS)
    stops, ids, size = lengths.cumsum(), np.arange(count), CASELESS + 1
    keys = ids.repeat(lengths) * size + classes
    histograms = np.bincount(keys, minlength=count * size).reshape(count, size)

    features = np.zeros((count, TEXT_FEATURE_COUNT), np.float32)
    features[ids, classes[stops - lengths]] = 1
    features[ids, size + classes[stops - 1]] = 1
    rest = features[:, 2 * size :]
    rest[:, :5] = histograms[:, [UPPER, LOWER, DIGIT, PERIOD, OTHER]] / lengths[:, None]
    rest[:, 5] = np.log(lengths) / 2
    rest[:, 6] = np.log1p(histograms[:, SPACE]) / 2
    rest[:, 7] = [text.endswith(_FUNCTION_WORD_SUFFIXES) for text in texts]
    groups = np.array([match.lastindex if match else 0 for match in map(_PATTERN.match, texts)])
    rest[:, 8:] = groups[:, None] == np.arange(1, 5)
    values = np.full(count, np.nan)
    integers = (groups == 1).nonzero()[0]
    values[integers] = [int(texts[index]) for index in integers]
    return features, values
