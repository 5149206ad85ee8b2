"""What the page asks to have saved, and what that makes of an image's corrections."""

import math
from collections.abc import Callable
from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import replace

from jaxvir.core.errors import JaxvirError
from jaxvir.core.particles import UNIDENTIFIED, Particle, Point
from jaxvir.data.same_particles import SAME_SPOT
from jaxvir.data.samples import folded
from jaxvir.formats.corrections import Coordinate, Decision, Stored
from jaxvir.review import marks
from jaxvir.review.edits import with_decisions
from jaxvir.review.image import ReviewedImage, View
from jaxvir.review.scan import Scan

Text = Annotated[str, Meta(max_length=200)]

_NEIGHBOURHOOD = 3  # radii


class Place(msgspec.Struct, frozen=True):
    image: Annotated[int, Meta(ge=0)]
    x: Coordinate
    y: Coordinate


class Click(msgspec.Struct, frozen=True):
    """At the place of a mark, or of a particle that has none."""

    x: Coordinate
    y: Coordinate
    label: Annotated[str, Meta(pattern=r"\S")]


class ImageChange(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    image: Annotated[int, Meta(ge=0)]
    decide: tuple[Click, ...] = ()
    withdraw: tuple[Point, ...] = ()
    complete: bool | UnsetType = UNSET
    pixel_size_nm: Annotated[float, Meta(ge=1e-4, lt=1e3)] | UnsetType | None = UNSET


class Operation(msgspec.Struct, frozen=True):
    """One step of the history."""

    title: str
    changes: tuple[ImageChange, ...]
    families: dict[Text, Text] = {}


def checked_label(label: str, classes: list[str]) -> str:
    """As the class is already spelt, if it is."""
    if folded(label := label.strip()) == UNIDENTIFIED:
        raise JaxvirError(f"'{UNIDENTIFIED}' is kept for particles without a name. Choose another.")
    return next((name for name in classes if folded(name) == folded(label)), label)


def _outlined(click: Particle, image: ReviewedImage, view: View) -> Decision:
    """An image that has not been searched keeps the bare click, which is as good to a teaching."""
    progress = image.search.progress
    if (size := view.summary.size) and not (0 <= click.x < size[0] and 0 <= click.y < size[1]):
        raise JaxvirError(f"That place is outside {image.name}.")
    if progress.reading and click.y >= progress.reading.rows:
        raise JaxvirError("That place is in the caption or the data bar, where nothing is searched for.")
    if view.summary.state == "unscaled" or not (progress.scan and progress.seen):
        return Decision.of(click)
    snapped = progress.scan.snap(progress.seen, lambda: image.search.micrograph(progress), click.x, click.y)
    shape = replace(Decision.of(snapped), label=click.label)
    if not shape.radius or shape.radius < SAME_SPOT:  # there was no edge to find, and nobody could see or click it
        return Decision.of(click)
    reach = _NEIGHBOURHOOD * shape.radius
    near = marks.layer_of([mark for place, mark in view.marks.items() if math.dist(place, shape.place) <= reach])
    same = near.pairs([shape])  # as when a click just misses an outline
    return replace(near.marks[same[0]].shape, label=click.label) if same else shape


def prepared(
    change: ImageChange, image: ReviewedImage, scan: Scan, spelt: Callable[[str], str]
) -> Callable[[Stored], Stored]:
    """All that is slow is done now, and not while the file is locked."""
    image.refresh()
    view = image.view(scan)

    def decision(click: Click) -> Decision:
        if mark := view.marks.get((click.x, click.y)):
            return replace(mark.shape, label=spelt(click.label))
        return _outlined(Particle(click.x, click.y, spelt(click.label)), image, view)

    decisions, withdrawn = [decision(click) for click in change.decide], set(change.withdraw)
    settings = {"complete": change.complete, "pixel_size_nm": change.pixel_size_nm}

    def changed(stored: Stored) -> Stored:
        kept = replace(stored, particles=tuple(own for own in stored.particles if own.place not in withdrawn))
        given = {name: value for name, value in settings.items() if value is not UNSET}
        return replace(with_decisions(kept, decisions), **given)

    return changed
