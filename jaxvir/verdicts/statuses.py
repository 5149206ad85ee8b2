"""What jaxvir vouches for in each of several images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from jaxvir.core.calibration import Calibration
from jaxvir.core.morphology import Taxonomy
from jaxvir.core.output import NO_ANSWER, Output

Status = Literal["ok", "family_only", "uncertain", "unidentified", "no_particles", "error"]
VOUCHED = ("ok", "family_only")

_ROUNDING = 1e-3  # of the novelty stored in a card, in spreads: an image at the limit is still within it


@dataclass(frozen=True)
class Verdicts:
    """Calibrated answers, a row an image."""

    probabilities: np.ndarray  # (images, classes)
    empty: np.ndarray  # a scan found no particle
    unidentified: np.ndarray  # a scan knows none of those that it found
    doubted: np.ndarray  # for a reason of a model's own
    unfamiliar: np.ndarray
    species_sure: np.ndarray
    family_sure: np.ndarray
    taxonomy: Taxonomy

    @property
    def answered(self) -> np.ndarray:
        return ~self.empty & ~self.unidentified

    @property
    def guesses(self) -> np.ndarray:
        return np.where(self.answered, self.probabilities.argmax(1), NO_ANSWER)

    @property
    def statuses(self) -> np.ndarray:
        """The first that holds."""
        rules: dict[Status, np.ndarray] = {
            "no_particles": self.empty,
            "unidentified": self.unidentified,
            "uncertain": self.doubted | self.unfamiliar | ~(self.species_sure | self.family_sure),
            "ok": self.species_sure,
        }
        return np.select(list(rules.values()), list(rules), "family_only")


def judge(outputs: Sequence[Output], calibration: Calibration, classes: Sequence[str]) -> Verdicts:
    probabilities = calibration.probabilities(np.array([output.logits for output in outputs]))
    species_sure = probabilities.max(1) >= calibration.min_confidence
    family_sure, taxonomy = np.zeros(len(outputs), bool), calibration.taxonomy
    if calibration.names_families and (families := taxonomy.by_morphology(classes, probabilities)):
        family_sure = families.probabilities.max(1) >= calibration.min_confidence
        species_sure &= ~np.array([taxonomy.has_look_alikes(name) for name in classes])[probabilities.argmax(1)]
    unusualness = calibration.unusualness(np.array([output.novelty for output in outputs]))
    return Verdicts(
        probabilities,
        empty=np.array([output.empty for output in outputs]),
        unidentified=np.array([output.unidentified for output in outputs]),
        doubted=np.array([bool(output.doubts) for output in outputs]),
        unfamiliar=unusualness > calibration.max_novelty + _ROUNDING,
        species_sure=species_sure,
        family_sure=family_sure,
        taxonomy=taxonomy,
    )
