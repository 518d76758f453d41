"""The bundled linker: from units to ordered blocks, with NumPy and ONNX Runtime."""
