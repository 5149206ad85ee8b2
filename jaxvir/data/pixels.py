"""Decoded images, stored under the hash of their pixels."""

import hashlib
import io
import threading
from pathlib import Path

import numpy as np

from jaxvir.core.errors import ImageError, JaxvirError
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.reader import read_micrograph
from jaxvir.storage.cache import Cache

# NumPy reads a header with Python's own parser, which in 3.11 now and then fails if two threads are in it.
_parsing = threading.Lock()


def duplicate_digest(micrograph: Micrograph) -> str:
    """Blind to type, gain and offset, so that a copy saved at another depth counts as the same image.

    Checkpoints keep these to know their training images by, so the value must never change.
    """
    levels = micrograph.pixels
    # Levels are compared as float32, which orders integers of up to 16 bits just as they stand.
    if levels.dtype.kind == "f" or levels.dtype.itemsize > 2:
        levels = np.nan_to_num(micrograph.grey, posinf=0, neginf=0)
    slopes = np.packbits([levels[1:, 1:] > levels[1:, :-1], levels[1:, 1:] > levels[:-1, 1:]])
    return hashlib.sha256(slopes.tobytes()).hexdigest()[:16]


def _as_npy(pixels: np.ndarray) -> bytes:
    """The format holds the type and the shape too."""
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(pixels))
    return buffer.getvalue()


def _content_of(npy: bytes) -> str:
    return hashlib.sha256(npy).hexdigest()[:32]


class PixelStore:
    """A file for each image, which no change to its name, label or picks touches."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files = Cache(folder)

    def add(self, pixels: np.ndarray) -> str:
        """Store (height, width) pixels, and give their content hash."""
        npy = _as_npy(pixels)
        content = _content_of(npy)
        self._files.put(content, npy)
        return content

    def get(self, content: str, source: str) -> np.ndarray:
        """The (height, width) pixels, in their file's type. A damaged copy is made again from the file `source`."""
        stored = self._files.get_or_make(content, lambda: _read_again(content, source))
        with _parsing:
            return np.load(io.BytesIO(stored))


def _read_again(content: str, source: str) -> bytes:
    def lost(why: str) -> JaxvirError:
        return JaxvirError(
            f"The cache's copy of {source} is damaged or missing, and {why}. "
            "Run the command again, or open the data again, to use the files as they are now."
        )

    try:
        npy = _as_npy(read_micrograph(source, read_bar=False).pixels)
    except ImageError as error:
        raise lost(f"the file can no longer be read ({error})") from error
    if _content_of(npy) != content:
        raise lost("the file has changed since the data was opened")
    return npy
