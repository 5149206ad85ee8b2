"""What jaxvir says about one file."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jaxvir.core.morphology import Taxonomy
from jaxvir.core.particles import UNIDENTIFIED, Particles
from jaxvir.verdicts.statuses import Status

TableRow = dict[str, Any]  # cells by column, on their way to a file or the terminal

_DECIMALS = 6


@dataclass(frozen=True)
class Guess:
    name: str
    probability: float


@dataclass(frozen=True)
class Answer:
    file: Path
    status: Status
    model: str
    classes: tuple[str, ...]
    # The same for every answer of a run, whichever model gave this one.
    has_count_columns: bool
    has_survey_columns: bool  # for unidentified particles, and the area searched
    notes: tuple[str, ...] = ()
    shape: tuple[int, int] | None = None  # height and width, if the file could be read
    file_height: int | None = None  # more than the shape's, if a data bar was cut off
    pixel_size_nm: float | None = None
    probabilities: tuple[float, ...] | None = None  # one for each class, if there is a verdict
    particles: Particles | None = None  # if a model looked for them
    area_um2: float | None = None  # in which it looked
    group: str | None = None  # its specimen, if its folder's name does not say
    taxonomy: Taxonomy = field(default_factory=Taxonomy)
    rejected: int = 0  # by a person, and so not among the particles
    by_count: bool = False  # corrections have overturned the model's verdict: the probabilities are shares of particles

    @property
    def specimen(self) -> str:
        return self.group or Path(os.path.abspath(self.file)).parent.name

    @property
    def label(self) -> Guess | None:
        """The likeliest class."""
        if self.probabilities is None:
            return None
        best = int(np.argmax(self.probabilities))
        return Guess(self.classes[best], self.probabilities[best])

    @property
    def verdict(self) -> str:
        """What the image is said to show: no more than the family, if no more is vouched for."""
        return self.row()["morphology" if self.status == "family_only" else "label"]

    @property
    def corrected(self) -> int:
        """How many of its particles a person has named."""
        return 0 if self.particles is None else int((self.particles.makers == "correction").sum())

    def counts(self) -> Counter[str]:
        """How many particles have each name."""
        return Counter(() if self.particles is None else self.particles.labels.tolist())

    def row(self) -> TableRow:
        """The same columns for every image of a run."""
        label = self.label
        row = {
            "file": str(self.file),
            "status": self.status,
            "label": label.name if label else "",
            "confidence": _rounded(label.probability) if label else None,
            "model": self.model,
            "pixel_size_nm": self.pixel_size_nm,
            "particles": None if self.particles is None else len(self.particles),
            "note": "; ".join(self.notes),
        }
        return row | self._probability_cells() | self._count_cells() | self._morphology_cells() | self._area_cells()

    def _probability_cells(self) -> TableRow:
        if self.probabilities is None:
            return {f"p_{name}": None for name in self.classes}
        return {f"p_{name}": _rounded(p) for name, p in zip(self.classes, self.probabilities, strict=True)}

    def _count_cells(self) -> TableRow:
        if not self.has_count_columns:
            return {}
        counts = self.counts()
        names = (*self.classes, UNIDENTIFIED) if self.has_survey_columns else self.classes
        return {f"n_{name}": None if self.particles is None else counts[name] for name in names}

    def _area_cells(self) -> TableRow:
        if not self.has_survey_columns:
            return {}
        return {"area_um2": None if self.area_um2 is None else round(self.area_um2, _DECIMALS)}

    def _morphology_cells(self) -> TableRow:
        by_class = np.array(self.probabilities or [0.0] * len(self.classes))
        morphologies = self.taxonomy.by_morphology(self.classes, by_class)
        if morphologies is None:
            return {}
        names, probabilities = morphologies
        if self.probabilities is None or not names[probabilities.argmax()]:
            return {"morphology": "", "morphology_confidence": None}
        return {"morphology": names[probabilities.argmax()], "morphology_confidence": _rounded(probabilities.max())}


def _rounded(probability: float) -> float:
    return round(float(probability), _DECIMALS)
