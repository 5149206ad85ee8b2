"""What the page is told of each image."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

import msgspec

from jaxvir.review.marks import Mark

State = Literal["waiting", "ready", "unscaled", "failed"]


class Count(msgspec.Struct, frozen=True):
    label: str
    yours: int
    open: int


class Change(msgspec.Struct, frozen=True):
    """Of the undecided finds, by the last teaching."""

    was: str
    now: str
    count: int


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    number: int
    version: int = 0  # grows whenever anything about the image changes, its marks included
    name: str  # from the folder under review
    folder: str
    picture: str  # a part of its tiles' addresses, which changes with the file
    size: tuple[int, int] | None  # width and height, once it has been read
    state: State
    problem: str
    pixel_size_nm: float | None
    pixel_size_source: str | None
    notes: tuple[str, ...]
    calibrated: bool  # by the person
    complete: bool
    complete_by_picks: bool
    counts: list[Count] = []
    changes: list[Change] = []


def counts_of(marks: Iterable[Mark]) -> list[Count]:
    yours: Counter[str] = Counter()
    undecided: Counter[str] = Counter()
    for mark in marks:
        if mark.is_open or mark.standing != "found":
            (undecided if mark.is_open else yours)[mark.shape.label] += 1
    return [Count(label, yours[label], undecided[label]) for label in yours | undecided]


def changes_of(marks: Iterable[Mark]) -> list[Change]:
    changes = Counter((mark.was, mark.suggested) for mark in marks if mark.was is not None)
    return [Change(was, now, count) for (was, now), count in changes.items()]
