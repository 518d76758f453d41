"""Rendered text lines in many scripts, labelled column by column for the script classifier."""

import gettext
import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import cv2
import numpy as np
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

from ctbd_mm.ocr.rectification import CROP_HEIGHT
from ctbd_mm.ocr.scripts import (
    BUILT_IN,
    CLASSES,
    CURRENCY_SIGNS,
    ICON,
    SCRIPTS,
    SPACE,
    UPSIDE_DOWN,
)

_LOCALE_TABLE = """Latin:en_GB,en_CA,en_GB,de,fr,es,pt,it,pl,cs,tr,ro,hu,lt,lv,sv,id,hr
    CJK:zh_CN,zh_TW,ja Arabic:ar,fa,ur Armenian:hy Bengali:bn Cyrillic:ru,ru,ru,uk,bg,sr,kk
    Devanagari:hi,mr,ne Ethiopic:am,ti Georgian:ka Greek:el Gujarati:gu Gurmukhi:pa Hangul:ko
    Hebrew:he Kannada:kn Khmer:km Lao:lo Malayalam:ml Myanmar:my Oriya:or Sinhala:si Tamil:ta
    Telugu:te Thai:th Tibetan:dz Vietnamese:vi"""
LOCALES = {name: codes.split(',') for name, codes in (e.split(':') for e in _LOCALE_TABLE.split())}
_UNICODE_NAME_PREFIXES = {'CJK': ('CJK', 'HIRAGANA', 'KATAKANA'), 'Vietnamese': ('LATIN',)}
_VIETNAMESE_LETTER = re.compile('[\u1ea0-\u1ef9ơưƠƯ]')
_ICON_FONT = re.compile('awesome|icons', re.IGNORECASE)
_SINGLE_CHARACTERS = string.digits * 4 + string.ascii_letters
# Noto's fonts for other scripts, and fonts that draw ordinary code points as symbols.
_EXCLUDED_FONT = re.compile(
    rf'Noto(?![A-Z][a-z]+(Display|CJK|Urdu|{"|".join(SCRIPTS)})?-)|Quran|Stam|Math|Symbol|D050'
)
_TIBETAN_SYLLABLE_MARK = '\u0f0b'
_FONT_SIZE = 40
_MAX_WORD_LENGTH = 12


class Token(NamedTuple):
    """Text in one font, its class in `CLASSES`, and whether a space follows it."""

    text: str
    label: str
    spaced: bool = True


