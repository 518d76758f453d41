"""Invented text with the word lengths, function words and punctuation of several languages."""

from random import Random

from ctbd_mm.layout.lexicon import KEYWORDS

# Language -> consonants, vowels, function words, and the words for a figure, a table and a page.
_LANGUAGES = {
    'en': (
        't n s r l d c m p f g b v st th pr nt',
        'e e a i o u ea io',
        'the the the of of and and to in a is that for with as by on are was from this be it not',
        'Figure Table Page',
    ),
    'es': (
        't n s r l d c m p b g v nt pr ci',
        'a a e e o o i u ó í ie',
        'de de de la la el que que en y los del las por para con una se no al su',
        'Figura Tabla Página',
    ),
    'fr': (
        't n s r l d c m p v ch qu nt',
        'e e a i o u é ou ai',
        'de de la le et les des en un du une que est pour dans à qui par',
        'Figure Tableau Page',
    ),
    'de': (
        't n s r l d g m b h k w z sch ch ng st',
        'e e e a i u o ei ü ä',
        'der die und in den von zu das mit sich des auf für ist im dem nicht ein eine',
        'Abbildung Tabelle Seite',
    ),
    'ru': (
        'т н с р л в к м д п ст пр',
        'о о е а и у ы я',
        'и в не на с что по к из для от как',
        'Рисунок Таблица Страница',
    ),
    'ar': ('ل م ن ر ت ب د ع س ف ق ك', 'ا ي و ه', 'في من على أن إلى عن مع', 'شكل جدول صفحة'),
}
LANGUAGE_WEIGHTS = {'en': 12, 'es': 4, 'fr': 1, 'de': 1.5, 'ru': 1, 'ar': 0.6}
_ASIDES = ('(W et al., 20##)', '[#]', '[##, ##]', '##%', '#.#', '20##', '(w w)', '“w w”', 'W W')
_ROMAN_NUMERALS = ('I', 'II', 'III', 'IV', 'V', 'VI', 'VII', 'VIII', 'IX', 'X', 'XI', 'XII')


def format_counter(pattern: str, number: int) -> str:
    """Replace the first `1`, `a`, `A`, `i` or `I` in `pattern` with `number` in that notation."""
    roman, letter = _ROMAN_NUMERALS[(number - 1) % 12], chr(ord('a') + (number - 1) % 26)
    notations = {'1': str(number), 'a': letter, 'A': letter.upper(), 'i': roman.lower(), 'I': roman}
    symbol = next((character for character in pattern if character in notations), None)
    return pattern if symbol is None else pattern.replace(symbol, notations[symbol], 1)


class TextSampler:
    """Samples the text of one document.

    Args:
        random: The source of randomness.
        language: A key of `LANGUAGE_WEIGHTS`.
    """

    def __init__(self, random: Random, language: str) -> None:
        self.random = random
        consonants, vowels, self.function_words, labels = map(str.split, _LANGUAGES[language])
        self.figure_label, self.table_label, self.page_label = labels
        self.capital_rate = 0.3 if language == 'de' else random.choice([0.03, 0.08, 0.2])
        self.words = [
            ''.join(
                random.choice(consonants) + random.choice(vowels)
                for _ in range(random.choice([1, 2, 2, 2, 3, 3, 4]))
            )
            + random.choice(['', *consonants[:5]])
            for _ in range(400)
        ]

    def fill_pattern(self, pattern: str) -> str:
        """Replace `w` with a word, `W` with a capitalized word and `#` with a digit."""
        choose = self.random.choice
        samplers = {
            'w': lambda: choose(self.words),
            'W': lambda: choose(self.words).capitalize(),
            '#': lambda: choose('0112234567890'),
        }
        return ''.join(samplers[symbol]() if symbol in samplers else symbol for symbol in pattern)

    def sample_keyword(self, keyword_class: str) -> str:
        return self.random.choice(KEYWORDS[keyword_class]).capitalize()

    def sample_phrase(self, min_words: int, max_words: int, case: str = 'sentence') -> str:
        """Return words without punctuation, in `sentence`, `title`, `upper` or `lower` case."""
        random = self.random
        word_count = round(random.triangular(min_words - 0.49, max_words + 0.49, min_words))
        words = []
        for index in range(word_count):
            if index < word_count - 1 and random.random() < (0.38 if index else 0.2):
                words.append(random.choice(self.function_words))
            else:
                is_capital = case == 'title' or random.random() < self.capital_rate
                words.append(self.fill_pattern('W' if is_capital else 'w'))
        phrase = ' '.join(words)
        if case == 'lower':
            return phrase[0].lower() + phrase[1:]
        return phrase.upper() if case == 'upper' else phrase[0].upper() + phrase[1:]

    def sample_sentence(self) -> str:
        random = self.random
        parts = [self.sample_phrase(4, 18)]
        for _ in range(random.choice([0, 0, 1, 1, 2])):
            aside = ' ' + self.fill_pattern(random.choice(_ASIDES))
            parts += [
                random.choice([',', ',', ',', aside]),
                ' ',
                self.sample_phrase(3, 12, 'lower'),
            ]
        return ''.join(parts) + random.choice('.' * 30 + '?')

    def sample_prose(self, min_sentences: int, max_sentences: int) -> str:
        sentence_count = self.random.randint(min_sentences, max_sentences)
        return ' '.join(self.sample_sentence() for _ in range(sentence_count))

    def sample_citation(self) -> str:
        authors = self.fill_pattern(
            self.random.choice(['W, W', 'W W and W W', 'W et al', 'W v. W'])
        )
        tail = self.random.choice(
            [' (20##). W W, ##(#), ##–##.', '. W: W, 19##, p. ##.', ', 20##.']
        )
        return f'{authors}. {self.sample_phrase(3, 14)}{self.fill_pattern(tail)}'

    def sample_url(self) -> str:
        return 'https://' + self.fill_pattern('w.org/w/w-w-20##')
