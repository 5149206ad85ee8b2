"""What the page shows on one image: the model's finds, under the picks, under the person's decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from dataclasses import replace as replace_columns
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from jaxvir.core.particles import DEBRIS, Particles
from jaxvir.data.same_particles import same_particles
from jaxvir.formats.corrections import Decision

Standing = Literal["found", "picked", "decided"]

NOT_FOUND = ""  # what a model calls a particle that it does not report


class Mark(msgspec.Struct, frozen=True):
    """It is known by its place, which a decision about it keeps."""

    shape: Decision  # with the label that it now has
    standing: Standing
    find: int | None = None  # its row among the model's particles
    suggested: str = NOT_FOUND  # the model's label
    was: str | None = None  # the model's label before the last teaching, if that changed it
    doubt: float = 0

    @property
    def is_open(self) -> bool:
        """The model reports it, and nobody has decided on it."""
        return self.standing == "found" and self.shape.label != DEBRIS

    @property
    def is_ruled_out(self) -> bool:
        """The model reports it, in an image that is complete without it."""
        return self.standing == "found" and self.find is not None and self.shape.label == DEBRIS


@dataclass(frozen=True)
class Layer:
    """Marks, and their shapes as a table for pairing."""

    marks: Sequence[Mark] = ()
    table: Particles = field(default_factory=Particles.of)

    def pairs(self, shapes: Sequence[Decision]) -> dict[int, int]:
        """Its rows, by those of the shapes that stand for the same particle. Most share their very place."""
        row_at = {mark.shape.place: row for row, mark in enumerate(self.marks)}
        exact = {own: row_at.pop(shape.place) for own, shape in enumerate(shapes) if shape.place in row_at}
        others, free = [own for own in range(len(shapes)) if own not in exact], list(row_at.values())
        if not (others and free):
            return exact
        near = same_particles(Particles.of(shapes[own].particle for own in others), self.table.take(np.array(free)))
        return exact | {others[own]: free[row] for own, row in near.items()}

    def without(self, rows: Sequence[int]) -> "Layer":
        kept = np.delete(np.arange(len(self.marks)), list(rows))
        return Layer([self.marks[row] for row in kept.tolist()], self.table.take(kept))


def layer_of(marks: Sequence[Mark]) -> Layer:
    return Layer(marks, Particles.of(mark.shape.particle for mark in marks))


def found(particles: Particles, doubts: np.ndarray) -> Layer:
    marks = [
        Mark(Decision.of(particle), "found", row, particle.label, doubt=round(float(doubt), 3))
        for row, (particle, doubt) in enumerate(zip(particles, doubts, strict=True))
    ]
    return Layer(marks, particles)


def compared(now: Layer, before: Layer) -> Layer:
    """With what each find was called before. Those that are no longer reported stay in sight, as debris."""
    pairs = before.pairs([mark.shape for mark in now.marks])
    earlier = [before.marks[pairs[row]].suggested if row in pairs else NOT_FOUND for row in range(len(now.marks))]
    marks = [
        mark if was == mark.suggested else replace(mark, was=was) for mark, was in zip(now.marks, earlier, strict=True)
    ]
    gone = before.without(list(pairs.values()))
    marks += [Mark(replace(mark.shape, label=DEBRIS), "found", was=mark.suggested) for mark in gone.marks]
    return Layer(marks, Particles.joined([now.table, gone.table]))


def _laid_over(shape: Decision, standing: Standing, under: Mark | None) -> Mark:
    """A bare click borrows the outline of the find that it lies on."""
    if under is None:
        return Mark(shape, standing)
    if not shape.outline and under.shape.outline:
        shape = replace(under.shape, x=shape.x, y=shape.y, label=shape.label)
    return Mark(shape, standing, under.find, under.suggested)


def _overlaid(layer: Layer, shapes: Sequence[Decision], standing: Standing) -> tuple[list[int], list[Mark]]:
    """The layer's rows that the shapes hide, and a mark for each shape."""
    pairs = layer.pairs(shapes)
    under = [layer.marks[pairs[own]] if own in pairs else None for own in range(len(shapes))]
    return list(pairs.values()), [_laid_over(shape, standing, mark) for shape, mark in zip(shapes, under, strict=True)]


def picked(finds: Layer, picks: Particles) -> Layer:
    if not len(picks):
        return finds
    hidden, marks = _overlaid(finds, [Decision.of(pick) for pick in picks], "picked")
    rest, own = finds.without(hidden), replace_columns(layer_of(marks).table, boxes=picks.boxes)
    return Layer([*rest.marks, *marks], Particles.joined([rest.table, own]))


def decided(layer: Layer, decisions: Sequence[Decision], *, complete: bool) -> list[Mark]:
    hidden, marks = _overlaid(layer, decisions, "decided")
    is_hidden = set(hidden)
    rest = [mark for row, mark in enumerate(layer.marks) if row not in is_hidden]
    if complete:
        rest = [_as_debris(mark) if mark.standing == "found" else mark for mark in rest]
    return rest + marks


def _as_debris(mark: Mark) -> Mark:
    return Mark(replace(mark.shape, label=DEBRIS), "found", mark.find, mark.suggested)
