"""From networks to ONNX graphs that are known to agree with them."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from jaxvir.compute import machine
from jaxvir.core.errors import JaxvirError
from jaxvir.core.telemetry import turn_off_telemetry
from jaxvir.export import converter
from jaxvir.export.network import Network
from jaxvir.images.preprocess import resized, standardised
from jaxvir.images.simulate import SHAPES, simulate

TOLERANCE = 1e-3  # of a probability, and as a share of the largest value of any larger output
_TRIAL_SIZES = {"batch": 3, "tiles": 2, "height": 90, "width": 150}


def check_installed() -> None:
    if find_spec("jax2onnx") is None:
        raise JaxvirError('Exporting needs the export extra. Run pip install ".[export]" in the folder of the source.')


def converted(networks: Sequence[Network]) -> list[bytes]:
    turn_off_telemetry()  # jax2onnx imports ONNX Runtime
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(sys.path)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / converter.REQUEST).open("wb") as request:
            pickle.dump(networks, request)
        command = [sys.executable, "-P", "-m", converter.__name__, name]  # -P: not the current folder's modules
        done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            raise JaxvirError(f"The conversion to ONNX failed, with status {done.returncode}: {_cause(done.stderr)}")
        return [converter.result_file(folder, number).read_bytes() for number in range(len(networks))]


def _cause(messages: str) -> str:
    """A traceback's own line for its exception, after which JAX may add advice."""
    lines = [line for line in messages.splitlines() if "Error" in line and not line.startswith(" ")]
    return lines[-1] if lines else "it was stopped, perhaps for lack of memory"


def _trial_images(network: Network) -> np.ndarray:
    *leading, height, width = (_TRIAL_SIZES[size] if isinstance(size, str) else size for size in network.images.shape)
    rng = np.random.default_rng(0)
    fields = [simulate([rng.choice(list(SHAPES))], rng, 96)[0].astype(np.float32) for _ in np.ndindex(*leading)]
    return np.reshape([standardised(resized(field, height, width)) for field in fields], (*leading, height, width))


def check_agreement(network: Network, graph: bytes) -> None:
    """A converter's slip need not be an error of its own, so the graph is tried beside JAX on simulated images."""
    turn_off_telemetry()
    from onnxruntime import InferenceSession

    images = _trial_images(network)
    found = InferenceSession(graph, providers=["CPUExecutionProvider"]).run(None, {network.images.name: images})
    expected = machine.jit(network.function)(network.weights, images)
    for output, own, right in zip(network.outputs, found, map(np.asarray, expected), strict=True):
        if own.shape != right.shape or not np.abs(own - right).max() <= TOLERANCE * max(1, np.abs(right).max()):
            raise JaxvirError(f"In ONNX Runtime, the {network.role}'s {output.name} differ from jaxvir's.")
