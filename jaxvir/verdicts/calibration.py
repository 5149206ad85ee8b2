"""Choosing a model's temperature, and the limits past which its answer is `uncertain`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxvir.core.calibration import Calibration, NoveltyTrials, softmax
from jaxvir.core.morphology import Taxonomy
from jaxvir.heads.temperature import fit_temperature

UNCERTAIN_SHARE = 0.05  # of images like the training ones
WRONG_SHARE = 0.005  # of the answers that a model which names families vouches for
_EVEN_ODDS, _SURE_ENOUGH = 0.5, 0.9  # the bounds of the confidence below which a call is close
_CONFIDENCES_TO_VOUCH = (0.75, 0.8, 0.85, _SURE_ENOUGH)
_LEAST_FAMILIAR_SHARE = 0.84  # of images like the training ones, however like them another class is
_LEAST_FAMILIAR_SHARE_BY_PARTICLES = 0.87  # which tell classes apart better, and so can admit more
_STRANGERS_SHARE = 0.02  # of the images of a class left out, which may pass as familiar
_STRANGERS_MARGIN = 0.25  # in novelty: of all the viruses that a model lacks, some are nearer than any that it has


def _confidence_to_vouch(probabilities: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> float:
    """The lowest at which the family is seldom wrong."""
    truth = np.eye(len(classes))[labels]
    found, actual = (Taxonomy().by_morphology(classes, own) for own in (probabilities, truth))
    if found and actual:
        probabilities, truth = found.probabilities, actual.probabilities
    wrong, confidence = probabilities.argmax(1) != truth.argmax(1), probabilities.max(1)
    for limit in _CONFIDENCES_TO_VOUCH:
        if wrong[confidence >= limit].sum() <= WRONG_SHARE * (confidence >= limit).sum():
            break
    return limit


def fit_calibration(
    logits: np.ndarray,
    novelty: np.ndarray,
    labels: np.ndarray,
    *,
    raw: bool = False,
    families_of: Sequence[str] | None = None,
    doubted: np.ndarray | None = None,
) -> Calibration:
    """From (images, classes) logits for known images that were held out.

    `raw` keeps the softmax as it is. `families_of` are the classes of a model that names families, and `doubted`
    marks the images that it would not vouch for at any confidence.
    """
    temperature = 1.0 if raw else fit_temperature(logits, labels).temperature
    probabilities = softmax(logits / temperature)
    confidence = probabilities.max(1)
    if families_of:
        believed = np.ones(len(labels), bool) if doubted is None else ~doubted
        min_confidence = _confidence_to_vouch(probabilities[believed], labels[believed], families_of)
    else:
        min_confidence = float(np.clip(np.quantile(confidence, UNCERTAIN_SHARE / 2), _EVEN_ODDS, _SURE_ENOUGH))
    centre, spread = float(np.median(novelty)), float(novelty.std()) + 1e-6
    # Novelty gets whatever share the close calls leave, and never less than half.
    novel_share = max(UNCERTAIN_SHARE - (confidence < min_confidence).mean(), UNCERTAIN_SHARE / 2)
    max_novelty = float(np.quantile((novelty - centre) / spread, 1 - novel_share, method="weibull"))
    return Calibration(temperature, centre, spread, max_novelty, min_confidence, names_families=bool(families_of))


def _tested(calibration: Calibration, centre: float, spread: float, limit: float) -> Calibration:
    """Such a novelty already grows between two classes, so of confidence it takes only even odds."""
    limits = replace(calibration, max_novelty=limit, min_confidence=_EVEN_ODDS, left_classes_out=True)
    return replace(limits, novelty_centre=centre, novelty_spread=spread)


def with_tested_limit(calibration: Calibration, trials: NoveltyTrials) -> Calibration:
    """With the novelty limit that keeps left-out classes out, as far as that lets known images in."""
    share = _LEAST_FAMILIAR_SHARE_BY_PARTICLES if trials.saw_particles else _LEAST_FAMILIAR_SHARE
    lowest = np.quantile(trials.new_images, share, method="weibull")
    highest = np.quantile(trials.new_specimens, 1 - UNCERTAIN_SHARE / 2, method="weibull")
    strangers = np.quantile(trials.new_classes, _STRANGERS_SHARE) - _STRANGERS_MARGIN
    centre, spread = float(np.median(trials.new_images)), float(trials.new_images.std()) + 1e-6
    limit = float(max(min(strangers, highest), lowest) - centre) / spread
    return _tested(calibration, centre, spread, limit)


def with_members_limit(hybrid: Calibration, members: Sequence[Calibration], weights: np.ndarray) -> Calibration:
    """A hybrid's novelty is the mean of its members' unusualness. If they tested their limits, so is its limit."""
    if not all(member.left_classes_out for member in members):
        return hybrid
    limit = float(weights @ [member.max_novelty for member in members])
    return _tested(hybrid, centre=0.0, spread=1.0, limit=limit)
