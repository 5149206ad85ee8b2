"""What was slow to work out about each image, kept so that a folder opens at once the second time."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from jaxvir.compute import machine
from jaxvir.core.errors import JaxvirError
from jaxvir.storage.cache import Cache, cache_dir, cache_key, fingerprint

Record = TypeVar("Record")

_FORGOTTEN_AFTER_SECONDS = 30 * 24 * 3600


def _plain(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return (None, None, list(value)) if value.dtype == object else (value.dtype.str, value.shape, value.tobytes())


def _array(_kind: type, plain: Any) -> np.ndarray:
    dtype, shape, content = plain
    if dtype is None:
        return np.fromiter((_array(_kind, own) for own in content), object)
    return np.frombuffer(content, dtype).reshape(shape).copy()


class Kept:
    """One record of each kind for each image. A new one takes the old one's room."""

    def __init__(self, model_identity: str) -> None:
        self._cache = Cache(cache_dir("searches"))
        self._run = cache_key(model_identity, [machine.precision(proven) for proven in (True, False)], machine.on_cpu())
        for entry in self._cache.folder.iterdir():
            with suppress(OSError):  # another run has it
                if entry.stat().st_mtime < time.time() - _FORGOTTEN_AFTER_SECONDS:
                    entry.unlink()

    def get(self, image: Path, facts: object, kind: type[Record]) -> Record | None:
        """None unless it was made from the same facts."""
        key, _, content = (self._cache.get(_name(image, kind)) or b"").partition(b"\n")
        return msgspec.msgpack.decode(content, type=kind, dec_hook=_array) if key == self._key(facts) else None

    def put(self, image: Path, facts: object, record: object) -> None:
        content = self._key(facts) + b"\n" + msgspec.msgpack.encode(record, enc_hook=_plain)
        with suppress(JaxvirError):  # a full cache costs only time
            self._cache.put(_name(image, type(record)), content)

    def _key(self, facts: object) -> bytes:
        return fingerprint(self._run, facts).encode()


def _name(image: Path, kind: type) -> str:
    return fingerprint(os.path.realpath(image), kind.__name__)
