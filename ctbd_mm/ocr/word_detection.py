"""Word polygons and a line probability map from an exported DQ-DETR, on ONNX Runtime."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from safetensors import safe_open

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.resizing import scale_image
from ctbd_mm.ocr.engine import open_session

WEIGHTS = Path(__file__).parents[1] / 'weights' / 'drformer_mobile.safetensors'
LINE_WEIGHTS = WEIGHTS.with_stem('drformer_mobile_lines')
GRAPH = WEIGHTS.with_suffix('.onnx')
SIZE_DIVISOR = 32
MIN_SIDE = 4 * SIZE_DIVISOR
# The ONNX metadata entry that holds a graph's `DetectorSettings`, as JSON.
SETTINGS_KEY = 'ctbd_mm_detector_v1'


class DetectorSettings(NamedTuple):
    """The preprocessing and postprocessing that an exported graph leaves to its caller.

    Args:
        long_side: The image is scaled to fit this long side, in pixels.
        short_side: And this short side.
        pad_color: The BGR value that the graph normalizes to zero.
        score_threshold: The minimum score of a detection.
    """

    long_side: int
    short_side: int
    pad_color: list[float]
    score_threshold: float


class Detector(NamedTuple):
    """An inference session, its settings, and the weight buffers that it references."""

    session: Any
    settings: DetectorSettings
    buffers: Any


class Detections(NamedTuple):
    """The output of one pass of the detector.

    Args:
        polygons: (N, K, 2) words in image pixels, along the top and back along the bottom.
        scores: (N,) their scores, from 0 to 1.
        line_map: (H, W) probability of the shrunk text lines, as DBNet defines it. It covers the
            image at the detector's scale. None if the graph has no line head.
    """

    polygons: np.ndarray
    scores: np.ndarray
    line_map: np.ndarray | None


def detect_text(
    rgb: np.ndarray, detector: str | Path | None = None, long_side: int | None = None
) -> Detections:
    """Detect the words and lines of an image.

    Args:
        rgb: (H, W, 3) bytes.
        detector: A file that `ctbd_mm.apis.export` wrote. None is the bundled detector.
        long_side: Scale the image to this long side, in place of the detector's own size.
    """
    session, settings, _ = load_detector(detector)
    short, long = sorted(rgb.shape[:2])
    scale = min(settings.long_side / long, settings.short_side / short)
    bgr = cv2.cvtColor(
        scale_image(rgb, long_side / long if long_side else scale), cv2.COLOR_RGB2BGR
    )
    size = np.array(bgr.shape[1::-1])
    right, bottom = np.maximum(-size % SIZE_DIVISOR, MIN_SIDE - size).tolist()
    padded = cv2.copyMakeBorder(
        bgr, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=settings.pad_color
    )
    polygons, scores, *line_maps = session.run(None, {'pixels': padded})
    kept = scores >= settings.score_threshold
    return Detections(
        polygons[kept].clip(0, size) * (rgb.shape[1::-1] / size),
        scores[kept],
        line_maps[0][: size[1], : size[0]] if line_maps else None,
    )


def load_detector(path: str | Path | None = None) -> Detector:
    """Open an exported detector, or the bundled one. A file is read again only if it has changed.

    Raises:
        InputError: `path` is unreadable, or is not a graph that `ctbd_mm.apis.export` wrote.
    """
    if path is None:
        return _load_bundled_detector()
    try:
        return _load_detector_file(Path(path).absolute(), Path(path).stat().st_mtime_ns)
    except OSError as error:
        raise InputError(f'{path}: cannot read the detector: {error.strerror}') from None


@lru_cache(maxsize=1)
def _load_bundled_detector() -> Detector:
    graph = GRAPH.read_bytes()
    weights: dict[str, np.ndarray] = {}
    for path in WEIGHTS, LINE_WEIGHTS:
        with safe_open(path, 'numpy') as stored:
            keys = [key for key in stored.keys() if key.encode() in graph]  # noqa: SIM118
            weights |= {key: stored.get_tensor(key).astype(np.float32) for key in keys}
    session, buffers = open_session(GRAPH, weights)
    return Detector(session, _read_settings(session), buffers)


@lru_cache(maxsize=2)
def _load_detector_file(path: Path, modification_time: int) -> Detector:
    with path.open('rb'):  # a directory or a missing permission is reported as such
        pass
    try:
        session, buffers = open_session(path)
        return Detector(session, _read_settings(session), buffers)
    except Exception as error:  # ONNX Runtime's error types have no common base class
        raise InputError(
            f'{path}: not an ONNX detector written by `mim run ctbd_mm export_onnx`'
        ) from error


def _read_settings(session: Any) -> DetectorSettings:
    return DetectorSettings(**json.loads(session.get_modelmeta().custom_metadata_map[SETTINGS_KEY]))
