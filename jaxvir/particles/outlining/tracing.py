"""From the network's filament map to filaments, each once, in its own pixels.

A filament's trace is the cheapest path from one of its tips to the other, where a step costs less the deeper it lies.
Where filaments touch or cross, tips are paired so that the traces bend least.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from jaxvir.particles import shapes
from jaxvir.particles.outlining.grid import PIXEL_NM, STRIDE
from jaxvir.particles.outlining.settings import FinderSettings

_NEIGHBOURS = ((0, 1), (1, -1), (1, 0), (1, 1))
_FULL_DEPTH = 0.85  # of the depth a little further on; a path is on the centre line once it lies this deep
_SHARED_REGION_WIDTHS = 1.3  # of the band that is a filament's own, in a region that holds several


class Filament(NamedTuple):
    outline: np.ndarray  # (points, 2)
    trace: np.ndarray  # (points, 2), from tip to tip
    score: float


def filaments(probability: np.ndarray, settings: FinderSettings) -> list[Filament]:
    inside = (probability >= settings.filament_edge).astype(np.uint8)
    count, regions, boxes, _ = cv2.connectedComponentsWithStats(inside)
    found = []
    for label in range(1, count):
        left, top, width, height = boxes[label, :4]
        if np.hypot(width, height) * STRIDE * PIXEL_NM < settings.least_filament_length_nm / 2:
            continue  # too small even for one that is bent double
        left, top = max(left - 1, 0), max(top - 1, 0)
        box = np.s_[top : top + height + 2, left : left + width + 2]
        own = np.pad(probability[box] * np.isin(regions[box], (0, label)), 1)
        corner = np.array([left - 1, top - 1]) * STRIDE
        found += [Filament(outline + corner, trace + corner, score) for outline, trace, score in _within(own, settings)]
    return sorted(found, key=lambda filament: -filament.score)


def _within(probability: np.ndarray, settings: FinderSettings) -> Iterator[Filament]:
    """The filaments of one connected region."""
    region = _Region(probability >= settings.filament_edge)
    paths = region.paths(settings.least_branch_widths)
    fine_shape = np.multiply(probability.shape[::-1], STRIDE).tolist()
    body = cv2.warpAffine(probability, np.eye(2, 3) * STRIDE, fine_shape) >= settings.filament_edge
    for path in paths:
        score = float(probability[*region.cells[path].T[::-1]].mean())
        if score < settings.least_filament_score or len(line := region.centre_line(path) * STRIDE) < 2:
            continue
        own = body
        if len(paths) > 1:
            band = np.zeros(body.shape, np.uint8)
            thickness = round(2 * np.median(region.depth[path]) * STRIDE * _SHARED_REGION_WIDTHS)
            cv2.polylines(band, [(region.cells[path] * STRIDE).astype(np.int32)], False, 1, thickness)
            own = body & (band > 0)
        outline = _border(own)
        trace = _reaching(line, outline)
        if shapes.distances_along(trace)[-1] * PIXEL_NM >= settings.least_filament_length_nm:
            yield Filament(outline, trace, score)


def _border(mask: np.ndarray) -> np.ndarray:
    contours = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    border = shapes.smoothed_round(max(contours, key=cv2.contourArea)[:, 0].astype(float), STRIDE / 2)
    return shapes.resampled_polygon(border, max(len(border) // STRIDE, 8))


def _reaching(line: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """Carried straight on at both ends, as far as the outline."""
    ends, headings = line[[0, -1]], shapes.tangents(line)[[0, -1]] * [[-1], [1]]
    reach = np.nan_to_num(shapes.ray_lengths(ends, headings[:, None], outline), posinf=0)
    first, last = ends + headings * reach
    return np.vstack([first, line, last])


class _Region:
    """A connected set of cells, as a graph. A path is an array of indices into `cells`."""

    def __init__(self, mask: np.ndarray) -> None:
        from scipy.sparse import csr_array  # slow to import, and most micrographs have no filament

        rows, columns = np.nonzero(mask)
        self.cells = np.column_stack([columns, rows])
        self.depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[mask]
        self.width = 4 * float(np.median(self.depth))  # across a band, depths run evenly up to half its width
        indices = np.full(mask.shape, -1)
        indices[mask] = np.arange(len(rows))
        neighbours = np.array([indices[rows + down, columns + across] for down, across in _NEIGHBOURS])
        kinds, starts = np.nonzero(neighbours >= 0)
        ends, lengths = neighbours[kinds, starts], np.linalg.norm(_NEIGHBOURS, axis=1)[kinds]
        shape = (len(rows),) * 2
        self._lengths = csr_array((lengths, (starts, ends)), shape)
        self._costs = csr_array((lengths / (self.depth[starts] * self.depth[ends]) ** 2, (starts, ends)), shape)

    def paths(self, least_branch_widths: float) -> list[np.ndarray]:
        """One for each filament."""
        tips = self._tips(least_branch_widths)
        candidates = [self._path(first, [second]) for first, second in combinations(tips, 2)]
        paths, free = [], set(tips)
        for path in sorted(candidates, key=self._bend):
            if {path[0], path[-1]} <= free:
                paths.append(path)
                free -= {path[0], path[-1]}
        # The other end of an odd one lies against a filament.
        return paths + [self._path(tip, np.concatenate(paths)) for tip in free]

    def centre_line(self, path: np.ndarray) -> np.ndarray:
        """The smooth middle part of a path, without the ends, which stray towards corners."""
        depth, ahead = self.depth[path], round(self.width)

        def stray(depth: np.ndarray) -> int:
            return next(i for i in range(len(depth)) if depth[i] >= _FULL_DEPTH * depth[i : i + ahead].max())

        first, last = stray(depth), len(path) - stray(depth[::-1])
        if last - first < ahead / 2:  # coiled up, with no stretch of even width
            first, last = len(path) // 4, len(path) - len(path) // 4
        return shapes.smoothed(self.cells[path[first:last]].astype(float), self.width / 3)

    def _tips(self, least_branch_widths: float) -> list[int]:
        first = int(self._distances([self.depth.argmax()]).argmax())
        tips = [first, int(self._distances([first]).argmax())]
        traced = self._path(tips[0], tips[1:])
        while (distances := self._distances(traced)).max() > least_branch_widths * self.width:
            farthest = int(distances.argmax())
            traced = np.concatenate([traced, self._path(farthest, traced)])
            if self._is_dead_end(farthest):
                tips.append(farthest)
        return tips

    def _is_dead_end(self, cell: int) -> bool:
        """Whether one way leads from it. From the far side of a loop, two do."""
        from scipy.sparse.csgraph import connected_components

        ring = np.flatnonzero(np.abs(self._distances([cell]) / self.width - 1.4) < 0.3)
        return connected_components(self._lengths[ring][:, ring], directed=False)[0] <= 1

    def _distances(self, sources: list | np.ndarray) -> np.ndarray:
        from scipy.sparse.csgraph import dijkstra

        return dijkstra(self._lengths, directed=False, indices=sources, min_only=True)

    def _path(self, start: int, goals: list | np.ndarray) -> np.ndarray:
        from scipy.sparse.csgraph import dijkstra

        following = dijkstra(self._costs, directed=False, indices=goals, min_only=True, return_predecessors=True)[1]
        path = [start]
        while following[path[-1]] >= 0:
            path.append(following[path[-1]])
        return np.array(path)

    def _bend(self, path: np.ndarray) -> float:
        """The sharpest turn, from 0 for none to 2 for a reversal."""
        step = max(round(self.width), 1)
        chords = self.cells[path[step:]] - self.cells[path[:-step]]
        chords = chords / np.linalg.norm(chords, axis=1, keepdims=True)
        return float(1 - (chords[step:] * chords[:-step]).sum(1).min(initial=1))
