"""Outlines for picks that are only points, of particles that the finder may never have seen the like of."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from jaxvir.core.particles import Particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.images.preprocess import resized
from jaxvir.particles import shapes
from jaxvir.particles.edges import MeasureSettings
from jaxvir.particles.measuring import measure
from jaxvir.particles.naming.close_ups import View, cut_out
from jaxvir.particles.outlining.finder import Finder

_PROFILE_NM, _PROFILE_SAMPLES = 2.0, 112  # the step and the length of a radial profile
_PROFILE_SMOOTHING = 1.5  # samples
_LEAST_RADIUS_NM = 8.0
_BELIEVABLE_RADII = (0.8, 1.6)  # of the finder's outline, in its class's radius, which errs on the small side
_CORNERS = 32


def radial_profile(grey: np.ndarray, centre: np.ndarray, pixel_size_nm: float) -> np.ndarray:
    """(samples,): the mean brightness at each distance from a point, in deviations of its surroundings."""
    side = 2 * _PROFILE_SAMPLES
    window = resized(cut_out(grey, View(centre, side * _PROFILE_NM / pixel_size_nm)), side, side)
    ring = np.hypot(*(np.indices(window.shape) - (side - 1) / 2)).astype(int).ravel()
    return (np.bincount(ring, window.ravel()) / np.bincount(ring))[:_PROFILE_SAMPLES] / (window.std() + 1e-6)


def edge_radius_nm(profiles: Sequence[np.ndarray]) -> float:
    """Where their mean darkens fastest. An outer ring averages more pixels, so a fall there is the surer."""
    smooth = cv2.GaussianBlur(np.mean(profiles, 0)[:, None], (0, 0), _PROFILE_SMOOTHING).ravel()
    fall = -np.gradient(smooth) * np.sqrt(np.arange(len(smooth)))
    return max(float(fall.argmax() + 0.5) * _PROFILE_NM, _LEAST_RADIUS_NM)


def class_radii_nm(images: Iterable[tuple[np.ndarray, Particles, float]]) -> dict[str, float]:
    """By label, from each image's grey pixels, its picks and its pixel size."""
    profiles = defaultdict(list)
    for grey, picks, pixel_size_nm in images:
        for pick in picks.take(~picks.filaments):
            profiles[pick.label].append(radial_profile(grey, pick.points[0], pixel_size_nm))
    return {label: edge_radius_nm(own) for label, own in profiles.items()}


def outlined(micrograph: Micrograph, picks: Particles, radii_nm: Mapping[str, float], finder: Finder) -> Particles:
    """The measured picks. Failing its own, each has the finder's outline if of its class's size, or else a circle."""
    assert micrograph.pixel_size_nm is not None
    compact = []
    drawn = {pick.id for pick in picks if pick.outline}
    for pick in finder.outline_picks(micrograph, picks.take(~picks.filaments)):
        radius = radii_nm[pick.label] / micrograph.pixel_size_nm
        least, most = np.multiply(_BELIEVABLE_RADII, radius)
        if pick.id not in drawn and not least <= shapes.equal_area_radius(np.array(pick.outline)) <= most:
            circle = (pick.x, pick.y) + radius * shapes.directions(_CORNERS)
            pick = replace(pick, outline=shapes.as_points(circle), radius=radius)
        compact.append(pick)
    return measure(micrograph, Particles.of(compact), MeasureSettings())
