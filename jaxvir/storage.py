"""Where caches live, and writing that either finishes or leaves the old file alone."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs


def cache_dir(*parts: str) -> Path:
    """A folder for what can be made again. `JAXVIR_CACHE` moves it."""
    folder = Path(os.environ.get("JAXVIR_CACHE") or platformdirs.user_cache_dir("jaxvir"), *parts).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def fingerprint(*facts: Any) -> str:
    """A short, stable name for JSON-like values."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def stamp(path: Path) -> tuple[str, int, int, int]:
    """Changes whenever the file does, even if its modification time is put back."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block ends normally."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
