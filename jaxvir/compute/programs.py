"""Networks compiled once and kept between runs, so that a later run neither imports Flax nor traces them."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

import jax
import numpy as np

from jaxvir.compute import compiling, machine
from jaxvir.compute.operations import for_this_machine
from jaxvir.core.parallel import chunks
from jaxvir.storage.cache import Cache, cache_dir, cache_key

# JAX does not promise that a later version reads this call. None has to: the version is part of a program's key.
_UNCHECKED = [jax.export.DisabledSafetyCheck.custom_call("LayoutConstraint")]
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
                with _tracing:
                    stored = Cache(cache_dir("programs")).get_or_make(key, partial(self._traced, batch))
                    call = jax.export.deserialize(bytearray(stored)).call
                    lowered = machine.jit(call, quickly=self.settings["operations"].dtype == "float32").lower(
                        self.weights, batch
                    )
                _compiled[key] = lowered.compile()
            return _compiled[key]

    def _traced(self, batch: np.ndarray) -> bytes:
        function = partial(getattr(import_module(self.module), self.function), **self.settings)
        export = jax.export.export(jax.jit(compiling.in_true_float32(function)), disabled_checks=_UNCHECKED)
        return bytes(export(self.weights, batch).serialize())
