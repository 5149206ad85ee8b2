"""Outlines refined at the file's own resolution, and the sizes that they give.

An outline is first moved to where the image darkens fastest, going outwards into the stain. A rounded particle thins
towards its rim and so fades gradually: its edge is further out, towards the foot of that slope.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from jaxvir.core.errors import ImageError
from jaxvir.core.particles import Particle, Particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import stretched
from jaxvir.particles import shapes

_COMPACT_CORNERS = 48
_SAMPLES_ALONG = (96, 2048)  # of an outline: one for each pixel, within these limits
_SAMPLES_ACROSS = 41
_NEARNESS = np.cos(np.pi / 2 * np.linspace(-1, 1, _SAMPLES_ACROSS)).clip(0)  # of each to the outline
_CALIPER_DIRECTIONS = 180
_FILAMENT_SAMPLES = 200
_HALF_HEIGHT_DEVIATIONS = 1.177  # of a Gaussian

# From the centre or the trace (0) to the outline (1).
_CORE, _SHELL, _STAIN = (0.0, 0.45), (0.65, 0.9), (1.1, 1.3)
_ZONES = np.array([np.linspace(*limits, 8) for limits in (_CORE, _SHELL, _STAIN)])


@dataclass(frozen=True)
class MeasureSettings:
    """Lengths in radii are of the circle of equal area, or of half a filament's width."""

    reach_radii: float = 0.35  # how far from the outline the edge is sought
    least_reach_nm: float = 4.5
    blur_nm: float = 0.7  # across the edge
    stiffness_radii: float = 0.3  # the length of edge that each point's shift is judged from
    sharpness: float = 4.0  # the power of the slope that weighs each candidate edge
    least_slope: float = 0.5  # of the typical one; where no edge is steeper, the outline stays
    passes: int = 2
    most_foot_nm: float = 1.5  # beyond the steepest place; a longer slope is the stain's, and not the particle's
    pixel_blur: float = 0.75  # the deviation by which a camera and interpolation blur an edge, in pixels
    border_pixels: float = 1.0  # an outline that comes nearer to the border is cut by it


def measure(
    micrograph: Micrograph, particles: Particles, settings: MeasureSettings, searched: np.ndarray | None = None
) -> Particles:
    """Every particle needs an outline, and a filament its trace too. `searched` covers the image, at any scale."""
    if (pixel_nm := micrograph.pixel_size_nm) is None:
        raise ImageError("particles can be measured only where the pixel size is known")
    if any(len(outline) < 3 for outline in particles.outlines):
        raise ValueError("A particle needs an outline to be measured.")
    grey = stretched(micrograph)
    refined = Particles.of(_refined(grey, particle, pixel_nm, settings) for particle in particles)
    traces = [trace if filament else None for trace, filament in zip(refined.traces, refined.filaments, strict=True)]
    pairs = list(zip(refined.outlines, traces, strict=True))
    lengths, widths = np.reshape([_length_and_width(*pair) for pair in pairs], (-1, 2)).T
    at_border = np.array([_at_border(own, grey.shape, searched, settings) for own in refined.outlines], bool)
    # What is left of a cut particle says less of its middle and its radius than the finder, which completes it.
    cut = at_border & ~particles.filaments
    return replace(
        refined,
        centres=np.where(cut[:, None], particles.centres.clip(0, np.subtract(grey.shape[::-1], 1)), refined.centres),
        radii=np.where(cut, particles.radii, refined.radii),
        diameters=np.array([2 * shapes.equal_area_radius(outline) for outline in refined.outlines]),
        lengths=lengths,
        widths=widths,
        core_contrasts=np.array([_core_contrast(grey, *pair) for pair in pairs]),
        at_border=at_border,
    )


