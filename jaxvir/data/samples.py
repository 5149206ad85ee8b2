"""What a labelled set says about each image, before any image is read."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from jaxvir.core.particles import DEBRIS, Particles
from jaxvir.formats.axes import Axes
from jaxvir.formats.corrections import Corrections
from jaxvir.formats.escapes import escaped

UNSPLIT = "unsplit"
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("validation", "val", "valid"), "validation")


@dataclass(frozen=True)
class Picks:
    """Picks as their file has them: placing them takes the image."""

    particles: Particles  # an empty label stands for the image's own
    axes: Axes | None = None  # None for a published data set's own, which are in place and are not checked
    source: Path | None = None  # the pick file
    shifts_nm: np.ndarray | None = None  # (n, 2), still to be added along the file's axes
    asked_for: bool = True  # False if they merely lie beside the image


@dataclass(frozen=True)
class Sample:
    file: Path
    label: str
    split: str = UNSPLIT
    group: str = ""
    pixel_size_nm: float | None = None
    picks: tuple[Picks, ...] = ()  # several files may each give some
    corrections: Corrections | None = None  # which override the picks
    complete: bool = False  # whatever is not marked is debris


MarksT = TypeVar("MarksT", Picks, Corrections)


def folded(text: str) -> str:
    """Equal for names that differ only in letter case, in a pasted no-break space, or in how accents are stored."""
    return unicodedata.normalize("NFC", text).casefold().replace("\xa0", " ")


def spellings(names: Iterable[str]) -> dict[str, str]:
    """Each name's commonest spelling, as one line of valid Unicode. Different names stay different."""
    counts = Counter(names)
    commonest = {folded(name): name for name, _ in reversed(counts.most_common())}
    chosen = {}
    for key, name in commonest.items():
        spelling = escaped(name)
        while folded(spelling) != key and folded(spelling) in commonest:  # another name is spelt like the escape
            spelling = spelling.replace("%", "%25")
        chosen[key] = unicodedata.normalize("NFC", spelling)
    return {name: chosen[folded(name)] for name in counts}


def with_class_names(samples: list[Sample]) -> list[Sample]:
    """Every image and every pick labelled, with one spelling for each class."""
    tables = [own.particles for sample in samples for own in sample.picks]
    tables += [sample.corrections.particles for sample in samples if sample.corrections]
    pick_labels = [label for table in tables for label in table.labels.tolist()]
    names = spellings([sample.label for sample in samples] + pick_labels)
    classes = spellings(sample.label for sample in samples)
    debris = next((name for name in classes.values() if folded(name) == DEBRIS), DEBRIS)  # a class may be called that
    names |= {name: debris for name in names if folded(name) == DEBRIS}

    def labelled(marks: MarksT, image_label: str) -> MarksT:
        labels = np.array([names[label or image_label] for label in marks.particles.labels.tolist()], str)
        return replace(marks, particles=replace(marks.particles, labels=labels))

    return [
        replace(
            sample,
            label=names[sample.label],
            picks=tuple(labelled(picks, sample.label) for picks in sample.picks),
            corrections=sample.corrections and labelled(sample.corrections, sample.label),
        )
        for sample in samples
    ]