class ScriptLineGenerator:
    """Samples phrases from gettext catalogs, and renders them as recognizer crops.

    Args:
        font_paths: Font files. Those named like Font Awesome or Material Icons supply icons.
        locale_directory: A directory such as /usr/share/locale.
        backgrounds: (H, W, 3) uint8 photos to use as textures.
        seed: Seed of all random choices.
    """

    def __init__(
        self,
        font_paths: Iterable[Path],
        locale_directory: Path,
        backgrounds: Sequence[np.ndarray] = (),
        seed: int = 0,
    ) -> None:
        self.random, self.noise = Random(seed), np.random.default_rng(seed)
        self.backgrounds, self.locale_directory = backgrounds, locale_directory
        self.charsets = {
            path: frozenset(map(chr, TTFont(path, fontNumber=0, lazy=True).getBestCmap() or ()))
            for path in font_paths
        }
        self.phrases: dict[str, list[list[str]]] = {}

    def sample_tokens(self, subject: str, max_words: int = 3) -> list[Token]:
        """Sample a line with `subject`: a key of `LOCALES`, `ICON`, 'number' or 'currency'."""
        random = self.random
        if subject == ICON:
            fonts = [path for path in self.charsets if _ICON_FONT.search(path.name)]
            icons = sorted(c for c in self.charsets[random.choice(fonts)] if c >= '\ue000')
            tokens = [Token(random.choice(icons), ICON)]
        elif subject == 'number':
            tokens = [
                Token(
                    random.choice([self._sample_number(), *random.sample(_SINGLE_CHARACTERS, 2)]),
                    BUILT_IN,
                )
            ]
        elif subject == 'currency':
            tokens = [token for _ in range(random.randint(1, 2)) for token in self.sample_price()]
        else:
            tokens = self.sample_phrase(subject, random.randint(1, max_words))
        for at_start in True, False:
            if random.random() < 0.3:
                other = self.sample_phrase('Latin', random.randint(1, max(max_words // 2, 1)))
            elif random.random() < 0.2:
                other = [Token(self._sample_number(), BUILT_IN, random.random() < 0.8)]
            else:
                continue
            tokens = other + tokens if at_start else tokens + other
        if random.random() < (0.35 if subject in ('Latin', 'Cyrillic', 'Greek') else 0.2):
            upper = subject != 'Georgian'  # its capitals are in few fonts
            tokens = [t._replace(text=t.text.upper() if upper else t.text) for t in tokens]
        return tokens

    def render_tokens(self, tokens: Sequence[Token]) -> tuple[np.ndarray, np.ndarray] | None:
        """Return an (H, W) uint8 glyph mask and its (W,) class indices, or None with no font."""
        random, fonts = self.random, self._select_fonts(tokens)
        if fonts is None:
            return None
        spacing = random.uniform(0.25, 0.45) * _FONT_SIZE
        tracking = random.uniform(2, 12) if random.random() < 0.08 else 0
        mask = Image.new('L', (_FONT_SIZE * (sum(len(t.text) + 1 for t in tokens) * 2 + 2), 160))
        draw, labels = ImageDraw.Draw(mask), np.full(mask.width, CLASSES.index(SPACE))
        x = float(_FONT_SIZE)
        for token, font in zip(tokens, fonts, strict=True):
            start, is_tracked = x, tracking and token.text < '\u0590'
            for piece in token.text if is_tracked else [token.text]:
                draw.text((x, 100), piece, 255, font, anchor='ls')
                x += font.getlength(piece) + (tracking if is_tracked else 0)
            labels[round(start) : round(x)] = CLASSES.index(token.label)
            x += token.spaced * (spacing + tracking)
        width = round(x) + _FONT_SIZE
        return (np.asarray(mask)[:, :width], labels[:width]) if mask.getbbox() else None

    def generate_crop(self, subject: str) -> tuple[np.ndarray, np.ndarray]:
        """Return an augmented (`CROP_HEIGHT`, W, 3) crop and its (W,) class indices."""
        random, rendered = self.random, None
        while rendered is None:
            max_words = 10 if random.random() < 0.03 else 3
            rendered = self.render_tokens(self.sample_tokens(subject, max_words))
        mask, labels = self._crop_mask(*rendered)
        crop = self.colorize_mask(mask, is_photo=random.random() < 0.55)
        if subject not in (ICON, 'number') and random.random() < 0.06:
            labels = np.where(labels == CLASSES.index(SPACE), labels, CLASSES.index(UPSIDE_DOWN))
            return crop[::-1, ::-1], labels[::-1]
        return crop, labels

    def colorize_mask(self, mask: np.ndarray, is_photo: bool) -> np.ndarray:
        """Convert a uint8 glyph mask to RGB: as print, or with a photo's degradations."""
        random, size = self.random, mask.shape[::-1]
        dark, light = (self.noise.uniform(0, 130 if is_photo else 50, 3) for _ in range(2))
        foreground, background = (dark, 255 - light)[:: -1 if random.random() < 0.35 else 1]
        image: Any = np.full((*mask.shape, 3), background, np.float32)
        if is_photo and self.backgrounds:
            photo = random.choice(self.backgrounds)
            top, left = (random.randrange(side - 16) for side in photo.shape[:2])
            patch = photo[top : top + 16, left : left + random.randint(16, 100)]
            image += random.uniform(0, 0.5) * (cv2.resize(patch, size) - image)
        if is_photo and random.random() < 0.3:  # an outline or a shadow
            shadow = np.roll(cv2.dilate(mask, np.ones((3, 3))), random.randint(0, 2), (0, 1))
            image += shadow[..., None] / 255 * (self.noise.uniform(0, 255, 3) - image)
        if not is_photo and random.random() < 0.15:  # a bilevel scan
            speckled = cv2.GaussianBlur(mask + self.noise.normal(0, 50, mask.shape), (0, 0), 1)
            mask = 255 * (speckled > random.uniform(70, 140))
        image += mask[..., None] / 255 * (foreground - image)
        if is_photo:
            image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.3, 1.4))
        scale = min(random.uniform(0.3, 1.2), 1)
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        image += self.noise.normal(0, is_photo * random.uniform(0, 7), image.shape)
        image = image.clip(0, 255).astype(np.uint8)
        if is_photo or random.random() < 0.3:
            quality = [cv2.IMWRITE_JPEG_QUALITY, random.randint(35, 95)]
            image = cv2.imdecode(cv2.imencode('.jpg', image, quality)[1], cv2.IMREAD_COLOR)
        return cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)

    def _crop_mask(self, mask: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Crop as a detector would, with random margins, stretch, shear and skew."""
        random = self.random
        left, top, width, height = cv2.boundingRect(mask)
        height = max(height, _FONT_SIZE // 2)
        if random.random() < 0.15:  # parts of the neighboring lines
            line = mask
            for sign in -1, 1:
                shift = round(sign * height * random.uniform(1.1, 1.4)), random.randint(-99, 99)
                mask = np.maximum(mask, np.roll(line, shift, (0, 1)) * (random.random() < 0.7))
        margin = height * random.uniform(0, 0.35)
        above, below, before, after = (
            margin + height * random.uniform(-0.04, 0.1) for _ in range(4)
        )
        step_y = (height + above + below) / CROP_HEIGHT
        step_x = step_y * random.lognormvariate(0, 0.17)
        columns = max(round((width + before + after) / step_x), 16)
        shear = random.gauss(0, 0.12) * (random.random() < 0.3)
        skew = random.gauss(0, 3) / columns
        transform = [
            [step_x, shear, left - before - shear * CROP_HEIGHT / 2],
            [skew, step_y, top - above - skew * columns / 2],
        ]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(mask, np.array(transform), (columns, CROP_HEIGHT), flags=flags)
        sources = (left - before + step_x * np.arange(columns)).astype(int)
        return crop, labels[sources.clip(0, len(labels) - 1)]

    def _select_fonts(self, tokens: Sequence[Token]) -> list[ImageFont.FreeTypeFont] | None:
        """One font per token. As in a browser, a font is kept for all tokens that it covers."""
        selected: dict[int, Path] = {}
        for index in sorted(range(len(tokens)), key=lambda index: tokens[index].text.isascii()):
            characters, is_icon = set(tokens[index].text), tokens[index].label == ICON
            for candidates in selected.values(), self.charsets:
                families = defaultdict(list)
                for path in candidates:
                    if characters <= self.charsets[path] and is_icon == bool(
                        _ICON_FONT.search(path.name)
                    ):
                        families[path.name[:6]].append(path)
                if families:
                    selected[index] = self.random.choice(self.random.choice([*families.values()]))
                    break
            else:
                return None
        return [_load_font(selected[index]) for index in range(len(tokens))]

    def sample_phrase(self, script: str, word_count: int) -> list[Token]:
        """Sample up to `word_count` consecutive words of `script`, a key of `LOCALES`."""
        random = self.random
        locale = random.choice(LOCALES[script])
        if locale not in self.phrases:
            self.phrases[locale] = _read_phrases(self.locale_directory / locale, script)
        if not self.phrases[locale]:
            return []
        phrase = random.choice(self.phrases[locale])
        start = random.randint(0, max(len(phrase) - word_count, 0))
        tokens = []
        for word in phrase[start : start + word_count]:
            word = word[: random.randint(1, 5) if script == 'CJK' else _MAX_WORD_LENGTH]
            word = word.capitalize() if random.random() < 0.15 and script != 'Georgian' else word
            word += random.choice('.,,:!?') * (random.random() < 0.1)
            is_built_in = script not in SCRIPTS or (
                script == 'Vietnamese' and not _VIETNAMESE_LETTER.search(word)
            )
            tokens.append(Token(word, BUILT_IN if is_built_in else script, script != 'CJK'))
        return tokens

    def _sample_number(self) -> str:
        random = self.random
        number = random.randrange(10 ** random.randint(1, 4))
        formats = ['{}'] * 6 + ['{:,}', '{}.50', '{}%', '({})', '{}km', '#{}', '{}:30', '{}°C']
        formats += ['{} μm', 'α={}', 'Δ{}', '{}Ω', '2π', '{}/3', '-{}', '{} ×', '© {}', '&', 'A']
        return random.choice(formats).format(number)

    def sample_price(self) -> list[Token]:
        """Sample a number with a currency sign before or after it."""
        random = self.random
        sign = random.choice(CURRENCY_SIGNS + '₹₹₹₽₩$€£¥RPWB')
        tokens = [
            Token(sign, sign if sign in CURRENCY_SIGNS else BUILT_IN),
            Token(f'{random.randrange(10 ** random.randint(1, 4)):,}', BUILT_IN),
        ][:: -1 if random.random() < 0.35 else 1]
        return [tokens[0]._replace(spaced=random.random() < 0.3), tokens[1]]


def find_fonts(directories: Sequence[Path]) -> list[Path]:
    """List the font files under `directories` that the generator can use."""
    paths = (path for directory in directories for path in sorted(directory.rglob('*.[ot]t[fc]')))
    return [path for path in paths if path.is_file() and not _EXCLUDED_FONT.search(path.name)]


@lru_cache(maxsize=1024)
def _load_font(path: Path) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, _FONT_SIZE)


def _read_phrases(locale_directory: Path, script: str) -> list[list[str]]:
    """Return the runs of consecutive words in `script` from a locale's gettext catalogs."""
    prefixes = _UNICODE_NAME_PREFIXES.get(script, (script.upper(),))
    letters = ''.join(
        character
        for character in map(chr, range(0xD800))
        if (unicodedata.category(character)[0] in 'LM' or character == _TIBETAN_SYLLABLE_MARK)
        and unicodedata.name(character, '').startswith(prefixes)
    )
    is_word = re.compile(f'[{letters}]+').fullmatch
    phrases = []
    for path in sorted(locale_directory.glob('LC_MESSAGES/*.mo')):
        with path.open('rb') as file:
            messages = [*vars(gettext.GNUTranslations(file))['_catalog'].values()][1:1500]
        for message in messages:
            words = re.sub('[_.,:()]', '', unicodedata.normalize('NFC', message)).split()
            phrases += [
                [*run] for valid, run in groupby(words, lambda w: bool(is_word(w))) if valid
            ]
    return phrases
