"""A micrograph's picks as training and scoring use them."""

import math
from dataclasses import replace

import cv2
import numpy as np

from jaxvir.core.morphology import is_filamentous
from jaxvir.core.particles import Particle, Particles
from jaxvir.data.dataset import Entry

_FILAMENT_WIDTH_NM = 100.0
_UNMARKED_LENGTH_NM = 400.0  # of a filament that was given only a centre
_FILAMENT_LENGTH = 4.0  # in widths, from which an outline is a filament's
_MASK_SIDE = 128  # pixels, at which an outline's width is measured


def inside(picks: Particles, shape: tuple[int, int]) -> Particles:
    """Those with all their marks on an image of this height and width. An outline may hang over its edge."""
    marks = (np.array(pick.trace or (pick.x, pick.y)) for pick in picks)
    return picks.take(np.array([((marked >= -1) & (marked <= shape[::-1])).all() for marked in marks], bool))


def _is_long(outline: np.ndarray) -> bool:
    """By its area and its greatest width, which do not depend on how it bends."""
    corners = (outline - outline.min(0)) * _MASK_SIDE / np.ptp(outline, axis=0).max() + 1
    mask = cv2.fillPoly(np.zeros((_MASK_SIDE + 3,) * 2, np.uint8), [corners.round().astype(np.int32)], (1,))
    width = 2 * cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE).max()
    return bool(mask.sum() > _FILAMENT_LENGTH * width**2)


def _boxed_round(pick: Particle, points: np.ndarray, margin_nm: float) -> Particle:
    (x, y), (width, height) = (points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0) + margin_nm
    return replace(pick, x=x, y=y, box=(width, height), filament=True, radius=None)


def _boxed_if_filament(pick: Particle) -> Particle:
    """The filament rule: a pick is one if it was marked or outlined as one, or if its virus is filamentous."""
    if len(points := pick.points) > 1:
        return _boxed_round(pick, points, _FILAMENT_WIDTH_NM)
    if pick.outline and (is_filamentous(pick.label) or _is_long(np.array(pick.outline))):
        return _boxed_round(pick, np.array(pick.outline), 0)
    if not (pick.filament or is_filamentous(pick.label)):
        return pick
    # A square box is the size that a picker cuts out, and any other was drawn round the filament.
    is_drawn = pick.box and (pick.filament or not math.isclose(*pick.box))
    return replace(pick, filament=True, box=pick.box if is_drawn else (_UNMARKED_LENGTH_NM, _UNMARKED_LENGTH_NM))


def annotations(entry: Entry) -> Particles:
    """The picks that lie inside the image, in nanometres, without rejections. Every filament has a box round it."""
    if entry.pixel_size_nm is None:
        return Particles.of()
    return Particles.of(map(_boxed_if_filament, inside(entry.picks, entry.shape).scaled(entry.pixel_size_nm)))
