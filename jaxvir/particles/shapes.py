"""Plane geometry. Polygons and curves are (points, 2) arrays of x and y; `(..., points, 2)` is one or a stack."""

from functools import cache

import cv2
import numpy as np

_OVERLAP_GRID = 96  # pixels across the smaller polygon when two are compared
_SUBPIXEL_BITS = 4
_WIDTH_SAMPLES = 40


@cache
def directions(count: int) -> np.ndarray:
    """(count, 2) unit vectors, evenly spaced from the x axis towards the y axis."""
    angles = np.arange(count) * 2 * np.pi / count
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    vectors.flags.writeable = False  # every caller gets this same array
    return vectors


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def area(polygon: np.ndarray) -> float:
    return cv2.contourArea(polygon.astype(np.float32))


def equal_area_radius(polygon: np.ndarray) -> float:
    return float(np.sqrt(area(polygon) / np.pi))


def centroid(polygon: np.ndarray) -> np.ndarray:
    moments = cv2.moments(polygon.astype(np.float32))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] if moments["m00"] else polygon.mean(0)


def distances_along(curves: np.ndarray) -> np.ndarray:
    """From the first of (..., points, 2) to each."""
    steps = curves[..., 1:, :] - curves[..., :-1, :]
    along = np.zeros(curves.shape[:-1])
    along[..., 1:] = np.hypot(steps[..., 0], steps[..., 1]).cumsum(-1)
    return along


def resampled(curves: np.ndarray, count: int) -> np.ndarray:
    """From (..., points, 2) to `count` evenly spaced points, from one end to the other."""
    chain = curves.reshape(-1, 2)  # one curve after another, so that one interpolation serves all
    along = distances_along(chain)
    by_curve = along.reshape(curves.shape[:-1])
    places = np.linspace(by_curve[..., 0], by_curve[..., -1], count, axis=-1)
    return np.stack([np.interp(places, along, axis) for axis in chain.T], -1)


def resampled_polygon(polygons: np.ndarray, count: int) -> np.ndarray:
    """From (..., points, 2) to (..., count, 2)."""
    return resampled(np.concatenate([polygons, polygons[..., :1, :]], -2), count + 1)[..., :-1, :]


def tangents(curve: np.ndarray) -> np.ndarray:
    steps = np.gradient(curve, axis=0)
    return steps / np.linalg.norm(steps, axis=1, keepdims=True).clip(1e-9)


def ray_lengths(origins: np.ndarray, headings: np.ndarray, polygons: np.ndarray) -> np.ndarray:
    """(n, rays): how far each of n origins is from its polygon, or infinity where a ray misses it.

    `headings` are unit vectors, (rays, 2) or (n, rays, 2). `polygons` are (n, points, 2), or one for all.
    """
    corners = (polygons - origins[:, None])[:, None]
    sides, headings = np.roll(corners, -1, axis=2) - corners, headings[..., None, :]
    with np.errstate(divide="ignore", invalid="ignore"):
        slant = cross(headings, sides)
        along_ray, along_side = cross(corners, sides) / slant, cross(corners, headings) / slant
    # A little beyond each end, or rounding would let a ray through a corner.
    return np.where((along_ray >= 0) & (abs(along_side - 0.5) <= 0.501), along_ray, np.inf).min(2)


def filled(polygons: list[np.ndarray] | np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A boolean image of the pixels that any polygon covers."""
    mask = np.zeros(shape, np.uint8)
    for polygon in polygons:  # one call for all would leave their overlaps empty
        cv2.fillPoly(mask, [np.round(polygon * 2**_SUBPIXEL_BITS).astype(np.int32)], 1, shift=_SUBPIXEL_BITS)
    return mask.astype(bool)


def shared_area(first: np.ndarray, second: np.ndarray) -> float:
    low, high = np.maximum(first.min(0), second.min(0)), np.minimum(first.max(0), second.max(0))
    if (low >= high).any():
        return 0.0
    smaller, larger = sorted((first, second), key=area)
    corner, zoom = smaller.min(0), (_OVERLAP_GRID - 1) / np.ptp(smaller, axis=0).max()
    own, other = (filled([(polygon - corner) * zoom], (_OVERLAP_GRID,) * 2) for polygon in (smaller, larger))
    return area(smaller) * float(other[own].mean())


def smoothed(points: np.ndarray, spread: float) -> np.ndarray:
    """(n, columns) values blurred over `spread` of their rows. The ends stay where they are."""
    reach = int(np.ceil(3 * spread))
    padded = np.pad(points, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return cv2.GaussianBlur(padded, (1, 2 * reach + 1), spread)[reach:-reach]


def smoothed_round(loops: np.ndarray, spreads: np.ndarray | float) -> np.ndarray:
    """(..., points, columns) values round closed curves, each blurred over its spread of points."""
    count = loops.shape[-2]
    gains = np.exp(-2 * (np.pi * np.multiply.outer(spreads, np.fft.rfftfreq(count))) ** 2)
    return np.fft.irfft(np.fft.rfft(loops, axis=-2) * gains[..., None].astype(loops.dtype), count, axis=-2)


def outward_normals(polygons: np.ndarray) -> np.ndarray:
    """Of (..., points, 2), whichever way round they run."""
    steps = np.roll(polygons, -1, -2) - np.roll(polygons, 1, -2)
    x, y = steps[..., 0], steps[..., 1]
    scale = np.sign(cross(polygons, steps).sum(-1, keepdims=True)) / np.maximum(np.hypot(x, y), 1e-9)
    return np.stack([y * scale, -x * scale], -1)


def contains(polygon: np.ndarray, point: np.ndarray) -> bool:
    return cv2.pointPolygonTest(polygon.astype(np.float32), point.tolist(), measureDist=False) >= 0


def half_widths(trace: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """(points, 2): from each point of a trace to the outline on its two sides; infinite where there is none."""
    across = tangents(trace)[:, ::-1] * (1, -1)
    return ray_lengths(trace, np.stack([across, -across], 1), outline)


def filament_width(trace: np.ndarray, outline: np.ndarray) -> float:
    """The median along it, which a swollen head does not change."""
    widths = half_widths(resampled(trace, _WIDTH_SAMPLES + 2), outline)[1:-1].sum(1)
    widths = widths[np.isfinite(widths)]
    return float(np.median(widths)) if len(widths) else area(outline) / distances_along(trace)[-1]


def as_points(polygon: np.ndarray) -> tuple[tuple[float, float], ...]:
    """In the form that a `Particle` holds."""
    return tuple(map(tuple, polygon.tolist()))
