"""The scripts that the built-in recognizer lacks, and Tesseract's models for them."""

from typing import NamedTuple


class Script(NamedTuple):
    """A writing system.

    Args:
        name: The name of Tesseract's script model.
        code: The suffix of its Debian package, `tesseract-ocr-script-CODE`.
        languages: Tesseract's language models for it.
        right_to_left: Its reading direction.
    """

    name: str
    code: str
    languages: tuple[str, ...]
    right_to_left: bool = False


SCRIPTS = {
    script.name: script
    for script in [
        Script('Arabic', 'arab', ('ara', 'fas', 'urd', 'pus', 'snd', 'uig'), right_to_left=True),
        Script('Armenian', 'armn', ('hye',)),
        Script('Bengali', 'beng', ('ben', 'asm')),
        Script(
            'Cyrillic',
            'cyrl',
            ('rus', 'ukr', 'bul', 'srp', 'bel', 'mkd', 'kaz', 'kir', 'mon', 'tgk', 'tat'),
        ),
        Script('Devanagari', 'deva', ('hin', 'mar', 'nep', 'san')),
        Script('Ethiopic', 'ethi', ('amh', 'tir')),
        Script('Georgian', 'geor', ('kat',)),
        Script('Greek', 'grek', ('ell', 'grc')),
        Script('Gujarati', 'gujr', ('guj',)),
        Script('Gurmukhi', 'guru', ('pan',)),
        Script('Hangul', 'hang', ('kor',)),
        Script('Hebrew', 'hebr', ('heb', 'yid'), right_to_left=True),
        Script('Kannada', 'knda', ('kan',)),
        Script('Khmer', 'khmr', ('khm',)),
        Script('Lao', 'laoo', ('lao',)),
        Script('Malayalam', 'mlym', ('mal',)),
        Script('Myanmar', 'mymr', ('mya',)),
        Script('Oriya', 'orya', ('ori',)),
        Script('Sinhala', 'sinh', ('sin',)),
        Script('Tamil', 'taml', ('tam',)),
        Script('Telugu', 'telu', ('tel',)),
        Script('Thai', 'thai', ('tha',)),
        Script('Tibetan', 'tibt', ('bod', 'dzo')),
        Script('Vietnamese', 'viet', ('vie',)),
    ]
}
LATIN_LIKE_SCRIPTS = 'Cyrillic', 'Greek', 'Vietnamese'
# The built-in recognizer drops these, or mistakes them for letters.
CURRENCY_SIGNS = '₹₽₩₪₫₴₺₱฿₦₸₡₭₮₼₿'

# The script classifier's classes. `BUILT_IN` is Latin, Chinese, Japanese, digits and symbols.
BUILT_IN, SPACE, UPSIDE_DOWN, ICON = 'built_in', 'space', 'upside_down', 'icon'
CLASSES = (BUILT_IN, SPACE, UPSIDE_DOWN, ICON, *SCRIPTS, *CURRENCY_SIGNS)
