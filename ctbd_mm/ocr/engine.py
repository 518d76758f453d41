"""ONNX Runtime sessions for the OCR networks."""

import os
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ctbd_mm.onnx_runtime import import_onnxruntime


def get_rapidocr_model_path(file_name: str) -> Path:
    """Return the path of a model that the `rapidocr` wheel bundles."""
    return Path(str(files('rapidocr') / 'models' / file_name))


def open_session(
    graph: Path | bytes, weights: Mapping[str, np.ndarray] | None = None
) -> tuple[Any, Any]:
    """Create a CPU inference session with `OMP_NUM_THREADS` threads.

    Args:
        graph: An ONNX file, or a serialized model.
        weights: Values of the graph's external initializers, by name.

    Returns:
        The session, and the buffers of `weights`, which must stay referenced while it is used.
    """
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _get_thread_count()
    options.log_severity_level = 3
    # Spinning threads would take the cores from the network that runs next.
    options.add_session_config_entry('session.force_spinning_stop', '1')
    weights = weights or {}
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(weight) for weight in weights.values()]
    options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession(graph, options, ['CPUExecutionProvider']), values


def _get_thread_count() -> int:
    """Return `OMP_NUM_THREADS`, or 0 for ONNX Runtime's default."""
    requested = os.environ.get('OMP_NUM_THREADS', '')
    return int(requested) if requested.isdecimal() else 0
