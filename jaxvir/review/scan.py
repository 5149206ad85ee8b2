"""The model that names the page's particles, between one teaching and the next."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jaxvir.core.output import Output
from jaxvir.core.particles import UNIDENTIFIED, Particle, Particles
from jaxvir.images.micrograph import Micrograph
from jaxvir.methods.scan.marked import Seen
from jaxvir.particles.measuring import measure
from jaxvir.workflows.teacher import Teacher

Read = Callable[[], Micrograph]


@dataclass(frozen=True)
class Named:
    output: Output
    particles: Particles
    doubts: np.ndarray  # (particles,)
    looks: np.ndarray  # (particles, features), such that two rows' product is how alike they look


def _doubts(particles: Particles) -> np.ndarray:
    """Most is to be learnt from a clear particle that has no name, and then from a faint one or a close call."""
    return np.where(
        particles.labels == UNIDENTIFIED, 1 + particles.scores, 1 - particles.confidences * particles.scores
    )


class Scan:
    """It keeps the names that its teacher had when it was made."""

    def __init__(self, teacher: Teacher) -> None:
        self.model, self._scan, self._namer = teacher.model, teacher.scan, teacher.scan.namer

    def look(self, read: Read, earlier: Seen | None) -> Seen:
        """Slow, unless what was seen earlier still holds."""
        return earlier if earlier and self._scan.is_current(earlier) else self._scan.look(read(), earlier=earlier)

    def name(self, seen: Seen) -> Named:
        output = self._scan.output(seen, self._namer)
        particles = output.particles or Particles.of()
        return Named(output, particles, _doubts(particles), self._scan.looks_of(seen, particles))

    def look_of(self, seen: Seen, particle: Particle) -> np.ndarray:
        """Zeros if the finder missed it altogether."""
        return self._scan.looks_of(seen, Particles.of([particle]))[0]

    def snap(self, seen: Seen, read: Read, x: float, y: float) -> Particle:
        return self._scan.snap(seen, read, x, y)

    def measured(self, seen: Seen, read: Read, marks: list[Particle]) -> list[Particle]:
        """Each on its own outline or, if it has none, on that of the particle under it."""
        rows = [row for row, mark in enumerate(marks) if len(mark.outline) > 2 and (mark.trace or not mark.filament)]
        done: dict[int, Particle] = {}
        if rows:
            outlined = Particles.of(marks[row] for row in rows)
            measured = measure(seen.survey.upright(read()), outlined, self.model.card.learnt.measure)
            done = dict(zip(rows, measured, strict=True))
        return [done.get(row) or self.snap(seen, read, mark.x, mark.y) for row, mark in enumerate(marks)]
