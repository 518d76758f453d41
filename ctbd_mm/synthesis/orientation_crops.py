"""Training crops of known rotation for the glyph network: rendered text and real words."""

import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from random import Random

import cv2
import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import convert_boxes_to_quads, rotate_polygons_with_image
from ctbd_mm.linker.features.glyph_crops import extract_glyph_crops
from ctbd_mm.linker.features.nodes import fit_page_centerlines
from ctbd_mm.structures.english_words import load_english_words
from ctbd_mm.synthesis.rendering import load_font, render_characters, render_text


def _decode_rows(codec: str, first: int, last: int) -> str:
    """Return the characters in some rows of a national standard, which list common ones first."""
    codes = (bytes([row, cell]) for row in range(first, last + 1) for cell in range(0xA1, 0xFF))
    return ''.join(code.decode(codec, 'ignore') for code in codes)


_KANA = _decode_rows('euc_jp', 0xA4, 0xA5)  # 83 hiragana, then katakana
# By fontconfig's language name: the sampling weight, and the letters to draw from.
SCRIPTS: dict[str, tuple[float, Sequence[str]]] = {
    'en': (46, ''),
    'zh-cn': (14, _decode_rows('gb2312', 0xB0, 0xD6)),
    'ja': (
        14,
        _KANA[:83] * 50 + _KANA[83:] * 10 + '、。…！？' * 40 + _decode_rows('euc_jp', 0xB0, 0xCE),
    ),
    'ko': (6, _decode_rows('euc_kr', 0xB0, 0xC8) + '이다는의에을가하고지기로한서사' * 100),
    'ru': (6, 'оооеееаааииннттссррввллккммддппууяыьгзбчйхжшюцщэф'),
    'el': (3, 'αααοοοιιεεττσσννηηυρρππκκμμλωδγχθφβξζψάέίόής'),
    'ar': (7, 'اااالللييممووننررتتببةةعدسفهكقأحجشطصىخإثضزذغظ'),
    'he': (4, 'יייווווהההללאאררתתבבממששעםנדקחפסכןגטצזךףץ'),
    'hi': (3, [letter + vowel for letter in 'ककररहसनतमलयपवदजबगचथशभख' for vowel in ['', *'ाेािीोुं']]),
    'th': (3, [*'าาานนรรอกกเเงมยลวดทสตะปบคหแพขจไ', 'ที่', 'ก็', 'มี', 'นั้', 'ผู้', 'ติ', 'รู้', 'ว่']),
}
# Scripts with a small weight and any letters of a range. If unseen, some score as upside down.
_RANGES = {
    'am': (0x1200, 0x1350),
    'bn': (0x0985, 0x09B9),
    'bo': (0x0F40, 0x0F6A),
    'chr': (0x13A0, 0x13F4),
    'dv': (0x0780, 0x07A5),
    'gu': (0x0A85, 0x0AB9),
    'hy': (0x0561, 0x0586),
    'iu': (0x1401, 0x1550),
    'ka': (0x10D0, 0x10F0),
    'km': (0x1780, 0x17A2),
    'kn': (0x0C85, 0x0CB9),
    'lo': (0x0E81, 0x0EAE),
    'ml': (0x0D05, 0x0D39),
    'my': (0x1000, 0x1021),
    'or': (0x0B05, 0x0B39),
    'pa': (0x0A05, 0x0A39),
    'si': (0x0D85, 0x0DC6),
    'syr': (0x0710, 0x072C),
    'ta': (0x0B85, 0x0BB9),
    'te': (0x0C05, 0x0C39),
}
for _language, (_first, _last) in _RANGES.items():
    SCRIPTS[_language] = 1.5, ''.join(filter(str.isalpha, map(chr, range(_first, _last + 1))))
_STACKED = 'en', 'zh-cn', 'ja', 'ko'


@cache
def _list_fonts(language: str) -> list[list[str]]:
    """Return the installed font files by family, so that families are sampled uniformly."""
    command = ['fc-list', f':lang={language}', '--format', '%{family[0]}\t%{file}\n']
    families: dict[str, list[str]] = {}
    for row in sorted(subprocess.check_output(command, text=True).splitlines()):
        family, path = row.split('\t')
        if path.endswith(('.ttf', '.otf', '.ttc')):
            families.setdefault(' '.join(family.split()[:2]), []).append(path)
    if not families:
        raise InputError(f'no installed font covers the language {language}')
    return list(families.values())


@cache
def _load_english_words() -> list[str]:
    words = load_english_words()
    common = ['the', 'of', 'and', 'to', 'in', 'a', 'is', 'for']
    return [word for word in words if len(word) < 10] + common * 900


def _generate_text(random: Random, language: str) -> str:
    if random.random() < 0.08:
        return ''.join(random.choices('0123456789' * 3 + '.,-/ ', k=random.randint(2, 10))) + '1'
    letters, count = SCRIPTS[language][1], random.choice([1, 1, 2, 4])
    words = [
        ''.join(random.choices(letters, k=random.randint(1, 7)))
        if letters
        else random.choice(_load_english_words())
        for _ in range(count)
    ]
    text = ('' if language in ('zh-cn', 'ja', 'th') else ' ').join(words)
    return random.choice([text, text, text.title(), text.upper()]) + random.choice(['', '', *'.,:'])


