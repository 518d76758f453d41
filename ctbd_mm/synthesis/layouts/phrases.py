"""Synthetic text with the shape of real sentences, names, labels and values."""

import re
from functools import cache, lru_cache
from random import Random

from ctbd_mm.linker.features.lexicon import WORDS

_LETTERS = 'nowhereinamuseumcanpalgrovesbythedimkertonjasquilarmexvenorusticalenfarsonemvaric'
_LENGTHS = (2, 3, 3, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 7, 7, 7, 8, 8, 9, 9, 10, 11, 12)
# A grammar: a capital stands for a word class, and w for a synthetic word. 9 is a number.
_CLASSES = {
    'A': 'article',
    'S': 'possessive',
    'O': 'of',
    'P': 'preposition',
    'C': 'conjunction',
    'R': 'pronoun',
    'V': 'auxiliary',
    'M': 'command',
    'J': 'adjective',
    'B': 'business',
    'X': 'business_prefix',
    'L': 'company_suffix',
    'G': 'goods',
    'F': 'field',
    'Q': 'field_modifier',
    'T': 'landform',
    'E': 'water',
    'U': 'place_prefix',
    'Y': 'street',
    'Z': 'street_prefix',
    'D': 'day',
    'H': 'honorific',
    'K': 'measure',
}
_SUBJECTS = ('Aw', 'Aw', 'AJw', 'Sw', 'w', 'w', 'ww', 'R', 'Jw', 'AwOw', 'AQF', 'G', 'AB', 'AT')
_VERBS = ('w', 'w', 'V', 'Vw', 'VVw', 'wP', 'M', 'wJ')
_TAILS = ('PAw', 'Pw', 'Cw', 'OAw', 'PSw', 'VRw', 'P9K', 'w', 'Sw', 'PAJw', 'Pww', 'PF', 'J', 'PG')
_PATTERNS = {
    'name': 'w w ww ww Aw Aww wB wB wB wwB wwB JwB AwB wGB wBCB Xw Xww wwL wBL BOw JBOw wCw wTB '
    'JwG wG',
    'descriptor': 'B GB JG JB BCB GCG JGB wB JJG BCw',
    'slogan': 'AJGPw JGJw MAJw MSw JSw JSD JG wPw RwSw AwOw wVAw Jww MPAwOw JwPSw wwCww wAJw JGCJw '
    'wPw wSw JSw',
    'notice': 'Mw MMSww Mww MwP9C9 MOw MPww wwM MwPSw MwVwPAw ww Jww MMAwJ MwPAww wwP9K MwMJ',
    'label': 'F F F F F w w w QF QF QF QF wF wF Qw ww ww FOw FOF QP wP QwF wwF FOwF QQF www '
    'wCw FPw',
    'title': 'wF wwF QwF wwB wCwB wwww wOww QFw ww w wwwL wPwCw QF Qw',
    'dish': 'G w wG wG JG ww wGG JwG GCG wwG GPw Gw www',
    'town': 'w w w w w w w w w w w w w w w wT wT Uw ww ww',
    'water': 'wE wE wE wE wE wE UwE wwE Ew Uw wT JwE UEwE w',
    'area': 'wT wT wT Uw wwT wJT wUT TOw UwT ww wB wwB w w Tw wJw ww ww www',
    'region': 'w w w ww Uw wT wT wE TOw',
    'street': 'wY wY wY wwY UwY 9Y Zw Zw ZOw ZOw ZOAw Zww w',
}
_CHOICES = {name: patterns.split() for name, patterns in _PATTERNS.items()}
_VALUES = (
    '9 9 99 99 999 9999 999999 9.9 99.9 9.99 99.99 999.9 .999 9,999 99,999 $99.99 $9,999 99% 9.9% '
    '9/99/99 99/99/99 99-99-9999 99:99 999-9999 #9999 W99 W-999 99W WW999 9/99 99-99 (99)'
)
_VALUE_KINDS = _VALUES.split()
_WORDY_VALUES = 'person person name name label town date phone amount amount answer note'
_PERSONS = 'nn nn nn iin iin nin in hnn hiin'  # name, initial, honorific
_SPLIT_POINTS = re.compile(r"(?<=[/'\-])(?=.)|(?<=.)(?=[%:?])")
_FINAL_MARK = re.compile(r'([.,;!?])(?= |$)')
_SMALL_WORDS = {*WORDS['of'], *WORDS['conjunction'], *WORDS['preposition']}


