"""Networks compiled once and kept between runs, so that a later run only loads their machine code."""

import math
import os
import pickle
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

import jax
import numpy as np
from jax._src.config import persistent_cache_min_compile_time_secs
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jaxlib.xla_client import get_topology_for_devices

from jaxvir.compute import devices, machine
from jaxvir.compute.operations import for_this_machine
from jaxvir.core.parallel import chunks
from jaxvir.storage.cache import Cache, cache_dir, cache_key, fingerprint

_compiled: dict[str, Any] = {}
# A lock for each program, so that one thread's compiling holds up no other's work. Tracing imports, and takes turns.
_compiling: dict[str, threading.Lock] = {}
_tracing = threading.Lock()


class Program:
    """`function(weights, images, operations=, **settings)`, named as "module:function", over batches of images.

    Settings are part of the program's key: each is a JSON value, or a frozen dataclass whose repr says all of it.
    """

    def __init__(self, function: str, weights: Any, **settings: Any) -> None:
        self.module, self.function = function.split(":")
        self.settings = {"operations": for_this_machine(machine.precision()), **settings}
        self.weights = jax.device_put(weights, jax.local_devices()[0])
        shapes = jax.tree.map(np.shape, self.weights)
        self.key = cache_key(function, self.settings, shapes, jax.default_backend())

    def __call__(self, images: Sequence[np.ndarray] | np.ndarray, full: int | None = None) -> Any:
        """Results for images of one shape. Batches have only two sizes, one and `full`, so compiling is rare."""
        full = 1 if len(images) == 1 else full or machine.batch_size(images[0].size)
        results = []
        for chunk in chunks(images, full):
            batch = np.zeros((full, *chunk[0].shape), np.float32)
            batch[: len(chunk)] = chunk
            results.append(jax.device_get(self._executable(batch)(self.weights, batch)))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(images)], *results)

    def compile_meanwhile(self, *batch_shape: int) -> None:
        """In a thread of its own, so that the caller can get the first images ready."""

        def compile_quietly() -> None:
            with suppress(Exception):  # the first call meets the same error, and raises it
                self._executable(np.zeros(batch_shape, np.float32))

        if cache_key(self.key, batch_shape) not in _compiling:
            threading.Thread(target=compile_quietly, daemon=False).start()  # XLA must not be left compiling at exit

    def _executable(self, batch: np.ndarray) -> Any:
        key = cache_key(self.key, batch.shape)
        with _compiling.setdefault(key, threading.Lock()):
            if key not in _compiled:
                _compiled[key] = self._loaded_or_compiled(key, batch)
            return _compiled[key]

    def _loaded_or_compiled(self, key: str, batch: np.ndarray) -> jax.stages.Compiled:
        device = jax.local_devices()[0]
        kept = Cache(cache_dir("programs", _target(device)))
        if stored := kept.get(key):
            code, inputs, outputs = pickle.loads(stored)
            with suppress(jax.errors.JaxRuntimeError):  # what this machine refuses to load is compiled anew
                return deserialize_and_load(code, inputs, outputs, device.client, [device])
        with _tracing:
            function = partial(getattr(import_module(self.module), self.function), **self.settings)
            quickly = self.settings["operations"].dtype == "float32"
            lowered = machine.jit(function, quickly=quickly).lower(self.weights, batch)
        # Kept out of JAX's own cache: what is loaded from there lacks its machine code once it is serialised again.
        with persistent_cache_min_compile_time_secs(math.inf):
            compiled = lowered.compile()
        kept.put(key, pickle.dumps(serialize(compiled)))
        return compiled


def _target(device: Any) -> str:
    """All that machine code depends on. The nodes of a cluster share a home folder, but not their hardware."""
    processor = (devices.cpu_features(), get_topology_for_devices([device]).fingerprint()) if devices.on_cpu() else None
    software = device.client.platform_version, os.environ.get("XLA_FLAGS")
    return fingerprint(processor, device.device_kind, device.id, software)
