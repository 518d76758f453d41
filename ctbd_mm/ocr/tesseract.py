"""An installed Tesseract: its models, and recognition of line crops."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ctbd_mm.errors import InputError
from ctbd_mm.ocr.scripts import SCRIPTS

_ISO_639_1_TABLE = """am:amh ar:ara be:bel bg:bul bn:ben el:ell fa:fas gu:guj he:heb hi:hin hy:hye
    ka:kat kk:kaz km:khm kn:kan ko:kor lo:lao mk:mkd ml:mal mr:mar my:mya ne:nep pa:pan ru:rus
    si:sin sr:srp ta:tam te:tel th:tha uk:ukr ur:urd vi:vie cs:ces de:deu en:eng es:spa fr:fra
    it:ita ja:jpn nl:nld pl:pol pt:por tr:tur zh:chi_sim"""
_ISO_639_1_MODELS = dict(pair.split(':') for pair in _ISO_639_1_TABLE.split())
_BUILT_IN_LANGUAGES = """cat ces chi_sim chi_tra dan deu eng est fin fra hrv hun ind ita jpn lav lit
    msa nld nor pol por ron slk slv spa swe tur"""
# Direction marks, and the non-joiner that the Indic models append to a final virama.
_INVISIBLE_MARKS = re.compile(r'[\u200e\u200f]|\u200c(?![^\W\d])')
_SINGLE_LINE_MODE, _RAW_LINE_MODE, _RETRY_SCORE = '7', '13', 0.8
# Variables, because the config files are absent where TESSDATA_PREFIX holds only models.
_OUTPUT_OPTIONS = '-c', 'tessedit_create_txt=1', '-c', 'tessedit_create_tsv=1'
# These models put a space after each syllable unless told not to. The setting breaks Arabic's.
_SYLLABIC_MODELS = re.compile('Hangul|Thai|Lao|Khmer|Myanmar|Tibetan')
_CROP_MARGIN = 12  # pixels; Tesseract drops glyphs that touch the border


class RequestedModels(NamedTuple):
    """The Tesseract models that `--lang` names, each value as for `tesseract -l`.

    Args:
        by_script: The models for the segments in each script of `SCRIPTS`.
        whole_lines: Set if a model belongs to none of `SCRIPTS`, so that all text needs it.
    """

    by_script: dict[str, str]
    whole_lines: str | None = None


def parse_languages(lang: str | None) -> RequestedModels:
    """Resolve a value of `--lang`, such as `ru`, `RUS` or `rus+eng`, to installed models.

    Raises:
        InputError: `lang` is empty, or needs a model that is not installed.
    """
    if lang is None:
        return RequestedModels({})
    names = [_ISO_639_1_MODELS.get(n, n) for n in re.split(r'[+,\s]+', lang.lower()) if n]
    if not names:
        raise InputError('--lang needs a language, such as rus or rus+eng')
    required = [name for name in names if name not in _BUILT_IN_LANGUAGES.split()]
    installed = list_installed_models() if required else {}
    models, by_script = [], defaultdict(list)
    for name in required:
        key = name.removeprefix('script/')
        script = next((s for s in SCRIPTS.values() if key in (s.name.lower(), *s.languages)), None)
        model = installed.get(key) or (script and installed.get(script.name.lower()))
        if not model:
            is_script_model = script and key not in script.languages
            hint = format_install_hint(
                f'script-{script.code}' if script and is_script_model else key
            )
            available = ', '.join(installed.values()) or 'none'
            raise InputError(
                f'--lang: Tesseract has no model {name!r} (installed: {available}); {hint}'
            )
        models.append(model)
        by_script[script.name if script else ''].append(model)
    if '' in by_script:
        models += [installed[name] for name in names if name not in required and name in installed]
        return RequestedModels({}, '+'.join(models))
    return RequestedModels({name: '+'.join(selected) for name, selected in by_script.items()})


def list_installed_models() -> dict[str, str]:
    """Map each model's lowercase base name to its name for `tesseract -l`."""
    if not shutil.which('tesseract'):
        return {}
    names = _run_tesseract('--list-langs').splitlines()[1:]
    # Debian keeps the script models beside the others, and other distributions in `script/`.
    return {re.split(r'[/\\]', name)[-1].lower(): name for name in names if name != 'osd'}


