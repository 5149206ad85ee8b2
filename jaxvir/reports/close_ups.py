"""Squares cut round particles, at the micrograph's own resolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from jaxvir.core.particles import Particle
from jaxvir.images.preprocess import rescaled
from jaxvir.reports.marks import outline_of
from jaxvir.reports.pages import jpeg_uri
from jaxvir.verdicts.population import Member

# A frame's side, in that of a gallery's larger particles. Spikes and fringes reach well beyond an outline.
_FRAME, _LARGER_PERCENTILE = 1.6, 85
_SPARE = 1.2  # a gallery's frames change as more micrographs arrive
_LARGEST_SIDE = 1024  # pixels; a larger square is reduced
_FILAMENT_WIDTHS = 6  # the length of a filament that is shown
_QUALITY = 85
_LIMIT_PERCENTILES = (0.1, 99.9)


@dataclass(frozen=True)
class CloseUp:
    """Positions and lengths are in the file's pixels, from its top left corner."""

    particle_id: int
    x: float  # the middle of what it shows
    y: float
    extent: float  # the side of the square round that middle which holds the particle
    left: int  # the picture's place, which the image's border may cut
    top: int
    width: int
    height: int
    uri: str


def frame_nm(members: Sequence[Member]) -> float:
    """The side that a gallery of these gives to all but the largest."""
    extents_nm = [subject_of(member.particle)[1] * (member.answer.pixel_size_nm or 0) for member in members]
    return _FRAME * float(np.percentile(extents_nm, _LARGER_PERCENTILE))


def subject_of(particle: Particle) -> tuple[np.ndarray, float]:
    """The middle and the side of the square that holds the particle, or a stretch of a long filament."""
    outline = outline_of(particle)
    middle, extent = (outline.min(0) + outline.max(0)) / 2, max(float(np.ptp(outline, axis=0).max()), 1.0)
    if particle.filament and particle.radius and extent > (stretch := _FILAMENT_WIDTHS * 2 * particle.radius):
        return np.add((particle.x, particle.y), 0.5), stretch
    return middle, extent


def close_up(grey: np.ndarray, particle: Particle, frame: float) -> CloseUp:
    """It fills a frame of so many pixels. Its contrast is its own, so that a pool of stain hides no particle."""
    middle, extent = subject_of(particle)
    half, size = _SPARE * max(frame, _FRAME * extent) / 2, np.array(grey.shape[::-1])
    corner = np.floor(middle - half).clip(0, size - 1)
    left, top = corner.astype(int).tolist()
    right, bottom = np.ceil(middle + half).clip(corner + 1, size).astype(int).tolist()

    square = grey[top:bottom, left:right]
    square = rescaled(square, min(1, _LARGEST_SIDE / max(square.shape)))
    low, high = np.percentile(square, _LIMIT_PERCENTILES)
    pixels = cv2.convertScaleAbs((square - low).clip(0), alpha=255 / max(high - low, 1e-6))
    uri = jpeg_uri(Image.fromarray(pixels), _QUALITY)
    return CloseUp(particle.id, float(middle[0]), float(middle[1]), extent, left, top, right - left, bottom - top, uri)
