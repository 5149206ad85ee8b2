"""Outlines refined at the file's own resolution, many at a time.

An outline is first moved to where the image darkens fastest, going outwards into the stain. A rounded particle thins
towards its rim and so fades gradually: its edge is further out, towards the foot of that slope.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from jaxvir.particles import shapes

# About one for each pixel of an outline. There are few counts, so that many outlines share one.
_SAMPLES_ALONG = np.array([96, 128, 160, 192, 256, 320, 384, 512, 768, 1024, 1536, 2048])
_SAMPLES_ACROSS = 41
_ACROSS = np.linspace(-1, 1, _SAMPLES_ACROSS, dtype=np.float32)  # in reaches from the outline
_NEARNESS = np.cos(np.pi / 2 * _ACROSS).clip(0)
_HALF_HEIGHT_DEVIATIONS = 1.177  # of a Gaussian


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


def samples_along(outline: np.ndarray) -> int:
    perimeter = cv2.arcLength(outline.astype(np.float32), closed=True)
    return int(_SAMPLES_ALONG[np.abs(_SAMPLES_ALONG - perimeter).argmin()])


def sampled(grey: np.ndarray, starts: np.ndarray, headings: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """(..., steps): the image along the lines that (..., 2) starts and headings give. Under 32,767 lines at once."""
    lines = np.stack([starts.reshape(-1, 2).T, headings.reshape(-1, 2).T], -1, dtype=np.float32)
    x, y = lines @ np.array([np.ones_like(steps), steps], np.float32)
    return cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape(*starts.shape[:-1], -1)


@lru_cache(maxsize=256)
def _darkening(blur: float) -> np.ndarray:
    """The matrix that takes a row of samples across an edge to how fast they darken, after a blur of so many."""
    return -np.gradient(shapes.smoothed(np.eye(_SAMPLES_ACROSS, dtype=np.float32), blur), axis=0).T


def on_edges(
    grey: np.ndarray, outlines: np.ndarray, radii: np.ndarray, pixel_nm: float, settings: MeasureSettings
) -> np.ndarray:
    """(n, samples, 2): the (n, points, 2) outlines, which agree in `samples_along`, moved along their normals."""
    count = samples_along(outlines[0])
    perimeters = shapes.distances_along(np.concatenate([outlines, outlines[:, :1]], 1))[:, -1]
    stiffness = (settings.stiffness_radii * radii * count / perimeters.clip(1)).clip(1)  # in points
    reaches = (settings.reach_radii * radii).clip(settings.least_reach_nm / pixel_nm)
    steps = 2 * reaches / (_SAMPLES_ACROSS - 1)
    blurs = steps.clip(settings.blur_nm / pixel_nm)
    to_darkening = np.array([_darkening(blur) for blur in (blurs / steps).round(2).tolist()])

    def slopes(outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How fast the image darkens outwards, as (n, points, across), and the normals, each a reach long."""
        normals = shapes.outward_normals(shapes.smoothed_round(outlines, stiffness / 2)) * reaches[:, None, None]
        return sampled(grey, outlines, normals, _ACROSS) @ to_darkening, normals

    for _ in range(settings.passes):
        outlines = shapes.resampled_polygon(outlines, count)
        darkening, normals = slopes(outlines)
        steepest = _steepest(shapes.smoothed_round(darkening, stiffness), settings)
        outlines = outlines + shapes.smoothed_round(steepest, stiffness / 2) * normals
    darkening, normals = slopes(outlines)
    own_blurs = np.sqrt(blurs**2 + settings.pixel_blur**2 + steps**2 / 3)  # the last is a central difference's
    feet = np.array(list(map(_foot, darkening.mean(1), own_blurs / reaches)))
    return outlines + np.minimum(feet, settings.most_foot_nm / pixel_nm / reaches)[:, None, None] * normals


def _steepest(darkening: np.ndarray, settings: MeasureSettings) -> np.ndarray:
    """(n, points, 1), in reaches: the shift to the steepest slope nearby, or next to none without a clear one."""
    typical = np.abs(darkening).mean((1, 2), keepdims=True) + 1e-12
    votes = cv2.pow(np.maximum(darkening, 0) / typical, settings.sharpness)
    staying = settings.least_slope**settings.sharpness * _NEARNESS.sum()
    return (votes @ (_NEARNESS * _ACROSS) / (votes @ _NEARNESS + staying))[..., None]


def _foot(darkening: np.ndarray, own_blur: float) -> float:
    """In reaches: how far beyond the steepest place the mean slope halves, less what blur alone gives a sharp edge."""
    outwards = slice(_SAMPLES_ACROSS // 2, None)
    darkening = darkening[outwards]
    if darkening[0] <= 0:
        return 0.0
    halved = np.interp(-darkening[0] / 2, -np.minimum.accumulate(darkening), _ACROSS[outwards])
    return float(np.sqrt(max(halved**2 - (_HALF_HEIGHT_DEVIATIONS * own_blur) ** 2, 0)))
