"""What jaxvir says about one specimen."""

from dataclasses import dataclass
from typing import Literal

from jaxvir.core.morphology import Taxonomy
from jaxvir.verdicts.answer import Answer, TableRow
from jaxvir.verdicts.population import (
    NO_POPULATION,
    Member,
    Population,
    measurement_cells,
    per_um2,
    rounded,
)

SpecimenVerdict = Literal["positive", "mixed", "unidentified", "negative", "inconclusive"]

_JOINER = " + "


@dataclass(frozen=True)
class Specimen:
    name: str  # the user's text, as it is
    verdict: SpecimenVerdict
    answers: tuple[Answer, ...]  # for all of its files, including those that could not be read
    area_um2: float | None = None  # that was searched for particles; None if no model looked for them
    labels: tuple[str, ...] = ()  # the likeliest class of each confirmed family
    populations: tuple[Population, ...] = ()  # confirmed, then unidentified, then doubtful; the largest first
    strays: tuple[Member, ...] = ()  # the particles that are in no population, clearest first
    conclusion: str = ""  # a sentence
    notes: tuple[str, ...] = ()

    @property
    def taxonomy(self) -> Taxonomy:
        return self.answers[0].taxonomy

    @property
    def names(self) -> tuple[str, ...]:
        """What the verdict vouches for: no more than the family, if no more can be told."""
        return tuple(map(self.taxonomy.vouched_name, self.labels))

    @property
    def findings(self) -> tuple[Population, ...]:
        """The populations that the verdict rests on."""
        standing = "unidentified" if self.verdict == "unidentified" else "confirmed"
        return tuple(population for population in self.populations if population.standing == standing)

    @property
    def micrographs(self) -> int:
        """That could be read."""
        return sum(answer.status != "error" for answer in self.answers)

    @property
    def particle_count(self) -> int | None:
        """Of every kind."""
        return None if self.area_um2 is None else sum(len(answer.particles or ()) for answer in self.answers)

    def row(self) -> TableRow:
        """The same columns for every specimen. The measurements are of its first population."""
        first = self.populations[0] if self.populations else NO_POPULATION
        return {
            "specimen": self.name,
            "verdict": self.verdict,
            "label": _JOINER.join(self.names),
            "morphology": _JOINER.join(filter(None, map(self.taxonomy.family_of, self.labels))),
            "micrographs": self.micrographs,
            "area_um2": rounded(self.area_um2, 6),
            "particles": self.particle_count,
            "per_um2": rounded(per_um2(self.particle_count or 0, self.area_um2), 4),
            **measurement_cells(first),
            "note": " ".join((self.conclusion, *self.notes)),
        }
