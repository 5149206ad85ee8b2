"""Like particles from all of a specimen's micrographs, and their measurements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from jaxvir.core.morphology import Taxonomy
from jaxvir.core.particles import UNIDENTIFIED, Particle, Particles
from jaxvir.verdicts.answer import Answer, TableRow
from jaxvir.verdicts.size_hints import SizeHint, hints_for

Standing = Literal["confirmed", "doubtful", "unidentified"]
Shape = Literal["round", "oval", "rod-shaped", "filamentous"]

_MOST_ROUND, _MOST_OVAL = 1.2, 2.5  # lengths, in widths


@dataclass(frozen=True)
class Member:
    """One particle in one micrograph. Lengths are NaN where they were not measured."""

    answer: Answer
    row: int  # in the answer's particles

    @property
    def particle(self) -> Particle:
        return self._table[self.row]

    @property
    def label(self) -> str:
        return self._table.labels[self.row].item()

    @property
    def kind(self) -> str:
        return self.answer.taxonomy.kind_of(self.label)

    @property
    def score(self) -> float:
        """How clearly it is a particle at all."""
        return float(np.nan_to_num(self._table.scores[self.row]))

    @property
    def is_corrected(self) -> bool:
        return self._table.makers[self.row].item() == "correction"

    @property
    def filament(self) -> bool:
        return self._table.filaments[self.row].item()

    @property
    def at_border(self) -> bool:
        return self._table.at_border[self.row].item()

    @property
    def core_contrast(self) -> float:
        return self._table.core_contrasts[self.row].item()

    @property
    def diameter_nm(self) -> float:
        return self._in_nm(self._table.diameters)

    @property
    def length_nm(self) -> float:
        return self._in_nm(self._table.lengths)

    @property
    def width_nm(self) -> float:
        return self._in_nm(self._table.widths)

    @property
    def size_nm(self) -> float:
        """The whole particle's diameter, estimated if the border cuts it, or a filament's width."""
        return 2 * self._in_nm(self._table.radii)

    @property
    def _table(self) -> Particles:
        assert self.answer.particles is not None
        return self.answer.particles

    def _in_nm(self, column: np.ndarray) -> float:
        return column[self.row].item() * (self.answer.pixel_size_nm or np.nan)


def members_of(answer: Answer) -> list[Member]:
    return [Member(answer, row) for row in range(len(answer.particles or ()))]


@dataclass(frozen=True)
class Distribution:
    """Of one measurement, which has at least one value."""

    values: tuple[float, ...]

    @classmethod
    def of(cls, values: Sequence[float]) -> Distribution | None:
        measured = tuple(value for value in values if not np.isnan(value))
        return cls(measured) if measured else None

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def deviation(self) -> float | None:
        """The sample's standard deviation. One value has none."""
        return float(np.std(self.values, ddof=1)) if len(self.values) > 1 else None

    @property
    def median(self) -> float:
        return self.percentile(50)

    def percentile(self, percent: float) -> float:
        return float(np.percentile(self.values, percent))

    def __str__(self) -> str:
        return f"{self.mean:.0f}" if self.deviation is None else f"{self.mean:.0f} ± {self.deviation:.0f}"