def render_crops(random: Random) -> tuple[np.ndarray, np.ndarray]:
    """Return two crops of one random text, and the quarter turns of their glyphs."""
    language = random.choices(list(SCRIPTS), [weight for weight, _ in SCRIPTS.values()])[0]
    font = load_font(random.choice(random.choice(_list_fonts(language))), 32)
    text = _generate_text(random, language)
    stacked = language in _STACKED and random.random() < (0.04 if language == 'en' else 0.45)
    if stacked:
        characters = text.upper().replace(' ', '')[:6]
        rendered = render_characters(characters, font, random.uniform(-4, 6), stacked=True)
    else:
        rendered = render_text(text, font)
    width, height = (130, 300) if stacked else (480, 130)
    mask = rendered.crop(rendered.left - 45, rendered.top - 45, width, height) / np.float32(255)
    size = np.clip(rendered.coverage.shape[::-1], 4, (width - 65, height - 65))
    box = np.r_[45.0, 45.0, 45 + size]
    if random.random() < 0.5:  # the lines before and after
        pitch, axis = round(32 * random.uniform(1.1, 1.6)), int(stacked)
        mask = mask + sum(
            np.roll(mask, (side, 17 * side), (axis, 1 - axis)) for side in (pitch, -pitch)
        )
    scale = np.exp(random.uniform(-1.2, 0.2)) * np.array([random.uniform(0.75, 1.25), 1])
    # A line detector pads its boxes, and a word's box is tight.
    padding = random.uniform(3, 12) if random.random() < 0.3 else random.triangular(-1, 6, 0)
    box += np.array([-1, -1, 1, 1]) * padding
    polygon = convert_boxes_to_quads(box[None])[0] * scale
    image = _degrade_mask(mask, scale, random)
    # A square unit is always cropped horizontally, so it must also occur rotated by 90 degrees.
    if is_sideways := random.random() < 0.3:
        (polygon,) = rotate_polygons_with_image([polygon], image.shape[1::-1], 1)
        image = np.rot90(image, -1)
    crops, quarters = extract_labeled_crops(image, [polygon] * 2, [text] * 2, random)
    return crops, (quarters + is_sideways) % 4


def _degrade_mask(mask: np.ndarray, scale: np.ndarray, random: Random) -> np.ndarray:
    """Return an RGB image of `mask`: downscaled, blurred, noisy and sometimes binarized."""
    mask = cv2.GaussianBlur(mask.clip(0, 1), (0, 0), random.uniform(0.3, 1.6))
    mask = cv2.resize(mask, None, fx=scale[0], fy=scale[1], interpolation=cv2.INTER_AREA)
    noise = np.random.default_rng(random.getrandbits(32))
    mask = mask + noise.standard_normal(mask.shape, np.float32) * 0.15 * random.random() ** 2
    if random.random() < 0.15:
        mask = (mask > random.uniform(0.25, 0.5)).astype(np.float32)
    gray = 127 + (mask - 0.5) * random.uniform(40, 250) * random.choice([1, -1])
    return np.broadcast_to(gray[..., None], (*gray.shape, 3))


def extract_labeled_crops(
    image: np.ndarray, polygons: Sequence[np.ndarray], texts: Sequence[str], random: Random
) -> tuple[np.ndarray, np.ndarray]:
    """Return a jittered crop of each upright unit, and the quarter turns of its glyphs."""
    noise = np.random.default_rng(random.getrandbits(32))
    centerlines = fit_page_centerlines(polygons, texts)
    shifts = (
        noise.normal(0, 0.05, (3, len(centerlines), 2)).view(complex)[..., 0] * centerlines.height
    )
    centerlines.start, centerlines.end = (
        centerlines.start + shifts[0] + shifts[1],
        centerlines.end + shifts[0] - shifts[1],
    )
    centerlines.center = centerlines.center + shifts[0] + shifts[2] / 3
    centerlines.height = centerlines.height * np.exp(noise.normal(0, 0.1, len(centerlines)))
    crops, directions = extract_glyph_crops(
        image, centerlines, noise.uniform(-1, 1, len(centerlines))
    )
    return crops, -np.rint(np.angle(directions) / (np.pi / 2)).astype(int) % 4


def generate_photo_crops(
    image: np.ndarray, polygons: Sequence[np.ndarray], texts: Sequence[str], random: Random
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Endlessly yield crops of a photo's horizontal words, which are assumed to be upright."""
    horizontal = np.flatnonzero(
        np.abs(fit_page_centerlines(polygons, texts).axis.real) > 0.85
    ).tolist()
    while horizontal:
        yield extract_labeled_crops(
            image, [polygons[i] for i in horizontal], [texts[i] for i in horizontal], random
        )
