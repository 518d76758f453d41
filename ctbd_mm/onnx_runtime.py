"""The one import of ONNX Runtime."""

import os
from types import ModuleType


def import_onnxruntime() -> ModuleType:
    """Import ONNX Runtime, which by default would report its use to its makers."""
    os.environ.setdefault('ORT_DISABLE_TELEMETRY', '1')
    import onnxruntime

    return onnxruntime
