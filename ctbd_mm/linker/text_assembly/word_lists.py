"""Language identification, and pyspellchecker's word lists for languages other than English."""

import re
from collections import Counter
from collections.abc import Container
from functools import cache

LISTED_LANGUAGES = frozenset({'de', 'es', 'fr', 'it', 'nl', 'pt', 'ru'})
# The languages without a list are here so that they are not mistaken for their neighbors.
_FUNCTION_WORDS = {
    'en': 'the of and to in is a for that with on as it was are this by be at we you he she',
    'fr': (
        'le la les de des du un une et est en à au aux que qui il elle nous vous je pour '
        'dans pas ce sur avec ou son sa se ne a on'
    ),
    'es': 'el la los las de del un una y es en a al que por con para se su no lo como más',
    'pt': (
        'o a os as de do da dos das um uma e é em no na ao que por com para se não ele ela eu seu'
    ),
    'it': 'il la le lo gli i di del della un una e è in a al che per con non si da sono nel',
    'ca': 'el la els les de del un una i és en a al que per amb no es als dels',
    'ro': 'și şi în de la cu un o pe este că nu din pentru care a al se mai sunt',
    'de': (
        'der die das den dem des ein eine und ist in im zu mit für von auf nicht wir sie es an am'
    ),
    'nl': 'de het een en is in van op te dat met voor niet zijn aan er die ik we naar',
    'sv': 'och att det som en ett är i på för med av till inte den har jag vi',
    'da': 'og at det som en et er i på for med af til ikke den har jeg vi',
    'cs': 'a je se na v ve že to s z do pro jsou jako ale od který',
    'pl': 'i w na się z nie do to że jest o od po dla jak oraz przez',
    'ru': 'и в не на с что он она как по это к но из у за от для мы я вы был',
    'uk': 'і й в у не на з що він вона як це до та від для ми я був',
}
# These count when a text is too short to have function words.
_TYPICAL_LETTERS = {
    'fr': 'éèêàçùœ',
    'pt': 'ãõ',
    'es': 'ñ',
    'de': 'ßäöü',
    'ru': 'аеиоыэ',
    'uk': 'іїє',
}
_LETTERS = re.compile(r'[^\W\d_]+')


@cache
def load_word_list(language: str) -> Container[str]:
    """Return the lowercase words of one of `LISTED_LANGUAGES`, with inflections and compounds."""
    from spellchecker import SpellChecker

    return SpellChecker(language).word_frequency.dictionary


def guess_language(text: str) -> str:
    """Return the ISO 639-1 code of the lowercase `text`'s language; 'en' without any evidence."""
    counts = Counter(_LETTERS.findall(text))

    def score_language(language: str) -> tuple[int, int]:
        word_score = sum(min(counts[word], 3) for word in _FUNCTION_WORDS[language].split())
        return word_score, sum(map(text.count, _TYPICAL_LETTERS.get(language, '')))

    return max(_FUNCTION_WORDS, key=score_language)
