"""From the network's maps to the outlines of compact particles, in its own pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from jaxvir.particles import shapes
from jaxvir.particles.outlining.grid import PIXEL_NM, RAYS, STRIDE, Maps
from jaxvir.particles.outlining.settings import FinderSettings

CORNERS = 2 * RAYS
_FAINTEST_CENTRE = 0.15


class Find(NamedTuple):
    outline: np.ndarray  # (points, 2)
    score: float


def outlines_at(maps: Maps, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(n, CORNERS, 2): the outlines that these cells see round them."""
    # A smooth curve through the rays' ends: straight sides would cut off a fortieth of a disc.
    spectrum = np.fft.rfft(np.log(maps.rays[rows, columns]))
    spectrum[:, -1] /= 2  # the highest frequency is shared with its negative
    rays = np.exp(np.fft.irfft(spectrum, CORNERS) * CORNERS / RAYS)
    return np.column_stack([columns, rows])[:, None] * STRIDE + rays[..., None] * shapes.directions(CORNERS)


def outline_round(maps: Maps, row: int, column: int) -> np.ndarray:
    """Of the particle that a cell lies on. Its middle sees it best, if the network sees a middle at all."""
    reach = int(maps.rays[row, column].mean() / STRIDE)
    top, left = max(row - reach, 0), max(column - reach, 0)
    near = maps.centre[top : row + reach + 1, left : column + reach + 1]
    best_row, best_column = np.add(np.unravel_index(near.argmax(), near.shape), (top, left))
    own, best = outlines_at(maps, np.array([row, best_row]), np.array([column, best_column]))
    return best if near.max() >= _FAINTEST_CENTRE and shapes.contains(best, np.array([column, row]) * STRIDE) else own


def peaks(scores: np.ndarray, least: float, reach: int = 1) -> tuple[np.ndarray, ...]:
    """The rows and the columns of those that are the highest within `reach`."""
    around = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) < reach + 0.5
    return np.nonzero((scores >= least) & (scores == cv2.dilate(scores, around.astype(np.uint8))))


def compact_particles(maps: Maps, least_diameter_nm: float, settings: FinderSettings) -> list[Find]:
    """One for each peak of the centre map that is of a virus's size and no part of a better one. Best first."""
    rows, columns = peaks(maps.centre, settings.least_large_score or settings.least_score)
    finds = []
    for outline, score in zip(outlines_at(maps, rows, columns), maps.centre[rows, columns], strict=True):
        diameter_nm = 2 * shapes.equal_area_radius(outline) * PIXEL_NM
        is_clear = score >= settings.least_score or diameter_nm >= settings.large_nm
        if is_clear and least_diameter_nm <= diameter_nm <= settings.most_diameter_nm:
            finds.append(Find(outline, float(score)))
    return without_overlaps(sorted(finds, key=lambda find: -find.score), settings.most_overlap)


def without_overlaps(finds: list[Find], most_overlap: float) -> list[Find]:
    """Those that share little with any earlier one that is kept."""
    boxes = np.reshape([(find.outline.min(0), find.outline.max(0)) for find in finds], (-1, 4))
    left, top, right, bottom = boxes.T.copy()
    areas = [shapes.area(find.outline) for find in finds]
    kept = np.zeros(len(finds), bool)
    for index, find in enumerate(finds):
        near = kept & (left < right[index]) & (right > left[index]) & (top < bottom[index]) & (bottom > top[index])
        kept[index] = all(
            shapes.shared_area(find.outline, finds[other].outline) <= most_overlap * min(areas[index], areas[other])
            for other in np.flatnonzero(near)
        )
    return [find for find, keep in zip(finds, kept, strict=True) if keep]
