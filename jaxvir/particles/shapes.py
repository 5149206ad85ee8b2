"""Plane geometry. Polygons and curves are (points, 2) arrays of x and y."""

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


def distances_along(curve: np.ndarray) -> np.ndarray:
    """From the first point to each."""
    return np.concatenate([[0], np.hypot(*(curve[1:] - curve[:-1]).T).cumsum()])


def resampled(curve: np.ndarray, count: int) -> np.ndarray:
    """`count` evenly spaced points, from one end to the other."""
    along = distances_along(curve)
    places = np.linspace(0, along[-1], count)
    return np.column_stack([np.interp(places, along, axis) for axis in curve.T])


def resampled_polygon(polygon: np.ndarray, count: int) -> np.ndarray:
    return resampled(np.concatenate([polygon, polygon[:1]]), count + 1)[:-1]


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


def _round_the_loop(points: np.ndarray, reach: int) -> np.ndarray:
    """A closed curve's rows, with `reach` more at each end. It takes a tenth of the time of `np.pad`."""
    return points.take(np.arange(-reach, len(points) + reach), 0, mode="wrap")


def smoothed(points: np.ndarray, spread: float, closed: bool) -> np.ndarray:
    """(n, columns) values blurred over `spread` of their rows. An open curve's ends stay where they are."""
    reach = int(np.ceil(3 * spread))
    if closed:
        padded = _round_the_loop(points, reach)
    else:
        padded = np.pad(points, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return cv2.GaussianBlur(padded.T, (2 * reach + 1, 1), spread).T[reach:-reach]  # few long rows are quicker


def outward_normals(polygon: np.ndarray) -> np.ndarray:
    looped = _round_the_loop(polygon, 1)
    x, y = (looped[2:] - looped[:-2]).T
    turning = np.sign(cv2.contourArea(polygon.astype(np.float32), oriented=True))
    return (np.array([y, -x]) * (turning / np.maximum(np.hypot(x, y), 1e-9))).T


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
