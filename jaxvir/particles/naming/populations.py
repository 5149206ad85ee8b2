"""Grouping a micrograph's particles by the class that they could be of."""

from dataclasses import dataclass

import numpy as np

from jaxvir.particles.naming.settings import NamerSettings
from jaxvir.particles.naming.sizes import SizeFit

_LEAST_LIKENESS = 0.2  # in a population's merit, so that plain particles of no known kind can still be the main ones


@dataclass(frozen=True)
class Population:
    label: int
    members: np.ndarray  # a mask of the finds
    size_nm: float
    size_fits: bool
    likeness: float
    merit: float  # its claim to be what the micrograph shows


@dataclass(frozen=True)
class Evidence:
    """About the finds of one micrograph."""

    sizes_nm: np.ndarray  # (finds,)
    scores: np.ndarray  # (finds,), after the second look
    real_as: np.ndarray  # (finds, classes): not debris, supposing that it is of that class
    taught: np.ndarray  # (classes,)
    votes: np.ndarray  # (finds,)
    likeness: np.ndarray  # (finds, classes)
    size_fit: SizeFit
    logits: np.ndarray  # (finds, classes), of look and size together

    @property
    def real(self) -> np.ndarray:
        return np.asarray(self.real_as.any(1))

    @property
    def first_choices(self) -> np.ndarray:
        return self.logits.argmax(1)

    def mean(self, values: np.ndarray, members: np.ndarray) -> np.ndarray:
        return np.average(values[members], axis=0, weights=self.votes[members])

    def populations(self, settings: NamerSettings) -> list[Population]:
        """One for each class that a particle takes after, or that its population then settles on."""
        labels = set()
        for label in np.unique(self.first_choices[self.real]).tolist():
            members = self._could_be(label, settings) & self.real_as[:, label]
            labels.add(int(self.mean(self.logits, members).argmax()) if members.any() else label)
        return [self._population(label, settings) for label in sorted(labels)]

    def _could_be(self, label: int, settings: NamerSettings) -> np.ndarray:
        """All of the right size, unless they are plainly something else.

        Counting only those that got the name would pick the best-looking few out of an unknown virus.
        """
        own_likeness = np.take_along_axis(self.likeness, self.first_choices[:, None], 1)[:, 0]
        plainly_other = (self.first_choices != label) & (own_likeness >= settings.plain_likeness)
        companions = [other for pair in settings.companions if label in pair for other in pair if other != label]
        plainly_other |= np.isin(self.first_choices, companions)
        return (self.size_fit.misfits[:, label] <= settings.max_misfit) & ~plainly_other

    def _population(self, label: int, settings: NamerSettings) -> Population:
        candidates = self._could_be(label, settings)
        members = candidates & self.real_as[:, label]
        size_fits = bool(members.any())
        if not size_fits:
            odds = np.where(self.real, self.logits[:, label] - self.logits.max(1), -np.inf)
            members = candidates = odds == odds.max()
        # A few specks out of many always look like something, so those that were dropped have a say too.
        # A taught class's members have had to look like it, one by one.
        likeness = float(self.mean(self.likeness, members if self.taught[label] else candidates)[label])
        size_nm = float(np.median(self.sizes_nm[members]))
        merit = self.votes[members].sum() * size_nm**settings.size_power
        merit *= max(likeness, _LEAST_LIKENESS) ** settings.likeness_power
        return Population(label, members, size_nm, size_fits, likeness, merit)
