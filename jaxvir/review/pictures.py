"""A micrograph as the page shows it: tiles at every zoom, and close-ups for the gallery."""

import threading
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from cachetools import LRUCache, cached

from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import resized
from jaxvir.images.reader import read_micrograph
from jaxvir.reports.scene import as_shown, grey_of

TILE_SIDE = 512
_TILE_QUALITY, _CLOSE_UP_QUALITY = 92, 85
_CLOSE_UP_SIDE = 160  # pixels
_CLOSE_UP_PERCENTILES = (0.2, 99.8)
_BYTES_KEPT = 900_000_000
_LEAST_KEPT = 3  # images, however large: the one in view, the one being searched, and one for the gallery


@dataclass(frozen=True)
class Square:
    """In the file's pixels. It may hang over the image's edge."""

    left: int
    top: int
    side: int


class Picture:
    """With the file's data bar or caption, which often holds the scale bar."""

    def __init__(self, micrograph: Micrograph) -> None:
        self.pixels, self.strip = micrograph.pixels, micrograph.strip
        shown = as_shown(grey_of(micrograph))
        if self.strip is not None:
            shown = np.vstack([shown, as_shown(np.nan_to_num(replace(micrograph, pixels=self.strip).grey))])
        self._levels = [shown]  # each half the size of the one before
        while max(shown.shape) > 1:
            self._levels.append(shown := resized(shown, *((side + 1) // 2 for side in shown.shape)))

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self._levels[0].shape[1], self._levels[0].shape[0]

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + sum(level.nbytes for level in self._levels)

    def tile(self, halvings: int, column: int, row: int) -> bytes | None:
        """A JPEG, if there is such a tile."""
        if halvings >= len(self._levels):
            return None
        top, left = row * TILE_SIDE, column * TILE_SIDE
        pixels = self._levels[halvings][top : top + TILE_SIDE, left : left + TILE_SIDE]
        return _jpeg(pixels, _TILE_QUALITY) if pixels.size else None

    def close_up(self, square: Square) -> bytes:
        """A JPEG with a contrast of its own, so that a pool of stain hides no particle."""
        halvings = min(max(square.side // _CLOSE_UP_SIDE, 1).bit_length(), len(self._levels)) - 1
        level = self._levels[halvings]
        left, top, side = (length / 2**halvings for length in (square.left, square.top, square.side))
        zoom = _CLOSE_UP_SIDE / side
        placing = np.array([[zoom, 0, zoom * (0.5 - left) - 0.5], [0, zoom, zoom * (0.5 - top) - 0.5]])
        pixels = cv2.warpAffine(level, placing, (_CLOSE_UP_SIDE, _CLOSE_UP_SIDE), flags=cv2.INTER_CUBIC)
        within = level[max(0, int(top)) : int(top + side) + 1, max(0, int(left)) : int(left + side) + 1]
        low, high = np.percentile(within[::2, ::2], _CLOSE_UP_PERCENTILES) if within.size else (0, 255)
        contrasted = np.interp(np.arange(256), (low, max(high, low + 1)), (0, 255)).astype(np.uint8)
        return _jpeg(cv2.LUT(pixels, contrasted), _CLOSE_UP_QUALITY)


def _jpeg(pixels: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


@cached(
    LRUCache(_BYTES_KEPT, lambda picture: min(picture.nbytes, _BYTES_KEPT // _LEAST_KEPT)),
    condition=threading.Condition(),  # a page asks for many tiles at once, and they wait for one reading
)
def picture_of(file: Path, state: str) -> Picture:
    """`state` changes with the file."""
    return Picture(read_micrograph(file, read_bar=False))
