"""ONNX Runtime reports its use to its makers, unless it is told not to before it is imported."""

import os


def turn_off_telemetry() -> None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
