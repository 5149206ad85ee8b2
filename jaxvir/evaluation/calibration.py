"""Honest probabilities, and the thresholds past which an answer is `uncertain`."""

from dataclasses import dataclass

import numpy as np

UNCERTAIN_SHARE = 0.05  # of images like the training ones
_EVEN_ODDS, _SURE_ENOUGH = 0.5, 0.9  # the bounds of the confidence below which a call is close


def softmax(logits: np.ndarray) -> np.ndarray:
    raised = np.exp(logits - logits.max(-1, keepdims=True))
    return raised / raised.sum(-1, keepdims=True)


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The divisor of the logits with the least log loss, and that loss.

    Targets are smoothed as Platt's are, so that a few images without a mistake do not license certainty.
    """
    count, classes = logits.shape
    if count == 0:
        return 1.0, 0.0
    centred = logits.astype(float) - logits.max(1, keepdims=True)
    doubt = 1 / (count + 2)
    runner_up = np.where(np.eye(classes, dtype=bool)[labels], -np.inf, centred).max(1)
    wanted = ((1 - doubt) * centred[np.arange(count), labels] + doubt * runner_up).mean()
    low, high = -8.0, 8.0
    for _ in range(24):  # the loss is convex in the sharpness, so bisect on its slope
        sharpness = np.exp((low + high) / 2)
        too_sharp = (softmax(centred * sharpness) * centred).sum(1).mean() > wanted
        low, high = (low, np.log(sharpness)) if too_sharp else (np.log(sharpness), high)
    return float(1 / sharpness), float(np.log(np.exp(centred * sharpness).sum(1)).mean() - sharpness * wanted)


@dataclass(frozen=True)
class Calibration:
    temperature: float
    novelty_centre: float
    novelty_spread: float
    max_novelty: float  # in spreads from the centre
    min_confidence: float

    @classmethod
    def fit(cls, logits: np.ndarray, novelty: np.ndarray, labels: np.ndarray, *, raw: bool = False) -> "Calibration":
        """From outputs for known images that were held out. `raw` keeps the softmax as it is."""
        temperature = 1.0 if raw else fit_temperature(logits, labels)[0]
        confidence = softmax(logits / temperature).max(1)
        least = float(np.clip(np.quantile(confidence, UNCERTAIN_SHARE / 2), _EVEN_ODDS, _SURE_ENOUGH))
        centre, spread = float(np.median(novelty)), float(novelty.std()) + 1e-6
        # Novelty gets whatever share the close calls leave, and never less than half.
        share = max(UNCERTAIN_SHARE - (confidence < least).mean(), UNCERTAIN_SHARE / 2)
        limit = np.quantile((novelty - centre) / spread, 1 - share, method="weibull")
        return cls(temperature, centre, spread, float(limit), least)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(np.asarray(logits, float) / self.temperature)

    def unusualness(self, novelty: np.ndarray) -> np.ndarray:
        return (novelty - self.novelty_centre) / self.novelty_spread
