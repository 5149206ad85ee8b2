"""Honest probabilities, and the limits past which an answer is `uncertain`."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jaxvir.core.morphology import Taxonomy


def softmax(logits: np.ndarray) -> np.ndarray:
    # Not SciPy's, whose import would slow every start.
    raised = np.exp(logits - logits.max(-1, keepdims=True))
    return raised / raised.sum(-1, keepdims=True)


class NoveltyTrials(NamedTuple):
    """The novelty of training images to a model that has not seen..."""

    new_images: np.ndarray  # the image itself
    new_specimens: np.ndarray  # its group
    new_classes: np.ndarray  # its class
    saw_particles: bool = False  # as well as texture


@dataclass(frozen=True)
class Calibration:
    temperature: float
    novelty_centre: float
    novelty_spread: float
    max_novelty: float  # in spreads from the centre
    min_confidence: float
    names_families: bool  # where the species is in doubt but not its family, the answer is `family_only`
    left_classes_out: bool = False  # to set `max_novelty`, which is otherwise a quantile of known images
    taxonomy: Taxonomy = field(default_factory=Taxonomy)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(np.asarray(logits, float) / self.temperature)

    def unusualness(self, novelty: np.ndarray) -> np.ndarray:
        """Novelty in spreads from the centre, which is comparable between models."""
        return (novelty - self.novelty_centre) / self.novelty_spread