_HAN = '山川田中大小上下水火木金土月人口年国会社日本学生'
_KANA = 'のにはをがとでしたかなよねカナ'
_FULL_WIDTH = str.maketrans('.,:;!?()', '。，：；！？（）')
_PIECES = re.compile(r'(\W*)([^\W\d]+)(\W*)')
# What printed prose has between its words: sources, figures, abbreviations and asides.
_ASIDES = (
    '(N et al., 1999)|(N, 1999; N & N, 1999)|[9]|[99, 99]|(see N 9.9)|(WWW)|WWW|99%|9.9|e.g.,|Dr. N'
    '|W. N|N N|N N N|“w w”|w-w|(w w)|— w|9,999|in 1999,|w:|w;|(9)|N’s|W = 9'
)


def convert_to_han(words: list[str]) -> list[str]:
    """Put about one Chinese character for three letters. Numbers stay whole."""
    return [character for word in words for character in _convert_word_to_han(word)]


@lru_cache(maxsize=1 << 14)
def _convert_word_to_han(word: str) -> tuple[str, ...]:
    match = _PIECES.fullmatch(word)
    if not match or word in '年月日' or (len(word) < 4 and word[-1] in '.)'):
        return (word,)
    before, letters, after = match.groups()
    pool = _HAN + _KANA
    middle = ''.join(pool[ord(letter) * 7 % len(pool)] for letter in letters[::3])
    return tuple((before + middle + after).translate(_FULL_WIDTH))


@cache
def _get_sentence_pool() -> list[list[str]]:
    """Cached sentences: generating every page's text anew is too slow."""
    phrases, sentences = TextGenerator(Random(0)), []
    for _ in range(3000):
        words = phrases.generate_sentence(phrases.random.randint(5, 30), '.' * 20 + '?!:')
        for _ in range(phrases.random.choice([0, 0, 1, 1, 2])):
            position = phrases.random.randint(1, len(words) - 1)
            words[position:position] = phrases.fill_pattern(
                phrases.random.choice(_ASIDES.split('|'))
            )
        sentences.append(words)
    return sentences