def _sampled(grey: np.ndarray, starts: np.ndarray, headings: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """(points, steps): the image along the lines that (points, 2) starts and headings give."""
    lines = np.array([starts.T, headings.T], np.float32).transpose(1, 2, 0)
    x, y = lines @ np.array([np.ones_like(steps), steps], np.float32)
    return cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@lru_cache(maxsize=256)
def _darkening(blur: float) -> np.ndarray:
    """The matrix that takes a row of samples across an edge to how fast they darken, after a blur of so many."""
    return -np.gradient(shapes.smoothed(np.eye(_SAMPLES_ACROSS, dtype=np.float32), blur, closed=False), axis=0).T


def _refined(grey: np.ndarray, particle: Particle, pixel_nm: float, settings: MeasureSettings) -> Particle:
    outline, trace, last_pixel = np.array(particle.outline), np.array(particle.trace), np.subtract(grey.shape[::-1], 1)
    radius = shapes.filament_width(trace, outline) / 2 if particle.filament else shapes.equal_area_radius(outline)
    corners = max(len(outline), _COMPACT_CORNERS)
    outline = shapes.resampled_polygon(_on_edge(grey, outline, radius, pixel_nm, settings), corners).clip(0, last_pixel)
    if particle.filament:
        trace = trace.clip(0, last_pixel)
        (x, y), radius = shapes.resampled(trace, 3)[1], shapes.filament_width(trace, outline) / 2
        particle = replace(particle, trace=shapes.as_points(trace))
    else:
        (x, y), radius = shapes.centroid(outline), shapes.equal_area_radius(outline)
    return replace(particle, x=x, y=y, radius=radius, outline=shapes.as_points(outline))


def _on_edge(
    grey: np.ndarray, outline: np.ndarray, radius: float, pixel_nm: float, settings: MeasureSettings
) -> np.ndarray:
    """The outline, with each point moved along its normal to the edge."""
    perimeter = cv2.arcLength(outline.astype(np.float32), closed=True)
    count = int(np.clip(perimeter, *_SAMPLES_ALONG))
    stiffness = max(settings.stiffness_radii * radius * count / max(perimeter, 1), 1)  # in points
    reach = max(settings.reach_radii * radius, settings.least_reach_nm / pixel_nm)
    shifts, step = np.linspace(-reach, reach, _SAMPLES_ACROSS, retstep=True)
    blur = max(settings.blur_nm / pixel_nm, step)

    def slopes(outline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How fast the image darkens outwards, as (points, shifts), and the normals."""
        normals = shapes.outward_normals(shapes.smoothed(outline, stiffness / 2, closed=True))
        return _sampled(grey, outline, normals, shifts) @ _darkening(round(blur / step, 2)), normals

    for _ in range(settings.passes):
        outline = shapes.resampled_polygon(outline, count)
        darkening, normals = slopes(outline)
        steepest = _steepest(shapes.smoothed(darkening, stiffness, closed=True), shifts, settings)
        outline = outline + shapes.smoothed(steepest, stiffness / 2, closed=True) * normals
    darkening, normals = slopes(outline)
    own_blur = math.hypot(blur, settings.pixel_blur, step / math.sqrt(3))  # the last is a central difference's
    foot = _foot(darkening.mean(0), shifts, own_blur)
    return outline + min(foot, settings.most_foot_nm / pixel_nm) * normals


def _steepest(darkening: np.ndarray, shifts: np.ndarray, settings: MeasureSettings) -> np.ndarray:
    """(points, 1): the shift to the steepest slope near each point, or next to none where there is no clear one."""
    votes = cv2.pow(np.maximum(darkening, 0) / (np.abs(darkening).mean() + 1e-12), settings.sharpness)
    staying = settings.least_slope**settings.sharpness * _NEARNESS.sum()
    return (votes @ (_NEARNESS * shifts) / (votes @ _NEARNESS + staying))[:, None]


def _foot(darkening: np.ndarray, shifts: np.ndarray, own_blur: float) -> float:
    """How far beyond the steepest place the mean slope halves, less what blur alone would give a sharp edge."""
    darkening, shifts = darkening[shifts >= 0], shifts[shifts >= 0]
    if darkening[0] <= 0:
        return 0.0
    halved = np.interp(-darkening[0] / 2, -np.minimum.accumulate(darkening), shifts)
    return float(np.sqrt(max(halved**2 - (_HALF_HEIGHT_DEVIATIONS * own_blur) ** 2, 0)))


def _length_and_width(outline: np.ndarray, trace: np.ndarray | None) -> tuple[float, float]:
    if trace is not None:
        return shapes.distances_along(trace)[-1], shapes.filament_width(trace, outline)
    extents = np.ptp(outline @ shapes.directions(_CALIPER_DIRECTIONS).T, axis=0)
    narrowest = extents.argmin()
    return extents[(narrowest + _CALIPER_DIRECTIONS // 4) % _CALIPER_DIRECTIONS], extents[narrowest]


def _core_contrast(grey: np.ndarray, outline: np.ndarray, trace: np.ndarray | None) -> float:
    """The core's brightness less the shell's, over the range that they and the stain span."""
    if trace is None:
        middles = np.broadcast_to(shapes.centroid(outline), outline.shape)
    else:
        line = shapes.resampled(trace, _FILAMENT_SAMPLES)
        middles = line[np.linalg.norm(outline[:, None] - line, axis=2).argmin(1)]
    cores, shells, stains = (
        _sampled(grey, middles, outline - middles, _ZONES.ravel()).reshape(-1, *_ZONES.shape).mean(2).T
    )
    # Neighbours may touch the particle, so the stain is the darker part of what surrounds it.
    core, shell, stain = cores.mean(), shells.mean(), np.percentile(stains, 25)
    return float((core - shell) / (np.ptp([core, shell, stain]) + 1e-12))


def _at_border(
    outline: np.ndarray, shape: tuple[int, ...], searched: np.ndarray | None, settings: MeasureSettings
) -> bool:
    size = np.array(shape[::-1])
    beyond = outline + settings.border_pixels * shapes.outward_normals(outline)
    if (beyond < 0).any() or (beyond > size - 1).any():
        return True
    if searched is None:
        return False
    columns, rows = ((beyond + 0.5) / size * searched.shape[::-1]).astype(int).T
    return not searched[rows, columns].all()
