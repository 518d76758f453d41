"""The entry point to `ctbd_mm.ocr`, which needs the `ocr` extra and is imported lazily."""

from importlib.util import find_spec
from pathlib import Path

from ctbd_mm.errors import InputError
from ctbd_mm.io.images import ImageSource, load_image
from ctbd_mm.structures.page import Page


def recognise(
    image: ImageSource,
    lang: str | None = None,
    detector: str | Path | None = None,
    lines_only: bool = False,
) -> Page:
    """Detect and recognize the words and lines of an image.

    Args:
        image: Anything that `load_image` accepts.
        lang: As for `ctbd --lang`.
        detector: An exported ONNX detector to use in place of the bundled word detector.
        lines_only: Detect only straight lines, and never enlarge the image. This is faster, and
            suits print that was rendered at a legible size.

    Returns:
        An unlinked page in the pixels of `image`. Text in a script with no installed model is
        U+FFFD, and `Page.errors` names the package to install.

    Raises:
        InputError: An argument is invalid, or the `ocr` extra is not installed.
    """
    _check_ocr_extra()
    from ctbd_mm.ocr.pipeline import recognize_image

    return recognize_image(load_image(image), lang, detector, lines_only)


def check_language(lang: str | None) -> None:
    """Raise `InputError` unless the `ocr` extra and the models for `lang` are installed."""
    _check_ocr_extra()
    from ctbd_mm.ocr.tesseract import parse_languages

    parse_languages(lang)


def check_detector(path: str | Path) -> None:
    """Raise `InputError` unless `path` is an exported ONNX detector."""
    _check_ocr_extra()
    from ctbd_mm.ocr.word_detection import load_detector

    load_detector(path)


def _check_ocr_extra() -> None:
    if find_spec('rapidocr') is None:
        raise InputError(
            "images need the ocr extra: pip install 'ctbd_mm[ocr]' or 'ctbd_mm-lite[ocr]'"
        )
