"""Learning a template from a few marked particles: the filter that best tells their rings from those anywhere else."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxvir.images.micrograph import Micrograph
from jaxvir.particles.outlining.settings import Template
from jaxvir.particles.outlining.templates import RING_MASKS, RINGS, Channels

_PLACES_AN_IMAGE = 3000
_SHRINKAGE = 0.01  # of the mean variance
_CENTRING_PIXELS = 2  # a third of the radius: how far from the middle a click may have been
# In deviations of the response to any place at all
_LEAST_RESPONSE, _LEAST_TYPICAL_RESPONSE = 3.9, 5.0
# A share of the marks' typical response is asked too. Where that is high, any clear blob would reach a small share.
_TYPICAL_RESPONSES, _SHARES_ASKED = (10.5, 14), (0.35, 0.65)
_LEAST_SHARE_MATCHED = 0.7


class Sample(NamedTuple):
    """The means of each ring in each channel."""

    near_marks: np.ndarray  # (marks, places round each, features); the middle place is the mark itself
    anywhere: np.ndarray  # (places, features)


def _rings_at(channels: Channels, places: np.ndarray) -> np.ndarray:
    columns, rows = places.round().astype(int).clip(0, np.subtract(channels.images[0].shape[::-1], 1)).T
    masks, means = RING_MASKS.reshape(RINGS, -1).T, []
    for image in channels.images:
        padded = np.pad(image, RINGS, "symmetric")
        patches = np.lib.stride_tricks.sliding_window_view(padded, RING_MASKS.shape[1:])[rows, columns]
        means.append(patches.reshape(len(rows), -1) @ masks)
    return np.hstack(means)


def sampled(micrograph: Micrograph, centres: np.ndarray, radius_nm: float) -> Sample:
    channels = Channels.of(micrograph, radius_nm)
    steps = np.arange(-_CENTRING_PIXELS, _CENTRING_PIXELS + 1)
    near = channels.from_file(centres)[:, None] + np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2)
    anywhere = np.random.default_rng(0).random((_PLACES_AN_IMAGE, 2)) * channels.images[0].shape[::-1]
    return Sample(_rings_at(channels, near.reshape(-1, 2)).reshape(*near.shape[:2], -1), _rings_at(channels, anywhere))


def learn_template(samples: Iterable[Sample], radius_nm: float) -> Template | None:
    """None if the particles are not alike enough, or not round enough, to be found this way.

    Few places are a particle's very centre, so unmarked particles do no harm among the places taken at random.
    """
    near_marks, anywhere = map(np.concatenate, zip(*samples, strict=True))
    mean, covariance = anywhere.mean(0), np.cov(anywhere.T)
    covariance += _SHRINKAGE * covariance.diagonal().mean() * np.eye(len(mean))
    marks = near_marks[:, near_marks.shape[1] // 2]
    for _ in range(2):  # the first filter centres the marks for the second
        weights = np.linalg.solve(covariance, marks.mean(0) - mean)
        weights /= (anywhere @ weights).std()
        marks = near_marks[np.arange(len(marks)), (near_marks @ weights).argmax(1)]
    responses = (marks - mean) @ weights
    typical = np.median(responses)
    least = max(_LEAST_RESPONSE, typical * np.interp(typical, _TYPICAL_RESPONSES, _SHARES_ASKED))
    if typical < _LEAST_TYPICAL_RESPONSE or (responses >= least).mean() < _LEAST_SHARE_MATCHED:
        return None
    return Template(radius_nm, tuple(weights.tolist()), float(mean @ weights), float(least))