class TextGenerator:
    """Generates words, phrases and values, with every choice drawn from `random`."""

    def __init__(self, random: Random) -> None:
        self.random = random
        # Some engines cut dates and fractions at their marks.
        self.split_rate = random.choice([0, 0, 0.5, 0.9])
        self.separate_marks = False  # commas and full stops are units of their own
        self.capital_rate = random.choice([0.07, 0.07, 0.25])  # German capitalises its nouns

    def sample_class_word(self, word_class: str) -> str:
        """Draw a word, favouring the common ones at the front of its list."""
        words = WORDS[word_class]
        return words[int(len(words) * self.random.random() ** 1.7)]

    def generate_word(self) -> str:
        random = self.random.random
        start = int(random() * (len(_LETTERS) - 12))
        return _LETTERS[start : start + _LENGTHS[int(random() * len(_LENGTHS))]]

    def fill_digits(self, pattern: str) -> str:
        """Fill each 9 with a digit and each W with a capital."""
        fillers = {'9': '0112345679', 'W': 'ABCDKMRST'}
        return ''.join(self.random.choice(fillers.get(mark, mark)) for mark in pattern)

    def expand_grammar(self, pattern: str) -> list[str]:
        return [
            self.generate_word()
            if mark == 'w'
            else self.fill_digits(self.random.choice(['9', '99', '999', '9WW']))
            if mark == '9'
            else self.sample_class_word(_CLASSES[mark])
            for mark in pattern
        ]

    def generate_phrase(self, kind: str, case: str = 'title') -> list[str]:
        """`case` is `title`, `generate_sentence` or `lower`."""
        words = self.expand_grammar(self.random.choice(_CHOICES[kind]))
        if case == 'title':
            words = [word if word in _SMALL_WORDS else word.capitalize() for word in words]
        if case != 'lower':
            words[0] = words[0].capitalize()
        return words

    def sample_case(self) -> str:
        return self.random.choice(['title', 'title', 'sentence', 'sentence', 'lower'])

    def generate_sentence(self, count: int, ends: str = '......!?') -> list[str]:
        choice = self.random.choice
        pattern = choice(_SUBJECTS) + choice(_VERBS)
        while len(pattern) < count:
            pattern += choice(_TAILS)
        words = self.expand_grammar(pattern[: count - 1] + 'w')
        for index in range(len(words) - 1):
            draw = self.random.random()
            if draw < 0.05:
                words[index] += ','
            elif draw < 0.05 + self.capital_rate:
                words[index + 1] = words[index + 1].capitalize()
        words[0] = words[0].capitalize()
        words[-1] += choice(ends).strip()
        return _FINAL_MARK.sub(r' \1', ' '.join(words)).split() if self.separate_marks else words

    def generate_paragraph(self, count: int) -> list[str]:
        words: list[str] = []
        while len(words) < count:
            words += self.generate_sentence(min(self.random.randint(4, 24), count - len(words) + 2))
        return words

    def generate_prose(self, count: float, ends: str = '.') -> list[str]:
        """About `count` words of sentences, closed by one of `ends`, or a space for none."""
        pool, count = _get_sentence_pool(), max(int(count), 1)
        words: list[str] = []
        while len(words) < count:
            words += pool[int(self.random.random() * len(pool))]
        last = words[count - 1].rstrip('.,:;?!') + self.random.choice(ends).strip()
        return [*words[: count - 1], last]

    def fill_pattern(self, pattern: str) -> list[str]:
        """Fill a pattern as `fill_digits` does, with a word for each w and a name for each N."""
        makers = {'w': self.generate_word, 'N': lambda: self.generate_word().capitalize()}
        return ''.join(makers[m]() if m in makers else self.fill_digits(m) for m in pattern).split()

    def generate_han(self, count: int, kana: float = 0) -> str:
        """`count` Chinese characters, of which the ratio `kana` are Japanese syllables."""
        pick, random = self.random.choice, self.random.random
        return ''.join(pick(_KANA if random() < kana else _HAN) for _ in range(count))

    def generate_person(self) -> list[str]:
        parts = {
            'n': lambda: self.generate_word().capitalize(),
            'i': lambda: self.fill_digits('W.'),
            'h': lambda: self.sample_class_word('honorific').capitalize() + '.',
        }
        return [parts[mark]() for mark in self.random.choice(_PERSONS.split())]

    def generate_date(self) -> list[str]:
        month, year = (
            self.sample_class_word('month').capitalize(),
            self.fill_digits('1999').replace('1', '19', 1)[:4],
        )
        day = str(self.random.randint(1, 31))
        forms = [[month, day + ',', year], [day, month, year], [month, year], [month, day]]
        return self.random.choice(forms)

    def generate_phone(self) -> list[str]:
        forms = ['(999) 999-9999', '999-999-9999', '99 9999 9999', '999 9999', '99-9999999']
        return self.split_at_marks(self.fill_digits(self.random.choice(forms)).split())

    def generate_address(self) -> list[list[str]]:
        town = self.generate_phrase('town')
        town[-1] += ','
        return [
            [self.fill_digits('999'), *self.generate_phrase('street')],
            [*town, self.fill_digits('WW'), self.fill_digits('99999')],
        ]

    def sample_value_kind(self) -> str:
        if self.random.random() < 0.45:
            return self.random.choice(_VALUE_KINDS)
        return self.random.choice(_WORDY_VALUES.split())

    def generate_value(self, kind: str) -> list[str]:
        """A field's or a cell's content, of a kind from `sample_value_kind`."""
        if kind in ('person', 'date', 'phone'):
            return list(getattr(self, f'generate_{kind}')())
        if kind in _CHOICES:
            return self.generate_phrase(kind)
        if kind == 'amount':
            return [
                self.fill_digits(self.random.choice(_VALUE_KINDS[:11])),
                self.sample_class_word('measure'),
            ]
        if kind == 'answer':
            return [self.random.choice(['No', '-', self.sample_class_word('answer').capitalize()])]
        if kind == 'note':
            return self.generate_sentence(self.random.randint(2, 6), '  .')
        return self.split_at_marks([self.fill_digits(kind)])

    def split_at_marks(self, words: list[str]) -> list[str]:
        if self.random.random() >= self.split_rate:
            return words
        return [piece for word in words for piece in _SPLIT_POINTS.split(word)]
