"""Which particles of the whole folder the gallery shows, and in what order."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np

from jaxvir.core.errors import JaxvirError
from jaxvir.core.particles import Particle
from jaxvir.reports.close_ups import subject_of
from jaxvir.review.image import ReviewedImage
from jaxvir.review.marks import Mark
from jaxvir.review.operations import Place
from jaxvir.review.pictures import Square
from jaxvir.review.scan import Scan

Show = Literal["open", "changed", "yours", "all"]

_SHOWS: dict[Show, Callable[[Mark], bool]] = {
    "open": lambda mark: mark.is_open,
    "changed": lambda mark: mark.was is not None,
    "yours": lambda mark: mark.standing != "found",
    "all": lambda mark: mark.is_open or mark.standing != "found",
}
_FRAME = 1.7  # in the particle's own extent: spikes and fringes reach well beyond an outline
_CLICK_FRAME_NM, _CLICK_FRAME_PIXELS = 250, 160  # round a particle of unknown size, with and without a scale
_LEAST_SIDE = 16


class Query(msgspec.Struct, frozen=True):
    show: Show = "open"
    label: str = ""  # empty for every class
    folder: str = ""  # empty for every folder
    like: tuple[Place, ...] = ()  # the order goes by likeness to these or, if there are none, by doubt
    skip: frozenset[Place] = frozenset()  # those that the page has already
    count: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 120


class Tile(msgspec.Struct, frozen=True):
    image: int
    mark: Mark
    square: Square


class Tiles(msgspec.Struct, frozen=True):
    tiles: list[Tile]
    left: int  # that were not sent


def square_of(mark: Mark, pixel_size_nm: float | None) -> Square:
    shape = mark.shape
    middle, side = np.array(shape.place), _CLICK_FRAME_NM / pixel_size_nm if pixel_size_nm else _CLICK_FRAME_PIXELS
    if shape.outline:
        middle, extent = subject_of(shape.particle)
        side = _FRAME * extent
    side = max(round(side), _LEAST_SIDE)
    return Square(round(middle[0] - side / 2), round(middle[1] - side / 2), side)


def _look_at(place: Place, image: ReviewedImage, scan: Scan) -> np.ndarray:
    """The person may point at a particle that the model does not report."""
    progress = image.finish_search(scan)
    if not progress.seen:
        raise JaxvirError(f"{image.name} has not been searched, so nothing can be compared with its particles.")
    mark = image.view(scan).marks.get((place.x, place.y))
    return scan.look_of(progress.seen, mark.shape.particle if mark else Particle(place.x, place.y))


def tiles(query: Query, images: Sequence[ReviewedImage], scan: Scan) -> Tiles:
    examples = np.array([_look_at(place, images[place.image], scan) for place in query.like])
    if query.like and not examples.any():
        raise JaxvirError("The model does not see that particle yet. Mark a few like it, and teach it first.")

    def ranked(image: ReviewedImage) -> Iterator[tuple[float, ReviewedImage, Mark]]:
        view, likeness = image.view(scan), np.zeros(0)
        if query.folder not in ("", view.summary.folder):
            return
        if query.like and view.named:
            likeness = view.named.looks @ examples.mean(0)
        for place, mark in view.marks.items():
            is_wanted = _SHOWS[query.show](mark) and query.label in ("", mark.shape.label)
            if is_wanted and Place(image.number, *place) not in query.skip:
                by_likeness = likeness[mark.find] if query.like and mark.find is not None else -np.inf
                yield by_likeness if query.like else mark.doubt, image, mark

    candidates = [candidate for image in images for candidate in ranked(image)]
    first = heapq.nlargest(query.count, candidates, key=lambda candidate: candidate[0])
    chosen = [
        Tile(image.number, mark, square_of(mark, image.search.progress.pixel_size_nm)) for _, image, mark in first
    ]
    return Tiles(chosen, len(candidates) - len(chosen))
