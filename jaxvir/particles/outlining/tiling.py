"""Running the network over an image of any size."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxvir.particles.outlining.grid import RAYS, STRIDE, Maps

# A few shapes, so that mixed image sizes seldom compile. These and the margin are multiples of the coarsest stride.
_SIDES = (160, 256, 352, 512, 704, 960, 1152, 1408)
_MARGIN = 128  # what lies further from a cell has next to no effect on it


class _Span(NamedTuple):
    """A tile along one axis, in pixels."""

    start: int
    side: int
    kept_start: int
    kept_end: int

    @property
    def pixels(self) -> slice:
        return slice(self.start, self.start + self.side)

    @property
    def cells(self) -> slice:
        return slice(self.kept_start // STRIDE, self.kept_end // STRIDE)

    @property
    def own_cells(self) -> slice:
        return slice((self.kept_start - self.start) // STRIDE, (self.kept_end - self.start) // STRIDE)


def tile_side(length: int) -> int:
    """All of an image's tiles have one shape: the smallest with which they are as few as can be."""
    overlap = 2 * _MARGIN
    count = max(math.ceil((length - overlap) / (_SIDES[-1] - overlap)), 1)
    return next(side for side in _SIDES if count * (side - overlap) + overlap >= length)


def _spans(length: int) -> Iterator[_Span]:
    side = tile_side(length)
    start = kept_start = 0
    while length - start > side:
        kept_end = start + side - _MARGIN
        yield _Span(start, side, kept_start, kept_end)
        start, kept_start = kept_end - _MARGIN, kept_end
    yield _Span(start, side, kept_start, length + -length % STRIDE)


def in_tiles(network: Callable[[np.ndarray], Sequence[np.ndarray]], contrast: np.ndarray) -> Maps:
    """The maps are joined before anything is read from them, so no particle is found twice at a seam."""
    shape = tuple(-(-side // STRIDE) for side in contrast.shape)
    maps = Maps(*(np.zeros((*shape, *rest), np.float32) for rest in ((), (RAYS,), (), ())))
    for rows in _spans(contrast.shape[0]):
        for columns in _spans(contrast.shape[1]):
            tile = contrast[rows.pixels, columns.pixels]
            tile = np.pad(tile, ((0, rows.side - tile.shape[0]), (0, columns.side - tile.shape[1])))
            for whole, batch in zip(maps, network(tile[None]), strict=True):
                whole[rows.cells, columns.cells] = batch[0, rows.own_cells, columns.own_cells]
    return maps
