"""What a model says of one image, before calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxvir.core.particles import Particles

NO_ANSWER = -1  # in place of a class number
UNKNOWN_SCALE = "the pixel size is unknown, so this is only a guess: give --pixel-size"


@dataclass(frozen=True)
class Output:
    logits: np.ndarray  # (classes,)
    novelty: float  # grows with distance from the training data
    particles: Particles | None = None  # None from a model that does not look for them
    area_um2: float | None = None  # in which it looked
    unidentified: bool = False  # the particles are of no kind that the model knows
    doubts: tuple[str, ...] = ()  # the model's own reasons not to be believed
    notes: tuple[str, ...] = ()
    by_length: tuple[float, ...] = ()  # the part of the logits that is owed to filaments' length, if any

    @property
    def empty(self) -> bool:
        """The model looked for particles, and found none."""
        return self.particles is not None and len(self.particles) == 0


def outputs_from(logits: np.ndarray, novelty: np.ndarray) -> list[Output]:
    """From (images, classes) and (images,)."""
    return [Output(own, float(distance)) for own, distance in zip(logits, novelty, strict=True)]


def guesses(outputs: Sequence[Output]) -> np.ndarray:
    """Each output's class number, or `NO_ANSWER`."""
    return np.array(
        [NO_ANSWER if output.empty or output.unidentified else output.logits.argmax() for output in outputs]
    )
