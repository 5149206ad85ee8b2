"""Which rows of two tables, such as corrections and picks, stand for the same particle of one image."""

import math

import cv2
import numpy as np

from jaxvir.core.particles import Particles

SAME_SPOT = 1.5  # pixels: formats round the same pick differently
_MOST_RATIO = 3  # of two radii: a speck on a virus lies inside its outline, and is not the virus


def _reaches(table: Particles) -> np.ndarray:
    """The furthest from its centre that each particle goes."""
    reaches = np.fmax(np.fmax(table.radii, np.hypot(*table.boxes.T) / 2), SAME_SPOT)
    for marks in (table.outlines, table.traces):
        owners = np.repeat(np.arange(len(table)), [len(own) for own in marks])
        np.maximum.at(reaches, owners, np.hypot(*(np.concatenate(list(marks)) - table.centres[owners]).T))
    return reaches


def covers(table: Particles, row: int, place: np.ndarray) -> bool:
    """Whether the place lies on that particle, by the best that is known of its shape."""
    offset = place - table.centres[row]
    if math.hypot(*offset) <= SAME_SPOT:
        return True
    if len(outline := table.outlines[row]) > 2:
        return cv2.pointPolygonTest(outline.astype(np.float32), place.tolist(), False) >= 0
    if table.filaments[row] and len(trace := table.traces[row]):
        return bool(np.hypot(*(trace - place).T).min() <= np.fmax(table.radii[row], SAME_SPOT))
    return bool(math.hypot(*offset) <= table.radii[row] or (np.abs(offset) <= table.boxes[row] / 2).all())


def _covered(table: Particles, other: Particles) -> set[tuple[int, int]]:
    """The rows of `table`, each with every row of `other` whose centre lies on it."""
    from scipy.spatial import KDTree

    nearby = KDTree(other.centres).query_ball_point(table.centres, _reaches(table))
    return {(row, near) for row, own in enumerate(nearby) for near in own if covers(table, row, other.centres[near])}


def same_particles(first: Particles, second: Particles) -> dict[int, int]:
    """Rows of `second` by those of `first`, one to one: the nearest pairs of which one lies on the other."""
    if not (len(first) and len(second)):
        return {}
    candidates = _covered(first, second) | {(row, other) for other, row in _covered(second, first)}
    paired: dict[int, int] = {}
    taken = set()
    for row, other in sorted(candidates, key=lambda at: (math.dist(first.centres[at[0]], second.centres[at[1]]), at)):
        radii = first.radii[row], second.radii[other]
        differ_in_size = radii[0] > _MOST_RATIO * radii[1] or radii[1] > _MOST_RATIO * radii[0]
        if row not in paired and other not in taken and not differ_in_size:
            paired[row] = other
            taken.add(other)
    return paired


def unpaired(table: Particles, other: Particles) -> np.ndarray:
    """A mask of the rows of `table` that stand for no particle of `other`."""
    return ~np.isin(np.arange(len(table)), list(same_particles(table, other)))


def overridden(picks: Particles, corrections: Particles) -> Particles:
    """The picks that no correction is about, and then the corrections."""
    return Particles.joined([picks.take(unpaired(picks, corrections)), corrections])
