"""The linker's networks, their checkpoint format and their ONNX runtime."""
