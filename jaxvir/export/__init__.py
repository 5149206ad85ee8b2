"""A model's networks as ONNX files, for other runtimes."""
