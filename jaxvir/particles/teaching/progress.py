"""How well each class was learnt, judged on each marked image by a namer that was not shown it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jaxvir.core.output import NO_ANSWER, Output, guesses
from jaxvir.core.particles import DEBRIS, UNIDENTIFIED, Particles
from jaxvir.data.same_particles import same_particles

_ENOUGH_PARTICLES = 5
_WELL_LEARNT = 0.8  # the share of the left-out particles that get their name


class LeftOut(NamedTuple):
    marks: Particles  # outlined
    output: Output

    @property
    def label(self) -> str | None:
        """The class that most of the marks have."""
        counts = Counter(label for label in self.marks.labels.tolist() if label not in (DEBRIS, UNIDENTIFIED))
        return max(sorted(counts), key=counts.__getitem__, default=None)

    def names(self) -> list[str]:
        """What each mark was called. One that was not reported was taken for debris."""
        reported = self.output.particles or Particles.of()
        row_of = same_particles(self.marks, reported)
        return [reported[row_of[mark]].label if mark in row_of else DEBRIS for mark in range(len(self.marks))]


@dataclass(frozen=True)
class ClassProgress:
    name: str
    is_new: bool
    particles: int
    images: int
    # None where the class is new and in one image, so that leaving that out leaves nothing to learn from.
    particles_right: int | None
    images_right: int | None  # of `images`: the verdict is a class that was marked there
    advice: str  # empty if it needs no more examples


def _advice(name: str, called: Counter[str], images: int) -> str:
    if images < 2:
        return "mark some in a second image"
    if called[name] >= _WELL_LEARNT * called.total():
        return "mark more" if called.total() < _ENOUGH_PARTICLES else ""
    mistake = max(sorted(called.keys() - {name}), key=called.__getitem__)
    why = {DEBRIS: "were missed", UNIDENTIFIED: "got no name"}.get(mistake, f"were called {mistake}")
    return f"mark more: {called[mistake]} {why}"


def progress_of(left_out: Sequence[LeftOut], classes: Sequence[str], known: Sequence[str]) -> list[ClassProgress]:
    """For each class that has marks, and then for the rejections."""
    called = [list(zip(image.marks.labels.tolist(), image.names(), strict=True)) for image in left_out]
    verdicts = [None if guess == NO_ANSWER else classes[guess] for guess in guesses([own.output for own in left_out])]
    progress = []
    for name in (*classes, DEBRIS):
        rows = [row for row, image in enumerate(left_out) if name in image.marks.labels]
        names = Counter(given for own in called for label, given in own if label == name)
        is_new = name not in (*known, DEBRIS)
        is_checked = len(rows) > 1 or not is_new
        images_right = sum(verdicts[row] in left_out[row].marks.labels.tolist() for row in rows)
        if rows:
            progress.append(
                ClassProgress(
                    name,
                    is_new,
                    particles=names.total(),
                    images=len(rows),
                    particles_right=names[name] if is_checked else None,
                    images_right=images_right if is_checked and name != DEBRIS else None,
                    advice="" if name == DEBRIS else _advice(name, names, len(rows)),
                )
            )
    return progress