@dataclass(frozen=True)
class Population:
    """Its measurements leave out the particles that a border cuts, and are None if no other was measured."""

    standing: Standing  # only a `confirmed` population's name is vouched for
    members: tuple[Member, ...]  # clearest first
    area_um2: float | None  # that was searched in the whole specimen
    label: str = ""  # the likeliest class, if most of its particles have one kind's name

    @property
    def taxonomy(self) -> Taxonomy:
        return self.members[0].answer.taxonomy if self.members else Taxonomy()

    @property
    def morphology(self) -> str:
        """Empty if unidentified, or of a class that has no family."""
        return "" if self.standing == "unidentified" else self.taxonomy.family_of(self.label) or ""

    @property
    def family_only(self) -> bool:
        """`label` is only the likeliest of its look-alikes."""
        return self.taxonomy.has_look_alikes(self.label)

    @property
    def name(self) -> str:
        """No more than the family, if no more can be told."""
        is_named = self.label and self.standing != "unidentified"
        return self.taxonomy.vouched_name(self.label) if is_named else UNIDENTIFIED

    @property
    def count(self) -> int:
        return len(self.members)

    @property
    def per_um2(self) -> float | None:
        return per_um2(self.count, self.area_um2)

    @cached_property
    def filamentous(self) -> bool:
        return 2 * sum(member.filament for member in self.members) > self.count

    @cached_property
    def diameter_nm(self) -> Distribution | None:
        """Filaments have none: see their length and width."""
        return None if self.filamentous else Distribution.of([member.diameter_nm for member in self._measurable])

    @cached_property
    def length_nm(self) -> Distribution | None:
        return Distribution.of([member.length_nm for member in self._measurable])

    @cached_property
    def width_nm(self) -> Distribution | None:
        """The border shortens a filament and leaves its width alone, so all filaments count here."""
        members = [member for member in self.members if member.filament] if self.filamentous else self._measurable
        return Distribution.of([member.width_nm for member in members])

    @cached_property
    def core_contrast(self) -> Distribution | None:
        return Distribution.of([member.core_contrast for member in self._measurable])

    @cached_property
    def shape(self) -> Shape | None:
        if self.filamentous:
            return "filamentous"
        if not (self.length_nm and self.width_nm):
            return None
        length, width = self.length_nm.median, self.width_nm.median
        return "round" if length <= _MOST_ROUND * width else "oval" if length <= _MOST_OVAL * width else "rod-shaped"

    @property
    def hints(self) -> tuple[SizeHint, ...]:
        """For an unidentified population, the families whose published size fits. They identify nothing."""
        size = self.width_nm if self.filamentous else self.diameter_nm
        return hints_for(size.median, self.filamentous) if size and self.standing == "unidentified" else ()

    @property
    def description(self) -> str:
        """Such as `41 round particles, 29 ± 2 nm`."""
        many = counted(self.count, f"{self.shape} particle" if self.shape else "particle")
        if self.shape == "round" and self.diameter_nm:
            return f"{many}, {self.diameter_nm} nm"
        if self.filamentous and self.width_nm:
            return f"{many}, {self.width_nm} nm wide"
        if self.length_nm and self.width_nm:
            return f"{many}, {self.length_nm} by {self.width_nm} nm"
        return many

    def row(self) -> TableRow:
        return {
            "population": self.name,
            "standing": self.standing,
            "likeliest": self.label,
            "particles": self.count,
            "per_um2": rounded(self.per_um2, 4),
            **measurement_cells(self),
            "size_hints": "; ".join(map(str, self.hints)),
        }

    @cached_property
    def _measurable(self) -> list[Member]:
        return [member for member in self.members if not member.at_border and member.filament == self.filamentous]


NO_POPULATION = Population("doubtful", (), None)  # for the columns of a row


def clearest_first(members: Sequence[Member]) -> tuple[Member, ...]:
    """Equally clear ones are taken from each micrograph in turn."""
    return tuple(sorted(members, key=lambda member: (member.at_border, -member.score, member.row)))


def per_um2(count: int, area_um2: float | None) -> float | None:
    return count / area_um2 if area_um2 else None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rounded(value: float | None, decimals: int) -> float | None:
    return None if value is None else round(value, decimals)


def measurement_cells(own: Population) -> TableRow:
    diameter = own.diameter_nm
    sizes = {
        "diameter_mean_nm": diameter.mean if diameter else None,
        "diameter_sd_nm": diameter.deviation if diameter else None,
        "diameter_median_nm": diameter.median if diameter else None,
        "diameter_p10_nm": diameter.percentile(10) if diameter else None,
        "diameter_p90_nm": diameter.percentile(90) if diameter else None,
        "length_median_nm": own.length_nm.median if own.length_nm else None,
        "width_median_nm": own.width_nm.median if own.width_nm else None,
    }
    return {
        "shape": own.shape or "",
        **{column: rounded(size, 1) for column, size in sizes.items()},
        "core_contrast_median": rounded(own.core_contrast.median, 3) if own.core_contrast else None,
    }