def select_models(script_name: str, installed: dict[str, str]) -> str | None:
    """Return the script's own model, else its installed language models, else None."""
    languages = [installed[name] for name in SCRIPTS[script_name].languages if name in installed]
    return installed.get(script_name.lower()) or '+'.join(languages) or None


def format_install_hint(package_suffix: str) -> str:
    """Name the Debian packages for a model such as `rus` or `script-cyrl`."""
    model = package_suffix.replace('_', '-')
    program = '' if shutil.which('tesseract') else ' tesseract-ocr'
    return f'on Debian or Ubuntu: apt install tesseract-ocr-{model}{program}'


def recognize_crops(crops: Sequence[np.ndarray], models: str) -> list[tuple[str, float]]:
    """Return the text and the score, from 0 to 1, of each (H, W, 3) RGB crop of one line.

    Raises:
        InputError: Tesseract failed.
    """
    outputs = _recognize_in_mode(crops, models, _SINGLE_LINE_MODE)
    # Layout analysis is more accurate on the whole, but rejects some short words.
    if indices := [index for index, (_, score) in enumerate(outputs) if score < _RETRY_SCORE]:
        retried = _recognize_in_mode([crops[index] for index in indices], models, _RAW_LINE_MODE)
        for index, output in zip(indices, retried, strict=True):
            outputs[index] = max(outputs[index], output, key=lambda pair: (pair[1], len(pair[0])))
    return outputs


def _recognize_in_mode(
    crops: Sequence[np.ndarray], models: str, mode: str
) -> list[tuple[str, float]]:
    with tempfile.TemporaryDirectory() as directory:
        pages, base = Path(directory, 'lines.tif'), Path(directory, 'lines')
        cv2.imwritemulti(str(pages), [_normalize_crop(crop) for crop in crops])
        spacing = ['-c', 'preserve_interword_spaces=1'] if _SYLLABIC_MODELS.search(models) else []
        _run_tesseract(
            str(pages), str(base), '-l', models, '--psm', mode, *_OUTPUT_OPTIONS, *spacing
        )
        # The TSV's words do not tell where Korean or Thai has spaces.
        texts = base.with_suffix('.txt').read_text('utf-8').split('\f')
        rows = base.with_suffix('.tsv').read_text('utf-8').split('\n')[1:]
    confidences: dict[int, list[float]] = defaultdict(list)
    for level, page, *_, confidence, word in (row.split('\t') for row in rows if row):
        if level == '5':
            confidences[int(page) - 1] += [float(confidence) / 100] * len(word.strip())
    # Tesseract rates a correct line at about 0.9, and the built-in recognizer at 0.98.
    return [
        (
            ' '.join(_INVISIBLE_MARKS.sub('', texts[index]).split()),
            float(np.mean(confidences[index] or 0)) ** 0.4,
        )
        for index in range(len(crops))
    ]


def _normalize_crop(crop: np.ndarray) -> np.ndarray:
    """Convert to gray, dark on light, with a margin."""
    gray = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
    if np.median(gray[[0, -1]]) < gray.mean():
        gray = 255 - gray
    return np.pad(gray, _CROP_MARGIN, constant_values=np.median(gray[[0, -1]]))


def _run_tesseract(*arguments: str) -> str:
    # On single lines, OpenMP's threads only slow it down.
    environment = {**os.environ, 'OMP_THREAD_LIMIT': '1'}
    process = subprocess.run(
        ['tesseract', *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors='replace',
        env=environment,
    )
    if process.returncode:
        reason = process.stderr.strip().rpartition('\n')[2]
        raise InputError(f'Tesseract failed: {reason}')
    return process.stdout
